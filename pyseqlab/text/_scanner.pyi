from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

__all__ = ["Gap", "scan"]

class Gap(IntEnum):
    NO_GAP = 0
    SPACE = 1
    LINE_BREAK = 2

def scan(
    text: str, *, rules: str = "runs"
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.uint8]]: ...
