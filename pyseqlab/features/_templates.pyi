from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

from pyseqlab.features._batch import FeatureBatch, WordBatch
from pyseqlab.features.knowledge import Knowledge
from pyseqlab.features.templates import AttributeSpec
from pyseqlab.text._strings import Strings

@final
class Featurizer:
    def __new__(
        cls,
        vocabulary: Strings,
        attributes: list[tuple[AttributeSpec, Strings, Knowledge | None]],
        families: list[tuple[list[tuple[int, int]], list[int], Strings, NDArray[np.uint16] | None]],
        words: NDArray[np.int32],
        *,
        grow: bool,
    ) -> Self: ...
    def fill_keys(
        self, batch: WordBatch, keys: NDArray[np.int32], *, chosen: NDArray[np.bool_] | None = None
    ) -> None: ...
    def number_features(self, batch: WordBatch, keys: NDArray[np.int32]) -> FeatureBatch: ...

@final
class FeaturizerScratch: ...
