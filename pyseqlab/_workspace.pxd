# What one thread needs to run the recursions: memory that is reused from call to call, and room for results.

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
    return look_for_interrupt(scratch) if scratch.effort > 200_000_000 else 0
