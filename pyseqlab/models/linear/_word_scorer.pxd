cimport cython
from libc.stdint cimport int32_t, int64_t

from pyseqlab._core._memory cimport Pool
from pyseqlab._core._simd cimport Kernels, RowSums
from pyseqlab.features._templates cimport Featurizer, Family


cdef struct FamilyWeights:
    # A dense family has a block for each key from -1, with a row for each shift.
    char* blocks            # NULL if it is sparse
    Py_ssize_t block_size   # in bytes
    bint is_cached          # the blocks are so few that they need no prefetching
    # A sparse one has the cells starts[key] to starts[key + 1], for each key from -1.
    const int64_t* starts
    const int32_t* places   # in cells, from the start of the row of the position that the key is at
    const char* cells


@cython.final
cdef class WeightTables:
    cdef double unit                # what a cell of int16 counts in, or 0 if cells are doubles
    cdef Py_ssize_t row_stride      # in cells
    cdef Py_ssize_t cell_size, row_size     # in bytes
    cdef FamilyWeights* families
    cdef list weights               # a PackedMatrix for each family
    cdef Featurizer featurizer
    cdef list dense_sizes           # of each family's blocks in bytes, or 0
    cdef Pool pool
    cdef list memory

    cdef char* lay_out(self, Py_ssize_t spare_size) except NULL
    cdef object cells_of(self, weights)
    cdef int fill_dense(self, FamilyWeights* table, weights) except -1
    cdef int fill_sparse(self, FamilyWeights* table, const Family* family, weights) except -1
    cdef void add_sparse(
        self, Py_ssize_t f, const int32_t* keys, char** rows, Py_ssize_t count
    ) noexcept nogil
    cdef void sum_blocks(self, const Kernels* simd, const RowSums* sums) noexcept nogil
