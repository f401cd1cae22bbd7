from collections.abc import Callable, Iterator
from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labels import LabelSets
from pyseqlab.models.linear._feature_scorer import Parts

@final
class Likelihood:
    def __new__(
        cls,
        batch: FeatureBatch,
        gold: LabelSets,
        parts: Parts,
        layout: SparseMatrix,
        pairs: NDArray[np.bool_],
        constraints: tuple[NDArray[np.float64], ...],
        *,
        recall_cost: float = 0,
        outside: int = 0,
    ) -> Self: ...
    def loss(
        self,
        starts: NDArray[np.int64],
        order: NDArray[np.int64],
        weights: NDArray[np.float64],
        gradient: NDArray[np.float64],
    ) -> float: ...
    def descend(
        self,
        starts: NDArray[np.int64],
        order: NDArray[np.int64],
        weights: NDArray[np.float64],
        adagrad: NDArray[np.float64],
    ) -> float: ...

def minimise(
    evaluate: Callable[[NDArray[np.float64], NDArray[np.float64]], float],
    x: NDArray[np.float64],
    l1: NDArray[np.float64],
    first_step: float,
) -> Iterator[tuple[float, NDArray[np.float64]]]: ...
