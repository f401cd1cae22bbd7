from typing import Any

import numpy as np
from numpy.typing import NDArray

def number_tags(
    tags: list[Any], lengths: NDArray[np.int64]
) -> tuple[list[list[str]], list[str], NDArray[np.int32]]: ...
