from pyseqlab._core._memory cimport Doubles, Int32s
from pyseqlab._core._simd cimport Kernels
from pyseqlab._core._scores cimport Scratch
from pyseqlab.features._batch cimport Batch


cdef enum:
    LARGEST_KEPT = 1 << 23  # bytes of emission table


cdef class ScorerScratch(Scratch):
    cdef Batch batch
    cdef const Kernels* simd
    cdef Doubles emissions  # for the scorer
    cdef Int32s paths
    cdef Py_ssize_t tokens_before   # in the earlier blocks of this call

    cdef bint is_large(self) noexcept


cdef class Scorer:
    cdef Py_ssize_t row_stride  # doubles from one row of emissions to the next

    cdef ScorerScratch new_scratch(self)
    cdef Py_ssize_t count_words(self, Batch batch) noexcept
    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil
