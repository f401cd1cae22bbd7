# Forward-backward on one sequence, without the GIL. B, scratch and status are as in _viterbi.pxd.

from libc.stdint cimport int32_t

from pyseqlab._core._chain cimport Chain, Transitions
from pyseqlab._core._memory cimport Pool
from pyseqlab._core._scores cimport ScoreRows, Scratch, ready_rows
from pyseqlab._core._simd cimport TiledMatrix, Tiles


cdef struct Pair:
    int32_t row
    int32_t column
    double* cells[2]  # These lead to the pair's cells in `excess` and in its transpose.


cdef struct Interval:
    Py_ssize_t first, count


cdef struct Factors:
    # E is exp(A - offsets), so that it cannot overflow.
    const Chain* chain
    double* offsets   # These are the largest scores of the columns of A.
    int32_t* lowest   # Column j allows only rows lowest[j] <= i < highest[j].
    int32_t* highest

    # If all of E is held, these are E and its transpose, with rows `chain.pitch` apart.
    double* E
    double* columns

    # Under span constraints, E may be 0 outside this rectangle but for a few listed pairs of labels.
    Interval rectangle_rows, rectangle_columns  # Without a rectangle, these are empty.

    # If E is NULL, then A is 0 but for a few listed pairs.
    double* base      # For a pair that is not listed, E[i, j] is base[j].
    Pair* pairs
    Py_ssize_t n_pairs
    Tiles excess, excess_columns    # These are E - base at the listed pairs, and its transpose.


cdef class Potentials:
    cdef Factors factors
    cdef Transitions transitions
    cdef Pool pool
    cdef TiledMatrix excess, excess_columns
    cdef int list_pairs(self, mask) except -1
    cdef int find_rectangle(self) except -1


# Catch up after A has changed, with an exponential for each cell or listed pair. Changes to start and end
# need no call.
cdef void refresh_factors(Factors* factors) noexcept nogil


cdef struct PathChunks:
    # Label i and a following label j are in one chunk if leads[i] == follows[j]. Each is negative if never.
    const int32_t* path
    Py_ssize_t first   # The shares before this position are not wanted.
    const int32_t* leads
    const int32_t* follows
    double* shares     # It gets a number for each position. A chunk's probability is the product of its own.


cdef struct Posteriors:
    double* marginals  # Unless it is NULL, p(label j at t) is written to [t * row_stride + j].
    Py_ssize_t row_stride
    double* counts     # Unless it is NULL, expected counts are added to its K rows of `chain.stride`.
    PathChunks* chunks  # Unless it is NULL, its shares are filled in. The factors must hold all of E.


cdef struct Samples:
    Py_ssize_t count
    const double* uniforms  # It has `count` rows of T random numbers in [0, 1).
    int32_t* paths          # It gets as many rows of T labels.


# Fill in `out`, and leave log Z in scratch.score. The scores may have any layout, and are checked.
cdef int forward_backward_rows(
    const Factors* factors, const ScoreRows* B, Posteriors out, Scratch scratch
) except -1 nogil

# Draw paths, each with a probability in proportion to exp(score). The factors must not list pairs.
cdef int sample_rows(const Factors* factors, const ScoreRows* B, Samples out, Scratch scratch) except -1 nogil


cdef inline int forward_backward(
    const Factors* factors, const double* B, Py_ssize_t row_stride, Py_ssize_t T, Posteriors out,
    Scratch scratch,
) except -1 nogil:
    """Do as forward_backward_rows does, for checked and padded scores. `out.marginals` may be B itself."""
    cdef ScoreRows rows = ready_rows(B, row_stride, T)
    return forward_backward_rows(factors, &rows, out, scratch)
