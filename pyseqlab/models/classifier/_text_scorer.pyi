from typing import final

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.features.texts import TextFeatures
from pyseqlab.models._labeller import Scorer, ScorerScratch
from pyseqlab.models.linear._feature_scorer import Parts

@final
class TextScratch(ScorerScratch): ...

@final
class TextScorer(Scorer):
    def __init__(
        self, features: TextFeatures, weights: SparseMatrix, parts: Parts, floor: NDArray[np.float64] | None
    ) -> None: ...
