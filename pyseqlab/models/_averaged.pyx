"""Weights that keep their own average over time.

Next to each weight w stands S, the sum of its changes, each times the clock: the number of examples before
it. At time t the mean of all weight vectors so far is w - S / t. A feature's row starts as a short list of
columns, and turns dense once adding it whole is the faster way, so memory follows the weights that training
touched.
"""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from pyseqlab._simd cimport prefetch, stride_for

import numpy as np

from pyseqlab.memory import lookup_table


@cython.final
cdef class AveragedTable:
    def __cinit__(self, Py_ssize_t n_features, Py_ssize_t n_columns):
        self.n_features, self.n_columns, self.width = n_features, n_columns, stride_for(n_columns)
        self.most_entries = self.width // 8
        self.chunks = []
        self.rows = <Row*>self.allocate((n_features + 1) * sizeof(Row))

    cdef void* allocate(self, Py_ssize_t size) except NULL nogil:
        """Zeroed memory that lives as long as the table."""
        cdef size_t alignment = 63 if size % 64 == 0 else 31 if size % 32 == 0 else 15
        cdef char* start = <char*>(<size_t>self.free_start + alignment & ~alignment)
        if self.free_end - start < size:
            self.add_chunk(size)
            start = self.free_start
        self.free_start = start + size
        return start

    cdef int add_chunk(self, Py_ssize_t size) except -1 with gil:
        cdef char[::1] chunk = lookup_table(np.int8, max(size, 1 << min(16 + 2 * len(self.chunks), 24)))
        self.chunks.append(chunk)
        self.free_start, self.free_end = &chunk[0], &chunk[0] + chunk.shape[0]
        return 0

    cdef int add_sparse(self, Row* row, int32_t column, double change, double timed) except -1 nogil:
        cdef Entry* entries = <Entry*>row.data
        cdef double* dense
        cdef Py_ssize_t i
        for i in range(row.count):
            if entries[i].column == column:
                entries[i].weight += change
                entries[i].total += timed
                return 0
        if row.count >= self.most_entries:
            row.data = dense = <double*>self.allocate(2 * self.width * sizeof(double))
            for i in range(row.count):
                dense[entries[i].column] = entries[i].weight
                dense[self.width + entries[i].column] = entries[i].total
            dense[column], dense[self.width + column] = change, timed
            row.count = DENSE
            return 0
        if row.count == row.capacity:
            row.capacity = max(2, 2 * row.capacity)
            row.data = self.allocate(row.capacity * sizeof(Entry))
            if row.count:
                memcpy(row.data, entries, row.count * sizeof(Entry))
        (<Entry*>row.data)[row.count] = Entry(change, timed, column)
        row.count += 1
        return 0

    def start_from(self, weights):
        """Set the weights as if they had always stood so."""
        cdef const int64_t[::1] starts = weights.starts
        cdef const int32_t[::1] columns = weights.columns
        cdef const double[::1] values = weights.values
        cdef Py_ssize_t feature, i
        for feature in range(self.n_features):
            for i in range(starts[feature], starts[feature + 1]):
                add_weight(self, feature, columns[i], values[i], 0)

    def export(self, const int64_t[::1] features not None, double clock):
        """(starts, columns, values) of these features' non-zero weights: averaged, unless `clock` is inf."""
        cdef Py_ssize_t f, i, most = 0, n = 0
        cdef const Row* row
        cdef const Entry* entry
        for f in range(features.shape[0]):
            row = self.rows + features[f]
            most += self.n_columns if row.count == DENSE else row.count
        cdef int64_t[::1] starts = np.zeros(features.shape[0] + 1, np.int64)
        cdef int32_t[::1] columns = np.empty(most + 1, np.int32)
        cdef double[::1] values = np.empty(most + 1)
        for f in range(features.shape[0]):
            row = self.rows + features[f]
            if f + 16 < features.shape[0] and self.rows[features[f + 16]].count:
                prefetch(self.rows[features[f + 16]].data)
            if row.count == DENSE:
                for i in range(self.n_columns):
                    columns[n] = i
                    values[n] = (<double*>row.data)[i] - (<double*>row.data)[self.width + i] / clock
                    n += values[n] != 0
            for i in range(row.count):
                entry = <Entry*>row.data + i
                columns[n], values[n] = entry.column, entry.weight - entry.total / clock
                n += values[n] != 0
            starts[f + 1] = n
        return np.asarray(starts), np.array(columns[:n]), np.array(values[:n])
