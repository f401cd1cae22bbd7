from collections.abc import Callable
from enum import IntEnum
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.fitted import FoundChunks, Scores
from pyseqlab.spans import Span
from pyseqlab.text._strings import Strings

class Break(IntEnum):
    TOUCHING = 0
    SPACED = 1
    FULL_STOP = 2
    NEW_LINE = 3
    BLANK_LINE = 4

class Ending(IntEnum):
    NOTHING = 0
    WORD = 1
    SENTENCE = 2
    SENTENCE_UNLESS_LOWER_CASE = 3

@final
class Runs:
    def __new__(
        cls,
        text: str,
        rules: str = ...,
        prefixes: Strings | None = None,
        suffixes: Strings | None = None,
        given: str | None = None,
    ) -> Runs: ...
    def __len__(self) -> int: ...
    @property
    def given(self) -> str: ...
    def word(self, i: int) -> str: ...
    def to_arrays(self) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.uint8]]: ...
    def settle(self, plain: Strings) -> None: ...
    def note_cues(self, cues: Strings, least: int) -> None: ...
    def by_rules(self) -> list[tuple[int, int]]: ...
    def segments(self, least: int) -> list[Segment]: ...

@final
class Segment:
    def __new__(cls, runs: Runs, first: int, stop: int) -> Segment: ...
    def __len__(self) -> int: ...
    @property
    def runs(self) -> Runs: ...
    @property
    def first(self) -> int: ...
    @property
    def stop(self) -> int: ...
    def text(self, first: int, stop: int) -> str: ...

def evidence_of(found: FoundChunks) -> Scores: ...

@final
class SpanMaker:
    def __new__(
        cls,
        types: list[str],
        label_types: NDArray[np.intp],
        weights: Scores | None = None,
        cut_offs: Scores | None = None,
    ) -> SpanMaker: ...
    def add(
        self,
        spans: list[list[Span]],
        owners: list[int],
        segments: list[Segment],
        found: FoundChunks,
        least: float | None,
        is_bound: bool,
    ) -> None: ...

@final
class Words:
    def __new__(
        cls,
        runs: Runs,
        least: int,
        tag: Callable[..., list[Any]] | None = None,
        actions: dict[str, Any] | None = None,
        expansions: dict[str, list[str]] | None = None,
    ) -> Words: ...
    @property
    def sentences(self) -> list[list[str]]: ...
    def offsets(self) -> NDArray[np.int32]: ...
    def whole(self) -> list[list[str]]: ...
    def spans(self, tags: list[list[Any]], shift: int) -> list[list[Span]]: ...
