from libc.stdint cimport int32_t

from pyseqlab._core._memory cimport Bytes, Int32s, Int64s
from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.text._strings cimport StringTable
from pyseqlab.text._scanner cimport Scanner
from pyseqlab.text._utf8 cimport Text


cdef enum:                      # the kinds of feature
    WORDS
    STEMS
    PAIRS
    TRIPLES


cdef class Ngrams:
    cdef readonly list tables
    cdef StringTable* lookups[4]
    cdef Py_ssize_t n_kinds
    # A stream for each kind: the id of what starts at each position, or -1.
    cdef Int32s words, stems, pairs, triples
    cdef Int64s ends            # the position after each text
    cdef Int32s word_stems      # by word id: its stem's id plus 2, or 0 until that is looked up
    cdef Bytes seen             # for each feature, the stamp of the last text that had it
    cdef unsigned char stamp
    cdef Scanner scanner

    cdef int add_text(self, Text text, bint grow) except -1 nogil
    cdef int add_stems(self, const int32_t* word_ids, bint grow) except -1 nogil
    cdef int join(self, int kind, Int32s shorter, Int32s longer, bint grow) except -1 nogil
    cdef int collect(self, FeatureBatch batch) except -1 nogil
    cdef int extract(self, Text text, FeatureBatch batch) except -1 nogil
    cdef int prune(self, int kind, Int32s stream, Py_ssize_t most) except -1
