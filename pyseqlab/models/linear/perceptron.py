"""The averaged structured perceptron (Collins, 2002)."""

import functools
import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.metrics import Tally
from pyseqlab.models.checks import check_number
from pyseqlab.models.estimator import OnPass, Record
from pyseqlab.models.gold import Gold
from pyseqlab.models.labels import Label
from pyseqlab.models.linear._averaged import AveragedTable
from pyseqlab.models.linear._perceptron import Trainer as Passes
from pyseqlab.models.linear.perceptron_settings import PerceptronSettings
from pyseqlab.models.linear.problem import Problem, Solution
from pyseqlab.models.linear.tagger import Clusters, LinearTagger, Trainer, Vectors, WordLists
from pyseqlab.spans import roles_and_types

DEFAULT_DROPOUT = 0.25
STRONGEST_LURE = 5
FRACTION_BITS = 11
"""Refined weights are rounded to about a thousandth of the step."""


class PerceptronTagger(LinearTagger):
    """A linear tagger trained by the structured perceptron. docs/tagging.md explains the settings."""

    def __init__(
        self,
        *,
        features: str | Iterable[str] = "default",
        passes: int = 10,
        average: bool = True,
        margin: float = 45.0,
        refine: bool | None = None,
        dropout: float | None = None,
        step: float = 1.0,
        shuffle: bool = True,
        seed: int = 0,
        labels: Iterable[Label] | None = None,
        clusters: Clusters | None = None,
        word_lists: WordLists | None = None,
        vectors: Vectors | None = None,
        scheme: str | None = "auto",
        decoder: str = "viterbi",
    ) -> None:
        self.features = features
        self.passes = passes
        self.average = average
        self.margin = margin
        self.refine = refine
        self.dropout = dropout
        self.step = step
        self.shuffle = shuffle
        self.seed = seed
        self.labels = labels
        self.clusters = clusters
        self.word_lists = word_lists
        self.vectors = vectors
        self.scheme = scheme
        self.decoder = decoder

    @property
    def refined(self) -> bool:
        """Whether training goes beyond the textbook's algorithm."""
        return PerceptronSettings.of(self, DEFAULT_DROPOUT).refine

    @property
    def n_examples_(self) -> int:
        """The sentences trained on so far, counted once per pass."""
        return self._model.experience

    def _trainer(self) -> Trainer:
        return functools.partial(
            train_perceptron,
            settings=PerceptronSettings.of(self, DEFAULT_DROPOUT),
            step=check_number("step", self.step, at_least=1e-100),
            greedy=self._is_greedy(),
        )


def train_perceptron(
    problem: Problem, report: OnPass, *, settings: PerceptronSettings, step: float, greedy: bool
) -> Solution:
    batch, gold, n_features, parts, start, dev, of_words = problem
    refine, dropout = settings.refine, settings.dropout
    random = np.random.RandomState(settings.seed)  # Unlike a Generator's, its stream never changes.
    order = _order_by_appearance(batch, n_features)
    rows = np.empty_like(order)
    rows[order] = np.arange(n_features)
    table = AveragedTable(n_features, parts.n_columns)
    if start:
        table.start_from(start.weights.take(order))
    outside, lure = _lure(gold) if refine else (0, 0)
    trainer = Passes(
        batch,
        gold.sets.ids,
        table,
        parts,
        # Dropout thins the emissions, so while it lasts the transitions shrink to match.
        start.transitions * (1 - dropout) if start else np.zeros((parts.n_labels, parts.n_labels)),
        margin=settings.margin,
        outside=outside,
        lure=lure * settings.margin,
        step=step,
        dropout=dropout,
        seed=random.randint(2**31 - 1),
        use_greedy=greedy,
        favour_late=refine,
        examples=start.experience if start else 0,
    )
    resumed_at = trainer.clock

    def solution(features: NDArray[np.int64], average: bool) -> Solution:
        clock = trainer.clock if average else np.inf
        transitions = trainer.export_transitions(clock) / (1 - dropout)
        found = Solution(SparseMatrix(*table.export(rows[features], clock)), transitions, trainer.examples)
        if start and average:
            _scale_new_weights(found, features, start, parts.n_columns, clock / (clock - resumed_at))
        if refine and of_words:
            return found._replace(weights=found.weights.rounded_to(FRACTION_BITS - math.frexp(step)[1]))
        return found

    for order in settings.orders(batch.n_sentences, random):
        record: Record = {"train": Tally(trainer.run(order), batch.n_tokens)}
        if dev:
            marks = {
                average: dev.mark(*solution(dev.features, average)[:2], greedy=greedy)
                for average in (False, True)
            }
            record |= {"dev_plain": marks[False].tokens, "dev_averaged": marks[True].tokens}
            record |= marks[settings.average].record("dev_averaged" if settings.average else "dev_plain")
        report(record)
    return solution(np.arange(n_features, dtype=np.int64), settings.average)


def _order_by_appearance(batch: FeatureBatch, n_features: int) -> NDArray[np.int64]:
    """Renumber the batch's features so that those which occur together lie together. Returns the old ids."""
    present = batch.compact(n_features)
    return np.concatenate([present, np.delete(np.arange(n_features), present)])


def _lure(gold: Gold) -> tuple[int, float]:
    """The label O, and by how many margins more it must lose inside a span.

    Where spans are rare, a learner that weighs all mistakes alike misses most of those it has not seen.
    """
    roles = roles_and_types(gold.labels.names) if gold.scheme else []
    if ("O", "") not in roles:
        return 0, 0
    outside = roles.index(("O", ""))
    n_outside = np.count_nonzero(gold.sets.ids == outside)
    odds = (n_outside + 1) / (len(gold.sets) - n_outside + 1)
    return outside, float(np.clip(np.log2(odds), 0, STRONGEST_LURE))


def _scale_new_weights(
    found: Solution, features: NDArray[np.int64], start: Solution, n_columns: int, factor: float
) -> None:
    """Average the weights of new features and labels over their own lifetime, not over the model's."""
    weights, transitions, _ = found
    is_new = np.bincount(start.weights.columns, minlength=n_columns) == 0
    weights.values[
        is_new[weights.columns] | (start.weights.counts[features] == 0).repeat(weights.counts)
    ] *= factor
    is_new = is_new[: len(transitions)]
    transitions[(is_new[:, None] | is_new) & (start.transitions == 0)] *= factor
