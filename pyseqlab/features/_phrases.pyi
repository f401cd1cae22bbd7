from collections.abc import Iterable
from typing import final

from typing_extensions import Self

from pyseqlab.text._strings import Strings

PLACES: tuple[str, ...]

def joined_forms(entries: Iterable[str]) -> Strings: ...

@final
class JoinedTokens: ...

@final
class PhraseMatcher:
    def __new__(cls, phrases: Strings) -> Self: ...
    @property
    def phrases(self) -> Strings: ...
