"""The n best paths, by the recursive enumeration algorithm of Jiménez and Marzal (1999).

After one forward pass, each (position, label) node lists its paths in order, but only as far as it is asked.
A node's next path extends the best path of a predecessor that it has not extended yet. Only the predecessor
used last can need a new path for that, so each further path costs at most one O(K) choice per position.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memset

from pyseqlab._core._chain cimport Chain, Transitions
from pyseqlab._core._scores cimport BUFFER, Reader, Rows, ScoreArray, read, reader_of, score_at, sequence_of
from pyseqlab._core._simd cimport kernels
from pyseqlab._core._step cimport Step, advance
from pyseqlab._viterbi cimport diagnose
from pyseqlab._core._workspace cimport Workspace, check, reserve, spend

import operator

import numpy as np

from pyseqlab import limits


cdef enum:
    FIRST = 0  # No entry has this index. It stands for a node's first, which may not be made yet.


cdef struct Entry:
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
    cdef Workspace work
    cdef double* deltas
    cdef int32_t* firsts   # The first entry of each node.
    cdef int32_t* path     # The current path,
    cdef int32_t* trail    # and its entry at each position.
    cdef Entry* entries
    cdef int32_t* cursors  # Rows of K: for each predecessor, its entry that a node would extend next.
    cdef Py_ssize_t entry_count, entry_room, cursor_count, cursor_room

    def __cinit__(self, Transitions transitions, ScoreArray scores):
        self.chain, self.B, self.work = &transitions.chain, scores.rows(), Workspace()
        cdef Py_ssize_t T = self.B.count
        self.firsts = <int32_t*>calloc((T + 1) * (self.chain.K + 2), sizeof(int32_t))
        if not self.firsts:
            raise MemoryError()
        self.path = self.firsts + (T + 1) * self.chain.K
        self.trail = self.path + T + 1
        self.entry_count = self.cursor_count = 1
        with nogil:
            if not self.forward():
                check(diagnose(self.chain, &self.B, &self.work.scratch), &self.work.scratch, -1)
            self.trail[T] = self.entry_at(T, 0, FIRST)

    def __dealloc__(self):
        free(self.firsts)
        free(self.entries)
        free(self.cursors)

    cdef bint forward(self) except -1 nogil:
        """Compute every delta. False if B is bad or the best score is not finite."""
        cdef const Chain* chain = self.chain
        cdef Py_ssize_t pitch = chain.pitch, t, j
        cdef double* memory = reserve(&self.work.scratch, BUFFER + (2 * self.B.count + 3) * pitch)
        cdef Reader reader = reader_of(kernels(), &self.B, chain.K, memory)
        cdef Step step = Step(reader.simd, chain, &self.work.scratch, <int32_t*>(memory + BUFFER + pitch))
        cdef double* delta = memory + BUFFER + 3 * pitch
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
                spend(step.scratch, (advance(&step, delta, emissions) + 16) * chain.stride)
                delta += 2 * pitch
        return -INFINITY < reader.simd.max_sum(delta, chain.end, chain.stride) < INFINITY

    cdef tuple best(self, labels):
        """Follow the end's current entry back to position 0."""
        cdef Py_ssize_t T = self.B.count, t
        cdef Entry entry
        for t in range(T - 1, -1, -1):
            entry = self.entries[self.trail[t + 1]]
            self.path[t] = entry.before
            self.trail[t] = self.entry_at(t, entry.before, entry.extends)
        spend(&self.work.scratch, 2000 + 16 * T)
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
            row, self.cursor_count = self.cursor_count, self.cursor_count + 1
            self.cursors = <int32_t*>grown(self.cursors, row, &self.cursor_room, K * sizeof(int32_t))
            memset(self.cursors + row * K, 0, K * sizeof(int32_t))
        if t > 0:
            self.cursors[row * K + self.path[t - 1]] = self.entries[self.trail[t - 1]].next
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
        cdef Entry made = Entry(-INFINITY, 0, FIRST, 0, cursors)
        cdef bint is_end = t == self.B.count
        cdef const double* delta = self.deltas + 2 * (t - 1) * chain.pitch
        cdef int32_t extends
        cdef double score
        cdef Py_ssize_t i
        if t > 0:
            for i in range(chain.K):
                extends = self.cursors[cursors * chain.K + i] if cursors else FIRST
                score = delta[i] if extends == FIRST else self.entries[extends].score
                score += chain.end[i] if is_end else chain.A[i * chain.pitch + j]
                if score > made.score:
                    made.score, made.before, made.extends = score, i, extends
            if not is_end:
                made.score += score_at(&self.B, t, j)
        elif not cursors:
            made.score = self.deltas[j]
        spend(&self.work.scratch, 16 * chain.stride)
        self.entries = <Entry*>grown(self.entries, self.entry_count, &self.entry_room, sizeof(Entry))
        self.entries[self.entry_count] = made
        self.entry_count += 1
        return self.entry_count - 1


cdef void* grown(void* items, Py_ssize_t index, Py_ssize_t* room, size_t size) except NULL nogil:
    """`items`, moved if need be to have room for one at `index`."""
    if index < room[0]:
        return items
    items = realloc(items, 2 * (index + 8) * size)
    if not items:
        with gil:
            raise MemoryError()
    room[0] = 2 * (index + 8)
    return items
