import numpy as np
from numpy.typing import NDArray

from pyseqlab.text._strings import Strings

def lower_forms(words: Strings) -> tuple[Strings, NDArray[np.int32]]: ...
