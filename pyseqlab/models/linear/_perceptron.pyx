"""The structured perceptron: its weights, and a whole pass of updates in one call.

For each example, with f counting a tagging's (feature, label) pairs and its pairs of labels:

    predicted = the best tagging under w, after the margin and the recall cost
    w += rate * (f(gold) - f(predicted))

Where the gold labels are partial, `gold` is the best tagging under w that agrees with them.
"""

cimport cython
from libc.math cimport lround
from libc.stdint cimport (
    INT16_MAX, UINT32_MAX, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
)
from libc.string cimport memcpy, memset

from pyseqlab._core._chain cimport Chain, Transitions, add_transition, refresh_bounds
from pyseqlab._core._memory cimport Doubles, Pool
from pyseqlab._core._scores cimport OK, Scratch, check, spend
from pyseqlab._core._simd cimport Kernels, RowSource, RowSums, kernels, prefetch, stride_for
from pyseqlab._viterbi cimport greedy, viterbi
from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.models._labels cimport LabelSets
from pyseqlab.models.linear._feature_scorer cimport Parts
from pyseqlab.text._strings cimport mix

import numpy as np

from pyseqlab._core.aligned import blank_table, lookup_table
from pyseqlab.features.sparse import SparseMatrix

cdef enum:
    DENSE = 1                   # A handle has this bit if its row is dense. The rest counts units of memory.
    UNIT = 16                   # A unit of memory has this many bytes.
    BLOCK_BITS = 17
    BLOCK = UNIT << BLOCK_BITS  # A block has this many bytes of rows, and then their totals, laid out alike.
    TOTAL = BLOCK // 8          # A weight's total lies this many doubles after it.


cdef struct Entry:              # A sparse row is a list of entries.
    double weight
    int32_t column
    int32_t count               # The first entry of a row says how many the row has.


cdef inline double* row_at(const size_t* origins, size_t handle) noexcept nogil:
    return <double*>(origins[handle >> BLOCK_BITS] + (handle & ~<size_t>DENSE) * UNIT)


