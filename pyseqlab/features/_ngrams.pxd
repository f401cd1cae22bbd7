from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.features._buffer cimport Buffer
from pyseqlab.features._strings cimport Table
from pyseqlab.features._utf8 cimport Text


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
    cdef Buffer seen            # a bit per feature, all clear between texts
    cdef Buffer space

    cdef int add_text(self, Text text, bint grow) except -1 nogil
    cdef int join(self, int kind, bint grow) except -1 nogil
    cdef int collect(self, FeatureBatch batch) except -1 nogil
    cdef int extract(self, Text text, FeatureBatch batch) except -1 nogil
    cdef int prune(self, int kind, Py_ssize_t most) except -1
