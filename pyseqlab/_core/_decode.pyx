"""Run the recursions on numpy arrays, for one sequence, for a batch, and for the n best paths."""

cimport cython
from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, isfinite
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from pyseqlab._core._chain cimport Chain, Transitions
from pyseqlab._core._forward cimport Posteriors, Potentials, Samples, forward_backward_rows, sample_rows
from pyseqlab._core._memory cimport Int32s, Int64s, Structs
from pyseqlab._core._scores cimport (
    ScoreArray,
    ScoreRows,
    Scratch,
    Status,
    check,
    score_at,
    sequence_of,
    spend,
)
from pyseqlab._core._simd cimport kernels
from pyseqlab._viterbi cimport all_deltas, diagnose, greedy_rows, viterbi_rows

import numpy as np

from pyseqlab import limits
from pyseqlab.errors import as_integer


cdef object empty = np.empty
cdef object LABEL = np.dtype(np.int32)


def best_path(Transitions transitions not None, B, *, bint greedy=False):
    """Return the path of one sequence, and its score."""
    cdef ScoreArray scores = sequence_of(B, transitions.chain.K)
    cdef ScoreRows rows = scores.rows()
    cdef Scratch scratch = Scratch.__new__(Scratch)
    path = empty(rows.count, LABEL)
    cdef int32_t* labels = <int32_t*>address(path)
    decode = greedy_rows if greedy else viterbi_rows
    with nogil:
        check(decode(&transitions.chain, &rows, labels, scratch), scratch, -1)
    return path, scratch.score


def posteriors(Potentials potentials not None, B, *, bint want_marginals=False, bint want_counts=False):
    """Return log Z of one sequence, its marginals and its transition counts, each empty unless wanted."""
    cdef Py_ssize_t K = potentials.factors.chain.K
    cdef ScoreArray scores = sequence_of(B, K)
    cdef ScoreRows rows = scores.rows()
    cdef Scratch scratch = Scratch.__new__(Scratch)
    cdef Posteriors out = Posteriors(NULL, K, NULL, NULL)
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
    """Draw n paths of one sequence with a numpy Generator."""
    cdef ScoreArray scores = sequence_of(B, potentials.factors.chain.K)
    cdef ScoreRows rows = scores.rows()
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
    """Return the address of a new array, which is quicker to get than a typed memoryview."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


@cython.final
cdef class ScoreBatch:
    """Checked sequences, concatenated or padded. Threads may fill in different blocks of one result.

    Where a mask has holes, the positions that it keeps are copied out and concatenated. `restore` then puts
    each result back in its place.
    """

    cdef ScoreArray scores
    cdef Py_ssize_t K
    cdef readonly tuple shape     # This is the shape of the scores as they are held, less their last axis.
    cdef readonly object lengths  # This is a private copy, so that nothing changes it once it is checked.
    cdef const int64_t* counts    # It points at the lengths.
    cdef Int64s offsets           # Each sequence starts at this position of a result.
    cdef object mask              # The mask is kept only if it has holes.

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
        """Make an array with an item of shape `tail` for each position. Only its padding is set."""
        if len(self.shape) == 2 and self.lengths.min(initial=self.shape[1]) < self.shape[1]:
            return np.full(self.shape + tail, padding, dtype)
        return empty(self.shape + tail, dtype)

    def restore(self, result, padding):
        """Put a filled `new_result` back into the shape of the caller's B."""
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

    def viterbi(self, Transitions transitions not None, block, int32_t[::1] paths, double[::1] scores):
        """Decode the sequences in the range `block`, into flattened results."""
        cdef Scratch scratch = Scratch()
        cdef Py_ssize_t first = block.start, stop = block.stop, s
        cdef ScoreRows rows
        cdef int status
        with nogil:
            for s in range(first, stop):
                rows, scores[s] = self.sequence(s), 0
                if rows.count:
                    status = viterbi_rows(&transitions.chain, &rows, &paths[self.offsets.data[s]], scratch)
                    self.check_sequence(status, scratch, s)
                    scores[s] = scratch.score

    def posteriors(
        self, Potentials potentials not None, block, double[::1] log_z, double[::1] marginals, *,
        bint want_counts=False, const double[::1] weights=None,
    ):
        """Fill in log Z of the sequences in the range `block`, and their marginals unless those are None.

        It returns the sum of the block's transition counts, each sequence's times its weight if it has one.
        """
        cdef Scratch scratch = Scratch()
        cdef Py_ssize_t first = block.start, stop = block.stop, s
        cdef Py_ssize_t stride = potentials.factors.chain.stride, size = self.K * stride
        cdef Posteriors out = Posteriors(NULL, self.K, NULL, NULL)
        cdef double[:, ::1] total = np.zeros((self.K if want_counts else 0, stride))
        cdef double[:, ::1] counts = total if weights is None else np.zeros_like(total)
        cdef ScoreRows rows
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
        if status != Status.OK and status != Status.OVERFLOWED and self.mask is not None:
            with gil:
                scratch.position = np.flatnonzero(self.mask[s])[scratch.position]
        return check(status, scratch, s)

    cdef inline ScoreRows sequence(self, Py_ssize_t s) noexcept nogil:
        cdef ScoreRows rows = self.scores.rows()
        if self.scores.view.ndim == 3:
            rows.data += s * self.scores.view.strides[0]
        else:
            rows.data += self.offsets.data[s] * rows.row_bytes
        rows.count = self.counts[s]
        return rows


