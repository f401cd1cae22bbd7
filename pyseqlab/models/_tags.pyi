from typing import Any

import numpy as np
from numpy.typing import NDArray

def as_label(label: object) -> str | int | None: ...
def number_tags(
    tags: list[Any], lengths: NDArray[np.int64], *, partial: bool, first: int = 0
) -> tuple[list[list[Any]], list[Any], NDArray[np.int32]]: ...
