"""Run the kernels on numpy arrays, one sequence or a stretch of a batch at a time, without the GIL."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from pyseqlab._core._chain cimport Transitions
from pyseqlab._core._factors cimport Potentials
from pyseqlab._core._forward cimport Posteriors, Samples, forward_backward_rows, sample_rows
from pyseqlab._core._memory cimport Int64s
from pyseqlab._core._scores cimport Rows, ScoreArray, sequence_of
from pyseqlab._core._scratch cimport OK, OVERFLOWED, Scratch, check
from pyseqlab._core._simd cimport kernels
from pyseqlab._viterbi cimport greedy_rows, viterbi_rows

import numpy as np

from pyseqlab import limits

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


def sample(Potentials potentials not None, B, n, random):
    """n paths of one sequence, drawn with a numpy Generator."""
    cdef ScoreArray scores = sequence_of(B, potentials.factors.chain.K)
    cdef Rows rows = scores.rows()
    cdef Scratch scratch = Scratch()
    if not potentials.factors.E:
        raise ValueError("samples need potentials that hold every pair of labels")
    if n * max(rows.count, 1) > limits.MAX_SAMPLED_LABELS:
        raise ValueError(
            f"{n:,} paths over {rows.count:,} positions are past the limit of "
            f"{limits.MAX_SAMPLED_LABELS:,} labels; draw them in several calls"
        )
    paths, uniforms = empty((n, rows.count), LABEL), random.random((n, rows.count))
    cdef Samples out = Samples(n, <double*>address(uniforms), <int32_t*>address(paths))
    with nogil:
        check(sample_rows(&potentials.factors, &rows, out, scratch), scratch, -1)
    return paths


cdef void* address(array) except? NULL:
    """The data of an array just made. It is quicker to get than a typed memoryview."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


@cython.final
cdef class ScoreBatch:
    """Checked sequences, concatenated or padded. Threads may fill in different stretches of one result.

    Where a mask has holes, the positions that it keeps are copied out and concatenated. `restore` then puts
    each result back in its place.
    """

    cdef ScoreArray scores
    cdef Py_ssize_t K
    cdef readonly tuple shape     # Of the scores as they are held, less their last axis.
    cdef readonly object lengths  # A private copy, so that nothing changes it once it is checked.
    cdef const int64_t* counts    # Its data.
    cdef Int64s offsets           # Where each sequence starts in a result, in positions.
    cdef object mask              # None unless it has holes.

    def __cinit__(self, B, lengths, mask, Py_ssize_t K):
        self.scores, self.K = ScoreArray(B, "B"), K
        if self.scores.array.shape == (0,):
            self.scores = ScoreArray(empty((0, K)), "B")
        shape = self.scores.array.shape
        if len(shape) not in (2, 3) or shape[len(shape) - 1] != K:
            raise ValueError(f"B must have shape (sum(lengths), {K}) or (N, T, {K}) to match A, not {shape}")
        self.shape = shape[:len(shape) - 1]
        if mask is not None and lengths is not None:
            raise TypeError("give lengths or a mask, not both")
        if lengths is not None and len(shape) == 3 and np.ndim(lengths) == 2:
            mask = lengths
        if mask is not None:
            mask = as_mask(mask, self.shape)
            lengths = mask.sum(axis=1)
            if not np.array_equal(mask, np.arange(shape[1]) < lengths[:, None]):
                self.mask, self.scores = mask, ScoreArray(self.scores.array[mask], "B")
                self.shape = (len(self.scores.array),)
        self.lengths = as_lengths(lengths, self.shape)
        self.counts = <int64_t*>address(self.lengths)
        self.find_offsets()

    def new_result(self, tuple tail, dtype, padding):
        """An array with an item of shape `tail` for each position. Only its padding is set."""
        if len(self.shape) == 2 and self.lengths.min(initial=self.shape[1]) < self.shape[1]:
            return np.full(self.shape + tail, padding, dtype)
        return empty(self.shape + tail, dtype)

    def restore(self, result, padding):
        """A filled `new_result` in the shape of the caller's B."""
        if self.mask is None:
            return result
        padded = np.full(self.mask.shape + result.shape[1:], padding, result.dtype)
        padded[self.mask] = result
        return padded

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
                    self.check_sequence(status, scratch, s)
                    scores[s] = scratch.score

    def posteriors(
        self, Potentials potentials not None, stretch, double[::1] log_z, double[::1] marginals,
        bint want_counts, const double[::1] weights,
    ):
        """The same for log Z and, unless they are None, the marginals.

        Returns the sum of the stretch's transition counts, each sequence's times its weight if it has one.
        """
        cdef Scratch scratch = Scratch()
        cdef Py_ssize_t first = stretch.start, stop = stretch.stop, s
        cdef Py_ssize_t stride = potentials.factors.chain.stride, size = self.K * stride
        cdef Posteriors out = Posteriors(NULL, self.K, NULL)
        cdef double[:, ::1] total = np.zeros((self.K if want_counts else 0, stride))
        cdef double[:, ::1] counts = total if weights is None else np.zeros_like(total)
        cdef Rows rows
        cdef int status
        if want_counts:
            out.counts = &counts[0, 0]
        with nogil:
            for s in range(first, stop):
                rows, log_z[s] = self.sequence(s), 0
                if not rows.count:
                    continue
                if marginals is not None:
                    out.marginals = &marginals[self.offsets.data[s] * self.K]
                status = forward_backward_rows(&potentials.factors, &rows, out, scratch)
                self.check_sequence(status, scratch, s)
                log_z[s] = scratch.score
                if want_counts and weights is not None:
                    kernels().add_scaled(&total[0, 0], out.counts, weights[s], size)
                    memset(out.counts, 0, size * sizeof(double))
        return np.asarray(total)[:, :self.K]

    cdef inline int check_sequence(self, int status, Scratch scratch, Py_ssize_t s) except -1 nogil:
        """Raise the error of a status, at a position that counts the holes of a mask too."""
        if status != OK and status != OVERFLOWED and self.mask is not None:
            with gil:
                scratch.position = np.flatnonzero(self.mask[s])[scratch.position]
        return check(status, scratch, s)

    cdef inline Rows sequence(self, Py_ssize_t s) noexcept nogil:
        cdef Rows rows = self.scores.rows()
        if self.scores.view.ndim == 3:
            rows.data += s * self.scores.view.strides[0]
        else:
            rows.data += self.offsets.data[s] * rows.row_bytes
        rows.count = self.counts[s]
        return rows


cdef as_mask(mask, tuple shape):
    """A bool copy of `mask`, for a B whose leading axes are `shape`."""
    if len(shape) != 2:
        raise ValueError("a mask needs a B that is padded to (N, T, K)")
    given = np.asarray(mask)
    if given.shape != shape:
        raise ValueError(f"the mask must have shape {shape}, as B has before its labels, not {given.shape}")
    if given.dtype.kind not in "biuf":
        raise TypeError(f"the mask must hold booleans, or 0 and 1, not {given.dtype}")
    kept = given.astype(bool)
    if given.dtype.kind != "b" and not np.array_equal(kept, given):
        raise ValueError("the mask must hold only booleans, or 0 and 1")
    return kept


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