cdef as_mask(mask, tuple shape):
    """Check a mask for a B whose leading axes are `shape`, and copy it as bool."""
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
    """Check the lengths for a B whose leading axes are `shape`, and copy them as int64."""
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


# The n best paths, by the recursive enumeration algorithm of Jiménez and Marzal (1999).
#
# After one forward pass, each (position, label) node lists its paths in order, as far as it is asked.
# A node's next path extends the best path of a predecessor that it has not extended yet. Only the predecessor
# used last can need a new path for that, so each further path costs at most one O(K) choice per position.

cdef enum:
    FIRST = 0  # No entry has this index. It stands for a node's first, which may not be made yet.


cdef struct Candidate:
    # An entry is one path to a node. A score of -inf ends the list of the node.
    double score
    int32_t before   # The path has this label at the position before.
    int32_t extends  # It extends this entry of that node.
    int32_t next     # This is the node's next best entry, once it is made.
    int32_t cursors  # The node has this row of cursors, once it has a second entry.


def nbest(Transitions transitions not None, B, n, labels=None):
    """List up to n pairs of a path and its score, best first. Given `labels`, a path is a list of them."""
    cdef ScoreArray scores = sequence_of(B, transitions.chain.K)
    T, K = len(scores.array), transitions.chain.K
    n = as_integer(n, "n", least=1)
    if T == 0:
        return [(np.empty(0, np.int32) if labels is None else [], 0.0)]
    # A path's array costs as much as some 10 positions before it holds any.
    if max(T * transitions.chain.pitch, (T + 10) * min(n, K ** min(T, 64))) > limits.MAX_NBEST_CELLS:
        raise ValueError(
            f"{n:,} paths over {T:,} positions and {K:,} labels are past the limit of "
            f"{limits.MAX_NBEST_CELLS:,} cells; ask for fewer, or split the sequence"
        )
    cdef Lattice lattice = Lattice(transitions, scores)
    found = [lattice.best(labels)]
    while len(found) < n and lattice.move_on():
        found.append(lattice.best(labels))
    return found


