"""Taggers whose scores give a distribution over the taggings of a sentence."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from pyseqlab.errors import NoPathError
from pyseqlab.features._batch import as_list
from pyseqlab.models.gold import read_tags
from pyseqlab.models.tagger import Choices, Table, Tagger, Tokens


class ProbabilisticTagger(Tagger):
    """Given a sentence, the probability of a tagging is proportional to exp(score)."""

    def predict_marginals(
        self,
        sentences: Iterable[Tokens],
        *,
        allowed: Iterable[Choices | None] | None = None,
        n_jobs: int | None = 1,
    ) -> list[Table]:
        """A (T, K) array per sentence of each label's probability at each token, in `labels_` order."""

        def work(part: list[Any], choices: list[Any] | None, first: int) -> list[Table]:
            tables: list[Table] = []
            while len(tables) < len(part):
                emissions, starts = self._labeller.block_emissions(part, choices, len(tables), first)
                try:
                    marginals = self._decoder.marginals_batch(emissions, np.diff(starts))
                except NoPathError as error:
                    raise NoPathError(error.position, first + len(tables) + (error.sequence or 0)) from None
                tables += [marginals[start:stop] for start, stop in pairwise(starts)]
            return tables

        return self._in_parts(work, sentences, allowed, n_jobs)

    def conditional_log_probability(self, tokens: Tokens, tags: Iterable[str]) -> float:
        """log P(tags | tokens). It is -inf for a tagging that the model forbids."""
        tokens = as_list(tokens, "tokens")
        return min(self._tagging_score(tokens, tags) - self._ask(self._decoder.log_partition, tokens), 0.0)

    def _tagging_score(self, tokens: list[Any], tags: Iterable[str]) -> float:
        self._check_fitted()
        [tags] = read_tags([tags], [len(tokens)])
        try:
            return self._ask(self._decoder.viterbi, tokens, tags)[1]
        except NoPathError:
            return -np.inf
