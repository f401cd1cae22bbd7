# cython: boundscheck=True
"""Sparse tables of counts, in time and memory that follow the input, however many pairs could occur.

These loops run once per fit, so they keep their bounds checks.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t

import numpy as np

from pyseqlab.models.weights import Weights


def count_pairs(
    const int32_t[:] keys not None,
    const int32_t[:] tags not None,
    Py_ssize_t n_keys,
    Py_ssize_t K,
    const double[:] amounts=None,
):
    """How often each key has each tag, as a row per key. A row lists its tags in order of appearance.

    Each pair counts as 1, or as its amount. One with a negative key is left out.
    """
    cdef Py_ssize_t i, key, pair, first = 0, n_cells = 0, n = keys.shape[0]
    cdef int32_t tag

    # A counting sort brings each key's pairs together, and moves ends[key] from their start to their end.
    cdef int64_t[::1] ends = np.zeros(n_keys + 1, np.int64), order = np.empty(n, np.int64)
    for i in range(n):
        if keys[i] >= 0:
            ends[keys[i] + 1] += 1
    ends = np.cumsum(ends)
    for i in range(n):
        if keys[i] >= 0:
            order[ends[keys[i]]] = i
            ends[keys[i]] += 1

    cdef int64_t[::1] starts = np.zeros(n_keys + 1, np.int64), cell_of = np.full(K, -1, np.int64)
    cdef int32_t[::1] columns = np.empty(n, np.int32)
    cdef double[::1] counts = np.empty(n)
    for key in range(n_keys):
        for i in range(first, ends[key]):
            pair = order[i]
            tag = tags[pair]
            if cell_of[tag] < starts[key]:
                cell_of[tag], columns[n_cells], counts[n_cells] = n_cells, tag, 0
                n_cells += 1
            counts[cell_of[tag]] += 1 if amounts is None else amounts[pair]
        first, starts[key + 1] = ends[key], n_cells
    return Weights(np.asarray(starts), np.array(columns[:n_cells]), np.array(counts[:n_cells]))


def product_at(sparse, const double[:, :] dense not None, wanted):
    """The matrix product of `sparse` and `dense`, at the cells of `wanted` only."""
    cdef const int64_t[::1] starts = sparse.starts, wanted_starts = wanted.starts
    cdef const int32_t[::1] columns = sparse.columns, wanted_columns = wanted.columns
    cdef const double[::1] values = sparse.values
    cdef double[::1] product = np.zeros(wanted_columns.shape[0])
    cdef Py_ssize_t row, c, w
    for row in range(starts.shape[0] - 1):
        PyErr_CheckSignals()
        for c in range(starts[row], starts[row + 1]):
            for w in range(wanted_starts[row], wanted_starts[row + 1]):
                product[w] += values[c] * dense[columns[c], wanted_columns[w]]
    return np.asarray(product)
