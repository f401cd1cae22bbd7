"""Emissions of a linear model straight from words.

All the features that depend on one word alone add up to a block, with a row for each token that the word is
near. The vocabulary's blocks are summed once, as far as a memory cap allows, so a known word costs a few row
additions and no string is built. Other features are queued and added in stages, each of which prefetches for
the next: their weights are scattered, and waiting for memory would otherwise take most of the time.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from pyseqlab._simd cimport Kernels, kernels, prefetch
from pyseqlab.features._batch cimport WordBatch, sentence_length, sentence_start
from pyseqlab.features._extractor cimport (
    MAX_PARTS, MAX_SHIFTS, Extractor, Family, Notes, join, key_at, release,
)
from pyseqlab.features._strings cimport Key, find, first_slot, make_key
from pyseqlab.features._utf8 cimport Text
from pyseqlab.models._labeller cimport Scorer, Sheet, aligned
from pyseqlab.models._linear cimport FeatureScorer, Parts

import numpy as np

from pyseqlab.memory import lookup_table

BLOCK_BYTES = 48 * 2**20

cdef enum:
    QUEUE_SIZE = 256
    STRIP = 32              # positions whose keys are hashed before the first is looked up
    BEFORE_START = -3       # the blocks that precede the vocabulary's
    AFTER_END = -2
    ZEROS = -1


cdef struct Addition:
    const int64_t* cells    # where the feature's cells start and end
    double* row


cdef struct Queue:
    Py_ssize_t size
    const Kernels* simd
    Addition additions[QUEUE_SIZE + MAX_SHIFTS]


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
    cdef Py_ssize_t block_size, n_blocks
    cdef double[::1] block_memory
    cdef double* blocks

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
        self.sum_blocks(block_bytes)

    cdef int sum_blocks(self, Py_ssize_t block_bytes) except -1:
        cdef Queue queue
        cdef int32_t[:, ::1] edges = np.arange(2, dtype=np.int32)[:, None].repeat(self.extractor.width, 1)
        cdef Py_ssize_t word
        self.block_size = (self.behind + 1 + self.ahead) * self.step
        # Ids follow first appearance, so the frequent words come early.
        self.n_blocks = min(self.extractor.known.shape[0], block_bytes // (8 * self.block_size))
        self.block_memory = lookup_table(np.float64, (3 + self.n_blocks) * self.block_size)
        self.blocks = &self.block_memory[0] + 3 * self.block_size
        queue.size, queue.simd = 0, kernels()
        self.queue_word(&queue, &edges[0, 0], self.block(BEFORE_START) + self.ahead * self.step)
        self.queue_word(&queue, &edges[1, 0], self.block(AFTER_END) + self.ahead * self.step)
        for word in range(self.n_blocks):
            self.queue_word(&queue, &self.extractor.known[word, 0], self.block(word) + self.ahead * self.step)
        self.flush(&queue)
        return 0

    cdef inline double* block(self, Py_ssize_t word) noexcept nogil:
        """Row r of the block of a word at p belongs to the token at p - ahead + r."""
        return self.blocks + word * self.block_size

    cdef Sheet new_sheet(self):
        return WordSheet(<WordBatch?>self.new_batch())

    cdef double* fill(self, Sheet sheet, Py_ssize_t sentence) except NULL nogil:
        cdef Py_ssize_t t, f, T = sentence_length(sheet.batch, sentence), step = self.step
        cdef Py_ssize_t n_columns = max((<WordBatch>sheet.batch).n_columns, 1)
        cdef const int32_t* words = <int32_t*>(<WordBatch>sheet.batch).ids.data
        cdef const int32_t* values = self.extractor.describe(
            <WordBatch>sheet.batch, sentence, &(<WordSheet>sheet).notes, False
        )
        # Keys near an end score tokens beyond it. Margins take those sums, and spare a test for each.
        cdef Py_ssize_t margin = 2 * self.extractor.reach * step
        cdef double* B = aligned(&sheet.table, T * step + 2 * margin) + margin
        cdef Queue queue
        memset(B - margin, 0, margin * sizeof(double))
        memset(B + T * step, 0, margin * sizeof(double))
        queue.size, queue.simd = 0, sheet.simd
        words += sentence_start(sheet.batch, sentence) * n_columns
        self.sum_words(sheet.simd, words, n_columns, T, B)
        for f in range(self.extractor.n_families):
            if not self.extractor.families[f].of_word:
                self.queue_context(&queue, f, values, T, B)
        for t in range(T):
            if not 0 <= words[t * n_columns] < self.n_blocks:
                self.queue_word(&queue, values + t * self.extractor.width, B + t * step)
        self.flush(&queue)
        self.weights.parts.spread(B, step, T)
        return B

    cdef void sum_words(
        self, const Kernels* simd, const int32_t* words, Py_ssize_t n_columns, Py_ssize_t T, double* B
    ) noexcept nogil:
        """Set each row of B to the sum of what the blocks around it contribute."""
        cdef Py_ssize_t p, i, word, window = self.behind + 1 + self.ahead, step = self.step
        cdef const double* near[MAX_SHIFTS]
        for i in range(window):
            near[i] = self.block(ZEROS)
        for p in range(-self.behind, T + self.ahead):
            if 0 <= p < T:
                word = words[p * n_columns]
                word = word if <size_t>word < <size_t>self.n_blocks else ZEROS
            else:
                word = BEFORE_START if p < 0 else AFTER_END
            for i in range(window - 1):
                near[i] = near[i + 1] + step
            near[window - 1] = self.block(word)
            if p >= self.ahead:
                simd.sum_rows(B + (p - self.ahead) * step, near, window, step)

    cdef void queue_word(self, Queue* queue, const int32_t* values, double* row) noexcept nogil:
        """Queue the features of one word alone. `row` is that of the word's own token."""
        cdef Py_ssize_t f
        for f in range(self.extractor.n_families):
            if self.extractor.families[f].of_word:
                self.queue_key(queue, f, key_at(self.extractor.families + f, values, False), row)

    cdef void queue_context(
        self, Queue* queue, Py_ssize_t f, const int32_t* values, Py_ssize_t T, double* B
    ) noexcept nogil:
        """Queue a family that reads more than one word, all along the sentence."""
        cdef const Family* family = self.extractor.families + f
        cdef Py_ssize_t i, count, p = family.shifts[0], stop = T + family.shifts[family.n_shifts - 1]
        cdef int32_t parts[STRIP][MAX_PARTS]
        cdef Key keys[STRIP]
        cdef int32_t found[STRIP]
        while p < stop:
            count = min(stop - p, <Py_ssize_t>STRIP)
            if family.index or family.n_parts == 1:
                for i in range(count):
                    found[i] = key_at(family, values + (p + i) * self.extractor.width, False)
            else:
                for i in range(count):
                    join(family, values + (p + i) * self.extractor.width, parts[i])
                    keys[i] = make_key(Text(<char*>parts[i], family.n_parts * sizeof(int32_t)))
                    prefetch(first_slot(family.keys, keys[i]))
                for i in range(count):
                    found[i] = find(family.keys, keys[i])
            for i in range(count):
                self.queue_key(queue, f, found[i], B + (p + i) * self.step)
            p += count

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
