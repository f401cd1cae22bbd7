# What every recursion works with: the scores, read in place whatever their layout, and one thread's scratch.

from libc.math cimport sqrt

from pyseqlab._core._memory cimport Pool
from pyseqlab._core._simd cimport Kernels, prefetch


cdef enum:
    STRIP_CELLS = 1032    # Scores that need checking are copied in strips of rows that hold about this many.
    SHORTEST_BLOCK = 512  # A sequence of up to this many positions is held in memory whole.


cdef struct ScoreRows:
    const char* data
    Py_ssize_t count
    Py_ssize_t row_bytes    # One row starts this many bytes after the last.
    Py_ssize_t column_bytes
    bint single             # The scores are float32.
    bint ready              # They are checked, float64 and padded already.


cdef class ScoreArray:
    cdef Py_buffer view
    cdef readonly object array
    cdef ScoreRows rows(self) noexcept nogil


cdef inline ScoreRows ready_rows(const double* B, Py_ssize_t row_stride, Py_ssize_t T) noexcept nogil:
    return ScoreRows(<const char*>B, T, row_stride * sizeof(double), sizeof(double), False, True)


cdef inline double score_at(const ScoreRows* rows, Py_ssize_t t, Py_ssize_t j) noexcept nogil:
    cdef const char* cell = rows.data + t * rows.row_bytes + j * rows.column_bytes
    return (<const float*>cell)[0] if rows.single else (<const double*>cell)[0]


cdef struct Reader:
    const Kernels* simd
    const ScoreRows* rows
    Py_ssize_t K
    Py_ssize_t row_stride  # The rows that `read` gives lie this many doubles apart.
    Py_ssize_t strip       # At most this many rows may be read at once.
    double* buffer         # Checked rows are copied here. It holds STRIP_CELLS + K doubles.
    Py_ssize_t bad_row


cdef ScoreArray sequence_of(B, Py_ssize_t K)
cdef bint copy_rows(
    const ScoreRows* rows, Py_ssize_t first, Py_ssize_t count, Py_ssize_t K, double* out
) noexcept nogil
cdef const double* read_checked(Reader* reader, Py_ssize_t first, Py_ssize_t count) noexcept nogil


cdef inline Reader reader_of(
    const Kernels* simd, const ScoreRows* rows, Py_ssize_t K, double* buffer
) noexcept nogil:
    if rows.ready:
        return Reader(simd, rows, K, rows.row_bytes // sizeof(double), 32, buffer, 0)
    return Reader(simd, rows, K, K, max(1, <int>(STRIP_CELLS - 8) // <int>K), buffer, 0)


cdef inline const double* read(Reader* reader, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    """Return `count` rows from `first` on, or NULL if row `bad_row` holds NaN or +inf.

    Each can be read up to its stride. What lies past K is finite or -inf, so A's padding of -inf hides it.
    """
    if reader.rows.ready:
        return <const double*>reader.rows.data + first * reader.row_stride
    return read_checked(reader, first, count)


cdef inline void fetch_ahead(const Reader* reader, Py_ssize_t t) noexcept nogil:
    """While row t is worked on, prefetch its like in the next strip, or in the next sequence."""
    cdef const ScoreRows* rows = reader.rows
    cdef size_t ahead = <size_t>rows.data + <size_t>(t + min(reader.strip, rows.count)) * rows.row_bytes
    cdef Py_ssize_t line
    for line in range(0 if rows.ready else (reader.K + 7) // 8):
        prefetch(<void*>(ahead + 64 * line))


cdef enum Status:
    OK = 0
    NO_PATH     # Nothing allowed reaches scratch.position.
    DEAD_END    # Greedy decoding cannot go on at scratch.position.
    BAD_SCORE   # B holds NaN or +inf at scratch.position.
    OVERFLOWED  # A sum left the range of float64.


cdef struct Pause:
    # Viterbi stops trying to skip rows for a while when that does not pay.
    int steps_left
    int next_length


cdef class Scratch(Pool):
    # Every recursion recycles the pool when it starts, so a caller should keep nothing of its own in it.
    cdef double score         # After OK, this is the path's score, or log Z.
    cdef Py_ssize_t position  # After another status, this is where the recursion failed.
    cdef Py_ssize_t effort    # This many cells were visited since the last look for Ctrl-C.
    cdef Pause pause


# Raise the error that a status stands for, if any. `sequence` is its index in a batch, or -1.
cdef int check(int status, Scratch scratch, Py_ssize_t sequence) except -1 nogil
cdef int look_for_interrupt(Py_ssize_t* effort) except -1 nogil


cdef inline int spend(Py_ssize_t* effort, Py_ssize_t cells) except -1 nogil:
    """Count work done, and let Ctrl-C through every few hundredths of a second."""
    effort[0] += cells
    return look_for_interrupt(effort) if effort[0] > 100_000_000 else 0


cdef inline Py_ssize_t block_length(Py_ssize_t T, Py_ssize_t doubles_per_position) noexcept nogil:
    """Choose how many positions to hold at once: all of a short sequence, else what fits in a 256 KB cache.

    It is at least sqrt(T), so that the checkpoints between blocks take no more room than a block.
    """
    if T <= SHORTEST_BLOCK:
        return T
    return min(T, max(<Py_ssize_t>SHORTEST_BLOCK, 32_768 // doubles_per_position, <Py_ssize_t>sqrt(T)))
