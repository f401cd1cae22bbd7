"""How a linear model is fitted: all that the perceptron and the CRF share around their training loops."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from pyseqlab.features import templates
from pyseqlab.features._batch import as_list
from pyseqlab.features.hand_made import HandMadeFeatures, is_hand_made
from pyseqlab.features.lexicon import given_lexicons
from pyseqlab.features.words import WordFeatures
from pyseqlab.models.checks import check_number, check_reusable
from pyseqlab.models.estimator import OnPass, recorder
from pyseqlab.models.gold import listed_labels, read_gold
from pyseqlab.models.linear.label_parts import LabelParts
from pyseqlab.models.linear.model import PREVIOUS, Features, LinearModel
from pyseqlab.models.linear.problem import DevSet, Problem, Solution
from pyseqlab.models.tagger import Tagged, Tokens, check_dev
from pyseqlab.models.weights import Weights
from pyseqlab.spans import is_span_label
from pyseqlab.storage.model_file import Archive

Linear = TypeVar("Linear", bound="LinearTagger")


class LinearTagger(LinearModel):
    """A subclass supplies `_train`."""

    features: str | Iterable[str]
    labels: Iterable[str] | None
    scheme: str | None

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
        """Learn from scratch. Each pass is scored on `dev`, recorded in `history_` and given to `on_pass`."""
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
        check_reusable(self.get_params())
        if dev is not None:
            check_dev(dev)
        token, sentences = _first_token(sentences)
        groups, features = (
            (self.feature_groups_, _copy(self._features)) if resume else self._new_features(token)
        )
        read: Any = features.reader(grow=True).read(sentences)
        learned = self.labels_ if resume else []
        # Earlier sentences that were all O left the scheme open.
        is_open = not resume or (self.scheme_ is None and "O" in learned and all(map(is_span_label, learned)))
        scheme = self.scheme if is_open else self.scheme_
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
        report = recorder(history, on_pass)
        problem = Problem(
            batch, gold, n_features, compiled, start, dev_set, isinstance(features, WordFeatures)
        )
        weights, transitions = self._train(problem, report)
        del batch, problem
        weights = weights.take(features.prune(weights.counts > 0))
        self._adopt(features, groups, parts, gold.scheme, Solution(weights, transitions))
        self.history_ = history

    def _new_features(self, token: Any) -> tuple[list[str], Features]:
        if is_hand_made(token):
            names = {self.features} if isinstance(self.features, str) else set(self.features)
            if self.clusters or self.word_lists or names - {"default", "basic", "label-parts"}:
                raise ValueError(
                    "the tokens are hand-made features, so there are no words for templates, clusters or "
                    "word lists to read; leave those settings out, or give words (str) or columns (tuples)"
                )
            return ["label-parts"] if names - {"basic"} else [], HandMadeFeatures()
        n_columns = len(token) if isinstance(token, tuple) else 0
        lexicons = given_lexicons(self.clusters, self.word_lists)
        groups, chosen = templates.select(self.features, n_columns, lexicons)
        return groups, WordFeatures(chosen, n_columns, lexicons)

    def _carry_over(self, features: Features, parts: LabelParts) -> Solution:
        """The present weights, renumbered for tables that have grown."""
        if not (np.isfinite(self._weights.values).all() and np.isfinite(self.transitions_).all()):
            raise ValueError("partial_fit cannot build on a weight of -inf; use fit")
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
        if parts := LabelParts.among(labels):
            raise ValueError(f"{parts[0]!r} is a part that labels share, and only fit can give a model those")
        index = {label: i for i, label in enumerate(labels)}
        transitions = np.zeros((len(labels), len(labels)))
        for (previous, label), weight in steps.items():
            transitions[index[previous], index[label]] = weight
        lexicons = given_lexicons(tagger.clusters, tagger.word_lists)
        features, ids = WordFeatures.from_names([feature for feature, _ in emissions], lexicons)
        columns = [index[label] for _, label in emissions]
        if len(set(zip(ids, columns, strict=True))) < len(ids):
            raise ValueError("two weights of one label spell the same feature in different ways; keep one")
        cells = Weights.from_cells(sum(features.sizes()), ids, columns, list(emissions.values()))
        scheme = None if tagger.scheme == "auto" else tagger.scheme
        tagger._adopt(features, [], LabelParts(labels), scheme, Solution(cells, transitions))
        tagger.history_ = []
        return tagger


def _copy(features: Features) -> Features:
    archive = Archive()
    features.store(archive)
    return features.restore(archive)


def _first_token(sentences: Iterable[Tokens]) -> tuple[Any, Iterator[Tokens]]:
    """The first token, which settles the model's kind, and the sentences still unread."""
    if isinstance(sentences, str | Mapping) or not isinstance(sentences, Iterable):
        as_list(sentences, "sentences")
    rest = iter(sentences)
    seen: list[list[Any]] = []
    for sentence in rest:
        seen.append(as_list(sentence, f"sentence {len(seen)}"))
        if seen[-1]:
            return seen[-1][0], chain(seen, rest)
    return "", iter(seen)
