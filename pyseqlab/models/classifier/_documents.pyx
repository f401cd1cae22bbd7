"""Loops over a batch in which each sentence is one token: a document."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t

from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.text._strings cimport mix

import numpy as np


def scaled(FeatureBatch batch not None, const int64_t[::1] texts not None, const float[::1] scales, length):
    """A batch of some of the texts, in which a feature's value is its scale. Those of scale 0 are left out.

    Unless `length` is None, each text's values are then multiplied to give it that Euclidean length.
    """
    cdef FeatureBatch result = FeatureBatch()
    cdef const int64_t* ends = batch.ends.data
    cdef const int32_t* given = batch.ids.data
    cdef Py_ssize_t t, i, first, n = 0, most = 0
    cdef double value, squares, wanted = length or 0
    for t in range(texts.shape[0]):
        most += ends[texts[t] + 1] - ends[texts[t]]
    cdef int32_t* ids = result.ids.reserve(most)
    cdef double* values = result.values.reserve(most)
    for t in range(texts.shape[0]):
        first, squares = n, 0
        for i in range(ends[texts[t]], ends[texts[t] + 1]):
            value = scales[given[i]]
            ids[n], values[n] = given[i], value
            n += value != 0
            squares += value * value
        value = wanted / sqrt(squares) if wanted and squares else 1
        for i in range(first, n):
            values[i] *= value
        result.ends.append(n)
        result.n_tokens += 1
        result.end_sentence()
    result.ids.size, result.values.size = n, n
    return result


def fingerprints(FeatureBatch batch not None):
    """A hash of each text's features, in whatever order. Texts that a model cannot tell apart share one."""
    cdef uint64_t[::1] hashes = np.empty(batch.n_tokens, np.uint64)
    cdef const int32_t* ids = batch.ids.data
    cdef Py_ssize_t t, i
    cdef uint64_t total
    for t in range(batch.n_tokens):
        total = 0
        for i in range(batch.ends.data[t], batch.ends.data[t + 1]):
            total += mix(mix(ids[i] + 1))
        hashes[t] = total
    return np.asarray(hashes)


def n_features_in(FeatureBatch batch not None):
    """The number of features of all the texts together."""
    return batch.ids.size
