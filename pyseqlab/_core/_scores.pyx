"""Read score arrays in place, whatever their layout, and turn the status of a recursion into an error."""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.string cimport memset, strcmp

from pyseqlab._core._simd cimport kernels

import numpy as np

from pyseqlab import limits
from pyseqlab.errors import NoPathError, bad_score, overflow
from pyseqlab.threads import stop_if_abandoned

__all__ = ["Scratch", "checked_sequence"]

cdef object asarray = np.asarray


@cython.final
cdef class ScoreArray:
    """A view of anything that np.asarray takes, as float32 or float64. Such an array is not copied."""

    def __cinit__(self, scores, str name):
        try:
            array = asarray(scores)
        except ValueError as error:
            raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
        if array.dtype.kind not in "fiubO":
            raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
        PyObject_GetBuffer(array, &self.view, PyBUF_RECORDS_RO)
        if self.view.ndim and self.view.shape[self.view.ndim - 1] > limits.MAX_LABELS:
            raise ValueError(
                f"{name} has shape {array.shape}, but its last axis is the labels, "
                f"and the limit is {limits.MAX_LABELS:,} of them"
            )
        if strcmp(self.view.format, "d") != 0 and strcmp(self.view.format, "f") != 0:
            PyBuffer_Release(&self.view)
            array = as_floats(array, name)
            PyObject_GetBuffer(array, &self.view, PyBUF_RECORDS_RO)
        self.array = array

    def __dealloc__(self):
        PyBuffer_Release(&self.view)

    cdef ScoreRows rows(self) noexcept nogil:
        """View the last two axes as rows, or a vector as one row."""
        cdef int last = self.view.ndim - 1
        return ScoreRows(
            <const char*>self.view.buf,
            self.view.shape[last - 1] if last > 0 else 1,
            self.view.strides[last - 1] if last > 0 else 0,
            self.view.strides[last],
            self.view.itemsize == sizeof(float),
            False,
        )


cdef ScoreArray sequence_of(B, Py_ssize_t K):
    """Read B as the scores of one sequence. An empty list is an empty sequence."""
    cdef ScoreArray scores = ScoreArray(B, "B")
    if scores.view.ndim == 2 and scores.view.shape[1] == K:
        return scores
    if scores.array.shape == (0,):
        return ScoreArray(np.empty((0, K)), "B")
    hint = "; for a batch, use a Decoder's batch methods" if scores.view.ndim == 3 else ""
    raise ValueError(f"B must have shape (T, {K}) to match A, not {scores.array.shape}{hint}")


def checked_sequence(B, Py_ssize_t K):
    """Return B as a float array of shape (T, K), and refuse NaN and +inf."""
    array = sequence_of(B, K).array
    if array.size and not array.max() < INFINITY:
        raise bad_score((~(array.max(axis=1) < INFINITY)).argmax(), None)
    return array


cdef as_floats(array, str name):
    if array.dtype.kind == "O" and any(x is None or isinstance(x, (str, bytes)) for x in array.flat):
        raise TypeError(f"{name} must hold real numbers, not None or text")
    try:
        return array.astype(np.float32 if array.itemsize <= 2 else np.float64)
    except TypeError as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold numbers that fit float64: {error}") from None


cdef bint copy_rows(
    const ScoreRows* rows, Py_ssize_t first, Py_ssize_t count, Py_ssize_t K, double* out
) noexcept nogil:
    """Pack rows into `out` as float64. The result is false if one holds NaN or +inf."""
    cdef Py_ssize_t size = sizeof(float) if rows.single else sizeof(double), t, j
    if rows.column_bytes == size and (count == 1 or rows.row_bytes == K * size):
        return kernels().copy_scores(out, rows.data + first * rows.row_bytes, rows.single, count * K)
    for t in range(count):
        for j in range(K):
            out[t * K + j] = score_at(rows, first + t, j)
    return kernels().copy_scores(out, out, False, count * K)


cdef const double* read_checked(Reader* reader, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t cell = 0
    memset(reader.buffer + count * reader.K, 0, 4 * sizeof(double))
    if copy_rows(reader.rows, first, count, reader.K, reader.buffer):
        return reader.buffer
    while cell < count * reader.K - 1 and reader.buffer[cell] < INFINITY:
        cell += 1
    reader.bad_row = first + cell // reader.K
    return NULL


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
