from collections.abc import Sequence
from typing import final

from pyseqlab.features._batch import WordBatch
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.raw_text._runs import Runs
from pyseqlab.text._strings import Strings

def tokens_of(segment: tuple[Runs, int, int]) -> list[tuple[str, str, str, str]]: ...

@final
class SegmentBatch(WordBatch):
    def __init__(self, vocabularies: Sequence[Strings], *, columns: bool) -> None: ...

@final
class SegmentScorer(Scorer):
    def __init__(self, scorer: Scorer) -> None: ...
