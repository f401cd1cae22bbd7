from collections.abc import Sequence
from typing import final

from pyseqlab.models._labeller import Scorer
from pyseqlab.models.raw_text._runs import Segment

def tokens_of(segment: Segment, notes: Sequence[str]) -> list[tuple[str, ...]]: ...

@final
class SegmentScorer(Scorer):
    def __init__(self, scorer: Scorer, notes: Sequence[str]) -> None: ...
