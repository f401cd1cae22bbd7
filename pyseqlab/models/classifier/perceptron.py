"""The averaged perceptron for documents."""

import functools
from collections.abc import Callable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features._counts import count_pairs
from pyseqlab.features._texts import TextBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.metrics import Tally
from pyseqlab.models._label_sets import LabelSets
from pyseqlab.models._labeller import Labeller
from pyseqlab.models.classifier._documents import weigh
from pyseqlab.models.classifier.base import Classifier, TextProblem, agreement
from pyseqlab.models.classifier.emissions import TextEmissions, no_parts
from pyseqlab.models.estimator import OnPass, Record
from pyseqlab.models.labels import Label
from pyseqlab.models.linear._averaged import AveragedTable
from pyseqlab.models.linear._feature_scorer import FeatureScorer
from pyseqlab.models.linear._perceptron import PerceptronPasses
from pyseqlab.models.linear.perceptron_settings import FEWEST_PASSES, PerceptronSettings

DEFAULT_DROPOUT = 0.5
SMOOTHING = 3
DAMPING = 0.75
WEAKEST = 0.35
"""A feature with a smaller log ratio is left out. Most occurrences are of these, so it also saves time."""


class PerceptronClassifier(Classifier):
    """A linear classifier of texts, trained by the perceptron. docs/classifying.md explains the settings."""

    def __init__(
        self,
        *,
        features: str = "default",
        passes: int = 10,
        average: bool = True,
        margin: float = 2.5,
        refine: bool | None = None,
        dropout: float | None = None,
        shuffle: bool = True,
        seed: int = 0,
    ) -> None:
        self.features = features
        self.passes = passes
        self.average = average
        self.margin = margin
        self.refine = refine
        self.dropout = dropout
        self.shuffle = shuffle
        self.seed = seed

    def _trainer(self) -> Callable[[TextProblem, OnPass], TextEmissions]:
        return functools.partial(train_classifier, settings=PerceptronSettings.of(self, DEFAULT_DROPOUT))


def train_classifier(problem: TextProblem, report: OnPass, *, settings: PerceptronSettings) -> TextEmissions:
    features, labels, _, batch, gold, dev = problem
    dev_batch = dev and features.encode(TextBatch().read(dev[0]))
    if settings.refine:
        scales = _scales(batch, gold, features.size)
    else:
        scales = np.ones(features.size, np.float32)
        scales[0] = features.preset != "basic"  # The textbook's counts have no bias.
    weigh(batch, scales, settings.refine)
    random = np.random.RandomState(settings.seed)
    table, parts = AveragedTable(features.size, len(labels)), no_parts(len(labels))
    trainer = PerceptronPasses(
        batch,
        LabelSets(gold, len(labels)),
        np.arange(len(gold) + 1),
        table,
        parts,
        None,
        margin=settings.margin,
        dropout=settings.dropout,
        seed=random.randint(2**31 - 1),
        favour_late=settings.refine,
    )

    def export(*, average: bool) -> SparseMatrix:
        clock = trainer.clock if average else np.inf
        return SparseMatrix(*table.export(np.arange(features.size, dtype=np.int64), clock))

    def folded(weights: SparseMatrix) -> SparseMatrix:
        """Weights for features that are not scaled."""
        return weights._replace(values=weights.values * scales.repeat(weights.counts))

    def right(weights: SparseMatrix, texts: FeatureBatch, given: list[Label]) -> Tally:
        return agreement(
            given, Labeller(FeatureScorer(weights, parts), None, labels).tag_batch(texts, False), labels
        )

    for order in islice(settings.orders(np.arange(len(gold)), random), settings.passes or FEWEST_PASSES):
        record: Record = {"updates": len(gold) - trainer.run(order)}
        if dev and dev_batch:
            plain = export(average=False)
            record["train"] = right(plain, batch, [labels[i] for i in gold.tolist()])
            record["dev_plain"] = right(folded(plain), dev_batch, dev[1])
            record["dev_averaged"] = right(folded(export(average=True)), dev_batch, dev[1])
        report(record)
    weights = folded(export(average=settings.average))
    weights = weights.rounded() if settings.refine else weights
    return TextEmissions(features, len(labels), weights.take(features.prune(weights.counts > 0)))


def _scales(batch: FeatureBatch, gold: NDArray[np.int32], n_features: int) -> NDArray[np.float32]:
    """How much each feature says about the label, after Wang and Manning (2012).

    For two classes this is the log of the ratio of its smoothed rates in each. For more, each label is set
    against the rest, and counts as often as the feature occurs with it. With hundreds, that is near to idf.
    """
    pairs = count_pairs(batch, gold, n_features, int(gold.max()) + 1)
    features, labels, counts = pairs.rows, pairs.columns, pairs.values
    shares = (np.bincount(labels, counts) / counts.sum())[labels]
    totals = np.bincount(features, counts)
    odds = (counts / shares + SMOOTHING) / ((totals[features] - counts) / (1 - shares) + SMOOTHING)
    ratios = np.bincount(features, counts * np.abs(np.log(odds))) / totals
    scales = np.where(ratios < WEAKEST, 0, ratios**DAMPING).astype(np.float32)
    scales[0] = 1  # The bias says nothing by this measure, but unbalanced classes need it.
    return scales
