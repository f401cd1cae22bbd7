import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.sparse import SparseMatrix

def count_pairs(
    keys: NDArray[np.int32] | FeatureBatch,
    labels: NDArray[np.int32],
    n_keys: int,
    n_labels: int,
    *,
    amounts: NDArray[np.float64] | None = None,
) -> SparseMatrix: ...
def number_rows(rows: NDArray[np.int32]) -> NDArray[np.int32]: ...
