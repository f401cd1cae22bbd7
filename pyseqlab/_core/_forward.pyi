from typing import final

from pyseqlab._core._chain import Transitions

@final
class Potentials:
    def __new__(cls, transitions: Transitions) -> Potentials: ...
