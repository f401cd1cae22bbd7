"""The class scores of a text: its one row of emissions."""

cimport cython
from libc.stdint cimport int32_t

from pyseqlab._core._memory cimport Structs
from pyseqlab._core._simd cimport prefetch, stride_for
from pyseqlab.features._batch cimport Batch, FeatureBatch
from pyseqlab.features._ngrams cimport Ngrams
from pyseqlab.features._texts cimport TextBatch, text_at
from pyseqlab.text._utf8 cimport Text
from pyseqlab.models._labeller cimport Scorer, ScorerScratch
from pyseqlab.models.linear._feature_scorer cimport FeatureScorer, Parts

import numpy as np

from pyseqlab._core.tables import lookup_table

cdef enum:
    LARGEST_KEPT = 1 << 20  # bytes of text, each of which needs several more for its words


@cython.final
cdef class TextScratch(ScorerScratch):
    cdef Ngrams ngrams
    cdef FeatureBatch features  # of the text being scored
    cdef Structs rows           # a pointer to the weights of each of those

    def __cinit__(self):
        self.rows = Structs(sizeof(double*))

    cdef bint is_large(self) noexcept:
        return (<TextBatch>self.batch).texts.block.capacity > LARGEST_KEPT


@cython.final
cdef class TextScorer(Scorer):
    """`weights` has a row for each feature in `tables`. `floor` is as for `add_floor`.

    With few labels most weights are there, and a dense table is both the smaller and the faster form.
    """

    cdef object tables
    cdef Py_ssize_t n_labels
    cdef const double[::1] floor
    cdef FeatureScorer sparse       # or None,
    cdef const double[::1] dense    # and then a row per feature, with room to read the last `row_stride` wide

    def __init__(self, tables, weights, Parts parts not None, floor):
        self.tables, self.floor = tables, floor
        self.n_labels, self.row_stride = parts.n_labels, stride_for(parts.n_labels)
        size = sum(map(len, tables)) * parts.n_labels
        if size > 4 * len(weights.values):
            self.sparse = FeatureScorer(weights, parts)
        else:
            dense = lookup_table(np.float64, size + self.row_stride)
            dense[weights.rows * parts.n_labels + weights.columns] = weights.values
            self.dense = dense

    cdef ScorerScratch new_scratch(self):
        cdef TextScratch scratch = TextScratch(TextBatch())
        scratch.ngrams, scratch.features = self.tables.reader(), FeatureBatch()
        return scratch

    cdef Py_ssize_t count_words(self, Batch batch) noexcept:
        return batch.n_tokens + (<TextBatch>batch).texts.size // 8

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        cdef double* scores = scratch.emissions.reserve(self.row_stride)
        cdef Text text = text_at(<TextBatch>scratch.batch, sentence)
        empty((<TextScratch>scratch).features)
        (<TextScratch>scratch).ngrams.extract(text, (<TextScratch>scratch).features)
        cdef Py_ssize_t count = (<TextScratch>scratch).features.ids.size
        if self.sparse is None:
            self.sum_dense(<TextScratch>scratch, count, scores)
        else:
            self.sparse.score((<TextScratch>scratch).features, 0, scores, scratch)
        if self.floor is not None:
            add_floor(scores, &self.floor[0], self.n_labels, count)
        return scores

    cdef int sum_dense(self, TextScratch scratch, Py_ssize_t count, double* scores) except -1 nogil:
        cdef const int32_t* ids = scratch.features.ids.data
        cdef const double** rows = <const double**>scratch.rows.reserve(count)
        cdef const double* first = &self.dense[0]
        cdef Py_ssize_t i, n_labels = self.n_labels
        for i in range(count):
            rows[i] = first + ids[i] * n_labels
            prefetch(rows[i])
        scratch.simd.sum_rows(scores, rows, count, self.row_stride)
        return 0


cdef inline void empty(FeatureBatch batch) noexcept nogil:
    batch.n_sentences = batch.n_tokens = batch.ids.size = 0
    batch.starts.size = batch.ends.size = 1
