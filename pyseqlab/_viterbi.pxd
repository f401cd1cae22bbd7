# Decode one sequence without the GIL.
#
# B has T >= 0 rows that lie `row_stride` >= chain.stride doubles apart, and is only read. Its scores are
# finite or -inf, and so is its padding, columns K to stride: zeros will do. `path` gets T labels, and
# scratch.score their score. The result is a Status, for `check`. Only Ctrl-C and a lack of memory raise, so
# declare callers `except -1 nogil`, which costs nothing. Threads may share a chain, but not a scratch.

from libc.stdint cimport int32_t

from pyseqlab._core._chain cimport Chain
from pyseqlab._core._scores cimport ScoreRows, Scratch, ready_rows


# Unlike `viterbi` and `greedy` below, these take scores of any layout that may not have been checked.
cdef int viterbi_rows(const Chain* chain, const ScoreRows* B, int32_t* path, Scratch scratch) except -1 nogil
cdef int greedy_rows(const Chain* chain, const ScoreRows* B, int32_t* path, Scratch scratch) except -1 nogil

# Compute delta at all T >= 1 positions, in the scratch, and return the first row, or NULL if B is bad.
cdef const double* all_deltas(const Chain* chain, const ScoreRows* B, Scratch scratch) except? NULL nogil

# Find why a recursion found no finite score: B is bad, no path exists, or a sum overflowed.
cdef int diagnose(const Chain* chain, const ScoreRows* B, Scratch scratch) except -1 nogil


cdef inline int viterbi(
    const Chain* chain, const double* B, Py_ssize_t row_stride, Py_ssize_t T, int32_t* path, Scratch scratch
) except -1 nogil:
    cdef ScoreRows rows = ready_rows(B, row_stride, T)
    return viterbi_rows(chain, &rows, path, scratch)


cdef inline int greedy(
    const Chain* chain, const double* B, Py_ssize_t row_stride, Py_ssize_t T, int32_t* path, Scratch scratch
) except -1 nogil:
    cdef ScoreRows rows = ready_rows(B, row_stride, T)
    return greedy_rows(chain, &rows, path, scratch)
