# What one thread needs to run the recursions: memory that is reused from call to call, and room for results.

from libc.math cimport sqrt

from pyseqlab._core._memory cimport Pool


cdef enum:
    SHORTEST_BLOCK = 512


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
    cdef double score         # After OK: the path's score, or log Z.
    cdef Py_ssize_t position  # After another status: where.
    cdef Py_ssize_t effort    # Cells visited since the last look for Ctrl-C.
    cdef Pause pause


# Raise the error that a status stands for, if any. `sequence` is its index in a batch, or -1.
cdef int check(int status, Scratch scratch, Py_ssize_t sequence) except -1 nogil
cdef int look_for_interrupt(Py_ssize_t* effort) except -1 nogil


cdef inline int spend(Py_ssize_t* effort, Py_ssize_t cells) except -1 nogil:
    """Count work done, and let Ctrl-C through every few hundredths of a second."""
    effort[0] += cells
    return look_for_interrupt(effort) if effort[0] > 100_000_000 else 0


cdef inline Py_ssize_t block_length(Py_ssize_t T, Py_ssize_t doubles_per_position) noexcept nogil:
    """How many positions to hold at once: all of a short sequence, else what fits in a 256 KB cache.

    At least sqrt(T), so that the checkpoints between blocks take no more room than a block.
    """
    if T <= SHORTEST_BLOCK:
        return T
    return min(T, max(<Py_ssize_t>SHORTEST_BLOCK, 32_768 // doubles_per_position, <Py_ssize_t>sqrt(T)))
