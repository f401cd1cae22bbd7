from typing import final

import numpy as np
from numpy.typing import NDArray

@final
class SpanChain:
    def __new__(cls, A: NDArray[np.float64], temperature: float) -> SpanChain: ...
    def probabilities(
        self, B: NDArray[np.float64], lengths: NDArray[np.int64], path: NDArray[np.int32]
    ) -> NDArray[np.float64]: ...
