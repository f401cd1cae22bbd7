"""The linear-chain conditional random field (Lafferty et al., 2001)."""

from collections.abc import Iterable

import numpy as np

from pyseqlab.features._batch import as_list
from pyseqlab.models.checks import check_flag, check_integer, check_number, check_seed
from pyseqlab.models.estimator import OnPass, Record
from pyseqlab.models.fitted import Allowed, Scores, Tokens
from pyseqlab.models.labels import Label, Tag, read_tags
from pyseqlab.models.linear.descent import Descent, WeightSet
from pyseqlab.models.linear.problem import Problem, Solution
from pyseqlab.models.linear.tagger import Clusters, LinearTagger, Trainer, Vectors, WordLists
from pyseqlab.models.tagger import Tags
from pyseqlab.spans import repair

FRACTION_BITS = 16
"""Weights for words are rounded to this many, so that their sums are exact in single precision."""


class CRFTagger(LinearTagger):
    """A linear tagger trained for the likelihood of its tags. docs/crf.md explains the settings."""

    def __init__(
        self,
        *,
        features: str | Iterable[str] = "default",
        c1: float = 0.05,
        c2: float = 0.2,
        max_iterations: int = 100,
        tolerance: float | None = None,
        min_freq: int = 1,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool = True,
        seed: int = 0,
        labels: Iterable[Label] | None = None,
        clusters: Clusters | None = None,
        word_lists: WordLists | None = None,
        vectors: Vectors | None = None,
        scheme: str | None = "auto",
    ) -> None:
        self.features = features
        self.c1 = c1
        self.c2 = c2
        self.max_iterations = max_iterations
        self.tolerance = tolerance
        self.min_freq = min_freq
        self.all_possible_states = all_possible_states
        self.all_possible_transitions = all_possible_transitions
        self.seed = seed
        self.labels = labels
        self.clusters = clusters
        self.word_lists = word_lists
        self.vectors = vectors
        self.scheme = scheme

    def _trainer(self) -> Trainer:
        check_number("c1", self.c1)
        check_number("c2", self.c2)
        check_integer("max_iterations", self.max_iterations, at_least=1)
        check_integer("min_freq", self.min_freq)
        check_seed(self.seed)
        check_flag("all_possible_transitions", self.all_possible_transitions)
        if self.all_possible_states is not None:
            check_flag("all_possible_states", self.all_possible_states)
        if self.tolerance is not None:
            check_number("tolerance", self.tolerance)
        return self._train

    def _train(self, problem: Problem, report: OnPass) -> Solution:
        start, dev = problem.start, problem.dev
        weight_set = WeightSet(self.min_freq, self.all_possible_states, self.all_possible_transitions)
        # Where the count is unknown, a model has roughly one weight for each token that it learned from.
        old_tokens = (start.experience or len(start.weights.values)) if start else 0
        descent = Descent(problem, weight_set, c1=self.c1, c2=self.c2, seed=self.seed, old_tokens=old_tokens)
        # Whoever allows more passes wants the optimum, and should not need a second setting to get it.
        tolerance = (
            0.05 * min(1, 100 / self.max_iterations) ** 3 if self.tolerance is None else self.tolerance
        )
        for loss in descent.passes(self.max_iterations, tolerance):
            record: Record = {"loss": loss}
            if dev:
                weights, transitions, _ = descent.solution
                record |= dev.mark(weights.take(dev.features), transitions).record()
            report(record)
        weights, transitions, _ = descent.solution
        del descent
        n_tokens = old_tokens + problem.batch.n_tokens
        if problem.of_words:
            return Solution(weights.rounded_to(FRACTION_BITS), transitions, n_tokens)
        # Rounding would also move imported weights that partial_fit did not meet.
        return Solution((weights if start else weights.rounded()).nonzero(), transitions, n_tokens)

    @property
    def n_tokens_(self) -> int:
        """The tokens learned from so far, or 0 if the weights came from elsewhere."""
        return self._model.experience

    def predict_marginals(
        self, sentences: Iterable[Tokens], *, allowed: Allowed = None, n_jobs: int | None = 1
    ) -> list[Scores]:
        """A (T, K) array per sentence of each label's probability at each token, in `labels_` order."""
        return self._model.marginals(sentences, allowed, n_jobs)

    def conditional_log_probability(self, tokens: Tokens, tags: Iterable[Tag]) -> float:
        """log P(tags | tokens). It is -inf for a tagging that the model forbids."""
        return self._model.conditional_log_probability(tokens, tags)

    def objective(self, sentences: Iterable[Tokens], tags: Tags) -> float:
        """What `fit` minimises: the sum of -log P(tags | sentence), plus c1 * |w|_1 + c2 * |w|^2."""
        rows = [as_list(tokens, f"sentence {i}") for i, tokens in enumerate(as_list(sentences, "sentences"))]
        gold = read_tags(tags, [len(tokens) for tokens in rows])
        loss = -sum(
            map(
                self.conditional_log_probability,
                rows,
                repair(gold, self.scheme_) if self.scheme_ and self._model.constrained else gold,
            )
        )
        weights = np.append(self._model.emissions.weights.values, self.transitions_)
        return float(loss + self.c1 * np.abs(weights).sum() + self.c2 * np.square(weights).sum())
