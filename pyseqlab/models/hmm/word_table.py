"""Emission scores by word and tag, stored for the pairs that were seen."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyseqlab.features.names import feature_name
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.hmm._table_scorer import TableScorer
from pyseqlab.models.tagger import Table
from pyseqlab.models.weights import Weights
from pyseqlab.storage.model_file import Archive
from pyseqlab.storage.strings import get_strings, put_strings
from pyseqlab.text._strings import Strings

UNKNOWN = "<UNK>"


def feature_names(template: str, values: Strings) -> list[str]:
    return [feature_name(template, [values.raw(i)]) for i in range(len(values))]


def name_cells(cells: Weights, rows: list[str], labels: list[str]) -> Iterator[tuple[str, str, float]]:
    for row, column, value in zip(
        cells.features.tolist(), cells.columns.tolist(), cells.values.tolist(), strict=True
    ):
        yield rows[row], labels[column], value


class WordTable(NamedTuple):
    words: Strings
    cells: Weights
    """A row for each word."""
    unseen: Table
    """For each tag, the score of a word that has no cell for it."""

    def scorer(self, *, unobserved: bool = True) -> Scorer:
        return TableScorer(*self, unobserved=unobserved)

    def named_cells(self, labels: list[str]) -> Iterator[tuple[str, str, float]]:
        """(feature, label, score) for every entry."""
        yield from name_cells(self.cells, feature_names("word", self.words), labels)
        yield from zip([UNKNOWN] * len(labels), labels, self.unseen.tolist(), strict=True)

    def store(self, archive: Archive) -> None:
        put_strings(archive, "words", self.words)
        self.cells.store(archive)
        archive.put("unseen", self.unseen)

    @classmethod
    def restore(cls, archive: Archive, K: int) -> "WordTable":
        words = get_strings(archive, "words")
        return cls(words, Weights.restore(archive, len(words), K), archive.get("unseen", np.float64, K))
