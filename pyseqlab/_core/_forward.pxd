from libc.stdint cimport int32_t

from pyseqlab._core._chain cimport Chain, Transitions
from pyseqlab._core._memory cimport Pool
from pyseqlab._core._scores cimport Rows, Scratch


# exp(A), laid out for the sum-product recursion, and its products with a row.




cdef enum:
    MANY_LABELS = 64  # From this K, it pays to pass over the zeros of a row or of A.


cdef struct Pair:
    int32_t row
    int32_t column
    double excess     # E[row, column] - base[column]


cdef struct Factors:
    # E is exp(A - offsets), so that it cannot overflow.
    const Chain* chain
    double* offsets   # The largest score of each column of A.
    int32_t* lowest   # Column j allows only rows lowest[j] <= i < highest[j].
    int32_t* highest

    # Either all of E is held,
    double* E         # with rows `chain.pitch` apart,
    double* columns   # and transposed;

    # or E is NULL, and A is 0 but for a few pairs of labels.
    double* base      # E[i, j] for every other pair, by column.
    Pair* pairs
    Py_ssize_t n_pairs


cdef class Potentials:
    cdef Factors factors
    cdef Transitions transitions
    cdef Pool pool
    cdef int list_pairs(self, mask) except -1


# Catch up after A has changed, with an exponential for each cell or listed pair. Changes to start and end
# need no call.
cdef void refresh_factors(Factors* factors) noexcept nogil

# out = x @ E, and out = E @ x, for an x that is not negative. `labels` is scratch for `chain.stride` of them.
# With listed pairs, the first gives 0 for a column that it cannot sum accurately.
cdef void times_factors(const Factors* factors, double* out, const double* x, int32_t* labels) noexcept nogil
cdef void factors_times(const Factors* factors, double* out, const double* x, int32_t* labels) noexcept nogil


# The sum-product recursion on one sequence, without the GIL. B, scratch and status are as in _viterbi.pxd.




cdef struct Posteriors:
    double* marginals  # Set to p(label j at t), at [t * row_stride + j] for j < K. NULL asks for log Z alone.
    Py_ssize_t row_stride
    double* counts     # NULL, or K rows of `chain.stride` that each transition's expected count is added to.


cdef struct Samples:
    Py_ssize_t count
    const double* uniforms  # `count` rows of T random numbers in [0, 1).
    int32_t* paths          # Set to as many rows of T labels.


# Leaves log Z in scratch.score. `out.marginals` may be B itself.
cdef int forward_backward(
    const Factors* factors, const double* B, Py_ssize_t row_stride, Py_ssize_t T, Posteriors out,
    Scratch scratch,
) except -1 nogil

# The same, for scores of any layout that may not have been checked.
cdef int forward_backward_rows(
    const Factors* factors, const Rows* B, Posteriors out, Scratch scratch
) except -1 nogil

# Draw paths, each with a probability in proportion to exp(score). The factors must not list pairs.
cdef int sample_rows(const Factors* factors, const Rows* B, Samples out, Scratch scratch) except -1 nogil
