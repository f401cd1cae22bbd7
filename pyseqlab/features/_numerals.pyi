import numpy as np
from numpy.typing import NDArray

from pyseqlab.text._strings import Strings

def parse_numbers(strings: Strings, notation: bytes) -> NDArray[np.float64]: ...
