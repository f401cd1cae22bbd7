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
    bint Py_UNICODE_ISALNUM(uint32_t character)
    bint Py_UNICODE_ISLINEBREAK(uint32_t character)
    bint Py_UNICODE_ISSPACE(uint32_t character)
    uint32_t Py_UNICODE_TOUPPER(uint32_t character)


cdef enum:
    CAPITAL = 1
    LETTER = 2          # This kind is a letter in lower case, or of a script without case.
    DIGIT = 4
    OTHER = 8
    ROOM_PER_BYTE = 6   # A word has three forms, and none is over twice its size.


cdef struct Spelling:
    Text word           # "Nooo-42"
    Text lower          # "nooo-42"
    Text squeezed       # "no0"
    Text shape          # "Xx-d"
    Py_ssize_t length   # The length counts characters.
    bint ascii
    int kinds           # These flags say which kinds of character the word holds.


cdef uint32_t shape_of(uint32_t character, uint32_t previous) noexcept nogil
cdef void find_spelling_in(Text word, char* room, Spelling* spelling) noexcept nogil
cdef int find_spelling(Text word, Bytes room, Spelling* spelling) except -1 nogil


# Saved models hold shapes and word lists that were made with these two ranges, so they must not change.

cdef inline bint is_kana(uint32_t character) noexcept nogil:
    return 0x3040 <= character < 0x3100


cdef inline bint is_han(uint32_t character) noexcept nogil:
    return 0x3400 <= character < 0xA000 or character >= 0x20000


cdef inline bint is_spaced(uint32_t character) noexcept nogil:
    """Tell whether a character is a letter or digit, other than kana and Han characters."""
    return not is_kana(character) and not is_han(character) and Py_UNICODE_ISALNUM(character)


cdef inline Text prefix(Text text, Py_ssize_t length) noexcept nogil:
    """Return the first `length` characters, or all of a shorter text."""
    cdef Py_ssize_t end = 0
    while length and end < text.size:
        end += 1
        while end < text.size and continues(text.data[end]):
            end += 1
        length -= 1
    return Text(text.data, end)


cdef inline Text suffix(Text text, Py_ssize_t length) noexcept nogil:
    """Return the last `length` characters, or all of a shorter text."""
    cdef Py_ssize_t start = text.size
    while length and start:
        start -= 1
        length -= not continues(text.data[start])
    return Text(text.data + start, text.size - start)
