from typing_extensions import disjoint_base

from pyseqlab._core._memory import Pool

@disjoint_base
class Scratch(Pool): ...
