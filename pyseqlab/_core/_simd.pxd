# Row primitives, compiled once per CPU target. Every target gives the same bits.
#
# `n` is a row's stride, a multiple of 4, unless said otherwise. Rows need not be aligned, but are faster
# at a multiple of 64 bytes. Fetch the table once per batch: `cdef const Kernels* simd = kernels()`.

cimport cython
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int16_t, int32_t


cdef extern from "_simd.h" nogil:
    ctypedef struct Steps:
        # These are max-plus steps that are taken in one call, for 4 < K <= FEW_LABELS.
        double* delta         # It points at the first position, in a table as _viterbi.pyx lays it out.
        int32_t* leaders      # Each step writes the row that wins every column, or -1 if none is known.
        const double* B       # It has `count` rows, `row_stride` apart.
        const double* A       # It has K rows, `pitch` apart.
        const double* row_min  # These two bound each row of A. With NULL, no leader is sought.
        const double* row_max
        ptrdiff_t count, K, pitch, row_stride

    ctypedef struct RowSource:
        # Position t has the row that lies `offset` bytes into blocks[t + index].
        ptrdiff_t index, offset

    ctypedef struct RowSums:
        # For each position in turn: out = 0 + sources[0] + sources[1] + ... `out` may be one of the sources.
        char** blocks
        RowSource out
        const RowSource* sources
        const int32_t* positions
        ptrdiff_t n_sources, n_positions

    ctypedef struct Tiles:
        # A sparse matrix, in tiles of four neighbouring cells of one row. The four columns from columns[c] on
        # have the tiles starts[c] to starts[c + 1]. Tile i lies in the row rows[i], and is cells[4 * i:][:4].
        const int32_t* columns
        const int32_t* starts
        const int32_t* rows
        double* cells
        ptrdiff_t n_columns

    ctypedef struct Kernels:
        const char* name

        # out += row
        void add_row(double* out, const double* row, ptrdiff_t n) noexcept nogil
        # out += scale * row
        void add_scaled(double* out, const double* row, double scale, ptrdiff_t n) noexcept nogil
        # rows[r] += scales[r] * row, for each r < count
        void add_to_rows(
            double** rows, const double* scales, ptrdiff_t count, const double* row, ptrdiff_t n
        ) noexcept nogil
        # out = 0 + rows[0] + rows[1] + ..., in that order. `out` may be one of the rows.
        void sum_rows(double* out, const double** rows, ptrdiff_t count, ptrdiff_t n) noexcept nogil
        # out = 0 + scales[0] * rows[0] + scales[1] * rows[1] + ...
        void sum_scaled_rows(
            double* out, const double** rows, const double* scales, ptrdiff_t count, ptrdiff_t n
        ) noexcept nogil
        # Make the sums that a RowSums describes, of doubles or of int16, which wrap around.
        void sum_double_blocks(const RowSums* sums, ptrdiff_t n) noexcept nogil
        void sum_short_blocks(const RowSums* sums, ptrdiff_t n) noexcept nogil
        # out = counts * unit
        void scale_shorts(double* out, const int16_t* counts, double unit, ptrdiff_t n) noexcept nogil
        # out += x @ M, for `count` rows of each that lie `row_stride` apart. `out` may be x itself, if M's
        # rows and columns have no number in common.
        void add_product(
            double* out, const double* x, const Tiles* M, ptrdiff_t count, ptrdiff_t row_stride
        ) noexcept nogil
        # Find the first largest of row[:n], for any n >= 1: pass K, and padding is not read.
        ptrdiff_t argmax(const double* row, ptrdiff_t n) noexcept nogil
        # Copy any n doubles, or floats if `single`. The result is false if one is NaN or +inf.
        bint copy_scores(double* out, const void* scores, bint single, ptrdiff_t n) noexcept nogil

        # Find the largest a[j] + b[j], or a[j] - b[j]. Here and below, a NaN counts as -inf.
        double max_sum(const double* a, const double* b, ptrdiff_t n) noexcept nogil
        double max_difference(const double* a, const double* b, ptrdiff_t n) noexcept nogil
        # Find the first j with a[j] + b[j] >= floor, or 0 if there is none.
        ptrdiff_t find(const double* a, const double* b, double floor, ptrdiff_t n) noexcept nogil
        # List each j with floor <= a[j] + b[j] < ceiling, in order, and count them. +inf means no ceiling.
        ptrdiff_t select(
            int32_t* out, const double* a, const double* b, double floor, double ceiling, ptrdiff_t n
        ) noexcept nogil

        # incoming[j] = max(known[j], delta[i] + A[i * pitch + j] for i in rows[:count]), where NULL for
        # `rows` stands for 0, 1, 2, ...; next = incoming + emissions
        void max_plus(
            double* incoming, double* next, const double* known, const double* emissions, const double* delta,
            const double* A, ptrdiff_t pitch, const int32_t* rows, ptrdiff_t count, ptrdiff_t n,
        ) noexcept nogil
        # Take the steps, and count those that had a leader.
        ptrdiff_t max_plus_steps(const Steps* steps) noexcept nogil
        # next[j] = max(delta[j + shifts[d]] + band[band_index(j, d, count)] for d < count) + emissions[j]
        void max_plus_band(
            double* next, const double* emissions, const double* delta, const double* band,
            const int32_t* shifts, ptrdiff_t count, ptrdiff_t n,
        ) noexcept nogil
        # Take T steps for K <= 4, with delta in registers. Nibble j of pointers[t] is 4 times the best
        # predecessor of label j. The result is false, and the rest unsound, if a step met NaN or +inf.
        bint max_plus_narrow(
            double* delta, int32_t* pointers, const double* B, ptrdiff_t row_stride, ptrdiff_t T,
            const double* A, ptrdiff_t pitch, ptrdiff_t K,
        ) noexcept nogil

        # out = exp(a + b - shift), within 1e-14, for exponents up to 709. Those under -709 give 0.
        void exp_sum(double* out, const double* a, const double* b, double shift, ptrdiff_t n) noexcept nogil
        # out = a * b. The result is its largest element, or 0 if that is more.
        double multiply(double* out, const double* a, const double* b, ptrdiff_t n) noexcept nogil
        # out = a / b
        void divide(double* out, const double* a, const double* b, ptrdiff_t n) noexcept nogil
        # out = min(row, cap), for any n
        void copy_capped(double* out, const double* row, double cap, ptrdiff_t n) noexcept nogil
        # out[j] = sum(x[i] * M[i * pitch + j] for i < count), in that order
        void vector_matrix(
            double* out, const double* x, const double* M, ptrdiff_t pitch, ptrdiff_t count, ptrdiff_t n
        ) noexcept nogil

        # These four work on the tables of _forward.pyx, whose rows all lie `pitch` apart.
        # For t < count: alpha[t] *= incoming[t - 1]; incoming[t] = alpha[t] @ E. It stops after a step that
        # takes an incoming sum below `low` or above `high`, and returns how many it took.
        ptrdiff_t forward_steps(
            double* alpha, double* incoming, ptrdiff_t count, const double* E, ptrdiff_t pitch, ptrdiff_t K,
            double low, double high,
        ) noexcept nogil
        # For t from count - 1 down: incoming[t] becomes the ratios, marginals[t + 1] / incoming[t];
        # beta = ratios @ columns; marginals[t] = alpha[t] * beta
        void backward_steps(
            double* marginals, double* incoming, const double* alpha, ptrdiff_t count, const double* columns,
            ptrdiff_t pitch, ptrdiff_t K,
        ) noexcept nogil
        # counts[j] += factors[j] * sum(alpha[t, 0] * ratios[t, j] for t < count)
        void add_counts(
            double* counts, const double* factors, const double* alpha, const double* ratios,
            ptrdiff_t pitch, ptrdiff_t count, ptrdiff_t n,
        ) noexcept nogil
        # Do the same for the cells of M's tiles, with the factors M[i, j] + base[j] and rows of n counts.
        void add_tile_counts(
            double* counts, ptrdiff_t n, const double* base, const double* alpha, const double* ratios,
            const Tiles* M, ptrdiff_t pitch, ptrdiff_t count,
        ) noexcept nogil

    enum:
        BAND_TILE
        FEW_LABELS

    void prefetch "simd_prefetch"(const void* address)


cdef const Kernels* kernels() noexcept nogil


@cython.final
cdef class TiledMatrix:
    cdef Tiles tiles
    cdef const Py_ssize_t[::1] places   # Each cell that was given has this place in `tiles.cells`.
    cdef object arrays


cdef inline Py_ssize_t stride_for(Py_ssize_t K) noexcept nogil:
    """Round K up to a multiple of 4, which suits every target."""
    return (K + 3) & ~3


cdef inline Py_ssize_t band_index(Py_ssize_t j, Py_ssize_t d, Py_ssize_t count) noexcept nogil:
    """Locate column j of diagonal d. Diagonals are stored tile by tile, in the order they are read."""
    return (j // BAND_TILE * count + d) * BAND_TILE + j % BAND_TILE
