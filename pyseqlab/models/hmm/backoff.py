"""The extended HMM's estimates. Each leans on a broader one, as in Witten-Bell smoothing.

An estimate from counts C that falls back on P is (C + a P) / (sum(C) + a). The more distinct tags C holds,
the likelier is one more, so `a` grows with their number. The strengths were chosen on the dev splits of
English prose, English tweets, Lithuanian and Korean.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar

import numpy as np

from pyseqlab.features._counts import count_pairs
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.fitted import Scores, Tokens
from pyseqlab.models.hmm._backoff_scorer import BackoffScorer, product_at, spelling_clues
from pyseqlab.models.hmm.counting import Corpus
from pyseqlab.models.hmm.word_table import NamedCells, feature_names, known_words, name_cells
from pyseqlab.models.labels import Labels
from pyseqlab.storage.model_file import Archive
from pyseqlab.storage.strings import get_strings, put_strings
from pyseqlab.text._spelling import lower_forms
from pyseqlab.text._strings import Strings

WORD_STRENGTH = 0.7
LOWER_CASE_STRENGTH = 1.0
SPELLING_STRENGTH = 2.5
NEIGHBOUR_STRENGTH = 4.0
TRANSITION_STRENGTH = 5.0

_LARGEST = 1e15
"""No corpus gives a cell above this, or a share below its inverse. Within it, scores stay finite."""


@dataclass(frozen=True, eq=False)
class BackoffTable:
    """The extended HMM's emissions."""

    words: Strings
    forms: Strings
    """The words in lower case."""
    clues: Strings
    """Their capitals, shapes, prefixes and suffixes."""
    cells: SparseMatrix
    """C / a for each word, form and clue. Then the shifts after each form, and before each."""
    rare: Scores
    """Each tag's share of the vocabulary."""
    frequencies: Scores
    """Each tag's share of the tokens."""

    name: ClassVar[str] = "backoff"
    token_kind = "words"

    @classmethod
    def estimate(cls, corpus: Corpus, k: float) -> "BackoffTable":
        K, tags = len(corpus.gold.labels), corpus.gold.sets.ids
        frequencies = corpus.tag_frequencies()
        forms, form_of = lower_forms(corpus.vocabulary)
        token_forms = form_of[corpus.words]
        by_word, by_form = corpus.word_counts(), count_pairs(token_forms, tags, len(forms), K)

        # Unknown words are like rare ones. Each distinct word has one vote, so those seen once decide.
        votes = _normalised(by_word)
        rare = np.bincount(votes.columns, votes.values) + k
        clues, clue_ids = spelling_clues(corpus.vocabulary)
        keys, width = clue_ids[votes.rows].ravel(), clue_ids.shape[1]
        by_clue = count_pairs(
            keys, votes.columns.repeat(width), len(clues), K, amounts=votes.values.repeat(width)
        )

        tables = [
            _over(by_word, WORD_STRENGTH * _variety(by_word)),
            _over(by_form, LOWER_CASE_STRENGTH * _variety(by_form)),
            _over(by_clue, SPELLING_STRENGTH * np.sqrt(_variety(by_clue))),
        ]
        for neighbours in corpus.before, corpus.after:
            counts = count_pairs(neighbours(token_forms, -1), tags, len(forms), K)
            steps = smoothed_steps(corpus.step_counts(neighbours(tags, K)), frequencies, 0)
            tables.append(_shifts(counts, product_at(_normalised(by_form), steps, counts)))
        return cls(
            corpus.vocabulary, forms, clues, SparseMatrix.stacked(tables), rare / rare.sum(), frequencies
        )

    def first_rows(self) -> list[int]:
        """Where the rows of the forms, the clues and each kind of shift begin, and where the last ends."""
        return _first_rows(self.words, self.forms, self.clues)

    @property
    def n_weights(self) -> int:
        return len(self.cells.values) + len(self.rare)

    def known(self, tokens: Tokens) -> list[bool]:
        return known_words(self.words, tokens)

    def scorer(self) -> BackoffScorer:
        return BackoffScorer(self)

    def named_cells(self, labels: Labels) -> NamedCells:
        """((feature, label), score) for the words and the neighbours that each tag was seen with."""
        seen = self.cells.take(np.arange(len(self.words)))._replace(
            values=BackoffScorer(self, 0).seen_scores()
        )
        yield from name_cells(seen, feature_names("word", self.words), labels)
        names = [*feature_names("lower[-1]", self.forms), *feature_names("lower[+1]", self.forms)]
        yield from name_cells(self.cells.take(self.first_rows()[2] + np.arange(len(names))), names, labels)

    def store(self, archive: Archive) -> None:
        for name in "words", "forms", "clues":
            put_strings(archive, name, getattr(self, name))
        self.cells.store(archive)
        archive.put("shares", np.stack([self.rare, self.frequencies]))

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "BackoffTable":
        K = len(labels)
        words, forms, clues = (get_strings(archive, name) for name in ("words", "forms", "clues"))
        cells = SparseMatrix.restore(archive, _first_rows(words, forms, clues)[-1], K)
        shares = archive.get("shares", np.float64, 2, K)
        if not (1 / _LARGEST < shares.min() <= shares.max() <= 1):
            raise ValueError("shares holds a number out of range")
        if not np.all((cells.values >= 0) & (cells.values < _LARGEST)):
            raise ValueError("a count is out of range")
        return cls(words, forms, clues, cells, *shares)


def smoothed_steps(counts: Scores, frequencies: Scores, k: float) -> Scores:
    """P(column | row), with k added to each count, falling back on how frequent the column's tag is."""
    strength = TRANSITION_STRENGTH * np.count_nonzero(counts, axis=1, keepdims=True).clip(1)
    steps: Scores = counts + k + strength * frequencies
    steps /= steps.sum(axis=1, keepdims=True)
    return steps


def _shifts(counts: SparseMatrix, expected: Scores) -> SparseMatrix:
    """How much likelier each tag is beside a word than the transitions lead one to expect, as a log ratio.

    The ratio is (C + a P) / (sum(C) + a) / P. Dropping the factor that all tags share leaves 1 + C / (a P),
    so a tag never seen there needs no cell.
    """
    return counts._replace(
        values=np.log1p(counts.values / (NEIGHBOUR_STRENGTH * _variety(counts) * expected))
    )


def _first_rows(words: Strings, forms: Strings, clues: Strings) -> list[int]:
    return list(accumulate(map(len, [words, forms, clues, forms, forms])))


def _variety(counts: SparseMatrix) -> Scores:
    """For each cell, the number of distinct tags in its row."""
    return counts.counts.astype(np.float64).repeat(counts.counts)


def _over(counts: SparseMatrix, divisors: Scores) -> SparseMatrix:
    return counts._replace(values=counts.values / divisors)


def _normalised(counts: SparseMatrix) -> SparseMatrix:
    rows = counts.rows
    return _over(counts, np.bincount(rows, counts.values).astype(np.float64)[rows])
