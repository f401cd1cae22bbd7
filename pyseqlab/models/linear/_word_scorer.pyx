"""Emissions of a linear model straight from words.

All the features that depend on one word alone add up to a block, with a row for each token that the word is
near. The vocabulary's blocks are summed once, and the families that read several words are laid out in blocks
too, one per key, as far as a memory cap allows. A token then costs one sum of rows, and no string is built.
What has no block is queued and added from the sparse weights in stages, each prefetching for the next.
Blocks are held in single precision where that loses nothing, which the trainers see to by rounding.

Each stage waits for memory once, however many tokens it takes. So short sentences are scored in runs: laid
end to end, with their edges between them.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from pyseqlab._core._simd cimport Kernels, kernels, prefetch
from pyseqlab.features._batch cimport WordBatch, sentence_length, sentence_start
from pyseqlab.features._extractor cimport (
    MAX_SHIFTS,
    MOST_KEYS,
    N_EDGES,
    STRIP,
    Extractor,
    ExtractorScratch,
    Family,
    find_keys,
)
from pyseqlab.models._labeller cimport Scorer, ScorerScratch
from pyseqlab.models.linear._feature_scorer cimport FeatureScorer, Parts

import numpy as np

from pyseqlab._core.tables import lookup_table

BLOCK_BYTES = 40 * 2**20
"""For the vocabulary, and as much again for the families that read several words."""

cdef enum:
    QUEUE_SIZE = 256
    MOST_ROWS = 64          # summed from blocks for one token
    RUN_SCORES = 8192       # a run takes no further sentence once it has this many
    LAG = 4                 # tokens between fetching rows and summing them
    ZEROS = -1              # the block that precedes all others


cdef struct Addition:
    const int64_t* cells    # where the feature's cells start and end
    double* row


cdef struct Queue:
    Py_ssize_t size
    const Kernels* simd
    Addition additions[QUEUE_SIZE + MAX_SHIFTS]


cdef struct RowSource:      # of one row for each token t, at first + keys[t] * block_size
    const char* first
    Py_ssize_t block_size
    const int32_t* keys


cdef inline bint is_edge(int32_t entry) noexcept nogil:
    return 0 <= entry < N_EDGES


@cython.final
cdef class WordScratch(ScorerScratch):
    cdef ExtractorScratch extracting
    cdef double* next_rows      # of the run's next sentence
    cdef Py_ssize_t tokens_left

    def __cinit__(self):
        self.extracting = ExtractorScratch()


@cython.final
cdef class WordScorer(Scorer):
    """It never changes while predicting: a word that has no block is worked out each time it occurs."""

    cdef object new_batch
    cdef Extractor extractor
    cdef FeatureScorer weights
    cdef int64_t[::1] bases             # each family's first feature id
    cdef Py_ssize_t behind, ahead       # a token reads the blocks of words this far to each side
    cdef Py_ssize_t n_blocks            # the first entries have one each: the edges, then words
    cdef bint single
    cdef Py_ssize_t row_size            # in bytes
    cdef char* word_blocks              # row r of a word's block is for the token r - ahead after it
    cdef size_t[::1] key_blocks         # for each family, the address of its blocks, or 0; a row per shift
    cdef list memory

    def __init__(self, weights, Parts parts, features, Py_ssize_t block_bytes=BLOCK_BYTES):
        self.weights = FeatureScorer(weights, parts)
        self.row_stride = self.weights.row_stride
        self.extractor, self.new_batch = features.extractor, features.reader
        self.bases = np.cumsum([0, *features.sizes()], dtype=np.int64)
        if self.bases[self.extractor.n_families] != self.weights.starts.shape[0] - 1:
            raise ValueError("the weights do not match the features")
        cdef const Family* family
        cdef Py_ssize_t f
        for f in range(self.extractor.n_families):
            family = self.extractor.families + f
            if family.of_word:
                self.behind = max(self.behind, -family.shifts[0])
                self.ahead = max(self.ahead, family.shifts[family.n_shifts - 1])
        for self.single in True, False:
            self.memory = []
            self.row_size = self.row_stride * (sizeof(float) if self.single else sizeof(double))
            if self.sum_word_blocks(block_bytes) and self.lay_out_keys(block_bytes):
                break

    cdef char* new_blocks(self, Py_ssize_t count, Py_ssize_t n_rows) except NULL:
        """The first of `count` zeroed blocks, with one more before it and room to read past the last."""
        cdef char[::1] memory = lookup_table(np.int8, (1 + count) * n_rows * self.row_size + 16)
        self.memory.append(memory)
        return &memory[0] + n_rows * self.row_size

    cdef inline bint store(self, char* cells, Py_ssize_t i, double score) noexcept nogil:
        """Set a cell of a block, and say whether it holds the score exactly."""
        if self.single:
            (<float*>cells)[i] = <float>score
            return <float>score == score
        (<double*>cells)[i] = score
        return True

    cdef bint sum_word_blocks(self, Py_ssize_t budget) except -1:
        """False if a score did not fit."""
        cdef Queue queue
        cdef int32_t[:, ::1] edges = np.arange(2, dtype=np.int32)[:, None].repeat(self.extractor.width, 1)
        cdef Py_ssize_t window = self.behind + 1 + self.ahead
        cdef Py_ssize_t size = window * self.row_stride, first, count, i
        cdef Py_ssize_t most = 1 + RUN_SCORES // size, lost = 0
        cdef double[::1] sums = np.empty(most * size)
        cdef const int32_t* values
        # Ids follow first appearance, so the frequent words come early.
        self.n_blocks = N_EDGES + min(len(self.extractor.vocabulary), budget // (window * self.row_size))
        self.word_blocks = self.new_blocks(self.n_blocks, window)
        queue.size, queue.simd = 0, kernels()
        for first in range(0, self.n_blocks, most):
            count = min(most, self.n_blocks - first)
            memset(&sums[0], 0, count * size * sizeof(double))
            for i in range(first, first + count):
                values = &edges[i, 0] if is_edge(i) else &self.extractor.known[i - N_EDGES, 0]
                self.queue_word(&queue, values, &sums[(i - first) * size + self.ahead * self.row_stride])
            self.flush(&queue)
            for i in range(count * size):
                lost += not self.store(self.word_blocks, first * size + i, sums[i])
            if lost:
                return False
        return True

    cdef bint lay_out_keys(self, Py_ssize_t budget) except -1:
        """Give blocks to the smallest of the families that read several words. False as above."""
        cdef Py_ssize_t f, feature, c, n_rows = self.behind + 1 + self.ahead
        cdef const Family* family
        cdef char* row
        self.key_blocks = np.zeros(self.extractor.n_families, np.uintp)
        for f in np.argsort(np.diff(self.bases), kind="stable"):
            family = self.extractor.families + f
            if family.of_word:
                continue
            budget -= self.row_size * (self.bases[f + 1] - self.bases[f])
            n_rows += family.n_shifts
            if budget <= 0 or n_rows > MOST_ROWS:
                break
            row = self.new_blocks(family.keys.count, family.n_shifts)
            self.key_blocks[f] = <size_t>row
            for feature in range(self.bases[f], self.bases[f + 1]):
                for c in range(self.weights.starts[feature], self.weights.starts[feature + 1]):
                    if not self.store(row, self.weights.columns[c], self.weights.values[c]):
                        return False
                row += self.row_size
        return True

    cdef ScorerScratch new_scratch(self):
        return WordScratch(<WordBatch?>self.new_batch())

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        return self.take_rows(<WordScratch>scratch, sentence)

    cdef inline double* take_rows(self, WordScratch scratch, Py_ssize_t sentence) except NULL nogil:
        cdef Py_ssize_t T = sentence_length(scratch.batch, sentence), gap = 2 * self.extractor.reach
        if not scratch.tokens_left:
            self.score_run(scratch, sentence)
        cdef double* B = scratch.next_rows
        scratch.next_rows += (T + gap) * self.row_stride
        scratch.tokens_left -= T
        self.weights.parts.spread(B, self.row_stride, T, scratch)
        return B

    cdef int score_run(self, WordScratch scratch, Py_ssize_t first) except -1 nogil:
        """Score a run from this sentence on. An empty sentence ends it."""
        cdef Py_ssize_t t = 0, count, stop = first, row_stride = self.row_stride
        cdef Py_ssize_t gap = 2 * self.extractor.reach, length = -gap
        while stop < scratch.batch.n_sentences and sentence_length(scratch.batch, stop):
            length += gap + sentence_length(scratch.batch, stop)
            stop += 1
            if length * row_stride >= RUN_SCORES:
                break
        cdef const int32_t* values = self.extractor.describe(
            <WordBatch>scratch.batch, first, stop, scratch.extracting, False
        )
        # Keys near an end score tokens beyond it. Margins take those sums, and spare a test for each.
        cdef double* B = scratch.emissions.reserve((length + 2 * gap) * row_stride) + gap * row_stride
        memset(B - gap * row_stride, 0, gap * row_stride * sizeof(double))
        memset(B + length * row_stride, 0, gap * row_stride * sizeof(double))
        while t < length:
            count = min(length - t, <Py_ssize_t>STRIP)
            self.sum_blocks(scratch.simd, values + t * self.extractor.width, count, B + t * row_stride)
            t += count
        self.add_the_rest(scratch.simd, values, length, B)
        scratch.next_rows = B
        scratch.tokens_left = sentence_start(scratch.batch, stop) - sentence_start(scratch.batch, first)
        return 0

    cdef void sum_blocks(
        self, const Kernels* simd, const int32_t* values, Py_ssize_t count, double* out
    ) noexcept nogil:
        """Set the rows of `count` positions to the sum of what the blocks around them contribute."""
        cdef RowSource sources[MOST_ROWS]
        cdef int32_t keys[MOST_ROWS * MOST_KEYS]
        cdef const char* rows[2 * LAG][MOST_ROWS]
        cdef Py_ssize_t t, r, row_stride = self.row_stride
        cdef Py_ssize_t n_rows = self.find_blocks(values, count, sources, keys)
        cdef const int32_t* entries = keys + self.behind
        cdef const char* row
        cdef void* ready
        for t in range(count + LAG):
            if t < count and not is_edge(entries[t]):
                for r in range(n_rows):
                    row = sources[r].first + sources[r].keys[t] * sources[r].block_size
                    rows[t % (2 * LAG)][r] = row
                    prefetch(row)
                    prefetch(row + 64)
            if t >= LAG:
                r = 0 if is_edge(entries[t - LAG]) else n_rows
                ready = rows[(t - LAG) % (2 * LAG)]
                if self.single:
                    simd.sum_single_rows(out + (t - LAG) * row_stride, <const float**>ready, r, row_stride)
                else:
                    simd.sum_rows(out + (t - LAG) * row_stride, <const double**>ready, r, row_stride)

    cdef Py_ssize_t find_blocks(
        self, const int32_t* values, Py_ssize_t count, RowSource* sources, int32_t* keys
    ) noexcept nogil:
        """List the sources of rows, and count them. `keys` takes the words' entries, then each family's."""
        cdef Py_ssize_t t, f, s, first, size = self.row_size, width = self.extractor.width
        cdef Py_ssize_t n_rows = self.behind + 1 + self.ahead
        cdef const Family* family
        cdef int32_t entry
        for t in range(count + n_rows - 1):
            entry = values[(t - self.behind + 1) * width - 1]
            keys[t] = entry if entry < self.n_blocks else ZEROS
        for s in range(n_rows):
            sources[s] = RowSource(self.word_blocks + (n_rows - 1 - s) * size, n_rows * size, keys + s)
        for f in range(self.extractor.n_families):
            if self.key_blocks[f]:
                family = self.extractor.families + f
                first = family.shifts[0]
                keys += MOST_KEYS
                t = count + family.shifts[family.n_shifts - 1] - first
                find_keys(family, values + first * width, width, t, keys, False)
                for s in range(family.n_shifts):
                    sources[n_rows] = RowSource(
                        <char*>self.key_blocks[f] + s * size, family.n_shifts * size,
                        keys + family.shifts[s] - first,
                    )
                    n_rows += 1
        return n_rows

    cdef void add_the_rest(
        self, const Kernels* simd, const int32_t* values, Py_ssize_t length, double* B
    ) noexcept nogil:
        """Add the families and the words that have no blocks."""
        cdef int32_t keys[STRIP]
        cdef Py_ssize_t f, p, i, stop, count, width = self.extractor.width
        cdef const Family* family
        cdef Queue queue
        queue.size, queue.simd = 0, simd
        for f in range(self.extractor.n_families):
            family = self.extractor.families + f
            if not family.of_word and not self.key_blocks[f]:
                stop = length + family.shifts[family.n_shifts - 1]
                p = family.shifts[0]
                while p < stop:
                    count = min(stop - p, <Py_ssize_t>STRIP)
                    find_keys(family, values + p * width, width, count, keys, False)
                    for i in range(count):
                        self.queue_key(&queue, f, keys[i], B + (p + i) * self.row_stride)
                    p += count
        for p in range(length):
            if not 0 <= values[(p + 1) * width - 1] < self.n_blocks:
                self.queue_word(&queue, values + p * width, B + p * self.row_stride)
        self.flush(&queue)

    cdef void queue_word(self, Queue* queue, const int32_t* values, double* row) noexcept nogil:
        """Queue the features of one word alone. `row` is that of the word's own token."""
        cdef const Family* family
        cdef Py_ssize_t f
        cdef int32_t key
        for f in range(self.extractor.n_families):
            family = self.extractor.families + f
            if family.of_word:
                key = values[family.places[0]]
                if family.n_parts > 1:
                    find_keys(family, values, 0, 1, &key, False)
                self.queue_key(queue, f, key, row)

    cdef inline void queue_key(self, Queue* queue, Py_ssize_t f, int32_t key, double* row) noexcept nogil:
        """Queue a key's feature at each shift, given the row of the position that the key is at."""
        cdef const Family* family = self.extractor.families + f
        cdef Py_ssize_t s
        if key < 0:
            return
        cdef const int64_t* cells = &self.weights.starts[self.bases[f] + <Py_ssize_t>key * family.n_shifts]
        prefetch(cells)
        for s in range(family.n_shifts):
            queue.additions[queue.size + s] = Addition(cells + s, row - family.shifts[s] * self.row_stride)
        queue.size += family.n_shifts
        if queue.size >= QUEUE_SIZE:
            self.flush(queue)

    cdef void flush(self, Queue* queue) noexcept nogil:
        """Make the queued additions. They are sorted into full and sparse rows without a branch."""
        cdef const double* weights = &self.weights.values[0]
        cdef const int32_t* columns = &self.weights.columns[0]
        cdef Py_ssize_t i, c, count, n_full = 0, n_sparse = 0, width = self.weights.parts.n_columns
        cdef Addition sparse[QUEUE_SIZE + MAX_SHIFTS]
        cdef Addition* full = queue.additions
        cdef Addition addition
        cdef const double* rows[QUEUE_SIZE + MAX_SHIFTS + 1]
        for i in range(queue.size):
            addition = queue.additions[i]
            count = addition.cells[1] - addition.cells[0]
            prefetch(weights + addition.cells[0])
            prefetch(weights + addition.cells[0] + count // 2)
            prefetch(weights + addition.cells[1] - 1)
            prefetch(columns + (0 if count == width else addition.cells[0]))
            full[n_full] = sparse[n_sparse] = addition
            n_full += count == width
            n_sparse += (count != width) & (count != 0)
        i = 0
        while i < n_full:   # Neighbours often add to the same row, and are then summed in one go.
            rows[0], count = full[i].row, 1
            while i < n_full and full[i].row == rows[0]:
                rows[count] = weights + full[i].cells[0]
                i, count = i + 1, count + 1
            queue.simd.sum_rows(<double*>rows[0], rows, count, self.row_stride)
        for i in range(n_sparse):
            for c in range(sparse[i].cells[0], sparse[i].cells[1]):
                sparse[i].row[columns[c]] += weights[c]
        queue.size = 0
