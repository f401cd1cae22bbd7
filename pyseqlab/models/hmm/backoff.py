"""The extended HMM's estimates. Each backs off to a broader one, as in Witten-Bell smoothing.

An estimate from counts C that backs off to P is (C + a P) / (sum(C) + a). The more distinct tags C holds,
the likelier is one more, so `a` grows with their number. The strengths were chosen on the dev splits of
English prose, English tweets, Lithuanian and Korean. With n distinct tags in C:

    the estimate for        backs off to                                        with a
    a word                  its lower case                                      WORD_STRENGTH n
    a lower-cased word      suffix * sqrt(prefix * shape) / capital, normalised LOWER_CASE_STRENGTH n
    an affix                the affix one shorter, and at last the capital      SPELLING_STRENGTH sqrt(n)
    a shape                 the capital, which is the shape's first symbol      the same
    a capital               the tags of the whole vocabulary                    the same
    the tag beside a word   what the transitions predict from that word's tags  NEIGHBOUR_STRENGTH n
    a transition            the frequency of the next tag                       TRANSITION_STRENGTH n

Spelling is learned from one vote for each distinct word, and affixes are counted apart for each capital.
A neighbour's shift is the log ratio of its estimate to what that backs off to, up to a constant.
"""

from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features.sparse import SparseMatrix, count_pairs
from pyseqlab.models.checks import check_number
from pyseqlab.models.fitted import Scores, Tokens
from pyseqlab.models.hmm._scorers import BackoffScorer, product_at, spelling_attributes
from pyseqlab.models.hmm.counting import WordCorpus
from pyseqlab.models.hmm.word_table import NamedCells, known_words, named_by_feature
from pyseqlab.models.labels import Labels
from pyseqlab.storage.model_file import Archive, get_strings, put_strings
from pyseqlab.text._spelling import lower_forms
from pyseqlab.text._strings import Strings

WORD_STRENGTH = 0.7
LOWER_CASE_STRENGTH = 1.0
SPELLING_STRENGTH = 2.5
NEIGHBOUR_STRENGTH = 4.0
TRANSITION_STRENGTH = 5.0

_LARGEST = 1e15
"""No corpus gives a cell above this, or a share below its inverse. Within it, scores stay finite."""


class Spellings(NamedTuple):
    """What the words of a vocabulary look like."""

    forms: Strings
    form_ids: NDArray[np.int32]
    """The id of each word's lower case."""
    attributes: Strings
    attribute_ids: NDArray[np.int32]
    """The ids of each word's attributes, in a row that is padded with -1."""

    @classmethod
    def of(cls, vocabulary: Strings) -> "Spellings":
        return cls(*lower_forms(vocabulary), *spelling_attributes(vocabulary))


