from pyseqlab._core._simd cimport Kernels
from pyseqlab._core._workspace cimport Workspace
from pyseqlab.features._batch cimport Batch
from pyseqlab._core._buffer cimport Buffer, reserve


cdef class Sheet(Workspace):
    cdef Batch batch
    cdef const Kernels* simd
    cdef Buffer table       # for the scorer
    cdef Buffer paths
    cdef Buffer choices     # int32 runs of: a token's index in the batch, a count, and that many labels

    cdef bint is_large(self) noexcept


cdef class Scorer:
    cdef Py_ssize_t step    # doubles from one row of emissions to the next

    cdef Sheet new_sheet(self)
    cdef Py_ssize_t count_words(self, Batch batch) noexcept
    cdef double* fill(self, Sheet sheet, Py_ssize_t sentence) except NULL nogil


cdef inline double* aligned(Buffer* buffer, Py_ssize_t count) except NULL nogil:
    """Room for `count` doubles, from the start of a cache line."""
    return <double*>(<size_t>reserve(buffer, count * sizeof(double) + 63) + 63 & ~<size_t>63)
