"""The CRF's training loop: stochastic gradient descent, a whole pass in one call.

Each feature has a step of its own, which shrinks with the gradients it has met (AdaGrad; Duchi et al., 2011).
A token's gradient is the same row for all its features, so an update is one scaled row addition each. The
penalties are applied once a pass, by their proximal step, which leaves exact zeros.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from pyseqlab._core._chain cimport Transitions, set_transitions
from pyseqlab._core._factors cimport Potentials, refresh_factors
from pyseqlab._core._forward cimport Posteriors, forward_backward
from pyseqlab._core._memory cimport Doubles
from pyseqlab._core._simd cimport Kernels, kernels, prefetch, stride_for
from pyseqlab._core._scratch cimport OK, Scratch, check, spend
from pyseqlab.features._batch cimport FeatureBatch, sentence_length, sentence_start
from pyseqlab.text._strings cimport mix
from pyseqlab.models.linear._feature_scorer cimport FeatureScorer

import numpy as np


cdef struct Pace:       # of one feature's weights, or of one transition
    double squares      # of the gradients so far; inf keeps the weights as they are
    double scale        # of the feature's values
    double c2


@cython.final
cdef class Trainer:
    """Trains the weights of `scorer` and `transitions` in place. The batch's ids and `gold` must fit them.

    The penalties measure from the weights at the start. `paces` has a Pace for each feature and
    `transition_paces` one for each transition, along their last axis. `constraints` is (A, start, end).
    """

    cdef FeatureBatch batch
    cdef const int32_t[::1] gold
    cdef FeatureScorer scorer
    cdef double[::1] anchors    # None where all are 0
    cdef double[:, ::1] paces, transitions, transition_gradient
    cdef double[:, :, ::1] transition_paces
    cdef const double[:, ::1] transition_anchors, forbidden
    cdef Transitions chain
    cdef Potentials potentials
    cdef double c1, step, damping, least_error, most_rivals
    cdef uint64_t random_state
    cdef Scratch scratch
    cdef const Kernels* simd
    cdef Doubles score_memory

    def __cinit__(
        self, FeatureBatch batch not None, gold, FeatureScorer scorer not None, transitions, constraints, *,
        paces, transition_paces, c1, seed,
    ):
        self.batch, self.gold, self.scorer, self.paces = batch, gold, scorer, paces
        self.anchors = np.array(scorer.values) if np.any(scorer.values) else None
        self.transitions, self.transition_anchors = transitions, transitions.copy()
        self.transition_paces = transition_paces
        self.transition_gradient = np.zeros((len(transitions), stride_for(len(transitions))))
        self.forbidden, start, end = constraints
        self.chain = Transitions(transitions + self.forbidden, start, end, mutable=True)
        self.potentials, self.scratch = Potentials(self.chain), Scratch()
        self.c1, self.random_state = c1, seed
        self.score_memory = Doubles()

    def run(
        self, const int64_t[::1] order not None, *, double step, double damping, double least_error,
        double most_rivals,
    ):
        """One pass. Returns the objective, with each sentence's loss taken just before learning from it.

        A weight's rate is `step` over the root of its squares, and stays below 1 / (`damping` * c2). A token
        whose gold label is within `least_error` of certain is only sampled. So are a token's labels, if
        there are far more than `most_rivals`.
        """
        cdef Py_ssize_t i, waiting = 0
        cdef double objective = 0
        self.simd, self.step, self.damping, self.least_error = kernels(), step, damping, least_error
        self.most_rivals = most_rivals
        with nogil:
            for i in range(order.shape[0]):
                if sentence_length(self.batch, order[i]):
                    objective += self.learn(order[i])
                # Transitions cost K^2 to update, so they wait until that is small beside the rest.
                waiting += sentence_length(self.batch, order[i])
                if waiting > 4 * self.transitions.shape[0]:
                    self.update_transitions()
                    waiting = 0
            self.update_transitions()
            objective += self.apply_penalties()
        return objective

    cdef inline double rate(self, const Pace* pace) noexcept nogil:
        return self.step / (pace.scale * sqrt(pace.squares) + self.step * self.damping * pace.c2)

    cdef double learn(self, Py_ssize_t sentence) except? -1 nogil:
        """Step down the gradient of one sentence's loss, -log p(gold), and return that loss.

        The gradient is what the model expects of each label and transition, less what the gold labels show.
        """
        cdef Py_ssize_t t, T = sentence_length(self.batch, sentence), width = self.scorer.row_stride
        cdef Py_ssize_t first = sentence_start(self.batch, sentence)
        cdef const int64_t* ends = self.batch.ends.data + first
        cdef const int32_t* gold = &self.gold[first]
        cdef double* B = self.score_memory.reserve(2 * T * width)
        cdef double* shown = B + T * width
        cdef double gold_score
        cdef bint complete = True
        self.scorer.score(self.batch, sentence, B, self.scratch)
        for t in range(T):
            complete &= gold[t] >= 0
        gold_score = self.count_gold(gold, B, T) if complete else self.infer_gold(gold, B, T, shown)
        if gold_score == -INFINITY:
            return 0
        if complete and self.transitions.shape[0] > 2 * self.most_rivals:
            for t in range(T):
                self.sample_rivals(B + t * width, gold[t], shown)
        check(self.expect(B, T), self.scratch, sentence)
        for t in range(T):
            if complete:
                B[gold[t]] -= 1
                self.update_token(ends[t], ends[t + 1], B, -B[gold[t]])
            else:
                self.simd.add_scaled(B, shown + t * width, -1, width)
                self.update_token(ends[t], ends[t + 1], B, B[self.simd.argmax(B, self.transitions.shape[0])])
            B += width
        cdef double loss = self.scratch.score - gold_score
        spend(&self.scratch.effort, 16 * (ends[T] - ends[0]) * width)
        return loss

    cdef void sample_rivals(self, double* scores, int32_t gold, double* odds) noexcept nogil:
        """Forbid most of a token's unlikely labels, which the decoder then skips.

        Each is kept with a chance in proportion to exp(score), and then scores as high as those it stands for
        would together, so the sum over all paths is right on average. A single draw spaces them evenly.
        """
        cdef Py_ssize_t j, K = self.transitions.shape[0]
        cdef double top = scores[self.simd.argmax(scores, K)], share = 0
        for j in range(K, stride_for(K)):
            scores[j] = -INFINITY
        self.simd.exp_sum(odds, scores, self.chain.chain.zeros, top, stride_for(K))
        for j in range(K):
            share += odds[j]
        share /= self.most_rivals
        cdef double stand_in = top + log(share), gap = share * self.uniform()
        for j in range(K):
            if odds[j] < share and j != gold:
                gap -= odds[j]
                scores[j] = -INFINITY
                if gap < 0:
                    scores[j] = stand_in
                    gap += share

    cdef inline double uniform(self) noexcept nogil:
        self.random_state += 0x9E3779B97F4A7C15ULL
        return (mix(mix(self.random_state)) >> 11) / 2.0 ** 53

    cdef int expect(self, double* B, Py_ssize_t T) except -1 nogil:
        """Turn scores into marginals, and add the expected transitions to their gradient."""
        cdef Posteriors out = Posteriors(B, self.scorer.row_stride, &self.transition_gradient[0, 0])
        return forward_backward(&self.potentials.factors, B, out.row_stride, T, out, self.scratch)

    cdef double count_gold(self, const int32_t* gold, const double* B, Py_ssize_t T) noexcept nogil:
        """Take the gold path's transitions from their gradient, and return its score."""
        cdef double score = B[gold[0]]
        cdef Py_ssize_t t
        for t in range(1, T):
            score += self.transitions[gold[t - 1], gold[t]] + B[t * self.scorer.row_stride + gold[t]]
            self.transition_gradient[gold[t - 1], gold[t]] -= 1
        return score

    cdef double infer_gold(
        self, const int32_t* gold, const double* B, Py_ssize_t T, double* shown
    ) except? -1 nogil:
        """The same where some gold labels are not the model's: those tokens may take any label.

        `shown` gets the marginals of the paths that agree with the rest. If there is none, the score is -inf.
        """
        cdef Py_ssize_t t, j, width = self.scorer.row_stride
        for t in range(T):
            for j in range(width):
                shown[t * width + j] = B[t * width + j]
                if gold[t] >= 0 and j != gold[t] and j < self.transitions.shape[0]:
                    shown[t * width + j] = -INFINITY
        self.negate_transition_gradient()
        cdef int status = self.expect(shown, T)
        self.negate_transition_gradient()
        return self.scratch.score if status == OK else -INFINITY

    cdef void negate_transition_gradient(self) noexcept nogil:
        cdef double* gradient = &self.transition_gradient[0, 0]
        self.simd.add_scaled(
            gradient, gradient, -2, self.transition_gradient.shape[0] * self.transition_gradient.shape[1]
        )

    cdef void update_token(
        self, Py_ssize_t first, Py_ssize_t stop, double* gradient, double error
    ) noexcept nogil:
        """Update the features from `first` to `stop`, given the gradient of the token's label scores.

        Most tokens are soon nearly certain. Few of those are taken, and count for more: the mean is the same.
        """
        cdef double boost = 1, value, amount
        if error < self.least_error:
            if self.uniform() * self.least_error >= error:
                return
            boost = self.least_error / error
        cdef const int32_t* ids = self.batch.ids.data
        cdef const double* values = self.batch.values.data if self.batch.values.size else NULL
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
            amount = -boost * value * self.rate(pace)
            if starts[ids[i] + 1] - starts[ids[i]] == n_columns:
                self.simd.add_scaled(weights + starts[ids[i]], gradient, amount, self.scorer.row_stride)
            else:
                for c in range(starts[ids[i]], starts[ids[i] + 1]):
                    weights[c] += amount * gradient[columns[c]]

    cdef void update_transitions(self) noexcept nogil:
        cdef Py_ssize_t i, j, K = self.transitions.shape[0]
        cdef Pace* pace
        for i in range(K):
            for j in range(K):
                pace = <Pace*>&self.transition_paces[i, j, 0]
                pace.squares += self.transition_gradient[i, j] ** 2
                self.transitions[i, j] -= self.transition_gradient[i, j] * self.rate(pace)
        self.publish_transitions()

    cdef void publish_transitions(self) noexcept nogil:
        """Hand the decoder the present transitions, by way of the gradient's memory, and clear that."""
        cdef Py_ssize_t i, j, K = self.transitions.shape[0], stride = self.transition_gradient.shape[1]
        for i in range(K):
            for j in range(K):
                self.transition_gradient[i, j] = self.transitions[i, j] + self.forbidden[i, j]
        set_transitions(&self.chain.chain, &self.transition_gradient[0, 0], stride)
        refresh_factors(&self.potentials.factors)
        memset(&self.transition_gradient[0, 0], 0, K * stride * sizeof(double))

    cdef double apply_penalties(self) noexcept nogil:
        """Shrink every weight, and return the sum of the penalties."""
        cdef Py_ssize_t f, i, j, K = self.transitions.shape[0]
        cdef const int64_t* starts = &self.scorer.starts[0]
        cdef double total = 0
        for f in range(self.paces.shape[0]):
            total += self.shrink(
                &self.scorer.values[starts[f]], NULL if self.anchors is None else &self.anchors[starts[f]],
                starts[f + 1] - starts[f], <Pace*>&self.paces[f, 0],
            )
        for i in range(K):
            for j in range(K):
                total += self.shrink(
                    &self.transitions[i, j], &self.transition_anchors[i, j], 1,
                    <Pace*>&self.transition_paces[i, j, 0],
                )
        self.publish_transitions()
        return total

    cdef inline double shrink(
        self, double* weights, const double* anchors, Py_ssize_t count, const Pace* pace
    ) noexcept nogil:
        """Take the proximal step towards the anchors, and return the penalty that is left."""
        cdef double rate = self.rate(pace), kept = 1 / (1 + 2 * rate * pace.c2), c1 = self.c1
        cdef double anchor, distance, penalty = 0
        cdef Py_ssize_t i
        for i in range(count):
            anchor = anchors[i] if anchors else 0
            distance = fabs(weights[i] - anchor) - rate * c1
            distance = 0.5 * (distance + fabs(distance)) * kept  # max(distance, 0), without a branch
            weights[i] = anchor + copysign(distance, weights[i] - anchor)
            penalty += distance * (c1 + pace.c2 * distance)
        return penalty
