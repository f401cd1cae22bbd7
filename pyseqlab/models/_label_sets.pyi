from collections.abc import Collection, Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

@final
class LabelSets:
    def __new__(
        cls, set_ids: NDArray[np.int32], n_labels: int, sets: Sequence[Collection[int]] = ()
    ) -> Self: ...
    def __len__(self) -> int: ...
    @property
    def n_labels(self) -> int: ...
    @property
    def ids(self) -> NDArray[np.int32]: ...
    def table(self) -> tuple[NDArray[np.int32], NDArray[np.bool_]]: ...
