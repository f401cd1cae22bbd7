from collections.abc import Sequence
from typing import final

from typing_extensions import Self

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features._texts import TextBatch
from pyseqlab.text._strings import Strings

@final
class Ngrams:
    def __new__(cls, tables: Sequence[Strings], rules: str) -> Self: ...
    @property
    def tables(self) -> list[Strings]: ...
    def learn(self, texts: TextBatch, most_runs: int) -> FeatureBatch: ...
    def encode(self, texts: TextBatch) -> FeatureBatch: ...
