"""The averaged perceptron for documents."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.metrics import Tally
from pyseqlab.models._labeller import Labeller
from pyseqlab.models._labels import LabelSets
from pyseqlab.models.classifier._documents import DocumentBatch, n_features_in, scaled
from pyseqlab.models.classifier.base import Classifier
from pyseqlab.models.classifier.calibration import offset
from pyseqlab.models.classifier.problem import ClassWeight, DocumentProblem, Examples
from pyseqlab.models.classifier.weights import DocumentEmissions, no_parts
from pyseqlab.models.estimator import OnPass, PassRecord
from pyseqlab.models.labels import Label
from pyseqlab.models.linear._feature_scorer import FeatureScorer
from pyseqlab.models.linear._perceptron import Perceptron
from pyseqlab.models.linear.perceptron_trainer import PerceptronSettings, Stopping, run_passes

USUAL_DROPOUT = 0.5

SMOOTHING, RATIO_POWER = 3, 0.75
"""SMOOTHING is added to the counts in a feature's log ratio, and the ratio is then raised to RATIO_POWER."""

WEAKEST_RATIO = 0.35
"""A feature with a smaller log ratio is left out. Most occurrences are of these, so it also saves time."""

KIND_SCALES = {"words": 1, "pieces": 0.5, "pairs": 1, "triples": 1}
"""A piece counts for less than a word, since a word has so many. Short texts of two classes need this."""

IDF_SCALES = {"words": 1, "pieces": 1, "pairs": 0.7, "triples": 0.5}
"""Pairs and triples of words are rare, so idf alone would make too much of them."""

IDF_LENGTH = 1.5
"""A training text that is scaled by idf gets this Euclidean length. Scaled by log ratios, it gets 1."""

CALIBRATION_FEATURES = 2_000_000
"""Calibration trains on texts with about this many features in all, or on a quarter if that is more."""


