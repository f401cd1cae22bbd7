from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

def minimise(
    evaluate: Callable[[NDArray[np.float64], NDArray[np.float64]], float],
    x: NDArray[np.float64],
    l1: NDArray[np.float64],
    first_step: float,
) -> Iterator[tuple[float, NDArray[np.float64]]]: ...
