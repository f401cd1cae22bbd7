from collections.abc import Iterable
from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features.lexicon import Lexicon
from pyseqlab.text._strings import Strings

def unit_of(cell: bytes) -> bytes | None: ...
def parse_numbers(strings: Strings, notation: bytes) -> NDArray[np.float64]: ...

@final
class PieceSplitter:
    def __new__(cls, vocabulary: Strings, replacements: Lexicon, *, subwords: bool) -> Self: ...

PLACES: tuple[str, ...]

def joined_forms(entries: Iterable[str]) -> Strings: ...

@final
class JoinedTokens: ...

@final
class PhraseMatcher:
    def __new__(cls, phrases: Strings) -> Self: ...
    @property
    def phrases(self) -> Strings: ...
