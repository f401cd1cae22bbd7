# Decode one sequence without the GIL.
#
# B has T >= 0 rows that lie `row_stride` >= chain.stride doubles apart, and is only read. Its scores are
# finite or -inf, and so is its padding, columns K to stride: zeros will do. `path` gets T labels, and
# scratch.score their score. The result is a Status, for `check`. Only Ctrl-C and a lack of memory raise, so
# declare callers `except -1 nogil`, which costs nothing. Threads may share a chain, but not a scratch.

from libc.stdint cimport int32_t

from pyseqlab._core._chain cimport Chain
from pyseqlab._core._scores cimport Rows, Scratch


cdef int viterbi(
    const Chain* chain, const double* B, Py_ssize_t row_stride, Py_ssize_t T, int32_t* path, Scratch scratch
) except -1 nogil

cdef int greedy(
    const Chain* chain, const double* B, Py_ssize_t row_stride, Py_ssize_t T, int32_t* path, Scratch scratch
) except -1 nogil

# The same, for scores of any layout that may not have been checked.
cdef int viterbi_rows(const Chain* chain, const Rows* B, int32_t* path, Scratch scratch) except -1 nogil
cdef int greedy_rows(const Chain* chain, const Rows* B, int32_t* path, Scratch scratch) except -1 nogil

# The status of a recursion that found no finite score: B is bad, no path exists, or a sum overflowed.
cdef int diagnose(const Chain* chain, const Rows* B, Scratch scratch) except -1 nogil
