"""What a linear model knows about tokens: a weight for each feature and each label or part of one."""

import functools
import math
from dataclasses import dataclass
from typing import ClassVar, final

import numpy as np

from pyseqlab import limits
from pyseqlab.features.hand_made import HandMadeFeatures
from pyseqlab.features.sparse import PackedMatrix, SparseMatrix
from pyseqlab.features.words import WordFeatures
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.fitted import Scores, Tokens
from pyseqlab.models.labels import Labels
from pyseqlab.models.linear._feature_scorer import FeatureScorer
from pyseqlab.models.linear._word_scorer import WordScorer
from pyseqlab.models.linear.label_parts import LabelParts
from pyseqlab.storage.model_file import Archive

Features = WordFeatures | HandMadeFeatures


@final
@dataclass(frozen=True, eq=False)
class LinearEmissions:
    features: Features
    groups: list[str]
    """The names of the feature groups that were chosen."""
    parts: LabelParts
    packed: PackedMatrix
    """The weights, with a row for each feature and a column for each of `parts.columns`."""

    name: ClassVar[str] = "linear"

    @property
    def token_kind(self) -> str:
        return self.features.kind

    @property
    def n_weights(self) -> int:
        return len(self.packed.values)

    @functools.cached_property
    def weights(self) -> SparseMatrix:
        """For looking at the model or building on it. Tagging does without these far larger arrays."""
        return self.packed.unpacked()

    def scorer(self) -> Scorer:
        if isinstance(self.features, WordFeatures):
            return WordScorer(self.packed, self.parts.compile(), self.features)
        return FeatureScorer(self.packed.unpacked(), self.parts.compile(), self.features.reader)

    def known(self, tokens: Tokens) -> list[bool]:
        if isinstance(self.features, HandMadeFeatures):
            raise ValueError("this model reads hand-made features, so it knows no words")
        return list((self.features.reader().read([tokens]).words >= 0).tolist())

    def feature_scores(self, tokens: Tokens, position: int) -> dict[str, Scores]:
        ends, ids, values = self.features.encode([tokens]).to_arrays()
        position = range(len(ends) - 1)[position]
        token = slice(ends[position], ends[position + 1])
        table = self.weights.take(ids[token]).to_dense(len(self.parts.columns)) * values[token, None]
        scores: dict[str, Scores] = {}
        for name, row in zip(self.features.names(ids[token]), self.parts.spread(table), strict=True):
            scores[name] = scores.get(name, 0) + row
        return scores

    def store(self, archive: Archive) -> None:
        archive.header |= {"tokens": self.token_kind, "groups": self.groups}
        self.features.store(archive)
        self.parts.store(archive)
        self.packed.store(archive)

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "LinearEmissions":
        kind = HandMadeFeatures if archive.header["tokens"] == HandMadeFeatures.kind else WordFeatures
        features, parts = kind.restore(archive), LabelParts.restore(archive, labels)
        weights = PackedMatrix.restore(archive, sum(features.sizes()), len(parts.columns))
        if (
            kind is HandMadeFeatures
            and np.abs(weights.unpacked().values).max(initial=0) > limits.MAX_MAGNITUDE**2
        ):
            raise ValueError("a weight is far too large")
        return cls(features, archive.strings("groups"), parts, weights)


# How trained weights for words are rounded to whole multiples of one unit.
#
# Such weights take a byte or two in a model file, and the word scorer adds them as 16-bit integers.

FEWEST_UNITS = 24
"""In the perceptron's largest weight. After a short training the weights are small, and so is their unit."""

LEAST_UNITS = 2
"""A feature is dropped if none of the perceptron's weights for it comes to this many."""

CORRECTION_UNIT = 1 / 16
"""Of the learning rate, for `partial_fit`, whose updates are that small."""

CRF_UNIT, CRF_FEWEST_UNITS = 1 / 64, 256
"""The CRF's are finer, to keep its probabilities."""

SAMPLE = 4096
"""The first features to occur in training include the common ones, so they show how large weights get."""


def round_perceptron(
    weights: SparseMatrix, sample: SparseMatrix, learning_rate: float, *, is_correction: bool
) -> SparseMatrix:
    """Round to whole updates, or finer. `sample` has the weights of the first SAMPLE features."""
    mantissa, exponent = math.frexp(learning_rate)
    update = math.ldexp(float(np.float32(mantissa)), exponent)  # Short enough for its multiples to be exact.
    if is_correction:
        return weights.rounded_to(update * CORRECTION_UNIT)
    return weights.rounded_to(_fine_enough(update, sample, FEWEST_UNITS), least=LEAST_UNITS)


def round_crf(weights: SparseMatrix) -> SparseMatrix:
    return weights.rounded_to(_fine_enough(CRF_UNIT, weights, CRF_FEWEST_UNITS))


def _fine_enough(unit: float, weights: SparseMatrix, fewest_units: int) -> float:
    """The unit, halved until the largest weight has that many."""
    largest = np.abs(weights.values).max(initial=0)
    while 1e-30 < largest < fewest_units * unit:
        unit /= 2
    return unit
