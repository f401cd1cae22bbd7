from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features.sparse import SparseMatrix

@final
class AveragedTable:
    def __new__(cls, n_features: int, n_columns: int) -> Self: ...
    @property
    def n_features(self) -> int: ...
    @property
    def n_columns(self) -> int: ...
    def start_from(self, weights: SparseMatrix) -> None: ...
    def export(
        self, features: NDArray[np.int64], clock: float
    ) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]: ...
