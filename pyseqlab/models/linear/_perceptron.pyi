from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labels import LabelSets
from pyseqlab.models.linear._feature_scorer import Parts
from pyseqlab.models.linear.perceptron_trainer import PerceptronSettings

MOST_NET_UPDATES: int

@final
class Perceptron:
    random_state: int
    def __new__(
        cls,
        batch: FeatureBatch,
        gold: LabelSets,
        starts: NDArray[np.int64],
        n_features: int,
        parts: Parts,
        settings: PerceptronSettings,
        *,
        weights: SparseMatrix | None = None,
        transitions: NDArray[np.float64] | None = None,
        constraints: tuple[NDArray[np.float64], ...] | None = None,
        recall_cost: float = 0,
        outside: int = 0,
        importance: NDArray[np.float64] | None = None,
        rates: tuple[NDArray[np.float64] | None, ...] = ...,
    ) -> Self: ...
    @property
    def n_examples(self) -> int: ...
    def export_weights(self, features: NDArray[np.int64], *, average: bool) -> SparseMatrix: ...
    def export_transitions(self, *, average: bool) -> NDArray[np.float64]: ...
    def learn_pass(self, order: NDArray[np.int64]) -> int: ...

def drop_features(batch: FeatureBatch, dropped: NDArray[np.bool_]) -> None: ...
