from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.text._runs import Runs
from pyseqlab.spans import Span

N_MARGINS: int

def find_chunks(
    B: NDArray[np.float64], path: NDArray[np.int32], starts: list[int]
) -> tuple[list[list[tuple[int, int, int]]], NDArray[np.float64]]: ...
def add_spans(
    spans: list[Span],
    text: str,
    runs: Runs,
    first: int,
    chunks: list[tuple[int, int, int]],
    types: list[str],
    confidences: Iterator[float],
) -> None: ...