@dataclass(frozen=True, eq=False)
class BackoffTable:
    """The extended HMM's emissions."""

    words: Strings
    forms: Strings
    """The words in lower case."""
    attributes: Strings
    """The capitals, shapes, prefixes and suffixes of the words."""
    cells: SparseMatrix
    """Each word, form and attribute has a row of its counts over their strength. Then each form has a row of
    shifts for the word after it, and one for the word before."""
    rare: Scores
    """Each tag's share of the vocabulary."""
    frequencies: Scores
    """Each tag's share of the tokens."""
    temperature: float = 1.0
    """What the scorer divides every score by."""

    name: ClassVar[str] = "backoff"
    token_kind = "words"

    @classmethod
    def estimate(
        cls, corpus: WordCorpus, transitions: Scores, spellings: Spellings, k: float
    ) -> "BackoffTable":
        """The emissions of a corpus, whose counts of tag pairs are `transitions`."""
        K, (forms, form_ids, attributes, attribute_ids) = corpus.n_labels, spellings
        by_word = corpus.word_counts()
        tags = by_word.columns
        by_form = count_pairs(form_ids[by_word.rows], tags, len(forms), K, amounts=by_word.values)
        # A label that no counted token has is given half a token, so that its scores are finite.
        totals = np.bincount(tags, by_word.values, K).clip(0.5)
        frequencies = totals / totals.sum()

        # Unknown words are like rare ones. Each distinct word has one vote, so those seen once decide.
        votes = _normalised(by_word)
        tag_votes = np.bincount(tags, votes.values, K)
        rare = np.where(tag_votes > 0, tag_votes, 0.5) + k
        keys, width = attribute_ids[votes.rows].ravel(), attribute_ids.shape[1]
        amounts = votes.values.repeat(width)
        by_attribute = count_pairs(keys, tags.repeat(width), len(attributes), K, amounts=amounts)

        tables = [
            _divided(by_word, WORD_STRENGTH * _distinct_tags(by_word)),
            _divided(by_form, LOWER_CASE_STRENGTH * _distinct_tags(by_form)),
            _divided(by_attribute, SPELLING_STRENGTH * np.sqrt(_distinct_tags(by_attribute))),
        ]
        token_forms, form_tags = form_ids[corpus.words], _normalised(by_form)
        for neighbours, pairs in (corpus.before, transitions[:K]), (corpus.after, transitions[:K].T):
            counts = count_pairs(neighbours(token_forms, -1), corpus.tags, len(forms), K)
            expected = product_at(form_tags, smoothed_transitions(pairs, frequencies, 0), counts)
            # Of a neighbour whose own tag was never seen, nothing more is expected than of any word.
            tables.append(_shifts(counts, np.where(expected > 0, expected, frequencies[counts.columns])))
        return cls(
            corpus.vocabulary, forms, attributes, SparseMatrix.stacked(tables), rare / rare.sum(), frequencies
        )

    def first_rows(self) -> list[int]:
        """The first row of the forms, of the attributes and of each kind of shift, and the row count."""
        return _first_rows(self.words, self.forms, self.attributes)

    @property
    def n_weights(self) -> int:
        return len(self.cells.values) + len(self.rare)

    def known(self, tokens: Tokens) -> list[bool]:
        return known_words(self.words, tokens)

    def scorer(self) -> BackoffScorer:
        return BackoffScorer(self)

    def named_cells(self, labels: Labels) -> NamedCells:
        """The scores of the words and the neighbours that each tag was seen with, by (feature, label)."""
        seen, scores = self.cells.take(np.arange(len(self.words))), BackoffScorer(self, 0).seen_scores()
        named = named_by_feature(seen._replace(values=scores), "word", self.words, labels)
        scaled = self.cells._replace(values=self.cells.values * (1 / self.temperature))
        for template, first in zip(["lower[-1]", "lower[+1]"], self.first_rows()[2:], strict=False):
            shifts = scaled.take(first + np.arange(len(self.forms)))
            named |= named_by_feature(shifts, template, self.forms, labels)
        return named

    def store(self, archive: Archive) -> None:
        for name in "words", "forms", "attributes":
            put_strings(archive, name, getattr(self, name))
        self.cells.store(archive)
        archive.put("shares", np.stack([self.rare, self.frequencies]))
        archive.header["temperature"] = self.temperature

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "BackoffTable":
        K = len(labels)
        words, forms, attributes = (get_strings(archive, name) for name in ("words", "forms", "attributes"))
        cells = SparseMatrix.restore(archive, _first_rows(words, forms, attributes)[-1], K)
        shares = archive.get("shares", np.float64, 2, K)
        if not (1 / _LARGEST < shares.min() <= shares.max() <= 1):
            raise ValueError("shares holds a number out of range")
        if not np.all((cells.values >= 0) & (cells.values < _LARGEST)):
            raise ValueError("a count is out of range")
        temperature = check_number("temperature", archive.header["temperature"], at_least=0.01, below=100)
        return cls(words, forms, attributes, cells, shares[0], shares[1], temperature)


def smoothed_transitions(counts: Scores, frequencies: Scores, k: float) -> Scores:
    """P(column | row), with k added to each count, backing off to how frequent the column's tag is."""
    strength = TRANSITION_STRENGTH * np.count_nonzero(counts, axis=1, keepdims=True).clip(1)
    transitions: Scores = counts + k + strength * frequencies
    transitions /= transitions.sum(axis=1, keepdims=True)
    return transitions


def _shifts(counts: SparseMatrix, expected: Scores) -> SparseMatrix:
    """How much likelier each tag is beside a word than the transitions lead one to expect, as a log ratio.

    The ratio is (C + a P) / (sum(C) + a) / P. Dropping the factor that all tags share leaves 1 + C / (a P),
    so a tag never seen there needs no cell.
    """
    return counts._replace(
        values=np.log1p(counts.values / (NEIGHBOUR_STRENGTH * _distinct_tags(counts) * expected))
    )


def _first_rows(words: Strings, forms: Strings, attributes: Strings) -> list[int]:
    return list(accumulate(map(len, [words, forms, attributes, forms, forms])))


def _distinct_tags(counts: SparseMatrix) -> Scores:
    """For each cell, the number of distinct tags in its row."""
    return counts.counts.astype(np.float64).repeat(counts.counts)


def _divided(counts: SparseMatrix, divisors: Scores) -> SparseMatrix:
    return counts._replace(values=counts.values / divisors)


def _normalised(counts: SparseMatrix) -> SparseMatrix:
    rows = counts.rows
    return _divided(counts, np.bincount(rows, counts.values).astype(np.float64)[rows])
