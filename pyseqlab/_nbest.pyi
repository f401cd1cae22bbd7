import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab._chain import Transitions

def nbest(transitions: Transitions, B: ArrayLike, n: int) -> list[tuple[NDArray[np.int32], float]]: ...
