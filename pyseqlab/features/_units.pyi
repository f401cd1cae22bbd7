import numpy as np
from numpy.typing import NDArray

def common_unit(values: NDArray[np.float64]) -> float: ...
def round_cells(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    values: NDArray[np.float64],
    unit: float,
    least: float,
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]: ...
