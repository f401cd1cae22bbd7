"""The linear model that the perceptron and the CRF both train."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np

from pyseqlab.features import templates
from pyseqlab.features._batch import as_list
from pyseqlab.features.lexicon import given_lexicons
from pyseqlab.features.words import WordFeatures
from pyseqlab.formats.model_file import Archive, Path
from pyseqlab.models._word_scorer import WordScorer
from pyseqlab.models.base import OnPass, Record, check_number
from pyseqlab.models.gold import listed_labels, read_gold, read_tags
from pyseqlab.models.label_parts import LabelParts
from pyseqlab.models.tagger import Table, Tagger, Tokens
from pyseqlab.models.training import DevSet, Problem, Solution
from pyseqlab.models.weights import Weights

PREVIOUS = "<prev>="
"""A transition is named as the feature `<prev>=DET` of the label that follows."""

Clusters = Path | Mapping[str, str]
WordLists = Mapping[str, Path | Iterable[str]]
Tagged = tuple[Iterable[Tokens], Iterable[Iterable[str]]]
Linear = TypeVar("Linear", bound="LinearTagger")


class LinearTagger(Tagger):
    """A weight for each (feature, label) and each pair of labels. A subclass supplies `_train`."""

    features: str | Iterable[str]
    labels: Iterable[str] | None
    clusters: Clusters | None
    word_lists: WordLists | None
    scheme: str | None
    feature_groups_: list[str]
    transitions_: Table
    """The K x K transition weights, without the span constraints."""

    def _check_settings(self) -> None:
        """Refuse a bad setting before any data is read."""

    def _train(self, problem: Problem, report: OnPass) -> Solution:
        """Find the weights, and pass a record of each pass to `report`."""
        raise NotImplementedError

    def fit(
        self: Linear,
        sentences: Iterable[Tokens],
        tags: Iterable[Iterable[str]],
        *,
        dev: Tagged | None = None,
        on_pass: OnPass | None = None,
    ) -> Linear:
        """Learn from scratch. Each pass is scored on `dev` and recorded in `history_`, and `on_pass` is told."""
        self._learn(sentences, tags, dev, on_pass, resume=False)
        return self

    def partial_fit(
        self: Linear,
        sentences: Iterable[Tokens],
        tags: Iterable[Iterable[str]],
        *,
        dev: Tagged | None = None,
        on_pass: OnPass | None = None,
    ) -> Linear:
        """Build on what was learned. The sentences may bring new words and new labels."""
        self._learn(sentences, tags, dev, on_pass, resume=self.__sklearn_is_fitted__())
        return self

    def _learn(
        self,
        sentences: Iterable[Tokens],
        tags: Iterable[Iterable[str]],
        dev: Tagged | None,
        on_pass: OnPass | None,
        *,
        resume: bool,
    ) -> None:
        """The tagger changes only at the end, so an error or Ctrl-C leaves it as it was."""
        self._check_settings()
        if dev is not None and (not isinstance(dev, tuple | list) or len(dev) != 2):
            raise TypeError("dev must be a pair: (sentences, tags)")
        token, sentences = _first_token(sentences)
        groups, features = (
            (self.feature_groups_, copy.deepcopy(self._features)) if resume else self._new_features(token)
        )
        read = features.reader(grow=True).read(sentences)
        scheme, learned = (self.scheme_, self.labels_) if resume else (self.scheme, [])
        gold = read_gold(tags, read.lengths, scheme=scheme, labels=self.labels, learned=learned)
        batch = features.learn(read, gold.ids, gold.labels)
        n_features = sum(features.sizes())
        if resume:
            parts = self._parts.extended(gold.labels)
        else:
            parts = (
                LabelParts.find(gold.labels, gold.scheme)
                if "label-parts" in groups
                else LabelParts(gold.labels)
            )
        compiled = parts.compile()
        dev_set = None if dev is None else DevSet(features.encode(dev[0]), dev[1], n_features, gold, compiled)
        start = self._carry_over(features, parts) if resume else None
        history = list(self.history_) if resume else []

        def report(record: Record) -> None:
            history.append({"pass": len(history) + 1, **record})
            if on_pass:
                on_pass(history[-1])

        weights, transitions = self._train(Problem(batch, gold, n_features, compiled, start, dev_set), report)
        del batch
        weights = weights.take(features.prune(weights.counts > 0))
        self._adopt(features, groups, parts, gold.scheme, Solution(weights, transitions))
        self.history_ = history

    def _new_features(self, token: Any) -> tuple[list[str], WordFeatures]:
        n_columns = len(token) if isinstance(token, tuple) else 0
        lexicons = given_lexicons(self.clusters, self.word_lists)
        groups, chosen = templates.select(self.features, n_columns, lexicons)
        return groups, WordFeatures(chosen, n_columns, lexicons)

    def _carry_over(self, features: WordFeatures, parts: LabelParts) -> Solution:
        """The present weights, renumbered for tables that have grown."""
        index = {name: column for column, name in enumerate(parts.columns)}
        columns = np.array([index[name] for name in self._parts.columns])
        old_sizes, sizes = np.array(self._features.sizes()), np.array(features.sizes())
        counts = np.insert(self._weights.counts, old_sizes.cumsum().repeat(sizes - old_sizes), 0)
        labels = columns[: len(self.labels_)]
        transitions = np.zeros((len(parts.labels), len(parts.labels)))
        transitions[np.ix_(labels, labels)] = self.transitions_
        return Solution(
            Weights.from_counts(counts, columns[self._weights.columns], self._weights.values), transitions
        )

    def _adopt(
        self,
        features: WordFeatures,
        groups: list[str],
        parts: LabelParts,
        scheme: str | None,
        solution: Solution,
    ) -> None:
        weights, transitions = solution
        self._set_tables(parts.labels, scheme, WordScorer(weights, parts.compile(), features), transitions)
        self._features, self._parts, self._weights, self.transitions_ = features, parts, weights, transitions
        self.feature_groups_, self.token_kind_, self.n_columns_ = (
            groups,
            features.kind,
            max(features.n_columns, 1),
        )
        self.n_weights_ = len(weights.values) + int(np.count_nonzero(transitions))

    @classmethod
    def from_weights(cls: type[Linear], weights: Mapping[tuple[str, str], float], **settings: Any) -> Linear:
        """A tagger of words with hand-set weights, keyed as `weights()` keys them. Any other weight is 0."""
        tagger = cls(**settings)
        emissions, steps = {}, {}
        for key, weight in weights.items():
            if not isinstance(key, tuple) or [type(name) for name in key] != [str, str]:
                raise TypeError(f"weights must be keyed by (feature, label), not {key!r}")
            feature, label = key
            weight = check_number(f"the weight of {key}", weight, at_least=-np.inf)
            if feature.startswith(PREVIOUS):
                steps[feature.removeprefix(PREVIOUS), label] = weight
            else:
                emissions[key] = weight
        named = {label for _, label in emissions}.union(*steps)
        labels = listed_labels(sorted(named) if tagger.labels is None else tagger.labels)
        if unlisted := named.difference(labels):
            raise ValueError(f"a weight names {min(unlisted)!r}, which is not in labels")
        index = {label: i for i, label in enumerate(labels)}
        transitions = np.zeros((len(labels), len(labels)))
        for (previous, label), weight in steps.items():
            transitions[index[previous], index[label]] = weight
        lexicons = given_lexicons(tagger.clusters, tagger.word_lists)
        features, ids = WordFeatures.from_names([feature for feature, _ in emissions], lexicons)
        columns = [index[label] for _, label in emissions]
        cells = Weights.from_cells(sum(features.sizes()), ids, columns, list(emissions.values()))
        scheme = None if tagger.scheme == "auto" else tagger.scheme
        tagger._adopt(features, [], LabelParts(labels), scheme, Solution(cells, transitions))
        tagger.history_ = []
        return tagger

    def known(self, tokens: Tokens) -> list[bool]:
        self._check_fitted()
        return list((self._features.reader().read([tokens]).words >= 0).tolist())

    def weights(self) -> dict[tuple[str, str], float]:
        """Every weight that is not 0, by (feature, label). A shared part of labels stands in a label's place."""
        self._check_fitted()
        counts, columns = self._weights.counts, np.array(self._parts.columns, object)
        names = np.array(self._features.names(np.flatnonzero(counts)), object).repeat(counts[counts > 0])
        keys = zip(names, columns[self._weights.columns], strict=True)
        weights = dict(zip(keys, self._weights.values.tolist(), strict=True))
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
        ids, values = (array[ends[position] : ends[position + 1]] for array in (ids, values))
        cells = self._weights.take(ids)
        table = np.zeros((len(ids), len(self._parts.columns)))
        table[cells.features, cells.columns] = cells.values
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
        features, parts = WordFeatures.restore(archive), LabelParts.restore(archive, labels)
        weights = Weights.restore(archive, sum(features.sizes()), len(parts.columns))
        solution = Solution(weights, archive.get("transitions", np.float64, len(labels), len(labels)))
        self._adopt(features, archive.strings("groups"), parts, self._saved_scheme(archive), solution)
        self.clusters = features.lexicons.get("cluster")
        lists = {name[5:]: words for name, words in features.lexicons.items() if name.startswith("list:")}
        self.word_lists = lists or None


def _first_token(sentences: Iterable[Tokens]) -> tuple[Any, Iterator[Tokens]]:
    """The first token, which settles the model's kind, and the sentences still unread."""
    if isinstance(sentences, str | Mapping) or not isinstance(sentences, Iterable):
        as_list(sentences, "sentences")
    rest, seen = iter(sentences), []
    for sentence in rest:
        seen.append(as_list(sentence, f"sentence {len(seen)}"))
        if seen[-1]:
            return seen[-1][0], chain(seen, rest)
    return "", iter(seen)
