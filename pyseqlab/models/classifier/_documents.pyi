import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.models.linear._feature_scorer import FeatureScorer

def count_by_label(
    batch: FeatureBatch, gold: NDArray[np.int32], n_features: int
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int64]]: ...
def weigh(batch: FeatureBatch, scales: NDArray[np.float32], unit_length: bool) -> None: ...
def best_labels(
    scorer: FeatureScorer, batch: FeatureBatch, floor: NDArray[np.float64] | None
) -> NDArray[np.int32]: ...