cdef inline int16_t* counts_at(const size_t* origins, size_t handle) noexcept nogil:
    """Find a dense row's counts, which lie after its block's totals and take a quarter of the room."""
    cdef size_t place = (handle & ((1 << BLOCK_BITS) - 1) & ~<size_t>DENSE) * UNIT
    return <int16_t*>(<char*>row_at(origins, handle) - place + 2 * BLOCK + place // 4)


cdef inline void move(double* weight, double change, double clock) noexcept nogil:
    weight[0], weight[TOTAL] = weight[0] + change, weight[TOTAL] + clock * change


@cython.final
@cython.internal
cdef class AveragedTable:
    """A table of weights that keep their own average over time.

    Each weight w has a total S, the sum of its changes, each times the clock: the number of examples before
    it. At time t the mean of all weight vectors so far is w - S / t. A feature's row starts as a short list
    of columns, and turns dense once adding it whole is the faster way, so memory follows the weights that
    training touched.

    Training waits on memory, so what scoring reads is kept small: a row is found by a handle of four bytes,
    and the totals lie apart from the weights.
    """

    cdef Py_ssize_t n_features, n_columns, width, most_entries
    cdef Py_ssize_t n_cells     # No more cells than this have a weight.
    cdef uint32_t[::1] handles  # Each feature has one, which leads to `width` weights or to entries.
    cdef size_t[::1] origins    # Each block has an address that its handles count from.
    cdef list blocks
    cdef size_t used            # This many units have been handed out.
    cdef double step            # Unless this is 0, each dense row is also kept as counts of this step.
    cdef int largest            # The counts are given up once one is this large.

    def __cinit__(self, Py_ssize_t n_features, Py_ssize_t n_columns):
        self.n_features, self.n_columns, self.width = n_features, n_columns, stride_for(n_columns)
        self.most_entries = self.width // 8
        if self.width * sizeof(double) > BLOCK:
            raise ValueError(f"{n_columns:,} labels and parts of labels are too many")
        self.handles = lookup_table(np.uint32, n_features)
        self.origins, self.blocks = np.empty((UINT32_MAX >> BLOCK_BITS) + 1, np.uintp), []
        self.allocate(2 * sizeof(Entry))    # Features without weights share this row, whose handle is 0.

    cdef uint32_t allocate(self, Py_ssize_t size) except? 0 nogil:
        """Return the handle of a new, zeroed row of `size` bytes, which is an even number of units."""
        if -self.used % (1 << BLOCK_BITS) < <size_t>size // UNIT:
            self.add_block()
        cdef uint32_t handle = self.used
        cdef double* row = row_at(&self.origins[0], handle)
        memset(row, 0, size)
        memset(row + TOTAL, 0, size)
        self.used += size // UNIT
        return handle

    cdef int add_block(self) except -1 with gil:
        cdef size_t count = len(self.blocks)
        if count == <size_t>self.origins.shape[0]:
            raise MemoryError("the weights take over 64 GB")
        cdef uint8_t[::1] block = blank_table(np.uint8, 2 * BLOCK + BLOCK // 4)
        self.blocks.append(block)
        self.used = count << BLOCK_BITS
        self.origins[count] = <size_t>&block[0] - self.used * UNIT
        return 0

    cdef inline int add(self, int32_t feature, int32_t column, double change, double clock) except -1 nogil:
        cdef uint32_t* handle = &self.handles[feature]
        if not handle[0] & DENSE:
            return self.add_sparse(handle, column, change, clock)
        move(row_at(&self.origins[0], handle[0]) + column, change, clock)
        if self.step:
            self.count(handle[0], column, 1 if change > 0 else -1)
        return 0

    cdef inline void count(self, size_t handle, int32_t column, long steps) noexcept nogil:
        cdef int16_t* count = counts_at(&self.origins[0], handle) + column
        if not -self.largest < count[0] + steps < self.largest:
            self.step = 0
        count[0] += steps

    cdef int add_sparse(self, uint32_t* handle, int32_t column, double change, double clock) except -1 nogil:
        cdef Entry* entries = <Entry*>row_at(&self.origins[0], handle[0])
        cdef Py_ssize_t i, count = entries.count
        cdef double* row
        for i in range(count):
            if entries[i].column == column:
                move(&entries[i].weight, change, clock)
                return 0
        if count >= self.most_entries:
            handle[0] = self.allocate(self.width * sizeof(double)) | DENSE
            row = row_at(&self.origins[0], handle[0])
            for i in range(count):
                row[entries[i].column] = entries[i].weight
                row[entries[i].column + TOTAL] = (&entries[i].weight)[TOTAL]
            move(row + column, change, clock)
            self.n_cells += self.n_columns
            if self.step:
                memset(counts_at(&self.origins[0], handle[0]), 0, self.width * sizeof(int16_t))
            for i in range(self.n_columns):
                if row[i] and self.step:
                    self.count(handle[0], i, lround(row[i] / self.step))
            return 0
        if count != 1 and count & (count - 1) == 0:     # A row is full at 0, 2, 4, 8, ... entries.
            handle[0] = self.allocate(max(2, 2 * count) * sizeof(Entry))
            row = row_at(&self.origins[0], handle[0])
            memcpy(row, entries, count * sizeof(Entry))
            memcpy(row + TOTAL, <double*>entries + TOTAL, count * sizeof(Entry))
            entries = <Entry*>row
        entries[count].column = column
        move(&entries[count].weight, change, clock)
        entries.count += 1
        self.n_cells += 1
        return 0

    def start_from(self, weights):
        """Take the weights of an earlier fit, which count in the average as if they had always stood."""
        cdef const int64_t[::1] starts = weights.starts
        cdef const int32_t[::1] columns = weights.columns
        cdef const double[::1] values = weights.values
        cdef Py_ssize_t feature, i
        for feature in range(self.n_features):
            for i in range(starts[feature], starts[feature + 1]):
                self.add(feature, columns[i], values[i], 0)

    def export(self, const int64_t[::1] features not None, double clock):
        """Return the rows of some distinct features, averaged unless `clock` is inf, without zeros."""
        cdef int64_t[::1] starts = np.zeros(features.shape[0] + 1, np.int64)
        cdef int32_t[::1] columns = np.empty(self.n_cells + 1, np.int32)
        cdef double[::1] values = np.empty(self.n_cells + 1)
        cdef Py_ssize_t f, i, n = 0
        cdef const double* row
        cdef const Entry* entry
        for f in range(features.shape[0]):
            row = row_at(&self.origins[0], self.handles[features[f]])
            if self.handles[features[f]] & DENSE:
                for i in range(self.n_columns):
                    columns[n], values[n] = i, row[i] - row[i + TOTAL] / clock
                    n += values[n] != 0
            else:
                for i in range((<Entry*>row).count):
                    entry = <Entry*>row + i
                    columns[n], values[n] = entry.column, entry.weight - (&entry.weight)[TOTAL] / clock
                    n += values[n] != 0
            starts[f + 1] = n
        return SparseMatrix(np.asarray(starts), np.array(columns[:n]), np.array(values[:n]))


# Where every update has the same size, scoring reads `NetUpdates`, a compact copy of the present weights.
#
# A weight is then the learning rate times a whole number: its updates upwards less those downwards. As 16-bit
# integers, a feature's row for up to 32 labels fits one cache line and is found from the id alone, which
# saves a fifth of the time. Each count is stored plus `largest`, so that it is never negative and four of
# them add as one 64-bit number, with no carry from one to the next. Longer rows are mostly zeros, so
# there the table itself keeps counts, for its dense rows alone.

MOST_NET_UPDATES = 2**26
"""No copy is kept if it would have more cells than this, since its rows of zeros cost more than it saves."""

cdef enum:
    MOST_LANES = 64
    MOST_FOURS = 16


cdef struct NetUpdates:
    uint16_t* rows          # This is NULL if there is no copy.
    Py_ssize_t lanes        # A row has this many counts: 8, 16, 32 or 64.
    int largest             # Every count stays smaller, so that a token's sum cannot overflow.


cdef inline void count_update(NetUpdates* net, int32_t feature, int32_t column, int sign) noexcept nogil:
    """Count one update, or give up the copy if the count has grown too large."""
    cdef uint16_t* count = net.rows + feature * net.lanes + column
    count[0] += sign
    if not 0 < count[0] < 2 * net.largest:
        net.rows = NULL


cdef inline void sum_updates(
    const NetUpdates* net, const int32_t* features, Py_ssize_t n, double rate, double* out, Py_ssize_t width
) noexcept nogil:
    """Set `out[:width]` to `rate` times the sum of the rows of n features."""
    cdef uint16_t sums[MOST_LANES]
    cdef Py_ssize_t j
    # Given a constant, the compiler keeps the sums in registers.
    if net.lanes == 8:
        sum_lanes(net.rows, 8, features, n, sums)
    elif net.lanes == 16:
        sum_lanes(net.rows, 16, features, n, sums)
    elif net.lanes == 32:
        sum_lanes(net.rows, 32, features, n, sums)
    else:
        sum_lanes(net.rows, 64, features, n, sums)
    for j in range(width):
        out[j] = rate * <int>(sums[j] - n * net.largest)


cdef inline void sum_lanes(
    const uint16_t* rows, Py_ssize_t lanes, const int32_t* features, Py_ssize_t n, uint16_t* sums
) noexcept nogil:
    cdef uint64_t fours[MOST_FOURS]
    cdef uint64_t four
    cdef Py_ssize_t i, j
    for j in range(lanes // 4):
        fours[j] = 0
    for i in range(n):
        for j in range(lanes // 4):
            memcpy(&four, rows + features[i] * lanes + 4 * j, sizeof(four))
            fours[j] += four
    memcpy(sums, fours, lanes * sizeof(uint16_t))


cdef struct TokenFeatures:      # These are the features of one token that escaped dropout.
    Py_ssize_t count, n_dense, n_sparse
    int32_t* ids
    double* values              # This is NULL where every value is 1.
    const double** dense        # These are the rows that are dense,
    double* scales              # and these are the values of their features.
    int32_t* sparse             # The features with sparse rows have these places in `ids`.


@cython.final
cdef class Perceptron:
    """A perceptron in training. Example i is the batch's tokens from `starts[i]` to `starts[i + 1]`.

    It starts from `weights` and `transitions`. Documents are examples of one token, and have no transitions.
    The batch's ids must be below `n_features`, and the `gold` sets must fit `parts`. Only its held
    columns learn, and with `weights` they must be all.

    While it predicts, the margin is taken from the score of each gold label, `recall_cost` is added to that
    of the label `outside` where it is wrong, and dropout hides features at random. If the settings refine,
    an example counts in the average in proportion to its number.

    An update is the learning rate times the example's `importance`, times the `rates` of the feature and the
    column, or of the transition. None stands for 1. A gold path that must be inferred keeps, where it can,
    to `constraints`, which are (A, start, end).
    """

    cdef FeatureBatch batch
    cdef LabelSets gold
    cdef const int64_t[::1] starts
    cdef AveragedTable table
    cdef NetUpdates net
    cdef Pool pool              # It holds the next two, with which the table's counts are summed.
    cdef RowSource* sources
    cdef int16_t* sums
    cdef uint16_t[:, ::1] net_rows
    cdef Parts parts
    cdef Py_ssize_t row_stride  # The rows of an example's scores lie this far apart.
    cdef Doubles scores
    cdef Transitions transitions, constrained
    cdef double[:, ::1] transition_totals
    cdef const double[::1] importance, rates, column_rates
    cdef const double[:, ::1] transition_rates
    cdef Py_ssize_t outside
    cdef double margin, recall_cost, learning_rate
    cdef double kept_share      # Dropout thins the emissions by this factor, so the transitions match it.
    cdef uint64_t keep_below    # A feature escapes dropout if its random byte is below this.
    cdef public uint64_t random_state
    cdef bint use_greedy, favour_late
    cdef readonly int64_t n_examples
    cdef double clock           # The examples so far have this much weight in the average.
    cdef Scratch scratch
    cdef const Kernels* simd
    cdef Pool example_pool      # This memory is recycled for each example.

    def __cinit__(
        self, FeatureBatch batch not None, LabelSets gold not None, starts, n_features, Parts parts not None,
        settings, *, weights=None, transitions=None, constraints=None, recall_cost=0, outside=0,
        importance=None, rates=(None, None, None),
    ):
        self.batch, self.gold, self.starts, self.parts = batch, gold, starts, parts
        self.table, self.kept_share = AveragedTable(n_features, len(parts.held)), 1 - settings.dropout
        self.row_stride, self.scores = stride_for(parts.n_columns), Doubles()
        if weights is not None:
            self.table.start_from(weights)
        if transitions is not None:
            transitions = transitions * self.kept_share
            self.transitions = Transitions(transitions, mutable=True)
            self.transition_totals = np.zeros_like(transitions)
        if constraints is not None and not gold.are_single(0, len(gold)):
            self.constrained = Transitions(transitions + constraints[0], *constraints[1:], mutable=True)
        self.margin, self.recall_cost, self.outside = settings.margin, recall_cost, outside
        self.learning_rate, self.importance = settings.learning_rate, importance
        self.rates, self.column_rates, self.transition_rates = rates
        self.keep_below = max(1, round(256 * self.kept_share))
        self.use_greedy, self.favour_late = settings.greedy, settings.refine
        self.scratch, self.example_pool = Scratch(), Pool()
        if not self.table.n_cells and not batch.values.size and importance is rates[0] is rates[1] is None:
            self.keep_net_updates()

    cdef int keep_net_updates(self) except -1:
        cdef Py_ssize_t t, most_features = 1, lanes = 8
        while lanes < self.table.width:
            lanes *= 2
        for t in range(self.batch.n_tokens):
            most_features = max(most_features, self.batch.ends.data[t + 1] - self.batch.ends.data[t])
        if lanes <= MOST_LANES and 0 < self.table.n_features * lanes <= MOST_NET_UPDATES:
            self.net_rows = blank_table(np.uint16, self.table.n_features, lanes)
            self.net = NetUpdates(&self.net_rows[0, 0], lanes, INT16_MAX // most_features)
            np.asarray(self.net_rows).fill(self.net.largest)
        elif MOST_NET_UPDATES:
            self.table.step, self.table.largest = self.learning_rate, INT16_MAX // most_features
            self.pool = Pool()
            self.sources = <RowSource*>self.pool.take(most_features, sizeof(RowSource))
            self.sums = <int16_t*>self.pool.take(self.table.width, sizeof(int16_t))
            for t in range(most_features):
                self.sources[t] = RowSource(t, 0)
        return 0

    def export_weights(self, features, *, bint average):
        """Return the present or the averaged weights of some distinct features."""
        weights = self.table.export(features, self.clock if average else np.inf)
        if self.table.n_columns < self.parts.n_columns:
            weights = weights._replace(columns=np.asarray(self.parts.held)[weights.columns])
        return weights

    def export_transitions(self, *, bint average):
        """Return the present or the averaged transitions."""
        cdef const Chain* chain = &self.transitions.chain
        present = np.asarray(<double[:chain.K, :chain.pitch]>chain.A)[:, :chain.K]
        totals = np.asarray(self.transition_totals)
        return (present - totals / self.clock if average else present) / self.kept_share

    def learn_pass(self, const int64_t[::1] order not None):
        """Learn from these examples in this order, and return how many tokens needed no update."""
        cdef Py_ssize_t i, T, correct = 0, since_refresh = 0
        self.simd = kernels()
        with nogil:
            for i in range(order.shape[0]):
                if i + 2 < order.shape[0]:
                    self.fetch(self.starts[order[i + 1]], self.starts[order[i + 2]])
                T = self.starts[order[i] + 1] - self.starts[order[i]]
                if T:
                    correct += self.learn(order[i], self.starts[order[i]], T)
                self.n_examples += 1
                self.clock = <double>self.n_examples * (self.n_examples if self.favour_late else 1)
                since_refresh += T
                if since_refresh > 4 * self.parts.n_labels and self.transitions is not None:
                    refresh_bounds(&self.transitions.chain)
                    if self.constrained is not None:
                        refresh_bounds(&self.constrained.chain)
                    since_refresh = 0
        return correct

    cdef inline void fetch(self, Py_ssize_t next_token, Py_ssize_t later_token) noexcept nogil:
        """Start reading the two examples that begin at these tokens, which shuffling has put far away."""
        cdef const int64_t* ends = self.batch.ends.data
        cdef Py_ssize_t i
        prefetch(&self.gold.set_ids[0] + later_token)
        prefetch(ends + later_token)
        prefetch(ends + later_token + 8)
        for i in range(0, 128, 16):
            prefetch(self.batch.ids.data + ends[next_token] + i)

    cdef Py_ssize_t learn(self, Py_ssize_t example, Py_ssize_t first, Py_ssize_t T) except -1 nogil:
        """Predict the T tokens from `first` on, update, and count the tokens that were right."""
        cdef Py_ssize_t t, correct = 0
        cdef const int64_t* ends = self.batch.ends.data + first
        cdef double rate = self.learning_rate * (1 if self.importance is None else self.importance[example])
        self.example_pool.recycle()
        cdef double* B = self.example_pool.doubles(T * self.table.width)
        cdef int32_t* path = self.example_pool.int32s(T)
        cdef TokenFeatures* tokens = self.score(ends, T, B)
        B = self.parts.label_scores(B, T, self.scores)
        cdef const int32_t* gold = self.gold_path(first, T, B)
        self.add_costs(first, T, B)
        check(self.decode(self.transitions, B, T, path, self.use_greedy), self.scratch, example)
        for t in range(T):
            if path[t] != gold[t]:
                self.fetch_handles(tokens + t)
        for t in range(T):
            if path[t] != gold[t]:
                self.fetch_totals(tokens + t, gold[t], path[t])
        for t in range(T):
            if path[t] == gold[t]:
                correct += 1
            else:
                self.reward(tokens + t, gold[t], path[t], rate)
                self.reward(tokens + t, path[t], gold[t], -rate)
            if t and (path[t] != gold[t] or path[t - 1] != gold[t - 1]):
                self.reward_transition(gold[t - 1], gold[t], rate)
                self.reward_transition(path[t - 1], path[t], -rate)
        spend(&self.scratch.effort, 16 * (ends[T] - ends[0]) * self.table.width)
        return correct

    cdef int decode(
        self, Transitions transitions, const double* B, Py_ssize_t T, int32_t* path, bint use_greedy
    ) except -1 nogil:
        if transitions is None:
            path[0] = self.simd.argmax(B, self.parts.n_labels)
            return OK
        return (greedy if use_greedy else viterbi)(
            &transitions.chain, B, self.row_stride, T, path, self.scratch
        )

    cdef const int32_t* gold_path(self, Py_ssize_t first, Py_ssize_t T, const double* B) except NULL nogil:
        """Find the best path that agrees with the gold labels, with -1 for a label that the model lacks."""
        if self.gold.are_single(first, T):
            return &self.gold.set_ids[first]
        cdef double* agreeing = self.example_pool.doubles(T * self.row_stride)
        cdef int32_t* path = self.example_pool.int32s(T)
        cdef Py_ssize_t t, count
        memcpy(agreeing, B, T * self.row_stride * sizeof(double))
        self.gold.restrict(first, T, agreeing, self.row_stride, True)
        if self.constrained is None or self.decode(self.constrained, agreeing, T, path, False) != OK:
            check(self.decode(self.transitions, agreeing, T, path, False), self.scratch, -1)
        for t in range(T):
            if self.gold.labels_of(first + t, &count) == NULL:
                path[t] = -1
        return path

    cdef inline void add_costs(self, Py_ssize_t first, Py_ssize_t T, double* B) noexcept nogil:
        cdef Py_ssize_t t, i, count
        cdef const int32_t* labels
        for t in range(T):
            labels = self.gold.labels_of(first + t, &count)
            for i in range(count):
                B[t * self.row_stride + labels[i]] -= self.margin
            if self.recall_cost and not self.gold.holds(first + t, self.outside):
                B[t * self.row_stride + self.outside] += self.recall_cost

    cdef TokenFeatures* score(self, const int64_t* ends, Py_ssize_t T, double* B) except NULL nogil:
        """Fill B. Each stage starts fetching for the next, which runs a token behind while that arrives."""
        cdef Py_ssize_t t, i, n = ends[T] - ends[0]
        cdef TokenFeatures* tokens = <TokenFeatures*>self.example_pool.take(T, sizeof(TokenFeatures))
        cdef int32_t* ids = self.example_pool.int32s(n)
        cdef int32_t* sparse = self.example_pool.int32s(n)
        cdef const double** dense = <const double**>self.example_pool.take(n + T, sizeof(double*))
        cdef double* scales = self.example_pool.doubles(n)
        cdef double* values = self.example_pool.doubles(n)
        # Dropout needs a random byte for each feature, and they are drawn eight at a time.
        cdef uint64_t* dice = <uint64_t*>self.example_pool.take((n + 7) // 8, sizeof(uint64_t))
        for i in range((n + 7) // 8):
            self.random_state += 0x9E3779B97F4A7C15ULL
            dice[i] = mix(mix(self.random_state))
        for t in range(T + 2):
            if t < T:
                i = ends[t] - ends[0]
                tokens[t].ids, tokens[t].sparse = ids + i, sparse + i
                tokens[t].dense, tokens[t].scales = dense + i + t, scales + i
                tokens[t].values = values + i if self.batch.values.size else NULL
                self.drop_out(tokens + t, ends[t], ends[t + 1] - ends[t], <uint8_t*>dice + i)
            if 1 <= t <= T and not self.net.rows:
                self.find_rows(tokens + t - 1)
            if t >= 2:
                self.add_rows(tokens + t - 2, B + (t - 2) * self.table.width)
        return tokens

    cdef inline void drop_out(
        self, TokenFeatures* token, Py_ssize_t first, Py_ssize_t count, const uint8_t* dice
    ) noexcept nogil:
        """Copy those of the batch's features that escape dropout."""
        cdef const int32_t* ids = self.batch.ids.data + first
        cdef Py_ssize_t i, n = 0
        for i in range(128, 192, 16):
            prefetch(ids + i)
        for i in range(count):
            token.ids[n] = ids[i]
            if token.values:
                token.values[n] = self.batch.values.data[first + i]
            n += dice[i] < self.keep_below
        token.count = n
        if self.net.rows:
            for i in range(n):
                prefetch(self.net.rows + token.ids[i] * self.net.lanes)
                prefetch(self.net.rows + (token.ids[i] + 1) * self.net.lanes - 1)
        else:
            self.fetch_handles(token)

    cdef inline void fetch_handles(self, TokenFeatures* token) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(token.count):
            prefetch(&self.table.handles[token.ids[i]])

    cdef inline void find_rows(self, TokenFeatures* token) noexcept nogil:
        """Sort the features' rows into dense and sparse, without a branch."""
        cdef const uint32_t* handles = &self.table.handles[0]
        cdef const size_t* origins = &self.table.origins[0]
        cdef Py_ssize_t i, n_dense = 0, n_sparse = 0
        cdef size_t handle, dense, counted = self.table.step != 0
        cdef const double* row
        for i in range(token.count):
            handle = handles[token.ids[i]]
            row, dense = row_at(origins, handle), handle & DENSE
            row = <const double*>counts_at(origins, handle) if dense & counted else row
            prefetch(row)
            prefetch(row + 8)
            prefetch(row + 16)
            token.dense[n_dense], token.sparse[n_sparse] = row, i
            if token.values:
                token.scales[n_dense] = token.values[i]
            n_dense += dense
            n_sparse += (handle != 0) - dense
        token.n_dense, token.n_sparse = n_dense, n_sparse

    cdef inline void add_rows(self, TokenFeatures* token, double* out) noexcept nogil:
        cdef const Entry* entries
        cdef Py_ssize_t i, j
        cdef double value
        if self.net.rows:
            sum_updates(&self.net, token.ids, token.count, self.learning_rate, out, self.table.width)
            return
        if self.table.step:
            self.sum_counts(token, out)
        elif token.values:
            self.simd.sum_scaled_rows(out, token.dense, token.scales, token.n_dense, self.table.width)
        else:
            self.simd.sum_rows(out, token.dense, token.n_dense, self.table.width)
        for i in range(token.n_sparse):
            entries = <Entry*>row_at(&self.table.origins[0], self.table.handles[token.ids[token.sparse[i]]])
            value = token.values[token.sparse[i]] if token.values else 1
            for j in range(entries.count):
                out[entries[j].column] += value * entries[j].weight

    cdef inline void sum_counts(self, TokenFeatures* token, double* out) noexcept nogil:
        """Sum a token's dense rows from their counts. The row that takes the sum is listed after them."""
        cdef int32_t position = 0
        cdef Py_ssize_t n = token.n_dense
        cdef char** rows = <char**>token.dense
        cdef RowSums sums = RowSums(rows, RowSource(n, 0), self.sources, &position, n, 1)
        rows[n] = <char*>self.sums
        self.simd.sum_short_blocks(&sums, self.table.width)
        self.simd.scale_shorts(out, self.sums, self.table.step, self.table.width)

    cdef inline void fetch_totals(self, TokenFeatures* token, int32_t label, int32_t rival) noexcept nogil:
        cdef Py_ssize_t i
        cdef size_t handle
        cdef const double* totals
        label, rival = max(self.parts.places[max(label, 0)], 0), max(self.parts.places[rival], 0)
        for i in range(token.count):
            handle = self.table.handles[token.ids[i]]
            totals = row_at(&self.table.origins[0], handle) + TOTAL
            prefetch(totals - TOTAL + label * <Py_ssize_t>(handle & DENSE))
            prefetch(totals - TOTAL + rival * <Py_ssize_t>(handle & DENSE))
            prefetch(totals + label * <Py_ssize_t>(handle & DENSE))
            prefetch(totals + rival * <Py_ssize_t>(handle & DENSE))

    cdef int reward(self, TokenFeatures* token, int32_t label, int32_t rival, double rate) except -1 nogil:
        """Move a token's features towards a label, and towards those of its parts that the rival lacks."""
        cdef Py_ssize_t i, j
        if label < 0:
            return 0
        self.reward_column(token, label, rate)
        for i in range(self.parts.starts[label], self.parts.starts[label + 1]):
            for j in range(self.parts.starts[max(rival, 0)], self.parts.starts[rival + 1]):
                if self.parts.columns[j] == self.parts.columns[i]:
                    break
            else:
                self.reward_column(token, self.parts.columns[i], rate)
        return 0

    cdef inline int reward_column(self, TokenFeatures* token, int32_t column, double rate) except -1 nogil:
        cdef Py_ssize_t i
        cdef double change, before = self.clock
        cdef const double* rates = NULL
        if self.column_rates is not None:
            rate *= self.column_rates[column]
        column = self.parts.places[column]
        if column < 0:
            return 0
        if self.rates is not None and token.count:
            rates = &self.rates[0]
        for i in range(token.count):
            change = rate * token.values[i] if token.values else rate
            if rates:
                change *= rates[token.ids[i]]
            self.table.add(token.ids[i], column, change, before)
            if self.net.rows:
                count_update(&self.net, token.ids[i], column, 1 if rate > 0 else -1)
        return 0

    cdef inline void reward_transition(self, int32_t previous, int32_t label, double rate) noexcept nogil:
        if previous < 0 or label < 0:
            return
        if self.transition_rates is not None:
            rate *= self.transition_rates[previous, label]
        add_transition(&self.transitions.chain, previous, label, rate)
        if self.constrained is not None:
            add_transition(&self.constrained.chain, previous, label, rate)
        self.transition_totals[previous, label] += self.clock * rate


def drop_features(FeatureBatch batch not None, const uint8_t[::1] dropped not None):
    """Take the features in the mask `dropped` out of a batch in which every value is 1."""
    cdef int32_t* ids = batch.ids.data
    cdef Py_ssize_t t, i, first = 0, n_kept = 0
    for t in range(batch.n_tokens):
        for i in range(first, batch.ends.data[t + 1]):
            ids[n_kept] = ids[i]
            n_kept += not dropped[ids[i]]
        first, batch.ends.data[t + 1] = batch.ends.data[t + 1], n_kept
    batch.ids.size = n_kept
