"""Pretrained vectors as codes: the cluster that each word or piece falls in, at several levels of detail.

Codes make binary features like any other, and are a small fraction of the size of the vectors.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features import kmeans
from pyseqlab.features._knowledge import PieceSplitter
from pyseqlab.features.lexicon import Lexicon
from pyseqlab.features.templates import CODE_SIZES
from pyseqlab.formats.vectors import WordVectors
from pyseqlab.storage.model_file import Archive, get_strings, put_strings
from pyseqlab.text._strings import Strings

MIN_CLUSTER_SIZE = 4
"""A small table gets fewer clusters, to average this size: one of a single word says nothing of others."""


class Codes:
    """A row of codes for each piece. `PieceSplitter` explains `replacements` and `subwords`."""

    def __init__(
        self, pieces: Strings, table: NDArray[np.int32], replacements: Lexicon, subwords: bool
    ) -> None:
        self.pieces, self.table = pieces, np.ascontiguousarray(table, np.int32)
        self.replacements, self.subwords = replacements, subwords
        self.splitter = PieceSplitter(pieces, replacements, subwords=subwords)
        self.classes = Strings(map(str, range(table.max() + 1)))

    @classmethod
    def from_vectors(cls, vectors: WordVectors) -> "Codes":
        """Cluster vectors into codes. Where a piece is listed twice, the first counts."""
        pieces = Strings()
        ids = np.array([pieces.find(piece, grow=True) for piece in vectors.pieces])
        most = max(2, len(ids) // MIN_CLUSTER_SIZE)
        table = kmeans.cluster(vectors.table, [min(size, most) for size in CODE_SIZES])
        first_rows = np.unique(ids, return_index=True)[1]
        return cls(pieces, table[first_rows], Lexicon.exact(vectors.replacements), vectors.subwords)

    def store(self, archive: Archive, name: str) -> None:
        put_strings(archive, f"{name}/pieces", self.pieces)
        archive.put(f"{name}/codes", self.table)
        self.replacements.store(archive, f"{name}/replacements")
        archive.header["subwords"] = self.subwords

    @classmethod
    def restore(cls, archive: Archive, name: str) -> "Codes":
        pieces = get_strings(archive, f"{name}/pieces")
        shape = len(pieces), len(CODE_SIZES)
        table = archive.get(f"{name}/codes", np.int32, *shape, within=range(max(CODE_SIZES)))
        replacements = Lexicon.restore(archive, f"{name}/replacements")
        return cls(pieces, table, replacements, bool(archive.header["subwords"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Codes, (self.pieces, self.table, self.replacements, self.subwords)

    def __repr__(self) -> str:
        return f"<codes of {len(self.pieces):,} {'pieces' if self.subwords else 'words'}>"
