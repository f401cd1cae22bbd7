"""The CRF's trainer. It minimises

    sum(-log P(gold | tokens)) + c1 * |w - w0|_1 + c2 * |w - w0|^2

where w0 is what an earlier fit learned, or 0. A few passes of stochastic gradient descent come near the
optimum cheaply, but their noise keeps them from settling. OWL-QN, on exact gradients, goes the rest of the
way. Training stops once its last few steps together have gained less than `tolerance` of the objective.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features.sparse import SparseMatrix, count_pairs
from pyseqlab.models.estimator import OnPass, PassRecord
from pyseqlab.models.examples import segment_starts, visits_by_token, without_repeats
from pyseqlab.models.fitted import Scores, constraints
from pyseqlab.models.linear._crf import Likelihood
from pyseqlab.models.linear._feature_scorer import FULL_ROW_SPEEDUP, measure_features, with_full_rows
from pyseqlab.models.linear._lbfgs import Minimiser
from pyseqlab.models.linear.emissions import fine_unit
from pyseqlab.models.linear.problem import Problem, Solution
from pyseqlab.threads import Threads

STOCHASTIC_PASSES = 8
"""Training begins with this many passes of AdaGrad."""

LEARNING_RATE, FIRST_STEP = 5, 0.2
"""These size AdaGrad's steps and OWL-QN's first, and shrink as more weights add up to each score."""

FIRST_SQUARES = 10
"""AdaGrad's sums of squared gradients start from this. With less, a rare feature's first step overshoots."""

RATE_GROWTH, COOLING_SHARE = 0.5, 0.5
"""AdaGrad slows too fast at first, so its squared rate grows by RATE_GROWTH of the first in each pass. It
stays too noisy at the end, so over the last COOLING_SHARE of the passes the rate falls towards 0."""

CURVATURE_PER_SQUARE, LEAST_CURVATURE = 0.25, 0.01
"""The loss's curvature is estimated from AdaGrad's sums of squares, and kept above 0 for unused features."""

SCALE_POWER = -0.25
"""OWL-QN scales each variable by this power of its curvature. The full correction, -0.5, would overshoot,
since features that occur together share the work."""

WINDOW = 5
"""The test for stopping measures progress over this many steps."""

SHARD_CELLS, SHARDS_TOGETHER = 2**19, 16
"""An exact pass takes the sentences in shards of at most about this many scores. Their number is a multiple
of SHARDS_TOGETHER, so that two, four, eight or sixteen threads all have work to the end."""

MOST_PAIRED_LABELS = 100
"""With more labels, a transition weight for every pair costs more than all the rest of training."""

RECASED_COST = 1.2
"""Copies in other cases make a CRF trust capitals less and find fewer names. This factor makes up for it."""

LEAST_TEMPERATURE, COST_PER_DEGREE = 1.2, 4
"""Many features fit their training words so well that the model is a little too sure of new ones, and
a recall cost makes it more so. Its weights are divided by a temperature, which changes no label."""

MOST_EXTRA_C2, FADING_POWER = 10, 4
"""`partial_fit` adds up to this to the c2 of old weights, times this power of the old share of all tokens."""

UNIT, FEWEST_UNITS = 1 / 64, 256
"""Weights of words are rounded to this unit, or a finer one that gives the largest this many units."""


class CRFSettings(NamedTuple):
    """Checked settings. `CRFTagger` explains them."""

    c1: float
    c2: float
    max_iterations: int
    tolerance: float
    min_freq: float
    all_possible_states: bool | None
    all_possible_transitions: bool | None
    recall_cost: float | None
    seed: int


def train_crf(
    problem: Problem, settings: CRFSettings, *, refine: bool, report: OnPass, threads: Threads
) -> Solution:
    """Find a CRF's weights. With `refine`, count repeats once, and choose a recall cost and a temperature."""
    optimiser = Optimiser(problem, settings, refine=refine)
    losses: list[float] = []
    passes = chain(optimiser.stochastic_passes(), optimiser.exact_passes(threads))
    for number, loss in enumerate(islice(passes, settings.max_iterations)):
        record: PassRecord = {"loss": loss}
        if problem.has_dev:
            weights, transitions = optimiser.result()
            record |= problem.score_dev(weights.take(problem.dev_features), transitions).record()
        report(record)
        if number >= STOCHASTIC_PASSES and loss not in losses[-1:]:  # An undone step repeats the loss.
            losses.append(loss)
        if len(losses) > WINDOW and losses[-1 - WINDOW] - loss < settings.tolerance * loss:
            break
    weights, transitions = optimiser.result()
    if problem.of_words:
        weights = weights.rounded_to(fine_unit(UNIT, weights, fewest_units=FEWEST_UNITS))
    elif not problem.start:  # Rounding would also move imported weights that training left alone.
        weights = weights.rounded()
    return Solution(weights.nonzero(), transitions, problem.batch.n_tokens)


