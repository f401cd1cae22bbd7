from collections.abc import Callable
from enum import IntEnum
from typing import final

import numpy as np
from numpy.typing import NDArray

class Gap(IntEnum):
    NO_GAP = 0
    SPACE = 1
    LINE_BREAK = 2

@final
class CharacterTable:
    def __new__(cls, classify: Callable[[str], str]) -> CharacterTable: ...

@final
class Scanner:
    def __new__(cls, rules: str) -> Scanner: ...

def scan(
    text: str, *, rules: str = "runs"
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.uint8]]: ...
