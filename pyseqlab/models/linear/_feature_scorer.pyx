"""Emissions of a linear model from sparse weights."""

cimport cython
from libc.string cimport memset

from pyseqlab._core._simd cimport Kernels, kernels, prefetch, stride_for
from pyseqlab.features._batch cimport sentence_length, sentence_start
from pyseqlab.models._labeller cimport ScorerScratch

import numpy as np

from pyseqlab.features.sparse import SparseMatrix

cdef enum:
    TOGETHER = 24   # tokens whose parts are added as one vector


@cython.final
cdef class Parts:
    """Which shared columns of weights count towards each label, given a list of part ids per label."""

    def __cinit__(self, members, Py_ssize_t n_parts):
        self.n_labels, self.n_columns = len(members), len(members) + n_parts
        self.starts = np.cumsum([0, *map(len, members)], dtype=np.int32)
        self.columns = np.array([self.n_labels + part for parts in members for part in parts], np.int32)

    cdef int spread(self, double* B, Py_ssize_t row_stride, Py_ssize_t T, Pool pool) except -1 nogil:
        """Add to each label's score those of its parts, which are laid side by side for several tokens."""
        if not self.columns.shape[0]:
            return 0
        cdef Py_ssize_t K = self.n_labels, n_parts = self.n_columns - K, count, k, i, t
        pool.recycle()
        cdef double* lanes = pool.doubles(n_parts * TOGETHER)
        cdef double* sums = pool.doubles(TOGETHER)
        cdef const double** members = <const double**>pool.take(self.columns.shape[0], sizeof(double*))
        cdef const Kernels* simd = kernels()
        for i in range(self.columns.shape[0]):
            members[i] = lanes + (self.columns[i] - K) * TOGETHER
        while T:
            count = min(T, <Py_ssize_t>TOGETHER)
            for t in range(stride_for(count)):
                for i in range(n_parts):
                    lanes[i * TOGETHER + t] = B[min(t, count - 1) * row_stride + K + i]
            for k in range(K):
                i = self.starts[k]
                simd.sum_rows(sums, members + i, self.starts[k + 1] - i, stride_for(count))
                for t in range(count):
                    B[t * row_stride + k] += sums[t]
            B, T = B + count * row_stride, T - count
        return 0

    cdef void gather(self, double* row) noexcept nogil:
        """The transpose of `spread`: set each part's entry to the sum of its labels'."""
        cdef Py_ssize_t k, i
        memset(row + self.n_labels, 0, (stride_for(self.n_columns) - self.n_labels) * sizeof(double))
        for k in range(self.n_labels if self.columns.shape[0] else 0):
            for i in range(self.starts[k], self.starts[k + 1]):
                row[self.columns[i]] += row[k]


@cython.final
cdef class FeatureScorer(Scorer):
    """Scores tokens that are feature ids with values. `new_batch()` gives a FeatureBatch that reads them.

    The rows marked `full` are filled out with zeros and added as vectors. By default they are those for which
    that is faster.
    """

    def __init__(self, weights, Parts parts not None, new_batch=FeatureBatch, *, full=None):
        cdef const int64_t[::1] starts = weights.starts
        cdef const int32_t[::1] columns = weights.columns
        cdef const double[::1] values = weights.values
        cdef Py_ssize_t f, c, first, width = parts.n_columns
        self.parts, self.row_stride, self.new_batch = parts, stride_for(width), new_batch
        counts = weights.counts
        counts[4 * counts >= width if full is None else full] = width
        self.starts = np.concatenate([[0], counts.cumsum()])
        self.columns = np.empty(counts.sum() + 1, np.int32)
        self.values = np.zeros(counts.sum() + 4)
        for f in range(starts.shape[0] - 1):
            first = self.starts[f]
            if self.starts[f + 1] - first == width:
                for c in range(width):
                    self.columns[first + c] = c
                for c in range(starts[f], starts[f + 1]):
                    self.values[first + columns[c]] += values[c]
            else:
                for c in range(starts[f], starts[f + 1]):
                    self.columns[first + c - starts[f]] = columns[c]
                    self.values[first + c - starts[f]] = values[c]

    @property
    def weights(self):
        """A view of the weights as they are held."""
        size = self.columns.shape[0] - 1
        columns, values = np.asarray(self.columns), np.asarray(self.values)
        return SparseMatrix(np.asarray(self.starts), columns[:size], values[:size])

    cdef ScorerScratch new_scratch(self):
        return ScorerScratch(<FeatureBatch?>self.new_batch())

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        cdef double* B = scratch.emissions.reserve(sentence_length(scratch.batch, sentence) * self.row_stride)
        self.score(<FeatureBatch>scratch.batch, sentence, B, scratch)
        return B

    cdef int score(self, FeatureBatch batch, Py_ssize_t sentence, double* B, Pool pool) except -1 nogil:
        """Features are added in the token's order, so an imported model rounds and ties as it always did."""
        cdef Py_ssize_t t, i, c, T = sentence_length(batch, sentence), row_stride = self.row_stride
        cdef Py_ssize_t width = self.parts.n_columns
        cdef const int64_t* ends = batch.ends.data + sentence_start(batch, sentence)
        cdef const int32_t* ids = batch.ids.data
        cdef const double* values = batch.values.data if batch.values.size else NULL
        cdef const int64_t* starts = &self.starts[0]
        cdef const int32_t* columns = &self.columns[0]
        cdef const double* weights = &self.values[0]
        cdef const Kernels* simd = kernels()
        cdef double* row
        cdef double value
        for i in range(ends[0], ends[T]):
            prefetch(weights + starts[ids[i]])
            prefetch(columns + starts[ids[i]])
        memset(B, 0, T * row_stride * sizeof(double))
        for t in range(T):
            row = B + t * row_stride
            for i in range(ends[t], ends[t + 1]):
                value = values[i] if values else 1
                if starts[ids[i] + 1] - starts[ids[i]] == width:
                    simd.add_scaled(row, weights + starts[ids[i]], value, row_stride)
                else:
                    for c in range(starts[ids[i]], starts[ids[i] + 1]):
                        row[columns[c]] += value * weights[c]
            for c in range(width, row_stride):
                row[c] = 0
        return self.parts.spread(B, row_stride, T, pool)