class Optimiser:
    """Trains the weights as one vector: the transitions in the mask `pairs`, and then the cells of `layout`.

    A row is one transition, or the cells of one feature. They share a learning rate, a scale and c2.
    """

    def __init__(self, problem: Problem, settings: CRFSettings, *, refine: bool) -> None:
        self.problem, self.settings = problem, settings
        batch, gold, start = problem.batch, problem.gold, problem.start
        self.starts = np.unique(np.concatenate([[0], batch.lengths.cumsum()]))
        self.sentences = (
            without_repeats(batch, gold, self.starts) if refine else np.arange(len(self.starts) - 1)
        )
        self.visits = visits_by_token(self.starts, self.sentences)
        outside, cost = problem.recall_cost(self.visits)
        self.outside, self.recall_cost = outside or 0, cost * (RECASED_COST if problem.is_recased else refine)
        if settings.recall_cost is not None and outside is not None:
            self.recall_cost = settings.recall_cost
        self.temperature = max(LEAST_TEMPERATURE if refine else 1, 1 + self.recall_cost / COST_PER_DEGREE)
        self.occurrences, largest, squares = measure_features(
            batch, problem.n_features, tokens=self.visits > 0
        )
        largest[largest < 1e-100] = 1
        self.layout = _trained_cells(problem, settings, self.occurrences)
        self.pairs = _trained_pairs(problem, settings)
        self.n_pairs = int(np.count_nonzero(self.pairs))
        transitions = start.transitions[self.pairs] if start else np.zeros(self.n_pairs)
        self.start = np.concatenate([transitions, self.layout.values]) * self.temperature
        self.weights = self.start.copy()
        # Steps are sized as if no value were above 1, so that no feature's unit can make them diverge.
        self.largest = np.concatenate([np.ones(self.n_pairs), largest])
        # A score moves about `gain` times as far as each of the weights that it sums.
        columns_per_label = 1 + problem.parts.of_labels().counts.mean()
        self.gain = (
            max(1, (squares / largest**2).sum() / np.count_nonzero(self.visits)) * columns_per_label**2
        )
        self.squares = np.zeros(len(self.largest))  # AdaGrad sums each row's squared gradients here.
        extra = _extra_c2(problem, start, self.pairs, largest) if start else np.zeros(len(self.largest))
        self.c2 = settings.c2 + extra

    def _by_weight(self, by_row: Scores) -> Scores:
        """Repeat each row's number for each of its weights."""
        sizes = np.concatenate([np.ones(self.n_pairs, np.int64), self.layout.counts])
        return np.pad(by_row.repeat(sizes), (0, len(self.weights) - sizes.sum()))

    def _likelihoods(self, count: int) -> list[Likelihood]:
        batch, gold, parts = self.problem.batch, self.problem.gold, self.problem.parts
        batch.put_first(self.layout.counts == parts.n_columns)  # Full rows are added together.
        given = batch, gold.sets, parts, self.layout, self.pairs, constraints(gold.labels, gold.scheme)
        return [Likelihood(*given, recall_cost=self.recall_cost, outside=self.outside) for _ in range(count)]

    def result(self) -> tuple[SparseMatrix, Scores]:
        """Return the present weights of the features, zeros included, and the transitions."""
        transitions, n_cells = np.zeros(self.pairs.shape), self.layout.starts[-1]
        transitions[self.pairs], cells = np.split(self.weights / self.temperature, [self.n_pairs])
        return SparseMatrix(self.layout.starts, self.layout.columns[:n_cells], cells[:n_cells]), transitions

    def stochastic_passes(self) -> Iterator[float]:
        """Run AdaGrad on segments, and yield each pass's objective. The penalties take one step a pass."""
        [likelihood], c1, c2 = self._likelihoods(1), self.settings.c1, self._by_weight(self.c2)
        starts = segment_starts(self.problem.batch.lengths, self.problem.gold)
        segments = np.arange(len(starts) - 1).repeat(self.visits[starts[:-1]])
        random = np.random.RandomState(self.settings.seed)  # Unlike a Generator's, its stream never changes.
        adagrad = np.stack([self.largest, FIRST_SQUARES * self.largest**2], axis=1)
        count = min(STOCHASTIC_PASSES, self.settings.max_iterations)
        for done in range(count):
            schedule = math.sqrt(1 + done * RATE_GROWTH) * min(1, (count - done) / (count * COOLING_SHARE))
            adagrad[:, 0] = LEARNING_RATE * schedule / math.sqrt(self.gain) / np.maximum(self.largest, 1)
            loss = likelihood.descend(starts, random.permutation(segments), self.weights, adagrad)
            rates, moved = self._by_weight(adagrad[:, 0] / np.sqrt(adagrad[:, 1])), self.weights - self.start
            distance = np.maximum(np.abs(moved) - rates * c1, 0) / (1 + 2 * rates * c2)
            self.weights = self.start + np.copysign(distance, moved)
            self.squares = np.maximum(adagrad[:, 1] / self.largest**2 - FIRST_SQUARES, 0)
            yield loss + float((distance * (c1 + c2 * distance)).sum())

    def exact_passes(self, threads: Threads) -> Iterator[float]:
        """Run OWL-QN, and yield each pass's objective.

        Each thread finds the errors of a shard of sentences. Then each adds all those errors to the gradient
        of its own range of features. So every sum is made in the same order, on any number of threads.
        """
        trained = self._fill_out_rows()
        curvature = self.squares * CURVATURE_PER_SQUARE + 2 * self.c2 + LEAST_CURVATURE
        scale = self._by_weight(curvature**SCALE_POWER / np.maximum(self.largest, 1)) * trained
        sizes = np.diff(self.starts)[self.sentences] * self.problem.parts.n_columns
        n_shards = SHARDS_TOGETHER * math.ceil(sizes.sum() / SHARD_CELLS / SHARDS_TOGETHER)
        shards = [self.sentences[first:stop] for first, stop in _even_ranges(sizes, n_shards)]
        likelihoods = self._likelihoods(min(threads.count, len(shards)))
        ranges = _even_ranges(self.occurrences * np.sqrt(self.layout.counts), len(likelihoods))

        def evaluate(weights: Scores, gradient: Scores) -> float:
            def find(i: int) -> tuple[float, Scores]:
                return likelihoods[i % len(likelihoods)].find_errors(self.starts, shards[i], weights)

            def add(finders: list[Likelihood], own: tuple[int, int]) -> None:
                for likelihood in finders:
                    likelihood.add_errors(gradient, *own)

            loss = 0.0
            threads.map(lambda likelihood: likelihood.use_weights(weights), likelihoods)
            for first in range(0, len(shards), len(likelihoods)):
                found = threads.map(find, range(len(shards))[first : first + len(likelihoods)])
                for more, of_pairs in found:
                    loss += more
                    gradient[: self.n_pairs] += of_pairs
                threads.map(partial(add, likelihoods[: len(found)]), ranges)
            return loss

        c2 = self._by_weight(self.c2)
        minimiser = Minimiser(self.weights, self.start, scale, self.settings.c1, c2, threads)
        yield from minimiser.steps(evaluate, FIRST_STEP / self.gain)

    def _fill_out_rows(self) -> NDArray[np.bool_]:
        """Give features full rows where those are faster, and return a mask of the weights that are trained.

        This saves a fifth of the time with `all_possible_states=False`, where few rows are full at first.
        """
        width, old = self.problem.parts.n_columns, self.layout
        full = FULL_ROW_SPEEDUP * old.counts >= width

        def filled(vector: Scores) -> Scores:
            cells = with_full_rows(old._replace(values=vector[self.n_pairs :]), width, full)
            return np.concatenate([vector[: self.n_pairs], cells.values])

        trained = filled(np.ones(len(self.weights))) > 0
        self.start, self.weights = filled(self.start), filled(self.weights)
        self.layout = with_full_rows(old, width, full)
        return trained


