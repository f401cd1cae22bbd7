# What one thread needs to run the recursions: memory that is reused from call to call, and room for results.

from libc.math cimport sqrt


cdef enum:
    SHORTEST_BLOCK = 512


cdef enum Status:
    OK = 0
    NO_PATH     # Nothing allowed reaches scratch.position.
    DEAD_END    # Greedy decoding cannot go on at scratch.position.
    BAD_SCORE   # B holds NaN or +inf at scratch.position.
    OVERFLOWED  # A sum left the range of float64.


cdef struct Scratch:
    double score         # After OK: the path's score, or log Z.
    Py_ssize_t position  # After another status: where.
    void* memory
    size_t size
    Py_ssize_t effort    # Cells visited since the last look for Ctrl-C.
    int rest             # Steps to take before trying to skip rows again,
    int next_rest        # and how many if that fails too.


cdef class Workspace:
    cdef Scratch scratch


# Raise the error that a status stands for, if any. `sequence` is its index in a batch, or -1.
cdef int check(int status, const Scratch* scratch, Py_ssize_t sequence) except -1 nogil
# Room for `count` doubles, aligned to 64 bytes. What was there before is lost.
cdef double* reserve(Scratch* scratch, Py_ssize_t count) except NULL nogil
cdef int look_for_interrupt(Scratch* scratch) except -1 nogil


cdef inline int spend(Scratch* scratch, Py_ssize_t cells) except -1 nogil:
    """Count work done, and let Ctrl-C through every few hundredths of a second."""
    scratch.effort += cells
    return look_for_interrupt(scratch) if scratch.effort > 100_000_000 else 0


cdef inline Py_ssize_t block_length(Py_ssize_t T, Py_ssize_t doubles_per_position) noexcept nogil:
    """How many positions to hold at once: all of a short sequence, else what fits in a 256 KB cache.

    At least sqrt(T), so that the checkpoints between blocks take no more room than a block.
    """
    if T <= SHORTEST_BLOCK:
        return T
    return min(T, max(<Py_ssize_t>SHORTEST_BLOCK, 32_768 // doubles_per_position, <Py_ssize_t>sqrt(T)))
