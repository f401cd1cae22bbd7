import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.models._labels import LabelSets

def measure_features(
    batch: FeatureBatch, n_features: int, tokens: NDArray[np.bool_] | None = None
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...
def drop_features(batch: FeatureBatch, dropped: NDArray[np.bool_]) -> None: ...
def fingerprints(batch: FeatureBatch, gold: LabelSets, starts: NDArray[np.int64]) -> NDArray[np.int32]: ...
