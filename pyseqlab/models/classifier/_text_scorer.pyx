"""The class scores of a text: its one row of emissions."""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport free

from pyseqlab._core._simd cimport prefetch, stride_for
from pyseqlab.features._batch cimport Batch, FeatureBatch
from pyseqlab._core._buffer cimport Buffer, reserve
from pyseqlab.features._ngrams cimport Ngrams
from pyseqlab.features._texts cimport TextBatch, text_at
from pyseqlab.text._utf8 cimport Text
from pyseqlab.models._labeller cimport Scorer, Sheet, aligned
from pyseqlab.models.linear._feature_scorer cimport FeatureScorer, Parts

import numpy as np

from pyseqlab._core.tables import lookup_table

cdef enum:
    LARGEST_KEPT = 1 << 20  # bytes of text, each of which needs several more for its words


@cython.final
cdef class TextSheet(Sheet):
    cdef Ngrams ngrams
    cdef FeatureBatch features  # of the text being scored
    cdef Buffer rows

    def __dealloc__(self):
        free(self.rows.data)

    cdef bint is_large(self) noexcept:
        return (<TextBatch>self.batch).texts.capacity > LARGEST_KEPT


@cython.final
cdef class TextScorer(Scorer):
    """`weights` has a row for each feature in `tables`. `floor` is as for `add_floor`.

    With few labels most weights are there, and a dense table is both the smaller and the faster form.
    """

    cdef list tables
    cdef Py_ssize_t n_labels
    cdef const double[::1] floor
    cdef FeatureScorer sparse       # or None,
    cdef const double[::1] dense    # and then a row per feature, with room to read the last `step` wide

    def __init__(self, list tables not None, weights, Parts parts not None, floor):
        self.tables, self.floor = tables, floor
        self.n_labels, self.step = parts.n_labels, stride_for(parts.n_labels)
        size = sum(map(len, tables)) * parts.n_labels
        if size > 4 * len(weights.values):
            self.sparse = FeatureScorer(weights, parts)
        else:
            dense = lookup_table(np.float64, size + self.step)
            dense[weights.features * parts.n_labels + weights.columns] = weights.values
            self.dense = dense

    cdef Sheet new_sheet(self):
        cdef TextSheet sheet = TextSheet(TextBatch())
        sheet.ngrams, sheet.features = Ngrams(self.tables), FeatureBatch()
        return sheet

    cdef Py_ssize_t count_words(self, Batch batch) noexcept:
        return batch.n_tokens + (<TextBatch>batch).texts.size // 8

    cdef double* fill(self, Sheet sheet, Py_ssize_t sentence) except NULL nogil:
        cdef double* scores = aligned(&sheet.table, self.step)
        cdef Text text = text_at(<TextBatch>sheet.batch, sentence)
        empty((<TextSheet>sheet).features)
        (<TextSheet>sheet).ngrams.extract(text, (<TextSheet>sheet).features)
        cdef Py_ssize_t count = (<TextSheet>sheet).features.ids.size // 4
        if self.sparse is None:
            self.sum_dense(<TextSheet>sheet, count, scores)
        else:
            self.sparse.score((<TextSheet>sheet).features, 0, scores)
        if self.floor is not None:
            add_floor(scores, &self.floor[0], self.n_labels, count)
        return scores

    cdef int sum_dense(self, TextSheet sheet, Py_ssize_t count, double* scores) except -1 nogil:
        cdef const int32_t* ids = <int32_t*>sheet.features.ids.data
        cdef const double** rows = <const double**>reserve(&sheet.rows, count * sizeof(double*))
        cdef const double* first = &self.dense[0]
        cdef Py_ssize_t i, n_labels = self.n_labels
        for i in range(count):
            rows[i] = first + ids[i] * n_labels
            prefetch(rows[i])
        sheet.simd.sum_rows(scores, rows, count, self.step)
        return 0


cdef inline void empty(FeatureBatch batch) noexcept nogil:
    batch.n_sentences = batch.n_tokens = batch.ids.size = 0
    batch.starts.size = batch.ends.size = sizeof(int64_t)
