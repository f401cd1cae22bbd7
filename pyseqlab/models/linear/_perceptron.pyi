from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.models.linear._averaged import AveragedTable
from pyseqlab.models.linear._feature_scorer import Parts

@final
class Trainer:
    def __new__(
        cls,
        batch: FeatureBatch,
        gold: NDArray[np.int32],
        table: AveragedTable,
        parts: Parts,
        transitions: NDArray[np.float64] | None,
        *,
        margin: float,
        dropout: float,
        seed: int,
        favour_late: bool,
        lure: float = 0,
        outside: int = 0,
        step: float = 1,
        use_greedy: bool = False,
        examples: int = 0,
    ) -> Self: ...
    @property
    def examples(self) -> int: ...
    @property
    def clock(self) -> float: ...
    def export_transitions(self, clock: float) -> NDArray[np.float64]: ...
    def run(self, order: NDArray[np.int64]) -> int: ...
