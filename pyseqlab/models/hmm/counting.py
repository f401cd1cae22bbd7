"""Training data for the taggers that learn by counting."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import WordBatch, as_list
from pyseqlab.features.sparse import SparseMatrix, count_pairs
from pyseqlab.models.checks import as_sentences
from pyseqlab.models.estimator import PassRecord
from pyseqlab.models.fitted import AnyModel, Scores, Tagged, Tags, Tokens
from pyseqlab.models.gold import Gold, read_gold
from pyseqlab.models.labels import Labels, read_allowed, read_tags
from pyseqlab.text._strings import Strings
from pyseqlab.text.punctuation import Punctuation

Ids = NDArray[np.int32]


class WordCorpus(NamedTuple):
    """Training sentences, with an id for each word and tag, end to end."""

    sentences: list[list[Any]]
    lengths: NDArray[np.int64]
    vocabulary: Strings
    words: Ids
    gold: Gold
    tags: Ids
    """The label that each token counts for. One with -1, such as one with no single label, is left out."""

    @classmethod
    def read(cls, sentences: Iterable[Tokens], tags: Tags, scheme: str | None, *, mend: bool) -> "WordCorpus":
        """Sentences whose tags decide the labels. A row of tags may be None, for an unlabelled sentence."""
        vocabulary, listed, rows = Strings(), as_sentences(sentences), as_list(tags, "tags")
        batch = WordBatch([vocabulary], grow=True).read(listed)
        lengths = batch.lengths
        gold = read_gold(_by_token(rows, lengths), lengths, scheme=scheme, mend=mend)
        return cls(listed, lengths, vocabulary, batch.words, gold, gold.sets.ids)

    @classmethod
    def read_for(
        cls,
        labels: Labels,
        scheme: str | None,
        known: Strings,
        sentences: Iterable[Tokens],
        tags: Tags | None,
    ) -> "WordCorpus":
        """Sentences for a model that has its labels. Its `known` words keep their ids. A word may be None."""
        vocabulary, listed = known.take(np.arange(len(known))), as_sentences(sentences)
        batch = WordBatch([vocabulary], grow=True, unobserved=True).read(listed)
        if not batch.n_tokens:
            raise ValueError("there is nothing to train on: no sentence has a token")
        if tags is None:
            sets = labels.sets([None], np.zeros(batch.n_tokens, np.int32))
        elif len(rows := as_list(tags, "tags")) == len(listed):
            checked = read_tags(_by_token(rows, batch.lengths), batch.lengths.tolist(), partial=True)
            sets = read_allowed(checked, listed, labels, 0)
        else:
            raise ValueError(f"there are {len(listed)} sentences, but {len(rows)} rows of tags")
        return cls(listed, batch.lengths, vocabulary, batch.words, Gold(labels, scheme, sets), sets.ids)

    def select(self, chosen: NDArray[np.bool_]) -> "WordCorpus":
        """The chosen sentences, with the same ids."""
        tokens = chosen.repeat(self.lengths)
        return WordCorpus(
            [self.sentences[i] for i in np.flatnonzero(chosen).tolist()],
            self.lengths[chosen],
            self.vocabulary,
            self.words[tokens],
            self.gold._replace(sets=self.gold.sets.take(tokens)),
            self.tags[tokens],
        )

    @property
    def n_labels(self) -> int:
        return len(self.gold.labels)

    def punctuation(self) -> Punctuation:
        return Punctuation.learn(self.vocabulary, self.words, self.lengths)

    @property
    def firsts(self) -> NDArray[np.int64]:
        """The first token of each sentence that has one."""
        starts: NDArray[np.int64] = self.lengths.cumsum() - self.lengths
        return starts[self.lengths > 0]

    def word_counts(self) -> SparseMatrix:
        """How often each word has each tag."""
        return count_pairs(self.words, self.tags, len(self.vocabulary), self.n_labels)

    def transition_counts(self) -> Scores:
        """How often each tag (a row) is followed by each (a column). The last row counts the first tags."""
        K = self.n_labels
        # Row and column 0 collect the transitions from and to a token that is left out.
        cells = (self.before(self.tags, K) + 1) * (K + 1) + self.tags + 1
        return (
            np.bincount(cells, minlength=(K + 2) * (K + 1)).reshape(K + 2, K + 1)[1:, 1:].astype(np.float64)
        )

    def before(self, ids: Ids, edge: int) -> Ids:
        """Given an id for each token, that of the token before each, or `edge` at the start of a sentence."""
        shifted = np.roll(ids, 1)
        shifted[self.firsts] = edge
        return shifted

    def after(self, ids: Ids, edge: int) -> Ids:
        """Given an id for each token, that of the token after each, or `edge` at the end of a sentence."""
        shifted = np.roll(ids, -1)
        shifted[self.firsts - 1] = edge
        return shifted


def _by_token(rows: list[Any], lengths: NDArray[np.int64]) -> list[Any]:
    """Rows of tags, where a row of None becomes a None for each token."""
    if len(rows) != len(lengths) or type(None) not in set(map(type, rows)):
        return rows
    return [[None] * n if row is None else row for row, n in zip(rows, lengths.tolist(), strict=True)]


def dev_record(model: AnyModel, dev: Tagged | None) -> PassRecord:
    """The model's scores on `dev`, as a record of `history_` has them."""
    return {} if dev is None else model.labels.score(dev[1], model.predict(dev[0]), model.scheme).record()


def reusable(dev: Tagged) -> Tagged:
    """Dev data as lists, which can be scored more than once."""
    sentences = as_sentences(dev[0])
    return sentences, read_tags(dev[1], list(map(len, sentences)), partial=True)
