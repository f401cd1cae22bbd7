"""The structured perceptron's training loop: a whole pass in one call."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from pyseqlab._core._chain cimport Chain, Transitions, add_transition, refresh_bounds
from pyseqlab._core._memory cimport Pool
from pyseqlab._core._simd cimport Kernels, kernels, prefetch
from pyseqlab._viterbi cimport greedy, viterbi
from pyseqlab._core._scratch cimport Scratch, check, spend
from pyseqlab.features._batch cimport FeatureBatch, sentence_length, sentence_start
from pyseqlab.text._strings cimport mix
from pyseqlab.models.linear._averaged cimport DENSE, TOTAL, AveragedTable, Entry, add_weight, row_at
from pyseqlab.models.linear._feature_scorer cimport Parts

import numpy as np


cdef struct Token:              # its features, less those that were dropped
    Py_ssize_t count, n_dense, n_sparse
    int32_t* ids
    double* values              # or NULL where all are 1
    const double** dense        # the rows that are dense
    double* scales              # and their features' values
    int32_t* sparse             # where in `ids` the features with sparse rows are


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
    cdef Scratch scratch
    cdef const Kernels* simd
    cdef Pool sentence_pool     # for the sentence being learnt from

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
        self.scratch = Scratch()
        self.sentence_pool = Pool()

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
                if i + 2 < order.shape[0]:
                    self.fetch(order[i + 1], order[i + 2])
                if sentence_length(self.batch, order[i]):
                    correct += self.learn(order[i])
                self.count(self.examples + 1)
                since_refresh += sentence_length(self.batch, order[i])
                if since_refresh > 4 * self.parts.n_labels and self.transitions is not None:
                    refresh_bounds(&self.transitions.chain)
                    since_refresh = 0
        return correct

    cdef inline void fetch(self, Py_ssize_t sentence, Py_ssize_t following) noexcept nogil:
        """Start reading the next two sentences, which shuffling has put far away."""
        cdef const int64_t* ends = self.batch.ends.data
        cdef const int32_t* ids = self.batch.ids.data + ends[sentence_start(self.batch, sentence)]
        cdef Py_ssize_t i, first = sentence_start(self.batch, following)
        prefetch(&self.gold[0] + first)
        prefetch(ends + first)
        prefetch(ends + first + 8)
        for i in range(0, 128, 16):
            prefetch(ids + i)

    cdef inline void count(self, int64_t examples) noexcept nogil:
        self.examples = examples
        self.clock = <double>examples * (examples if self.favour_late else 1)

    cdef Py_ssize_t learn(self, Py_ssize_t sentence) except -1 nogil:
        cdef Py_ssize_t t, T = sentence_length(self.batch, sentence), width = self.table.width, correct = 0
        cdef Py_ssize_t first = sentence_start(self.batch, sentence)
        cdef const int64_t* ends = self.batch.ends.data + first
        cdef const int32_t* gold = &self.gold[first]    # -1 for a label that the model does not have
        self.sentence_pool.recycle()
        cdef double* B = self.sentence_pool.doubles(T * width)
        cdef int32_t* path = self.sentence_pool.int32s(T)
        cdef int status
        cdef const Token* tokens = self.score(ends, T, B)
        for t in range(T):
            if gold[t] >= 0:
                B[t * width + gold[t]] -= self.margin
            if gold[t] != self.outside:
                B[t * width + self.outside] += self.lure
        if self.transitions is None:
            path[0] = self.simd.argmax(B, self.parts.n_labels)
        else:
            status = (greedy if self.use_greedy else viterbi)(
                &self.transitions.chain, B, width, T, path, self.scratch
            )
            check(status, self.scratch, sentence)
        for t in range(T):
            if path[t] != gold[t]:
                self.fetch_totals(tokens + t, gold[t], path[t])
        for t in range(T):
            if path[t] == gold[t]:
                correct += 1
            else:
                self.reward(tokens + t, gold[t], path[t], self.step)
                self.reward(tokens + t, path[t], gold[t], -self.step)
            if t and (path[t] != gold[t] or path[t - 1] != gold[t - 1]):
                self.reward_transition(gold[t - 1], gold[t], self.step)
                self.reward_transition(path[t - 1], path[t], -self.step)
        spend(&self.scratch.effort, 16 * (ends[T] - ends[0]) * width)
        return correct

    cdef Token* score(self, const int64_t* ends, Py_ssize_t T, double* B) except NULL nogil:
        """Fill B. Each stage starts fetching for the next, which runs a token behind while that arrives."""
        cdef Py_ssize_t t, i, n = ends[T] - ends[0]
        cdef Token* tokens = <Token*>self.sentence_pool.take(T, sizeof(Token))
        cdef int32_t* ids = self.sentence_pool.int32s(n)
        cdef int32_t* sparse = self.sentence_pool.int32s(n)
        cdef const double** dense = <const double**>self.sentence_pool.take(n, sizeof(double*))
        cdef double* scales = self.sentence_pool.doubles(n)
        cdef double* values = self.sentence_pool.doubles(n)
        # A random byte for each feature, drawn eight at a time.
        cdef uint64_t* dice = <uint64_t*>self.sentence_pool.take((n + 7) // 8, sizeof(uint64_t))
        for i in range((n + 7) // 8):
            self.random_state += 0x9E3779B97F4A7C15ULL
            dice[i] = mix(mix(self.random_state))
        for t in range(T + 2):
            if t < T:
                i = ends[t] - ends[0]
                tokens[t].ids, tokens[t].sparse = ids + i, sparse + i
                tokens[t].dense, tokens[t].scales = dense + i, scales + i
                tokens[t].values = values + i if self.batch.values.size else NULL
                self.draw(tokens + t, ends[t], ends[t + 1] - ends[t], <uint8_t*>dice + i)
            if 1 <= t <= T:
                self.find_rows(tokens + t - 1)
            if t >= 2:
                self.add_rows(tokens + t - 2, B + (t - 2) * self.table.width)
        self.parts.spread(B, self.table.width, T, self.scratch)
        return tokens

    cdef inline void draw(
        self, Token* token, Py_ssize_t first, Py_ssize_t count, const uint8_t* dice
    ) noexcept nogil:
        """Copy those of the batch's features that escape dropout."""
        cdef const int32_t* ids = self.batch.ids.data + first
        cdef const uint32_t* handles = &self.table.handles[0]
        cdef Py_ssize_t i, n = 0
        for i in range(128, 192, 16):
            prefetch(ids + i)
        for i in range(count):
            prefetch(handles + ids[i])
            token.ids[n] = ids[i]
            if token.values:
                token.values[n] = self.batch.values.data[first + i]
            n += dice[i] < self.keep_below
        token.count = n

    cdef inline void find_rows(self, Token* token) noexcept nogil:
        """Sort the features' rows into dense and sparse, without a branch."""
        cdef const uint32_t* handles = &self.table.handles[0]
        cdef const size_t* origins = &self.table.origins[0]
        cdef Py_ssize_t i, n_dense = 0, n_sparse = 0
        cdef size_t handle, dense
        cdef const double* row
        for i in range(token.count):
            handle = handles[token.ids[i]]
            row, dense = row_at(origins, handle), handle & DENSE
            prefetch(row)
            prefetch(row + 8 * dense)
            prefetch(row + 16 * dense)
            token.dense[n_dense], token.sparse[n_sparse] = row, i
            if token.values:
                token.scales[n_dense] = token.values[i]
            n_dense += dense
            n_sparse += (handle != 0) - dense
        token.n_dense, token.n_sparse = n_dense, n_sparse

    cdef inline void add_rows(self, const Token* token, double* out) noexcept nogil:
        cdef const Entry* entries
        cdef Py_ssize_t i, j
        cdef double value
        if token.values:
            self.simd.sum_scaled_rows(out, token.dense, token.scales, token.n_dense, self.table.width)
        else:
            self.simd.sum_rows(out, token.dense, token.n_dense, self.table.width)
        for i in range(token.n_sparse):
            entries = <Entry*>row_at(&self.table.origins[0], self.table.handles[token.ids[token.sparse[i]]])
            value = token.values[token.sparse[i]] if token.values else 1
            for j in range(entries.count):
                out[entries[j].column] += value * entries[j].weight

    cdef inline void fetch_totals(self, const Token* token, int32_t label, int32_t rival) noexcept nogil:
        cdef Py_ssize_t i
        cdef size_t handle
        cdef const double* totals
        for i in range(token.count):
            handle = self.table.handles[token.ids[i]]
            totals = row_at(&self.table.origins[0], handle) + TOTAL
            prefetch(totals + label * <Py_ssize_t>(handle & DENSE))
            prefetch(totals + rival * <Py_ssize_t>(handle & DENSE))

    cdef int reward(self, const Token* token, int32_t label, int32_t rival, double step) except -1 nogil:
        """Move a token's features towards a label, and towards those of its parts that the rival lacks."""
        cdef Py_ssize_t i, j
        if label < 0:
            return 0
        self.reward_column(token, label, step)
        for i in range(self.parts.starts[label], self.parts.starts[label + 1]):
            for j in range(self.parts.starts[max(rival, 0)], self.parts.starts[rival + 1]):
                if self.parts.columns[j] == self.parts.columns[i]:
                    break
            else:
                self.reward_column(token, self.parts.columns[i], step)
        return 0

    cdef inline int reward_column(self, const Token* token, int32_t column, double step) except -1 nogil:
        cdef Py_ssize_t i
        cdef double change, before = self.clock
        for i in range(token.count):
            change = step * token.values[i] if token.values else step
            add_weight(self.table, token.ids[i], column, change, before)
        return 0

    cdef inline void reward_transition(self, int32_t previous, int32_t label, double step) noexcept nogil:
        if previous >= 0 and label >= 0:
            add_transition(&self.transitions.chain, previous, label, step)
            self.transition_totals[previous, label] += self.clock * step
