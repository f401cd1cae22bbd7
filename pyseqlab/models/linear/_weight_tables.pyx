"""A linear model's weights, laid out family by family for the word scorer.

Where the weights are multiples of one unit and no token's sum can overflow, a cell is a 16-bit count of that
unit. Otherwise it is a double. A family is dense where whole rows are the faster way and memory allows.
"""

cimport cython
from libc.stdint cimport INT16_MAX, int16_t

from pyseqlab._core._simd cimport prefetch, stride_for
from pyseqlab.features._extractor cimport MOST_KEYS

import numpy as np

from pyseqlab._core.tables import lookup_table
from pyseqlab.features._units import common_unit

ctypedef fused Cell:
    int16_t
    double

cdef enum:
    CELLS_PER_WEIGHT = 16   # of a dense row, that are added in the time of one sparse weight
    WEIGHTS_PER_ROW = 4     # what it costs just to find a sparse row
    WORD_SHARE = 32         # Families of one word serve only rare words, so each gets this part of the budget.


cdef double choose_unit(weights, bases, n_shifts) except -1:
    """The weights' common unit if every token's sum fits int16, and otherwise 0."""
    unit, bound = common_unit(weights.values), 0
    for f, count in enumerate(n_shifts if unit else ()):
        values = weights.values[weights.starts[bases[f]]:weights.starts[bases[f + 1]]]
        bound += count * max(values.max(initial=0), -values.min(initial=0))
    return unit if bound <= INT16_MAX * unit else 0.0


cdef bint pays_to_be_dense(starts, Py_ssize_t row_stride) except -1:
    """Common features have weights for more labels, so a row counts here as often as it has weights."""
    if row_stride <= CELLS_PER_WEIGHT * WEIGHTS_PER_ROW:
        return True
    counts = np.diff(starts)
    return row_stride <= CELLS_PER_WEIGHT * (WEIGHTS_PER_ROW + counts @ counts / max(counts.sum(), 1))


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
        self.weights, self.extractor = weights, extractor
        bases = self.bases = np.cumsum([0, *sizes]).tolist()
        if len(sizes) != extractor.n_families or bases[len(sizes)] != len(weights.starts) - 1:
            raise ValueError("the weights do not match the features")
        self.unit = choose_unit(weights, bases, [extractor.families[f].n_shifts for f in range(len(sizes))])
        self.cell_size = sizeof(int16_t) if self.unit else sizeof(double)
        self.row_stride = stride_for(n_columns)
        self.row_size = self.row_stride * self.cell_size
        self.dense_sizes, left = [0] * len(sizes), budget
        for f in np.argsort(sizes, kind="stable"):
            size = (sizes[f] + extractor.families[f].n_shifts) * self.row_size
            fits = size <= min(left, budget // WORD_SHARE if extractor.families[f].of_word else budget)
            if fits and pays_to_be_dense(weights.starts[bases[f]:bases[f + 1] + 1], self.row_stride):
                self.dense_sizes[f], left = size, left - size

    cdef char* lay_out(self, Py_ssize_t spare_size) except NULL:
        """Returns this many zeroed bytes for the caller, since one allocation wastes the fewest pages."""
        cdef char[::1] memory = lookup_table(np.int8, sum(self.dense_sizes) + spare_size)
        cdef char* free = &memory[0]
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
                free += <Py_ssize_t>self.dense_sizes[f]
                self.fill_dense(table, self.bases[f], self.bases[f + 1])
            else:
                self.fill_sparse(table, family, self.bases[f], self.bases[f + 1])
        return free

    cdef inline void add_to_cell(self, char* cells, Py_ssize_t i, double weight) noexcept:
        if self.unit:
            (<int16_t*>cells)[i] += <int16_t>(weight / self.unit)
        else:
            (<double*>cells)[i] += weight

    cdef void fill_dense(self, FamilyWeights* table, Py_ssize_t first, Py_ssize_t stop) except *:
        """From the features `first` to `stop`, as is the next."""
        cdef const int64_t[::1] starts = self.weights.starts
        cdef const int32_t[::1] columns = self.weights.columns
        cdef const double[::1] values = self.weights.values
        cdef Py_ssize_t feature, c
        for feature in range(first, stop):
            for c in range(starts[feature], starts[feature + 1]):
                self.add_to_cell(table.blocks, (feature - first) * self.row_stride + columns[c], values[c])

    cdef void fill_sparse(
        self, FamilyWeights* table, const Family* family, Py_ssize_t first, Py_ssize_t stop
    ) except *:
        cdef const int64_t[::1] starts = self.weights.starts
        cdef const int32_t[::1] columns = self.weights.columns
        cdef const double[::1] values = self.weights.values
        cdef Py_ssize_t key, s, c, feature = first, n = 0, n_keys = (stop - first) // family.n_shifts
        cdef int64_t[::1] key_starts = np.zeros(n_keys + 2, np.int64)
        cdef int32_t[::1] places = np.empty(starts[stop] - starts[first] + 1, np.int32)
        cdef char[::1] cells = np.zeros(places.shape[0] * self.cell_size, np.int8)
        for key in range(n_keys):
            for s in range(family.n_shifts):
                for c in range(starts[feature], starts[feature + 1]):
                    places[n] = columns[c] - family.shifts[s] * self.row_stride
                    self.add_to_cell(&cells[0], n, values[c])
                    n += 1
                feature += 1
            key_starts[key + 2] = n
        self.memory += [key_starts, places, cells]
        table.starts, table.places, table.cells = &key_starts[1], &places[0], &cells[0]

    cdef void add_sparse(self, Py_ssize_t f, const int32_t* keys, char** rows, Py_ssize_t count) noexcept nogil:
        """Add the weights of up to MOST_KEYS keys, at every shift. `rows` are those of the keys' positions."""
        cdef const FamilyWeights* table = self.families + f
        if self.unit:
            add_cells(table, <const int16_t*>table.cells, keys, rows, count)
        else:
            add_cells(table, <const double*>table.cells, keys, rows, count)
