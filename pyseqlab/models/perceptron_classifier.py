"""The averaged perceptron for documents."""

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models._averaged import AveragedTable
from pyseqlab.models._documents import count_by_label, weigh
from pyseqlab.models._perceptron import Trainer
from pyseqlab.models.base import OnPass, Record
from pyseqlab.models.classifier import Classifier, Examples, measure, no_parts
from pyseqlab.models.passes import Perceptron
from pyseqlab.models.weights import Weights

DEFAULT_DROPOUT = 0.5


class PerceptronClassifier(Perceptron, Classifier):
    """A linear classifier of texts, trained by the perceptron. docs/classifying.md explains the settings."""

    def __init__(
        self,
        *,
        features: str = "default",
        passes: int = 10,
        average: bool = True,
        margin: float = 1.0,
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
            scales = _scales(train, n_features, n_labels)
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

        for _ in self._run_passes(trainer, len(train.gold), random):
            record: Record = {}
            if dev:
                plain = export(average=False)
                record["train"] = measure(train, plain, n_labels)
                record["dev_plain"] = measure(dev, folded(plain), n_labels)
                record["dev_averaged"] = measure(dev, folded(export(average=True)), n_labels)
            report(record)
        weights = folded(export(average=self.average))
        return weights.rounded() if refine else weights, None


def _scales(train: Examples, n_features: int, n_labels: int) -> NDArray[np.float32]:
    """How much each feature says about the label."""
    features, labels, counts = count_by_label(train.batch, train.gold, n_features)
    sizes = np.bincount(labels, counts)
    others = np.bincount(features, counts)[features] - counts
    ratios = np.log(
        (counts + 1) / (others + 1) * ((sizes.sum() - sizes + n_features) / (sizes + n_features))[labels]
    )
    scales = np.zeros(n_features)
    np.maximum.at(scales, features, np.abs(ratios))
    return scales.astype(np.float32)
