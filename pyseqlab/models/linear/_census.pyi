import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.linear._feature_scorer import Parts

def measure_features(
    batch: FeatureBatch, n_features: int, tokens: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
def seen_pairs(
    batch: FeatureBatch, gold: NDArray[np.int32], parts: Parts, n_features: int, least: int
) -> SparseMatrix: ...
