"""What a classifier's trainer is given: checked texts and labels, their features, and their weights."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab.features._batch import FeatureBatch, as_list
from pyseqlab.features.sparse import SparseMatrix, count_pairs
from pyseqlab.models._labels import LabelSets, as_label
from pyseqlab.models.checks import as_texts, check_number
from pyseqlab.models.classifier._documents import DocumentBatch
from pyseqlab.models.classifier.ngrams import NgramFeatures
from pyseqlab.models.examples import Indices, find_repeats
from pyseqlab.models.folds import Groups, number_groups
from pyseqlab.models.labels import Label, Labels

Documents = tuple[Iterable[str], Iterable[Label]]
"""Texts and their labels."""

ClassWeight = Mapping[Label, float] | str | None


class Examples(NamedTuple):
    """Some of a problem's texts, by their index, each with its label's index and how much it counts."""

    texts: NDArray[np.int64]
    gold: NDArray[np.int32]
    weights: NDArray[np.float64]

    def take(self, chosen: NDArray[Any]) -> "Examples":
        return Examples(self.texts[chosen], self.gold[chosen], self.weights[chosen])


class DocumentProblem(NamedTuple):
    """Checked training data, with its features."""

    features: NgramFeatures
    labels: Labels
    texts: list[str]
    given: list[Label]
    """The label of each text."""
    batch: FeatureBatch
    """The features of every text."""
    groups: Indices | None
    """The user's group of each text."""
    examples: Examples
    log_weights: NDArray[np.float64]
    """For each class, the log of its texts' mean weight, less the mean of those logs."""
    dev: tuple[list[str], list[Label]] | None
    offsets: NDArray[np.float64] | None = None
    """How far each class's scores are to be raised, once calibration.py has fitted that."""

    @classmethod
    def read(
        cls,
        preset: str,
        data: Documents,
        dev: Documents | None,
        *,
        sample_weight: ArrayLike | None,
        class_weight: ClassWeight,
        groups: Groups,
        merge_repeats: bool,
    ) -> "DocumentProblem":
        """Check the data and find its features. A text whose weight is 0 is left out."""
        texts, given = check_documents(*data)
        weights, numbers = check_weights(sample_weight, len(texts)), number_groups(groups, len(texts))
        if not weights.all():
            numbers = None if numbers is None else numbers[weights > 0]
            kept = np.flatnonzero(weights).tolist()
            texts, given, weights = [texts[i] for i in kept], [given[i] for i in kept], weights[kept]
        labels = _classes(given)
        gold = np.array(list(map(functools.cache(labels.find), given)), np.int32)
        features, batch = NgramFeatures.learn(preset, DocumentBatch().read(texts))
        examples = Examples(np.arange(len(texts), dtype=np.int64), gold, weights)
        if merge_repeats:
            examples = _merged(examples, batch, len(labels))
        by_class = _class_weights(class_weight, labels, examples)
        examples = examples._replace(weights=examples.weights * by_class[examples.gold])
        logs = np.log(by_class * np.bincount(gold, weights) / np.bincount(gold))
        logs = (logs - logs.mean()).round(6)  # Rounded, so that equal weights give exactly 0.
        dev = dev and check_documents(*dev)
        return cls(features, labels, texts, given, batch, numbers, examples, logs, dev)

    def count_features(self, examples: Examples) -> SparseMatrix:
        """How often each feature occurs with each label in some examples, each counted by its weight."""
        gold, weights = np.full(len(self.texts), -1, np.int32), np.zeros(len(self.texts))
        gold[examples.texts], weights[examples.texts] = examples.gold, examples.weights
        return count_pairs(self.batch, gold, self.features.size, len(self.labels), amounts=weights)


def check_documents(texts: Iterable[str], labels: Iterable[Label]) -> tuple[list[str], list[Label]]:
    texts, given = as_texts(texts), as_list(labels, "labels")
    if len(given) != len(texts):
        raise ValueError(f"there are {len(texts):,} texts but {len(given):,} labels")
    plain = list(map(as_label, given))
    if None in plain:
        i = plain.index(None)
        several = isinstance(given[i], list | tuple | set | np.ndarray)
        raise TypeError(
            f"text {i} has the label {given[i]!r:.60}, but labels must be str, int or bool"
            + ("; for several labels to a text, use scikit-learn's OneVsRestClassifier" if several else "")
        )
    return texts, plain


def check_weights(sample_weight: ArrayLike | None, n_texts: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.ones(n_texts)
    weights = np.array(sample_weight, np.float64)
    if weights.shape != (n_texts,):
        raise ValueError(
            f"sample_weight needs a number for each of the {n_texts:,} texts, not {weights.shape}"
        )
    for i in np.flatnonzero(~((weights >= 0) & (weights < 1e100)))[:1]:
        check_number(f"the sample_weight of text {i}", weights[i])
    if n_texts and not weights.any():
        raise ValueError("every sample_weight is zero")
    return weights


def _classes(labels: list[Label]) -> Labels:
    if not labels:
        raise ValueError("there is nothing to train on: there are no texts")
    classes = Labels.sorted_from(dict.fromkeys(labels))
    if len(classes) == 1:
        raise ValueError(
            f"there is only one class to learn, the label {classes[0]!r:.60}: add texts of another"
        )
    return classes


def _merged(examples: Examples, batch: FeatureBatch, n_labels: int) -> Examples:
    """A text counts once, however often it is given. Each label of its copies has its share."""
    starts = np.arange(len(examples.texts) + 1)
    inputs, versions = find_repeats(batch, LabelSets(examples.gold, n_labels), starts)
    firsts = np.unique(versions)
    shares = np.bincount(versions, examples.weights)[firsts] / np.bincount(inputs)[inputs[firsts]]
    return examples.take(firsts)._replace(weights=shares)


def _class_weights(setting: ClassWeight, labels: Labels, examples: Examples) -> NDArray[np.float64]:
    if isinstance(setting, str) and setting == "balanced":
        totals = np.bincount(examples.gold, examples.weights)
        return np.asarray(totals.mean() / totals, np.float64)
    if not isinstance(setting, Mapping | None):
        raise ValueError(f"class_weight must be None, 'balanced' or a dict by label, not {setting!r:.60}")
    places = {label: labels.find(label) for label in setting or {}}
    unknown = [label for label, place in places.items() if place is None]
    # As in scikit-learn, a weight for a label that this fold lacks is no fault if every label has one.
    if unknown and len(places) - len(unknown) < len(labels):
        raise ValueError(f"class_weight has the label {unknown[0]!r:.60}, which no text has")
    weights = np.ones(len(labels))
    for label, weight in (setting or {}).items():
        if (place := places[label]) is not None:
            weights[place] = check_number(f"the class_weight of {label!r:.60}", weight, at_least=1e-100)
    return weights
