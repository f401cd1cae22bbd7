"""What a training set shows of each feature, and of each segment of a sentence."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.models._labels cimport LabelSets
from pyseqlab.text._strings cimport make_key, mix
from pyseqlab.text._utf8 cimport Text

import numpy as np


def measure_features(FeatureBatch batch not None, Py_ssize_t n_features, const uint8_t[::1] tokens=None):
    """For each feature: (how often it occurs, its largest magnitude, the sum of its squares).

    `tokens` is a mask of those to look at.
    """
    cdef const int64_t* ends = batch.ends.data
    cdef const int32_t* ids = batch.ids.data
    cdef const double* values = batch.values.data if batch.values.size else NULL
    cdef double[:, ::1] figures = np.zeros((n_features, 3))
    cdef double* figure
    cdef double value
    cdef Py_ssize_t t, i
    for t in range(batch.n_tokens):
        if tokens is None or tokens[t]:
            for i in range(ends[t], ends[t + 1]):
                figure, value = &figures[ids[i], 0], fabs(values[i]) if values else 1
                figure[0] += 1
                figure[1] = max(figure[1], value)
                figure[2] += value * value
    return tuple(np.asarray(figures).T)


def drop_features(FeatureBatch batch not None, const uint8_t[::1] dropped not None):
    """Take the marked features out of a batch in which every value is 1."""
    cdef int32_t* ids = batch.ids.data
    cdef Py_ssize_t t, i, first = 0, n_kept = 0
    for t in range(batch.n_tokens):
        for i in range(first, batch.ends.data[t + 1]):
            ids[n_kept] = ids[i]
            n_kept += not dropped[ids[i]]
        first, batch.ends.data[t + 1] = batch.ends.data[t + 1], n_kept
    batch.ids.size = n_kept


def fingerprints(FeatureBatch batch not None, LabelSets gold not None, const int64_t[::1] starts not None):
    """For each segment, which runs from one of `starts` to the next: hashes of its features and of its tags.

    Each hash takes two columns.
    """
    cdef uint64_t[:, ::1] prints = np.zeros((starts.shape[0] - 1, 2), np.uint64)
    cdef Py_ssize_t i, first, count, T
    for i in range(starts.shape[0] - 1):
        T, first = starts[i + 1] - starts[i], batch.ends.data[starts[i]]
        count = batch.ends.data[starts[i + 1]] - first
        prints[i, 0] = mix(hash_of(batch.ids.data + first, count * sizeof(int32_t)) + T)
        if batch.values.size:
            prints[i, 0] += hash_of(batch.values.data + first, count * sizeof(double))
        prints[i, 1] = hash_of(&gold.set_ids[starts[i]], T * sizeof(int32_t))
    return np.asarray(prints).view(np.int32)


cdef inline uint64_t hash_of(const void* data, Py_ssize_t size) noexcept nogil:
    return make_key(Text(<const char*>data, size)).hash
