from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labeller import Scorer
from pyseqlab.text._strings import Strings

@final
class TableScorer(Scorer):
    def __new__(
        cls, words: Strings, cells: SparseMatrix, unseen: NDArray[np.float64], *, unobserved: bool
    ) -> Self: ...

def add_rows(totals: NDArray[np.float64], places: NDArray[np.int32], rows: NDArray[np.float64]) -> None: ...
