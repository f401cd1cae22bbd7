from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labeller import Scorer, ScorerScratch
from pyseqlab.models.hmm.backoff import BackoffTable
from pyseqlab.text._strings import Strings

READY_BYTES: int

@final
class BackoffScratch(ScorerScratch): ...

def spelling_attributes(words: Strings) -> tuple[Strings, NDArray[np.int32]]: ...

@final
class BackoffScorer(Scorer):
    def __new__(cls, table: BackoffTable, ready_bytes: int = ...) -> Self: ...
    def seen_scores(self) -> NDArray[np.float64]: ...

def product_at(
    sparse: SparseMatrix, dense: NDArray[np.float64], wanted: SparseMatrix
) -> NDArray[np.float64]: ...
