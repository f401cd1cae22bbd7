cimport cython
from libc.stdint cimport int32_t, uint8_t, uint32_t

from pyseqlab._core._memory cimport Bytes, Int32s
from pyseqlab.text._utf8 cimport Text


cpdef enum Gap:     # A gap is what lies before a token.
    NO_GAP
    SPACE
    LINE_BREAK      # The start of the text counts as one too.


@cython.final
cdef class CharacterTable:
    cdef object classify
    cdef uint8_t[::1] classes   # Each character has its class here, or 0 until it is first met.

    cdef int learn(self, uint32_t character) except -1 nogil


@cython.final
cdef class Scanner:
    cdef CharacterTable table
    cdef Bytes lower, edges

    # These are the last text and its tokens. Token i is text.data[starts.data[i]:ends.data[i]].
    cdef Text text
    cdef Py_ssize_t count
    cdef Int32s starts, ends

    # Find the tokens of some UTF-8. `split` keeps a pointer to it, and `split_lower` a copy in lower case.
    cdef int split(self, Text text) except -1 nogil
    cdef int split_lower(self, Text text) except -1 nogil

    # After `split`, write each token's offsets in Python characters, and its Gap. Each array takes `count`.
    cdef int locate(self, int32_t* starts, int32_t* ends, uint8_t* gaps) except -1 nogil

    cdef inline Text token(self, Py_ssize_t index) noexcept nogil:
        return Text(self.text.data + self.starts.data[index], self.ends.data[index] - self.starts.data[index])
