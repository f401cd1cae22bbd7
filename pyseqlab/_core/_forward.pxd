# The sum-product recursion on one sequence, without the GIL. B, scratch and status are as in _viterbi.pxd.

from libc.stdint cimport int32_t

from pyseqlab._core._factors cimport Factors
from pyseqlab._core._scores cimport Rows
from pyseqlab._core._scratch cimport Scratch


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
