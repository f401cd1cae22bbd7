"""Emission scores by word and tag, stored for the pairs that were seen."""

from dataclasses import dataclass
from typing import ClassVar, TypeVar

import numpy as np

from pyseqlab.features._batch import WordBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.features.templates import feature_name
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.fitted import Scores, Tokens
from pyseqlab.models.hmm._scorers import TableScorer
from pyseqlab.models.labels import Label, Labels
from pyseqlab.storage.model_file import Archive, get_strings, put_strings
from pyseqlab.text._strings import Strings

UNKNOWN = "<UNK>"

NamedCells = dict[tuple[str, Label], float]
AnyTable = TypeVar("AnyTable", bound="WordTable")


def named_by_feature(cells: SparseMatrix, template: str, values: Strings, labels: Labels) -> NamedCells:
    """The cells by (feature, label), where row i is the feature that gives `template` the i-th value."""
    return cells.by_name(lambda rows: [feature_name(template, [values.raw(i)]) for i in rows], labels)


def known_words(vocabulary: Strings, tokens: Tokens) -> list[bool]:
    return list((WordBatch([vocabulary], unobserved=True).read([tokens]).words >= 0).tolist())


@dataclass(frozen=True, eq=False)
class WordTable:
    """A score for each word and tag."""

    words: Strings
    cells: SparseMatrix
    """The scores of the tags that each word was seen with, in a row for that word."""
    unseen: Scores
    """For each tag, the score of a word that has no cell for it."""

    name: ClassVar[str] = "words"
    token_kind = "words"

    @property
    def n_weights(self) -> int:
        return len(self.cells.values) + len(self.unseen)

    def scorer(self) -> Scorer:
        return TableScorer(self.words, self.cells, self.unseen, unobserved=True)

    def known(self, tokens: Tokens) -> list[bool]:
        return known_words(self.words, tokens)

    def scores_at(self, wanted: SparseMatrix) -> Scores:
        """The score of each cell of another table by word and tag, which may have more words."""
        keys, sought = (table.rows << 32 | table.columns for table in (self.cells, wanted))
        _, mine, theirs = np.intersect1d(keys, sought, assume_unique=True, return_indices=True)
        scores = self.unseen[wanted.columns]
        scores[theirs] = self.cells.values[mine]
        return scores

    def named_cells(self, labels: Labels) -> NamedCells:
        """The score of every entry, by (feature, label)."""
        unseen = {(UNKNOWN, label): score for label, score in zip(labels, self.unseen.tolist(), strict=True)}
        return named_by_feature(self.cells, "word", self.words, labels) | unseen

    def store(self, archive: Archive) -> None:
        put_strings(archive, "words", self.words)
        self.cells.store(archive)
        archive.put("unseen", self.unseen)

    @classmethod
    def restore(cls: type[AnyTable], archive: Archive, labels: Labels) -> AnyTable:
        words, K = get_strings(archive, "words"), len(labels)
        return cls(words, SparseMatrix.restore(archive, len(words), K), archive.get("unseen", np.float64, K))
