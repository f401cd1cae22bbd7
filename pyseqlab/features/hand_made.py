"""Features that the caller made: one table of names gives each an id."""

from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features._hand_made import HandMadeBatch
from pyseqlab.storage.model_file import Archive
from pyseqlab.storage.strings import get_strings, put_strings
from pyseqlab.text._strings import Strings


def is_hand_made(token: Any) -> bool:
    return isinstance(token, list | Mapping | Set | np.ndarray)


class HandMadeFeatures:
    """It has the methods of WordFeatures that a linear model uses. Names match byte for byte."""

    kind = "features"
    n_columns = 0

    def __init__(self, table: Strings | None = None, *, cut_at_nul: bool = False) -> None:
        self._table, self._cut_at_nul = table or Strings(), cut_at_nul
        self._block_sizes: dict[str, int] = {}

    def sizes(self) -> list[int]:
        return [len(self._table)]

    def reader(self, *, grow: bool = False) -> HandMadeBatch:
        return HandMadeBatch(self._table, self._block_sizes, grow=grow, cut_at_nul=self._cut_at_nul)

    def learn(self, batch: HandMadeBatch, gold: NDArray[np.int32], labels: Sequence[str]) -> FeatureBatch:
        """Reading the batch gave its features their ids, and the labels add nothing."""
        return batch

    def encode(self, sentences: Iterable[Any]) -> FeatureBatch:
        """The features of some sentences, leaving out those without an id."""
        return self.reader().read(sentences)

    def describe(self, tokens: Iterable[Any]) -> list[dict[str, float]]:
        """Every feature of each token by name, including those that have no id here."""
        scratch = HandMadeFeatures(cut_at_nul=self._cut_at_nul)
        ends, ids, values = scratch.reader(grow=True).read([tokens]).to_arrays()
        mentions = list(zip(scratch.names(ids), values.tolist(), strict=True))
        described: list[dict[str, float]] = []
        for start, stop in pairwise(ends):
            described.append({})
            for name, value in mentions[start:stop]:
                described[-1][name] = described[-1].get(name, 0) + value
        return described

    def prune(self, used: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Forget the features that are not used. Returns the old id of each one left."""
        kept = np.flatnonzero(used)
        if len(kept) < len(used):
            self._table = self._table.take(kept)
        return kept

    def names(self, ids: NDArray[np.integer]) -> list[str]:
        return [_as_text(self._table.raw(number)) for number in ids.tolist()]

    def store(self, archive: Archive) -> None:
        archive.header |= {"blocks": self._block_sizes, "cut_at_nul": self._cut_at_nul}
        put_strings(archive, "features", self._table)

    @classmethod
    def restore(cls, archive: Archive) -> "HandMadeFeatures":
        features = cls(get_strings(archive, "features"), cut_at_nul=bool(archive.header["cut_at_nul"]))
        features._block_sizes = {name: int(size) for name, size in archive.header["blocks"].items()}
        return features


def _as_text(name: bytes) -> str:
    """A name that was given as bytes need not be UTF-8."""
    try:
        return name.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return name.decode(errors="surrogateescape")
