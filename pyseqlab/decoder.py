"""Exact decoding of score arrays.

`A[i, j]` scores label i followed by j, and `B[t, j]` scores label j at position t. `start` and `end` score
the first and the last label. Scores add, higher is better, and -inf forbids. Inputs are never modified.
"""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab._core._chain import Transitions
from pyseqlab._core._decode import ScoreBatch, best_path, nbest, posteriors, sample
from pyseqlab._core._forward import Potentials
from pyseqlab._core._scores import checked_sequence
from pyseqlab.errors import as_integer, overflow
from pyseqlab.limits import MAX_ENUMERATED_PATHS
from pyseqlab.threads import map_threads, thread_count

LabelIds = NDArray[np.int32]
Floats = NDArray[np.float64]

# A batch is split into blocks of at least this many scores, which are worth starting a thread for.
_SCORES_PER_BLOCK = 50_000
_MOST_BLOCKS = 64
# Each block has its own table of transition counts. Together they hold at most this many cells.
_MOST_COUNTS = 2**24


class Decoder:
    """Transition scores, prepared once for any number of sequences. Threads may share a decoder."""

    def __init__(self, A: ArrayLike, *, start: ArrayLike | None = None, end: ArrayLike | None = None) -> None:
        self.transitions = Transitions(A, start, end)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "potentials"}

    def __repr__(self) -> str:
        return f"<Decoder of {self.transitions.n_labels} labels>"

    @cached_property
    def potentials(self) -> Potentials:
        """exp(A) is made on first use. Two threads may both make it, which costs only time."""
        return Potentials(self.transitions)

    def viterbi(self, B: ArrayLike) -> tuple[LabelIds, float]:
        """Return the best path and its score. Ties go to the lowest last label, then predecessor."""
        return best_path(self.transitions, B)

    def greedy(self, B: ArrayLike) -> tuple[LabelIds, float]:
        """Return the path that takes the best next label at each step, and its score."""
        return best_path(self.transitions, B, greedy=True)

    def nbest(self, B: ArrayLike, n: int) -> list[tuple[LabelIds, float]]:
        """Return the n best paths and their scores, best first; fewer if fewer are allowed."""
        return nbest(self.transitions, B, n)

    def sample(self, B: ArrayLike, n: int, seed: "int | np.random.Generator | None" = 0) -> LabelIds:
        """Draw an (n, T) array of independent paths, each with a probability proportional to exp(score).

        The same seed gives the same paths. For new ones at each call, pass a numpy Generator or None.
        """
        return sample(self.potentials, B, as_integer(n, "n", least=0), np.random.default_rng(seed))

    def log_partition(self, B: ArrayLike) -> float:
        """Return the log of the sum of exp(score) over all paths."""
        return posteriors(self.potentials, B)[0]

    def marginals(self, B: ArrayLike) -> Floats:
        """Return each label's probability at each position, where a path's is proportional to exp(score)."""
        return posteriors(self.potentials, B, want_marginals=True)[1]

    def transition_counts(self, B: ArrayLike) -> Floats:
        """Return the expected number of times that label i is followed by j: the gradient of log Z by A."""
        counts = posteriors(self.potentials, B, want_marginals=True, want_counts=True)[2]
        return counts[:, : self.transitions.n_labels]

    def viterbi_batch(
        self,
        B: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        n_jobs: int | None = 1,
    ) -> tuple[LabelIds, Floats]:
        """Return the best path and score of each sequence.

        B is (sum(lengths), K), or padded to (N, T, K), when `lengths` is optional. A padded B may have an
        (N, T) mask in place of `lengths`: positions where that is false are skipped, wherever they stand.
        Padding is never read. The paths have B's shape less its last axis, with -1 at padding.
        """
        batch = ScoreBatch(B, lengths, mask, self.transitions.n_labels)
        paths, scores = batch.new_result((), np.int32, -1), np.empty(len(batch.lengths))
        blocks, flat = self._blocks(batch, _most_blocks(n_jobs)), paths.ravel()
        map_threads(lambda block: batch.viterbi(self.transitions, block, flat, scores), blocks, n_jobs)
        return batch.restore(paths, -1), scores

    def log_partition_batch(
        self,
        B: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        n_jobs: int | None = 1,
    ) -> Floats:
        """Return log Z of each sequence. The batch is as for `viterbi_batch`."""
        return self._log_z(ScoreBatch(B, lengths, mask, self.transitions.n_labels), None, n_jobs)

    def marginals_batch(
        self,
        B: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        n_jobs: int | None = 1,
    ) -> Floats:
        """Return the marginals in B's shape, with 0 at padding. The batch is as for `viterbi_batch`."""
        batch = ScoreBatch(B, lengths, mask, self.transitions.n_labels)
        marginals = batch.new_result((self.transitions.n_labels,), np.float64, 0)
        self._log_z(batch, marginals.ravel(), n_jobs)
        return batch.restore(marginals, 0)

    def posteriors_batch(
        self,
        B: ArrayLike,
        lengths: ArrayLike | None = None,
        *,
        mask: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        n_jobs: int | None = 1,
    ) -> tuple[Floats, Floats, Floats]:
        """Return log Z of each sequence, the marginals and the expected transition counts, in one pass.

        The batch is as for `viterbi_batch`. The marginals have B's shape, with 0 at padding. The (K, K)
        counts are summed over the batch. `weights` has a number for each sequence, which scales its share of
        the counts and nothing else. No result depends on `n_jobs`.
        """
        K = self.transitions.n_labels
        batch, potentials = ScoreBatch(B, lengths, mask, K), self.potentials
        log_z, marginals = np.empty(len(batch.lengths)), batch.new_result((K,), np.float64, 0)
        scales = None if weights is None else np.array(weights, np.float64)
        if scales is not None and scales.shape != log_z.shape:
            raise ValueError(f"weights must have shape {log_z.shape}, one per sequence, not {scales.shape}")
        # The blocks do not depend on n_jobs, so the counts are always added up in the same order.
        counts = map_threads(
            lambda block: batch.posteriors(
                potentials, block, log_z, marginals.ravel(), want_counts=True, weights=scales
            ),
            self._blocks(batch, min(_MOST_BLOCKS, _MOST_COUNTS // K**2)),
            n_jobs,
        )
        return log_z, batch.restore(marginals, 0), np.ascontiguousarray(sum(counts[1:], counts[0]))

    def _log_z(self, batch: ScoreBatch, marginals: Floats | None, n_jobs: int | None) -> Floats:
        """Return log Z of each sequence, and fill in the flattened marginals unless they are None."""
        log_z, potentials = np.empty(len(batch.lengths)), self.potentials
        blocks = self._blocks(batch, _most_blocks(n_jobs))
        map_threads(lambda block: batch.posteriors(potentials, block, log_z, marginals), blocks, n_jobs)
        return log_z

    def _blocks(self, batch: ScoreBatch, most: int) -> list[range]:
        """Split a batch's sequences into at most this many blocks of about equal work."""
        sequences = len(batch.lengths)
        worthwhile = math.prod(batch.shape) * self.transitions.n_labels // _SCORES_PER_BLOCK
        count = min(sequences, worthwhile, most)
        if count < 2:
            return [range(sequences)]
        ends = batch.lengths.cumsum()
        cuts = ends.searchsorted(np.arange(1, count) * ends[-1] // count, side="right").tolist()
        return [range(first, stop) for first, stop in pairwise([0, *cuts, sequences]) if first < stop]


def _most_blocks(n_jobs: int | None) -> int:
    """Allow several blocks for each thread, which evens out their work."""
    threads = thread_count(n_jobs)
    return 1 if threads == 1 else 4 * threads


def viterbi(
    A: ArrayLike, B: ArrayLike, *, start: ArrayLike | None = None, end: ArrayLike | None = None
) -> tuple[LabelIds, float]:
    """Return the best path and its score. To decode many sequences under one A, use a `Decoder`."""
    return best_path(Transitions(A, start, end), B)


def greedy(
    A: ArrayLike, B: ArrayLike, *, start: ArrayLike | None = None, end: ArrayLike | None = None
) -> tuple[LabelIds, float]:
    """Take the best next label at each step, and return the path and its score. It may miss the best path."""
    return best_path(Transitions(A, start, end), B, greedy=True)


def exhaustive(
    A: ArrayLike, B: ArrayLike, *, start: ArrayLike | None = None, end: ArrayLike | None = None
) -> tuple[LabelIds, float]:
    """Find the best path and its score by scoring all K ** T paths. It is for teaching and for checks."""
    transitions = Transitions(A, start, end)
    emissions = checked_sequence(B, transitions.n_labels)
    T, K = emissions.shape
    if K ** min(T, 64) > MAX_ENUMERATED_PATHS:
        raise ValueError(
            f"{K} ** {T} paths are too many to score one by one (the limit is {MAX_ENUMERATED_PATHS:,}); "
            "viterbi finds the same best score"
        )
    if T == 0:
        return np.empty(0, np.int32), 0.0

    # In base K, a path's index has its last label first, so argmax breaks ties as Viterbi does.
    pairs, first, last = transitions.tables()
    with np.errstate(over="ignore", invalid="ignore"):
        scores = (first + emissions[0])[:, None]
        for row in emissions[1:]:
            scores = (scores + pairs.T[:, :, None]).reshape(K, -1)
            scores += row[:, None]
        scores += last[:, None]
    index = int(np.fmax(scores, -np.inf, out=scores).argmax())
    score = float(scores.flat[index])
    if not np.isfinite(score):
        return best_path(transitions, emissions)  # It raises, and says why and where.
    return np.array([index // K**t % K for t in range(T)], np.int32), score


def path_score(
    A: ArrayLike,
    B: ArrayLike,
    path: ArrayLike,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
) -> float:
    """Add up the score of one path, in the order that the decoders use. A forbidden path scores -inf."""
    pairs, first, last = Transitions(A, start, end).tables()
    emissions = checked_sequence(B, len(pairs))
    T, K = emissions.shape
    labels = np.asarray(path)
    if labels.size and labels.dtype.kind not in "iu":
        raise TypeError(f"path must hold integer labels, not {labels.dtype}")
    if labels.shape != (T,):
        raise ValueError(f"path must have shape ({T},), a label for each row of B, not {labels.shape}")
    if T == 0:
        return 0.0
    if labels.min() < 0 or labels.max() >= K:
        raise ValueError(f"path must hold labels from 0 to {K - 1}, not {labels.min()} to {labels.max()}")

    terms = np.empty(2 * T + 1)
    terms[0], terms[-1] = first[labels[0]], last[labels[-1]]
    terms[1::2] = emissions[np.arange(T), labels]
    terms[2:-1:2] = pairs[labels[:-1], labels[1:]]
    if terms.min() == -np.inf:
        return -np.inf
    with np.errstate(over="ignore"):
        score = float(terms.cumsum()[-1])  # Unlike sum, cumsum adds from left to right.
    if not np.isfinite(score):
        raise overflow(None)
    return score
