from collections.abc import Callable
from enum import IntEnum
from typing import final

from pyseqlab.models.raw_text._runs import Runs
from pyseqlab.text._strings import Strings

class Trait(IntEnum):
    LETTER = 1
    DIGIT = 2
    SYLLABLE = 4
    UNSPACED = 8
    KEPT = 16
    JOINS = 256
    STOP = 512
    CLOSES = 1024
    WIDE = 2048
    PLAIN = 4096
    KNOWN = 8192

@final
class RuleSplitter:
    def __new__(
        cls,
        known: Strings,
        key_of: Callable[[str], str],
        traits_of: Callable[[str], int],
        *,
        keeps_clitics: bool,
        has_hashtags: bool,
        has_initials: bool,
        joins_unspaced: bool,
        stops_end_sentences: bool,
    ) -> RuleSplitter: ...
    def read(self, text: str, least: int) -> Runs: ...
