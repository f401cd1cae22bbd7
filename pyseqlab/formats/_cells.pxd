# Rows and cells in UTF-8 text: the one CSV parser. Nothing here reads outside the range it is given.

from cpython.bytes cimport PyBytes_AS_STRING
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.string cimport memchr, memcmp

ctypedef const char* Cursor


cdef struct Range:
    Cursor start
    Cursor stop


cdef inline bint is_blank(char c) noexcept:
    return c == b" " or c == b"\t"


cdef inline Cursor skip_blanks(Cursor at, Cursor stop) noexcept:
    while at < stop and is_blank(at[0]):
        at += 1
    return at


cdef inline Cursor find(Cursor at, Cursor stop, char c) noexcept:
    cdef Cursor found = <Cursor>memchr(at, c, stop - at)
    return found if found else stop


cdef inline Py_ssize_t count_of(Cursor at, Cursor stop, char c) noexcept:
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


cdef inline bint starts_with(Range text, Cursor prefix, Py_ssize_t length) noexcept:
    return text.stop - text.start >= length and memcmp(text.start, prefix, length) == 0


cdef inline bint equal(Range a, Range b) noexcept:
    return a.stop - a.start == b.stop - b.start and starts_with(a, b.start, b.stop - b.start)


cdef inline Range whole(bytes data) noexcept:
    return Range(PyBytes_AS_STRING(data), PyBytes_AS_STRING(data) + len(data))


cdef inline Range line_content(Range line) noexcept:
    """A line without its carriage return, or a byte-order mark, which joined files have anywhere."""
    while line.stop > line.start and last(line) == b"\r":
        line.stop -= 1
    if starts_with(line, b"\xef\xbb\xbf", 3):
        line.start += 3
    return line


cdef inline Cursor skip_quoted(Cursor at, Cursor stop) noexcept:
    """The position after the quoted text that starts here: `at` if none does, NULL if it is never closed."""
    cdef Cursor quote = at
    while quote < stop and quote[0] == b" ":
        quote += 1
    while quote < stop and quote[0] == b'"':  # A doubled quote closes the text and opens it again.
        quote = find(quote + 1, stop, b'"')
        if quote == stop:
            return NULL
        at = quote = quote + 1
    return at


cdef inline Cursor row_end(Cursor at, Cursor stop, char newline, char separator, bint quoted) noexcept:
    """The first line break outside quotes, or else `stop`. NULL if a quote is never closed."""
    cdef Cursor end = find(at, stop, newline)
    if not quoted or find(at, end, b'"') == end:
        return end
    at = line_content(Range(at, end)).start
    while True:
        at = skip_quoted(at, stop)
        if at == NULL:
            return NULL
        if at > end:
            end = find(at, stop, newline)
            if at < end and at[0] != separator and at[0] != b"\r" and at[0] != b" ":
                return NULL  # That quote opens a later cell, so the first was a stray one.
        at = find(at, end, separator)
        if at == end:
            return end
        at += 1


cdef inline Cursor cell_end(Cursor at, Cursor stop, char separator, bint quoted) noexcept:
    """Where the cell that starts here ends. A space as the separator stands for spaces and tabs."""
    if separator == b" ":
        while at < stop and not is_blank(at[0]):
            at += 1
        return at
    if quoted:
        at = skip_quoted(at, stop)
    return find(at, stop, separator) if at else stop


cdef inline Cursor next_cell(Cursor end, Cursor stop, char separator) noexcept:
    return skip_blanks(end, stop) if separator == b" " else end + 1


cdef inline str decode(Range text):
    return PyUnicode_DecodeUTF8(text.start, text.stop - text.start, NULL)


cdef inline str cell_text(Range cell, bint quoted):
    """A cell without the blanks and the quotes around it."""
    cell = trim(cell)
    if quoted and cell.start < cell.stop and skip_quoted(cell.start, cell.stop) == cell.stop:
        return decode(Range(cell.start + 1, cell.stop - 1)).replace('""', '"')
    return decode(cell)
