import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.models._labels import LabelSets

def fingerprints(batch: FeatureBatch, gold: LabelSets, starts: NDArray[np.int64]) -> NDArray[np.uint64]: ...
def compare_texts(texts: list[str], least: float) -> tuple[NDArray[np.uint64], NDArray[np.int32]]: ...
