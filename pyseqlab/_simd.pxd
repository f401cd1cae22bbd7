# Row primitives, compiled once per CPU target. Every target gives the same bits.
#
# `n` is a row's stride, a multiple of 4, unless said otherwise. Rows need not be aligned, but are faster
# at a multiple of 64 bytes. Fetch the table once per batch: `cdef const Kernels* simd = kernels()`.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int32_t


cdef extern from "_simd.h" nogil:
    ctypedef struct Kernels:
        const char* name

        # out += row
        void add_row(double* out, const double* row, ptrdiff_t n) noexcept nogil
        # out += scale * row
        void add_scaled(double* out, const double* row, double scale, ptrdiff_t n) noexcept nogil
        # out = 0 + rows[0] + rows[1] + ..., in that order. `out` may be one of the rows.
        void sum_rows(double* out, const double** rows, ptrdiff_t count, ptrdiff_t n) noexcept nogil
        # The same, with each row times its scale.
        void sum_scaled_rows(
            double* out, const double** rows, const double* scales, ptrdiff_t count, ptrdiff_t n
        ) noexcept nogil
        # The first index of the largest of row[:n], for any n >= 1: pass K, and padding is not read.
        ptrdiff_t argmax(const double* row, ptrdiff_t n) noexcept nogil
        # The first index of the largest a[j] + b[j].
        ptrdiff_t argmax_sum(const double* a, const double* b, ptrdiff_t n) noexcept nogil
        # List each j with a[j] + b[j] >= floor, in order, and return how many there are.
        ptrdiff_t select(int32_t* out, const double* a, const double* b, double floor, ptrdiff_t n) noexcept nogil
        # out[j] = max(delta[i] + A[i * pitch + j] for i in rows[:count]) + extra[j]
        void max_plus(
            double* out, const double* extra, const double* delta, const double* A, ptrdiff_t pitch,
            const int32_t* rows, ptrdiff_t count, ptrdiff_t n,
        ) noexcept nogil

    void prefetch "simd_prefetch"(const void* address)


cdef const Kernels* kernels() noexcept nogil


cdef inline Py_ssize_t stride_for(Py_ssize_t K) noexcept nogil:
    """K rounded up to a multiple of 4, which suits every target."""
    return (K + 3) & ~3
