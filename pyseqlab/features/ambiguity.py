"""Ambiguity classes: lexicons of the labels that each word took in training."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features.lexicon import Lexicon
from pyseqlab.text._spelling import lower_forms
from pyseqlab.text._strings import Strings

LEARNED = {"tag": 1, "tags": 3}
"""The lexicons, and the most labels in a class of each."""

SMALLEST_SHARE = 0.1
"""Of a word's tokens, for a label other than its commonest to enter its class."""


class LabelCounts:
    """How often each lower-cased word took each label. Here labels count from 1, and 0 is none."""

    def __init__(
        self, vocabulary: Strings, words: NDArray[np.int32], gold: NDArray[np.int32], labels: Sequence[str]
    ) -> None:
        self._labels = labels
        self._words, lower_ids = lower_forms(vocabulary)
        codes = lower_ids[words] * np.int64(len(labels) + 1) + gold + 1
        pairs, self._token_pairs, self._counts = np.unique(codes, return_inverse=True, return_counts=True)
        self._pair_words, self._pair_labels = np.divmod(pairs, len(labels) + 1)
        self._classes = Strings()
        self._class_ids = {0: -1}
        self._entries = self._classify(np.ones(len(pairs), bool), self._counts)

    def lexicons(self, names: Iterable[str], without: slice = slice(0)) -> dict[str, Lexicon]:
        """These lexicons, with some tokens left uncounted. Only those tokens' words can change class."""
        uncounted = np.bincount(self._token_pairs[without], minlength=len(self._counts))
        changed = np.zeros(len(self._words), bool)
        changed[self._pair_words[uncounted > 0]] = True
        anew = self._classify(changed[self._pair_words], self._counts - uncounted)
        lexicons = {}
        for name in names:
            entries = self._entries[name].copy()
            entries[changed] = anew[name]
            lexicons[name] = Lexicon(self._words, entries, self._classes)
        return lexicons

    def _classify(self, pairs: NDArray[np.bool_], counts: NDArray[np.int64]) -> dict[str, NDArray[np.int64]]:
        """In each lexicon, the class ids of the words of these (word, label) pairs."""
        labels = self._pair_labels[pairs]
        counts = np.where(labels, counts[pairs], 0)
        is_first = np.diff(self._pair_words[pairs], prepend=-1) > 0
        words, firsts = is_first.cumsum() - 1, np.flatnonzero(is_first)
        ranks = np.arange(len(words)) - firsts[words]
        commonest_first = np.argsort(words * (counts.max(initial=0) + 1) - counts, kind="stable")
        labels, counts = labels[commonest_first], counts[commonest_first]
        frequent = (counts > 0) & (is_first | (counts >= SMALLEST_SHARE * np.bincount(words, counts)[words]))
        entries = {}
        for name, most in LEARNED.items():
            kept = frequent & (ranks < most)
            table = np.zeros((len(firsts), most), np.int64)
            table[words[kept], ranks[kept]] = labels[kept]
            entries[name] = self._classes_of(np.sort(table))
        return entries

    def _classes_of(self, table: NDArray[np.int64]) -> NDArray[np.int64]:
        """The class id of each row of labels."""
        radix = len(self._labels) + 1
        places = [radix**place for place in reversed(range(table.shape[1]))]
        codes, kinds = np.unique(table @ places, return_inverse=True)
        for code in codes.tolist():
            if code not in self._class_ids:
                labels = [self._labels[code // place % radix - 1] for place in places if code >= place]
                self._class_ids[code] = self._classes.find(" ".join(labels), True)
        return np.array([self._class_ids[code] for code in codes.tolist()], np.int64)[kinds]
