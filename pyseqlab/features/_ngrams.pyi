from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features._batch import Batch, FeatureBatch
from pyseqlab.text._strings import Strings

@final
class DocumentBatch(Batch): ...

@final
class NgramCounts: ...

@final
class Ngrams:
    def __new__(
        cls,
        tables: Sequence[Strings],
        rules: str,
        *,
        is_cut: NDArray[np.bool_] | None = None,
        stems: bool = False,
    ) -> Self: ...
    @property
    def tables(self) -> list[Strings]: ...
    def learn(
        self, texts: DocumentBatch, *, most_ngrams: int, room: int
    ) -> tuple[FeatureBatch, NDArray[np.bool_]]: ...
    def encode(self, texts: DocumentBatch) -> FeatureBatch: ...
