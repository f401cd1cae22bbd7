"""A linear model's weights, laid out family by family for the word scorer.

Where the weights are multiples of one unit and no token's sum can overflow, a cell is a 16-bit count of that
unit. Otherwise it is a double. A family is dense where whole rows are the faster way and memory allows.
"""

cimport cython
from libc.stdint cimport INT16_MAX, int16_t, uint8_t

from pyseqlab._core._simd cimport prefetch, stride_for
from pyseqlab.features._extractor cimport MOST_KEYS

import numpy as np

from pyseqlab._core.tables import lookup_table
from pyseqlab.features.sparse import PackedMatrix

ctypedef fused Cell:
    int16_t
    double

cdef enum:
    CELLS_PER_WEIGHT = 8    # of a dense row, that are added in the time of one sparse weight
    WEIGHTS_PER_ROW = 12    # what it costs just to find a sparse row
    LONG_ROW = 256          # bytes
    CACHED_BYTES = 1 << 16
    WORD_SHARE = 32         # A family of one word serves only rare words, so it gets one part in this many.


cdef list split_by_family(weights, sizes):
    """A PackedMatrix for each family, of views of the arrays of this one."""
    families, row, cell = [], 0, 0
    for size in sizes:
        counts = weights.counts[row:row + size]
        cells = slice(cell, cell + int(counts.sum()))
        families.append(PackedMatrix(counts, weights.columns[cells], weights.values[cells], weights.unit))
        row, cell = row + size, cells.stop
    return families


cdef object largest_magnitude(values):
    return max(int(values.max(initial=0)), -int(values.min(initial=0)))


cdef bint pays_to_be_dense(counts, Py_ssize_t row_stride) except -1:
    """Common features have weights for more labels, so a row counts here as often as it has weights."""
    if row_stride <= CELLS_PER_WEIGHT * WEIGHTS_PER_ROW:
        return True
    counts = counts.astype(np.int64)
    return row_stride <= CELLS_PER_WEIGHT * (WEIGHTS_PER_ROW + counts @ counts / max(counts.sum(), 1))


cdef int fill_rows(Cell* rows, Py_ssize_t row_stride, weights, const Cell* cells) except -1:
    """Put each cell in its row and column."""
    cdef const int32_t[::1] counts = weights.counts.astype(np.int32)
    cdef const int32_t[::1] columns = weights.columns.astype(np.int32)
    cdef Py_ssize_t r, c, first = 0
    for r in range(counts.shape[0]):
        for c in range(first, first + counts[r]):
            rows[r * row_stride + columns[c]] += cells[c]
        first += counts[r]
    return 0


cdef inline void add_cells(
    const FamilyWeights* table, const Cell* cells, const int32_t* keys, char** rows, Py_ssize_t count
) noexcept nogil:
    """The keys that have weights are picked out without a branch, and their cache misses overlap."""
    cdef const int64_t* starts = table.starts
    cdef const int32_t* places = table.places
    cdef int32_t wanted[MOST_KEYS]
    cdef Py_ssize_t i, j, c, n = 0
    cdef Cell* row
    for i in range(count):
        c, wanted[n] = starts[keys[i]], i
        n += starts[keys[i] + 1] > c
        prefetch(places + c)
        prefetch(cells + c)
    for j in range(n):
        i = wanted[min(j + 1, n - 1)]   # The next key may have many cells, and only the first has come.
        for c in range(starts[keys[i]] + 16, starts[keys[i] + 1], 16):
            prefetch(places + c)
            prefetch(cells + c)
        i = wanted[j]
        row = <Cell*>rows[i]
        for c in range(starts[keys[i]], starts[keys[i] + 1]):
            row[places[c]] += cells[c]


