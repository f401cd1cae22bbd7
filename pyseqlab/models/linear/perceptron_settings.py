"""The settings that the perceptron for sentences and the one for documents share. The CRF shares `refine`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.checks import check_flag, check_integer, check_number, check_seed

FEWEST_PASSES = 10
"""Unless `passes` is given."""


def is_refined(estimator: Any) -> bool:
    """A perceptron's or a CRF's `refine`. None means yes, unless other settings ask for the textbook."""
    if estimator.refine is not None:
        return check_flag("refine", estimator.refine)
    features = [estimator.features] if isinstance(estimator.features, str) else estimator.features
    return set(features) != {"basic"} and getattr(estimator, "margin", None) != 0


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
        margin, refine = check_number("margin", estimator.margin), is_refined(estimator)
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
