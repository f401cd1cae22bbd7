"""The CRF's loops: its loss with the gradient, a stochastic pass, and the optimiser OWL-QN.

A sentence's loss is -log P(gold | tokens) = log Z - log Z', where Z sums exp(score) over all taggings and Z'
over those that agree with the gold labels. With complete labels there is one of those. The gradient is what
the model expects less what the gold labels show:

    for a feature and a label    the sum over tokens of value * (P(label) - P'(label))
    for a pair of labels         its expected count under P, less that under P'
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from pyseqlab._core._chain cimport Transitions, set_transitions
from pyseqlab._core._forward cimport Posteriors, Potentials, forward_backward, refresh_factors
from pyseqlab._core._memory cimport Doubles
from pyseqlab._core._scores cimport OK, Scratch, check, spend
from pyseqlab._core._simd cimport Kernels, kernels, stride_for
from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.models._labels cimport LabelSets
from pyseqlab.models.linear._feature_scorer cimport Parts, WeightRows, score_tokens

from collections import deque

import numpy as np

cdef double NEARLY_RIGHT = 0.01     # A stochastic pass does not stop to learn from a smaller error.


@cython.final
cdef class Likelihood:
    """The loss on a batch, whose feature ids and `gold` sets must fit `layout` and `parts`.

    The weights are one vector, which the caller owns. It has the transitions in the mask `pairs`, row by row,
    and then the cells of `layout`, which comes from `with_full_rows`. `constraints` is (A, start, end).

    A `recall_cost` raises some scores in Z alone. Each wrong label gets that cost, but at most 1. Where a
    span starts after the label `outside` or at the first token, `outside` gets the whole cost as well.
    """

    cdef FeatureBatch batch
    cdef LabelSets gold
    cdef Parts parts
    cdef const int64_t[::1] row_starts
    cdef const int32_t[::1] columns
    cdef const Py_ssize_t[:, ::1] pairs
    cdef const double[:, ::1] forbidden
    cdef const double[::1] start, end
    cdef double[:, ::1] A, expected, shown      # The last two count transitions, under P and under P'.
    cdef Transitions transitions
    cdef Potentials potentials
    cdef Py_ssize_t row_stride, outside
    cdef double recall_cost
    cdef Py_ssize_t n_weights
    cdef Doubles scores, agreeing
    cdef Scratch scratch
    cdef const Kernels* simd

    def __cinit__(
        self, FeatureBatch batch not None, LabelSets gold not None, Parts parts not None, layout, pairs,
        constraints, *, recall_cost=0, outside=0,
    ):
        K = parts.n_labels
        self.batch, self.gold, self.parts, self.row_stride = batch, gold, parts, stride_for(parts.n_columns)
        self.row_starts, self.columns = layout.starts, layout.columns
        self.pairs = np.ascontiguousarray(np.argwhere(pairs))
        self.n_weights = self.pairs.shape[0] + len(layout.values)
        self.forbidden, self.start, self.end = constraints
        self.A, self.recall_cost, self.outside = np.array(self.forbidden), recall_cost, outside
        self.expected, self.shown = np.zeros((K, stride_for(K))), np.zeros((K, stride_for(K)))
        self.transitions = Transitions(*constraints, mutable=True)
        self.potentials = Potentials(self.transitions, pairs=None if np.any(self.forbidden) else pairs)
        self.scores, self.agreeing, self.scratch = Doubles(), Doubles(), Scratch()

    def loss(
        self, const int64_t[::1] starts not None, const int64_t[::1] order not None,
        const double[::1] weights, double[::1] gradient,
    ):
        """Set `gradient` and return the loss of the sentences in `order`, whose bounds are in `starts`."""
        cdef Py_ssize_t i, t, p, first, T
        cdef double total = 0
        cdef double* row
        self.begin(weights, gradient)
        gradient[:] = 0
        with nogil:
            for i in range(order.shape[0]):
                first, T = starts[order[i]], starts[order[i] + 1] - starts[order[i]]
                total += self.sentence_loss(&weights[0], first, T)
                for t in range(T):
                    row = self.scores.data + t * self.row_stride
                    self.add_to_features(&gradient[0], first + t, row, NULL)
            for p in range(self.pairs.shape[0]):
                gradient[p] = self.take_pair_gradient(p)
        return total

    def descend(
        self, const int64_t[::1] starts not None, const int64_t[::1] order not None, double[::1] weights,
        double[:, ::1] adagrad not None,
    ):
        """Make a pass of stochastic gradient descent over the sentences in this order.

        Returns the sum of their losses, each taken just before it was learned from. `adagrad` has a row for
        each pair and then each feature: a factor, and the sum of its squared gradients so far. The learning
        rate is the first over the root of the second (Duchi et al., 2011).
        """
        cdef Py_ssize_t i, t, p, first, T, waiting = 0, K = self.parts.n_labels
        cdef double total = 0, change
        cdef double* row
        cdef double* of_features = NULL
        if adagrad.shape[0] > self.pairs.shape[0]:
            of_features = &adagrad[self.pairs.shape[0], 0]
        self.begin(weights, weights)
        with nogil:
            for i in range(order.shape[0]):
                first, T = starts[order[i]], starts[order[i] + 1] - starts[order[i]]
                total += self.sentence_loss(&weights[0], first, T)
                for t in range(T):
                    row = self.scores.data + t * self.row_stride
                    if error_of(row, K) > NEARLY_RIGHT:
                        self.add_to_features(&weights[0], first + t, row, of_features)
                # Preparing new transitions costs K^2, so they wait until that is small beside the rest.
                waiting += T
                if waiting > 4 * K or i == order.shape[0] - 1:
                    for p in range(self.pairs.shape[0]):
                        change = self.take_pair_gradient(p)
                        weights[p] -= change * next_rate(&adagrad[p, 0], change)
                    self.use_transitions(&weights[0])
                    waiting = 0
        return total

    cdef int begin(self, const double[::1] weights, const double[::1] out) except -1:
        if not weights.shape[0] == out.shape[0] == self.n_weights:
            raise ValueError("the vectors do not match the layout")
        self.simd = kernels()
        return self.use_transitions(&weights[0])

    cdef int use_transitions(self, const double* weights) except -1 nogil:
        cdef Py_ssize_t p, i, j
        for p in range(self.pairs.shape[0]):
            i, j = self.pairs[p, 0], self.pairs[p, 1]
            self.A[i, j] = weights[p] + self.forbidden[i, j]
        set_transitions(&self.transitions.chain, &self.A[0, 0], self.A.shape[1])
        refresh_factors(&self.potentials.factors)
        return 0

    cdef inline double take_pair_gradient(self, Py_ssize_t p) noexcept nogil:
        """Return a transition's gradient over the sentences since it was last taken, and reset it."""
        cdef Py_ssize_t i = self.pairs[p, 0], j = self.pairs[p, 1]
        cdef double gradient = self.expected[i, j] - self.shown[i, j]
        self.expected[i, j] = self.shown[i, j] = 0
        return gradient

    cdef double sentence_loss(self, const double* weights, Py_ssize_t first, Py_ssize_t T) except? -1 nogil:
        """Return the loss of the T tokens from `first` on. Leave P - P' in `scores`, and count transitions.

        If the constraints forbid a sentence's gold labels, its loss and gradient are 0.
        """
        cdef Py_ssize_t t, k, stride = self.row_stride, size = T * stride
        cdef const int64_t* ends = self.batch.ends.data + first
        cdef const double* cells = weights + self.pairs.shape[0]
        cdef WeightRows rows = WeightRows(&self.row_starts[0], &self.columns[0], cells)
        cdef double* B = self.scores.reserve(size)
        cdef double* agreeing = NULL
        cdef double log_agreeing
        cdef int status
        cdef bint after_outside
        score_tokens(&rows, self.parts, self.batch, first, T, B, self.scratch)
        if self.gold.are_single(first, T):
            log_agreeing = self.follow_path(&self.gold.set_ids[first], B, T)
        else:
            agreeing = <double*>memcpy(self.agreeing.reserve(size), B, size * sizeof(double))
            self.gold.restrict(first, T, agreeing, self.row_stride, True)
            status = self.marginalise(agreeing, T, &self.shown[0, 0])
            log_agreeing = self.scratch.score if status == OK else -INFINITY
        if log_agreeing == -INFINITY:
            for t in range(size):
                B[t] = 0
            return 0
        for t in range(T if self.recall_cost else 0):
            for k in range(self.parts.n_labels):
                B[t * stride + k] += 0 if self.gold.holds(first + t, k) else min(self.recall_cost, 1)
            after_outside = t == 0 or self.gold.holds(first + t - 1, self.outside)
            if after_outside and not self.gold.holds(first + t, self.outside):
                B[t * stride + self.outside] += self.recall_cost
        check(self.marginalise(B, T, &self.expected[0, 0]), self.scratch, -1)
        for t in range(T):
            if agreeing:
                self.simd.add_scaled(B + t * stride, agreeing + t * stride, -1, self.transitions.chain.stride)
            else:
                B[t * stride + self.gold.set_ids[first + t]] -= 1
        spend(&self.scratch.effort, 16 * stride * (ends[T] - ends[0]))
        return self.scratch.score - log_agreeing

    cdef int marginalise(self, double* B, Py_ssize_t T, double* counts) except -1 nogil:
        """Turn scores into marginals, and add to the transitions' `counts`. The scratch keeps log Z."""
        cdef Posteriors out = Posteriors(B, self.row_stride, counts, NULL)
        return forward_backward(&self.potentials.factors, B, self.row_stride, T, out, self.scratch)

    cdef double follow_path(self, const int32_t* path, const double* B, Py_ssize_t T) noexcept nogil:
        """Return the score of the gold path, and count its transitions unless it is forbidden."""
        cdef double score = self.start[path[0]] + B[path[0]] + self.end[path[T - 1]]
        cdef Py_ssize_t t
        for t in range(1, T):
            score += self.A[path[t - 1], path[t]] + B[t * self.row_stride + path[t]]
        for t in range(1, T if score > -INFINITY else 0):
            self.shown[path[t - 1], path[t]] += 1
        return score

    cdef void add_to_features(
        self, double* vector, Py_ssize_t token, double* row, double* adagrad
    ) noexcept nogil:
        """Add the gradient of a token's scores, times each feature's value, to that feature's cells.

        With `adagrad`, take a step against it instead.
        """
        cdef const int32_t* ids = self.batch.ids.data
        cdef const double* values = self.batch.values.data if self.batch.values.size else NULL
        cdef const int64_t* starts = &self.row_starts[0]
        cdef const int32_t* columns = &self.columns[0]
        cdef double* cells = vector + self.pairs.shape[0]
        cdef Py_ssize_t i, c, n_columns = self.parts.n_columns
        cdef double amount, error = error_of(row, self.parts.n_labels) if adagrad else 0
        self.parts.gather(row)
        for i in range(self.batch.ends.data[token], self.batch.ends.data[token + 1]):
            amount = values[i] if values else 1
            if adagrad:
                amount *= -next_rate(adagrad + 2 * ids[i], amount * error)
            if starts[ids[i] + 1] - starts[ids[i]] == n_columns:
                self.simd.add_scaled(cells + starts[ids[i]], row, amount, self.row_stride)
            else:
                for c in range(starts[ids[i]], starts[ids[i] + 1]):
                    cells[c] += amount * row[columns[c]]


