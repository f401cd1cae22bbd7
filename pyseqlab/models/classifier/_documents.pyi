from typing import final

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.ngrams import NgramFeatures
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.linear._feature_scorer import Parts

def scaled(
    batch: FeatureBatch, texts: NDArray[np.int64], scales: NDArray[np.float32], *, length: float | None
) -> FeatureBatch: ...
def n_features_in(batch: FeatureBatch) -> int: ...

@final
class DocumentScorer(Scorer):
    def __init__(
        self, features: NgramFeatures, weights: SparseMatrix, parts: Parts, floor: NDArray[np.float64] | None
    ) -> None: ...
