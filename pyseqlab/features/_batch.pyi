from collections.abc import Iterable
from typing import Any, TypeVar, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self, disjoint_base

from pyseqlab.text._strings import Strings

_Item = TypeVar("_Item")

def as_list(items: Iterable[_Item], what: str) -> list[_Item]: ...

@disjoint_base
class Batch:
    @property
    def n_sentences(self) -> int: ...
    @property
    def n_tokens(self) -> int: ...
    @property
    def lengths(self) -> NDArray[np.int64]: ...
    def read(self, sentences: Iterable[Iterable[Any]]) -> Self: ...
    def split(self, cuts: NDArray[np.int64]) -> None: ...

@disjoint_base
class WordBatch(Batch):
    def __new__(
        cls,
        vocabularies: Iterable[Strings],
        *,
        columns: bool = False,
        grow: bool = False,
        unobserved: bool = False,
    ) -> Self: ...
    @property
    def words(self) -> NDArray[np.int32]: ...
    def column(self, index: int) -> NDArray[np.int32]: ...

@disjoint_base
class FeatureBatch(Batch):
    def to_arrays(self) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]: ...
    def put_first(self, chosen: NDArray[np.bool_]) -> None: ...
    def compact(self, n_features: int) -> NDArray[np.int64]: ...

@final
class HandMadeBatch(FeatureBatch):
    def __new__(
        cls, names: Strings, block_sizes: dict[str, int], *, grow: bool, cut_at_nul: bool
    ) -> Self: ...
