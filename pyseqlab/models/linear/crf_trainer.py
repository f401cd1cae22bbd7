"""The CRF's trainer. It minimises

    sum(-log P(gold | tokens)) + c1 * |w - w0|_1 + c2 * |w - w0|^2

where w0 is what an earlier fit learned, or 0. A few passes of stochastic gradient descent come near the
optimum cheaply, but their noise keeps them from settling. OWL-QN, on exact gradients, goes the rest of the
way. Training stops once its last few steps together have gained less than `tolerance` of the objective.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features.sparse import SparseMatrix, count_pairs
from pyseqlab.models.estimator import OnPass, Record
from pyseqlab.models.examples import segment_starts, visits_by_token, without_repeats
from pyseqlab.models.fitted import Scores, constraints
from pyseqlab.models.linear._crf import Likelihood, minimise
from pyseqlab.models.linear._feature_scorer import with_full_rows
from pyseqlab.models.linear._statistics import measure_features
from pyseqlab.models.linear.emissions import round_crf
from pyseqlab.models.linear.problem import Problem, Solution, recall_cost_for

STOCHASTIC_PASSES = 8
LEARNING_RATE = 5
"""For a score that sums one weight. It shrinks as more weights share the work."""
FIRST_SQUARES = 10
"""What AdaGrad's sums start from. With less, a rare feature's first step overshoots."""
WINDOW = 5
"""The steps over which progress is measured."""
LEAST_TEMPERATURE, COST_PER_DEGREE = 1.2, 4
"""Many features fit their training words so well that the model is a little too sure of new ones, and
a recall cost makes it more so. Its weights are divided by a temperature, which changes no label."""
FIRMEST = 10
"""The most that `partial_fit` adds to c2 for weights that were learned before."""


# Which weights a CRF trains. Every other weight is 0.

MOST_PAIRED_LABELS = 100
"""With more labels, a weight for every pair costs more than all the rest of training."""


class WeightSet(NamedTuple):
    """The settings, as in CRFsuite, that choose the weights."""

    min_freq: float
    all_possible_states: bool | None
    all_possible_transitions: bool | None

    def cells(self, problem: Problem, occurrences: Scores) -> SparseMatrix:
        """The features' starting weights: full rows, the pairs seen, and those of an earlier fit."""
        least, n_columns = max(self.min_freq, 1), problem.parts.n_columns
        seen = _seen_pairs(problem)
        seen = seen.only(seen.values >= least)
        seen = seen._replace(values=np.zeros_like(seen.values))
        # A feature that occurs once for each column costs no more memory with a full row than the data does.
        full_from = {None: max(least, n_columns), True: least, False: math.inf}[self.all_possible_states]
        cells = problem.start.weights.union(seen) if problem.start else seen
        return with_full_rows(cells, n_columns, occurrences >= full_from)

    def pairs(self, problem: Problem) -> NDArray[np.bool_]:
        """The transitions that have a weight, K x K."""
        ids, K = problem.gold.sets.ids, len(problem.gold.labels)
        if self.all_possible_transitions or (
            self.all_possible_transitions is None and K <= MOST_PAIRED_LABELS
        ):
            return np.ones((K, K), bool)
        previous = np.concatenate([ids[:1], ids])
        previous[np.concatenate([[0], problem.batch.lengths.cumsum()])] = -1
        counts, pairs = count_pairs(previous[:-1], ids, K, K), np.zeros((K, K), bool)
        pairs[counts.rows, counts.columns] = counts.values >= self.min_freq
        return pairs | (problem.start.transitions != 0) if problem.start else pairs


def _seen_pairs(problem: Problem) -> SparseMatrix:
    """How often each feature occurs with each label, and with each part of one."""
    n_features, parts = problem.n_features, problem.parts
    by_label = count_pairs(problem.batch, problem.gold.sets.ids, n_features, parts.n_labels)
    if parts.n_columns == parts.n_labels:
        return by_label
    shared = parts.of_labels().take(by_label.columns)  # For each pair, the parts of its label.
    features = by_label.rows.astype(np.int32)
    return count_pairs(
        np.concatenate([features, features.repeat(shared.counts)]),
        np.concatenate([by_label.columns, shared.columns]),
        n_features,
        parts.n_columns,
        amounts=np.concatenate([by_label.values, by_label.values.repeat(shared.counts)]),
    )


class CRFSettings(NamedTuple):
    c1: float
    c2: float
    max_iterations: int
    tolerance: float
    weight_set: WeightSet
    recall_cost: float | None
    refine: bool
    """Whether to count repeats once, and choose a recall cost and a temperature."""
    refine_hand_made: bool
    """The same for hand-made features, which keep CRFsuite's objective unless `refine=True` is given."""
    seed: int


