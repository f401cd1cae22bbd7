"""Reads numerals. Python's parser needs the GIL, and C's depends on the locale."""

from libc.math cimport INFINITY, NAN, isnan, pow
from libc.string cimport memcmp

from pyseqlab.text._spelling cimport Py_UNICODE_ISALPHA
from pyseqlab.text._strings cimport Strings, text_of
from pyseqlab.text._utf8 cimport take_character

import numpy as np

cdef enum:
    LONGEST = 320   # The largest double has 309 digits.


cdef inline bint take(Text text, Py_ssize_t* position, char wanted) noexcept nogil:
    """Step past the next byte if it is the wanted one."""
    cdef bint found = position[0] < text.size and text.data[position[0]] == wanted
    position[0] += found
    return found


cdef inline double take_sign(Text text, Py_ssize_t* position) noexcept nogil:
    if take(text, position, c"-"):
        return -1
    take(text, position, c"+")
    return 1


cdef inline Py_ssize_t take_digits(Text text, Py_ssize_t* position, double* number) noexcept nogil:
    """Append the next digits to a number, and count them."""
    cdef Py_ssize_t start = position[0]
    while position[0] < text.size and c"0" <= text.data[position[0]] <= c"9":
        number[0] = 10 * number[0] + (text.data[position[0]] - c"0")
        position[0] += 1
    return position[0] - start


cdef double parse_plain(Text text) noexcept nogil:
    """The value of a numeral such as 12, -0.5, 1e-07 or -inf, to about 15 digits. NaN for any other text."""
    cdef Py_ssize_t position = 0, n_decimals = 0
    cdef double mantissa = 0, exponent = 0, exponent_sign = 1, sign = take_sign(text, &position)
    if text.size - position == 3 and memcmp(text.data + position, b"inf", 3) == 0:
        return sign * INFINITY
    cdef Py_ssize_t n_digits = take_digits(text, &position, &mantissa)
    if take(text, &position, c"."):
        n_decimals = take_digits(text, &position, &mantissa)
    if take(text, &position, c"e") or take(text, &position, c"E"):
        exponent_sign = take_sign(text, &position)
        if not take_digits(text, &position, &exponent):
            return NAN
    if position < text.size or not n_digits + n_decimals:
        return NAN
    exponent = exponent_sign * exponent - n_decimals
    # A negative power of ten is never exact, so dividing is what makes 0.5 equal 0.50.
    return sign * (mantissa * pow(10, exponent) if exponent >= 0 else mantissa / pow(10, -exponent))


cdef inline bint starts_group(Text text, Py_ssize_t position) noexcept nogil:
    """Whether three digits come next, or two and a comma, as in India's 1,23,456."""
    cdef double unused = 0
    cdef Py_ssize_t n_digits = take_digits(text, &position, &unused)
    return n_digits == 3 or (n_digits == 2 and take(text, &position, c","))


cdef double parse_grouped(Text text, Py_UCS4 decimal_mark) noexcept nogil:
    """The value of a numeral that has this decimal mark, and may have separators between its thousands."""
    cdef char plain[LONGEST]
    cdef Py_ssize_t position = 0, size = 0, group = 0
    cdef bint has_mark = False
    cdef Py_UCS4 character
    while position < text.size:
        character = take_character(text, &position)
        if character == decimal_mark:
            character, has_mark = ".", True
        elif character in ".,'’ \u00a0\u2009\u202f":
            if has_mark or not 0 < size - group <= 3 or plain[0] == c"0" or not starts_group(text, position):
                return NAN
            group = size
            continue
        if character > 127 or size == LONGEST:
            return NAN
        plain[size] = <char>character
        size += 1
    return parse_plain(Text(&plain[0], size))


cdef double sign_around(Text text, Py_ssize_t start, Py_ssize_t stop, Text unit) noexcept nogil:
    """1 or -1, by what surrounds the numeral from `start` to `stop`. NaN unless its letters are the unit's.

    Accounts write a negative number as (12) or 12-. Letters that lead up to digits, as in B12 or ARG-1, make
    a name, unless a space or a dollar sign follows them.
    """
    cdef Py_ssize_t position = 0, matched = 0
    cdef bint is_negative = stop < text.size and text.data[stop] == c"-", is_name = False
    cdef Py_UCS4 character
    while (position := stop if position == start else position) < text.size:
        character = take_character(text, &position)
        if Py_UNICODE_ISALPHA(character):
            if matched == unit.size or take_character(unit, &matched) != character:
                return NAN
            is_name |= position <= start
        elif position <= start:
            is_negative |= character in "-−–("
            is_name &= character not in " \u00a0$"
    return NAN if is_name or matched < unit.size else -1 if is_negative else 1


cdef double parse_number(Text text, Text notation) noexcept nogil:
    """The value of a cell such as -$1,234.50 or 12,5 kg, or NaN. `Bins.notation` explains the notation."""
    cdef Py_ssize_t start = 0, stop = text.size
    while start < stop and not c"0" <= text.data[start] <= c"9":
        start += 1
    while start < stop and not c"0" <= text.data[stop - 1] <= c"9":
        stop -= 1
    if start == stop or notation.size < 2:
        return parse_plain(text)
    start -= start > 0 and text.data[start - 1] in b".,"
    cdef double number = parse_grouped(Text(text.data + start, stop - start), notation.data[0])
    if isnan(number):
        number = parse_grouped(Text(text.data + start, stop - start), notation.data[1])
    return number * sign_around(text, start, stop, Text(notation.data + 2, notation.size - 2))


def parse_numbers(Strings strings not None, bytes notation not None):
    """The value of each string, or NaN."""
    cdef double[::1] numbers = np.empty(len(strings))
    cdef Py_ssize_t i
    for i in range(numbers.shape[0]):
        numbers[i] = parse_number(text_of(&strings.table, i), Text(notation, len(notation)))
    return np.asarray(numbers)
