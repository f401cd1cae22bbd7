from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labels import LabelSets
from pyseqlab.models.linear._feature_scorer import Parts

@final
class AveragedTable:
    def __new__(cls, n_features: int, n_columns: int) -> Self: ...
    @property
    def n_features(self) -> int: ...
    @property
    def n_columns(self) -> int: ...
    def start_from(self, weights: SparseMatrix) -> None: ...
    def export(
        self, features: NDArray[np.int64], clock: float
    ) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]: ...

MOST_NET_UPDATES: int

@final
class PerceptronPasses:
    def __new__(
        cls,
        batch: FeatureBatch,
        gold: LabelSets,
        starts: NDArray[np.int64],
        table: AveragedTable,
        parts: Parts,
        transitions: NDArray[np.float64] | None,
        *,
        margin: float,
        dropout: float,
        seed: int,
        favour_late: bool,
        recall_cost: float = 0,
        outside: int = 0,
        learning_rate: float = 1,
        importance: NDArray[np.float64] | None = None,
        rates: NDArray[np.float64] | None = None,
        column_rates: NDArray[np.float64] | None = None,
        transition_rates: NDArray[np.float64] | None = None,
        constraints: tuple[NDArray[np.float64], ...] | None = None,
        use_greedy: bool = False,
    ) -> Self: ...
    @property
    def examples(self) -> int: ...
    @property
    def clock(self) -> float: ...
    def export_transitions(self, clock: float) -> NDArray[np.float64]: ...
    def run(self, order: NDArray[np.int64]) -> int: ...
