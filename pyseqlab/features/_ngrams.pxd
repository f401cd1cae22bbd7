from libc.stdint cimport int32_t

from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab._core._buffer cimport Buffer
from pyseqlab.text._strings cimport Table
from pyseqlab.features._texts cimport Words
from pyseqlab.text._utf8 cimport Text


cdef enum:                      # the kinds of feature
    WORDS
    STEMS
    PAIRS
    TRIPLES


cdef class Ngrams:
    cdef readonly list tables
    cdef Table* lookups[4]
    cdef Py_ssize_t n_kinds
    cdef Buffer streams[4]      # by kind: the int32 id of what starts at each position, or -1
    cdef Buffer ends            # int64: the position after each text
    cdef Buffer stems           # int32 by word id: its stem's id plus 2, or 0 until that is looked up
    cdef Buffer seen            # a byte per feature: the stamp of the last text that had it
    cdef unsigned char stamp
    cdef Buffer space

    cdef int add_text(self, Text text, bint grow) except -1 nogil
    cdef int add_stems(self, const Words* words, const int32_t* word_ids, bint grow) except -1 nogil
    cdef int join(self, int kind, bint grow) except -1 nogil
    cdef int collect(self, FeatureBatch batch) except -1 nogil
    cdef int extract(self, Text text, FeatureBatch batch) except -1 nogil
    cdef int prune(self, int kind, Py_ssize_t most) except -1
