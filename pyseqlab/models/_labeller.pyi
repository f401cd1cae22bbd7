from collections.abc import Iterator, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self, disjoint_base

from pyseqlab._core._chain import Transitions
from pyseqlab._core._forward import Potentials
from pyseqlab._core._scores import Scratch
from pyseqlab.features._batch import Batch
from pyseqlab.models._labels import LabelSets

@disjoint_base
class ScorerScratch(Scratch): ...

@disjoint_base
class Scorer: ...

@final
class Labeller:
    def __new__(cls, scorer: Scorer, transitions: Transitions | None, labels: Sequence[Any]) -> Self: ...
    def tag(
        self, sentences: list[Any], allowed: LabelSets | None, use_greedy: bool, first: int
    ) -> list[Any]: ...
    def tag_batch(self, batch: Batch, use_greedy: bool) -> list[Any]: ...
    def chunks(
        self,
        sentences: list[Any],
        allowed: LabelSets | None,
        first: int,
        links: NDArray[np.int32],
        potentials: Potentials | None,
        temperature: float,
        use_greedy: bool,
        outside: bool,
    ) -> list[tuple[NDArray[np.int32], NDArray[np.float64]]]: ...
    def emissions(
        self,
        sentences: list[Any],
        allowed: LabelSets | None,
        first: int,
        potentials: Potentials | None = None,
        temperature: float = 1.0,
    ) -> Iterator[tuple[int, NDArray[np.float64], list[int]]]: ...
