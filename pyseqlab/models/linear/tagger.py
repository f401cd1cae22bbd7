"""What the perceptron and the CRF share: everything but the way to find the weights."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from pyseqlab.features.knowledge import given_lexicons, lexicon_settings
from pyseqlab.features.templates import PREVIOUS
from pyseqlab.features.words import WordFeatures
from pyseqlab.models.estimator import OnPass
from pyseqlab.models.fitted import Scores, Tagged, Tags, Tokens
from pyseqlab.models.labels import Label, read_tags
from pyseqlab.models.linear.emissions import LinearEmissions
from pyseqlab.models.linear.imported import model_from_weights
from pyseqlab.models.linear.perceptron_trainer import is_refined
from pyseqlab.models.linear.problem import (
    Clusters,
    LinearModel,
    Recipe,
    VectorSource,
    WordLists,
    transitions_of,
)
from pyseqlab.models.tagger import Tagger

AnyLinear = TypeVar("AnyLinear", bound="LinearTagger")


class LinearTagger(Tagger):
    """A tagger with a weight for each (feature, label) and each pair of labels."""

    _emission_kinds = (LinearEmissions,)
    _model: LinearModel

    features: str | Iterable[str]
    refine: bool | None
    labels: Iterable[Label] | None
    clusters: Clusters | None
    word_lists: WordLists | None
    vectors: VectorSource | None
    scheme: str | None

    def _learn(
        self,
        sentences: Iterable[Tokens],
        tags: Tags,
        dev: Tagged | None,
        report: OnPass,
        *,
        old: LinearModel | None = None,
    ) -> LinearModel:
        """Check the settings, read the data into a `Problem`, and train. With `old`, build on that model."""
        raise NotImplementedError

    def _recipe(self) -> Recipe:
        return Recipe(self.features, self.labels, self.scheme, self.clusters, self.word_lists, self.vectors)

    def partial_fit(
        self: AnyLinear,
        sentences: Iterable[Tokens],
        tags: Tags,
        *,
        dev: Tagged | None = None,
        on_pass: OnPass | None = None,
    ) -> AnyLinear:
        """Like `fit`, but build on what was learned. The sentences may bring new words and new labels."""
        old = self._model if self.__sklearn_is_fitted__() else None
        history = self._start_fit(dev, on_pass, resume=bool(old))
        return self._finish_fit(self._learn(sentences, tags, dev, history.report, old=old), history)

    @classmethod
    def from_weights(
        cls: type[AnyLinear], weights: Mapping[tuple[str, Label], float], **settings: Any
    ) -> AnyLinear:
        """A tagger of words with hand-set weights, keyed as `weights()` keys them. Any other weight is 0."""
        tagger = cls(**settings)
        lexicons = given_lexicons(tagger.clusters, tagger.word_lists, tagger.vectors)
        scheme = None if tagger.scheme == "auto" else tagger.scheme
        return cls._holding(model_from_weights(weights, tagger.labels, lexicons, scheme), **settings)

    @property
    def refined(self) -> bool:
        """Whether training on words goes beyond the textbook's algorithm."""
        return is_refined(self)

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
        return transitions_of(self._model)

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
        """The feature counts of a tagging, keyed as `weights()` is. Their dot product is its score."""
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
