"""Taggers that learn by counting, in one pass."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import WordBatch, as_list
from pyseqlab.metrics import span_f1, tally
from pyseqlab.models._counts import count_pairs
from pyseqlab.models.estimator import OnPass, Record
from pyseqlab.models.gold import Gold, read_gold, read_tags
from pyseqlab.models.tagger import Table, Tagged, Tagger, Tokens, check_dev
from pyseqlab.models.weights import Weights
from pyseqlab.text._strings import Strings

Counting = TypeVar("Counting", bound="CountingTagger")


class Corpus(NamedTuple):
    """Training sentences as ids, end to end."""

    vocabulary: Strings
    words: NDArray[np.int32]
    gold: Gold
    firsts: NDArray[np.int64]
    """The first token of each sentence that has one."""

    @classmethod
    def read(
        cls, sentences: Iterable[Tokens], tags: Iterable[Iterable[str]], scheme: str | None, *, mend: bool
    ) -> "Corpus":
        vocabulary = Strings()
        batch = WordBatch([vocabulary], grow=True).read(as_list(sentences, "sentences"))
        lengths = batch.lengths
        gold = read_gold(tags, lengths, scheme=scheme, mend=mend)
        return cls(vocabulary, batch.words, gold, (lengths.cumsum() - lengths)[lengths > 0])

    def word_counts(self) -> Weights:
        """How often each word has each tag. A word's tags stand in the order that it first had them."""
        return count_pairs(self.words, self.gold.ids, len(self.vocabulary), len(self.gold.labels))

    def tag_frequencies(self) -> Table:
        return np.bincount(self.gold.ids) / len(self.gold.ids)

    def step_counts(self, neighbours: NDArray[np.int32]) -> NDArray[np.int64]:
        """How often each tag (a column) has each neighbouring tag (a row). Row K is the sentence's edge."""
        K = len(self.gold.labels)
        return np.bincount(neighbours * K + self.gold.ids, minlength=(K + 1) * K).reshape(K + 1, K)

    def before(self, ids: NDArray[np.int32], edge: int) -> NDArray[np.int32]:
        """Given an id per token, that of the token before each, or `edge` at the start of a sentence."""
        shifted = np.concatenate([ids[-1:], ids[:-1]])
        shifted[self.firsts] = edge
        return shifted

    def after(self, ids: NDArray[np.int32], edge: int) -> NDArray[np.int32]:
        shifted = np.concatenate([ids[1:], ids[:1]])
        shifted[self.firsts - 1] = edge
        return shifted


def read_dev(dev: Tagged) -> tuple[list[list[str]], list[list[str]]]:
    """Held-out sentences and tags as lists, which can be read more than once."""
    check_dev(dev)
    sentences = [as_list(tokens, f"sentence {i}") for i, tokens in enumerate(as_list(dev[0], "sentences"))]
    return sentences, read_tags(dev[1], [len(tokens) for tokens in sentences])


class CountingTagger(Tagger):
    """A subclass supplies `_learn`, and sets `_vocabulary` there and in `_restore`."""

    _vocabulary: Strings

    def _learn(self, sentences: Iterable[Tokens], tags: Iterable[Iterable[str]]) -> None:
        raise NotImplementedError

    def fit(
        self: Counting,
        sentences: Iterable[Tokens],
        tags: Iterable[Iterable[str]],
        *,
        dev: Tagged | None = None,
        on_pass: OnPass | None = None,
    ) -> Counting:
        """Learn from scratch. The one pass is scored on `dev`, put in `history_` and given to `on_pass`."""
        draft = self._unfitted()
        draft._learn(sentences, tags)
        return self._become(draft, dev, on_pass)

    def _unfitted(self: Counting) -> Counting:
        """A twin to train, so that an error or Ctrl-C leaves this tagger as it was."""
        return type(self)(**self.get_params())

    def _become(self: Counting, draft: Counting, dev: Tagged | None, on_pass: OnPass | None) -> Counting:
        record: Record = {"pass": 1}
        if dev is not None:
            sentences, gold = read_dev(dev)
            predicted = draft.predict(sentences)
            record["dev"] = tally(gold, predicted)
            if draft.scheme_:
                record["dev_f1"] = span_f1(gold, predicted, scheme=draft.scheme_)
        if on_pass:
            on_pass(record)
        vars(self).update(vars(draft), history_=[record], metadata_=vars(self).get("metadata_", {}))
        return self

    def known(self, tokens: Tokens) -> list[bool]:
        self._check_fitted()
        return list((WordBatch([self._vocabulary], unobserved=True).read([tokens]).words >= 0).tolist())
