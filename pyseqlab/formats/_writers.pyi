from array import array
from collections.abc import Callable, Iterable
from typing import Any

from pyseqlab.spans import Offsets

to_json: Callable[[Any], str]

def splice(
    data: bytes,
    slots: array[int],
    labels: list[list[Any]],
    spell: Callable[[Any], tuple[bytes, ...]],
    headers: list[int],
    name: bytes,
) -> bytes: ...
def tag_text(
    text: str, tags: list[Any], offsets: Offsets, spell: Callable[[tuple[Any, ...]], bytes]
) -> bytes: ...
def conllu_rows(
    text: str,
    words: list[list[str]],
    tags: list[Any],
    lemmas: list[list[str]] | None,
    offsets: Offsets,
    *,
    first_id: int,
    before: str,
    cells_of: Callable[[Any], bytes],
    misc_of: Callable[[str, str, str], bytes],
) -> bytes: ...
def json_lines(objects: Iterable[Any]) -> bytes: ...
