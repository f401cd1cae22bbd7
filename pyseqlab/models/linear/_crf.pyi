from collections.abc import Callable, Iterator
from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.decoder import Floats
from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labels import LabelSets
from pyseqlab.models.examples import Indices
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
        constraints: tuple[Floats, ...],
        *,
        recall_cost: float = 0,
        outside: int = 0,
    ) -> Self: ...
    def loss(self, starts: Indices, order: Indices, weights: Floats, gradient: Floats) -> float: ...
    def descend(self, starts: Indices, order: Indices, weights: Floats, adagrad: Floats) -> float: ...

def minimise(
    evaluate: Callable[[Floats, Floats], float], x: Floats, l1: Floats, first_step: float
) -> Iterator[tuple[float, Floats]]: ...
