from typing import final

from typing_extensions import Self

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.text._strings import Strings

@final
class HandMadeBatch(FeatureBatch):
    def __new__(
        cls, names: Strings, block_sizes: dict[str, int], *, grow: bool, cut_at_nul: bool
    ) -> Self: ...
