"""What every classifier offers. A document is a sentence of one token, so the taggers' machinery serves."""

import operator
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch, as_list
from pyseqlab.features._texts import TextBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.features.texts import TextFeatures, check_preset
from pyseqlab.metrics import Tally
from pyseqlab.models._tags import as_label
from pyseqlab.models.classifier.emissions import TextEmissions
from pyseqlab.models.estimator import Estimator, OnPass
from pyseqlab.models.fitted import FittedModel, Scores
from pyseqlab.models.labels import Label, Labels

Documents = tuple[Iterable[str], Iterable[Label]]
"""Texts and their labels."""

TextModel = FittedModel[TextEmissions]
AnyClassifier = TypeVar("AnyClassifier", bound="Classifier")


class TextProblem(NamedTuple):
    """What a classifier's trainer is given."""

    features: TextFeatures
    labels: Labels
    texts: list[str]
    batch: FeatureBatch
    gold: NDArray[np.int32]
    """Each text's index into the labels."""
    dev: tuple[list[str], list[Label]] | None


class Classifier(Estimator):
    """A linear model of texts. A subclass supplies `_trainer`."""

    _emission_kinds = (TextEmissions,)
    _model: TextModel

    features: str

    def _trainer(self) -> Callable[[TextProblem, OnPass], TextEmissions]:
        """Check the settings, and give the function that finds the weights."""
        raise NotImplementedError

    def fit(
        self: AnyClassifier,
        texts: Iterable[str],
        labels: Iterable[Label],
        *,
        dev: Documents | None = None,
        on_pass: OnPass | None = None,
    ) -> AnyClassifier:
        """Learn from scratch. Each pass is scored on `dev`, recorded in `history_` and given to `on_pass`."""
        return self._fit(lambda report: self._learn(texts, labels, dev, report), dev, on_pass)

    def _learn(
        self, texts: Iterable[str], labels: Iterable[Label], dev: Documents | None, report: OnPass
    ) -> TextModel:
        preset, train = check_preset(self.features), self._trainer()
        texts, given = _read(texts, labels)
        classes = _classes(given)
        features, batch = TextFeatures.learn(preset, TextBatch().read(texts))
        gold = np.array(list(map(classes.find, given)), np.int32)
        problem = TextProblem(features, classes, texts, batch, gold, None if dev is None else _read(*dev))
        return FittedModel(classes, train(problem, report))

    def predict(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> list[Label]:
        """The best label for each text. `n_jobs` counts threads."""
        return self._model.predict(_as_texts(texts), n_jobs=n_jobs)

    def predict_one(self, text: str) -> Label:
        """The best label for one text."""
        return self._model.labeller.tag([text], None, False, 0)[0]

    def class_scores(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> Scores:
        """An (N, K) array of each label's score for each text, in `labels_` order. The highest wins."""
        blocks = self._model.map_emissions(lambda B, _: [B], _as_texts(texts), n_jobs=n_jobs)
        return np.concatenate([np.empty((0, len(self.labels_))), *blocks])

    def score(self, texts: Iterable[str], labels: Iterable[Label]) -> float:
        """The share of texts that get their label."""
        texts, gold = _read(texts, labels)
        return agreement(gold, self.predict(texts), self._model.labels).accuracy

    def weights(self) -> dict[tuple[str, Label], float]:
        """Every weight that is not 0, by (feature, label)."""
        return self._by_name(self._model.emissions.weights)

    def _by_name(self, weights: SparseMatrix) -> dict[tuple[str, Label], float]:
        return weights.by_name(lambda ids: self._model.emissions.features.names(ids.tolist()), self.labels_)

    def feature_scores(self, text: str) -> dict[str, Scores]:
        """What each known feature of a text adds to the score of each label. They sum to `class_scores`."""
        return self._model.emissions.feature_scores(text)

    @property
    def classes_(self) -> NDArray[np.object_]:
        """`labels_`, as scikit-learn asks for them."""
        return np.array(self.labels_, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier"
        tags.classifier_tags = sys.modules["sklearn.utils"].ClassifierTags()
        return tags


def agreement(gold: Iterable[Label], predicted: list[Label], labels: Labels) -> Tally:
    return Tally(sum(map(operator.eq, map(labels.respelled, gold), predicted)), len(predicted))


def _as_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("texts must be a list, not str; for one text, give [text] or call predict_one")
    return as_list(texts, "texts")


def _read(texts: Iterable[str], labels: Iterable[Label]) -> tuple[list[str], list[Label]]:
    texts, given = _as_texts(texts), as_list(labels, "labels")
    if len(given) != len(texts):
        raise ValueError(f"there are {len(texts):,} texts but {len(given):,} labels")
    plain = list(map(as_label, given))
    if None in plain:
        i = plain.index(None)
        raise TypeError(f"text {i} has the label {given[i]!r:.60}, but labels must be str, int or bool")
    return texts, plain


def _classes(labels: list[Label]) -> Labels:
    if not labels:
        raise ValueError("there is nothing to train on: there are no texts")
    classes = Labels.sorted_from(dict.fromkeys(labels))
    if len(classes) == 1:
        raise ValueError(
            f"there is only one class to learn, the label {classes[0]!r:.60}: add texts of another"
        )
    return classes