@cython.final
@cython.internal
cdef class Lattice:
    """The paths listed so far. One more node, label 0 at position T, stands for the end."""

    cdef const Chain* chain
    cdef ScoreRows B
    cdef Scratch scratch
    cdef const double* deltas
    cdef int32_t* firsts   # Each node has its first entry here.
    cdef int32_t* path     # These are the labels of the current path.
    cdef int32_t* trail    # These are its entries, one for each position.
    cdef Structs entry_buffer
    cdef Candidate* entries    # It points into the buffer above.
    cdef Int32s cursors    # A row has, for each predecessor, the entry that a node would extend next.

    def __cinit__(self, Transitions transitions, ScoreArray scores):
        self.chain, self.B, self.scratch = &transitions.chain, scores.rows(), Scratch()
        cdef Py_ssize_t T = self.B.count
        with nogil:
            self.deltas = all_deltas(self.chain, &self.B, self.scratch)
            if not self.deltas or not isfinite(self.best_score()):
                check(diagnose(self.chain, &self.B, self.scratch), self.scratch, -1)
        self.firsts = self.scratch.int32s((T + 1) * self.chain.K)
        memset(self.firsts, 0, (T + 1) * self.chain.K * sizeof(int32_t))
        self.path, self.trail = self.scratch.int32s(T + 1), self.scratch.int32s(T + 1)
        self.path[T] = 0
        # Neither entry 0 nor row 0 of the cursors is used, so that 0 can mean none.
        self.entry_buffer, self.cursors = Structs(sizeof(Candidate)), Int32s()
        self.entry_buffer.extend(1)
        self.cursors.extend(self.chain.K)
        self.trail[T] = self.entry_at(T, 0, FIRST)

    cdef double best_score(self) noexcept nogil:
        cdef const double* last = self.deltas + 2 * (self.B.count - 1) * self.chain.pitch
        return kernels().max_sum(last, self.chain.end, self.chain.stride)

    cdef tuple best(self, labels):
        """Follow the end's current entry back to position 0."""
        cdef Py_ssize_t T = self.B.count, t
        cdef Candidate entry
        for t in range(T - 1, -1, -1):
            entry = self.entries[self.trail[t + 1]]
            self.path[t] = entry.before
            self.trail[t] = self.entry_at(t, entry.before, entry.extends)
        spend(&self.scratch.effort, 2000 + 16 * T)
        if labels is None:
            path = np.frombuffer(<bytearray>(<char*>self.path)[:T * sizeof(int32_t)], np.int32)
        else:
            path = [labels[self.path[t]] for t in range(T)]
        return path, self.entries[self.trail[T]].score

    cdef bint move_on(self) except -1:
        """Make the end's next entry the current one. Return false if no path is left."""
        cdef Py_ssize_t T = self.B.count, first = T, t
        cdef int32_t made = 0
        while first > 0 and not self.entries[self.trail[first - 1]].next:
            first -= 1
        for t in range(first, T + 1):
            made = self.make_entry(t, self.path[t], self.move_cursor(t))
            self.entries[self.trail[t]].next = made
        self.trail[T] = made
        return self.entries[made].score > -INFINITY

    cdef int32_t move_cursor(self, Py_ssize_t t) except -1 nogil:
        """Note that the current path's node at t has used its predecessor's entry, and return its cursors."""
        cdef Py_ssize_t K = self.chain.K, row = self.entries[self.trail[t]].cursors
        if not row:
            row = self.cursors.size // K
            memset(self.cursors.extend(K), 0, K * sizeof(int32_t))
        if t > 0:
            self.cursors.data[row * K + self.path[t - 1]] = self.entries[self.trail[t - 1]].next
        return row

    cdef int32_t entry_at(self, Py_ssize_t t, Py_ssize_t j, int32_t entry) except -1 nogil:
        if entry != FIRST:
            return entry
        if not self.firsts[t * self.chain.K + j]:
            self.firsts[t * self.chain.K + j] = self.make_entry(t, j, 0)
        return self.firsts[t * self.chain.K + j]

    cdef int32_t make_entry(self, Py_ssize_t t, Py_ssize_t j, int32_t cursors) except -1 nogil:
        """Add the best path to node (t, j) that its cursors have not passed. Ties go to the lowest label."""
        cdef const Chain* chain = self.chain
        cdef Candidate made = Candidate(-INFINITY, 0, FIRST, 0, cursors)
        cdef bint is_end = t == self.B.count
        cdef const double* delta = self.deltas + 2 * (t - 1) * chain.pitch
        cdef int32_t extends
        cdef double score
        cdef Py_ssize_t i
        if t > 0:
            for i in range(chain.K):
                extends = self.cursors.data[cursors * chain.K + i] if cursors else FIRST
                score = delta[i] if extends == FIRST else self.entries[extends].score
                score += chain.end[i] if is_end else chain.A[i * chain.pitch + j]
                if score > made.score:
                    made.score, made.before, made.extends = score, i, extends
            if not is_end:
                made.score += score_at(&self.B, t, j)
        elif not cursors:
            made.score = self.deltas[j]
        spend(&self.scratch.effort, 16 * chain.stride)
        (<Candidate*>self.entry_buffer.extend(1))[0] = made
        self.entries = <Candidate*>self.entry_buffer.data
        return self.entry_buffer.size - 1
