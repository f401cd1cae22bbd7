"""The class scores of a text: its one row of emissions."""

cimport cython

from pyseqlab.features._batch cimport Batch
from pyseqlab.features._ngrams cimport Ngrams
from pyseqlab.features._texts cimport TextBatch, text_at
from pyseqlab.features._utf8 cimport Text
from pyseqlab.models._labeller cimport Scorer, Sheet, aligned

cdef enum:
    LARGEST_KEPT = 1 << 20  # bytes of text, each of which needs several more for its words


@cython.final
cdef class TextSheet(Sheet):
    cdef Ngrams ngrams
    cdef FeatureBatch features  # of the text being scored

    cdef bint is_large(self) noexcept:
        return (<TextBatch>self.batch).texts.capacity > LARGEST_KEPT


@cython.final
cdef class TextScorer(Scorer):
    """`scorer` has a row for each feature in `tables`. `floor` is as for `score_document`."""

    cdef list tables
    cdef FeatureScorer scorer
    cdef const double[::1] floor

    def __init__(self, list tables not None, FeatureScorer scorer not None, floor):
        self.tables, self.scorer, self.floor, self.step = tables, scorer, floor, scorer.step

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
        score_document(self.scorer, self.floor, (<TextSheet>sheet).features, 0, scores)
        return scores


cdef inline void empty(FeatureBatch batch) noexcept nogil:
    batch.n_sentences = batch.n_tokens = batch.ids.size = 0
    batch.starts.size = batch.ends.size = sizeof(int64_t)
