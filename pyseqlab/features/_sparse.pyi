import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch

def common_unit(values: NDArray[np.float64]) -> float: ...
def round_cells(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    values: NDArray[np.float64],
    unit: float,
    least: float,
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]: ...
def count_cells(
    keys: NDArray[np.int32] | FeatureBatch,
    labels: NDArray[np.int32],
    n_keys: int,
    n_labels: int,
    amounts: NDArray[np.float64] | None,
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]: ...
def number_rows(rows: NDArray[np.int32]) -> NDArray[np.int32]: ...
