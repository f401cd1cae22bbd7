from libc.stdint cimport uint32_t

from pyseqlab._core._memory cimport Bytes
from pyseqlab.text._utf8 cimport Text, continues


cdef extern from "Python.h" nogil:
    uint32_t Py_UNICODE_TOLOWER(uint32_t character)
    bint Py_UNICODE_ISLOWER(uint32_t character)
    bint Py_UNICODE_ISUPPER(uint32_t character)
    bint Py_UNICODE_ISTITLE(uint32_t character)
    bint Py_UNICODE_ISALPHA(uint32_t character)
    bint Py_UNICODE_ISDIGIT(uint32_t character)


cdef enum:
    CAPITAL = 1
    LETTER = 2          # in lower case, or of a script without case
    DIGIT = 4
    OTHER = 8


cdef enum:
    ROOM_PER_BYTE = 6   # for the three forms of a word, none of which is over twice its size


cdef struct Spelling:
    Text word           # "Nooo-42"
    Text lower          # "nooo-42"
    Text squeezed       # "no0"
    Text shape          # "Xx-d"
    Py_ssize_t length   # in characters
    bint ascii
    int kinds           # of character that it holds, as flags


cdef class SpellingScratch:
    cdef Bytes room


cdef void spell_into(Text word, char* room, Spelling* spelling) noexcept nogil
cdef int spell(Text word, SpellingScratch scratch, Spelling* spelling) except -1 nogil


cdef inline Text prefix(Text text, Py_ssize_t length) noexcept nogil:
    """The first `length` characters, or all of a shorter text."""
    cdef Py_ssize_t end = 0
    while length and end < text.size:
        end += 1
        while end < text.size and continues(text.data[end]):
            end += 1
        length -= 1
    return Text(text.data, end)


cdef inline Text suffix(Text text, Py_ssize_t length) noexcept nogil:
    """The last `length` characters, or all of a shorter text."""
    cdef Py_ssize_t start = text.size
    while length and start:
        start -= 1
        length -= not continues(text.data[start])
    return Text(text.data + start, text.size - start)
