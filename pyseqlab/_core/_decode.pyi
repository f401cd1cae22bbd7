from collections.abc import Sequence
from typing import TypeVar, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab._core._chain import Transitions
from pyseqlab._core._forward import Potentials

_Dtype = TypeVar("_Dtype", bound=np.generic)

def best_path(
    transitions: Transitions, B: ArrayLike, *, greedy: bool = False
) -> tuple[NDArray[np.int32], float]: ...
def posteriors(
    potentials: Potentials, B: ArrayLike, *, want_marginals: bool = False, want_counts: bool = False
) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]: ...
def sample(
    potentials: Potentials, B: ArrayLike, n: int, random: np.random.Generator
) -> NDArray[np.int32]: ...

@final
class ScoreBatch:
    def __new__(
        cls, B: ArrayLike, lengths: ArrayLike | None, mask: ArrayLike | None, K: int
    ) -> ScoreBatch: ...
    @property
    def lengths(self) -> NDArray[np.int64]: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    def viterbi(
        self, transitions: Transitions, block: range, paths: NDArray[np.int32], scores: NDArray[np.float64]
    ) -> None: ...
    def posteriors(
        self,
        potentials: Potentials,
        block: range,
        log_z: NDArray[np.float64],
        marginals: NDArray[np.float64] | None,
        *,
        want_counts: bool = False,
        weights: NDArray[np.float64] | None = None,
    ) -> NDArray[np.float64]: ...
    def new_result(self, tail: tuple[int, ...], dtype: type[_Dtype], padding: int) -> NDArray[_Dtype]: ...
    def restore(self, result: NDArray[_Dtype], padding: int) -> NDArray[_Dtype]: ...

@overload
def nbest(
    transitions: Transitions, B: ArrayLike, n: int, labels: None = None
) -> list[tuple[NDArray[np.int32], float]]: ...
@overload
def nbest(
    transitions: Transitions, B: ArrayLike, n: int, labels: Sequence[str]
) -> list[tuple[list[str], float]]: ...
