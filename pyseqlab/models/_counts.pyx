"""Count pairs of ids in time and memory that follow the input, however many pairs could occur."""

from libc.stdint cimport int32_t, int64_t

import numpy as np

from pyseqlab.models.weights import Weights


def count_pairs(const int32_t[:] keys not None, const int32_t[:] tags not None, Py_ssize_t n_keys, Py_ssize_t K):
    """How often each key has each tag, as a row per key. A row lists its tags in order of appearance."""
    cdef Py_ssize_t i, key, first = 0, n_cells = 0, n = keys.shape[0]
    cdef int32_t tag
    cdef int64_t[::1] ends = np.zeros(n_keys + 1, np.int64)
    if tags.shape[0] != n:
        raise ValueError("there must be a tag for each key")
    for i in range(n):
        if not (0 <= keys[i] < n_keys and 0 <= tags[i] < K):
            raise ValueError("a key or a tag is out of range")
        ends[keys[i] + 1] += 1

    # A counting sort brings each key's tags together, and moves ends[key] from their start to their end.
    cdef int32_t[::1] grouped = np.empty(n, np.int32)
    ends = np.cumsum(ends)
    for i in range(n):
        grouped[ends[keys[i]]] = tags[i]
        ends[keys[i]] += 1

    cdef int64_t[::1] starts = np.zeros(n_keys + 1, np.int64), cell_of = np.full(K, -1, np.int64)
    cdef int32_t[::1] columns = np.empty(n, np.int32)
    cdef double[::1] counts = np.zeros(n)
    for key in range(n_keys):
        for i in range(first, ends[key]):
            tag = grouped[i]
            if cell_of[tag] < starts[key]:
                cell_of[tag], columns[n_cells] = n_cells, tag
                n_cells += 1
            counts[cell_of[tag]] += 1
        first, starts[key + 1] = ends[key], n_cells
    return Weights(np.asarray(starts), np.array(columns[:n_cells]), np.array(counts[:n_cells]))
