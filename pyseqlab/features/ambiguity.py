"""Ambiguity classes: lexicons of the labels that each word took in training.

A lexicon learned from the labels would give them away, and would never miss a word as it will later. So the
sentences are dealt into folds, and each fold is described by a lexicon learned from the others.

Repeated text must not leak from one fold to another. So the unit of evidence is not a token but a context: a
word with its label and its two neighbours. Each distinct context counts once, and a fold's lexicon leaves out
every context that occurs in that fold, wherever else it occurs too.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._sparse import number_rows
from pyseqlab.features.lexicon import Lexicon
from pyseqlab.features.sparse import SparseMatrix, count_pairs
from pyseqlab.text._spelling import lower_forms
from pyseqlab.text._strings import Strings
from pyseqlab.threads import stop_if_abandoned

LEARNED = {"tag": 1, "tags": 3}
"""These lexicons are learned, and a class of each has at most this many labels."""

SMALLEST_SHARE = 0.1
"""A label other than a word's commonest enters its class if it has this share of the word's contexts."""

FOLDS = 10

IdArray = NDArray[np.int32]


class AmbiguityClasses:
    """The classes that are learned from sentences of these `lengths`. `gold` is -1 for an unknown label."""

    def __init__(
        self,
        vocabulary: Strings,
        words: IdArray,
        lengths: NDArray[np.int64],
        gold: IdArray,
        labels: Sequence[str],
    ) -> None:
        self._labels, self._lengths = labels, lengths
        self._forms, form_of = lower_forms(vocabulary)
        forms, ends = form_of[words], lengths.cumsum()[lengths > 0]
        before, after = np.roll(forms, 1), np.roll(forms, -1)
        before[ends % len(forms)] = after[ends - 1] = -1
        self._contexts = number_rows(np.stack([before, forms, after, gold], axis=1))
        self._context_forms, self._context_labels = np.empty((2, self._contexts.max() + 1), np.int32)
        self._context_forms[self._contexts], self._context_labels[self._contexts] = forms, gold
        self._classes = Strings()
        self._entries = self._classify(np.ones(len(self._forms), bool), self._context_labels)

    def lexicons(self, names: Iterable[str]) -> dict[str, Lexicon]:
        """Return the named lexicons, as learned from all the sentences."""
        return {name: Lexicon(self._forms, self._entries[name], self._classes) for name in names}

    def folds(self, names: Sequence[str]) -> Iterator[tuple[NDArray[np.bool_], dict[str, Lexicon]]]:
        """Yield the sentences that each fold has, and the lexicons that they may see.

        A fold is a stretch of the corpus, as a new document would be. Contexts are numbered as they first
        appear, and a sentence goes by its highest, so one that is repeated joins its first copy.
        """
        filled = self._lengths > 0
        newest = np.zeros(len(filled), np.int64)
        newest[filled] = np.maximum.reduceat(self._contexts, (self._lengths.cumsum() - self._lengths)[filled])
        folds = newest * FOLDS // len(self._context_forms)
        for fold in np.unique(folds):
            stop_if_abandoned()
            held_out = self._contexts[(folds == fold).repeat(self._lengths)]
            labels, changed = self._context_labels.copy(), np.zeros(len(self._forms), bool)
            labels[held_out], changed[self._context_forms[held_out]] = -1, True
            anew = self._classify(changed, labels)
            entries = {name: np.where(changed, anew[name], self._entries[name]) for name in names}
            yield folds == fold, {name: Lexicon(self._forms, entries[name], self._classes) for name in names}

    def _classify(self, wanted: NDArray[np.bool_], context_labels: IdArray) -> dict[str, IdArray]:
        """Find the class id of each wanted word in each lexicon, or -1."""
        labels = np.where(wanted[self._context_forms], context_labels, np.int32(-1))
        counts = count_pairs(self._context_forms, labels, len(self._forms), len(self._labels))
        return {name: self._classes_of(table) for name, table in _commonest_labels(counts)}

    def _classes_of(self, table: IdArray) -> IdArray:
        """Return the class id of each row of labels, which count from 1 so that 0 is none."""
        numbers = number_rows(table)
        distinct = np.empty((numbers.max() + 1, table.shape[1]), np.int32)
        distinct[numbers] = table
        names = ([self._labels[label - 1] for label in row if label] for row in distinct.tolist())
        ids = [self._classes.find(" ".join(name), grow=True) if name else -1 for name in names]
        return np.array(ids, np.int32)[numbers]


def _commonest_labels(counts: SparseMatrix) -> Iterator[tuple[str, IdArray]]:
    """Yield each lexicon's name, and each word's class as a sorted row of labels, which count from 1."""
    words, n_words = counts.rows, len(counts.starts) - 1
    commonest_first = np.argsort(words * (counts.values.max(initial=0) + 1) - counts.values, kind="stable")
    ranks = np.arange(len(words)) - counts.starts[words]
    totals = np.bincount(words, counts.values, n_words)[words]
    frequent = (ranks == 0) | (counts.values[commonest_first] >= SMALLEST_SHARE * totals)
    for name, most in LEARNED.items():
        kept = frequent & (ranks < most)
        table = np.zeros((n_words, most), np.int32)
        table[words[kept], ranks[kept]] = counts.columns[commonest_first[kept]] + 1
        yield name, np.sort(table)
