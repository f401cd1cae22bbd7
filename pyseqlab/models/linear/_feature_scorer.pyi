from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labeller import Scorer

FULL_ROW_SPEEDUP: int

@final
class Parts:
    def __new__(
        cls, members: list[list[int]], n_parts: int, held: NDArray[np.intp] | None = None
    ) -> Self: ...
    @property
    def n_labels(self) -> int: ...
    @property
    def n_columns(self) -> int: ...
    def of_labels(self) -> SparseMatrix: ...

def with_full_rows(weights: SparseMatrix, width: int, full: NDArray[np.bool_]) -> SparseMatrix: ...
def measure_features(
    batch: FeatureBatch, n_features: int, *, tokens: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.float64], ...]: ...

@final
class FeatureScorer(Scorer):
    def __init__(
        self, weights: SparseMatrix, parts: Parts, new_batch: Callable[[], FeatureBatch] = ...
    ) -> None: ...
