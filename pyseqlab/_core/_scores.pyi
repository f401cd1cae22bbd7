from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

from pyseqlab._core._memory import Pool

@final
class ScoreArray:
    def __new__(cls, scores: ArrayLike, name: str) -> ScoreArray: ...
    @property
    def array(self) -> NDArray[np.floating[Any]]: ...

def checked_sequence(B: ArrayLike, K: int) -> NDArray[np.floating[Any]]: ...

@disjoint_base
class Scratch(Pool): ...
