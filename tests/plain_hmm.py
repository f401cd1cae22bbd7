"""The baseline and the HMMs written straight from their definitions, with dicts."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
from hypothesis import strategies as st

from pyseqlab.models.hmm import backoff


def corpora(words, tags="ABC"):
    """(sentences, tags) with at least one token. `tags` may be a strategy."""
    tags = tags if isinstance(tags, st.SearchStrategy) else st.sampled_from(tags)
    sentence = st.lists(st.tuples(st.sampled_from(words), tags), max_size=5)
    return (
        st.lists(sentence, min_size=1, max_size=6)
        .filter(any)
        .map(lambda rows: tuple([[pair[side] for pair in row] for row in rows] for side in (0, 1)))
    )


def pairs(sentences, tags):
    return list(zip(itertools.chain(*sentences), itertools.chain(*tags), strict=True))


def most_frequent_tag(sentences, tags, word):
    own = [tag for seen, tag in pairs(sentences, tags) if seen == word]
    return Counter(own or itertools.chain(*tags)).most_common(1)[0][0]  # It breaks ties by first appearance.


def share(part, whole):
    return part / whole if part else 0.0


def log(probability):
    return math.log(probability) if probability else -math.inf


class Textbook:
    def __init__(self, sentences, tags, k_transition, k_emission):
        self.k_transition, self.k_emission = k_transition, k_emission
        self.labels = sorted(set(itertools.chain(*tags)))
        self.follows, self.emits = defaultdict(Counter), defaultdict(Counter)
        for row in tags:
            for previous, tag in itertools.pairwise([None, *row]):
                self.follows[previous][tag] += 1
        for word, tag in pairs(sentences, tags):
            self.emits[tag][word] += 1

    def transition(self, previous, tag):
        counts, k = self.follows[previous], self.k_transition
        return share(counts[tag] + k, counts.total() + k * len(self.labels))

    def emission(self, tag, word):
        counts, k = self.emits[tag], self.k_emission
        return 1.0 if word is None else share(counts[word] + k, counts.total() + k * (len(counts) + 1))

    def taggings(self, words):
        """P(words, tags) for every tagging."""
        return {
            tags: math.prod(
                self.transition(previous, tag) * self.emission(tag, word)
                for previous, tag, word in zip((None, *tags), tags, words, strict=False)
            )
            for tags in itertools.product(self.labels, repeat=len(words))
        }


def shape(word):
    symbols = ("X" if c.isupper() else "x" if c.islower() else "d" if c.isdigit() else c for c in word)
    return "".join(symbol for symbol, _ in itertools.groupby(symbols))


class Extension:
    """The formulas of backoff.py on dense vectors, with whatever strengths the package has."""

    def __init__(self, sentences, tags, k_transition, k_emission):
        self.labels = sorted(set(itertools.chain(*tags)))
        self.counts = counts = defaultdict(lambda: np.zeros(len(self.labels)))
        seen = Counter(itertools.chain(*sentences))
        for words, row in zip(sentences, tags, strict=True):
            lower, around = [None, *map(str.lower, words), None], [None, *row, None]
            for t, word in enumerate(words):
                j = self.labels.index(row[t])
                for key in "all", ("word", word), ("lower", word.lower()):
                    counts[key][j] += 1
                for side in -1, 1:
                    counts[side, "word", lower[t + 1 + side]][j] += 1
                    counts[side, "tag", around[t + 1 + side]][j] += 1
                for attribute in "rare", *itertools.chain(*self.attributes(word)):
                    counts[attribute][j] += 1 / seen[word]
        self.frequencies = counts["all"] / counts["all"].sum()
        self.rare = (counts["rare"] + k_emission) / (counts["rare"] + k_emission).sum()
        self.k_transition = k_transition

    @staticmethod
    def attributes(word):
        capital, lower = shape(word)[:1], word.lower()
        return (
            [("capital", capital)],
            [("shape", shape(word))],
            [("prefix", capital, lower[:n]) for n in range(1, min(3, len(word)) + 1)],
            [("suffix", capital, lower[-n:]) for n in range(1, min(6, len(word)) + 1)],
        )

    def back_off(self, broader, keys, strength, power=1.0, k=0.0):
        for key in keys:
            counts = self.counts[key]
            broader = counts + k + strength * max(np.count_nonzero(counts), 1) ** power * broader
            broader = broader / broader.sum()
        return broader

    def beside(self, side, tag, k=0.0):
        return self.back_off(self.frequencies, [(side, "tag", tag)], backoff.TRANSITION_STRENGTH, k=k)

    def given_word(self, word):
        capital, *others = self.attributes(word)
        by_capital = self.back_off(self.rare, capital, backoff.SPELLING_STRENGTH, 0.5)
        by_shape, by_prefix, by_suffix = (
            self.back_off(by_capital, keys, backoff.SPELLING_STRENGTH, 0.5) for keys in others
        )
        guess = by_suffix * np.sqrt(by_shape * by_prefix) / by_capital
        by_form = self.back_off(guess / guess.sum(), [("lower", word.lower())], backoff.LOWER_CASE_STRENGTH)
        return self.back_off(by_form, [("word", word)], backoff.WORD_STRENGTH)

    def shift(self, side, neighbour):
        own = self.counts["lower", neighbour.lower()]
        if not own.any():
            return 0
        expected = own / own.sum() @ [self.beside(side, tag) for tag in self.labels]
        found = self.back_off(expected, [(side, "word", neighbour.lower())], backoff.NEIGHBOUR_STRENGTH)
        return np.log(found / expected)

    def tables(self, words):
        """(A, B), where a row of B may be off by a constant."""
        B = np.log([self.given_word(word) / self.frequencies for word in words])
        for t in range(len(words) - 1):
            B[t] += self.shift(1, words[t + 1])
            B[t + 1] += self.shift(-1, words[t])
        B[0] += np.log(self.beside(-1, None, self.k_transition))
        return np.log([self.beside(-1, tag, self.k_transition) for tag in self.labels]), B
