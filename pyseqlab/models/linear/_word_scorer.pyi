from typing import final

from pyseqlab.features.words import WordFeatures
from pyseqlab.models._labeller import Scorer, ScorerScratch
from pyseqlab.models.linear._feature_scorer import Parts
from pyseqlab.models.weights import Weights

BLOCK_BYTES: int

@final
class WordScratch(ScorerScratch): ...

@final
class WordScorer(Scorer):
    def __init__(
        self, weights: Weights, parts: Parts, features: WordFeatures, block_bytes: int = ...
    ) -> None: ...
