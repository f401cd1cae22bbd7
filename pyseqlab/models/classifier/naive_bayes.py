"""Multinomial Naive Bayes."""

import functools
from collections.abc import Callable, Iterable

import numpy as np

from pyseqlab.features._counts import count_pairs
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.checks import check_number
from pyseqlab.models.classifier.base import Classifier, TextProblem, agreement
from pyseqlab.models.classifier.emissions import TextEmissions
from pyseqlab.models.estimator import OnPass
from pyseqlab.models.fitted import FittedModel, Scores
from pyseqlab.models.labels import Label

UNSEEN = "<UNSEEN>"
"""Stands in `weights()` for any known feature that training never saw with a label."""


class NaiveBayesClassifier(Classifier):
    """P(feature | label) = (count + alpha) / (the label's total + alpha * the number of features).

    The log of that is a floor for the label plus log(1 + count / alpha), so only counts above 0 take memory.
    """

    def __init__(self, *, features: str = "basic", alpha: float = 1.0) -> None:
        self.features = features
        self.alpha = alpha

    def _trainer(self) -> Callable[[TextProblem, OnPass], TextEmissions]:
        return functools.partial(train_naive_bayes, alpha=check_number("alpha", self.alpha, at_least=1e-100))

    @property
    def _floor(self) -> Scores:
        return np.asarray(self._model.emissions.floor)

    def predict_proba(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> Scores:
        """An (N, K) array of each label's probability for each text, in `labels_` order."""
        scores = self.class_scores(texts, n_jobs=n_jobs)
        scores -= scores.max(axis=1, keepdims=True)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=1, keepdims=True)
        return scores

    def weights(self) -> dict[tuple[str, Label], float]:
        """log P(feature | label) for the pairs seen in training. The bias holds log P(label)."""
        unseen = {(UNSEEN, label): float(self._floor[i]) for i, label in enumerate(self.labels_)}
        return self._by_name(self._log_probabilities()) | unseen

    def log_ratios(self) -> dict[tuple[str, Label], float]:
        """What speaks for a label: how far log P(feature | label) lies above its mean for the others."""
        own, features = self._log_probabilities(), self._model.emissions.weights.rows
        sums = np.bincount(features, self._model.emissions.weights.values)[features] + self._floor.sum() * (
            features > 0
        )
        others = (sums - own.values) / max(len(self.labels_) - 1, 1)
        return self._by_name(own._replace(values=own.values - others))

    def _log_probabilities(self) -> SparseMatrix:
        cells = self._model.emissions.weights
        return cells._replace(values=cells.values + self._floor[cells.columns] * (cells.rows > 0))


def train_naive_bayes(problem: TextProblem, report: OnPass, *, alpha: float) -> TextEmissions:
    n_features, n_labels = problem.features.size, len(problem.labels)
    pairs = count_pairs(problem.batch, problem.gold, n_features, n_labels)
    labels, counts, is_bias = pairs.columns, pairs.values, pairs.rows == 0
    totals = np.bincount(labels, counts * ~is_bias, n_labels)
    floor = -np.log(totals / alpha + max(n_features - 1, 1))
    priors = np.log(np.bincount(problem.gold) / len(problem.gold))
    values = np.where(is_bias, priors[labels], np.log1p(counts / alpha))
    weights = pairs._replace(values=values)
    emissions = TextEmissions(problem.features, n_labels, weights, floor)
    record = {}
    if problem.dev:
        model, train = (
            FittedModel(problem.labels, emissions),
            (problem.texts, [problem.labels[i] for i in problem.gold]),
        )
        for key, (texts, gold) in ("train", train), ("dev", problem.dev):
            record[key] = agreement(gold, model.predict(texts), problem.labels)
    report(record)
    return emissions
