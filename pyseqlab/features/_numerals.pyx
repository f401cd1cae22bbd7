"""Reads numerals. Python's parser needs the GIL, and C's depends on the locale."""

from libc.math cimport INFINITY, NAN, pow
from libc.string cimport memcmp

from pyseqlab.text._strings cimport Strings, text_of

import numpy as np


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


cdef double parse_number(Text text) noexcept nogil:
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


def parse_numbers(Strings strings not None):
    """The value of each string, or NaN."""
    cdef double[::1] numbers = np.empty(len(strings))
    cdef Py_ssize_t i
    for i in range(numbers.shape[0]):
        numbers[i] = parse_number(text_of(&strings.table, i))
    return np.asarray(numbers)
