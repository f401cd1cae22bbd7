"""Multinomial Naive Bayes."""

from collections.abc import Iterable

import numpy as np

from pyseqlab.models.checks import check_number
from pyseqlab.models.classifier._documents import count_by_label
from pyseqlab.models.classifier.base import Classifier, Examples, measure
from pyseqlab.models.estimator import OnPass
from pyseqlab.models.tagger import Table
from pyseqlab.models.weights import Weights
from pyseqlab.storage.model_file import Archive

UNSEEN = "<UNSEEN>"
"""Stands in `weights()` for any known feature that training never saw with a label."""


class NaiveBayesClassifier(Classifier):
    """P(feature | label) = (count + alpha) / (the label's total + alpha * the number of features).

    The log of that is a floor for the label plus log(1 + count / alpha), so only counts above 0 take memory.
    """

    _floor: Table

    def __init__(self, *, features: str = "basic", alpha: float = 1.0) -> None:
        self.features = features
        self.alpha = alpha

    def _check_settings(self) -> None:
        check_number("alpha", self.alpha, at_least=1e-100)

    def _train(
        self, train: Examples, dev: Examples | None, n_features: int, n_labels: int, report: OnPass
    ) -> tuple[Weights, Table]:
        alpha = float(self.alpha)
        features, labels, counts = count_by_label(train.batch, train.gold, n_features)
        is_bias = features == 0
        totals = np.bincount(labels, counts * ~is_bias, n_labels)
        floor = -np.log(totals / alpha + max(n_features - 1, 1))
        priors = np.log(np.bincount(train.gold) / len(train.gold))
        values = np.where(is_bias, priors[labels], np.log1p(counts / alpha))
        weights = Weights.from_cells(n_features, features, labels, values)
        measured = {"train": train, "dev": dev} if dev else {}
        report({key: measure(examples, weights, n_labels, floor) for key, examples in measured.items()})
        return weights, floor

    def predict_proba(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> Table:
        """An (N, K) array of each label's probability for each text, in `labels_` order."""
        scores = self.class_scores(texts, n_jobs=n_jobs)
        scores -= scores.max(axis=1, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=1, keepdims=True)
        return scores

    def weights(self) -> dict[tuple[str, str], float]:
        """log P(feature | label) for the pairs seen in training. The bias holds log P(label)."""
        self._check_fitted()
        unseen = {(UNSEEN, label): float(self._floor[i]) for i, label in enumerate(self.labels_)}
        return self._by_name(self._log_probabilities()) | unseen

    def log_ratios(self) -> dict[tuple[str, str], float]:
        """What speaks for a label: how far log P(feature | label) lies above its mean for the others."""
        self._check_fitted()
        own, features = self._log_probabilities(), self._weights.features
        sums = np.bincount(features, self._weights.values)[features] + self._floor.sum() * (features > 0)
        others = (sums - own.values) / max(len(self.labels_) - 1, 1)
        return self._by_name(own._replace(values=own.values - others))

    def _log_probabilities(self) -> Weights:
        cells = self._weights
        return cells._replace(values=cells.values + self._floor[cells.columns] * (cells.features > 0))

    def _saved_floor(self, archive: Archive, n_labels: int) -> Table:
        return archive.get("floor", np.float64, n_labels)
