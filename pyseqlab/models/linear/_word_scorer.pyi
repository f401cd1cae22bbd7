from typing import final

from pyseqlab.features.sparse import PackedMatrix
from pyseqlab.features.words import WordFeatures
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.linear._feature_scorer import Parts

BLOCK_BYTES: int

@final
class WordScorer(Scorer):
    def __init__(
        self, weights: PackedMatrix, parts: Parts, features: WordFeatures, *, block_bytes: int = ...
    ) -> None: ...
    @property
    def unit(self) -> float: ...
