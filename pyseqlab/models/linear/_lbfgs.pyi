from collections.abc import Callable, Iterator
from typing import final

from typing_extensions import Self

from pyseqlab.decoder import Floats
from pyseqlab.threads import Threads

@final
class Minimiser:
    def __new__(
        cls, weights: Floats, w0: Floats, scale: Floats, c1: float, c2: Floats, threads: Threads
    ) -> Self: ...
    def steps(self, evaluate: Callable[[Floats, Floats], float], first_step: float) -> Iterator[float]: ...
    def move(self, first_block: int, stop_block: int, multiples: Floats) -> None: ...
    def accept(self, first_block: int, stop_block: int, s: int) -> None: ...
