"""The CRF's loops: its loss with the gradient, and a stochastic pass.

A sentence's loss is -log P(gold | tokens) = log Z - log Z', where Z sums exp(score) over all taggings and Z'
over those that agree with the gold labels. With complete labels there is one of those. The gradient is what
the model expects less what the gold labels show:

    for a feature and a label    the sum over tokens of value * (P(label) - P'(label))
    for a pair of labels         its expected count under P, less that under P'
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from pyseqlab._core._chain cimport Transitions, set_transitions
from pyseqlab._core._forward cimport Posteriors, Potentials, forward_backward, refresh_factors
from pyseqlab._core._memory cimport Doubles, Int64s
from pyseqlab._core._scores cimport OK, Scratch, check, spend
from pyseqlab._core._simd cimport Kernels, kernels, stride_for
from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.models._labels cimport LabelSets
from pyseqlab.models.linear._feature_scorer cimport Parts, WeightRows, score_tokens

import numpy as np

cdef double NEARLY_RIGHT = 0.01     # A stochastic pass does not stop to learn from a smaller error.

cdef enum:
    TOGETHER = 64   # This many of a token's features are looked at in one go.


@cython.final
cdef class Likelihood:
    """The loss on a batch, whose feature ids and `gold` sets must fit `layout` and `parts`.

    The weights are one vector, which the caller owns. It has the transitions in the mask `pairs`, row by row,
    and then the cells of `layout`, which comes from `with_full_rows`. `constraints` is (A, start, end).
    Each thread needs a Likelihood of its own, except to call `add_errors`.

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
    cdef Doubles errors, agreeing               # A token's errors are P - P', in a row of all the columns.
    cdef Int64s tokens                          # Each row of errors is of one of these tokens.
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
        self.errors, self.agreeing, self.tokens, self.scratch = Doubles(), Doubles(), Int64s(), Scratch()

    def find_errors(
        self, const int64_t[::1] starts not None, const int64_t[::1] order not None, const double[::1] weights
    ):
        """Return the loss of the sentences in `order`, whose bounds are in `starts`, and the pairs' gradient.

        Their tokens' errors are kept for `add_errors`. `use_weights` must have had these weights.
        """
        cdef Py_ssize_t i, t, p, first, T
        cdef double total = 0
        of_pairs = np.empty(self.pairs.shape[0])
        cdef double[::1] gradient = of_pairs
        self.errors.size = self.tokens.size = 0
        with nogil:
            for i in range(order.shape[0]):
                first, T = starts[order[i]], starts[order[i] + 1] - starts[order[i]]
                total += self.sentence_loss(&weights[0], first, T, self.errors.extend(T * self.row_stride))
                for t in range(T):
                    self.tokens.append(first + t)
            for p in range(self.pairs.shape[0]):
                gradient[p] = self.take_pair_gradient(p)
        return total, of_pairs

    def add_errors(self, double[::1] gradient, int32_t low, int32_t high):
        """Add the kept errors to the gradient of the features from `low` to `high`, and touch no other."""
        cdef Py_ssize_t t
        with nogil:
            for t in range(self.tokens.size):
                self.add_to_features(
                    &gradient[0], self.tokens.data[t], self.errors.data + t * self.row_stride, NULL, low, high
                )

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
        cdef int32_t n_features = self.row_starts.shape[0] - 1
        cdef double total = 0, change
        cdef double* row
        cdef double* of_features = NULL
        if adagrad.shape[0] > self.pairs.shape[0]:
            of_features = &adagrad[self.pairs.shape[0], 0]
        self.use_weights(weights)
        with nogil:
            for i in range(order.shape[0]):
                first, T = starts[order[i]], starts[order[i] + 1] - starts[order[i]]
                total += self.sentence_loss(&weights[0], first, T, self.errors.reserve(T * self.row_stride))
                for t in range(T):
                    row = self.errors.data + t * self.row_stride
                    if error_of(row, K) > NEARLY_RIGHT:
                        self.add_to_features(&weights[0], first + t, row, of_features, 0, n_features)
                # Preparing new transitions costs K^2, so they wait until that is small beside the rest.
                waiting += T
                if waiting > 4 * K or i == order.shape[0] - 1:
                    for p in range(self.pairs.shape[0]):
                        change = self.take_pair_gradient(p)
                        weights[p] -= change * next_rate(&adagrad[p, 0], change)
                    self.use_transitions(&weights[0])
                    waiting = 0
        return total

    def use_weights(self, const double[::1] weights):
        """Prepare the transitions of these weights."""
        if weights.shape[0] != self.n_weights:
            raise ValueError("the weights do not match the layout")
        self.simd = kernels()
        with nogil:
            self.use_transitions(&weights[0])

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

    cdef double sentence_loss(
        self, const double* weights, Py_ssize_t first, Py_ssize_t T, double* B
    ) except? -1 nogil:
        """Return the loss of the T tokens from `first` on. Leave their errors in B, and count transitions.

        If the constraints forbid a sentence's gold labels, its loss and gradient are 0.
        """
        cdef Py_ssize_t t, k, stride = self.row_stride, size = T * stride
        cdef const int64_t* ends = self.batch.ends.data + first
        cdef const double* cells = weights + self.pairs.shape[0]
        cdef WeightRows rows = WeightRows(&self.row_starts[0], &self.columns[0], cells)
        cdef double* agreeing = NULL
        cdef double log_agreeing
        cdef int status
        cdef bint after_outside
        score_tokens(&rows, self.parts, self.batch, first, T, B)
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
        self.parts.gather(B, T)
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
        self, double* vector, Py_ssize_t token, const double* row, double* adagrad, int32_t low, int32_t high
    ) noexcept nogil:
        """Add a token's errors, times the value, to the cells of each of its features from `low` to `high`.

        With `adagrad`, take a step against them instead.
        """
        cdef const int32_t* ids = self.batch.ids.data
        cdef const double* values = self.batch.values.data if self.batch.values.size else NULL
        cdef const int64_t* starts = &self.row_starts[0]
        cdef const int32_t* columns = &self.columns[0]
        cdef double* cells = vector + self.pairs.shape[0]
        cdef Py_ssize_t i = self.batch.ends.data[token], end = self.batch.ends.data[token + 1]
        cdef Py_ssize_t j, c, first, stop, n_own, n_full, n_columns = self.parts.n_columns
        cdef Py_ssize_t last_whole = starts[high] - self.row_stride  # A row's padding lies in the next row.
        cdef double amount, error = error_of(row, self.parts.n_labels) if adagrad else 0
        cdef Py_ssize_t own[TOGETHER]
        cdef double* full[TOGETHER]
        cdef double amounts[TOGETHER]
        while i < end:
            n_own = n_full = 0
            for j in range(i, min(i + <Py_ssize_t>TOGETHER, end)):
                own[n_own] = j
                n_own += (low <= ids[j]) & (ids[j] < high)
            for j in range(n_own):
                first, stop = starts[ids[own[j]]], starts[ids[own[j]] + 1]
                amount = values[own[j]] if values else 1
                if adagrad:
                    amount *= -next_rate(adagrad + 2 * ids[own[j]], amount * error)
                if stop - first == n_columns and first <= last_whole:
                    full[n_full], amounts[n_full] = cells + first, amount
                    n_full += 1
                else:
                    for c in range(first, stop):
                        cells[c] += amount * row[columns[c]]
            self.simd.add_to_rows(full, amounts, n_full, row, self.row_stride)
            i += TOGETHER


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
