"""From sentences and tags to a fitted linear model, whichever trainer finds the weights."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pyseqlab.features import templates
from pyseqlab.features.hand_made import HandMadeFeatures, is_hand_made, typical_token
from pyseqlab.features.knowledge import given_lexicons
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.features.words import WordFeatures
from pyseqlab.models.fitted import FittedModel, Scores, Tagged, Tags, Tokens
from pyseqlab.models.gold import read_gold
from pyseqlab.models.labels import Label
from pyseqlab.models.linear.emissions import Features, LinearEmissions
from pyseqlab.models.linear.label_parts import LabelParts
from pyseqlab.models.linear.problem import Problem, Solution, feature_batch, solve
from pyseqlab.spans import is_span_label
from pyseqlab.storage.atomic import Path
from pyseqlab.storage.model_file import Archive
from pyseqlab.text.punctuation import Punctuation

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
    weights, transitions, experience = solve(train, features, batch, gold, parts.compile(), start, dev)
    del batch, read  # The scorer that is made next needs as much memory again.
    return FittedModel(
        gold.labels,
        LinearEmissions(features, groups, parts, weights.packed()),
        transitions,
        scheme=gold.scheme if constrained else scheme,
        constrained=constrained,
        experience=experience,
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
    experience = old.experience or old.n_weights  # An imported model has about one weight for each token.
    transitions = np.zeros((len(parts.labels), len(parts.labels)))
    transitions[np.ix_(labels, labels)] = old_transitions
    return Solution(
        SparseMatrix.from_counts(counts, columns[weights.columns], weights.values),
        transitions,
        experience,
    )


def _copy(features: Features) -> Features:
    archive = Archive()
    features.store(archive)
    return features.restore(archive)
