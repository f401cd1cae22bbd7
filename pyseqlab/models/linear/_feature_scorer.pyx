"""Loops over tokens that are feature ids: their emissions under sparse weights, and their statistics."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint8_t
from libc.string cimport memset

from pyseqlab._core._simd cimport Kernels, kernels, prefetch, stride_for
from pyseqlab.features._batch cimport sentence_length, sentence_start
from pyseqlab.models._labeller cimport ScorerScratch

import numpy as np

from pyseqlab.features.sparse import SparseMatrix

FULL_ROW_SPEEDUP = 4
"""A full row adds this many cells in the time that a sparse row takes for one."""

cdef enum:
    MOST_ROWS = 64  # Up to this many full rows are summed in one call.


@cython.final
cdef class Parts:
    """The shared columns of weights that count towards each label. `members` lists each label's parts.

    Rare labels may have no weights but those of their parts. Tables that hold only the other columns are much
    narrower, and `label_scores` reads sums of their rows. `held` lists those columns in order.
    """

    def __cinit__(self, members, Py_ssize_t n_parts, held=None):
        self.n_labels, self.n_columns = len(members), len(members) + n_parts
        self.starts = np.cumsum([0, *map(len, members)], dtype=np.int32)
        self.columns = np.array([self.n_labels + part for parts in members for part in parts], np.int32)
        labels = np.arange(self.n_labels).repeat(np.diff(self.starts))
        self.to_labels = TiledMatrix(self.columns, labels, 1)
        self.to_parts = TiledMatrix(labels, self.columns, 1)
        self.held = np.arange(self.n_columns, dtype=np.int32)[slice(None) if held is None else held].copy()
        self.places = places = np.full(self.n_columns, -1, np.int32)
        places[self.held] = np.arange(len(self.held))

    cdef double* label_scores(self, double* sums, Py_ssize_t T, Doubles room) except NULL nogil:
        """Turn T rows of the held columns into spread rows of all the columns, in place or in `room`."""
        cdef Py_ssize_t t, c, n_held = self.held.shape[0], row_stride = stride_for(self.n_columns)
        cdef double* B = sums
        if n_held < self.n_columns:
            B = <double*>memset(room.reserve(T * row_stride), 0, T * row_stride * sizeof(double))
            for t in range(T):
                for c in range(n_held):
                    B[t * row_stride + self.held[c]] = sums[t * stride_for(n_held) + c]
        self.spread(B, T)
        return B

    cdef void spread(self, double* B, Py_ssize_t T) noexcept nogil:
        """In T rows of all the columns, add to each label's score those of its parts."""
        if self.columns.shape[0]:
            kernels().add_product(B, B, &self.to_labels.tiles, T, stride_for(self.n_columns))

    def of_labels(self):
        """Return a matrix with a row for each label, which has a 1 in the column of each of its parts."""
        return SparseMatrix.from_counts(np.diff(self.starts), self.columns, np.ones(len(self.columns)))

    cdef void gather(self, double* B, Py_ssize_t T) noexcept nogil:
        """Set each part's entry to the sum of its labels' entries. This is the transpose of `spread`."""
        cdef Py_ssize_t t, k, row_stride = stride_for(self.n_columns)
        for t in range(T):
            for k in range(self.n_labels, row_stride):
                B[t * row_stride + k] = 0
        if self.columns.shape[0]:
            kernels().add_product(B, B, &self.to_parts.tiles, T, row_stride)


def with_full_rows(weights, Py_ssize_t width, full):
    """Fill out the rows in the mask `full` with zeros, so that they add as vectors, and return the weights.

    A few zeros follow the last cell, since a vector may read past the end of its row.
    """
    cdef const int64_t[::1] old_starts = weights.starts
    cdef const int32_t[::1] old_columns = weights.columns
    cdef const double[::1] old_values = weights.values
    cdef int64_t[::1] starts = np.concatenate([[0], np.where(full, width, weights.counts).cumsum()])
    cdef int32_t[::1] columns = np.zeros(starts[starts.shape[0] - 1] + 4, np.int32)
    cdef double[::1] values = np.zeros(columns.shape[0])
    cdef Py_ssize_t f, c, first
    for f in range(starts.shape[0] - 1):
        first = starts[f]
        if starts[f + 1] - first == width:
            for c in range(width):
                columns[first + c] = c
            for c in range(old_starts[f], old_starts[f + 1]):
                values[first + old_columns[c]] += old_values[c]
        else:
            for c in range(old_starts[f], old_starts[f + 1]):
                columns[first + c - old_starts[f]] = old_columns[c]
                values[first + c - old_starts[f]] = old_values[c]
    return SparseMatrix(np.asarray(starts), np.asarray(columns), np.asarray(values))


