"""Loops over a batch in which each sentence is one token: a document."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

from pyseqlab.features._batch cimport FeatureBatch


def weigh(FeatureBatch batch not None, const float[::1] scales not None, bint unit_length):
    """Make each feature's value its scale, and drop those whose scale is 0."""
    cdef int64_t* ends = batch.ends.data
    cdef int32_t* ids = batch.ids.data
    cdef double* values = batch.values.reserve(batch.ids.size)
    cdef Py_ssize_t d, i, start = 0, n = 0
    cdef double value, squares
    for d in range(batch.n_tokens):
        squares = 0
        for i in range(start, ends[d + 1]):
            value = scales[ids[i]]
            ids[n], values[n] = ids[i], value
            n += value != 0
            squares += value * value
        start, ends[d + 1] = ends[d + 1], n
        value = 1 / sqrt(squares) if unit_length and squares else 1
        for i in range(ends[d], n):
            values[i] *= value
    batch.ids.size, batch.values.size = n, n
