from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.models._labeller import Scorer
from pyseqlab.models.weights import Weights
from pyseqlab.text._strings import Strings

@final
class TableScorer(Scorer):
    def __new__(
        cls, words: Strings, cells: Weights, unseen: NDArray[np.float64], *, unobserved: bool
    ) -> Self: ...
