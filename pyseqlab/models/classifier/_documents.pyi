import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch

def scaled(
    batch: FeatureBatch, texts: NDArray[np.int64], scales: NDArray[np.float32], length: float | None
) -> FeatureBatch: ...
def fingerprints(batch: FeatureBatch) -> NDArray[np.uint64]: ...
def n_features_in(batch: FeatureBatch) -> int: ...
