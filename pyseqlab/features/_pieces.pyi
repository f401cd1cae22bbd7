from typing import final

from typing_extensions import Self

from pyseqlab.features.lexicon import Lexicon
from pyseqlab.text._strings import Strings

@final
class PieceSplitter:
    def __new__(cls, vocabulary: Strings, replacements: Lexicon, subwords: bool) -> Self: ...
