"""Training data for the taggers that learn by counting."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import WordBatch, as_list
from pyseqlab.features._counts import count_pairs
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.estimator import Record
from pyseqlab.models.fitted import AnyModel, Scores, Tokens
from pyseqlab.models.gold import Gold, mark, read_gold
from pyseqlab.models.tagger import Tagged, Tags
from pyseqlab.text._strings import Strings


class Corpus(NamedTuple):
    """Training sentences as ids, end to end."""

    vocabulary: Strings
    words: NDArray[np.int32]
    gold: Gold
    firsts: NDArray[np.int64]
    """The first token of each sentence that has one."""

    @classmethod
    def read(cls, sentences: Iterable[Tokens], tags: Tags, scheme: str | None, *, mend: bool) -> "Corpus":
        vocabulary = Strings()
        batch = WordBatch([vocabulary], grow=True).read(as_list(sentences, "sentences"))
        lengths = batch.lengths
        gold = read_gold(tags, lengths, scheme=scheme, mend=mend)
        return cls(vocabulary, batch.words, gold, (lengths.cumsum() - lengths)[lengths > 0])

    def word_counts(self) -> SparseMatrix:
        """How often each word has each tag."""
        return count_pairs(self.words, self.gold.sets.ids, len(self.vocabulary), len(self.gold.labels))

    def tag_frequencies(self) -> Scores:
        return np.bincount(self.gold.sets.ids) / len(self.gold.sets.ids)

    def step_counts(self, neighbours: NDArray[np.int32]) -> Scores:
        """How often each tag (a column) has each neighbouring tag (a row). Row K is the sentence's edge."""
        K = len(self.gold.labels)
        return count_pairs(neighbours, self.gold.sets.ids, K + 1, K).to_dense(K)

    def before(self, ids: NDArray[np.int32], edge: int) -> NDArray[np.int32]:
        """Given an id per token, that of the token before each, or `edge` at the start of a sentence."""
        shifted = np.concatenate([ids[-1:], ids[:-1]])
        shifted[self.firsts] = edge
        return shifted

    def after(self, ids: NDArray[np.int32], edge: int) -> NDArray[np.int32]:
        shifted = np.concatenate([ids[1:], ids[:1]])
        shifted[self.firsts - 1] = edge
        return shifted


def one_pass(model: AnyModel, dev: Tagged | None) -> Record:
    """The record of a model that was trained in one pass."""
    return {} if dev is None else mark(dev[1], model.predict(dev[0]), model.labels, model.scheme).record()