cdef inline double error_of(const double* gradient, Py_ssize_t K) noexcept nogil:
    """Return the probability that the model gives to a token's wrong labels."""
    cdef double total = 0
    cdef Py_ssize_t k
    for k in range(K):
        total += fabs(gradient[k])
    return total / 2


cdef inline double next_rate(double* adagrad, double gradient) noexcept nogil:
    adagrad[1] += gradient * gradient
    return adagrad[0] / sqrt(adagrad[1])


cdef enum:
    MEMORY = 6  # The optimiser estimates the curvature from this many steps.
    LANES = 8   # A sum has this many lanes, so that it can use vectors and keep its order of additions.

cdef double ENOUGH = 1e-4   # A step must gain this share of what the slope promises (Armijo's condition).
cdef double SHORTEST_STEP = 1e-9


def minimise(evaluate, x, l1, double first_step):
    """Minimise f(x) + sum(l1 * |x|), where `evaluate(x, gradient)` returns f(x) and sets its gradient.

    This is OWL-QN (Andrew and Gao, 2007), which without a penalty is L-BFGS. Each iteration moves from x
    against a direction d, and halves its step until the objective has fallen enough:

        p = the pseudo-gradient: the slope of the objective, penalty included, on its steepest side
        d = H p, where H is the inverse curvature that the last few steps showed (the two-loop recursion)
        x' = x - step * d, but 0 wherever a penalised variable would change its sign

    Variables that stay at 0 are left out of what H learns, and only their part of d must agree in sign with
    p. Both take fewer iterations than the paper's rules.

    After each evaluation it yields the best (objective, x) so far; that x is overwritten later. It ends when
    no step gains anything. The variables should be scaled so that f is about equally curved in each.
    """
    gradient, trial, trial_gradient, slope = (np.empty_like(x) for _ in range(4))
    direction, history, scale = np.empty(len(x), np.float32), deque(maxlen=MEMORY), first_step
    value = evaluate(x, gradient) + penalty(x, l1)
    yield value, x
    while pseudo_gradient(x, gradient, l1, slope, direction):
        apply_inverse_curvature(direction, history, scale)
        step = 1.0
        while True:
            promised = move(x, direction, step, slope, l1, trial)
            trial_value = evaluate(trial, trial_gradient) + penalty(trial, l1)
            if trial_value < value + ENOUGH * min(promised, 0):
                break
            yield value, x
            step /= 2
            if step < SHORTEST_STEP:
                return
        # Single precision is enough for the history, and halves the memory that each iteration reads.
        s, y = history.popleft()[:2] if len(history) == MEMORY else np.empty((2, len(x)), np.float32)
        differences(x, trial, gradient, trial_gradient, s, y)
        if (curvature := dot(s, y)) > 0:
            history.append((s, y, curvature))
            scale = curvature / dot(y, y)
        x, trial, gradient, trial_gradient, value = trial, x, trial_gradient, gradient, trial_value
        yield value, x


