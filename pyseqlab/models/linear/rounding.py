"""How trained weights for words are rounded to whole multiples of one unit.

Such weights take a byte or two in a model file, and the word scorer adds them as 16-bit integers.
"""

import math

import numpy as np

from pyseqlab.features.sparse import SparseMatrix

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
    return weights.rounded_to(_fine_enough(update, sample, FEWEST_UNITS), LEAST_UNITS)


def round_crf(weights: SparseMatrix) -> SparseMatrix:
    return weights.rounded_to(_fine_enough(CRF_UNIT, weights, CRF_FEWEST_UNITS))


def _fine_enough(unit: float, weights: SparseMatrix, fewest_units: int) -> float:
    """The unit, halved until the largest weight has that many."""
    largest = np.abs(weights.values).max(initial=0)
    while 1e-30 < largest < fewest_units * unit:
        unit /= 2
    return unit
