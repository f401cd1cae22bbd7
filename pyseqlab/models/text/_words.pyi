from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, final

from pyseqlab.models.text._runs import Runs
from pyseqlab.spans import Span

class Ending(IntEnum):
    NOTHING = 0
    WORD = 1
    SENTENCE = 2
    SENTENCE_UNLESS_LOWER_CASE = 3

@final
class Words:
    def __new__(cls, runs: Runs) -> Words: ...
    @property
    def sentences(self) -> list[list[str]]: ...
    def add_by_rules(
        self, least: int, split_chunk: Callable[[tuple[str, ...]], Sequence[tuple[int, int]]]
    ) -> None: ...
    def add_by_labels(
        self,
        least: int,
        tag: Callable[..., list[Any]],
        actions: dict[str, Any],
        expansions: dict[str, list[str]],
    ) -> None: ...
    def spans(self, tags: list[list[Any]]) -> list[list[Span]]: ...
