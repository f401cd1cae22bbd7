from typing import final

from typing_extensions import Self

from pyseqlab.features._extractor import Extractor
from pyseqlab.features.sparse import PackedMatrix

@final
class WeightTables:
    def __new__(
        cls, weights: PackedMatrix, n_columns: int, extractor: Extractor, sizes: list[int], budget: int
    ) -> Self: ...
