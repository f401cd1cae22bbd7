from typing import final

from typing_extensions import Self

from pyseqlab.features._templates import Featurizer
from pyseqlab.features.sparse import PackedMatrix
from pyseqlab.features.words import WordFeatures
from pyseqlab.models._labeller import Scorer, ScorerScratch
from pyseqlab.models.linear._feature_scorer import Parts

@final
class WeightTables:
    def __new__(
        cls, weights: PackedMatrix, n_columns: int, featurizer: Featurizer, sizes: list[int], budget: int
    ) -> Self: ...

BLOCK_BYTES: int

@final
class WordScratch(ScorerScratch): ...

@final
class WordScorer(Scorer):
    def __init__(
        self, weights: PackedMatrix, parts: Parts, features: WordFeatures, block_bytes: int = ...
    ) -> None: ...
    @property
    def unit(self) -> float: ...
