"""The structured perceptron's training loop: a whole pass in one call."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.stdlib cimport free

from pyseqlab._chain cimport Chain, Transitions, add_transition, refresh_bounds
from pyseqlab._simd cimport Kernels, kernels, prefetch
from pyseqlab._viterbi cimport greedy, viterbi
from pyseqlab._workspace cimport Workspace, check, spend
from pyseqlab.features._batch cimport FeatureBatch, sentence_length, sentence_start
from pyseqlab.features._buffer cimport Buffer, reserve
from pyseqlab.features._strings cimport mix
from pyseqlab.models._averaged cimport DENSE, AveragedTable, Entry, Row, add_weight
from pyseqlab.models._labeller cimport aligned
from pyseqlab.models._linear cimport Parts

import numpy as np


cdef struct Example:            # one sentence, less the features that were dropped
    Py_ssize_t T
    const int32_t* gold         # -1 for a label that the model does not have
    int64_t* ends               # token t has the features ends[t] to ends[t + 1]
    int32_t* ids
    double* values              # or NULL where all are 1


@cython.final
cdef class Trainer:
    """Trains `table` and the transitions on a batch, whose feature ids and `gold` labels must fit them.

    While training, `margin` is taken from the score of each gold label, and `lure` is added to that of the
    label `outside` where it is wrong. Each feature of each token is left out with probability `dropout`.
    With `favour_late`, an example counts in the average in proportion to its number. `examples` have been
    seen before. For documents, which are sentences of one token, `transitions` is None.
    """

    cdef FeatureBatch batch
    cdef const int32_t[::1] gold
    cdef AveragedTable table
    cdef Parts parts
    cdef Transitions transitions
    cdef double[:, ::1] transition_totals
    cdef Py_ssize_t outside
    cdef double margin, lure, step
    cdef uint64_t keep_below, random_state
    cdef bint use_greedy, favour_late
    cdef readonly int64_t examples
    cdef readonly double clock  # the weight in the average of all examples so far
    cdef Workspace workspace
    cdef const Kernels* simd
    cdef Buffer example_memory, row_memory, score_memory

    def __cinit__(
        self, FeatureBatch batch not None, gold, AveragedTable table not None, Parts parts not None,
        transitions, *, margin, dropout, seed, favour_late,
        lure=0, outside=0, step=1, use_greedy=False, examples=0,
    ):
        self.batch, self.gold, self.table, self.parts = batch, gold, table, parts
        if transitions is not None:
            self.transitions = Transitions(transitions, mutable=True)
            self.transition_totals = np.zeros_like(transitions)
        self.margin, self.lure, self.outside, self.step = margin, lure, outside, step
        self.keep_below, self.random_state = max(1, round(256 * (1 - dropout))), seed
        self.use_greedy, self.favour_late = use_greedy, favour_late
        self.count(examples)
        self.workspace = Workspace()

    def __dealloc__(self):
        free(self.example_memory.data)
        free(self.row_memory.data)
        free(self.score_memory.data)

    def export_transitions(self, double clock):
        """The transitions: averaged, unless `clock` is inf."""
        cdef const Chain* chain = &self.transitions.chain
        current = np.asarray(<double[:chain.K, :chain.pitch]>chain.A)[:, :chain.K]
        return current - np.asarray(self.transition_totals) / clock

    def run(self, const int64_t[::1] order not None):
        """Train on the sentences in this order. Returns how many tokens needed no update."""
        cdef Py_ssize_t i, correct = 0, since_refresh = 0
        self.simd = kernels()
        with nogil:
            for i in range(order.shape[0]):
                if i + 1 < order.shape[0]:
                    self.fetch(order[i + 1])
                if sentence_length(self.batch, order[i]):
                    correct += self.learn(order[i])
                self.count(self.examples + 1)
                since_refresh += sentence_length(self.batch, order[i])
                if since_refresh > 4 * self.parts.n_labels and self.transitions is not None:
                    refresh_bounds(&self.transitions.chain)
                    since_refresh = 0
        return correct

    cdef inline void fetch(self, Py_ssize_t sentence) noexcept nogil:
        """Start reading the next sentence, which shuffling has put far away."""
        cdef Py_ssize_t i, first = sentence_start(self.batch, sentence)
        cdef const int64_t* ends = <int64_t*>self.batch.ends.data + first
        prefetch(&self.gold[0] + first)
        for i in range(ends[0], min(ends[0] + 256, ends[sentence_length(self.batch, sentence)]), 16):
            prefetch(<int32_t*>self.batch.ids.data + i)

    cdef inline void count(self, int64_t examples) noexcept nogil:
        self.examples = examples
        self.clock = <double>examples * (examples if self.favour_late else 1)

    cdef Py_ssize_t learn(self, Py_ssize_t sentence) except -1 nogil:
        cdef Example example
        self.draw(sentence, &example)
        cdef Py_ssize_t t, T = example.T, width = self.table.width, correct = 0
        cdef const int32_t* gold = example.gold
        cdef double* B = aligned(&self.score_memory, T * (width + 1))
        cdef int32_t* path = <int32_t*>(B + T * width)
        cdef int status
        self.score(&example, B)
        for t in range(T):
            if gold[t] >= 0:
                B[t * width + gold[t]] -= self.margin
            if gold[t] != self.outside:
                B[t * width + self.outside] += self.lure
        if self.transitions is None:
            path[0] = self.simd.argmax(B, self.parts.n_labels)
        else:
            status = (greedy if self.use_greedy else viterbi)(
                &self.transitions.chain, B, width, T, path, &self.workspace.scratch
            )
            check(status, &self.workspace.scratch, sentence)
        for t in range(T):
            if path[t] == gold[t]:
                correct += 1
            else:
                self.reward(&example, t, gold[t], path[t], self.step)
                self.reward(&example, t, path[t], gold[t], -self.step)
            if t and (path[t] != gold[t] or path[t - 1] != gold[t - 1]):
                self.reward_transition(gold[t - 1], gold[t], self.step)
                self.reward_transition(path[t - 1], path[t], -self.step)
        spend(&self.workspace.scratch, 16 * example.ends[T] * width)
        return correct

    cdef int draw(self, Py_ssize_t sentence, Example* example) except -1 nogil:
        """Copy the features that escape dropout, and start fetching their rows."""
        cdef Py_ssize_t t, i, n = 0, T = sentence_length(self.batch, sentence)
        cdef Py_ssize_t first = sentence_start(self.batch, sentence)
        cdef const int64_t* ends = <int64_t*>self.batch.ends.data + first
        cdef const int32_t* ids = <int32_t*>self.batch.ids.data
        cdef const double* values = <double*>self.batch.values.data if self.batch.values.size else NULL
        cdef Py_ssize_t most = ends[T] - ends[0]
        cdef uint64_t dice = 0, state = self.random_state, keep_below = self.keep_below
        cdef const Row* rows = self.table.rows
        cdef int64_t* kept_ends = <int64_t*>reserve(&self.example_memory, 8 * (T + 1) + 12 * most)
        cdef double* kept_values = <double*>(kept_ends + T + 1)
        cdef int32_t* kept_ids = <int32_t*>(kept_values + most)
        kept_ends[0] = 0
        for t in range(T):
            for i in range(ends[t], ends[t + 1]):
                if (i - ends[0]) & 7 == 0:
                    state += 0x9E3779B97F4A7C15ULL
                    dice = mix(mix(state))
                prefetch(rows + ids[i])
                kept_ids[n] = ids[i]
                if values:
                    kept_values[n] = values[i]
                n += dice & 0xFF < keep_below
                dice >>= 8
            kept_ends[t + 1] = n
        self.random_state = state
        example.T, example.gold, example.ends, example.ids = T, &self.gold[first], kept_ends, kept_ids
        example.values = kept_values if values else NULL
        return 0

    cdef int score(self, const Example* example, double* B) except -1 nogil:
        """Fill B. Sorting the rows into dense and sparse first, without a branch, lets them arrive."""
        cdef Py_ssize_t t, i, j, T = example.T, width = self.table.width, most = example.ends[T]
        cdef Py_ssize_t n_dense = 0, n_sparse = 0
        cdef const double** dense = <const double**>reserve(&self.row_memory, 8 * (T + 1 + 4 * most))
        cdef double* scales = <double*>(dense + most)
        cdef int64_t* sparse = <int64_t*>(scales + most)      # pairs: index of the feature, its token
        cdef int64_t* dense_ends = sparse + 2 * most
        cdef const Row* rows = self.table.rows
        cdef const Row* row
        cdef const Entry* entries
        cdef double* out
        cdef double value
        dense_ends[0] = 0
        for t in range(T):
            for i in range(example.ends[t], example.ends[t + 1]):
                row = rows + example.ids[i]
                prefetch(row.data if row.count else <void*>row)  # Fetching NULL would walk the page tables.
                dense[n_dense] = <double*>row.data
                if example.values:
                    scales[n_dense] = example.values[i]
                sparse[2 * n_sparse], sparse[2 * n_sparse + 1] = i, t
                n_dense += row.count == DENSE
                n_sparse += row.count > 0
            dense_ends[t + 1] = n_dense
        for t in range(T):
            i, n_dense = dense_ends[t], dense_ends[t + 1] - dense_ends[t]
            if example.values:
                self.simd.sum_scaled_rows(B + t * width, dense + i, scales + i, n_dense, width)
            else:
                self.simd.sum_rows(B + t * width, dense + i, n_dense, width)
        for i in range(n_sparse):
            row, out = rows + example.ids[sparse[2 * i]], B + sparse[2 * i + 1] * width
            value = example.values[sparse[2 * i]] if example.values else 1
            entries = <Entry*>row.data
            for j in range(row.count):
                out[entries[j].column] += value * entries[j].weight
        self.parts.spread(B, width, T)
        return 0

    cdef int reward(
        self, const Example* example, Py_ssize_t t, int32_t label, int32_t rival, double step
    ) except -1 nogil:
        """Move a token's features towards a label, and towards those of its parts that the rival lacks."""
        cdef Py_ssize_t i, j
        if label < 0:
            return 0
        self.reward_column(example, t, label, step)
        for i in range(self.parts.starts[label], self.parts.starts[label + 1]):
            for j in range(self.parts.starts[max(rival, 0)], self.parts.starts[rival + 1]):
                if self.parts.columns[j] == self.parts.columns[i]:
                    break
            else:
                self.reward_column(example, t, self.parts.columns[i], step)
        return 0

    cdef inline int reward_column(
        self, const Example* example, Py_ssize_t t, int32_t column, double step
    ) except -1 nogil:
        cdef Py_ssize_t i
        cdef double change, before = self.clock
        for i in range(example.ends[t], example.ends[t + 1]):
            change = step * example.values[i] if example.values else step
            add_weight(self.table, example.ids[i], column, change, before)
        return 0

    cdef inline void reward_transition(self, int32_t previous, int32_t label, double step) noexcept nogil:
        if previous >= 0 and label >= 0:
            add_transition(&self.transitions.chain, previous, label, step)
            self.transition_totals[previous, label] += self.clock * step
