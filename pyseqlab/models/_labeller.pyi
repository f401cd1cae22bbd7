from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self, disjoint_base

from pyseqlab._core._chain import Transitions
from pyseqlab._core._scratch import Scratch

@disjoint_base
class ScorerScratch(Scratch): ...

@disjoint_base
class Scorer: ...

@final
class Labeller:
    def __new__(cls, scorer: Scorer, transitions: Transitions | None, labels: list[str]) -> Self: ...
    def tag(
        self, sentences: list[Any], allowed: list[Any] | None, use_greedy: bool, first: int
    ) -> list[Any]: ...
    def block_emissions(
        self, sentences: list[Any], allowed: list[Any] | None, done: int, first: int
    ) -> tuple[NDArray[np.float64], list[int]]: ...