cdef apply_inverse_curvature(float[::1] direction, history, double scale):
    """Do the two-loop recursion in place. `scale` is the inverse curvature where the history is silent."""
    shares = []
    for s, y, curvature in reversed(history):
        shares.append(dot(s, direction) / curvature)
        combine(direction, 1, y, -shares[len(shares) - 1])
    combine(direction, scale, direction, 0)
    for (s, y, curvature), share in zip(history, reversed(shares)):
        combine(direction, 1, s, share - dot(y, direction) / curvature)


cdef bint pseudo_gradient(
    const double[::1] x, const double[::1] gradient, const double[::1] l1, double[::1] slope, float[::1] copy
) noexcept:
    """Set `slope` and its copy, and say whether it is anywhere other than 0."""
    cdef Py_ssize_t i
    cdef double excess, g
    cdef bint any_slope = False
    for i in range(x.shape[0]):
        g = gradient[i]
        excess = fabs(g) - l1[i]
        excess = copysign(0.5 * (excess + fabs(excess)), g)     # At x = 0 the penalty leaves this of g.
        g = excess + (x[i] != 0) * (g + copysign(l1[i], x[i]) - excess)
        slope[i], copy[i] = g, g
        any_slope |= g != 0
    return any_slope


cdef double move(
    const double[::1] x, const float[::1] direction, double step, const double[::1] slope,
    const double[::1] l1, double[::1] moved,
) noexcept:
    """Set `moved`, and return the change in the objective that the slope promises."""
    cdef Py_ssize_t i
    cdef double promised = 0, new, side
    for i in range(x.shape[0]):
        new, side = x[i] - step * direction[i], x[i] - (x[i] == 0) * slope[i]
        moved[i] = new * ((new * side > 0) | (l1[i] == 0))
        promised += slope[i] * (moved[i] - x[i])
    return promised


