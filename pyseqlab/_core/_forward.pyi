from typing import final

from numpy.typing import ArrayLike

from pyseqlab._core._chain import Transitions

@final
class Potentials:
    def __new__(cls, transitions: Transitions, pairs: ArrayLike | None = None) -> Potentials: ...
