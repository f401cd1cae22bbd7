"""Multinomial Naive Bayes."""

from collections.abc import Iterable

import numpy as np

from pyseqlab.formats.model_file import Archive
from pyseqlab.models._documents import count_by_label
from pyseqlab.models.base import OnPass, check_number
from pyseqlab.models.classifier import Classifier, Examples, measure
from pyseqlab.models.tagger import Table
from pyseqlab.models.weights import Weights

UNSEEN = "<UNSEEN>"
"""Stands in `weights()` for any known feature that training never saw with a label."""


class NaiveBayesClassifier(Classifier):
    """P(feature | label) = (count + alpha) / (the label's total + alpha * features). Others are ignored.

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
        values = np.where(
            is_bias, np.log(np.bincount(train.gold) / len(train.gold))[labels], np.log1p(counts / alpha)
        )
        weights = Weights.from_cells(n_features, features, labels, values)
        report(
            {"train": measure(train, weights, n_labels, floor), "dev": measure(dev, weights, n_labels, floor)}
            if dev
            else {}
        )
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
        cells = self._weights
        named = self._by_name(
            cells._replace(values=cells.values + self._floor[cells.columns] * (cells.features > 0))
        )
        return named | {
            (UNSEEN, label): floor for label, floor in zip(self.labels_, self._floor.tolist(), strict=True)
        }

    def log_ratios(self) -> dict[tuple[str, str], float]:
        """How far log P(feature | label) lies above its mean over the other labels: what speaks for a label."""
        self._check_fitted()
        cells, features = self._weights, self._weights.features
        floors = self._floor[cells.columns] * (features > 0)
        sums = np.bincount(features, cells.values)[features] + self._floor.sum() * (features > 0)
        own = cells.values + floors
        return self._by_name(cells._replace(values=own - (sums - own) / max(len(self.labels_) - 1, 1)))

    def _saved_floor(self, archive: Archive, n_labels: int) -> Table:
        return archive.get("floor", np.float64, n_labels)