cdef void differences(
    const double[::1] x, const double[::1] new_x, const double[::1] gradient, const double[::1] new_gradient,
    float[::1] s, float[::1] y,
) noexcept:
    cdef Py_ssize_t i
    for i in range(x.shape[0]):
        s[i], y[i] = new_x[i] - x[i], (new_gradient[i] - gradient[i]) * (new_x[i] != x[i])


cdef double penalty(const double[::1] x, const double[::1] l1) noexcept:
    cdef Py_ssize_t i
    cdef double total = 0
    for i in range(x.shape[0]):
        total += l1[i] * fabs(x[i])
    return total


cdef double dot(const float[::1] a, const float[::1] b) noexcept:
    """Return the dot product. Unlike BLAS's, its bits do not depend on the CPU or the number of threads."""
    cdef double sums[LANES]
    cdef Py_ssize_t i, lane, whole = a.shape[0] // LANES
    cdef double total = 0
    for lane in range(LANES):
        sums[lane] = 0
    for i in range(whole):
        for lane in range(LANES):
            sums[lane] += a[i * LANES + lane] * b[i * LANES + lane]
    for i in range(whole * LANES, a.shape[0]):
        total += a[i] * b[i]
    for lane in range(LANES):
        total += sums[lane]
    return total


cdef void combine(float[::1] a, float a_times, const float[::1] b, float b_times) noexcept:
    """Set a to a_times * a + b_times * b."""
    cdef Py_ssize_t i
    for i in range(a.shape[0]):
        a[i] = a_times * a[i] + b_times * b[i]
