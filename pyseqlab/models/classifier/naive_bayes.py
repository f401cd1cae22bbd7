"""Multinomial Naive Bayes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.checks import check_number
from pyseqlab.models.classifier.base import Classifier
from pyseqlab.models.classifier.problem import ClassWeight, DocumentProblem, Examples
from pyseqlab.models.classifier.weights import DocumentEmissions
from pyseqlab.models.estimator import OnPass
from pyseqlab.models.fitted import FittedModel, Scores
from pyseqlab.models.labels import Label

UNSEEN = "<UNSEEN>"
"""In `weights()`, this name stands for any known feature that training never saw with a label."""


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayesClassifier(Classifier):
    """Multinomial Naive Bayes for raw texts: a baseline that trains by counting.

    P(label) is the label's share of the training texts, and

        P(feature | label) = (count + alpha) / (the label's total count + alpha * the number of features)

    Parameters
    ----------
    features : {"basic", "default"}, default "basic"
        "basic" counts the items of `text.lower().split()`. "default" notes words, pieces of words, and
        pairs and triples of words.
    alpha : float, default 1.0
        What is added to every count. It must be above 0.
    class_weight : dict, "balanced" or None, default None
        How much a text counts, by its label. "balanced" makes all classes count the same in total.
    calibrate : bool, default False
        The model takes words to be independent, so its own probabilities are too sure. If True, they are
        corrected on texts held out from a second training. The predicted labels stay the same.

    Attributes
    ----------
    labels_ : list
        The labels, sorted. Every table's columns are in this order.
    classes_ : ndarray
        The same as an array.
    temperature_ : float or None
        The result of calibration.
    history_ : list of dict
        One record. After a fit with `dev`, it has the scores "train" and "dev".
    n_weights_ : int
        The number of (feature, label) pairs seen in training.
    metadata_ : dict
        Anything of yours that JSON can hold. It is saved with the model.

    References
    ----------
    A. McCallum and K. Nigam (1998). A comparison of event models for Naive Bayes text classification.

    Examples
    --------
    >>> NaiveBayesClassifier().fit(["good fun", "bad plot"], ["pos", "neg"]).predict(["fun"])
    ['pos']
    """

    features: str = "basic"
    alpha: float = 1.0
    class_weight: ClassWeight = None
    calibrate: bool = False

    def _train(self, problem: DocumentProblem, report: OnPass) -> DocumentEmissions:
        emissions, record = self._train_on_subset(problem, problem.examples), {}
        if problem.dev:
            model = FittedModel(problem.labels, emissions)
            for key, (texts, gold) in ("train", (problem.texts, problem.given)), ("dev", problem.dev):
                record[key] = problem.labels.score([gold], [model.predict(texts)]).tokens
        report(record)
        return emissions

    def _train_on_subset(self, problem: DocumentProblem, examples: Examples) -> DocumentEmissions:
        """Count features. Each log P(feature | label) is the label's floor plus log(1 + count / alpha)."""
        alpha = check_number("alpha", self.alpha, at_least=1e-100)
        n_features, n_labels = problem.features.size, len(problem.labels)
        pairs = problem.count_features(examples)
        labels, counts, is_bias = pairs.columns, pairs.values, pairs.rows == 0
        totals = np.bincount(labels, counts * ~is_bias, n_labels)
        floor = -np.log(totals / alpha + max(n_features - 1, 1))
        values = np.log1p(counts / alpha)
        values[is_bias] = np.log(counts[is_bias] / counts[is_bias].sum())
        return DocumentEmissions(problem.features, n_labels, pairs._replace(values=values), floor)

    @property
    def _floor(self) -> Scores:
        return np.asarray(self._model.emissions.floor)

    def decision_function(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> Scores:
        """Return `predict_log_proba`, or for two classes, each text's log odds of the second.

        The class scores fall as a text grows, so unlike these, they cannot be compared between texts.
        """
        if len(self.labels_) == 2:
            return super().decision_function(texts, n_jobs=n_jobs)
        return self.predict_log_proba(texts, n_jobs=n_jobs)

    def weights(self) -> dict[tuple[str, Label], float]:
        """log P(feature | label) for the pairs seen in training. The bias holds log P(label)."""
        unseen = {(UNSEEN, label): float(self._floor[i]) for i, label in enumerate(self.labels_)}
        return self._by_name(self._log_probabilities()) | unseen

    def log_ratios(self) -> dict[tuple[str, Label], float]:
        """What speaks for a label: how far log P(feature | label) lies above its mean for the others."""
        own, cells = self._log_probabilities(), self._model.emissions.weights
        sums = np.bincount(cells.rows, cells.values)[cells.rows] + self._floor.sum() * (cells.rows > 0)
        others = (sums - own.values) / max(len(self.labels_) - 1, 1)
        return self._by_name(own._replace(values=own.values - others))

    def _log_probabilities(self) -> SparseMatrix:
        cells = self._model.emissions.weights
        return cells._replace(values=cells.values + self._floor[cells.columns] * (cells.rows > 0))
