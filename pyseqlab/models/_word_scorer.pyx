"""Emissions of a linear model straight from words, with no feature ever built.

The features of a family that share a key have adjacent ids, so one run of cells scores the key at all its
shifts. All that depends on one word alone adds up to a block, with a row for each token that the word is near.
The vocabulary's blocks are summed once, as far as a memory cap allows, and any other word's on the spot, in the
same order. A known word then costs a few row additions, and nothing changes while predicting.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from pyseqlab._simd cimport prefetch
from pyseqlab.features._batch cimport WordBatch, sentence_length, sentence_start
from pyseqlab.features._buffer cimport Buffer, reserve
from pyseqlab.features._extractor cimport MAX_PARTS, MAX_SHIFTS, Extractor, Family, Notes, join, key_at, release
from pyseqlab.features._strings cimport find, first_slot, make_key
from pyseqlab.features._utf8 cimport Text
from pyseqlab.models._labeller cimport Sheet, aligned
from pyseqlab.models._linear cimport Cell, LinearScorer, Parts, add_cells

import numpy as np

BLOCK_BYTES = 48 * 2**20


cdef struct Run:
    const Cell* first
    const Cell* end


@cython.final
cdef class WordSheet(Sheet):
    cdef Notes notes

    def __dealloc__(self):
        release(&self.notes)


@cython.final
cdef class WordScorer(LinearScorer):
    cdef object new_batch
    cdef Extractor extractor
    cdef int64_t[::1] bases             # each family's first feature id
    cdef Py_ssize_t behind, ahead       # a token reads the blocks of words this far to each side
    cdef Py_ssize_t block_size
    cdef Py_ssize_t n_blocks
    cdef double[::1] block_memory
    cdef double* blocks                 # of the first n_blocks words; those of the two edges lie before them

    def __init__(self, weights, Parts parts, features, Py_ssize_t block_bytes=BLOCK_BYTES):
        LinearScorer.__init__(self, weights, parts)
        self.extractor, self.new_batch = features.extractor, features.reader
        self.bases = np.cumsum([0, *features.sizes()], dtype=np.int64)
        if self.bases[self.extractor.n_families] != self.starts.shape[0] - 1:
            raise ValueError("the weights do not match the features")
        self.shift_cells()
        self.sum_blocks(block_bytes)

    cdef void shift_cells(self) noexcept:
        """Aim each cell at the row of the token that its feature belongs to."""
        cdef const Family* family
        cdef Py_ssize_t f, s, c, _key, feature = 0
        for f in range(self.extractor.n_families):
            family = self.extractor.families + f
            if family.of_word:
                self.behind = max(self.behind, -family.shifts[0])
                self.ahead = max(self.ahead, family.shifts[family.n_shifts - 1])
            for _key in range(family.keys.count):
                for s in range(family.n_shifts):
                    for c in range(self.starts[feature], self.starts[feature + 1]):
                        self.cells[c].place -= family.shifts[s] * self.step
                    feature += 1

    cdef int sum_blocks(self, Py_ssize_t block_bytes) except -1:
        cdef int32_t[::1] edge
        cdef Py_ssize_t word
        self.block_size = (self.behind + 1 + self.ahead) * self.step
        # Ids follow first appearance, so the frequent words come early.
        self.n_blocks = min(self.extractor.known.shape[0], block_bytes // (8 * self.block_size))
        self.block_memory = np.empty((2 + self.n_blocks) * self.block_size + 8)
        self.blocks = <double*>(<size_t>&self.block_memory[0] + 63 & ~<size_t>63) + 2 * self.block_size
        for word in range(2):
            edge = np.full(self.extractor.width, word, np.int32)
            self.sum_block(&edge[0], self.blocks + (word - 2) * self.block_size)
        for word in range(self.n_blocks):
            self.sum_block(&self.extractor.known[word, 0], self.blocks + word * self.block_size)
        return 0

    cdef inline Run run_of(self, Py_ssize_t f, int32_t key) noexcept nogil:
        cdef Py_ssize_t n_shifts = self.extractor.families[f].n_shifts
        cdef const int64_t* starts = &self.starts[self.bases[f] + key * n_shifts]
        return Run(self.cells + starts[0], self.cells + starts[n_shifts])

    cdef void sum_block(self, const int32_t* values, double* block) noexcept nogil:
        cdef const Family* family
        cdef Run run
        cdef Py_ssize_t f, key
        memset(block, 0, self.block_size * sizeof(double))
        for f in range(self.extractor.n_families):
            family = self.extractor.families + f
            key = key_at(family, values, False) if family.of_word else -1
            if key >= 0:
                run = self.run_of(f, key)
                add_cells(block + self.ahead * self.step, run.first, run.end)

    cdef Sheet new_sheet(self):
        return WordSheet(<WordBatch?>self.new_batch())

    cdef double* fill(self, Sheet sheet, Py_ssize_t sentence) except NULL nogil:
        cdef Py_ssize_t T = sentence_length(sheet.batch, sentence), step = self.step
        # Keys near an end score tokens beyond it. Margins take those sums, and spare a test for each.
        cdef Py_ssize_t margin = 2 * self.extractor.reach * step
        cdef Py_ssize_t window = self.behind + 1 + self.ahead
        cdef double* ring = aligned(&sheet.table, window * self.block_size + T * step + 2 * margin)
        cdef double* B = ring + window * self.block_size + margin
        cdef const int32_t* rows = self.extractor.describe(
            <WordBatch>sheet.batch, sentence, &(<WordSheet>sheet).notes, False
        )
        memset(B - margin, 0, margin * sizeof(double))
        memset(B + T * step, 0, margin * sizeof(double))
        self.add_words(sheet, sentence, rows, ring, B)
        self.add_contexts(rows, T, B)
        self.parts.spread(B, step, T)
        return B

    cdef void add_words(
        self, Sheet sheet, Py_ssize_t sentence, const int32_t* rows, double* ring, double* B
    ) noexcept nogil:
        """Set each row of B to the sum of what the words around it contribute."""
        cdef Py_ssize_t p, i, T = sentence_length(sheet.batch, sentence), step = self.step
        cdef Py_ssize_t window = self.behind + 1 + self.ahead, turn = 0
        cdef Py_ssize_t n_columns = max((<WordBatch>sheet.batch).n_columns, 1)
        cdef const int32_t* words = <int32_t*>(<WordBatch>sheet.batch).ids.data
        cdef const double* near[MAX_SHIFTS]
        cdef const double* block
        words += sentence_start(sheet.batch, sentence) * n_columns
        for i in range(window):
            near[i] = ring
        for p in range(-self.behind, T + self.ahead):
            if p < 0 or p >= T:
                block = self.blocks - (2 if p < 0 else 1) * self.block_size
            elif 0 <= words[p * n_columns] < self.n_blocks:
                block = self.blocks + words[p * n_columns] * self.block_size
            else:
                block = ring + turn * self.block_size
                self.sum_block(rows + p * self.extractor.width, <double*>block)
                turn = (turn + 1) % window
            for i in range(window - 1):
                near[i] = near[i + 1] + step
            near[window - 1] = block
            if p >= self.ahead:
                sheet.simd.sum_rows(B + (p - self.ahead) * step, near, window, step)

    cdef void add_contexts(self, const int32_t* rows, Py_ssize_t T, double* B) noexcept nogil:
        """Add the families that depend on more than one word."""
        cdef const Family* family
        cdef Py_ssize_t f, p, width = self.extractor.width
        cdef int32_t parts[MAX_PARTS]
        cdef int32_t key
        cdef Run run
        for f in range(self.extractor.n_families):
            family = self.extractor.families + f
            if family.of_word:
                continue
            for p in range(family.shifts[0], T + family.shifts[family.n_shifts - 1]):
                key = key_at(family, rows + p * width, False)
                if key >= 0:
                    run = self.run_of(f, key)
                    add_cells(B + p * self.step, run.first, run.end)
