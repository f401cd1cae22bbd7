from typing import final

from pyseqlab.features._batch import Batch

@final
class TextBatch(Batch): ...
