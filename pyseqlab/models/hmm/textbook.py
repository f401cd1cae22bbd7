"""The textbook HMM: counts, and the add-k estimates that they give."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab.features._counts import count_pairs
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.fitted import Scores
from pyseqlab.models.hmm.counting import Corpus
from pyseqlab.models.hmm.word_table import WordTable
from pyseqlab.models.labels import Labels
from pyseqlab.storage.model_file import Archive
from pyseqlab.text._strings import Strings


class Smoothing(NamedTuple):
    k_transition: float
    k_emission: float


class Counts(NamedTuple):
    """How often each tag (a column) was seen, or is expected."""

    steps: SparseMatrix
    """A row for each tag before it, and a last one for the start of a sentence."""
    words: SparseMatrix
    """A row for each word."""

    @classmethod
    def of(cls, corpus: Corpus) -> "Counts":
        return cls(sparse(corpus.step_counts()), corpus.word_counts())

    def plus(self, other: "Counts", times: float = 1) -> "Counts":
        K = len(self.steps.starts) - 2
        return Counts(*(_add(mine, theirs, times, K) for mine, theirs in zip(self, other, strict=True)))

    def includes(self, other: "Counts") -> bool:
        """Whether each count here is at least as large as the other's."""
        return all(table.values.min(initial=0) >= 0 for table in self.plus(other, -1))

    def store(self, archive: Archive) -> None:
        """Only whole numbers are ever stored."""
        table = SparseMatrix.stacked(self)
        archive.put("labelled/sizes", table.counts)
        archive.put("labelled/tags", table.columns)
        archive.put("labelled/counts", table.values.astype(np.int64))

    @classmethod
    def restore(cls, archive: Archive, n_words: int, K: int) -> "Counts":
        sizes = archive.get("labelled/sizes", np.int64, K + 1 + n_words, within=range(K + 1))
        tags = archive.get("labelled/tags", np.int32, int(sizes.sum()), within=range(K))
        counts = archive.get("labelled/counts", np.int64, len(tags), within=range(1, 2**31 - 1))
        table = SparseMatrix.from_counts(sizes, tags, counts)
        return cls(table.take(np.arange(K + 1)), table.take(K + 1 + np.arange(n_words)))


@dataclass(frozen=True, eq=False)
class TextbookTable(WordTable):
    """The textbook HMM's emissions: log P(word | tag)."""

    labelled: Counts | None = None
    """The counts of the labelled tokens that `fit` saw, for `reestimate` to build on."""

    def store(self, archive: Archive) -> None:
        super().store(archive)
        if self.labelled is not None:
            self.labelled.store(archive)

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "TextbookTable":
        table = WordTable.restore(archive, labels)
        has_counts = "labelled/counts" in archive.arrays
        labelled = Counts.restore(archive, len(table.words), len(labels)) if has_counts else None
        return cls(table.words, table.cells, table.unseen, labelled)


class Estimates(NamedTuple):
    """The fields of a `FittedModel` that counts decide."""

    emissions: TextbookTable
    transitions: Scores
    start: Scores


def estimate(counts: Counts, vocabulary: Strings, k: Smoothing, labelled: Counts | None = None) -> Estimates:
    """The log probabilities that these counts give. `labelled` is only kept with them."""
    K, words = len(counts.steps.starts) - 2, counts.words
    steps = counts.steps.to_dense(K)
    steps = _log_share(steps + k.k_transition, steps.sum(axis=1, keepdims=True) + k.k_transition * K)

    distinct_words = np.bincount(words.columns, minlength=K)
    totals = np.bincount(words.columns, words.values, K) + k.k_emission * (distinct_words + 1)
    cells = words._replace(values=_log_share(words.values + k.k_emission, totals[words.columns]))
    if labelled is not None:
        labelled = labelled._replace(words=_with_rows(labelled.words, len(vocabulary)))
    emissions = TextbookTable(vocabulary, cells, _log_share(k.k_emission, totals), labelled)
    return Estimates(emissions, steps[:-1], steps[-1])


def sparse(table: Scores) -> SparseMatrix:
    """The cells of a table that are not 0."""
    kept = table != 0
    columns = np.broadcast_to(np.arange(table.shape[1], dtype=np.int32), table.shape)
    return SparseMatrix.from_counts(kept.sum(axis=1), columns[kept], table[kept])


def _with_rows(table: SparseMatrix, n_rows: int) -> SparseMatrix:
    """With empty rows added, up to this number."""
    return table._replace(starts=np.pad(table.starts, (0, n_rows + 1 - len(table.starts)), "edge"))


def _add(first: SparseMatrix, second: SparseMatrix, times: float, K: int) -> SparseMatrix:
    """first + times * second, with as many rows as the longer."""
    n_rows = max(len(first.starts), len(second.starts)) - 1
    if not len(second.values):
        return _with_rows(first, n_rows)
    return count_pairs(
        np.concatenate([first.rows, second.rows], dtype=np.int32),
        np.concatenate([first.columns, second.columns]),
        n_rows,
        K,
        amounts=np.concatenate([first.values, times * second.values]),
    )


def _log_share(part: ArrayLike, whole: NDArray[np.number]) -> Scores:
    """log(part / whole), where a part of 0 gives -inf even of a whole of 0."""
    with np.errstate(divide="ignore", under="ignore"):
        return np.log(part / np.where(whole > 0, whole, 1), dtype=np.float64)
