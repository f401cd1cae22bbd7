import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.weights import Weights

def count_pairs(
    keys: NDArray[np.int32],
    tags: NDArray[np.int32],
    n_keys: int,
    K: int,
    amounts: NDArray[np.float64] | None = None,
) -> Weights: ...
def product_at(sparse: Weights, dense: NDArray[np.float64], wanted: Weights) -> NDArray[np.float64]: ...
