"""Per-thread memory for the recursions, their errors, and Ctrl-C."""

from cpython.exc cimport PyErr_CheckSignals

from pyseqlab.errors import NoPathError, bad_score, overflow
from pyseqlab.threads import stop_if_abandoned


cdef class Scratch(Pool):
    """The memory that the recursions work in. Make one per call or per thread."""


cdef int look_for_interrupt(Py_ssize_t* effort) except -1 nogil:
    effort[0] = 0
    with gil:
        PyErr_CheckSignals()
        stop_if_abandoned()
    return 0


cdef int check(int status, Scratch scratch, Py_ssize_t sequence) except -1 nogil:
    if status != OK:
        with gil:
            raise error_for(status, scratch.position, None if sequence < 0 else sequence)
    return 0


cdef error_for(int status, position, sequence):
    if status == BAD_SCORE:
        return bad_score(position, sequence)
    if status == OVERFLOWED:
        return overflow(sequence)
    return NoPathError(position, sequence, status == DEAD_END)
