"""The textbook HMM: counts, and the add-k estimates that they give."""

import math
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab.features.sparse import SparseMatrix, count_pairs
from pyseqlab.models.fitted import Scores
from pyseqlab.models.hmm.counting import WordCorpus
from pyseqlab.models.hmm.word_table import UNKNOWN, WordTable
from pyseqlab.models.labels import Label, Labels
from pyseqlab.storage.model_file import Archive
from pyseqlab.text._strings import Strings


class Smoothing(NamedTuple):
    """What is added to each count of a transition, and of an emission."""

    k_transition: float
    k_emission: float


class Counts(NamedTuple):
    """How often each tag (a column) was seen, or is expected."""

    transitions: SparseMatrix
    """The counts after each tag, in a row for that tag, and in a last row those that start a sentence."""
    words: SparseMatrix
    """The counts with each word, in a row for that word."""

    @classmethod
    def of(cls, corpus: WordCorpus) -> "Counts":
        return cls(SparseMatrix.from_dense(corpus.transition_counts()), corpus.word_counts())

    def plus(self, other: "Counts", times: float = 1) -> "Counts":
        K = len(self.transitions.starts) - 2
        return Counts(*(_add(mine, theirs, times, K) for mine, theirs in zip(self, other, strict=True)))

    def includes(self, other: "Counts") -> bool:
        """Whether each count here is at least as large as the other's."""
        return all(table.values.min(initial=0) >= 0 for table in self.plus(other, -1))

    def store(self, archive: Archive) -> None:
        """Store the counts, which must be whole numbers."""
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
    K, words = len(counts.transitions.starts) - 2, counts.words
    transitions = counts.transitions.to_dense(K)
    transitions = _log_share(
        transitions + k.k_transition, transitions.sum(axis=1, keepdims=True) + k.k_transition * K
    )

    distinct_words = np.bincount(words.columns, minlength=K)
    totals = np.bincount(words.columns, words.values, K) + k.k_emission * (distinct_words + 1)
    cells = words._replace(values=_log_share(words.values + k.k_emission, totals[words.columns]))
    if labelled is not None:
        labelled = labelled._replace(words=_with_rows(labelled.words, len(vocabulary)))
    emissions = TextbookTable(vocabulary, cells, _log_share(k.k_emission, totals), labelled)
    return Estimates(emissions, transitions[:-1], transitions[-1])


def _with_rows(table: SparseMatrix, n_rows: int) -> SparseMatrix:
    """The table with empty rows added, until it has this many."""
    return table._replace(starts=np.pad(table.starts, (0, n_rows + 1 - len(table.starts)), "edge"))


def _add(first: SparseMatrix, second: SparseMatrix, times: float, K: int) -> SparseMatrix:
    """The table `first + times * second`, with as many rows as the longer."""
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


# A textbook HMM's tables as nested dicts of log probabilities.

# A corpus may hold <UNK> as a word. Its key gains a backslash, as does any word that looks like that key.
_LIKE_UNKNOWN = re.compile(rf"\\*{UNKNOWN}")

_ROUNDING = 1e-9
"""How far above 0 the log of a probability that should be 1 may lie."""


class Tables(NamedTuple):
    """The log probabilities initial[tag], transition[tag][next tag] and emission[tag][word]."""

    initial: dict[Label, float]
    transition: dict[Label, dict[Label, float]]
    emission: dict[Label, dict[str, float]]
    """The word "<UNK>" stands for every word that is not listed."""


def by_name(labels: Labels, transitions: Scores, emissions: WordTable) -> Tables:
    *rows, initial = (dict(zip(labels, row, strict=True)) for row in transitions.tolist())
    emission = {
        label: {UNKNOWN: score} for label, score in zip(labels, emissions.unseen.tolist(), strict=True)
    }
    keys = ["\\" + word if _LIKE_UNKNOWN.fullmatch(word) else word for word in emissions.words]
    for (key, label), score in emissions.cells.by_name(lambda ids: [keys[i] for i in ids], labels).items():
        emission[label][key] = score
    return Tables(initial, dict(zip(labels, rows, strict=True)), emission)


def from_names(initial: Any, transition: Any, emission: Any) -> tuple[Labels, Scores, TextbookTable]:
    """Check the nested dicts of `by_name`, and turn them back into labels, transitions and emissions."""
    initial = _checked_row("initial", initial)
    transition, emission = _checked_rows("transition", transition), _checked_rows("emission", emission)
    for tag, row in emission.items():
        _checked_keys(f"emission[{tag!r}]", row, str)
    labels = Labels.sorted_from(chain(initial, transition, *transition.values(), emission))
    index = {label: i for i, label in enumerate(labels)}
    transitions = np.full((len(labels) + 1, len(labels)), -np.inf)
    for previous, row in chain(((index[label], row) for label, row in transition.items()), [(-1, initial)]):
        transitions[previous, [index[label] for label in row]] = list(row.values())
    return labels, transitions, _word_table([emission.get(label, {}) for label in labels])


def _word_table(rows: list[dict[str, float]]) -> TextbookTable:
    words, unseen = Strings(), np.array([row.pop(UNKNOWN, -np.inf) for row in rows])
    cells: dict[tuple[int, int], float] = {}
    for tag, row in enumerate(rows):
        for key, score in row.items():
            word = words.find(normalize("NFC", key[1:] if _LIKE_UNKNOWN.fullmatch(key) else key), grow=True)
            if cells.setdefault((word, tag), score) != score:
                raise ValueError(
                    f"emission has the word {key!r} in two Unicode forms with different values; keep one"
                )
    ids, tags = np.array(list(cells), np.int64).reshape(-1, 2).T
    return TextbookTable(words, SparseMatrix.from_cells(len(words), ids, tags, list(cells.values())), unseen)


def _checked_keys(name: str, table: Any, kinds: Any = (str, numbers.Integral)) -> Mapping[Any, Any]:
    if not isinstance(table, Mapping):
        raise TypeError(f"{name} must be a dict, not {type(table).__name__}")
    for key in table:
        if not isinstance(key, kinds):
            raise TypeError(f"{name} has the key {key!r:.60}, but words must be str, and tags str or int")
    return table


def _checked_rows(name: str, table: Any) -> dict[Label, dict[Any, float]]:
    return {tag: _checked_row(f"{name}[{tag!r}]", row) for tag, row in _checked_keys(name, table).items()}


def _checked_row(name: str, row: Any) -> dict[Any, float]:
    for key, value in _checked_keys(name, row).items():
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name}[{key!r}] must be a number, not {type(value).__name__}")
        if math.isnan(value) or float(value) > _ROUNDING:
            raise ValueError(
                f"{name}[{key!r}] is {value}, but the tables hold log probabilities, from -inf to 0"
            )
    return {key: float(value) for key, value in row.items()}
