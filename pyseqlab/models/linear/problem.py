"""A trainer of the linear model is a function from a `Problem` to a `Solution`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.decoder import Decoder
from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.features.templates import parse
from pyseqlab.features.words import WordFeatures
from pyseqlab.models._labeller import Labeller
from pyseqlab.models.fitted import Scores, Tagged, constraints
from pyseqlab.models.gold import Gold, Marks, mark
from pyseqlab.models.labels import read_tags
from pyseqlab.models.linear._feature_scorer import FeatureScorer, Parts
from pyseqlab.models.linear.emissions import Features
from pyseqlab.models.linear.pieces import STOPS, piece_starts


class Solution(NamedTuple):
    weights: SparseMatrix
    """A row for each feature."""
    transitions: Scores
    experience: int = 0
    """How much it was learned from: see `FittedModel`."""


class DevSet(NamedTuple):
    """Held-out sentences as feature ids, so that scoring them after each pass costs little."""

    batch: FeatureBatch
    tags: list[list[Any]]
    features: NDArray[np.int64]
    """The problem's id for each of the batch's features. No other weights matter to these sentences."""


class Problem(NamedTuple):
    batch: FeatureBatch
    gold: Gold
    n_features: int
    parts: Parts
    start: Solution | None
    """What an earlier fit learned, in this problem's feature and label ids."""
    dev: DevSet | None
    whole_words: NDArray[np.bool_] | None
    """Which features are a token's own word. None for hand-made features, where that is not known."""

    @property
    def of_words(self) -> bool:
        """Whether the features come from templates, so that every value is 1."""
        return self.whole_words is not None

    def mark_dev(self, weights: SparseMatrix, transitions: Scores, *, greedy: bool = False) -> Marks:
        """Score weights that have a row for each of `dev.features`."""
        assert self.dev
        labels, scheme, _ = self.gold
        forbidden, start, end = constraints(labels, scheme)
        decoder = Decoder(transitions + forbidden, start=start, end=end)
        labeller = Labeller(FeatureScorer(weights, self.parts), decoder.transitions, labels)
        return mark(self.dev.tags, labeller.tag_batch(self.dev.batch, greedy), labels, scheme)


def feature_batch(features: Features, read: Any, gold: Gold) -> FeatureBatch:
    """Give ids to the features of the training sentences, which `features.reader(grow=True)` has read."""
    if isinstance(features, WordFeatures) and features.unlearned:
        # Ambiguity classes are learned on folds of sentences, which a few long ones would leave empty.
        is_stop = np.isin(read.words, [features.vocabulary.find(stop) for stop in STOPS])
        read.split(piece_starts(read.lengths, gold, np.roll(is_stop, 1)))
    return features.learn(read, gold.sets.ids, gold.labels.names)


def _whole_words(features: WordFeatures) -> NDArray[np.bool_]:
    return np.concatenate(
        [
            np.resize([family in (parse("word"), parse("lower")) and shift == 0 for shift in shifts], size)
            for (family, shifts), size in zip(features.families.items(), features.sizes(), strict=True)
        ]
    )


def solve(
    train: Callable[[Problem], Solution],
    features: Features,
    batch: FeatureBatch,
    gold: Gold,
    parts: Parts,
    start: Solution | None,
    dev: Tagged | None,
) -> Solution:
    """Train, and make `features` forget those that got no weight. `start` has a row for every feature.

    The trainer sees only the features that occur, numbered in order of appearance. So those that occur
    together lie together in memory, and building on a large model costs no more than the new sentences do.
    """
    n_features = sum(features.sizes())
    present, dev_set = batch.compact(n_features), None
    if dev is not None:
        dev_batch = features.encode(dev[0])
        dev_features = dev_batch.compact(n_features)
        present = np.concatenate([present, np.setdiff1d(dev_features, present, assume_unique=True)])
    rows = np.full(n_features, -1)
    rows[present] = np.arange(len(present))
    if dev is not None:
        dev_set = DevSet(
            dev_batch, read_tags(dev[1], dev_batch.lengths.tolist(), partial=True), rows[dev_features]
        )
    known = start and start._replace(weights=start.weights.take(present))
    whole_words = _whole_words(features)[present] if isinstance(features, WordFeatures) else None
    found = train(Problem(batch, gold, len(present), parts, known, dev_set, whole_words))
    # A feature that did not occur keeps its old row, or gets an empty one. They follow the trained rows.
    absent = np.flatnonzero(rows < 0)
    kept = start.weights.take(absent) if start else SparseMatrix.from_counts(np.zeros_like(absent), [], [])
    rows[absent] = len(present) + np.arange(len(absent))
    weights = SparseMatrix.stacked([found.weights, kept]) if len(absent) else found.weights
    return found._replace(weights=weights.take(rows[features.prune(weights.counts[rows])]))
