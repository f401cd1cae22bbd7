from array import array
from collections.abc import Callable
from typing import Any

def splice(
    data: bytes,
    slots: array[int],
    labels: list[list[Any]],
    spell: Callable[[Any], tuple[bytes, ...]],
    headers: list[int],
    name: bytes,
) -> bytes: ...
