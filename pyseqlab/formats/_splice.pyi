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
def tag_text(text: str, sentences: list[list[Any]], spell: Callable[[tuple[Any, ...]], bytes]) -> bytes: ...
