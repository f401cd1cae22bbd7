from collections.abc import Callable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

@final
class Votes:
    def __new__(
        cls,
        words: list[str],
        edits: list[tuple[str, str, str, str]],
        chosen: NDArray[np.int64],
        groups: NDArray[np.int64],
        lemmas: set[str],
        stems: set[str],
    ) -> Votes: ...

@final
class Guesser:
    def __new__(cls, votes: Votes, groups: dict[Any, tuple[Any, ...]], backwards: bool) -> Guesser: ...
    def __call__(self, word: str, tag: Any) -> str: ...

def lower_case(word: str) -> str: ...
def case_of(word: str) -> int: ...
def in_case(case: int, word: str, lemma: str) -> str: ...
def look_up(
    sentences: list[Any], tags: list[Any], known: dict[Any, dict[str, str]], guess: Callable[[str, Any], str]
) -> list[list[str]]: ...
