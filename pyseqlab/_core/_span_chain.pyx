"""The probability of whole spans in a chain of BIOES labels, by the forward-backward recursion.

With n types the labels must be in this order: n of B, O, n of S, n of E and n of I. Then the labels that may
follow a span (B, O, S) lie together, and so do those that close one (O, S, E). Any other step stays within a
type, so a position costs a quarter of what it does in `_forward`. With E = exp(A) and any scale at each
position,

    weights[t] = reach[t] * exp(B[t])        reach[t + 1] = weights[t] @ E

Given label j at t + 1, label i at t has probability weights[t, i] * E[i, j] / reach[t + 1, j]. Going back,
that shares out the marginals. A span's probability is its last label's marginal times those along the span.
Labels with next to no probability are skipped, so the results are right to two or three places.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from pyseqlab._core._memory cimport Pool
from pyseqlab._core._simd cimport Kernels, kernels, stride_for

import numpy as np

cdef double WIDEST = 60         # Scores are held within this of the best, so that no position underflows.
cdef double DRIFT = 1e20        # Weights are scaled only once the largest is this far from 1.
cdef double FAINT = 1e-5        # Going forward, a closing label this far below the best one is skipped.
cdef double UNLIKELY = 1e-4     # Going back, a label with a smaller marginal is skipped.


cdef struct Tables:     # for one sequence
    const Kernels* simd
    double* weights     # a row for each position, as is the next
    double* reach
    double* marginals   # of one position
    double* shares      # E @ (marginals / reach)
    int32_t* labels     # those whose marginal is not too small
    double* scales      # of the rows of E that a step adds up
    const double** rows     # those rows


@cython.final
cdef class SpanChain:
    """Transition scores for BIOES labels. Every score is divided by `temperature`. Threads may share it."""

    cdef Py_ssize_t n, K, stride, width     # `width` is the stride of the 2n + 1 labels that open or close
    cdef double scale
    cdef const double[:, ::1] E
    cdef const double[:, ::1] onwards, backwards    # E from closing labels to opening ones, and its transpose
    cdef const double[:, ::1] within                # E from B to E, I to E, B to I and I to I, for each type
    cdef const double[::1] zeros

    def __cinit__(self, A, double temperature):
        n = (len(A) - 1) // 4
        if np.shape(A) != (4 * n + 1, 4 * n + 1) or n < 1 or not temperature > 0:
            raise ValueError("A must be square, with O and four labels for each type")
        self.n, self.K, self.scale = n, len(A), 1 / temperature
        self.stride, self.width = stride_for(self.K), stride_for(2 * n + 1)
        self.E = E = np.exp(np.clip(np.ascontiguousarray(A) * self.scale, -WIDEST, WIDEST))
        between = np.zeros((self.width, self.width))
        between[:2 * n + 1, :2 * n + 1] = E[n:3 * n + 1, :2 * n + 1]
        self.onwards, self.backwards = between, between.T.copy()
        begin, end, inside = np.arange(n), np.arange(n) + 2 * n + 1, np.arange(n) + 3 * n + 1
        self.within = np.array([E[begin, end], E[inside, end], E[begin, inside], E[inside, inside]])
        self.zeros = np.zeros(self.stride)

    def probabilities(
        self, const double[:, ::1] B not None, const int64_t[::1] lengths not None,
        const int32_t[::1] path not None,
    ):
        """For each position, the probability of the path's labels from there to the end of their span.

        B and `path` have the sequences end to end. B must be finite.
        """
        if B.shape[1] != self.K or not B.shape[0] == path.shape[0] == np.sum(lengths):
            raise ValueError("the scores, the lengths and the path do not match")
        if np.min(lengths, initial=0) < 0 or np.max(lengths, initial=0) > B.shape[0]:
            raise ValueError("a length is out of range")
        if np.min(path, initial=0) < 0 or np.max(path, initial=0) >= self.K:
            raise ValueError("a label is out of range")
        result = np.empty(B.shape[0])
        cdef double[::1] out = result
        cdef Pool pool = Pool()
        cdef Py_ssize_t s, t = 0, T
        cdef Tables tables
        with nogil:
            for s in range(lengths.shape[0]):
                T = lengths[s]
                if T:
                    pool.recycle()
                    tables = Tables(
                        kernels(), pool.doubles(T * self.stride), pool.doubles(T * self.stride),
                        pool.doubles(self.stride), pool.doubles(self.stride), pool.int32s(self.stride),
                        pool.doubles(self.stride), <const double**>pool.take(self.stride, sizeof(double*)),
                    )
                    self.forward(&tables, &B[t, 0], T)
                    self.backward(&tables, &path[t], T, &out[t])
                    t += T
        return result

    cdef void forward(self, Tables* tables, const double* B, Py_ssize_t T) noexcept nogil:
        cdef const Kernels* simd = tables.simd
        cdef Py_ssize_t K = self.K, stride = self.stride, t, j
        cdef double* weights
        cdef double* reach
        cdef double top, scale = self.scale, lowest = -WIDEST
        for t in range(T):
            weights, reach = tables.weights + t * stride, tables.reach + t * stride
            top = B[t * K + simd.argmax(B + t * K, K)]
            for j in range(K):
                weights[j] = max((B[t * K + j] - top) * scale, lowest)
            for j in range(K, stride):
                weights[j], reach[j] = -INFINITY, 0
            simd.exp_sum(weights, weights, &self.zeros[0], 0, stride)
            if t:
                self.step_between_spans(tables, weights - stride + self.n, reach)
                self.step_within_spans(weights - stride, reach)
            else:
                for j in range(K):
                    reach[j] = j <= 2 * self.n
            top = simd.multiply(weights, weights, reach, stride)
            if not 1 / DRIFT < top < DRIFT:
                for j in range(stride):
                    weights[j] /= top

    cdef inline void step_between_spans(self, Tables* tables, double* closing, double* reach) noexcept nogil:
        """Set the reach of B, O and S from the weights of O, S and E. Faint ones become 0."""
        cdef Py_ssize_t i, count = 0, size = 2 * self.n + 1
        cdef double floor = FAINT * closing[tables.simd.argmax(closing, size)]
        for i in range(size):
            closing[i] = closing[i] if closing[i] >= floor else 0
        for i in range(size):
            tables.rows[count], tables.scales[count] = &self.onwards[i, 0], closing[i]
            count += closing[i] > 0
        tables.simd.sum_scaled_rows(reach, tables.rows, tables.scales, count, self.width)

    cdef inline void step_within_spans(self, const double* weights, double* reach) noexcept nogil:
        """Set the reach of E and I from the weights of B and I."""
        cdef Py_ssize_t k, n = self.n
        cdef const double* inside = weights + 3 * n + 1
        cdef const double* within = &self.within[0, 0]
        for k in range(n):
            reach[2 * n + 1 + k] = weights[k] * within[k] + inside[k] * within[n + k]
        for k in range(n):
            reach[3 * n + 1 + k] = weights[k] * within[2 * n + k] + inside[k] * within[3 * n + k]

    cdef void backward(self, Tables* tables, const int32_t* path, Py_ssize_t T, double* out) noexcept nogil:
        cdef Py_ssize_t n = self.n, stride = self.stride, t, j, label
        cdef const double* weights = tables.weights + (T - 1) * stride
        cdef const double* reach
        cdef double* marginals = tables.marginals
        cdef double mass = 0
        memset(marginals, 0, stride * sizeof(double))
        for j in range(n, 3 * n + 1):
            mass += weights[j]
        for j in range(n, 3 * n + 1):
            marginals[j] = weights[j] / mass
        out[T - 1] = marginals[path[T - 1]]
        for t in range(T - 2, -1, -1):
            weights, reach = tables.weights + t * stride, tables.reach + (t + 1) * stride
            self.share_out(tables, reach)
            tables.simd.multiply(marginals, tables.shares, weights, stride)
            label, j = path[t], path[t + 1]
            if n <= label <= 3 * n:
                out[t] = marginals[label]
            else:
                out[t] = out[t + 1] * weights[label] * self.E[label, j] / reach[j] if reach[j] > 0 else 0

    cdef inline void share_out(self, Tables* tables, const double* reach) noexcept nogil:
        """Set shares = E @ (marginals / reach), with the marginals that are kept scaled to add up to 1."""
        cdef Py_ssize_t n = self.n, r, j, k, n_rows = 0
        cdef const double* marginals = tables.marginals
        cdef double* shares = tables.shares
        cdef double kept = 0, ratio
        cdef Py_ssize_t count = tables.simd.select(
            tables.labels, marginals, &self.zeros[0], UNLIKELY, INFINITY, self.stride
        )
        for r in range(count):
            kept += marginals[tables.labels[r]]
        while n_rows < count and tables.labels[n_rows] <= 2 * n:
            j = tables.labels[n_rows]
            tables.rows[n_rows] = &self.backwards[j, 0]
            tables.scales[n_rows] = marginals[j] / (kept * reach[j])
            n_rows += 1
        memset(shares, 0, self.stride * sizeof(double))
        tables.simd.sum_scaled_rows(shares + n, tables.rows, tables.scales, n_rows, self.width)
        for r in range(n_rows, count):
            j = tables.labels[r]
            k, ratio = (j - 1) % n, marginals[j] / (kept * reach[j])
            shares[k] += ratio * self.E[k, j]
            shares[3 * n + 1 + k] += ratio * self.E[3 * n + 1 + k, j]
