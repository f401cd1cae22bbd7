"""What the perceptron and the CRF share: everything but the way to find the weights.

That includes the models that were not trained here: weights set by hand, and CRFsuite's models.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from pyseqlab.features.hand_made import HandMadeFeatures
from pyseqlab.features.knowledge import Knowledge, given_lexicons
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.features.templates import PREVIOUS
from pyseqlab.features.words import WordFeatures
from pyseqlab.models._labels import as_label
from pyseqlab.models.checks import check_number
from pyseqlab.models.estimator import OnPass
from pyseqlab.models.fitted import FittedModel, Scores, Tagged, Tags, Tokens
from pyseqlab.models.labels import Label, Labels, read_tags
from pyseqlab.models.linear.emissions import LinearEmissions
from pyseqlab.models.linear.label_parts import LabelParts
from pyseqlab.models.linear.perceptron_trainer import is_refined
from pyseqlab.models.linear.problem import (
    Clusters,
    LinearModel,
    Recipe,
    VectorSource,
    WordLists,
    transitions_of,
)
from pyseqlab.models.tagger import Tagger, Training
from pyseqlab.spans import check_span_labels, scheme_named, scheme_of_labels
from pyseqlab.storage.crfsuite import CRFsuiteModel
from pyseqlab.text._strings import Strings

AnyLinear = TypeVar("AnyLinear", bound="LinearTagger")


class LinearTagger(Tagger):
    """A tagger with a weight for each (feature, label) and each pair of labels."""

    _emission_kinds = (LinearEmissions,)
    _model: LinearModel

    features: str | Iterable[str]
    refine: bool | None
    labels: Iterable[Label] | None
    clusters: Clusters | None
    word_lists: WordLists | None
    vectors: VectorSource | None
    scheme: str | None

    def _learn(self, training: Training, old: LinearModel | None = None) -> LinearModel:
        """Check the settings, read the data into a `Problem`, and train. With `old`, build on that model."""
        raise NotImplementedError

    def _recipe(self) -> Recipe:
        knowledge, cased = (self.clusters, self.word_lists, self.vectors), [0] if self.refined else []
        return Recipe(self.features, self.labels, self.scheme, *knowledge, cased_columns=cased)

    def partial_fit(
        self: AnyLinear,
        sentences: Iterable[Tokens],
        tags: Tags,
        *,
        dev: Tagged | None = None,
        on_pass: OnPass | None = None,
        n_jobs: int | None = 1,
    ) -> AnyLinear:
        """Like `fit`, but build on what was learned. The sentences may bring new words and new labels."""
        old = self._model if self.__sklearn_is_fitted__() else None
        history = self._start_fit(dev, on_pass, resume=bool(old))
        training = Training(sentences, tags, dev, history.report, n_jobs=n_jobs)
        return self._finish_fit(self._learn(training, old), history)

    @classmethod
    def from_weights(
        cls: type[AnyLinear], weights: Mapping[tuple[str, Label], float], **settings: Any
    ) -> AnyLinear:
        """A tagger of words with hand-set weights, keyed as `weights()` keys them. Any other weight is 0."""
        tagger = cls(**settings)
        lexicons = given_lexicons(tagger.clusters, tagger.word_lists, tagger.vectors)
        scheme = None if tagger.scheme == "auto" else tagger.scheme
        return cls._holding(model_from_weights(weights, tagger.labels, lexicons, scheme), **settings)

    @property
    def refined(self) -> bool:
        """Whether training on words goes beyond the textbook's algorithm."""
        return is_refined(self)

    @property
    def feature_groups_(self) -> list[str]:
        """The names of the feature groups that the model uses."""
        return list(self._model.emissions.groups)

    @property
    def n_columns_(self) -> int:
        return max(self._model.emissions.features.n_columns, 1)

    @property
    def transitions_(self) -> Scores:
        """The K x K transition weights, read-only and without the span constraints."""
        return transitions_of(self._model)

    def weights(self) -> dict[tuple[str, Label], float]:
        """Every weight that is not 0, by (feature, label). A part that labels share counts as a label."""
        emissions, labels, transitions = self._model.emissions, self.labels_, self.transitions_
        weights = emissions.weights.by_name(emissions.features.names, emissions.parts.columns)
        for i, j in np.argwhere(transitions).tolist():
            weights[f"{PREVIOUS}{labels[i]}", labels[j]] = float(transitions[i, j])
        return weights

    def token_features(self, tokens: Tokens) -> list[dict[str, float]]:
        """The features of each token by name, with their values, whether or not they have weights."""
        return self._model.emissions.features.describe(tokens)

    def feature_vector(self, tokens: Tokens, tags: Iterable[Label]) -> dict[tuple[str, Label], float]:
        """The feature counts of a tagging, keyed as `weights()` is. Their dot product is its score."""
        features = self.token_features(tokens)
        [tags] = read_tags([tags], [len(features)])
        vector: dict[tuple[str, Label], float] = dict(
            Counter((f"{PREVIOUS}{a}", b) for a, b in pairwise(tags))
        )
        for token, tag in zip(features, tags, strict=True):
            for column in self._model.emissions.parts.columns_of(tag):
                for name, value in token.items():
                    vector[name, column] = vector.get((name, column), 0) + value
        return vector

    def feature_scores(self, tokens: Tokens, position: int) -> dict[str, Scores]:
        """What each feature of one token adds to the score of each label."""
        return self._model.emissions.feature_scores(tokens, position)

    def _settings_in_model(self) -> Mapping[str, Any]:
        return self._model.emissions.knowledge()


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
