"""Emissions of a linear model from sparse weights."""

cimport cython
from libc.string cimport memset

from pyseqlab._chain cimport Transitions
from pyseqlab._simd cimport stride_for
from pyseqlab._viterbi cimport greedy, viterbi
from pyseqlab._workspace cimport check
from pyseqlab.features._batch cimport sentence_length, sentence_start
from pyseqlab.models._labeller cimport Sheet, aligned

import numpy as np


@cython.final
cdef class Parts:
    """Which shared columns of weights count towards each label, given a list of part ids per label."""

    def __cinit__(self, members, Py_ssize_t n_parts):
        self.n_labels, self.n_columns = len(members), len(members) + n_parts
        self.starts = np.cumsum([0, *map(len, members)], dtype=np.int32)
        self.columns = np.array([self.n_labels + part for parts in members for part in parts], np.int32)

    cdef void spread(self, double* B, Py_ssize_t step, Py_ssize_t T) noexcept nogil:
        """Add to each label's score those of its parts."""
        cdef Py_ssize_t _t, k, i
        cdef double score
        for _t in range(T if self.columns.shape[0] else 0):
            for k in range(self.n_labels):
                score = B[k]
                for i in range(self.starts[k], self.starts[k + 1]):
                    score += B[self.columns[i]]
                B[k] = score
            B += step


cdef class LinearScorer(Scorer):
    """Holds `Weights`, whose columns lie within those of `parts`, as cells."""

    def __init__(self, weights, Parts parts not None):
        cdef const int32_t[::1] columns = weights.columns
        cdef const double[::1] values = weights.values
        cdef char[::1] memory = np.empty((values.shape[0] + 1) * sizeof(Cell), np.int8)
        cdef Py_ssize_t i
        self.parts, self.step, self.starts = parts, stride_for(parts.n_columns), weights.starts
        self.memory, self.cells = memory, <Cell*>&memory[0]
        for i in range(values.shape[0]):
            self.cells[i] = Cell(values[i], columns[i])


@cython.final
cdef class FeatureScorer(LinearScorer):
    """Scores tokens that are feature ids with values. `new_batch()` gives a FeatureBatch that reads them."""

    def __init__(self, weights, Parts parts, new_batch=FeatureBatch):
        LinearScorer.__init__(self, weights, parts)
        self.new_batch = new_batch

    cdef Sheet new_sheet(self):
        return Sheet(<FeatureBatch?>self.new_batch())

    cdef double* fill(self, Sheet sheet, Py_ssize_t sentence) except NULL nogil:
        cdef double* B = aligned(&sheet.table, sentence_length(sheet.batch, sentence) * self.step)
        self.score(<FeatureBatch>sheet.batch, sentence, B)
        return B

    cdef void score(self, FeatureBatch batch, Py_ssize_t sentence, double* B) noexcept nogil:
        cdef Py_ssize_t t, i, c, T = sentence_length(batch, sentence)
        cdef const int64_t* ends = <int64_t*>batch.ends.data + sentence_start(batch, sentence)
        cdef const int32_t* ids = <int32_t*>batch.ids.data
        cdef const double* values = <double*>batch.values.data if batch.values.size else NULL
        cdef double value
        memset(B, 0, T * self.step * sizeof(double))
        for t in range(T):
            for i in range(ends[t], ends[t + 1]):
                value = values[i] if values else 1
                for c in range(self.starts[ids[i]], self.starts[ids[i] + 1]):
                    B[t * self.step + self.cells[c].place] += value * self.cells[c].weight
        self.parts.spread(B, self.step, T)

    def decode(self, FeatureBatch batch not None, Transitions transitions not None, bint use_greedy):
        """The label id of every token in a batch whose feature ids are this scorer's."""
        cdef int32_t[::1] paths = np.empty(batch.n_tokens, np.int32)
        cdef Sheet sheet = Sheet(batch)
        cdef Py_ssize_t s
        cdef int status
        with nogil:
            for s in range(batch.n_sentences):
                if sentence_length(batch, s):
                    status = (greedy if use_greedy else viterbi)(
                        &transitions.chain, self.fill(sheet, s), self.step, sentence_length(batch, s),
                        &paths[sentence_start(batch, s)], &sheet.scratch,
                    )
                    check(status, &sheet.scratch, s)
        return np.asarray(paths)
