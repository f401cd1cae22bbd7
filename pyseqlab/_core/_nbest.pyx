"""The n best paths, by the recursive enumeration algorithm of Jiménez and Marzal (1999).

After one forward pass, each (position, label) node lists its paths in order, but only as far as it is asked.
A node's next path extends the best path of a predecessor that it has not extended yet. Only the predecessor
used last can need a new path for that, so each further path costs at most one O(K) choice per position.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memset

from pyseqlab._core._chain cimport Chain, Transitions
from pyseqlab._core._memory cimport Int32s, Structs
from pyseqlab._core._scores cimport (
    CHUNK_CELLS,
    Reader,
    Rows,
    ScoreArray,
    read,
    reader_of,
    score_at,
    sequence_of,
)
from pyseqlab._core._simd cimport kernels
from pyseqlab._core._step cimport Step, advance, first_delta, table_size
from pyseqlab._viterbi cimport diagnose
from pyseqlab._core._scratch cimport Scratch, check, spend

import operator

import numpy as np

from pyseqlab import limits


cdef enum:
    FIRST = 0  # No entry has this index. It stands for a node's first, which may not be made yet.


cdef struct Candidate:
    # One path to a node. A score of -inf ends the node's list.
    double score
    int32_t before   # The label at the position before,
    int32_t extends  # and the entry there.
    int32_t next     # The node's next best entry, once it is made.
    int32_t cursors  # Which row of cursors the node has, once it has a second entry.


def nbest(Transitions transitions not None, B, n, labels=None):
    """Up to n pairs of a path and its score, best first. Given `labels`, a path is a list of them."""
    cdef ScoreArray scores = sequence_of(B, transitions.chain.K)
    T, K = len(scores.array), transitions.chain.K
    try:
        n = operator.index(n)
    except TypeError:
        raise TypeError(f"n must be an integer, not {type(n).__name__}") from None
    if n < 1:
        raise ValueError(f"n must be at least 1, not {n}")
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
    cdef Rows B
    cdef Scratch scratch
    cdef double* deltas
    cdef int32_t* firsts   # The first entry of each node.
    cdef int32_t* path     # The current path,
    cdef int32_t* trail    # and its entry at each position.
    cdef Structs entry_buffer
    cdef Candidate* entries    # Its data.
    cdef Int32s cursors    # Rows of K: for each predecessor, its entry that a node would extend next.

    def __cinit__(self, Transitions transitions, ScoreArray scores):
        self.chain, self.B, self.scratch = &transitions.chain, scores.rows(), Scratch()
        cdef Py_ssize_t T = self.B.count
        self.firsts = self.scratch.int32s((T + 1) * self.chain.K)
        memset(self.firsts, 0, (T + 1) * self.chain.K * sizeof(int32_t))
        self.path, self.trail = self.scratch.int32s(T + 1), self.scratch.int32s(T + 1)
        self.path[T] = 0
        # Neither entry 0 nor row 0 of the cursors is used, so that 0 can mean none.
        self.entry_buffer, self.cursors = Structs(sizeof(Candidate)), Int32s()
        self.entry_buffer.extend(1)
        self.cursors.extend(self.chain.K)
        with nogil:
            if not self.forward():
                check(diagnose(self.chain, &self.B, self.scratch), self.scratch, -1)
            self.trail[T] = self.entry_at(T, 0, FIRST)

    cdef bint forward(self) except -1 nogil:
        """Compute every delta. False if B is bad or the best score is not finite."""
        cdef const Chain* chain = self.chain
        cdef Py_ssize_t pitch = chain.pitch, t, j
        cdef double* chunk = self.scratch.doubles(CHUNK_CELLS + chain.K)
        cdef Reader reader = reader_of(kernels(), &self.B, chain.K, chunk)
        cdef Step step = Step(reader.simd, chain, &self.scratch.pause, self.scratch.int32s(chain.stride))
        cdef double* delta = first_delta(self.scratch.doubles(table_size(chain, self.B.count)), chain)
        cdef const double* emissions
        self.deltas = delta
        for t in range(self.B.count):
            emissions = read(&reader, t, 1)
            if not emissions:
                return False
            if t == 0:
                for j in range(chain.stride):
                    delta[j] = chain.start[j] + emissions[j]
            else:
                spend(&self.scratch.effort, (advance(&step, delta, emissions) + 16) * chain.stride)
                delta += 2 * pitch
        return -INFINITY < reader.simd.max_sum(delta, chain.end, chain.stride) < INFINITY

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
        """Make the end's next entry the current one. False if no path is left."""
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
        """The best path to node (t, j) that its cursors have not passed. Ties go to the lowest label."""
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
