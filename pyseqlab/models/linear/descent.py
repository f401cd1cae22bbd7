"""The CRF's optimiser: which weights it trains, how long its steps are, and when it stops."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab.models.fitted import Scores as Table
from pyseqlab.models.linear._census import measure_features, seen_pairs
from pyseqlab.models.linear._crf import Trainer
from pyseqlab.models.linear._feature_scorer import FeatureScorer
from pyseqlab.models.linear.problem import Problem, Solution
from pyseqlab.spans import span_constraints

STEP = 1.5
"""For tokens of one feature. It shrinks with the root of their number."""
FIRST_SQUARES = 0.1
"""What AdaGrad's sums start from, so that a faint first gradient does not take a whole step."""
LEAST_ERROR = 0.05
"""Tokens that are closer than this to certain are only sampled."""
MOST_RIVALS = 32
"""About the most labels that one token is compared with. Where there are more, they are sampled."""
PIECE = 512
"""A sequence over twice this long is learned in pieces, since one step for it all would overshoot."""
COOLING = 0.6
"""Passes with shrinking steps, for each one before them."""
STIFFEST = 10
"""The most that `partial_fit` adds to c2 for weights that were learned before."""
FEWEST_TOKENS, FEWEST_PASSES = 100_000, 30
"""A small corpus is cheap and its objective is noisy, so training reaches one of these before it may stop."""


class WeightSet(NamedTuple):
    """The settings that say which weights exist."""

    min_freq: int
    all_possible_states: bool | None
    all_possible_transitions: bool


class Descent:
    """Minimises the penalised loss of a problem. The penalties measure from its start, if it has one.

    `old_tokens` is how many that start was learned from.
    """

    def __init__(
        self, problem: Problem, weight_set: WeightSet, *, c1: float, c2: float, seed: int, old_tokens: int
    ) -> None:
        batch, gold, n_features, parts, start, *_ = problem
        K, least = len(gold.labels), min(max(weight_set.min_freq, 1), 2**31 - 1)
        counts, peaks, squares = measure_features(batch, n_features)
        # A feature that occurs once for each column costs no more memory with a full row than the data does.
        full_from = {None: max(least, parts.n_columns), True: least, False: math.inf}
        seen = seen_pairs(batch, gold.sets.ids, parts, n_features, least)
        self._scorer = FeatureScorer(
            start.weights.union(seen) if start else seen,
            parts,
            full=counts >= full_from[weight_set.all_possible_states],
        )
        self._transitions = start.transitions.copy() if start else np.zeros((K, K))
        trained = weight_set.all_possible_transitions | (_count_transitions(problem) >= least)
        constraints = (
            span_constraints(gold.labels, gold.scheme)
            if gold.scheme
            else (np.zeros((K, K)), np.zeros(K), np.zeros(K))
        )
        _split_long_sentences(problem, *constraints[1:])

        # Steps are sized as if no value were above 1, so that no feature's scale can make them diverge.
        peaks[peaks < 1e-100] = 1
        self._step = STEP / math.sqrt(max(1, (squares / peaks**2).sum() / batch.n_tokens))
        self._random = np.random.RandomState(seed)  # Unlike a Generator's, its stream never changes.
        self._order, self._n_tokens = np.arange(batch.n_sentences), batch.n_tokens
        extra, transitions_extra = _stiffness(problem, start, old_tokens, peaks) if start else (0.0, 0.0)
        self._trainer = Trainer(
            batch,
            gold.sets.ids,
            self._scorer,
            self._transitions,
            constraints,
            paces=_paces(FIRST_SQUARES * peaks**2, np.maximum(peaks, 1), c2 + extra),
            transition_paces=_paces(np.where(trained, FIRST_SQUARES, np.inf), 1.0, c2 + transitions_extra),
            c1=c1,
            seed=self._random.randint(2**31),
        )

    @property
    def solution(self) -> Solution:
        """A view of the present weights, zeros included."""
        return Solution(self._scorer.weights, self._transitions)

    def passes(self, most: int, tolerance: float) -> Iterator[float]:
        """Train, and give the objective of each pass.

        Long steps make the progress, until a pass gains less than `tolerance` of the objective. Then they
        shrink to nothing, which takes out the noise that they left.
        """
        history: list[float] = []
        fewest = min(FEWEST_TOKENS / self._n_tokens, FEWEST_PASSES)
        while len(history) < most / (1 + COOLING):
            history.append(self._run(len(history), 1))
            yield history[-1]
            if len(history) >= fewest and _has_levelled(history, tolerance):
                break
        n_cooling = min(most - len(history), math.ceil(COOLING * len(history)))
        for left in range(n_cooling, 0, -1):
            yield self._run(len(history), left / (n_cooling + 1))

    def _run(self, age: int, heat: float) -> float:
        self._random.shuffle(self._order)
        # AdaGrad's steps fade too fast to settle weights that only the penalty tells apart.
        step = self._step * heat * math.sqrt(1 + age / 8)
        return self._trainer.run(
            self._order,
            step=step,
            damping=2 / heat,
            least_error=LEAST_ERROR * heat,
            most_rivals=MOST_RIVALS / heat,
        )


def _paces(squares: ArrayLike, scale: ArrayLike, c2: ArrayLike) -> Table:
    return np.stack(np.broadcast_arrays(squares, scale, c2), axis=-1)


def _stiffness(problem: Problem, start: Solution, old_tokens: int, peaks: Table) -> tuple[Table, Table]:
    """What to add to c2 for (each feature, each transition), so that a few sentences cannot undo many.

    The old sentences are gone, but a known feature that is common with old labels here was common in them
    too. Its weights rest on much evidence, and moving them would change many tags. That fades quickly as the
    new sentences become a larger share of the evidence.
    """
    old = np.isin(np.arange(len(problem.gold.labels)), start.weights.columns)
    *_, squares = measure_features(problem.batch, problem.n_features, old[problem.gold.sets.ids])
    known = start.weights.counts > 0
    strength = (old_tokens / (old_tokens + problem.batch.n_tokens)) ** 4
    of_features = np.where(known, strength * np.minimum(squares, STIFFEST * peaks**2), 0)
    return of_features, np.where(old[:, None] | old, strength * STIFFEST, 0)


def _has_levelled(history: list[float], tolerance: float) -> bool:
    """Noise can hide a pass's gain, so it is averaged over the last quarter of the passes.

    Pass n gains about 1 / n^2, so any earlier lull is noise too.
    """
    window = len(history) // 4
    if not window or len(history) ** 2 * tolerance < 1:
        return False
    return history[-1 - window] - history[-1] <= window * tolerance * history[-1]


def _split_long_sentences(problem: Problem, start: Table, end: Table) -> None:
    """Cut only where the gold labels may end one sentence and start another."""
    ids, lengths = problem.gold.sets.ids, problem.batch.lengths
    long = lengths > 2 * PIECE
    if long.any():
        stops = lengths.cumsum()[long]
        wanted = np.concatenate(list(map(np.arange, stops - lengths[long], stops, repeat(PIECE))))
        possible = np.concatenate([np.flatnonzero(start[ids] + np.roll(end[ids], 1) == 0), [len(ids)]])
        problem.batch.split(possible[possible.searchsorted(wanted)])


def _count_transitions(problem: Problem) -> NDArray[np.int64]:
    ids, K = problem.gold.sets.ids, len(problem.gold.labels)
    before = np.concatenate([[-1], ids])
    before[problem.batch.lengths.cumsum()] = -1
    pairs = (before[:-1] * K + ids)[(before[:-1] >= 0) & (ids >= 0)]
    return np.bincount(pairs, minlength=K * K).reshape(K, K)
