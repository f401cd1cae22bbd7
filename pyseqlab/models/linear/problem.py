"""The way from sentences and tags to a fitted linear model, whichever trainer finds the weights.

problem = Problem(recipe, sentences, tags)    # Features and labels become ids.
solution = train_perceptron(problem)          # This, or train_crf, finds the weights.
model = problem.model(solution)
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab.decoder import Decoder
from pyseqlab.features import templates
from pyseqlab.features.hand_made import HandMadeFeatures, is_hand_made, typical_token
from pyseqlab.features.knowledge import given_lexicons
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.features.words import WordFeatures
from pyseqlab.metrics import TagScores
from pyseqlab.models._labeller import Labeller
from pyseqlab.models.checks import as_sentences
from pyseqlab.models.examples import segment_starts, with_other_cases
from pyseqlab.models.fitted import FittedModel, Scores, Tagged, Tags, Tokens, constraints
from pyseqlab.models.gold import Gold, read_gold
from pyseqlab.models.labels import Label, read_tags
from pyseqlab.models.linear._feature_scorer import FeatureScorer
from pyseqlab.models.linear.emissions import Features, LinearEmissions
from pyseqlab.models.linear.label_parts import LabelParts
from pyseqlab.spans import is_span_label, roles_and_types
from pyseqlab.storage.atomic import PathLike
from pyseqlab.storage.model_file import Archive
from pyseqlab.text.punctuation import Punctuation, find_stops

Clusters = PathLike | Mapping[str, str]
WordLists = Mapping[str, PathLike | Iterable[str]]
VectorSource = PathLike | tuple[Iterable[str], ArrayLike]
LinearModel = FittedModel[LinearEmissions]

LARGEST_RECALL_COST = 5
"""However rare the spans are, the recall cost that is chosen for them stays within this."""


class Recipe(NamedTuple):
    """The settings that say what a linear model reads and predicts. `PerceptronTagger` explains them."""

    features: str | Iterable[str]
    labels: Iterable[Label] | None = None
    scheme: str | None = None
    clusters: Clusters | None = None
    word_lists: WordLists | None = None
    vectors: VectorSource | None = None
    column_templates: Sequence[str] = ()
    """If there are any, these templates read the columns after the word, and `features` only the word."""
    cased_columns: Sequence[int] = ()
    """These columns, from 0, are also learned in other cases: always, if there are `column_templates`, and
    otherwise where the labels mark entities."""

    def empty_features(self, token: Any) -> tuple[list[str], Features]:
        """Return the chosen groups, and empty tables of features for tokens like this one."""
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


class Solution(NamedTuple):
    """What a trainer finds: a row of weights for each feature, the transitions, and how much data it saw."""

    weights: SparseMatrix
    transitions: Scores
    n_trained: int


class Problem:
    """Training data as ids. With `old`, it builds on that model, whose weights it has as `start`.

    A trainer reads `batch`, `gold` and `parts`. It sees only the `n_features` features that occur, numbered
    in order of appearance. So those that occur together lie together in memory, and building on a large model
    costs no more than the new sentences do. With `dev`, `dev_features` lists the ones that occur there.
    """

    gold: Gold
    label_parts: LabelParts
    _present: NDArray[np.int64]

    def __init__(
        self,
        recipe: Recipe,
        sentences: Iterable[Tokens],
        tags: Tags,
        *,
        dev: Tagged | None = None,
        old: LinearModel | None = None,
    ) -> None:
        token, sentences = typical_token(sentences)
        self._groups, features = (
            (old.emissions.groups, _copy(old.emissions.features)) if old else recipe.empty_features(token)
        )
        if recases := recipe.cased_columns and not old and isinstance(features, WordFeatures):
            sentences = as_sentences(sentences)
        read: Any = features.reader(grow=True).read(sentences)
        self._old, self._punctuation = old, old.punctuation if old else Punctuation()
        if not old and isinstance(features, WordFeatures):
            if not recipe.column_templates:
                features = features.with_numeric_columns(read, recipe.features)
            if features.kind == "words":
                self._punctuation = Punctuation.learn(features.vocabulary, read.words, read.lengths)
        self._features, self.of_words = features, isinstance(features, WordFeatures)
        self._read_labels(recipe, tags, read.lengths)
        self.is_recased = bool(recases and (recipe.column_templates or self.recall_cost()[1]))
        if self.is_recased:
            sentences, self.gold = with_other_cases(as_sentences(sentences), self.gold, recipe.cased_columns)
            read = features.reader(grow=True).read(sentences)
        if isinstance(features, WordFeatures) and features.unlearned:
            # Ambiguity classes are learned on folds of sentences, which a few long ones would leave empty.
            is_stop = np.isin(read.words, find_stops(features.vocabulary))
            read.split(segment_starts(read.lengths, self.gold, np.roll(is_stop, 1)))
        self.batch = features.learn(read, self.gold.sets.ids, self.gold.labels.names)
        self._number_features(dev)
        self._learned = learned = old and _renumbered(old, features, self.label_parts)
        self.start = learned and learned._replace(weights=learned.weights.take(self._present))

    def _read_labels(self, recipe: Recipe, tags: Tags, lengths: NDArray[np.int64]) -> None:
        """Number the tags and find the labels' parts. An earlier model keeps its scheme and its parts."""
        old = self._old
        self._constrained = not old or not old.scheme or old.constrained
        scheme = old.scheme if old and _settles_scheme(old) else recipe.scheme
        self.gold = gold = read_gold(
            tags,
            lengths,
            scheme=scheme if self._constrained else None,
            labels=recipe.labels,
            learned=old.labels if old else (),
        )
        self._scheme = gold.scheme if self._constrained else scheme
        if old:
            self.label_parts = old.emissions.parts.extended(gold.labels)
        elif "label-parts" in self._groups:
            self.label_parts = LabelParts.find(gold.labels, gold.scheme)
        else:
            self.label_parts = LabelParts(gold.labels)
        self.parts = self.label_parts.compile()

    def _number_features(self, dev: Tagged | None) -> None:
        """Renumber the batch. `_present` leads from the new ids to the model's, and `_rows` leads back."""
        n_all = sum(self._features.sizes())
        present, in_dev = self.batch.compact(n_all), np.empty(0, np.int64)
        self.has_dev = dev is not None
        if dev is not None:
            self._dev_batch = self._features.encode(dev[0])
            self._dev_tags = read_tags(dev[1], self._dev_batch.lengths.tolist(), partial=True)
            in_dev = self._dev_batch.compact(n_all)
            present = np.concatenate([present, np.setdiff1d(in_dev, present, assume_unique=True)])
        # The features that do not occur come last.
        self._absent = np.flatnonzero(np.bincount(present, minlength=n_all) == 0)
        self._rows = np.empty(n_all, np.int64)
        self._rows[np.concatenate([present, self._absent])] = np.arange(n_all)
        self._present, self.n_features, self.dev_features = present, len(present), self._rows[in_dev]

    def whole_words(self) -> NDArray[np.bool_]:
        """Say of each feature whether it is a token's own word. The tokens must be words."""
        assert isinstance(self._features, WordFeatures)
        own, families = (templates.parse("word"), templates.parse("lower")), self._features.families.items()
        masks = [[family in own and shift == 0 for shift in shifts] for family, shifts in families]
        return np.concatenate(list(map(np.resize, masks, self._features.sizes())))[self._present]

    def recall_cost(self, visits: NDArray[np.int64] | None = None) -> tuple[int | None, float]:
        """Return the id of the label O, if there is one, and by how much more it should lose inside a span.

        Where spans are rare, a learner that weighs all mistakes alike gets its training spans right by their
        words, and misses most new ones. The cost forces it to use the context too. It is the log2 of the odds
        of O, where token t counts `visits[t]` times.
        """
        roles = roles_and_types(self.gold.labels.names) if self.gold.scheme else []
        if ("O", "") not in roles:
            return None, 0
        outside = roles.index(("O", ""))
        counts = np.bincount(self.gold.sets.ids + 1, visits, len(roles) + 1)[1:]
        odds = (counts[outside] + 1) / (counts.sum() - counts[outside] + 1)
        return outside, float(np.clip(np.log2(odds), 0, LARGEST_RECALL_COST))

    def score_dev(self, weights: SparseMatrix, transitions: Scores, *, greedy: bool = False) -> TagScores:
        """Score the dev sentences under weights that have a row for each of `dev_features`."""
        labels, scheme, _ = self.gold
        forbidden, start, end = constraints(labels, scheme)
        decoder = Decoder(transitions + forbidden, start=start, end=end)
        labeller = Labeller(FeatureScorer(weights, self.parts), decoder.transitions, labels)
        return labels.score(self._dev_tags, labeller.tag_batch(self._dev_batch, greedy), scheme)

    def model(self, solution: Solution) -> LinearModel:
        """Make the fitted model, which forgets the features that got no weight. This uses the problem up."""
        del self.batch  # The model's scorer needs as much memory again.
        weights = solution.weights
        if len(self._absent):  # A feature that did not occur keeps its old row, or gets an empty one.
            empty = SparseMatrix.from_counts(np.zeros_like(self._absent), [], [])
            rest = self._learned.weights.take(self._absent) if self._learned else empty
            weights = SparseMatrix.stacked([weights, rest])
        weights = weights.take(self._rows[self._features.prune(weights.counts[self._rows])])
        return FittedModel(
            self.gold.labels,
            LinearEmissions(self._features, self._groups, self.label_parts, weights.packed()),
            solution.transitions,
            scheme=self._scheme,
            constrained=self._constrained,
            n_trained=solution.n_trained + (self.start.n_trained if self.start else 0),
            segmenter=self._old.segmenter if self._old else None,
            lemmatiser=self._old.lemmatiser if self._old else None,
            punctuation=self._punctuation,
        )


def transitions_of(model: LinearModel) -> Scores:
    return np.zeros((len(model.labels),) * 2) if model.transitions is None else model.transitions


def _settles_scheme(model: LinearModel) -> bool:
    """Say whether a model's labels decide its scheme. Sentences that were all O leave it open."""
    return bool(model.scheme) or not {"O", "o"} & {*model.labels} or not all(map(is_span_label, model.labels))


def _renumbered(old: LinearModel, features: Features, parts: LabelParts) -> Solution:
    """Return an earlier model's weights, renumbered for tables of features and labels that have grown."""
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
    weights = SparseMatrix.from_counts(counts, columns[weights.columns], weights.values)
    return Solution(weights, transitions, n_trained)


def _copy(features: Features) -> Features:
    archive = Archive()
    features.store(archive)
    return features.restore(archive)
