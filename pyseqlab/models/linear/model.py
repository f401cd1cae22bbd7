"""A fitted linear model: its weights, by id and by name, and their place in a model file."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from pyseqlab import limits
from pyseqlab.features.hand_made import HandMadeFeatures
from pyseqlab.features.words import WordFeatures
from pyseqlab.models.gold import read_tags
from pyseqlab.models.linear._feature_scorer import FeatureScorer
from pyseqlab.models.linear._word_scorer import WordScorer
from pyseqlab.models.linear.label_parts import LabelParts
from pyseqlab.models.linear.problem import Solution
from pyseqlab.models.tagger import Table, Tagger, Tokens
from pyseqlab.models.weights import Weights
from pyseqlab.storage.atomic import Path
from pyseqlab.storage.model_file import Archive

PREVIOUS = "<prev>="
"""A transition is named as the feature `<prev>=DET` of the label that follows."""

Clusters = Path | Mapping[str, str]
WordLists = Mapping[str, Path | Iterable[str]]
Features = WordFeatures | HandMadeFeatures


class LinearModel(Tagger):
    """A weight for each (feature, label) and each pair of labels."""

    clusters: Clusters | None
    word_lists: WordLists | None
    feature_groups_: list[str]
    transitions_: Table
    """The K x K transition weights, read-only and without the span constraints."""

    def _adopt(
        self,
        features: Features,
        groups: list[str],
        parts: LabelParts,
        scheme: str | None,
        solution: Solution,
    ) -> None:
        weights, transitions = solution
        transitions.setflags(write=False)
        scorer = (
            WordScorer(weights, parts.compile(), features)
            if isinstance(features, WordFeatures)
            else FeatureScorer(weights, parts.compile(), features.reader)
        )
        self._set_tables(parts.labels, scheme, scorer, transitions)
        self._features, self._parts, self._weights, self.transitions_ = features, parts, weights, transitions
        self.feature_groups_, self.token_kind_, self.n_columns_ = (
            groups,
            features.kind,
            max(features.n_columns, 1),
        )
        self.n_weights_ = len(weights.values) + int(np.count_nonzero(transitions))

    def known(self, tokens: Tokens) -> list[bool]:
        self._check_fitted()
        if isinstance(self._features, HandMadeFeatures):
            raise ValueError("this model reads hand-made features, so it knows no words")
        return list((self._features.reader().read([tokens]).words >= 0).tolist())

    def weights(self) -> dict[tuple[str, str], float]:
        """Every weight that is not 0, by (feature, label). A part that labels share counts as a label."""
        self._check_fitted()
        columns = self._parts.columns
        weights = self._weights.by_name(self._features.names, columns)
        for i, j in np.argwhere(self.transitions_).tolist():
            weights[PREVIOUS + columns[i], columns[j]] = float(self.transitions_[i, j])
        return weights

    def token_features(self, tokens: Tokens) -> list[dict[str, float]]:
        """The features of each token by name, with their values, whether or not they have weights."""
        self._check_fitted()
        return self._features.describe(tokens)

    def feature_vector(self, tokens: Tokens, tags: Iterable[str]) -> dict[tuple[str, str], float]:
        """f(x, y), keyed as `weights()` is. Their dot product is the tagging's score."""
        features = self.token_features(tokens)
        [tags] = read_tags([tags], [len(features)])
        vector: dict[tuple[str, str], float] = dict(Counter((PREVIOUS + a, b) for a, b in pairwise(tags)))
        for token, tag in zip(features, tags, strict=True):
            for column in self._parts.columns_of(tag):
                for name, value in token.items():
                    vector[name, column] = vector.get((name, column), 0) + value
        return vector

    def feature_scores(self, tokens: Tokens, position: int) -> dict[str, Table]:
        """What each feature of one token adds to the score of each label."""
        self._check_fitted()
        ends, ids, values = self._features.encode([tokens]).to_arrays()
        position = range(len(ends) - 1)[position]
        token = slice(ends[position], ends[position + 1])
        ids, values = ids[token], values[token]
        table = self._weights.take(ids).to_dense(len(self._parts.columns))
        scores: dict[str, Table] = {}
        for name, row in zip(
            self._features.names(ids), self._parts.spread(table * values[:, None]), strict=True
        ):
            scores[name] = scores.get(name, 0) + row
        return scores

    def _saved_settings(self) -> dict[str, Any]:
        # Their contents are saved with the features; their paths are nobody else's business.
        return self.get_params() | {"clusters": None, "word_lists": None}

    def _store(self, archive: Archive) -> None:
        super()._store(archive)
        archive.header |= {"tokens": self.token_kind_, "groups": self.feature_groups_}
        self._features.store(archive)
        self._parts.store(archive)
        self._weights.store(archive)
        archive.put("transitions", self.transitions_)

    def _restore(self, archive: Archive, labels: list[str]) -> None:
        kind = HandMadeFeatures if archive.header["tokens"] == HandMadeFeatures.kind else WordFeatures
        features, parts = kind.restore(archive), LabelParts.restore(archive, labels)
        weights = Weights.restore(archive, sum(features.sizes()), len(parts.columns))
        if kind is HandMadeFeatures and np.abs(weights.values).max(initial=0) > limits.MAX_MAGNITUDE**2:
            raise ValueError("a weight is far too large")
        solution = Solution(weights, archive.get("transitions", np.float64, len(labels), len(labels)))
        self._adopt(features, archive.strings("groups"), parts, self._saved_scheme(archive), solution)
        if isinstance(features, WordFeatures):
            self.clusters = features.lexicons.get("cluster")
            lists = {name[5:]: words for name, words in features.lexicons.items() if name.startswith("list:")}
            self.word_lists = lists or None
