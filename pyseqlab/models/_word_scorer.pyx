"""Emissions of a linear model straight from words.

All the features that depend on one word alone add up to a block, with a row for each token that the word is
near. The vocabulary's blocks are summed once, and the families that read several words are laid out in blocks
too, one per key, as far as a memory cap allows. A token then costs one sum of rows, and no string is built.
What has no block is queued and added from the sparse weights in stages, each of which prefetches for the next.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from pyseqlab._simd cimport Kernels, kernels, prefetch
from pyseqlab.features._batch cimport WordBatch, sentence_length, sentence_start
from pyseqlab.features._extractor cimport MAX_SHIFTS, STRIP, Extractor, Family, Notes, find_keys, release
from pyseqlab.models._labeller cimport Scorer, Sheet, aligned
from pyseqlab.models._linear cimport FeatureScorer, Parts

import numpy as np

from pyseqlab.memory import lookup_table

BLOCK_BYTES = 40 * 2**20
"""For the vocabulary, and as much again for the families that read several words."""

cdef enum:
    QUEUE_SIZE = 256
    MOST_ROWS = 64          # summed from blocks for one token
    BEFORE_START = -3       # the blocks that precede the vocabulary's
    AFTER_END = -2
    ZEROS = -1              # and the one that precedes a family's


cdef struct Addition:
    const int64_t* cells    # where the feature's cells start and end
    double* row


cdef struct Queue:
    Py_ssize_t size
    const Kernels* simd
    Addition additions[QUEUE_SIZE + MAX_SHIFTS]


cdef struct Sentence:
    Py_ssize_t T, n_columns
    const int32_t* words    # n_columns apart
    const int32_t* values   # as the extractor describes them


cdef inline void point(
    const double** rows, Py_ssize_t count, const double* first, Py_ssize_t block_size, const int32_t* keys
) noexcept nogil:
    """Give each of `count` tokens one row of its key's block."""
    cdef Py_ssize_t t
    for t in range(count):
        rows[t * MOST_ROWS] = first + keys[t] * block_size
        prefetch(rows[t * MOST_ROWS])


@cython.final
cdef class WordSheet(Sheet):
    cdef Notes notes

    def __dealloc__(self):
        release(&self.notes)


