"""The averaged perceptron for documents."""

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.classifier._documents import count_by_label, weigh
from pyseqlab.models.classifier.base import Classifier, Examples, measure, no_parts
from pyseqlab.models.estimator import OnPass, Record
from pyseqlab.models.linear._averaged import AveragedTable
from pyseqlab.models.linear._perceptron import Trainer
from pyseqlab.models.linear.passes import Perceptron
from pyseqlab.models.weights import Weights

DEFAULT_DROPOUT = 0.5
SMOOTHING = 3
DAMPING = 0.75
WEAKEST = 0.35
"""A feature with a smaller log ratio is left out. Most occurrences are of these, so it also saves time."""


class PerceptronClassifier(Perceptron, Classifier):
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

    def _train(
        self, train: Examples, dev: Examples | None, n_features: int, n_labels: int, report: OnPass
    ) -> tuple[Weights, None]:
        refine, dropout = self._refinements(DEFAULT_DROPOUT)
        if refine:
            scales = _scales(train, n_features)
        else:
            scales = np.ones(n_features, np.float32)
            scales[0] = self.features != "basic"  # The textbook's counts have no bias.
        weigh(train.batch, scales, refine)
        random = np.random.RandomState(self.seed)
        table = AveragedTable(n_features, n_labels)
        trainer = Trainer(
            train.batch,
            train.gold,
            table,
            no_parts(n_labels),
            None,
            margin=self.margin,
            dropout=dropout,
            seed=random.randint(2**31 - 1),
            favour_late=refine,
        )

        def export(*, average: bool) -> Weights:
            clock = trainer.clock if average else np.inf
            return Weights(*table.export(np.arange(n_features, dtype=np.int64), clock))

        def folded(weights: Weights) -> Weights:
            """Weights for features that are not scaled."""
            return weights._replace(values=weights.values * scales.repeat(weights.counts))

        for unchanged in self._run_passes(trainer, len(train.gold), random):
            record: Record = {"updates": len(train.gold) - unchanged}
            if dev:
                plain = export(average=False)
                record["train"] = measure(train, plain, n_labels)
                record["dev_plain"] = measure(dev, folded(plain), n_labels)
                record["dev_averaged"] = measure(dev, folded(export(average=True)), n_labels)
            report(record)
        weights = folded(export(average=self.average))
        return weights.rounded() if refine else weights, None


def _scales(train: Examples, n_features: int) -> NDArray[np.float32]:
    """How much each feature says about the label, after Wang and Manning (2012).

    For two classes this is the log of the ratio of its smoothed rates in each. For more, each label is set
    against the rest, and counts as often as the feature occurs with it. With hundreds, that is near to idf.
    """
    features, labels, counts = count_by_label(train.batch, train.gold, n_features)
    shares = (np.bincount(labels, counts) / counts.sum())[labels]
    totals = np.bincount(features, counts)
    odds = (counts / shares + SMOOTHING) / ((totals[features] - counts) / (1 - shares) + SMOOTHING)
    ratios = np.bincount(features, counts * np.abs(np.log(odds))) / totals
    scales = np.where(ratios < WEAKEST, 0, ratios**DAMPING).astype(np.float32)
    scales[0] = 1  # The bias says nothing by this measure, but unbalanced classes need it.
    return scales