def _even_ranges(sizes: NDArray[Any], count: int) -> list[tuple[int, int]]:
    """Part some items into at most `count` ranges of about the same total size."""
    cuts = np.searchsorted(sizes.cumsum(), sizes.sum() * np.arange(1, count) / count)
    return list(pairwise(sorted({0, *cuts.tolist(), len(sizes)})))


def _trained_cells(problem: Problem, settings: CRFSettings, occurrences: Scores) -> SparseMatrix:
    """Choose the features' cells, with their first values: full rows, those seen, and an earlier fit's."""
    least, n_columns = max(settings.min_freq, 1), problem.parts.n_columns
    seen = _seen_cells(problem)
    seen = seen.only(seen.values >= least)
    seen = seen._replace(values=np.zeros_like(seen.values))
    # A feature that occurs once for each column costs no more memory with a full row than the data does.
    full_from = {None: max(least, n_columns), True: least, False: math.inf}[settings.all_possible_states]
    cells = problem.start.weights.union(seen) if problem.start else seen
    return with_full_rows(cells, n_columns, occurrences >= full_from)


def _seen_cells(problem: Problem) -> SparseMatrix:
    """Count how often each feature occurs with each label, and with each part of one."""
    n_features, parts = problem.n_features, problem.parts
    by_label = count_pairs(problem.batch, problem.gold.sets.ids, n_features, parts.n_labels)
    shared = parts.of_labels().take(by_label.columns)  # Each cell gets the parts of its label.
    features = by_label.rows.astype(np.int32)
    return count_pairs(
        np.concatenate([features, features.repeat(shared.counts)]),
        np.concatenate([by_label.columns, shared.columns]),
        n_features,
        parts.n_columns,
        amounts=np.concatenate([by_label.values, by_label.values.repeat(shared.counts)]),
    )


