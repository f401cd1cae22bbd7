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
    def use_weights(self, weights: Floats) -> None: ...
    def find_errors(self, starts: Indices, order: Indices, weights: Floats) -> tuple[float, Floats]: ...
    def add_errors(self, gradient: Floats, low: int, high: int) -> None: ...
    def descend(self, starts: Indices, order: Indices, weights: Floats, adagrad: Floats) -> float: ...
