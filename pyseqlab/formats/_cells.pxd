# Stretches of UTF-8 text, and the cells of a line. Nothing here reads outside the range it is given.

from cpython.bytes cimport PyBytes_AS_STRING
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memchr, memcmp

ctypedef const char* Text


cdef struct Range:
    Text start
    Text stop


cdef inline bint is_blank(char c) noexcept:
    return c == b" " or c == b"\t"


cdef inline Text skip_blanks(Text at, Text stop) noexcept:
    while at < stop and is_blank(at[0]):
        at += 1
    return at


cdef inline Text find(Text at, Text stop, char c) noexcept:
    cdef Text found = <Text>memchr(at, c, stop - at)
    return found if found else stop


cdef inline Py_ssize_t count_of(Text at, Text stop, char c) noexcept:
    cdef Py_ssize_t i, count = 0
    for i in range(stop - at):
        count += at[i] == c
    return count


cdef inline char last(Range text) noexcept:
    return (text.stop - 1)[0]


cdef inline Range trim(Range text) noexcept:
    text.start = skip_blanks(text.start, text.stop)
    while text.stop > text.start and is_blank(last(text)):
        text.stop -= 1
    return text


cdef inline bint starts_with(Range text, Text prefix, Py_ssize_t length) noexcept:
    return text.stop - text.start >= length and memcmp(text.start, prefix, length) == 0


cdef inline bint equal(Range a, Range b) noexcept:
    return a.stop - a.start == b.stop - b.start and starts_with(a, b.start, b.stop - b.start)


cdef inline Range whole(bytes data) noexcept:
    return Range(PyBytes_AS_STRING(data), PyBytes_AS_STRING(data) + len(data))


cdef inline Text cell_end(Text at, Text stop, char separator, bint quoted) noexcept:
    """Where the cell that starts here ends, or NULL if it opens a quote and never closes it."""
    cdef Text first
    if separator == b" ":
        while at < stop and not is_blank(at[0]):
            at += 1
        return at
    if quoted:
        first = at
        while first < stop and first[0] == b" ":
            first += 1
        while first < stop and first[0] == b'"':  # A doubled quote closes the cell and opens it again.
            first = find(first + 1, stop, b'"')
            if first == stop:
                return NULL
            at = first = first + 1
    return find(at, stop, separator)


cdef inline Text next_cell(Text end, Text stop, char separator) noexcept:
    return skip_blanks(end, stop) if separator == b" " else end + 1


cdef inline str cell_text(Range cell, bint quoted):
    cell = trim(cell)
    cdef str text = PyUnicode_DecodeUTF8(cell.start, cell.stop - cell.start, NULL)
    if quoted and cell.stop - cell.start > 1 and cell.start[0] == b'"' and last(cell) == b'"':
        return text[1:len(text) - 1].replace('""', '"')
    return text