def _trained_pairs(problem: Problem, settings: CRFSettings) -> NDArray[np.bool_]:
    """Choose the transitions that have a weight, as a K x K mask."""
    ids, K, every = problem.gold.sets.ids, len(problem.gold.labels), settings.all_possible_transitions
    if every or (every is None and K <= MOST_PAIRED_LABELS):
        return np.ones((K, K), bool)
    previous = np.concatenate([ids[:1], ids])
    previous[np.concatenate([[0], problem.batch.lengths.cumsum()])] = -1
    counts, pairs = count_pairs(previous[:-1], ids, K, K), np.zeros((K, K), bool)
    pairs[counts.rows, counts.columns] = counts.values >= settings.min_freq
    return pairs | (problem.start.transitions != 0) if problem.start else pairs


def _extra_c2(problem: Problem, start: Solution, pairs: NDArray[np.bool_], largest: Scores) -> Scores:
    """Say what to add to each row's c2 when building on `start`, so that a few sentences cannot undo many.

    The old sentences are gone, but a known feature that is common with old labels here was common in them
    too. Its weights rest on much evidence, and moving them would change many tags. That fades quickly as the
    new sentences become a larger share of the evidence.
    """
    is_old = np.isin(np.arange(len(problem.gold.labels)), start.weights.columns)
    *_, squares = measure_features(problem.batch, problem.n_features, tokens=is_old[problem.gold.sets.ids])
    strength = (start.n_trained / (start.n_trained + problem.batch.n_tokens)) ** FADING_POWER
    of_features = np.where(start.weights.counts > 0, np.minimum(squares, MOST_EXTRA_C2 * largest**2), 0)
    of_pairs = MOST_EXTRA_C2 * (is_old[:, None] | is_old)[pairs]
    return np.asarray(strength * np.concatenate([of_pairs, of_features]))
