from libc.stdint cimport int32_t

from pyseqlab._core._memory cimport Bytes
from pyseqlab.text._strings cimport Strings
from pyseqlab.text._utf8 cimport Text


cdef struct Pieces:     # of one word
    int32_t first       # an id in the vocabulary, or -1 if there are no pieces; likewise the next
    int32_t last
    int32_t count


cdef class PieceSplitter:
    cdef Strings vocabulary, characters, replacements
    cdef const int32_t[::1] replacement_ids     # for each of `characters`
    cdef int32_t ascii_replacement_ids[128]     # the same by code point, and -1 for none
    cdef Py_ssize_t longest_piece               # in bytes
    cdef bint subwords

    cdef int split(self, Text word, Bytes normal, Pieces* pieces) except -1 nogil
    cdef int normalise(self, Text word, Bytes normal) except -1 nogil
