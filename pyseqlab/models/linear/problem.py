"""What a trainer of the linear model is given, and how it measures itself on dev data."""

from collections.abc import Iterable
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

from pyseqlab.decoder import Decoder
from pyseqlab.features._batch import FeatureBatch
from pyseqlab.metrics import Tally, span_f1, tally
from pyseqlab.models.gold import Gold, read_tags
from pyseqlab.models.linear._feature_scorer import FeatureScorer, Parts
from pyseqlab.models.tagger import Table
from pyseqlab.models.weights import Weights
from pyseqlab.spans import span_constraints


class Solution(NamedTuple):
    weights: Weights
    transitions: Table


class Problem(NamedTuple):
    batch: FeatureBatch
    gold: Gold
    n_features: int
    parts: Parts
    start: Solution | None
    """What an earlier fit learned, in today's feature and label ids."""
    dev: "DevSet | None"
    of_words: bool
    """Whether the features come from templates, so that every value is 1."""


class DevSet:
    """Held-out sentences as feature ids. `features` lists the few whose weights matter to them."""

    def __init__(
        self, batch: FeatureBatch, tags: Iterable[Iterable[str]], n_features: int, gold: Gold, parts: Parts
    ) -> None:
        self._batch, self._gold, self._parts = batch, gold, parts
        self._tags = read_tags(tags, batch.lengths.tolist())
        self.features = batch.compact(n_features)

    def measure(self, solution: Solution, *, greedy: bool = False) -> tuple[Tally, float | None]:
        """(tokens right, span F1 where it applies) under weights that have a row for each of `features`."""
        labels, scheme, _ = self._gold
        forbidden, start, end = span_constraints(labels, scheme) if scheme else (0, None, None)
        decoder = Decoder(solution.transitions + forbidden, start=start, end=end)
        path = FeatureScorer(solution.weights, self._parts).decode(self._batch, decoder.transitions, greedy)
        names = list(map(labels.__getitem__, path.tolist()))
        predicted = [names[i:j] for i, j in pairwise(accumulate(chain([0], map(len, self._tags))))]
        return tally(self._tags, predicted), span_f1(self._tags, predicted, scheme=scheme) if scheme else None
