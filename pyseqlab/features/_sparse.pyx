"""The loops behind sparse.py: counting pairs, and telling rows apart."""

from libc.stdint cimport int32_t, int64_t

from pyseqlab._core._memory cimport Doubles, Int32s
from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.text._strings cimport Strings, id_of
from pyseqlab.text._utf8 cimport Text

import numpy as np


def count_cells(keys, const int32_t[:] labels not None, Py_ssize_t n_keys, Py_ssize_t n_labels, amounts):
    """Return the arrays of the SparseMatrix that `count_pairs` gives, at a cost that follows the input."""
    cdef const int32_t[::1] single_keys = None
    cdef const int64_t* ends = NULL
    cdef const int32_t* ids
    if isinstance(keys, FeatureBatch):
        ends, ids, n_tokens = (<FeatureBatch>keys).ends.data, (<FeatureBatch>keys).ids.data, keys.n_tokens
    else:
        single_keys = np.ascontiguousarray(keys)
        ids, n_tokens = &single_keys[0] if len(keys) else NULL, len(keys)
    cdef const double[:] worth = amounts
    if n_tokens != labels.shape[0] or amounts is not None and len(amounts) != n_tokens:
        raise ValueError("there must be a label for each token")

    # Tokens are taken one label at a time, so that one array by key can find the cell of each pair.
    cdef const int64_t[::1] tokens = by_label(labels, n_labels)
    cdef int64_t[::1] last_cell = np.full(n_keys, -1, np.int64)
    cdef Int32s cell_keys = Int32s(), cell_labels = Int32s()
    cdef Doubles counts = Doubles()
    cdef Py_ssize_t i, j, t, key, first_cell = 0
    cdef double amount
    for i in range(tokens.shape[0]):
        t = tokens[i]
        amount = 1 if worth is None else worth[t]
        if i and labels[t] != labels[tokens[i - 1]]:
            first_cell = counts.size
        for j in range(ends[t] if ends else t, ends[t + 1] if ends else t + 1):
            key = ids[j]
            if key >= n_keys:
                raise ValueError(f"{key} is the id of no key")
            if key < 0:
                continue
            if last_cell[key] < first_cell:
                last_cell[key] = counts.size
                cell_keys.append(key)
                cell_labels.append(labels[t])
                counts.append(0)
            counts.data[last_cell[key]] += amount

    # The cells are put in order by a counting sort by key, which keeps the order of the labels.
    cdef int64_t[::1] places = np.zeros(n_keys + 1, np.int64)
    for i in range(counts.size):
        places[cell_keys.data[i] + 1] += 1
    starts = np.cumsum(places)
    places = starts.copy()
    cdef int32_t[::1] columns = np.empty(counts.size, np.int32)
    cdef double[::1] values = np.empty(counts.size)
    for i in range(counts.size):
        key = cell_keys.data[i]
        columns[places[key]], values[places[key]] = cell_labels.data[i], counts.data[i]
        places[key] += 1
    return starts, np.asarray(columns), np.asarray(values)


cdef object by_label(labels, Py_ssize_t n_labels):
    """List the tokens that have a label, sorted by it. numpy sorts 16-bit numbers in linear time."""
    labels = np.asarray(labels)
    if labels.max(initial=-1) >= n_labels:
        raise ValueError(f"{labels.max()} is the id of no label")
    order = np.argsort(labels.astype(np.int16) if n_labels <= 2**15 else labels, kind="stable")
    return order[np.count_nonzero(labels < 0):].astype(np.int64, copy=False)


def number_rows(const int32_t[:, ::1] rows not None):
    """Give each row a number that equal rows share, counting from 0 in order of first appearance."""
    cdef Strings seen = Strings()
    cdef int32_t[::1] numbers = np.empty(rows.shape[0], np.int32)
    cdef Py_ssize_t i
    for i in range(rows.shape[0]):
        numbers[i] = id_of(&seen.table, Text(<const char*>&rows[i, 0], rows.shape[1] * sizeof(int32_t)), True)
    return np.asarray(numbers)
