"""A trainer of the linear model is a function from a `Problem` to a `Solution`."""

from typing import NamedTuple

from pyseqlab.decoder import Decoder
from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labeller import Labeller
from pyseqlab.models.fitted import Scores, constraints
from pyseqlab.models.gold import Gold, Marks, mark
from pyseqlab.models.labels import read_tags
from pyseqlab.models.linear._feature_scorer import FeatureScorer, Parts
from pyseqlab.models.tagger import Tags


class Solution(NamedTuple):
    weights: SparseMatrix
    transitions: Scores
    experience: int = 0
    """How much it was learned from: see `FittedModel`."""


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
    """Held-out sentences as feature ids, so that scoring them after each pass costs little.

    `features` lists the few features whose weights matter to them.
    """

    def __init__(self, batch: FeatureBatch, tags: Tags, n_features: int, gold: Gold, parts: Parts) -> None:
        self._batch, self._gold, self._parts = batch, gold, parts
        self._tags = read_tags(tags, batch.lengths.tolist(), partial=True)
        self.features = batch.compact(n_features)

    def mark(self, weights: SparseMatrix, transitions: Scores, *, greedy: bool = False) -> Marks:
        """Score weights that have a row for each of `features`."""
        labels, scheme, _ = self._gold
        forbidden, start, end = constraints(labels, scheme)
        decoder = Decoder(transitions + forbidden, start=start, end=end)
        labeller = Labeller(FeatureScorer(weights, self._parts), decoder.transitions, labels)
        return mark(self._tags, labeller.tag_batch(self._batch, greedy), labels, scheme)
