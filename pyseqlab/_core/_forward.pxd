# The sum-product recursion on one sequence, without the GIL. B, scratch and status are as in _viterbi.pxd.

from libc.stdint cimport int32_t

from pyseqlab._core._chain cimport Chain, Transitions
from pyseqlab._core._memory cimport Pool
from pyseqlab._core._scores cimport Rows
from pyseqlab._core._scratch cimport Scratch


cdef struct Factors:
    const Chain* chain
    double* offsets   # The largest score of each column of A.
    double* E         # exp(A - offsets), with rows `chain.pitch` apart.
    double* columns   # E transposed.
    int32_t* lowest   # Column j allows only rows lowest[j] <= i < highest[j].
    int32_t* highest


cdef class Potentials:
    cdef Factors factors
    cdef Transitions transitions
    cdef Pool pool


cdef struct Posteriors:
    double* marginals  # Set to p(label j at t), at [t * row_stride + j] for j < K. NULL asks for log Z alone.
    Py_ssize_t row_stride
    double* counts     # NULL, or K rows of `chain.stride` that each transition's expected count is added to.


# Catch up after A has changed, with K^2 vectorised exponentials. Changes to start and end need no call.
cdef void refresh_factors(Factors* factors) noexcept nogil

# Leaves log Z in scratch.score. `out.marginals` may be B itself.
cdef int forward_backward(
    const Factors* factors, const double* B, Py_ssize_t row_stride, Py_ssize_t T, Posteriors out,
    Scratch scratch,
) except -1 nogil

# The same, for scores of any layout that may not have been checked.
cdef int forward_backward_rows(
    const Factors* factors, const Rows* B, Posteriors out, Scratch scratch
) except -1 nogil
