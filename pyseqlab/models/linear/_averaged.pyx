"""Weights that keep their own average over time.

Each weight w has a total S, the sum of its changes, each times the clock: the number of examples before
it. At time t the mean of all weight vectors so far is w - S / t. A feature's row starts as a short list of
columns, and turns dense once adding it whole is the faster way, so memory follows the weights that training
touched.

Training waits on memory, so what scoring reads is kept small: a row is found by a handle of four bytes, and
the totals lie apart from the weights.
"""

cimport cython
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t
from libc.string cimport memcpy, memset

from pyseqlab._core._simd cimport prefetch, stride_for

import numpy as np

from pyseqlab._core.tables import blank_table, lookup_table


@cython.final
cdef class AveragedTable:
    def __cinit__(self, Py_ssize_t n_features, Py_ssize_t n_columns):
        self.n_features, self.n_columns, self.width = n_features, n_columns, stride_for(n_columns)
        self.most_entries = self.width // 8
        if self.width * sizeof(double) > CHUNK:
            raise ValueError(f"{n_columns:,} labels and parts of labels are too many")
        self.handles = lookup_table(np.uint32, n_features)
        self.origins, self.chunks = np.empty((UINT32_MAX >> CHUNK_BITS) + 1, np.uintp), []
        self.allocate(2 * sizeof(Entry))    # Handle 0: the row of every feature that has no weight.

    cdef uint32_t allocate(self, Py_ssize_t size) except? 0 nogil:
        """The handle of a zeroed row with zeroed totals. Its size is an even number of units."""
        if -self.used % (1 << CHUNK_BITS) < <size_t>size // UNIT:
            self.add_chunk()
        cdef uint32_t handle = self.used
        cdef double* row = row_at(&self.origins[0], handle)
        memset(row, 0, size)
        memset(row + TOTAL, 0, size)
        self.used += size // UNIT
        return handle

    cdef int add_chunk(self) except -1 with gil:
        cdef size_t count = len(self.chunks)
        if count == <size_t>self.origins.shape[0]:
            raise MemoryError("the weights take over 64 GB")
        cdef uint8_t[::1] chunk = blank_table(np.uint8, 2 * CHUNK)
        self.chunks.append(chunk)
        self.used = count << CHUNK_BITS
        self.origins[count] = <size_t>&chunk[0] - self.used * UNIT
        return 0

    cdef int add_sparse(self, uint32_t* handle, int32_t column, double change, double clock) except -1 nogil:
        cdef Entry* entries = <Entry*>row_at(&self.origins[0], handle[0])
        cdef Py_ssize_t i, count = entries.count
        cdef double* row
        for i in range(count):
            if entries[i].column == column:
                move(&entries[i].weight, change, clock)
                return 0
        if count >= self.most_entries:
            handle[0] = self.allocate(self.width * sizeof(double)) | DENSE
            row = row_at(&self.origins[0], handle[0])
            for i in range(count):
                row[entries[i].column] = entries[i].weight
                row[entries[i].column + TOTAL] = (&entries[i].weight)[TOTAL]
            move(row + column, change, clock)
            self.n_cells += self.n_columns
            return 0
        if count != 1 and count & (count - 1) == 0:     # Full: a row has room for 0, 2, 4, 8, ... entries.
            handle[0] = self.allocate(max(2, 2 * count) * sizeof(Entry))
            row = row_at(&self.origins[0], handle[0])
            memcpy(row, entries, count * sizeof(Entry))
            memcpy(row + TOTAL, <double*>entries + TOTAL, count * sizeof(Entry))
            entries = <Entry*>row
        entries[count].column = column
        move(&entries[count].weight, change, clock)
        entries.count += 1
        self.n_cells += 1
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
        """(starts, columns, values) of these features' non-zero weights: averaged, unless `clock` is inf.

        No feature may be listed twice.
        """
        cdef int64_t[::1] starts = np.zeros(features.shape[0] + 1, np.int64)
        cdef int32_t[::1] columns = np.empty(self.n_cells + 1, np.int32)
        cdef double[::1] values = np.empty(self.n_cells + 1)
        cdef Py_ssize_t f, i, n = 0
        cdef const double* row
        cdef const Entry* entry
        for f in range(features.shape[0]):
            row = row_at(&self.origins[0], self.handles[features[min(f + 24, features.shape[0] - 1)]])
            for i in range(3):
                prefetch(row + 8 * i)
                prefetch(row + 8 * i + TOTAL)
            row = row_at(&self.origins[0], self.handles[features[f]])
            if self.handles[features[f]] & DENSE:
                for i in range(self.n_columns):
                    columns[n], values[n] = i, row[i] - row[i + TOTAL] / clock
                    n += values[n] != 0
            else:
                for i in range((<Entry*>row).count):
                    entry = <Entry*>row + i
                    columns[n], values[n] = entry.column, entry.weight - (&entry.weight)[TOTAL] / clock
                    n += values[n] != 0
            starts[f + 1] = n
        return np.asarray(starts), np.array(columns[:n]), np.array(values[:n])
