"""A classifier's loops: scaling the features of training texts, and finding the class scores of a text.

In a batch each document is a sentence of one token, so its class scores are its one row of emissions.
"""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from pyseqlab._core._memory cimport Doubles, Int32s, Structs
from pyseqlab._core._simd cimport prefetch, stride_for
from pyseqlab.features._batch cimport Batch, FeatureBatch
from pyseqlab.features._ngrams cimport Ngrams, DocumentBatch, text_at
from pyseqlab.models._labeller cimport Scorer, ScorerScratch
from pyseqlab.models.linear._feature_scorer cimport FeatureScorer, Parts

import numpy as np

from pyseqlab._core.aligned import lookup_table


def scaled(
    FeatureBatch batch not None, const int64_t[::1] texts not None, const float[::1] scales, *, length
):
    """Copy some texts to a batch in which a feature's value is its scale, without the features of scale 0.

    Unless `length` is None, each text's values are then multiplied to give it that Euclidean length.
    """
    cdef FeatureBatch result = FeatureBatch()
    cdef const int64_t* ends = batch.ends.data
    cdef const int32_t* given = batch.ids.data
    cdef Py_ssize_t t, i, first, n = 0, most = 0
    cdef double value, squares, wanted = length or 0
    for t in range(texts.shape[0]):
        most += ends[texts[t] + 1] - ends[texts[t]]
    cdef int32_t* ids = result.ids.reserve(most)
    cdef double* values = result.values.reserve(most)
    for t in range(texts.shape[0]):
        first, squares = n, 0
        for i in range(ends[texts[t]], ends[texts[t] + 1]):
            value = scales[given[i]]
            ids[n], values[n] = given[i], value
            n += value != 0
            squares += value * value
        value = wanted / sqrt(squares) if wanted and squares else 1
        for i in range(first, n):
            values[i] *= value
        result.ends.append(n)
        result.n_tokens += 1
        result.end_sentence()
    result.ids.size, result.values.size = n, n
    return result


def n_features_in(FeatureBatch batch not None):
    """Count the features of all the texts together."""
    return batch.ids.size


cdef enum:
    LARGEST_KEPT = 1 << 20  # A scratch that has held more bytes of text is freed, and not used again.
    MOST_SUMS = 1 << 21     # One thread keeps up to this many numbers in its sums of pieces.


@cython.final
@cython.internal
cdef class DocumentScratch(ScorerScratch):
    cdef Ngrams ngrams
    cdef FeatureBatch features  # These features are being added up,
    cdef Structs rows           # and these pointers lead to their weights.
    cdef Doubles sums           # Each word whose pieces have been summed has a row here.
    cdef Int32s sum_ends        # For each word id, this says where its row ends, or is 0 if it has none.

    def __cinit__(self):
        self.features, self.rows = FeatureBatch(), Structs(sizeof(double*))
        self.sums, self.sum_ends = Doubles(), Int32s()

    cdef bint is_large(self) noexcept:
        return (<DocumentBatch>self.batch).texts.block.capacity > LARGEST_KEPT


@cython.final
cdef class DocumentScorer(Scorer):
    """Scores texts by the `weights` of their `features`. Each but the bias also adds `floor`, if given.

    After the K scores, a text's row has its length in words, for a labeller with K + 1 labels to read.

    A word has a dozen or more pieces. Their weights are summed when a known word is first met and then kept,
    so that the word costs one row more than it would without pieces.
    """

    cdef object features
    cdef Py_ssize_t n_labels, width
    cdef const double[::1] floor
    # With few labels most cells have a weight, so a dense table is smaller and faster, and `sparse` is None.
    cdef FeatureScorer sparse
    cdef const double[::1] dense    # Its end is padded, so that the last row can be read `width` wide.

    def __init__(self, features, weights, Parts parts not None, floor):
        self.features, self.floor, self.n_labels = features, floor, parts.n_labels
        self.width, self.row_stride = stride_for(parts.n_labels), stride_for(parts.n_labels + 1)
        size = features.size * parts.n_labels
        if size > 4 * len(weights.values):
            self.sparse = FeatureScorer(weights, parts)
        else:
            dense = lookup_table(np.float64, size + self.width)
            dense[weights.rows * parts.n_labels + weights.columns] = weights.values
            self.dense = dense

    cdef ScorerScratch new_scratch(self):
        cdef DocumentScratch scratch = DocumentScratch(DocumentBatch())
        scratch.ngrams = self.features.reader()
        cdef Py_ssize_t n_words = scratch.ngrams.is_cut.shape[0]
        memset(scratch.sum_ends.extend(n_words), 0, n_words * sizeof(int32_t))
        return scratch

    cdef Py_ssize_t count_words(self, Batch batch) noexcept:
        return batch.n_tokens + (<DocumentBatch>batch).texts.size // 8

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        return self.score(<DocumentScratch>scratch, sentence)

    cdef double* score(self, DocumentScratch scratch, Py_ssize_t text) except NULL nogil:
        cdef double* scores = scratch.emissions.reserve(self.row_stride)
        # A stem counts once, however many words have it, so stems cannot be summed word by word.
        cdef bint stems = scratch.ngrams.stems
        cdef const double* row
        cdef Py_ssize_t i
        empty(scratch.features)
        scratch.ngrams.extract(text_at(<DocumentBatch>scratch.batch, text), scratch.features, stems)
        self.add_up(scratch, scratch.features.ids.size - 1, scores)
        for i in range(0 if stems else scratch.ngrams.to_cut.size):
            row = self.sum_of_pieces(scratch, scratch.ngrams.to_cut.data[i])
            scratch.simd.add_row(scores, row, self.width)
        scores[self.n_labels] = scratch.ngrams.length
        return scores

    cdef inline const double* sum_of_pieces(self, DocumentScratch scratch, int32_t word) except NULL nogil:
        if word >= 0 and scratch.sum_ends.data[word]:
            return scratch.sums.data + scratch.sum_ends.data[word] - self.width
        cdef double* row = scratch.sums.reserve(scratch.sums.size + self.width) + scratch.sums.size
        empty(scratch.features)
        scratch.ngrams.add_pieces(word, scratch.features.ids, False)
        scratch.features.ends.append(scratch.features.ids.size)
        scratch.features.n_tokens = 1
        scratch.features.end_sentence()
        self.add_up(scratch, scratch.features.ids.size, row)
        if word >= 0 and scratch.sums.size < MOST_SUMS:
            scratch.sums.size += self.width
            scratch.sum_ends.data[word] = scratch.sums.size
        return row

    cdef int add_up(self, DocumentScratch scratch, Py_ssize_t n_floors, double* scores) except -1 nogil:
        """Set `scores` to the summed weights of the scratch's features, plus `n_floors` times the floor."""
        cdef const int32_t* ids = scratch.features.ids.data
        cdef Py_ssize_t i, n_labels = self.n_labels, count = scratch.features.ids.size
        cdef const double** rows
        cdef const double* first
        if self.sparse is None:
            rows, first = <const double**>scratch.rows.reserve(count), &self.dense[0]
            for i in range(count):
                rows[i] = first + ids[i] * n_labels
                prefetch(rows[i])
            scratch.simd.sum_rows(scores, rows, count, self.width)
        else:
            self.sparse.score(scratch.features, 0, scores, scratch)
        for i in range(0 if self.floor is None else n_labels):
            scores[i] += n_floors * self.floor[i]
        return 0


cdef inline void empty(FeatureBatch batch) noexcept nogil:
    batch.n_sentences = batch.n_tokens = batch.ids.size = 0
    batch.starts.size = batch.ends.size = 1
