"""Weights that are whole multiples of one unit, and so can be stored and added as small integers."""

from libc.math cimport fabs, fmod
from libc.stdint cimport INT16_MAX, int32_t, int64_t

import math

import numpy as np


cdef inline double nearest(double number) noexcept nogil:
    """The nearest whole number, for a magnitude under 2 ** 51. Unlike `rint`, this calls no library."""
    return (number + 6755399441055744.0) - 6755399441055744.0


def common_unit(const double[::1] values not None):
    """The largest number of which every value is a multiple that fits int16, or 0 if there is none.

    The unit may have 38 significant bits, so that every such multiple of it is exact in double precision.
    """
    cdef double unit = 0, per_unit = 0, largest = 0, size
    cdef Py_ssize_t i
    for i in range(values.shape[0]):
        size = fabs(values[i])
        if size > largest:
            largest = size
        if nearest(size * per_unit) * unit != size:
            if not size < 1e30:
                return 0.0
            while size:     # Euclid's algorithm. Remainders are exact in floating point.
                unit, size = size, fmod(unit, size)
            if largest > INT16_MAX * unit or unit < 1e-30:
                return 0.0
            per_unit = 1 / unit
    is_short = (math.frexp(unit)[0] * 2.0**38).is_integer()
    return (unit or 1.0) if is_short and largest <= INT16_MAX * unit else 0.0


def round_cells(
    const int64_t[::1] starts not None, const int32_t[::1] columns not None,
    const double[::1] values not None, double unit, double least,
):
    """A SparseMatrix's arrays, rounded to multiples of `unit`.

    Cells that become 0 are dropped, and so is each row in which no cell comes to `least` units.
    """
    cdef int64_t[::1] new_starts = np.zeros(starts.shape[0], np.int64)
    cdef int32_t[::1] new_columns = np.empty(values.shape[0], np.int32)
    cdef double[::1] new_values = np.empty(values.shape[0])
    cdef Py_ssize_t row, c, count = 0
    cdef double units, per_unit = 1 / unit
    cdef bint is_strong
    for row in range(starts.shape[0] - 1):
        is_strong = False
        for c in range(starts[row], starts[row + 1]):
            units = nearest(values[c] * per_unit)
            new_columns[count], new_values[count] = columns[c], units * unit
            count += units != 0
            is_strong |= fabs(units) >= least
        count = count if is_strong else new_starts[row]
        new_starts[row + 1] = count
    return np.asarray(new_starts), np.asarray(new_columns[:count]), np.asarray(new_values[:count])