@dataclass(kw_only=True, eq=False, repr=False)
class PerceptronClassifier(Classifier):
    """A linear classifier of raw texts, short or long, trained by the averaged perceptron with a margin.

    Parameters
    ----------
    features : {"default", "basic"}, default "default"
        "default" notes words, pieces of words, and pairs and triples of words. "basic" counts the items of
        `text.lower().split()`; with `margin=0` that gives the textbook's perceptron.
    passes : int, default 10
        Passes over the training texts.
    average : bool, default True
        Keep the mean of the weights over training, not the last ones.
    margin : float, default 2.5
        How far the right label must win before a text is left alone. Raise it to fit the data less closely.
    refine : bool or None, default None
        Scale each feature by how unevenly it falls among the classes and by its rarity, give every text the
        same length, count a repeated text once, and let later weights count for more in the average. None
        means True, unless `features="basic"` or `margin=0`.
    dropout : float or None, default None
        The share of features hidden at random in training. None means 0.5 when refining, and otherwise 0.
    class_weight : dict, "balanced" or None, default None
        How much a text counts, by its label. "balanced" makes all classes count the same in total.
        Unequal weights also move the boundaries between classes, as far as held-out texts bear out.
    calibrate : bool, default True
        Fit `predict_proba` on texts held out from a second training. The predicted labels stay the same.
    shuffle : bool, default True
        Take the texts in a new random order in each pass.
    seed : int, default 0
        The same data and seed give the same model.

    Attributes
    ----------
    labels_ : list
        The labels, sorted. Every table's columns are in this order.
    classes_ : ndarray
        The same as an array.
    temperature_ : float or None
        The result of calibration. If it is None, `predict_proba` warns that it gives a rough guess.
    history_ : list of dict
        For each pass, the number of texts that caused "updates". After a fit with `dev`, also the scores
        "train", "dev_plain" and "dev_averaged".
    n_weights_ : int
        The number of weights that are not 0.
    metadata_ : dict
        Anything of yours that JSON can hold. It is saved with the model.

    References
    ----------
    Y. Freund and R. Schapire (1999). Large margin classification using the perceptron algorithm.

    S. Wang and C. Manning (2012). Baselines and bigrams: simple, good sentiment and topic classification.

    C. Guo, G. Pleiss, Y. Sun and K. Weinberger (2017). On calibration of modern neural networks.

    Examples
    --------
    >>> PerceptronClassifier().fit(["good fun", "bad plot"], ["pos", "neg"]).predict(["fun"])
    ['pos']
    """

    # For the default settings, calibration finds between 1 and 3.5 on the corpora of the benchmarks.
    _usual_temperature = 2.0
    _takes_offsets = True

    features: str = "default"
    passes: int = 10
    average: bool = True
    margin: float = 2.5
    refine: bool | None = None
    dropout: float | None = None
    class_weight: ClassWeight = None
    calibrate: bool = True
    shuffle: bool = True
    seed: int = 0

    @property
    def _settings(self) -> PerceptronSettings:
        return PerceptronSettings.of(self, usual_dropout=USUAL_DROPOUT)

    def _merges_repeats(self) -> bool:
        return self._settings.refine

    def _train(self, problem: DocumentProblem, report: OnPass) -> DocumentEmissions:
        weights = _find_weights(problem, problem.examples, self._settings, report)
        features, kept = problem.features.pruned(weights.counts > 0)
        return DocumentEmissions(features, len(problem.labels), weights.take(kept))

    def _train_on_subset(self, problem: DocumentProblem, examples: Examples) -> DocumentEmissions:
        if self._settings.refine:  # The margin then sets the scale of the scores, so fewer texts will do.
            features_per_text = n_features_in(problem.batch) / len(problem.texts)
            most = max(round(CALIBRATION_FEATURES / features_per_text), len(examples.texts) // 4)
            examples = examples.take(np.random.RandomState(0).permutation(len(examples.texts)) < most)
        weights = _find_weights(problem._replace(dev=None), examples, self._settings, lambda record: None)
        return DocumentEmissions(problem.features, len(problem.labels), weights)


def _find_weights(
    problem: DocumentProblem, examples: Examples, settings: PerceptronSettings, report: OnPass
) -> SparseMatrix:
    """Train on scaled features, and fold the scales into the weights."""
    features, labels, dev = problem.features, problem.labels, problem.dev
    dev_batch = dev and features.encode(DocumentBatch().read(dev[0]))
    examples = examples._replace(weights=examples.weights / examples.weights.mean())
    if settings.refine:
        ratio_share = 2 / len(labels)
        scales, length = _scales(problem, examples, ratio_share), IDF_LENGTH ** (1 - ratio_share)
    else:
        scales, length = np.ones(features.size, np.float32), None
        scales[0] = features.preset != "basic"  # The textbook's counts have no bias.
    batch = scaled(problem.batch, examples.texts, scales, length=length)
    gold, parts = LabelSets(examples.gold, len(labels)), no_parts(len(labels))
    starts = np.arange(batch.n_tokens + 1)
    perceptron = Perceptron(batch, gold, starts, features.size, parts, settings, importance=examples.weights)

    def export(*, average: bool) -> SparseMatrix:
        weights = perceptron.export_weights(np.arange(features.size), average=average)
        weights = weights._replace(values=weights.values * scales.repeat(weights.counts))
        weights = _pruned(weights) if settings.refine else weights
        weights = weights if problem.offsets is None else offset(weights, problem.offsets)
        return weights.rounded() if settings.refine else weights

    def right(weights: SparseMatrix, texts: FeatureBatch, given: list[Label]) -> Tally:
        predicted = Labeller(FeatureScorer(weights, parts), None, labels).tag_batch(texts, False)
        return labels.score([given], [predicted]).tokens

    for n_right, n_texts in run_passes(
        perceptron, starts[:-1], settings, n_tokens=batch.n_tokens, stopping=Stopping()
    ):
        record: PassRecord = {"updates": n_texts - n_right}
        if dev and dev_batch:
            plain = export(average=False)
            record["train"] = right(plain, problem.batch, problem.given)
            record["dev_plain"] = right(plain, dev_batch, dev[1])
            record["dev_averaged"] = right(export(average=True), dev_batch, dev[1])
        report(record)
    return export(average=settings.average)


def _pruned(weights: SparseMatrix) -> SparseMatrix:
    """Drop each feature whose weights add up to less than one average weight, since it only costs time."""
    rows = weights.rows
    sizes = np.bincount(rows, np.abs(weights.values), len(weights.counts))
    matters = sizes * len(rows) >= sizes.sum()
    matters[0] = True  # The bias decides for a text with no other feature.
    return weights.only(matters[rows])


def _scales(problem: DocumentProblem, examples: Examples, ratio_share: float) -> NDArray[np.float32]:
    """Find each feature's value in training: the blend of its log ratio and the square root of its idf.

    Log ratios suit two classes and idf suits many, so with K classes the first has a share of 2 / K in their
    geometric mean. For two classes the ratio is that of the feature's smoothed rates in each (Wang and
    Manning, 2012). For more, each label is set against the rest, and counts as often as it has the feature.
    """
    pairs, n_texts = problem.count_features(examples), len(examples.texts)
    features, labels, counts = pairs.rows, pairs.columns, pairs.values
    shares = np.bincount(labels, counts) / counts.sum()
    own, others = shares[labels], np.maximum(1 - shares, 1e-12)[labels]
    totals = np.bincount(features, counts, problem.features.size)
    odds = (counts / own + SMOOTHING) / ((totals[features] - counts) / others + SMOOTHING)
    ratios = np.bincount(features, counts * np.abs(np.log(odds)), len(totals)) / np.maximum(totals, 1e-300)
    idf = 1 + np.log((n_texts + 1) / (np.minimum(totals, n_texts) + 1))
    by_ratio, by_idf = ratios**RATIO_POWER, problem.features.by_kind(IDF_SCALES) * np.sqrt(idf)
    scales = problem.features.by_kind(KIND_SCALES) * by_ratio**ratio_share * by_idf ** (1 - ratio_share)
    scales[ratios < WEAKEST_RATIO * ratio_share] = 0
    scales[0] = 1  # The bias says nothing by these measures, but unbalanced classes need it.
    return np.asarray(scales, np.float32)
