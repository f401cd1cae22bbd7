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
