"""Ambiguity classes: lexicons of the labels that each word took in training."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._spelling import lower_forms
from pyseqlab.features._strings import Strings
from pyseqlab.features.lexicon import Lexicon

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
        self._ranks = np.arange(len(pairs)) - np.searchsorted(self._pair_words, self._pair_words)
        self._classes = Strings()
        self._class_ids = {0: -1}

    def lexicons(self, names: Iterable[str], without: slice = slice(0)) -> dict[str, Lexicon]:
        """These lexicons, with some tokens left uncounted."""
        words = self._pair_words
        counts = self._counts - np.bincount(self._token_pairs[without], minlength=len(words))
        counts[self._pair_labels == 0] = 0
        commonest_first = np.argsort(words * (counts.max() + 1) - counts, kind="stable")
        labels, counts = self._pair_labels[commonest_first], counts[commonest_first]
        frequent = (counts > 0) & (
            (self._ranks == 0) | (counts >= SMALLEST_SHARE * np.bincount(words, counts)[words])
        )
        lexicons = {}
        for name in names:
            kept = frequent & (self._ranks < LEARNED[name])
            table = np.zeros((len(self._words), LEARNED[name]), np.int64)
            table[words[kept], self._ranks[kept]] = labels[kept]
            lexicons[name] = Lexicon(self._words, self._classes_of(np.sort(table)), self._classes)
        return lexicons

    def _classes_of(self, table: NDArray[np.int64]) -> NDArray[np.int64]:
        """The class id of each row of labels."""
        radix = len(self._labels) + 1
        places = [radix**place for place in reversed(range(table.shape[1]))]
        codes, kinds = np.unique(table @ places, return_inverse=True)
        for code in codes.tolist():
            if code not in self._class_ids:
                labels = [self._labels[code // place % radix - 1] for place in places if code >= place]
                self._class_ids[code] = self._classes.find(" ".join(labels), True)
        return np.array([self._class_ids[code] for code in codes.tolist()])[kinds]
