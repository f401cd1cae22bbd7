from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from typing_extensions import disjoint_base

from pyseqlab._core._memory import Pool

__all__ = ["Scratch", "checked_sequence"]

def checked_sequence(B: ArrayLike, K: int) -> NDArray[np.floating[Any]]: ...

@disjoint_base
class Scratch(Pool): ...
