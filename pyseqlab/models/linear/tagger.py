"""What the perceptron and the CRF share: all but the function that finds the weights."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from pyseqlab.features import templates
from pyseqlab.features.hand_made import HandMadeFeatures, is_hand_made, typical_token
from pyseqlab.features.knowledge import given_lexicons, lexicon_settings
from pyseqlab.features.names import PREVIOUS
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.features.words import WordFeatures
from pyseqlab.models.estimator import OnPass
from pyseqlab.models.fitted import FittedModel, Scores, Tokens
from pyseqlab.models.gold import read_gold
from pyseqlab.models.labels import Label, read_tags
from pyseqlab.models.linear.emissions import Features, LinearEmissions
from pyseqlab.models.linear.imported import model_from_weights
from pyseqlab.models.linear.label_parts import LabelParts
from pyseqlab.models.linear.problem import Problem, Solution, feature_batch, solve
from pyseqlab.models.tagger import Tagged, Tagger, Tags
from pyseqlab.spans import is_span_label
from pyseqlab.storage.atomic import Path
from pyseqlab.storage.model_file import Archive

Clusters = Path | Mapping[str, str]
WordLists = Mapping[str, Path | Iterable[str]]
Vectors = Path | tuple[Iterable[str], ArrayLike]
LinearModel = FittedModel[LinearEmissions]
Trainer = Callable[[Problem, OnPass], Solution]
Linear = TypeVar("Linear", bound="LinearTagger")


class LinearTagger(Tagger):
    """A weight for each (feature, label) and each pair of labels. A subclass supplies `_trainer`."""

    _emission_kinds = (LinearEmissions,)
    _model: LinearModel

    features: str | Iterable[str]
    labels: Iterable[Label] | None
    clusters: Clusters | None
    word_lists: WordLists | None
    vectors: Vectors | None
    scheme: str | None

    def _trainer(self) -> Trainer:
        """Check the settings, and give the function that finds the weights."""
        raise NotImplementedError

    def _learn(
        self,
        sentences: Iterable[Tokens],
        tags: Tags,
        dev: Tagged | None,
        report: OnPass,
        old: LinearModel | None = None,
    ) -> LinearModel:
        """Read the data into a problem, solve it and keep the features that got weights. Build on `old`."""
        train = self._trainer()
        token, sentences = typical_token(sentences)
        groups, features = (
            (old.emissions.groups, _copy(old.emissions.features)) if old else self._features(token)
        )
        read: Any = features.reader(grow=True).read(sentences)
        if not old and isinstance(features, WordFeatures):
            features = features.with_numeric_columns(read, self.features)
        constrained = not old or not old.scheme or old.constrained
        scheme = old.scheme if old and _settles_scheme(old) else self.scheme
        gold = read_gold(
            tags,
            read.lengths,
            scheme=scheme if constrained else None,
            labels=self.labels,
            learned=old.labels if old else (),
        )
        if old:
            parts = old.emissions.parts.extended(gold.labels)
        else:
            parts = (
                LabelParts.find(gold.labels, gold.scheme)
                if "label-parts" in groups
                else LabelParts(gold.labels)
            )
        batch = feature_batch(features, read, gold)
        start = _renumbered(old, features, parts) if old else None
        weights, transitions, experience = solve(
            lambda problem: train(problem, report), features, batch, gold, parts.compile(), start, dev
        )
        del batch, read  # The scorer that is made next needs as much memory again.
        emissions = LinearEmissions(features, groups, parts, weights)
        return FittedModel(
            gold.labels,
            emissions,
            transitions,
            scheme=gold.scheme if constrained else scheme,
            constrained=constrained,
            experience=experience,
        )

    def _features(self, token: Any) -> tuple[list[str], Features]:
        """The chosen groups, and empty tables of features for tokens like this one."""
        if is_hand_made(token):
            names = {self.features} if isinstance(self.features, str) else set(self.features)
            if (
                self.clusters
                or self.word_lists
                or self.vectors
                or names - {"default", "basic", "label-parts"}
            ):
                raise ValueError(
                    "the tokens are hand-made features, so there are no words for templates, clusters, "
                    "word lists or vectors to read; leave those settings out, or give words (str) or columns "
                    "(tuples)"
                )
            return ["label-parts"] if names - {"basic"} else [], HandMadeFeatures()
        n_columns = len(token) if isinstance(token, tuple) else 0
        lexicons = given_lexicons(self.clusters, self.word_lists, self.vectors)
        groups, chosen = templates.select(self.features, n_columns, lexicons)
        return groups, WordFeatures(chosen, n_columns, lexicons)

    def partial_fit(
        self: Linear,
        sentences: Iterable[Tokens],
        tags: Tags,
        *,
        dev: Tagged | None = None,
        on_pass: OnPass | None = None,
    ) -> Linear:
        """Like `fit`, but build on what was learned. The sentences may bring new words and new labels."""
        old = self._model if self.__sklearn_is_fitted__() else None
        return self._fit(
            lambda report: self._learn(sentences, tags, dev, report, old), dev, on_pass, resume=bool(old)
        )

    @classmethod
    def from_weights(
        cls: type[Linear], weights: Mapping[tuple[str, Label], float], **settings: Any
    ) -> Linear:
        """A tagger of words with hand-set weights, keyed as `weights()` keys them. Any other weight is 0."""
        tagger = cls(**settings)
        lexicons = given_lexicons(tagger.clusters, tagger.word_lists, tagger.vectors)
        scheme = None if tagger.scheme == "auto" else tagger.scheme
        return cls._holding(model_from_weights(weights, tagger.labels, lexicons, scheme), **settings)

    @property
    def feature_groups_(self) -> list[str]:
        """The names of the feature groups that the model uses."""
        return list(self._model.emissions.groups)

    @property
    def n_columns_(self) -> int:
        return max(self._model.emissions.features.n_columns, 1)

    @property
    def transitions_(self) -> Scores:
        """The K x K transition weights, read-only and without the span constraints."""
        return _transitions(self._model)

    def weights(self) -> dict[tuple[str, Label], float]:
        """Every weight that is not 0, by (feature, label). A part that labels share counts as a label."""
        emissions, labels, transitions = self._model.emissions, self.labels_, self.transitions_
        weights = emissions.weights.by_name(emissions.features.names, emissions.parts.columns)
        for i, j in np.argwhere(transitions).tolist():
            weights[f"{PREVIOUS}{labels[i]}", labels[j]] = float(transitions[i, j])
        return weights

    def token_features(self, tokens: Tokens) -> list[dict[str, float]]:
        """The features of each token by name, with their values, whether or not they have weights."""
        return self._model.emissions.features.describe(tokens)

    def feature_vector(self, tokens: Tokens, tags: Iterable[Label]) -> dict[tuple[str, Label], float]:
        """f(x, y), keyed as `weights()` is. Their dot product is the tagging's score."""
        features = self.token_features(tokens)
        [tags] = read_tags([tags], [len(features)])
        vector: dict[tuple[str, Label], float] = dict(
            Counter((f"{PREVIOUS}{a}", b) for a, b in pairwise(tags))
        )
        for token, tag in zip(features, tags, strict=True):
            for column in self._model.emissions.parts.columns_of(tag):
                for name, value in token.items():
                    vector[name, column] = vector.get((name, column), 0) + value
        return vector

    def feature_scores(self, tokens: Tokens, position: int) -> dict[str, Scores]:
        """What each feature of one token adds to the score of each label."""
        return self._model.emissions.feature_scores(tokens, position)

    def _settings_in_model(self) -> dict[str, Any]:
        features = self._model.emissions.features
        return lexicon_settings(features.lexicons if isinstance(features, WordFeatures) else {})


def _transitions(model: LinearModel) -> Scores:
    return np.zeros((len(model.labels),) * 2) if model.transitions is None else model.transitions


def _settles_scheme(model: LinearModel) -> bool:
    """Sentences that were all O leave the scheme open."""
    return bool(model.scheme) or not {"O", "o"} & {*model.labels} or not all(map(is_span_label, model.labels))


def _renumbered(old: LinearModel, features: Features, parts: LabelParts) -> Solution:
    """A model's weights, for tables of features and labels that have grown."""
    weights, old_transitions = old.emissions.weights, _transitions(old)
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
