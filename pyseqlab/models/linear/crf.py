"""The linear-chain conditional random field (Lafferty et al., 2001)."""

from collections.abc import Iterable

import numpy as np

from pyseqlab.features._batch import as_list
from pyseqlab.features.hand_made import HandMadeFeatures
from pyseqlab.models.checks import check_flag, check_integer, check_labels, check_number, check_seed
from pyseqlab.models.estimator import OnPass, Record
from pyseqlab.models.gold import read_tags
from pyseqlab.models.linear.descent import Descent, WeightSet
from pyseqlab.models.linear.label_parts import LabelParts
from pyseqlab.models.linear.model import Clusters, WordLists
from pyseqlab.models.linear.problem import Problem, Solution
from pyseqlab.models.linear.tagger import LinearTagger
from pyseqlab.models.probabilistic import ProbabilisticTagger
from pyseqlab.models.tagger import Tokens
from pyseqlab.models.weights import Weights
from pyseqlab.spans import repair
from pyseqlab.storage.crfsuite import CRFsuiteModel
from pyseqlab.storage.model_file import Archive
from pyseqlab.text._strings import Strings

FRACTION_BITS = 16
"""Weights for words are rounded to this many, so that their sums are exact in single precision."""


class CRFTagger(LinearTagger, ProbabilisticTagger):
    """A linear tagger trained for the likelihood of its tags. docs/crf.md explains the settings."""

    n_tokens_: int = 0
    """The tokens learned from so far, or 0 if the weights came from elsewhere."""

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
        labels: Iterable[str] | None = None,
        clusters: Clusters | None = None,
        word_lists: WordLists | None = None,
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
        self.scheme = scheme

    def _check_settings(self) -> None:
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

    def _train(self, problem: Problem, report: OnPass) -> Solution:
        start, dev = problem.start, problem.dev
        weight_set = WeightSet(self.min_freq, self.all_possible_states, self.all_possible_transitions)
        # Where the count is unknown, a model has roughly one weight for each token that it learned from.
        old_tokens = (self.n_tokens_ or self.n_weights_) if start else 0
        descent = Descent(problem, weight_set, c1=self.c1, c2=self.c2, seed=self.seed, old_tokens=old_tokens)
        # Whoever allows more passes wants the optimum, and should not need a second setting to get it.
        tolerance = (
            0.05 * min(1, 100 / self.max_iterations) ** 3 if self.tolerance is None else self.tolerance
        )
        for loss in descent.passes(self.max_iterations, tolerance):
            record: Record = {"loss": loss}
            if dev:
                weights, transitions = descent.solution
                record["dev"], f1 = dev.measure(Solution(weights.take(dev.features), transitions))
                if f1 is not None:
                    record["dev_f1"] = f1
            report(record)
        weights, transitions = descent.solution
        del descent
        self.n_tokens_ = old_tokens + problem.batch.n_tokens
        if problem.of_words:
            return Solution(weights.rounded_to(FRACTION_BITS), transitions)
        # Rounding would also move imported weights that partial_fit did not meet.
        return Solution((weights if start else weights.rounded()).nonzero(), transitions)

    def objective(self, sentences: Iterable[Tokens], tags: Iterable[Iterable[str]]) -> float:
        """What `fit` minimises: the sum of -log P(tags | sentence), plus c1 * |w|_1 + c2 * |w|^2."""
        self._check_fitted()
        rows = [as_list(tokens, f"sentence {i}") for i, tokens in enumerate(as_list(sentences, "sentences"))]
        gold = read_tags(tags, [len(tokens) for tokens in rows])
        loss = -sum(
            map(self.conditional_log_probability, rows, repair(gold, self.scheme_) if self.scheme_ else gold)
        )
        weights = np.append(self._weights.values, self.transitions_)
        return float(loss + self.c1 * np.abs(weights).sum() + self.c2 * np.square(weights).sum())

    def _store(self, archive: Archive) -> None:
        super()._store(archive)
        archive.header["tokens_learned"] = self.n_tokens_

    def _restore(self, archive: Archive, labels: list[str]) -> None:
        super()._restore(archive, labels)
        self.n_tokens_ = check_integer("tokens_learned", archive.header["tokens_learned"])

    @classmethod
    def _from_crfsuite(cls, model: CRFsuiteModel) -> "CRFTagger":
        """The labels keep CRFsuite's order, by which both break ties."""
        labels, attributes, states, steps = model
        transitions = np.zeros((len(check_labels(labels)), len(labels)))
        transitions[steps["source"], steps["label"]] = steps["weight"]
        weights = Weights.from_cells(len(attributes), states["source"], states["label"], states["weight"])
        features = HandMadeFeatures(Strings(attributes), cut_at_nul=True)
        tagger = cls(scheme=None)
        tagger._adopt(features, [], LabelParts(labels), None, Solution(weights.nonzero(), transitions))
        tagger.history_ = []
        return tagger
