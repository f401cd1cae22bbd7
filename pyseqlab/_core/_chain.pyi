from typing import final

import numpy as np
from numpy.typing import ArrayLike, NDArray

@final
class Transitions:
    def __new__(
        cls,
        A: ArrayLike,
        start: ArrayLike | None = None,
        end: ArrayLike | None = None,
        *,
        mutable: bool = False,
    ) -> Transitions: ...
    @property
    def n_labels(self) -> int: ...
    def tables(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]: ...

def restore(A: ArrayLike, start: ArrayLike, end: ArrayLike, mutable: bool) -> Transitions: ...
