from typing import Any, final

import numpy as np
from numpy.typing import ArrayLike, NDArray

@final
class ScoreArray:
    def __new__(cls, scores: ArrayLike, name: str) -> ScoreArray: ...
    @property
    def array(self) -> NDArray[np.floating[Any]]: ...

def checked_sequence(B: ArrayLike, K: int) -> NDArray[np.floating[Any]]: ...
