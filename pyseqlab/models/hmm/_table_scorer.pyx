"""Emissions that are looked up by word, and their expected counts."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from pyseqlab._core._simd cimport stride_for
from pyseqlab.features._batch cimport UNOBSERVED, WordBatch, sentence_length, sentence_start
from pyseqlab.text._strings cimport Strings
from pyseqlab.models._labeller cimport Scorer, ScorerScratch

import numpy as np


@cython.final
cdef class TableScorer(Scorer):
    """A word scores its own cells, and `unseen` under any other tag. With `unobserved`, None scores 0."""

    cdef Strings words
    cdef bint unobserved
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] tags
    cdef const double[::1] scores
    cdef const double[::1] unseen

    def __cinit__(self, Strings words not None, cells, unseen, *, bint unobserved):
        self.words, self.unobserved, self.row_stride = words, unobserved, stride_for(len(unseen))
        self.starts, self.tags, self.scores = cells
        self.unseen = np.concatenate([unseen, np.zeros(self.row_stride - len(unseen))])
        if self.starts.shape[0] != len(words) + 1:
            raise ValueError("the cells do not match the words")

    cdef ScorerScratch new_scratch(self):
        return ScorerScratch(WordBatch([self.words], unobserved=self.unobserved))

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        cdef Py_ssize_t t, c, T = sentence_length(scratch.batch, sentence)
        cdef const int32_t* words = (<WordBatch>scratch.batch).ids.data
        cdef double* B = scratch.emissions.reserve(T * self.row_stride)
        cdef double* row
        words += sentence_start(scratch.batch, sentence)
        for t in range(T):
            row = B + t * self.row_stride
            if words[t] == UNOBSERVED:
                memset(row, 0, self.row_stride * sizeof(double))
                continue
            memcpy(row, &self.unseen[0], self.row_stride * sizeof(double))
            if words[t] >= 0:
                for c in range(self.starts[words[t]], self.starts[words[t] + 1]):
                    row[self.tags[c]] = self.scores[c]
        return B


def add_rows(double[:, ::1] totals not None, const int32_t[::1] places not None, const double[:, ::1] rows):
    """totals[places[t]] += rows[t] for each t whose place is not negative, far faster than `np.add.at`."""
    cdef Py_ssize_t t, j
    if rows is None or rows.shape[0] != places.shape[0] or rows.shape[1] != totals.shape[1]:
        raise ValueError("the rows do not match their places")
    for t in range(places.shape[0]):
        if places[t] >= totals.shape[0]:
            raise ValueError(f"there is no row {places[t]}")
        if places[t] >= 0:
            for j in range(rows.shape[1]):
                totals[places[t], j] += rows[t, j]
