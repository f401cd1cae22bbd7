from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features._batch import Batch, FeatureBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.classifier.ngrams import NgramFeatures
from pyseqlab.models.linear._feature_scorer import Parts
from pyseqlab.text._strings import Strings

@final
class DocumentBatch(Batch): ...

@final
class Ngrams:
    def __new__(
        cls,
        tables: Sequence[Strings],
        rules: str,
        *,
        is_cut: NDArray[np.bool_] | None = None,
        stems: bool = False,
    ) -> Self: ...
    @property
    def tables(self) -> list[Strings]: ...
    def learn(
        self, texts: DocumentBatch, *, most_ngrams: int, room: int
    ) -> tuple[FeatureBatch, NDArray[np.bool_]]: ...
    def encode(self, texts: DocumentBatch) -> FeatureBatch: ...

def scaled(
    batch: FeatureBatch, texts: NDArray[np.int64], scales: NDArray[np.float32], *, length: float | None
) -> FeatureBatch: ...
def n_features_in(batch: FeatureBatch) -> int: ...

@final
class DocumentScorer(Scorer):
    def __init__(
        self, features: NgramFeatures, weights: SparseMatrix, parts: Parts, floor: NDArray[np.float64] | None
    ) -> None: ...
