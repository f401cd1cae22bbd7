"""The CRF's training loop: stochastic gradient descent, a whole pass in one call.

Each feature has a step of its own, which shrinks with the gradients it has met (AdaGrad; Duchi et al., 2011).
A token's gradient is the same row for all its features, so an update is one scaled row addition each. The
penalties are applied once a pass, by their proximal step, which leaves exact zeros.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free
from libc.string cimport memset

from pyseqlab._chain cimport Transitions, set_transitions
from pyseqlab._forward cimport Posteriors, Potentials, forward_backward, refresh_factors
from pyseqlab._simd cimport Kernels, kernels, prefetch, stride_for
from pyseqlab._workspace cimport OK, Workspace, check, spend
from pyseqlab.features._batch cimport FeatureBatch, sentence_length, sentence_start
from pyseqlab.features._buffer cimport Buffer
from pyseqlab.features._strings cimport mix
from pyseqlab.models._labeller cimport aligned
from pyseqlab.models._linear cimport FeatureScorer

import numpy as np


cdef struct Pace:
    double squares      # of the gradients so far
    double scale        # of the feature's values


cdef struct Penalty:
    double c1, c2


cdef inline double shrink(double* weight, double anchor, double rate, Penalty penalty) noexcept nogil:
    """Take the proximal step towards `anchor`, and return the penalty that is left."""
    cdef double distance = fabs(weight[0] - anchor) - rate * penalty.c1
    distance = (distance if distance > 0 else 0) / (1 + 2 * rate * penalty.c2)
    weight[0] = anchor + copysign(distance, weight[0] - anchor)
    return distance * (penalty.c1 + penalty.c2 * distance)


@cython.final
cdef class Trainer:
    """Trains the weights of `scorer` and `transitions` in place. The batch's ids and `gold` must fit them.

    The penalties measure from the weights at the start. `paces` has a row (squares, scale) per feature, and
    `transition_squares` a number per transition: inf keeps a weight as it is. `constraints` is (A, start, end).
    """

    cdef FeatureBatch batch
    cdef const int32_t[::1] gold
    cdef FeatureScorer scorer
    cdef double[::1] anchors
    cdef double[:, ::1] paces
    cdef double[:, ::1] transitions, transition_squares, transition_gradient
    cdef const double[:, ::1] transition_anchors, forbidden
    cdef Transitions chain
    cdef Potentials potentials
    cdef Penalty penalty
    cdef double step, damping, least_error
    cdef uint64_t random_state
    cdef Workspace workspace
    cdef const Kernels* simd
    cdef Buffer score_memory

    def __cinit__(
        self, FeatureBatch batch not None, gold, FeatureScorer scorer not None, transitions, constraints, *,
        paces, transition_squares, c1, c2, seed,
    ):
        self.batch, self.gold, self.scorer, self.paces = batch, gold, scorer, paces
        self.anchors = np.array(scorer.values) if np.any(scorer.values) else None
        self.transitions, self.transition_anchors = transitions, transitions.copy()
        self.transition_squares = transition_squares
        self.transition_gradient = np.zeros((len(transitions), stride_for(len(transitions))))
        self.forbidden, start, end = constraints
        self.chain = Transitions(transitions + self.forbidden, start, end, mutable=True)
        self.potentials, self.workspace = Potentials(self.chain), Workspace()
        self.penalty, self.random_state = Penalty(c1, c2), seed

    def __dealloc__(self):
        free(self.score_memory.data)

    def run(self, const int64_t[::1] order not None, *, double step, double damping, double least_error):
        """One pass. Returns the objective, with each sentence's loss taken just before learning from it.

        A weight's rate is `step` over the root of its squares, and stays below 1 / `damping`. A token whose gold
        label lacks less than `least_error` of being certain is only sampled.
        """
        cdef Py_ssize_t i, waiting = 0
        cdef double objective = 0
        self.simd, self.step, self.damping, self.least_error = kernels(), step, damping, least_error
        with nogil:
            for i in range(order.shape[0]):
                if sentence_length(self.batch, order[i]):
                    objective += self.learn(order[i])
                # Transitions cost K^2 to update, so they wait until that is small beside the sentences' cost.
                waiting += sentence_length(self.batch, order[i])
                if waiting > 4 * self.transitions.shape[0]:
                    self.update_transitions()
                    waiting = 0
            self.update_transitions()
            objective += self.apply_penalties()
        return objective

    cdef inline double rate(self, double squares, double scale) noexcept nogil:
        return self.step / (scale * sqrt(squares) + self.step * self.damping)

    cdef double learn(self, Py_ssize_t sentence) except? -1 nogil:
        """Step down the gradient of one sentence's loss, -log p(gold), and return that loss.

        The gradient is what the model expects of each label and transition, less what the gold labels show.
        """
        cdef Py_ssize_t t, T = sentence_length(self.batch, sentence), width = self.scorer.step
        cdef Py_ssize_t first = sentence_start(self.batch, sentence)
        cdef const int64_t* ends = <int64_t*>self.batch.ends.data + first
        cdef const int32_t* gold = &self.gold[first]
        cdef double* B = aligned(&self.score_memory, 2 * T * width)
        cdef double* shown = B + T * width
        cdef bint complete = True
        self.scorer.score(self.batch, sentence, B)
        for t in range(T):
            complete &= gold[t] >= 0
        cdef double gold_score = self.count_gold(gold, B, T) if complete else self.infer_gold(gold, B, T, shown)
        if gold_score == -INFINITY:
            return 0
        check(self.expect(B, T), &self.workspace.scratch, sentence)
        for t in range(T):
            if complete:
                B[gold[t]] -= 1
                self.update_token(ends[t], ends[t + 1], B, -B[gold[t]])
            else:
                self.simd.add_scaled(B, shown + t * width, -1, width)
                self.update_token(ends[t], ends[t + 1], B, B[self.simd.argmax(B, self.transitions.shape[0])])
            B += width
        cdef double loss = self.workspace.scratch.score - gold_score
        spend(&self.workspace.scratch, 16 * (ends[T] - ends[0]) * width)
        return loss

    cdef int expect(self, double* B, Py_ssize_t T) except -1 nogil:
        """Turn scores into marginals, and add the expected transitions to their gradient."""
        cdef Posteriors out = Posteriors(B, self.scorer.step, &self.transition_gradient[0, 0])
        return forward_backward(&self.potentials.factors, B, out.step, T, out, &self.workspace.scratch)

    cdef double count_gold(self, const int32_t* gold, const double* B, Py_ssize_t T) noexcept nogil:
        """Take the gold path's transitions from their gradient, and return its score."""
        cdef double score = B[gold[0]]
        cdef Py_ssize_t t
        for t in range(1, T):
            score += self.transitions[gold[t - 1], gold[t]] + B[t * self.scorer.step + gold[t]]
            self.transition_gradient[gold[t - 1], gold[t]] -= 1
        return score

    cdef double infer_gold(self, const int32_t* gold, const double* B, Py_ssize_t T, double* shown) except? -1 nogil:
        """The same where some gold labels are not the model's: those tokens may take any label.

        `shown` gets the marginals of the paths that agree with the rest. If there is none, the score is -inf.
        """
        cdef Py_ssize_t t, j, width = self.scorer.step
        for t in range(T):
            for j in range(width):
                shown[t * width + j] = B[t * width + j]
                if gold[t] >= 0 and j != gold[t] and j < self.transitions.shape[0]:
                    shown[t * width + j] = -INFINITY
        self.negate_transition_gradient()
        cdef int status = self.expect(shown, T)
        self.negate_transition_gradient()
        return self.workspace.scratch.score if status == OK else -INFINITY

    cdef void negate_transition_gradient(self) noexcept nogil:
        cdef double* gradient = &self.transition_gradient[0, 0]
        self.simd.add_scaled(
            gradient, gradient, -2, self.transition_gradient.shape[0] * self.transition_gradient.shape[1]
        )

    cdef void update_token(self, Py_ssize_t first, Py_ssize_t stop, double* gradient, double error) noexcept nogil:
        """Update the features from `first` to `stop`, given the gradient of the token's label scores.

        Most tokens are soon nearly certain. Few of those are taken, and count for more: the mean is the same.
        """
        cdef double boost = 1, value, amount
        if error < self.least_error:
            self.random_state += 0x9E3779B97F4A7C15ULL
            if (mix(mix(self.random_state)) >> 11) * self.least_error >= error * 2.0 ** 53:
                return
            boost = self.least_error / error
        cdef const int32_t* ids = <int32_t*>self.batch.ids.data
        cdef const double* values = <double*>self.batch.values.data if self.batch.values.size else NULL
        cdef const int64_t* starts = &self.scorer.starts[0]
        cdef const int32_t* columns = &self.scorer.columns[0]
        cdef double* weights = &self.scorer.values[0]
        cdef Py_ssize_t i, c, n_columns = self.scorer.parts.n_columns
        cdef Pace* pace
        for i in range(first, stop):
            prefetch(&self.paces[ids[i], 0])
        self.scorer.parts.gather(gradient)
        for i in range(first, stop):
            value = values[i] if values else 1
            pace = <Pace*>&self.paces[ids[i], 0]
            pace.squares += (boost * value * error) ** 2
            amount = -boost * value * self.rate(pace.squares, pace.scale)
            if starts[ids[i] + 1] - starts[ids[i]] == n_columns:
                self.simd.add_scaled(weights + starts[ids[i]], gradient, amount, self.scorer.step)
            else:
                for c in range(starts[ids[i]], starts[ids[i] + 1]):
                    weights[c] += amount * gradient[columns[c]]

    cdef void update_transitions(self) noexcept nogil:
        cdef Py_ssize_t i, j, K = self.transitions.shape[0]
        cdef double gradient
        for i in range(K):
            for j in range(K):
                gradient = self.transition_gradient[i, j]
                self.transition_squares[i, j] += gradient * gradient
                self.transitions[i, j] -= gradient * self.rate(self.transition_squares[i, j], 1)
        self.publish_transitions()

    cdef void publish_transitions(self) noexcept nogil:
        """Hand the decoder the present transitions, by way of the gradient's memory, which ends up cleared."""
        cdef Py_ssize_t i, j, K = self.transitions.shape[0], stride = self.transition_gradient.shape[1]
        for i in range(K):
            for j in range(K):
                self.transition_gradient[i, j] = self.transitions[i, j] + self.forbidden[i, j]
        set_transitions(&self.chain.chain, &self.transition_gradient[0, 0], stride)
        refresh_factors(&self.potentials.factors)
        memset(&self.transition_gradient[0, 0], 0, K * stride * sizeof(double))

    cdef double apply_penalties(self) noexcept nogil:
        """Shrink every weight, and return the sum of the penalties."""
        cdef Py_ssize_t f, c, i, j, K = self.transitions.shape[0]
        cdef const double* anchors = NULL if self.anchors is None else &self.anchors[0]
        cdef double* weights = &self.scorer.values[0]
        cdef double rate, total = 0
        for f in range(self.paces.shape[0]):
            rate = self.rate(self.paces[f, 0], self.paces[f, 1])
            for c in range(self.scorer.starts[f], self.scorer.starts[f + 1]):
                total += shrink(weights + c, anchors[c] if anchors else 0, rate, self.penalty)
        for i in range(K):
            for j in range(K):
                rate = self.rate(self.transition_squares[i, j], 1)
                total += shrink(&self.transitions[i, j], self.transition_anchors[i, j], rate, self.penalty)
        self.publish_transitions()
        return total
