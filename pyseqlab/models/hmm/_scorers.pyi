from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.hmm.backoff import BackoffTable
from pyseqlab.text._strings import Strings

@final
class TableScorer(Scorer):
    def __new__(
        cls, words: Strings, cells: SparseMatrix, unseen: NDArray[np.float64], *, unobserved: bool
    ) -> Self: ...

def add_rows(totals: NDArray[np.float64], places: NDArray[np.int32], rows: NDArray[np.float64]) -> None: ...

READY_BYTES: int

def spelling_attributes(words: Strings) -> tuple[Strings, NDArray[np.int32]]: ...

@final
class BackoffScorer(Scorer):
    def __new__(cls, table: BackoffTable, ready_bytes: int = ...) -> Self: ...
    def seen_scores(self) -> NDArray[np.float64]: ...

def product_at(
    sparse: SparseMatrix, dense: NDArray[np.float64], wanted: SparseMatrix
) -> NDArray[np.float64]: ...
