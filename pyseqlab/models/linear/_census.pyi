import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.models.linear._feature_scorer import Parts
from pyseqlab.models.weights import Weights

def measure_features(
    batch: FeatureBatch, n_features: int, tokens: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
def seen_pairs(
    batch: FeatureBatch, gold: NDArray[np.int32], parts: Parts, n_features: int, least: int
) -> Weights: ...