cdef void score_tokens(
    const WeightRows* rows, Parts parts, FeatureBatch batch, Py_ssize_t first, Py_ssize_t T, double* B
) noexcept nogil:
    """Fill B for the T tokens from `first` on.

    Features are added in the token's order, so a model of CRFsuite's rounds and ties as it did there.
    """
    cdef Py_ssize_t t, i, c, n, width = parts.n_columns, row_stride = stride_for(width)
    cdef const int64_t* ends = batch.ends.data + first
    cdef const int32_t* ids = batch.ids.data
    cdef const double* values = batch.values.data if batch.values.size else NULL
    cdef const int64_t* starts = rows.starts
    cdef const int32_t* columns = rows.columns
    cdef const double* weights = rows.values
    cdef const Kernels* simd = kernels()
    cdef const double* full[MOST_ROWS]  # The first is the token's own row, with the sum so far.
    cdef double scales[MOST_ROWS]
    cdef double* row
    cdef double value
    for i in range(ends[0], ends[T]):
        prefetch(weights + starts[ids[i]])
        prefetch(columns + starts[ids[i]])
    memset(B, 0, T * row_stride * sizeof(double))
    for t in range(T):
        row, i = B + t * row_stride, ends[t]
        full[0], scales[0] = row, 1
        while i < ends[t + 1]:
            n = 1
            while i < ends[t + 1] and n < MOST_ROWS and starts[ids[i] + 1] - starts[ids[i]] == width:
                full[n], scales[n] = weights + starts[ids[i]], values[i] if values else 1
                i, n = i + 1, n + 1
            if n > 1:
                simd.sum_scaled_rows(row, full, scales, n, row_stride)
            while i < ends[t + 1] and starts[ids[i] + 1] - starts[ids[i]] != width:
                value = values[i] if values else 1
                for c in range(starts[ids[i]], starts[ids[i] + 1]):
                    row[columns[c]] += value * weights[c]
                i += 1
        for c in range(width, row_stride):
            row[c] = 0
    parts.spread(B, T)


@cython.final
cdef class FeatureScorer(Scorer):
    """Scores tokens that are feature ids with values. `new_batch()` gives a FeatureBatch that reads them."""

    def __init__(self, weights, Parts parts not None, new_batch=FeatureBatch):
        self.parts, self.row_stride, self.new_batch = parts, stride_for(parts.n_columns), new_batch
        faster_full = FULL_ROW_SPEEDUP * weights.counts >= parts.n_columns
        self.starts, self.columns, self.values = with_full_rows(weights, parts.n_columns, faster_full)

    cdef ScorerScratch new_scratch(self):
        return ScorerScratch(<FeatureBatch?>self.new_batch())

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        cdef double* B = scratch.emissions.reserve(sentence_length(scratch.batch, sentence) * self.row_stride)
        self.score(<FeatureBatch>scratch.batch, sentence, B)
        return B

    cdef void score(self, FeatureBatch batch, Py_ssize_t sentence, double* B) noexcept nogil:
        cdef WeightRows rows = WeightRows(&self.starts[0], &self.columns[0], &self.values[0])
        cdef Py_ssize_t first = sentence_start(batch, sentence), T = sentence_length(batch, sentence)
        score_tokens(&rows, self.parts, batch, first, T, B)


def measure_features(FeatureBatch batch not None, Py_ssize_t n_features, *, const uint8_t[::1] tokens=None):
    """Return each feature's count, largest magnitude and sum of squares, over the mask `tokens` if given."""
    cdef const int64_t* ends = batch.ends.data
    cdef const int32_t* ids = batch.ids.data
    cdef const double* values = batch.values.data if batch.values.size else NULL
    cdef double[:, ::1] figures = np.zeros((n_features, 3))
    cdef double* figure
    cdef double value
    cdef Py_ssize_t t, i
    for t in range(batch.n_tokens):
        if tokens is None or tokens[t]:
            for i in range(ends[t], ends[t + 1]):
                figure, value = &figures[ids[i], 0], fabs(values[i]) if values else 1
                figure[0] += 1
                figure[1] = max(figure[1], value)
                figure[2] += value * value
    return tuple(np.asarray(figures).T)
