from collections.abc import Callable
from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab._core._chain import Transitions
from pyseqlab.features._batch import FeatureBatch
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.weights import Weights

@final
class Parts:
    def __new__(cls, members: list[list[int]], n_parts: int) -> Self: ...
    @property
    def n_labels(self) -> int: ...
    @property
    def n_columns(self) -> int: ...

@final
class FeatureScorer(Scorer):
    def __init__(
        self,
        weights: Weights,
        parts: Parts,
        new_batch: Callable[[], FeatureBatch] = ...,
        *,
        full: NDArray[np.bool_] | None = None,
    ) -> None: ...
    @property
    def weights(self) -> Weights: ...
    def decode(
        self, batch: FeatureBatch, transitions: Transitions, use_greedy: bool
    ) -> NDArray[np.int32]: ...
