# Read score arrays in place, a few rows at a time, whatever their layout.

from pyseqlab._core._memory cimport Doubles
from pyseqlab._core._simd cimport Kernels, prefetch


cdef struct Rows:
    const char* data
    Py_ssize_t count
    Py_ssize_t row_bytes    # From one row to the next.
    Py_ssize_t column_bytes
    bint single             # The scores are float32.
    bint ready              # They are checked, float64 and padded already.


cdef class ScoreArray:
    cdef Py_buffer view
    cdef readonly object array
    cdef Rows rows(self) noexcept nogil


cdef inline Rows ready_rows(const double* B, Py_ssize_t row_stride, Py_ssize_t T) noexcept nogil:
    return Rows(<const char*>B, T, row_stride * sizeof(double), sizeof(double), False, True)


cdef inline double score_at(const Rows* rows, Py_ssize_t t, Py_ssize_t j) noexcept nogil:
    cdef const char* cell = rows.data + t * rows.row_bytes + j * rows.column_bytes
    return (<const float*>cell)[0] if rows.single else (<const double*>cell)[0]


cdef struct Reader:
    const Kernels* simd
    const Rows* rows
    Py_ssize_t K
    Py_ssize_t row_stride  # Doubles from one row that `read` gives to the next.
    Py_ssize_t chunk       # The most rows to `read` at once.
    double* buffer         # CHUNK_CELLS + K doubles.
    Py_ssize_t bad_row


cdef enum:
    CHUNK_CELLS = 1032


cdef ScoreArray sequence_of(B, Py_ssize_t K)
cdef bint copy_rows(
    const Rows* rows, Py_ssize_t first, Py_ssize_t count, Py_ssize_t K, double* out
) noexcept nogil
cdef const double* read_checked(Reader* reader, Py_ssize_t first, Py_ssize_t count) noexcept nogil


cdef inline Reader reader_of(
    const Kernels* simd, const Rows* rows, Py_ssize_t K, double* buffer
) noexcept nogil:
    if rows.ready:
        return Reader(simd, rows, K, rows.row_bytes // sizeof(double), 32, buffer, 0)
    return Reader(simd, rows, K, K, max(1, <int>(CHUNK_CELLS - 8) // <int>K), buffer, 0)


cdef inline const double* read(Reader* reader, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Rows [first, first + count), or NULL if row `bad_row` holds NaN or +inf.

    Each can be read up to its stride. What lies past K is finite or -inf, so A's padding of -inf hides it.
    """
    if reader.rows.ready:
        return <const double*>reader.rows.data + first * reader.row_stride
    return read_checked(reader, first, count)


cdef inline const char* row_ahead(const Reader* reader, Py_ssize_t t) noexcept nogil:
    """What to prefetch while row t is worked on: a row of the next `read`, perhaps of the next sequence."""
    cdef const Rows* rows = reader.rows
    return <const char*>(<size_t>rows.data + <size_t>(t + min(reader.chunk, rows.count)) * rows.row_bytes)


cdef inline void fetch_ahead(const Reader* reader, Py_ssize_t t) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(0 if reader.rows.ready else (reader.K + 7) // 8):
        prefetch(<void*>(<size_t>row_ahead(reader, t) + 64 * line))
