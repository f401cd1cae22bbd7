"""What the perceptron for sentences and the one for documents share: their settings, and the passes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pyseqlab.models.checks import check_flag, check_integer, check_number, check_seed
from pyseqlab.models.linear._perceptron import Trainer


class Perceptron:
    """Stands first among a model's base classes."""

    features: Any
    passes: int
    average: bool
    margin: float
    refine: bool | None
    dropout: float | None
    shuffle: bool
    seed: int

    def _check_settings(self) -> None:
        check_integer("passes", self.passes, at_least=1)
        check_seed(self.seed)
        check_flag("average", self.average)
        check_flag("shuffle", self.shuffle)
        check_flag("refine", self.refine is None or self.refine)
        check_number("margin", self.margin)
        check_number("dropout", self.dropout or 0, below=0.95)

    @property
    def refined(self) -> bool:
        """Whether training goes beyond the textbook's algorithm."""
        is_basic = set([self.features] if isinstance(self.features, str) else self.features) == {"basic"}
        return self.refine if self.refine is not None else self.margin > 0 and not is_basic

    def _refinements(self, usual_dropout: float) -> tuple[bool, float]:
        """`refined`, and the share of features to drop."""
        usual_dropout = usual_dropout if self.refined else 0
        return self.refined, usual_dropout if self.dropout is None else self.dropout

    def _run_passes(
        self, trainer: Trainer, n_examples: int, random: "np.random.RandomState"
    ) -> Iterator[int]:
        """Train, and after each pass yield how many tokens needed no update."""
        order = np.arange(n_examples, dtype=np.int64)
        for _ in range(self.passes):
            if self.shuffle:
                random.shuffle(order)
            yield trainer.run(order)
