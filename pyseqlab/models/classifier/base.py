"""What every classifier does. A document is a sentence of one token, so the taggers' machinery serves."""

import sys
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyseqlab import limits
from pyseqlab.features._batch import FeatureBatch, as_list
from pyseqlab.features._texts import TextBatch
from pyseqlab.features.texts import TextFeatures, check_preset
from pyseqlab.metrics import Tally
from pyseqlab.models._labeller import Labeller
from pyseqlab.models.checks import check_labels
from pyseqlab.models.classifier._documents import best_labels
from pyseqlab.models.classifier._text_scorer import TextScorer
from pyseqlab.models.estimator import Model, OnPass, Record, recorder
from pyseqlab.models.linear._feature_scorer import FeatureScorer, Parts
from pyseqlab.models.tagger import Table, check_dev
from pyseqlab.models.weights import Weights
from pyseqlab.storage.model_file import Archive
from pyseqlab.threads import map_slices

Documents = tuple[Iterable[str], Iterable[str]]
"""Texts and their labels."""

AnyClassifier = TypeVar("AnyClassifier", bound="Classifier")


class Examples(NamedTuple):
    batch: FeatureBatch
    gold: NDArray[np.int32]
    """Each document's index into the labels, or -1 for a label that training never saw."""


class Classifier(Model):
    """A linear model of texts. A subclass supplies `_train`."""

    features: str
    n_weights_: int

    def _check_settings(self) -> None:
        """Refuse a bad setting before any data is read."""

    def _train(
        self, train: Examples, dev: Examples | None, n_features: int, n_labels: int, report: OnPass
    ) -> tuple[Weights, Table | None]:
        """Find the weights, and any floor: what every feature but the bias adds on top of its weights."""
        raise NotImplementedError

    def fit(
        self: AnyClassifier,
        texts: Iterable[str],
        labels: Iterable[str],
        *,
        dev: Documents | None = None,
        on_pass: OnPass | None = None,
    ) -> AnyClassifier:
        """Learn from scratch. Each pass is scored on `dev`, recorded in `history_` and given to `on_pass`."""
        preset = check_preset(self.features)
        self._check_settings()
        if dev is not None:
            check_dev(dev, "texts, labels")
        read, given = _read(texts, labels)
        classes = _classes(given)
        features, batch = TextFeatures.learn(preset, read)
        train, held_out = Examples(batch, _number(given, classes)), None
        if dev is not None:
            read, given = _read(*dev)
            held_out = Examples(features.encode(read), _number(given, classes))
        del read
        history: list[Record] = []
        report = recorder(history, on_pass)
        weights, floor = self._train(train, held_out, features.size, len(classes), report)
        if floor is None:
            weights = weights.take(features.prune(weights.counts > 0))
        self._adopt(features, classes, weights, floor)
        self.history_ = history
        return self

    def _adopt(
        self, features: TextFeatures, labels: list[str], weights: Weights, floor: Table | None
    ) -> None:
        scorer = TextScorer(features.tables, weights, no_parts(len(labels)), floor)
        self._labeller = Labeller(scorer, None, labels)
        self._features, self._weights, self._floor = features, weights, floor
        self._labels, self.n_weights_ = tuple(labels), len(weights.values)
        self.metadata_ = vars(self).get("metadata_", {})

    def predict(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> list[str]:
        """The best label for each text. `n_jobs` counts threads."""
        self._check_fitted()
        texts = _as_texts(texts)
        return map_slices(
            lambda part: self._labeller.tag(texts[part], None, False, part.start), len(texts), n_jobs
        )

    def predict_one(self, text: str) -> str:
        """The best label for one text."""
        self._check_fitted()
        label: str = self._labeller.tag([text], None, False, 0)[0]
        return label

    def class_scores(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> Table:
        """An (N, K) array of each label's score for each text, in `labels_` order. The highest wins."""
        self._check_fitted()
        texts = _as_texts(texts)
        scores = np.empty((len(texts), len(self.labels_)))

        def fill(part: slice) -> list[None]:
            some, rows, done = texts[part], scores[part], 0
            while done < len(some):
                block, _ = self._labeller.block_emissions(some, None, done, part.start)
                rows[done : done + len(block)] = block
                done += len(block)
            return []

        map_slices(fill, len(texts), n_jobs)
        return scores

    def score(self, texts: Iterable[str], labels: Iterable[str]) -> float:
        """The share of texts that get their label."""
        predicted = self.predict(texts)
        gold = _read_labels(labels, len(predicted))
        return Tally(sum(map(str.__eq__, gold, predicted)), len(gold)).accuracy

    def weights(self) -> dict[tuple[str, str], float]:
        """Every weight that is not 0, by (feature, label)."""
        self._check_fitted()
        return self._by_name(self._weights)

    def _by_name(self, weights: Weights) -> dict[tuple[str, str], float]:
        return weights.by_name(lambda ids: self._features.names(ids.tolist()), self.labels_)

    def feature_scores(self, text: str) -> dict[str, Table]:
        """What each known feature of a text adds to the score of each label. They sum to `class_scores`."""
        self._check_fitted()
        counts = Counter(self._features.encode(TextBatch().read([text])).to_arrays()[1].tolist())
        table = self._weights.take(np.array(list(counts))).to_dense(len(self.labels_))
        if self._floor is not None:
            table[1:] += self._floor
        table *= np.array(list(counts.values()))[:, None]
        return dict(zip(self._features.names(counts), table, strict=True))

    @property
    def classes_(self) -> NDArray[np.object_]:
        """`labels_`, as scikit-learn asks for them."""
        self._check_fitted()
        return np.array(self.labels_, object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = (
            "classifier",
            sys.modules["sklearn.utils"].ClassifierTags(),
        )
        return tags

    def _store(self, archive: Archive) -> None:
        self._features.store(archive)
        self._weights.store(archive)
        if self._floor is not None:
            archive.put("floor", self._floor)

    def _restore(self, archive: Archive, labels: list[str]) -> None:
        features = TextFeatures.restore(archive)
        weights = Weights.restore(archive, features.size, len(labels))
        floor = self._saved_floor(archive, len(labels))
        for values in weights.values, () if floor is None else floor:
            if np.abs(values).max(initial=0) > limits.MAX_MAGNITUDE:
                raise ValueError("a weight is far too large")
        self._adopt(features, labels, weights, floor)

    def _saved_floor(self, archive: Archive, n_labels: int) -> Table | None:
        return None


def measure(examples: Examples, weights: Weights, n_labels: int, floor: Table | None = None) -> Tally:
    """How many examples these weights get right."""
    best = best_labels(FeatureScorer(weights, no_parts(n_labels)), examples.batch, floor)
    return Tally(int(np.count_nonzero(best == examples.gold)), len(best))


def no_parts(n_labels: int) -> Parts:
    return Parts([[]] * n_labels, 0)


def _as_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str):
        raise TypeError("texts must be a list, not str; for one text, give [text] or call predict_one")
    return as_list(texts, "texts")


def _read(texts: Iterable[str], labels: Iterable[str]) -> tuple[TextBatch, list[str]]:
    batch = TextBatch().read(_as_texts(texts))
    return batch, _read_labels(labels, batch.n_sentences)


def _read_labels(labels: Iterable[str], count: int) -> list[str]:
    labels = as_list(labels, "labels")
    if len(labels) != count:
        raise ValueError(f"there are {count:,} texts but {len(labels):,} labels")
    for i, label in enumerate(labels):
        if not isinstance(label, str):
            raise TypeError(f"text {i} has the label {label!r:.60}, but labels must be str")
    return list(map(str.__str__, labels))  # The text of a numpy string or of an enum's member.


def _classes(labels: list[str]) -> list[str]:
    classes = sorted(set(labels))
    if not classes:
        raise ValueError("there is nothing to train on: there are no texts")
    if len(classes) == 1:
        raise ValueError(
            f"there is only one class to learn, the label {classes[0]!r:.60}: add texts of another"
        )
    return check_labels(classes)


def _number(labels: list[str], classes: list[str]) -> NDArray[np.int32]:
    index = {label: i for i, label in enumerate(classes)}
    return np.array([index.get(label, -1) for label in labels], np.int32)
