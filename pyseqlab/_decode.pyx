"""Run the kernels on numpy arrays, one sequence or a stretch of a batch at a time, without the GIL."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport INT64_MAX, int32_t, int64_t

from pyseqlab._chain cimport Transitions
from pyseqlab._forward cimport Posteriors, Potentials, forward_backward_rows
from pyseqlab._scores cimport Rows, ScoreArray, sequence_of
from pyseqlab._viterbi cimport greedy_rows, viterbi_rows
from pyseqlab._workspace cimport Workspace, check

import numpy as np

cdef object empty = np.empty
cdef object LABEL = np.dtype(np.int32)


def best_path(Transitions transitions not None, B, bint greedy):
    """The path of one sequence and its score."""
    cdef ScoreArray scores = sequence_of(B, transitions.chain.K)
    cdef Rows rows = scores.rows()
    cdef Workspace work = Workspace.__new__(Workspace)
    path = empty(rows.count, LABEL)
    cdef int32_t* labels = <int32_t*>address(path)
    with nogil:
        if greedy:
            check(greedy_rows(&transitions.chain, &rows, labels, &work.scratch), &work.scratch, -1)
        else:
            check(viterbi_rows(&transitions.chain, &rows, labels, &work.scratch), &work.scratch, -1)
    return path, work.scratch.score


def posteriors(Potentials potentials not None, B, bint want_marginals, bint want_counts):
    """log Z of one sequence, its marginals and its expected transition counts. What is not wanted is empty."""
    cdef Py_ssize_t K = potentials.factors.chain.K
    cdef ScoreArray scores = sequence_of(B, K)
    cdef Rows rows = scores.rows()
    cdef Workspace work = Workspace.__new__(Workspace)
    cdef Posteriors out = Posteriors(NULL, K, NULL)
    marginals = empty((rows.count if want_marginals else 0, K))
    counts = np.zeros((K if want_counts else 0, potentials.factors.chain.stride))
    if want_marginals:
        out.marginals = <double*>address(marginals)
    if want_counts:
        out.counts = <double*>address(counts)
    with nogil:
        check(forward_backward_rows(&potentials.factors, &rows, out, &work.scratch), &work.scratch, -1)
    return work.scratch.score, marginals, counts


cdef void* address(array) except? NULL:
    """The data of an array just made. It is quicker to get than a typed memoryview."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


@cython.final
cdef class Batch:
    """Checked sequences, concatenated or padded. Threads may fill in different stretches of one result."""

    cdef ScoreArray scores
    cdef Py_ssize_t K
    cdef const int64_t[::1] _lengths
    cdef const int64_t[::1] offsets  # Where each sequence starts in a result, in positions.
    cdef readonly object lengths
    cdef readonly tuple shape        # Of B, less its last axis.

    def __cinit__(self, B, lengths, Py_ssize_t K):
        self.scores, self.K = ScoreArray(B, "B"), K
        if self.scores.array.shape == (0,):
            self.scores = ScoreArray(empty((0, K)), "B")
        shape = self.scores.array.shape
        if len(shape) not in (2, 3) or shape[len(shape) - 1] != K:
            raise ValueError(f"B must have shape (sum(lengths), {K}) or (N, T, {K}) to match A, not {shape}")
        self.shape = shape[:len(shape) - 1]
        self._lengths = self.lengths = checked_lengths(lengths, self.shape)
        if len(shape) == 3:
            self.offsets = np.arange(shape[0], dtype=np.int64) * shape[1]
        else:
            self.offsets = self.lengths.cumsum() - self.lengths

    def viterbi(self, Transitions transitions not None, stretch, int32_t[::1] paths, double[::1] scores):
        """Decode the sequences in the range `stretch`, into flattened results."""
        cdef Workspace work = Workspace()
        cdef Py_ssize_t first = stretch.start, stop = stretch.stop, s
        cdef Rows rows
        with nogil:
            for s in range(first, stop):
                rows, scores[s] = self.sequence(s), 0
                if rows.count:
                    check(viterbi_rows(&transitions.chain, &rows, &paths[self.offsets[s]], &work.scratch),
                          &work.scratch, s)
                    scores[s] = work.scratch.score

    def marginals(self, Potentials potentials not None, stretch, double[::1] marginals):
        """The same, for marginals."""
        cdef Workspace work = Workspace()
        cdef Py_ssize_t first = stretch.start, stop = stretch.stop, s
        cdef Posteriors out
        cdef Rows rows
        with nogil:
            for s in range(first, stop):
                rows = self.sequence(s)
                if rows.count:
                    out = Posteriors(&marginals[self.offsets[s] * self.K], self.K, NULL)
                    check(forward_backward_rows(&potentials.factors, &rows, out, &work.scratch), &work.scratch, s)

    cdef inline Rows sequence(self, Py_ssize_t s) noexcept nogil:
        cdef Rows rows = self.scores.rows()
        rows.data += s * self.scores.view.strides[0] if self.scores.view.ndim == 3 else self.offsets[s] * rows.row_step
        rows.count = self._lengths[s]
        return rows


cdef checked_lengths(lengths, tuple shape):
    """A private int64 copy of `lengths`, which must fit a B whose leading axes are `shape`."""
    padded, room = len(shape) == 2, shape[len(shape) - 1]
    if lengths is None:
        if not padded:
            raise ValueError("lengths is needed to split a B of two axes into sequences; or pad B to (N, T, K)")
        return np.full(shape[0], shape[1], np.int64)
    given = np.asarray(lengths)
    if given.size and given.dtype.kind not in "iu":
        if given.ndim != 1 or not all(type(length) is int for length in lengths):
            raise TypeError(f"lengths must hold integers, not {given.dtype}")
        if max(map(abs, lengths)) > INT64_MAX:
            raise ValueError(f"lengths must be from 0 to the {room} rows of B")
    if given.ndim != 1 or (padded and len(given) != shape[0]):
        wanted = shape[0] if padded else "N"
        raise ValueError(f"lengths must have shape ({wanted},), one for each sequence, not {given.shape}")
    checked = given.astype(np.int64)
    if checked.size and checked.view(np.uint64).max() > room:  # As unsigned, a negative length is huge.
        s = (checked.view(np.uint64) > room).argmax()
        raise ValueError(f"the length of sequence {s} is {given[s]}, but must be from 0 to the {room} rows of B")
    if not padded and checked.sum(dtype=np.float64) != room:
        raise ValueError(f"lengths add up to {checked.sum()}, but B has {room} rows")
    return checked
