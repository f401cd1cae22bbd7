"""Linear models that were not trained here: weights set by hand, and CRFsuite's models."""

from collections.abc import Iterable, Mapping

import numpy as np

from pyseqlab.features.hand_made import HandMadeFeatures
from pyseqlab.features.knowledge import Knowledge
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.features.templates import PREVIOUS
from pyseqlab.features.words import WordFeatures
from pyseqlab.models._labels import as_label
from pyseqlab.models.checks import check_number
from pyseqlab.models.fitted import FittedModel
from pyseqlab.models.labels import Label, Labels
from pyseqlab.models.linear.emissions import LinearEmissions
from pyseqlab.models.linear.label_parts import LabelParts
from pyseqlab.spans import check_span_labels, scheme_named, scheme_of_labels
from pyseqlab.storage.crfsuite import CRFsuiteModel
from pyseqlab.text._strings import Strings


def model_from_weights(
    weights: Mapping[tuple[str, Label], float],
    listed: Iterable[Label] | None,
    lexicons: dict[str, Knowledge],
    scheme: str | None,
) -> FittedModel[LinearEmissions]:
    """Make a model of words from weights that are keyed by (feature, label). `listed` orders the labels."""
    cells, steps = {}, {}
    for key, weight in weights.items():
        if not isinstance(key, tuple) or len(key) != 2 or type(key[0]) is not str or as_label(key[1]) is None:
            raise TypeError(f"weights must be keyed by (feature, label), not {key!r}")
        feature, label = key
        weight = check_number(f"the weight of {key}", weight, at_least=-np.inf)
        if feature.startswith(PREVIOUS):
            steps[feature.removeprefix(PREVIOUS), label] = weight
        else:
            cells[key] = weight
    # A transition names the label before it in text, even where labels are numbers.
    named = {previous: previous for previous, _ in steps} | {str(label): label for _, label in weights}
    labels = Labels.sorted_from(named.values()) if listed is None else Labels(listed)
    index = {name: i for i, name in enumerate(labels.names)}
    if unlisted := named.keys() - index.keys():
        raise ValueError(f"a weight names {min(unlisted)!r}, which is not in labels")
    if parts := LabelParts.among(labels.names):
        raise ValueError(f"{parts[0]!r} is a part that labels share, and only fit can give a model those")
    if scheme:
        check_span_labels(labels, scheme)
    transitions = np.zeros((len(labels), len(labels)))
    for (previous, label), weight in steps.items():
        transitions[index[previous], index[str(label)]] = weight
    features, ids = WordFeatures.from_names([feature for feature, _ in cells], lexicons)
    columns = [index[str(label)] for _, label in cells]
    if len(set(zip(ids, columns, strict=True))) < len(ids):
        raise ValueError("two weights of one label spell the same feature in different ways; keep one")
    table = SparseMatrix.from_cells(sum(features.sizes()), ids, columns, list(cells.values()))
    return FittedModel(
        labels,
        LinearEmissions(features, [], LabelParts(labels), table.packed()),
        transitions,
        scheme=scheme and scheme_named(scheme),
    )


def model_from_crfsuite(model: CRFsuiteModel) -> FittedModel[LinearEmissions]:
    """Make a model that answers as CRFsuite does: its labels keep their order, and no step is forbidden."""
    names, attributes, states, steps = model
    labels = Labels(names)
    transitions = np.zeros((len(labels), len(labels)))
    transitions[steps["source"], steps["label"]] = steps["weight"]
    weights = SparseMatrix.from_cells(len(attributes), states["source"], states["label"], states["weight"])
    features = HandMadeFeatures(Strings(attributes), cut_at_nul=True)
    emissions = LinearEmissions(features, [], LabelParts(labels), weights.nonzero().packed())
    return FittedModel(labels, emissions, transitions, scheme=scheme_of_labels(names), constrained=False)
