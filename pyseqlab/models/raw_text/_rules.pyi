from typing import final

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.raw_text._runs import Runs, Segment
from pyseqlab.spans import Span

@final
class Phrases:
    def add(self, phrase: Runs, rule: int) -> None: ...
    def find(self, runs: Runs) -> list[tuple[int, int, int]]: ...

def force(runs: Runs, matches: list[tuple[int, int, int]], labels: list[str]) -> list[Span]: ...
def forced_sets(segments: list[Segment], set_of: NDArray[np.int32], free: int) -> NDArray[np.int32]: ...
def find_stretches(
    marginals: NDArray[np.float64],
    inside: NDArray[np.float64],
    begun: NDArray[np.float64],
    first: int,
    starts: list[int],
    types: NDArray[np.intp],
    least: float,
    least_to_part: float,
) -> tuple[NDArray[np.int32], NDArray[np.float64]]: ...