def train_crf(problem: Problem, report: OnPass, *, settings: CRFSettings) -> Solution:
    optimiser = Optimiser(problem, settings)
    losses: list[float] = []
    passes = chain(optimiser.stochastic_passes(), optimiser.exact_passes())
    for number, loss in enumerate(islice(passes, settings.max_iterations)):
        record: Record = {"loss": loss}
        if problem.dev:
            weights, transitions = optimiser.result()
            record |= problem.score_dev(weights.take(problem.dev.features), transitions).record()
        report(record)
        if number >= STOCHASTIC_PASSES and loss not in losses[-1:]:  # Not a step that was taken back.
            losses.append(loss)
        if len(losses) > WINDOW and losses[-1 - WINDOW] - loss < settings.tolerance * loss:
            break
    weights, transitions = optimiser.result()
    if problem.of_words:
        weights = round_crf(weights)
    elif not problem.start:  # Rounding would also move imported weights that training left alone.
        weights = weights.rounded()
    n_trained = problem.batch.n_tokens + (problem.start.n_trained if problem.start else 0)
    return Solution(weights.nonzero(), transitions, n_trained)


class Optimiser:
    """The weights as one vector: the trained transitions, and then the cells of `layout`.

    A group is one transition, or the cells of one feature. They share a learning rate, a scale and c2.
    """

    def __init__(self, problem: Problem, settings: CRFSettings) -> None:
        self.problem, self.settings = problem, settings
        batch, gold, start = problem.batch, problem.gold, problem.start
        refine = settings.refine if problem.of_words else settings.refine_hand_made
        self.starts = np.unique(np.concatenate([[0], batch.lengths.cumsum()]))
        self.sentences = (
            without_repeats(batch, gold, self.starts) if refine else np.arange(len(self.starts) - 1)
        )
        visits = visits_by_token(self.starts, self.sentences)
        outside, cost = recall_cost_for(gold, visits)
        self.outside, self.recall_cost = outside or 0, cost * refine
        if settings.recall_cost is not None and outside is not None:
            self.recall_cost = settings.recall_cost
        self.temperature = max(LEAST_TEMPERATURE if refine else 1, 1 + self.recall_cost / COST_PER_DEGREE)
        occurrences, peaks, squares = measure_features(batch, problem.n_features, visits > 0)
        peaks[peaks < 1e-100] = 1
        self.layout = settings.weight_set.cells(problem, occurrences)
        self.pairs = settings.weight_set.pairs(problem)
        self.n_pairs = int(np.count_nonzero(self.pairs))
        transitions = start.transitions[self.pairs] if start else np.zeros(self.n_pairs)
        self.start = np.concatenate([transitions, self.layout.values]) * self.temperature
        self.weights = self.start.copy()
        # Steps are sized as if no value were above 1, so that no feature's unit can make them diverge.
        self.peaks = np.concatenate([np.ones(self.n_pairs), peaks])
        columns_per_label = 1 + problem.parts.of_labels().counts.mean()
        self.sharing = max(1, (squares / peaks**2).sum() / np.count_nonzero(visits)) * columns_per_label**2
        """About how far a score moves when each weight that it sums moves by its gradient."""
        self.squares = np.zeros(len(self.peaks))
        """Of each group's stochastic gradients, summed. It estimates the curvature."""
        firmness = _firmness(problem, start, self.pairs, peaks) if start else np.zeros(len(self.peaks))
        self.c2 = settings.c2 + firmness

    def _by_weight(self, by_group: Scores) -> Scores:
        sizes = np.concatenate([np.ones(self.n_pairs, np.int64), self.layout.counts])
        return np.pad(by_group.repeat(sizes), (0, len(self.weights) - sizes.sum()))

    def _likelihood(self) -> Likelihood:
        batch, gold, _, parts, *_ = self.problem
        batch.put_first(self.layout.counts == parts.n_columns)  # So that the CPU predicts which come next.
        return Likelihood(
            batch,
            gold.sets,
            parts,
            self.layout,
            self.pairs,
            constraints(gold.labels, gold.scheme),
            recall_cost=self.recall_cost,
            outside=self.outside,
        )

    def result(self) -> tuple[SparseMatrix, Scores]:
        """The present weights of the features, zeros included, and the transitions."""
        transitions, n_cells = np.zeros(self.pairs.shape), self.layout.starts[-1]
        transitions[self.pairs], cells = np.split(self.weights / self.temperature, [self.n_pairs])
        return SparseMatrix(self.layout.starts, self.layout.columns[:n_cells], cells[:n_cells]), transitions

    def stochastic_passes(self) -> Iterator[float]:
        """AdaGrad, on segments of long sentences. The penalties take their proximal step once a pass."""
        likelihood, c1, c2 = self._likelihood(), self.settings.c1, self._by_weight(self.c2)
        starts = segment_starts(self.problem.batch.lengths, self.problem.gold)
        segments = np.arange(len(starts) - 1).repeat(
            visits_by_token(self.starts, self.sentences)[starts[:-1]]
        )
        random = np.random.RandomState(self.settings.seed)  # Unlike a Generator's, its stream never changes.
        adagrad = np.stack([self.peaks, FIRST_SQUARES * self.peaks**2], axis=1)
        count = min(STOCHASTIC_PASSES, self.settings.max_iterations)
        for done in range(count):
            # AdaGrad's own decay is too fast at first, and too slow to take out the noise at the end.
            schedule = math.sqrt(1 + done / 2) * min(1, 2 * (count - done) / count)
            adagrad[:, 0] = LEARNING_RATE * schedule / math.sqrt(self.sharing) / np.maximum(self.peaks, 1)
            loss = likelihood.descend(starts, random.permutation(segments), self.weights, adagrad)
            rates, moved = self._by_weight(adagrad[:, 0] / np.sqrt(adagrad[:, 1])), self.weights - self.start
            distance = np.maximum(np.abs(moved) - rates * c1, 0) / (1 + 2 * rates * c2)
            self.weights = self.start + np.copysign(distance, moved)
            self.squares = np.maximum(adagrad[:, 1] / self.peaks**2 - FIRST_SQUARES, 0)
            yield loss + float((distance * (c1 + c2 * distance)).sum())

    def exact_passes(self) -> Iterator[float]:
        """OWL-QN, on variables x such that w = w0 + scale * x.

        A full correction for each weight's own curvature would overshoot, since features that occur together
        share the work. Its square root does best.
        """
        trained = self._fill_out_rows()
        curvature = self.squares / 4 + 2 * self.c2 + 0.01
        scale = self._by_weight(curvature**-0.25 / np.maximum(self.peaks, 1)) * trained
        likelihood, l2 = self._likelihood(), self._by_weight(self.c2) * scale**2
        weights, pull = np.empty_like(scale), np.empty_like(scale)

        def evaluate(x: Scores, gradient: Scores) -> float:
            np.add(np.multiply(scale, x, out=weights), self.start, out=weights)
            loss = likelihood.loss(self.starts, self.sentences, weights, gradient)
            gradient *= scale
            gradient += np.multiply(l2, x, out=pull)
            gradient += pull
            return loss + float(np.multiply(pull, x, out=pull).sum())

        first = np.divide(self.weights - self.start, scale, out=np.zeros_like(scale), where=scale > 0)
        for loss, x in minimise(evaluate, first, self.settings.c1 * scale, 0.2 / self.sharing):
            np.add(np.multiply(scale, x, out=self.weights), self.start, out=self.weights)
            yield loss

    def _fill_out_rows(self) -> NDArray[np.bool_]:
        """Give full rows to the features for which those are faster. Returns which weights are real."""
        width, old = self.problem.parts.n_columns, self.layout
        full = 4 * old.counts >= width

        def filled(vector: Scores) -> Scores:
            cells = with_full_rows(old._replace(values=vector[self.n_pairs :]), width, full)
            return np.concatenate([vector[: self.n_pairs], cells.values])

        trained = filled(np.ones(len(self.weights))) > 0
        self.start, self.weights = filled(self.start), filled(self.weights)
        self.layout = with_full_rows(old, width, full)
        return trained


def _firmness(problem: Problem, start: Solution, pairs: NDArray[np.bool_], peaks: Scores) -> Scores:
    """What to add to each group's c2 when building on `start`, so that a few sentences cannot undo many.

    The old sentences are gone, but a known feature that is common with old labels here was common in them
    too. Its weights rest on much evidence, and moving them would change many tags. That fades quickly as the
    new sentences become a larger share of the evidence.
    """
    is_old = np.isin(np.arange(len(problem.gold.labels)), start.weights.columns)
    *_, squares = measure_features(problem.batch, problem.n_features, is_old[problem.gold.sets.ids])
    strength = (start.n_trained / (start.n_trained + problem.batch.n_tokens)) ** 4
    of_features = np.where(start.weights.counts > 0, np.minimum(squares, FIRMEST * peaks**2), 0)
    of_pairs = FIRMEST * (is_old[:, None] | is_old)[pairs]
    return np.asarray(strength * np.concatenate([of_pairs, of_features]))
