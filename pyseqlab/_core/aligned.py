"""Memory for tables that are read at random."""

import math
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

ItemType = TypeVar("ItemType", bound=np.generic)

CACHE_LINE = 64
HUGE_PAGE = 2**21


def blank_table(dtype: type[ItemType], *shape: int) -> NDArray[ItemType]:
    """Allocate an array that starts on a cache line, and lies on huge pages if it is large. It is not set.

    With ordinary pages, finding the page can take as long as the read itself. numpy asks the system for huge
    ones for 4 MB or more. A smaller table would waste most of one.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    boundary = HUGE_PAGE if size >= HUGE_PAGE else CACHE_LINE
    memory = np.empty(size + boundary, np.uint8)
    start = -memory.__array_interface__["data"][0] % boundary
    return memory[start : start + size].view(dtype).reshape(shape)


def lookup_table(dtype: type[ItemType], *shape: int) -> NDArray[ItemType]:
    """Allocate a `blank_table` of zeros. `np.zeros` would also clear the padding, when it reuses memory."""
    table = blank_table(dtype, *shape)
    table.fill(0)
    return table
