import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch

def weigh(batch: FeatureBatch, scales: NDArray[np.float32], unit_length: bool) -> None: ...
