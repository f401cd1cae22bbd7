from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.models.linear._feature_scorer import FeatureScorer

_Table = NDArray[np.float64]

@final
class Trainer:
    def __new__(
        cls,
        batch: FeatureBatch,
        gold: NDArray[np.int32],
        scorer: FeatureScorer,
        transitions: _Table,
        constraints: tuple[_Table, _Table, _Table],
        *,
        paces: _Table,
        transition_paces: _Table,
        c1: float,
        seed: int,
    ) -> Self: ...
    def run(
        self, order: NDArray[np.int64], *, step: float, damping: float, least_error: float, most_rivals: float
    ) -> float: ...