@cython.final
cdef class WeightTables:
    """`sizes` has the number of features in each family. The dense families take up to `budget` bytes.

    Making one chooses the cells and the dense families, and `lay_out` then fills the tables.
    """

    def __cinit__(self, weights, Py_ssize_t n_columns, Extractor extractor not None, sizes, budget):
        cdef Py_ssize_t f
        if len(sizes) != extractor.n_families or sum(sizes) != len(weights.counts):
            raise ValueError("the weights do not match the features")
        self.weights, self.extractor = split_by_family(weights, sizes), extractor
        largest_sum = 0
        for f in range(extractor.n_families if weights.unit else 0):
            largest_sum += extractor.families[f].n_shifts * largest_magnitude(self.weights[f].values)
        self.unit = weights.unit if largest_sum <= INT16_MAX else 0
        self.cell_size = sizeof(int16_t) if self.unit else sizeof(double)
        self.row_stride = stride_for(n_columns)
        self.row_size = self.row_stride * self.cell_size
        self.dense_sizes, left = [0] * len(sizes), budget
        for f in np.argsort(sizes, kind="stable"):
            size = (sizes[f] + extractor.families[f].n_shifts) * self.row_size
            fits = size <= min(left, budget // WORD_SHARE if extractor.families[f].of_word else budget)
            if fits and pays_to_be_dense(self.weights[f].counts, self.row_stride):
                self.dense_sizes[f], left = size, left - size

    cdef char* lay_out(self, Py_ssize_t spare_size) except NULL:
        """Returns this many zeroed bytes for the caller, since one allocation wastes the fewest pages."""
        cdef uint8_t[::1] memory = lookup_table(np.uint8, sum(self.dense_sizes) + spare_size)
        cdef char* free = <char*>&memory[0]
        cdef FamilyWeights* table
        cdef const Family* family
        cdef Py_ssize_t f
        self.pool, self.memory = Pool(), [memory]
        self.families = <FamilyWeights*>self.pool.take(self.extractor.n_families, sizeof(FamilyWeights))
        for f in range(self.extractor.n_families):
            table, family = self.families + f, self.extractor.families + f
            table.blocks, table.block_size = NULL, family.n_shifts * self.row_size
            if self.dense_sizes[f]:
                table.blocks = free + table.block_size
                table.is_cached = self.dense_sizes[f] <= CACHED_BYTES
                free += <Py_ssize_t>self.dense_sizes[f]
                self.fill_dense(table, self.weights[f])
            else:
                self.fill_sparse(table, family, self.weights[f])
        return free

    cdef object cells_of(self, weights):
        """The bytes of a family's weights as cells, and one more so that there is a first."""
        cells = np.zeros(len(weights.values) + 1, np.int16 if self.unit else np.float64)
        cells[:len(weights.values)] = weights.values
        if weights.unit and not self.unit:
            cells *= weights.unit
        return cells.view(np.uint8)

    cdef int fill_dense(self, FamilyWeights* table, weights) except -1:
        cdef const uint8_t[::1] cells = self.cells_of(weights)
        if self.unit:
            return fill_rows(<int16_t*>table.blocks, self.row_stride, weights, <const int16_t*>&cells[0])
        return fill_rows(<double*>table.blocks, self.row_stride, weights, <const double*>&cells[0])

    cdef int fill_sparse(self, FamilyWeights* table, const Family* family, weights) except -1:
        cdef const uint8_t[::1] cells = self.cells_of(weights)
        cdef const int32_t[::1] counts = weights.counts.astype(np.int32)
        cdef int32_t[::1] places = np.concatenate([weights.columns, [0]], dtype=np.int32)
        cdef Py_ssize_t key, s, c, first = 0, n_keys = counts.shape[0] // family.n_shifts
        cdef int64_t[::1] starts = np.zeros(n_keys + 2, np.int64)
        for key in range(n_keys):
            for s in range(family.n_shifts):
                for c in range(first, first + counts[key * family.n_shifts + s]):
                    places[c] -= family.shifts[s] * self.row_stride
                first += counts[key * family.n_shifts + s]
            starts[key + 2] = first
        self.memory += [starts, places, cells]
        table.starts, table.places, table.cells = &starts[1], &places[0], <const char*>&cells[0]
        return 0

    cdef void add_sparse(
        self, Py_ssize_t f, const int32_t* keys, char** rows, Py_ssize_t count
    ) noexcept nogil:
        """Add the weights of up to MOST_KEYS keys, at every shift. `rows` has each key's own row."""
        cdef const FamilyWeights* table = self.families + f
        if self.unit:
            add_cells(table, <const int16_t*>table.cells, keys, rows, count)
        else:
            add_cells(table, <const double*>table.cells, keys, rows, count)

    cdef void sum_blocks(self, const Kernels* simd, const RowSums* sums) noexcept nogil:
        """The kernel takes a few columns of all positions at a time, but long rows are best read whole."""
        cdef RowSums some = sums[0]
        cdef Py_ssize_t done = 0
        if self.row_size > LONG_ROW:
            some.n_positions = 1
        while done < sums.n_positions:
            some.positions = sums.positions + done
            (simd.sum_short_blocks if self.unit else simd.sum_double_blocks)(&some, self.row_stride)
            done += some.n_positions
