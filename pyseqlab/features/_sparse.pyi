import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch

def count_cells(
    keys: NDArray[np.int32] | FeatureBatch,
    labels: NDArray[np.int32],
    n_keys: int,
    n_labels: int,
    amounts: NDArray[np.float64] | None,
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]: ...
def number_rows(rows: NDArray[np.int32]) -> NDArray[np.int32]: ...
