"""Run the kernels on numpy arrays, one sequence or a stretch of a batch at a time, without the GIL."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t

from pyseqlab._core._chain cimport Transitions
from pyseqlab._core._forward cimport Posteriors, Potentials, forward_backward_rows
from pyseqlab._core._memory cimport Int64s
from pyseqlab._core._scores cimport Rows, ScoreArray, sequence_of
from pyseqlab._viterbi cimport greedy_rows, viterbi_rows
from pyseqlab._core._scratch cimport Scratch, check

import numpy as np

cdef object empty = np.empty
cdef object LABEL = np.dtype(np.int32)


def best_path(Transitions transitions not None, B, bint greedy):
    """The path of one sequence and its score."""
    cdef ScoreArray scores = sequence_of(B, transitions.chain.K)
    cdef Rows rows = scores.rows()
    cdef Scratch scratch = Scratch.__new__(Scratch)
    path = empty(rows.count, LABEL)
    cdef int32_t* labels = <int32_t*>address(path)
    with nogil:
        if greedy:
            check(greedy_rows(&transitions.chain, &rows, labels, scratch), scratch, -1)
        else:
            check(viterbi_rows(&transitions.chain, &rows, labels, scratch), scratch, -1)
    return path, scratch.score


def posteriors(Potentials potentials not None, B, bint want_marginals, bint want_counts):
    """log Z of one sequence, its marginals and its expected transition counts, each empty if not wanted."""
    cdef Py_ssize_t K = potentials.factors.chain.K
    cdef ScoreArray scores = sequence_of(B, K)
    cdef Rows rows = scores.rows()
    cdef Scratch scratch = Scratch.__new__(Scratch)
    cdef Posteriors out = Posteriors(NULL, K, NULL)
    marginals = empty((rows.count if want_marginals else 0, K))
    counts = np.zeros((K if want_counts else 0, potentials.factors.chain.stride))
    if want_marginals:
        out.marginals = <double*>address(marginals)
    if want_counts:
        out.counts = <double*>address(counts)
    with nogil:
        check(forward_backward_rows(&potentials.factors, &rows, out, scratch), scratch, -1)
    return scratch.score, marginals, counts


cdef void* address(array) except? NULL:
    """The data of an array just made. It is quicker to get than a typed memoryview."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


@cython.final
cdef class ScoreBatch:
    """Checked sequences, concatenated or padded. Threads may fill in different stretches of one result."""

    cdef ScoreArray scores
    cdef Py_ssize_t K
    cdef readonly tuple shape     # Of B, less its last axis.
    cdef readonly object lengths  # A private copy, so that nothing changes it once it is checked.
    cdef const int64_t* counts    # Its data.
    cdef Int64s offsets           # Where each sequence starts in a result, in positions.

    def __cinit__(self, B, lengths, Py_ssize_t K):
        self.scores, self.K = ScoreArray(B, "B"), K
        if self.scores.array.shape == (0,):
            self.scores = ScoreArray(empty((0, K)), "B")
        shape = self.scores.array.shape
        if len(shape) not in (2, 3) or shape[len(shape) - 1] != K:
            raise ValueError(f"B must have shape (sum(lengths), {K}) or (N, T, {K}) to match A, not {shape}")
        self.shape = shape[:len(shape) - 1]
        self.lengths = as_lengths(lengths, self.shape)
        self.counts = <int64_t*>address(self.lengths)
        self.find_offsets()

    cdef int find_offsets(self) except -1:
        cdef bint padded = self.scores.view.ndim == 3
        cdef Py_ssize_t room = self.scores.rows().count, offset = 0, s
        self.offsets = Int64s()
        for s in range(len(self.lengths)):
            if not 0 <= self.counts[s] <= room:
                raise ValueError(f"the length of sequence {s} is {self.counts[s]}, but must be 0 to {room}")
            self.offsets.append(offset)
            offset += room if padded else self.counts[s]
            if not padded and offset > room:
                break
        if not padded and offset != room:
            raise ValueError(f"lengths add up to {sum(self.lengths.tolist())}, but B has {room} rows")
        return 0

    def viterbi(self, Transitions transitions not None, stretch, int32_t[::1] paths, double[::1] scores):
        """Decode the sequences in the range `stretch`, into flattened results."""
        cdef Scratch scratch = Scratch()
        cdef Py_ssize_t first = stretch.start, stop = stretch.stop, s
        cdef Rows rows
        cdef int status
        with nogil:
            for s in range(first, stop):
                rows, scores[s] = self.sequence(s), 0
                if rows.count:
                    status = viterbi_rows(&transitions.chain, &rows, &paths[self.offsets.data[s]], scratch)
                    check(status, scratch, s)
                    scores[s] = scratch.score

    def marginals(self, Potentials potentials not None, stretch, double[::1] marginals):
        """The same, for marginals."""
        cdef Scratch scratch = Scratch()
        cdef Py_ssize_t first = stretch.start, stop = stretch.stop, s
        cdef Posteriors out
        cdef Rows rows
        cdef int status
        with nogil:
            for s in range(first, stop):
                rows = self.sequence(s)
                if rows.count:
                    out = Posteriors(&marginals[self.offsets.data[s] * self.K], self.K, NULL)
                    status = forward_backward_rows(&potentials.factors, &rows, out, scratch)
                    check(status, scratch, s)

    cdef inline Rows sequence(self, Py_ssize_t s) noexcept nogil:
        cdef Rows rows = self.scores.rows()
        if self.scores.view.ndim == 3:
            rows.data += s * self.scores.view.strides[0]
        else:
            rows.data += self.offsets.data[s] * rows.row_bytes
        rows.count = self.counts[s]
        return rows


cdef as_lengths(lengths, tuple shape):
    """An int64 copy of `lengths`, for a B whose leading axes are `shape`."""
    padded = len(shape) == 2
    if lengths is None:
        if not padded:
            raise ValueError("lengths is needed to split a B of two axes into sequences; or pad to (N, T, K)")
        return np.full(shape[0], shape[1], np.int64)
    given = np.asarray(lengths)
    if given.size and given.dtype.kind not in "iu":
        if given.ndim != 1 or not all(type(length) is int for length in lengths):
            raise TypeError(f"lengths must hold integers, not {given.dtype}")
        if any(length.bit_length() > 63 for length in lengths):
            raise ValueError("lengths holds a number far past the size of B")
    if given.ndim != 1 or (padded and len(given) != shape[0]):
        wanted = shape[0] if padded else "N"
        raise ValueError(f"lengths must have shape ({wanted},), one for each sequence, not {given.shape}")
    return given.astype(np.int64)
