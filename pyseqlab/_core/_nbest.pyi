from collections.abc import Sequence
from typing import overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab._core._chain import Transitions

@overload
def nbest(
    transitions: Transitions, B: ArrayLike, n: int, labels: None = None
) -> list[tuple[NDArray[np.int32], float]]: ...
@overload
def nbest(
    transitions: Transitions, B: ArrayLike, n: int, labels: Sequence[str]
) -> list[tuple[list[str], float]]: ...