@cython.final
cdef class WordScorer(Scorer):
    """It never changes while predicting: a word that has no block is worked out each time it occurs."""

    cdef object new_batch
    cdef Extractor extractor
    cdef FeatureScorer weights
    cdef int64_t[::1] bases             # each family's first feature id
    cdef Py_ssize_t behind, ahead       # a token reads the blocks of words this far to each side
    cdef Py_ssize_t n_blocks
    cdef double* word_blocks            # row r of a word's block is for the token r - ahead after it
    cdef size_t[::1] key_blocks         # for each family, the address of its blocks, or 0; a row per shift
    cdef list memory

    def __init__(self, weights, Parts parts, features, Py_ssize_t block_bytes=BLOCK_BYTES):
        self.weights = FeatureScorer(weights, parts)
        self.step, self.extractor, self.new_batch = self.weights.step, features.extractor, features.reader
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
        self.memory = []
        self.sum_word_blocks(block_bytes)
        self.lay_out_keys(block_bytes)

    cdef double* new_blocks(self, Py_ssize_t before, Py_ssize_t count, Py_ssize_t n_rows) except NULL:
        """The first of `count` zeroed blocks, with some more before it."""
        cdef double[::1] memory = lookup_table(np.float64, (before + count) * n_rows * self.step)
        self.memory.append(memory)
        return &memory[0] + before * n_rows * self.step

    cdef int sum_word_blocks(self, Py_ssize_t budget) except -1:
        cdef Queue queue
        cdef int32_t[:, ::1] edges = np.arange(2, dtype=np.int32)[:, None].repeat(self.extractor.width, 1)
        cdef Py_ssize_t word, window = self.behind + 1 + self.ahead, size = window * self.step
        # Ids follow first appearance, so the frequent words come early.
        self.n_blocks = min(self.extractor.known.shape[0], budget // (8 * size))
        self.word_blocks = self.new_blocks(3, self.n_blocks, window)
        cdef double* own_rows = self.word_blocks + self.ahead * self.step
        queue.size, queue.simd = 0, kernels()
        self.queue_word(&queue, &edges[0, 0], own_rows + BEFORE_START * size)
        self.queue_word(&queue, &edges[1, 0], own_rows + AFTER_END * size)
        for word in range(self.n_blocks):
            self.queue_word(&queue, &self.extractor.known[word, 0], own_rows + word * size)
        self.flush(&queue)
        return 0

    cdef int lay_out_keys(self, Py_ssize_t budget) except -1:
        """Give blocks to the smallest of the families that read several words."""
        cdef Py_ssize_t f, feature, c, n_rows = self.behind + 1 + self.ahead
        cdef const Family* family
        cdef double* row
        self.key_blocks = np.zeros(self.extractor.n_families, np.uintp)
        for f in np.argsort(np.diff(self.bases), kind="stable"):
            family = self.extractor.families + f
            if family.of_word:
                continue
            budget -= 8 * self.step * (self.bases[f + 1] - self.bases[f])
            n_rows += family.n_shifts
            if budget <= 0 or n_rows > MOST_ROWS:
                break
            row = self.new_blocks(1, family.keys.count, family.n_shifts)
            self.key_blocks[f] = <size_t>row
            for feature in range(self.bases[f], self.bases[f + 1]):
                for c in range(self.weights.starts[feature], self.weights.starts[feature + 1]):
                    row[self.weights.columns[c]] += self.weights.values[c]
                row += self.step
        return 0

    cdef Sheet new_sheet(self):
        return WordSheet(<WordBatch?>self.new_batch())

    cdef double* fill(self, Sheet sheet, Py_ssize_t sentence) except NULL nogil:
        cdef Py_ssize_t t = 0, T = sentence_length(sheet.batch, sentence), step = self.step
        cdef Sentence view
        view.T, view.n_columns = T, max((<WordBatch>sheet.batch).n_columns, 1)
        view.words = <int32_t*>(<WordBatch>sheet.batch).ids.data
        view.words += sentence_start(sheet.batch, sentence) * view.n_columns
        view.values = self.extractor.describe(
            <WordBatch>sheet.batch, sentence, &(<WordSheet>sheet).notes, False
        )
        # Keys near an end score tokens beyond it. Margins take those sums, and spare a test for each.
        cdef Py_ssize_t margin = 2 * self.extractor.reach * step
        cdef double* B = aligned(&sheet.table, T * step + 2 * margin) + margin
        memset(B - margin, 0, margin * sizeof(double))
        memset(B + T * step, 0, margin * sizeof(double))
        while t < T:
            self.sum_blocks(sheet.simd, &view, t, min(T - t, <Py_ssize_t>STRIP), B + t * step)
            t += STRIP
        self.add_the_rest(sheet.simd, &view, B)
        self.weights.parts.spread(B, step, T)
        return B

    cdef void sum_blocks(
        self, const Kernels* simd, const Sentence* view, Py_ssize_t first, Py_ssize_t count, double* out
    ) noexcept nogil:
        """Set the rows of `count` tokens to the sum of what the blocks around them contribute."""
        cdef const double* rows[STRIP][MOST_ROWS]
        cdef int32_t keys[STRIP + MAX_SHIFTS]
        cdef Py_ssize_t t, p, f, s, word, step = self.step, n_rows = self.behind + 1 + self.ahead
        cdef const Family* family
        for t in range(count + n_rows - 1):
            p = first - self.behind + t
            if 0 <= p < view.T:
                word = view.words[p * view.n_columns]
                keys[t] = word if <size_t>word < <size_t>self.n_blocks else ZEROS
            else:
                keys[t] = BEFORE_START if p < 0 else AFTER_END
        for s in range(n_rows):
            point(&rows[0][s], count, self.word_blocks + (n_rows - 1 - s) * step, n_rows * step, keys + s)
        for f in range(self.extractor.n_families):
            if self.key_blocks[f]:
                family = self.extractor.families + f
                p = family.shifts[0]
                find_keys(
                    family, view.values + (first + p) * self.extractor.width, self.extractor.width,
                    count + family.shifts[family.n_shifts - 1] - p, keys, False,
                )
                for s in range(family.n_shifts):
                    point(
                        &rows[0][n_rows], count, <double*>self.key_blocks[f] + s * step,
                        family.n_shifts * step, keys + family.shifts[s] - p,
                    )
                    n_rows += 1
        for t in range(count):
            simd.sum_rows(out + t * step, rows[t], n_rows, step)

    cdef void add_the_rest(self, const Kernels* simd, const Sentence* view, double* B) noexcept nogil:
        """Add the families and the words that have no blocks."""
        cdef int32_t keys[STRIP]
        cdef Py_ssize_t f, p, i, stop, count, width = self.extractor.width
        cdef const Family* family
        cdef Queue queue
        queue.size, queue.simd = 0, simd
        for f in range(self.extractor.n_families):
            family = self.extractor.families + f
            if not family.of_word and not self.key_blocks[f]:
                stop = view.T + family.shifts[family.n_shifts - 1]
                p = family.shifts[0]
                while p < stop:
                    count = min(stop - p, <Py_ssize_t>STRIP)
                    find_keys(family, view.values + p * width, width, count, keys, False)
                    for i in range(count):
                        self.queue_key(&queue, f, keys[i], B + (p + i) * self.step)
                    p += count
        for p in range(view.T):
            if not 0 <= view.words[p * view.n_columns] < self.n_blocks:
                self.queue_word(&queue, view.values + p * width, B + p * self.step)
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
            queue.additions[queue.size + s] = Addition(cells + s, row - family.shifts[s] * self.step)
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
        for i in range(queue.size):
            addition = queue.additions[i]
            count = addition.cells[1] - addition.cells[0]
            prefetch(weights + addition.cells[0])
            prefetch(columns + (0 if count == width else addition.cells[0]))
            full[n_full] = sparse[n_sparse] = addition
            n_full += count == width
            n_sparse += (count != width) & (count != 0)
        for i in range(n_full):
            queue.simd.add_row(full[i].row, weights + full[i].cells[0], self.step)
        for i in range(n_sparse):
            for c in range(sparse[i].cells[0], sparse[i].cells[1]):
                sparse[i].row[columns[c]] += weights[c]
        queue.size = 0
