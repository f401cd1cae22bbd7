"""Per-thread memory for the recursions, their errors, and Ctrl-C."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport free, malloc

from pyseqlab._core._simd cimport aligned

from pyseqlab.errors import NoPathError, bad_score, overflow
from pyseqlab.threads import stop_if_abandoned


cdef class Workspace:
    """Owns a Scratch. Make one per call or per thread, and pass `&workspace.scratch` to the kernels."""

    def __dealloc__(self):
        free(self.scratch.memory)


cdef double* reserve(Scratch* scratch, Py_ssize_t count) except NULL nogil:
    cdef size_t size = count * sizeof(double) + 64
    if size > scratch.size:
        free(scratch.memory)
        scratch.memory = malloc(size)
        scratch.size = size if scratch.memory else 0
        if not scratch.memory:
            with gil:
                raise MemoryError()
    return aligned(scratch.memory)


cdef int look_for_interrupt(Scratch* scratch) except -1 nogil:
    scratch.effort = 0
    with gil:
        PyErr_CheckSignals()
        stop_if_abandoned()
    return 0


cdef int check(int status, const Scratch* scratch, Py_ssize_t sequence) except -1 nogil:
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
