"""A trainer of the linear model is a function from a `Problem` to a `Solution`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab.decoder import Decoder
from pyseqlab.features import templates
from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.hand_made import HandMadeFeatures, is_hand_made, typical_token
from pyseqlab.features.knowledge import given_lexicons
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.features.templates import parse
from pyseqlab.features.words import WordFeatures
from pyseqlab.metrics import TagScores
from pyseqlab.models._labeller import Labeller
from pyseqlab.models.examples import STOPS, segment_starts
from pyseqlab.models.fitted import FittedModel, Scores, Tagged, Tags, Tokens, constraints
from pyseqlab.models.gold import Gold, read_gold
from pyseqlab.models.labels import Label, read_tags
from pyseqlab.models.linear._feature_scorer import FeatureScorer, Parts
from pyseqlab.models.linear.emissions import Features, LinearEmissions
from pyseqlab.models.linear.label_parts import LabelParts
from pyseqlab.spans import is_span_label, roles_and_types
from pyseqlab.storage.atomic import Path
from pyseqlab.storage.model_file import Archive
from pyseqlab.text.punctuation import Punctuation


class Solution(NamedTuple):
    weights: SparseMatrix
    """A row for each feature."""
    transitions: Scores
    n_trained: int = 0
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

    def score_dev(self, weights: SparseMatrix, transitions: Scores, *, greedy: bool = False) -> TagScores:
        """Score weights that have a row for each of `dev.features`."""
        assert self.dev
        labels, scheme, _ = self.gold
        forbidden, start, end = constraints(labels, scheme)
        decoder = Decoder(transitions + forbidden, start=start, end=end)
        labeller = Labeller(FeatureScorer(weights, self.parts), decoder.transitions, labels)
        return labels.score(self.dev.tags, labeller.tag_batch(self.dev.batch, greedy), scheme)


def feature_batch(features: Features, read: Any, gold: Gold) -> FeatureBatch:
    """Give ids to the features of the training sentences, which `features.reader(grow=True)` has read."""
    if isinstance(features, WordFeatures) and features.unlearned:
        # Ambiguity classes are learned on folds of sentences, which a few long ones would leave empty.
        is_stop = np.isin(read.words, [features.vocabulary.find(stop) for stop in STOPS])
        read.split(segment_starts(read.lengths, gold, np.roll(is_stop, 1)))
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


# From sentences and tags to a fitted linear model, whichever trainer finds the weights.

Clusters = Path | Mapping[str, str]
WordLists = Mapping[str, Path | Iterable[str]]
Vectors = Path | tuple[Iterable[str], ArrayLike]
LinearModel = FittedModel[LinearEmissions]


class Recipe(NamedTuple):
    """The settings that say what a linear model reads and predicts. `PerceptronTagger` explains them."""

    features: str | Iterable[str]
    labels: Iterable[Label] | None = None
    scheme: str | None = None
    clusters: Clusters | None = None
    word_lists: WordLists | None = None
    vectors: Vectors | None = None
    column_templates: Sequence[str] = ()
    """If given, these alone read the columns after the word, and `features` reads only the word."""

    def empty_features(self, token: Any) -> tuple[list[str], Features]:
        """The chosen groups, and empty tables of features for tokens like this one."""
        if is_hand_made(token):
            names = {self.features} if isinstance(self.features, str) else set(self.features)
            knowledge = self.clusters or self.word_lists or self.vectors
            if knowledge or names - {"default", "basic", "label-parts"}:
                raise ValueError(
                    "the tokens are hand-made features, so there are no words for templates, clusters, "
                    "word lists or vectors to read; leave those settings out, or give words (str) or columns "
                    "(tuples)"
                )
            return ["label-parts"] if names - {"basic"} else [], HandMadeFeatures()
        n_columns = len(token) if isinstance(token, tuple) else 0
        lexicons = given_lexicons(self.clusters, self.word_lists, self.vectors)
        groups, chosen = templates.select(self.features, 0 if self.column_templates else n_columns, lexicons)
        chosen += map(templates.parse, self.column_templates)
        return groups, WordFeatures(chosen, n_columns, lexicons)


def learn_linear(
    train: Callable[[Problem], Solution],
    recipe: Recipe,
    sentences: Iterable[Tokens],
    tags: Tags,
    dev: Tagged | None = None,
    old: LinearModel | None = None,
) -> LinearModel:
    """Read the data into a problem, solve it and keep the features that got weights. Build on `old`."""
    token, sentences = typical_token(sentences)
    groups, features = (
        (old.emissions.groups, _copy(old.emissions.features)) if old else recipe.empty_features(token)
    )
    read: Any = features.reader(grow=True).read(sentences)
    if not old and isinstance(features, WordFeatures) and not recipe.column_templates:
        features = features.with_numeric_columns(read, recipe.features)
    constrained = not old or not old.scheme or old.constrained
    scheme = old.scheme if old and _settles_scheme(old) else recipe.scheme
    gold = read_gold(
        tags,
        read.lengths,
        scheme=scheme if constrained else None,
        labels=recipe.labels,
        learned=old.labels if old else (),
    )
    if old:
        parts = old.emissions.parts.extended(gold.labels)
    elif "label-parts" in groups:
        parts = LabelParts.find(gold.labels, gold.scheme)
    else:
        parts = LabelParts(gold.labels)
    punctuation = old.punctuation if old else Punctuation()
    if not old and features.kind == "words" and isinstance(features, WordFeatures):
        punctuation = Punctuation.learn(features.vocabulary, read.words, read.lengths)
    batch = feature_batch(features, read, gold)
    start = _renumbered(old, features, parts) if old else None
    weights, transitions, n_trained = solve(train, features, batch, gold, parts.compile(), start, dev)
    del batch, read  # The scorer that is made next needs as much memory again.
    return FittedModel(
        gold.labels,
        LinearEmissions(features, groups, parts, weights.packed()),
        transitions,
        scheme=gold.scheme if constrained else scheme,
        constrained=constrained,
        n_trained=n_trained,
        segmenter=old.segmenter if old else None,
        punctuation=punctuation,
    )


def transitions_of(model: LinearModel) -> Scores:
    return np.zeros((len(model.labels),) * 2) if model.transitions is None else model.transitions


def _settles_scheme(model: LinearModel) -> bool:
    """Sentences that were all O leave the scheme open."""
    return bool(model.scheme) or not {"O", "o"} & {*model.labels} or not all(map(is_span_label, model.labels))


def _renumbered(old: LinearModel, features: Features, parts: LabelParts) -> Solution:
    """A model's weights, for tables of features and labels that have grown."""
    weights, old_transitions = old.emissions.weights, transitions_of(old)
    if not (np.isfinite(weights.values).all() and np.isfinite(old_transitions).all()):
        raise ValueError("partial_fit cannot build on a weight of -inf; use fit")
    index = {name: column for column, name in enumerate(parts.columns)}
    columns = np.array([index[name] for name in old.emissions.parts.columns])
    old_sizes, sizes = np.array(old.emissions.features.sizes()), np.array(features.sizes())
    counts = np.insert(weights.counts, old_sizes.cumsum().repeat(sizes - old_sizes), 0)
    labels = columns[: len(old.labels)]
    n_trained = old.n_trained or old.n_weights  # An imported model has about one weight for each token.
    transitions = np.zeros((len(parts.labels), len(parts.labels)))
    transitions[np.ix_(labels, labels)] = old_transitions
    return Solution(
        SparseMatrix.from_counts(counts, columns[weights.columns], weights.values),
        transitions,
        n_trained,
    )


def _copy(features: Features) -> Features:
    archive = Archive()
    features.store(archive)
    return features.restore(archive)


# The recall cost, which the perceptron adds to the score of O inside a span, and the CRF at its start.
#
# Where spans are rare, a learner that weighs all mistakes alike gets its training spans right by their words,
# and misses most of those that it has not seen. Making O lose by more there forces it to use the context too.

LARGEST = 5


def recall_cost_for(gold: Gold, visits: NDArray[np.int64]) -> tuple[int | None, float]:
    """The id of the label O, if there is one, and the log2 of its odds, from 0 to 5.

    Token t counts `visits[t]` times.
    """
    roles = roles_and_types(gold.labels.names) if gold.scheme else []
    if ("O", "") not in roles:
        return None, 0
    outside, counts = roles.index(("O", "")), np.bincount(gold.sets.ids + 1, visits, len(roles) + 1)[1:]
    odds = (counts[outside] + 1) / (counts.sum() - counts[outside] + 1)
    return outside, float(np.clip(np.log2(odds), 0, LARGEST))
