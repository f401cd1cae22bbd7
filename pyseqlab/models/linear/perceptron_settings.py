"""The settings that the perceptron for sentences and the one for documents share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.checks import check_flag, check_integer, check_number, check_seed

FEWEST_PASSES = 10
"""Unless `passes` is given."""


class PerceptronSettings(NamedTuple):
    passes: int | None
    average: bool
    margin: float
    refine: bool
    dropout: float
    shuffle: bool
    seed: int

    @classmethod
    def of(cls, estimator: Any, usual_dropout: float) -> "PerceptronSettings":
        """An estimator's settings, checked, and with a value in place of each None."""
        margin, features = check_number("margin", estimator.margin), estimator.features
        is_textbook = margin == 0 or set([features] if isinstance(features, str) else features) == {"basic"}
        refine = not is_textbook if estimator.refine is None else check_flag("refine", estimator.refine)
        dropout = usual_dropout * refine if estimator.dropout is None else estimator.dropout
        return cls(
            None if estimator.passes is None else check_integer("passes", estimator.passes, at_least=1),
            check_flag("average", estimator.average),
            margin,
            refine,
            check_number("dropout", dropout, below=0.95),
            check_flag("shuffle", estimator.shuffle),
            check_seed(estimator.seed),
        )

    def orders(
        self, examples: NDArray[np.int64], random: "np.random.RandomState"
    ) -> Iterator[NDArray[np.int64]]:
        """For each pass, without end, the order in which to take the examples."""
        order = examples.copy()
        while True:
            if self.shuffle:
                random.shuffle(order)
            yield order
