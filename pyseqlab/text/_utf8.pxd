"""UTF-8 without the GIL. Lone surrogates pass through, as with Python's "surrogatepass"."""

from libc.stdint cimport uint32_t

from pyseqlab._core._memory cimport Bytes


cdef extern from "Python.h":
    bint PyUnicode_IS_ASCII(object text)
    int PyUnicode_KIND(object text)
    void* PyUnicode_DATA(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)
    uint32_t PyUnicode_READ(int kind, void* data, Py_ssize_t index) nogil


cdef struct Text:
    const char* data
    Py_ssize_t size


cdef inline char* put_character(char* out, uint32_t character) noexcept nogil:
    """Write one character, and return the position after it."""
    if character < 0x80:
        out[0] = <char>character
        return out + 1
    cdef int i, size = 2 if character < 0x800 else 3 if character < 0x10000 else 4
    for i in range(size - 1, 0, -1):
        out[i] = <char>(0x80 | character & 0x3F)
        character >>= 6
    out[0] = <char>(0xF00 >> size | character)
    return out + size


cdef inline bint continues(char byte) noexcept nogil:
    """Tell whether a byte is any but the first of its character."""
    return byte & 0xC0 == 0x80


cdef inline uint32_t take_character(Text text, Py_ssize_t* position) noexcept nogil:
    """Read the character at `position` and step past it. Damaged bytes give some character, safely."""
    cdef uint32_t character = <unsigned char>text.data[position[0]]
    position[0] += 1
    if character < 0x80:
        return character
    cdef int size = 2 if character < 0xE0 else 3 if character < 0xF0 else 4
    cdef Py_ssize_t end = min(text.size, position[0] + size - 1)
    character &= 0x7F >> size
    while position[0] < end:
        character = character << 6 | text.data[position[0]] & 0x3F
        position[0] += 1
    return character


cdef inline int encode(object string, Bytes utf8, Text* text) except -1:
    """Point `text` at the UTF-8 of a str: its own bytes if it is ASCII, otherwise a copy in `utf8`."""
    cdef Py_ssize_t i, length = PyUnicode_GET_LENGTH(string)
    cdef void* data = PyUnicode_DATA(string)
    if PyUnicode_IS_ASCII(string):
        text[0] = Text(<char*>data, length)
        return 0
    cdef int kind = PyUnicode_KIND(string)
    cdef char* out = utf8.reserve(4 * length)
    for i in range(length):
        out = put_character(out, PyUnicode_READ(kind, data, i))
    text[0] = Text(utf8.data, out - utf8.data)
    return 0
