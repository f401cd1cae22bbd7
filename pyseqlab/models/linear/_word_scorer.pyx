"""Emissions of a linear model straight from words, without building a feature's name or id.

A token's scores are the sum of a row of weights for each template. Most templates read one word, and their
rows are summed in advance. Take the templates `word`, `suffix2`, `word[-1]` and `word[-1]+word`. Each word of
the vocabulary has a *block* of two rows: what it gives its own token, and what it gives the next one.

    block("dogs") = [ w(word=dogs) + w(suffix2=gs),  w(word[-1]=dogs) ]

The edges of a sentence have blocks too. Templates that are shifts of one another form a *family*, and a
*dense* family has a block for each key: here, for each known pair of words. For "Old dogs yowl", where "yowl"
is not in the vocabulary, `sum_blocks` gives each token one row from each of three *sources*:

    token   the word before       the word itself      the pair
    Old     block(<s>)[1]      +  block("Old")[0]   +  block(<s>|Old)[0]
    dogs    block("Old")[1]    +  block("dogs")[0]  +  block(Old|dogs)[0]
    yowl    block("dogs")[1]   +  zeros             +  zeros

Then `add_the_rest` adds what has no block: here w(suffix2=wl) for "yowl". It does so by `add_words`, which
also made the vocabulary's blocks. It adds the families that are *sparse* too. Last, the sums become doubles.

Each step waits for memory about once, however many tokens it takes. So short sentences are scored in *runs*:
laid end to end, with their edges between them. A *position* in a run is a token or an edge.
"""

cimport cython
from libc.stdint cimport int16_t, int32_t

from pyseqlab._core._memory cimport Bytes, Pool, Structs
from pyseqlab._core._simd cimport Kernels, RowSource, RowSums, kernels, prefetch
from pyseqlab.features._batch cimport WordBatch, sentence_length, sentence_start
from pyseqlab.features._extractor cimport (
    ENTRY,
    MAX_SHIFTS,
    MOST_KEYS,
    N_EDGES,
    STRIP,
    Extractor,
    ExtractorScratch,
    Family,
    find_keys,
)
from pyseqlab.models._labeller cimport LARGEST_KEPT, Scorer, ScorerScratch
from pyseqlab.models.linear._feature_scorer cimport Parts
from pyseqlab.models.linear._weight_tables cimport FamilyWeights, WeightTables

BLOCK_BYTES = 40 * 2**20
"""For the vocabulary, and as much again for the dense families."""

cdef enum:
    RUN_SCORES = 16384      # a run takes no further sentence once it has this many
    ZEROS = -1              # the block that precedes all others

# A strip's blocks are listed in one table of pointers, with MOST_KEYS in each lane. A RowSource indexes it.
cdef enum:
    OWN_LANE = 0            # the rows that take the sums
    WORD_LANE = MOST_KEYS
    FAMILY_LANES = 2 * MOST_KEYS


cdef struct Sources:
    RowSource* items
    Py_ssize_t count


cdef inline void add_source(Sources* sources, Py_ssize_t index, Py_ssize_t offset) noexcept:
    sources.items[sources.count] = RowSource(index, offset)
    sources.count += 1


cdef inline void list_blocks(
    char** lane, char* blocks, Py_ssize_t size, const int32_t* keys, Py_ssize_t count, bint is_cached
) noexcept nogil:
    """Point to each key's block, and prefetch it, or the start of a long one."""
    cdef Py_ssize_t i
    cdef char* block
    if is_cached:
        for i in range(count):
            lane[i] = blocks + keys[i] * size
        return
    for i in range(count):
        block = lane[i] = blocks + keys[i] * size
        prefetch(block)
        prefetch(block + size - 1)
        if size > 64:
            prefetch(block + 64)
        if size > 192:
            prefetch(block + 128)
            prefetch(block + 192)


cdef inline void list_family(
    char** lanes, const FamilyWeights* tables, Py_ssize_t f, const int32_t* keys, Py_ssize_t count
) noexcept nogil:
    lanes += FAMILY_LANES + f * MOST_KEYS
    list_blocks(lanes, tables[f].blocks, tables[f].block_size, keys, count, tables[f].is_cached)


@cython.final
cdef class WordScratch(ScorerScratch):
    cdef ExtractorScratch extracting
    cdef Structs lanes
    cdef Bytes sums             # a row of cells for each position of the run
    cdef char* next_rows        # of the run's next sentence
    cdef Py_ssize_t tokens_left

    def __cinit__(self):
        self.extracting, self.lanes, self.sums = ExtractorScratch(), Structs(sizeof(char*)), Bytes()

    cdef bint is_large(self) noexcept:
        return ScorerScratch.is_large(self) or self.sums.block.capacity > LARGEST_KEPT


@cython.final
cdef class WordScorer(Scorer):
    """It never changes while predicting: a word that has no block is worked out each time it occurs."""

    cdef object new_batch
    cdef Extractor extractor
    cdef Parts parts
    cdef WeightTables tables
    cdef Py_ssize_t behind, ahead       # a token reads the blocks of words this far to each side
    cdef Py_ssize_t n_blocks            # the first entries have one each: the edges, then words
    cdef char* word_blocks              # row r of a word's block is for the token r - ahead after it
    cdef Py_ssize_t block_size          # in bytes
    cdef Pool pool
    cdef Sources of_token               # what a token sums
    cdef Sources of_word[MAX_SHIFTS]    # what a word gives, for each row of its block
    cdef int32_t every_position[STRIP]

    def __init__(self, weights, Parts parts not None, features, Py_ssize_t block_bytes=BLOCK_BYTES):
        self.parts, self.extractor, self.new_batch = parts, features.extractor, features.reader
        cdef const Family* family
        cdef Py_ssize_t f
        for f in range(self.extractor.n_families):
            family = self.extractor.families + f
            if family.of_word:
                self.behind = max(self.behind, -family.shifts[0])
                self.ahead = max(self.ahead, family.shifts[family.n_shifts - 1])
        self.tables = WeightTables(weights, parts.n_columns, self.extractor, features.sizes(), block_bytes)
        self.row_stride = self.tables.row_stride
        self.block_size = (self.behind + 1 + self.ahead) * self.tables.row_size
        # The frequent words come first.
        self.n_blocks = min(self.extractor.n_entries, N_EDGES + block_bytes // self.block_size)
        self.word_blocks = self.tables.lay_out((1 + self.n_blocks) * self.block_size) + self.block_size
        self.list_sources()
        self.sum_word_blocks()

    @property
    def unit(self):
        """What the weights are counted in, or 0 if they are added as doubles."""
        return self.tables.unit

    cdef int list_sources(self) except -1:
        cdef Py_ssize_t f, s, r, lane, row_size = self.tables.row_size, window = self.behind + 1 + self.ahead
        cdef Py_ssize_t n_families = self.extractor.n_families
        cdef const Family* family
        self.pool = Pool()
        self.of_token.items = <RowSource*>self.pool.take((1 + n_families) * MAX_SHIFTS, sizeof(RowSource))
        for r in range(window):
            add_source(&self.of_token, WORD_LANE + window - 1 - r, r * row_size)
            self.of_word[r].items = <RowSource*>self.pool.take(1 + n_families, sizeof(RowSource))
            add_source(&self.of_word[r], OWN_LANE, (r - self.ahead) * row_size)
        for f in range(n_families):
            family, lane = self.extractor.families + f, FAMILY_LANES + f * MOST_KEYS
            for s in range(family.n_shifts if self.tables.families[f].blocks else 0):
                if family.of_word:
                    add_source(&self.of_word[self.ahead - family.shifts[s]], lane, s * row_size)
                else:
                    add_source(&self.of_token, lane + family.shifts[s] - family.shifts[0], s * row_size)
        for r in range(STRIP):
            self.every_position[r] = r
        return 0

    cdef int sum_word_blocks(self) except -1:
        cdef WordScratch scratch = self.new_scratch()
        cdef char** lanes = <char**>scratch.lanes.data
        cdef const int32_t* words[STRIP]
        cdef Py_ssize_t first, count, i, own_row = self.ahead * self.tables.row_size
        for first in range(0, self.n_blocks, <Py_ssize_t>STRIP):
            count = min(self.n_blocks - first, <Py_ssize_t>STRIP)
            for i in range(count):
                words[i] = self.extractor.word_row(first + i, scratch.extracting)
                lanes[OWN_LANE + i] = self.word_blocks + (first + i) * self.block_size + own_row
            self.add_words(kernels(), lanes, words, count)
        return 0

    cdef ScorerScratch new_scratch(self):
        cdef WordScratch scratch = WordScratch(<WordBatch?>self.new_batch())
        scratch.lanes.reserve(FAMILY_LANES + self.extractor.n_families * MOST_KEYS)
        return scratch

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        return self.take_rows(<WordScratch>scratch, sentence)

    cdef inline double* take_rows(self, WordScratch scratch, Py_ssize_t sentence) except NULL nogil:
        cdef Py_ssize_t T = sentence_length(scratch.batch, sentence)
        if not scratch.tokens_left:
            self.score_run(scratch, sentence)
        cdef double* B = <double*>scratch.next_rows
        if self.tables.unit:
            B = scratch.emissions.reserve(T * self.row_stride)
            scratch.simd.scale_shorts(B, <int16_t*>scratch.next_rows, self.tables.unit, T * self.row_stride)
        scratch.next_rows += (T + self.extractor.before + self.extractor.after) * self.tables.row_size
        scratch.tokens_left -= T
        self.parts.spread(B, self.row_stride, T, scratch)
        return B

    cdef int score_run(self, WordScratch scratch, Py_ssize_t first) except -1 nogil:
        """Score a run from this sentence on. An empty sentence ends it."""
        cdef Py_ssize_t t = 0, count, stop = first, row_size = self.tables.row_size
        cdef Py_ssize_t gap = self.extractor.before + self.extractor.after, length = -gap
        while stop < scratch.batch.n_sentences and sentence_length(scratch.batch, stop):
            length += gap + sentence_length(scratch.batch, stop)
            stop += 1
            if length * self.row_stride >= RUN_SCORES:
                break
        cdef const int32_t* tokens = self.extractor.describe(
            <WordBatch>scratch.batch, first, stop, scratch.extracting, False
        )
        # Keys near an end add to positions beyond it. Margins take those sums, and spare a test for each.
        cdef char* sums = scratch.sums.reserve((length + 2 * gap) * row_size) + gap * row_size
        while t < length:
            count = min(length - t, <Py_ssize_t>STRIP)
            self.sum_blocks(scratch, tokens + t * self.extractor.token_width, count, sums + t * row_size)
            t += count
        self.add_the_rest(scratch, tokens, length, sums)
        scratch.next_rows = sums
        scratch.tokens_left = sentence_start(scratch.batch, stop) - sentence_start(scratch.batch, first)
        return 0

    cdef void sum_blocks(
        self, WordScratch scratch, const int32_t* tokens, Py_ssize_t count, char* out
    ) noexcept nogil:
        """Set the rows of the tokens among `count` positions to the sum of what their sources give."""
        cdef char** lanes = <char**>scratch.lanes.data
        cdef int32_t keys[MOST_KEYS]
        cdef int32_t positions[STRIP]
        cdef Py_ssize_t t, f, n_tokens = 0, n_keys = self.behind + count + self.ahead
        cdef Py_ssize_t width = self.extractor.token_width, row_size = self.tables.row_size
        cdef const FamilyWeights* table
        cdef const Family* family
        cdef int32_t entry, n_blocks = self.n_blocks
        for t in range(n_keys):
            entry = tokens[(t - self.behind) * width + ENTRY]
            keys[t] = entry if entry < n_blocks else ZEROS
        list_blocks(lanes + WORD_LANE, self.word_blocks, self.block_size, keys, n_keys, False)
        for f in range(self.extractor.n_families):
            family, table = self.extractor.families + f, self.tables.families + f
            if table.blocks and not family.of_word:
                n_keys = count + family.shifts[family.n_shifts - 1] - family.shifts[0]
                find_keys(family, tokens + family.shifts[0] * width, width, n_keys, keys, False)
                list_family(lanes, self.tables.families, f, keys, n_keys)
        for t in range(count):
            lanes[OWN_LANE + t], positions[n_tokens] = out + t * row_size, t
            n_tokens += tokens[t * width + ENTRY] >= N_EDGES
        cdef RowSums sums = RowSums(
            lanes, RowSource(OWN_LANE, 0), self.of_token.items, &positions[0], self.of_token.count, n_tokens
        )
        self.tables.sum_blocks(scratch.simd, &sums)

    cdef void add_the_rest(
        self, WordScratch scratch, const int32_t* tokens, Py_ssize_t length, char* sums
    ) noexcept nogil:
        """Add the sparse families, and the words that have no block."""
        cdef char** lanes = <char**>scratch.lanes.data
        cdef int32_t keys[STRIP]
        cdef int32_t positions[STRIP]
        cdef const int32_t* words[STRIP]
        cdef Py_ssize_t f, p, i, stop, count, n_blocks = self.n_blocks
        cdef Py_ssize_t width = self.extractor.token_width, row_size = self.tables.row_size
        cdef const Family* family
        for f in range(self.extractor.n_families):
            family = self.extractor.families + f
            if not family.of_word and not self.tables.families[f].blocks:
                p, stop = family.shifts[0], length + family.shifts[family.n_shifts - 1]
                while p < stop:
                    count = min(stop - p, <Py_ssize_t>STRIP)
                    find_keys(family, tokens + p * width, width, count, keys, False)
                    for i in range(count):
                        lanes[OWN_LANE + i] = sums + (p + i) * row_size
                    self.tables.add_sparse(f, keys, lanes + OWN_LANE, count)
                    p += count
        p = 0
        while p < length:
            count = 0
            while p < length and count < STRIP:
                positions[count] = p
                count += tokens[p * width + ENTRY] >= n_blocks
                p += 1
            for i in range(count):
                words[i] = self.extractor.word_row(tokens[positions[i] * width + ENTRY], scratch.extracting)
                lanes[OWN_LANE + i] = sums + positions[i] * row_size
            if count:
                self.add_words(scratch.simd, lanes, words, count)

    cdef void add_words(
        self, const Kernels* simd, char** lanes, const int32_t** words, Py_ssize_t count
    ) noexcept nogil:
        """Add the features of each word alone to its token's row, in OWN_LANE, and to the rows around it."""
        cdef int32_t keys[STRIP]
        cdef Py_ssize_t f, i, r
        cdef const FamilyWeights* table
        cdef const Family* family
        cdef const Sources* sources
        cdef RowSums sums
        for f in range(self.extractor.n_families):
            family, table = self.extractor.families + f, self.tables.families + f
            if family.of_word:
                for i in range(count):
                    keys[i] = words[i][family.key_place]
                if table.blocks:
                    list_family(lanes, self.tables.families, f, keys, count)
                else:
                    self.tables.add_sparse(f, keys, lanes + OWN_LANE, count)
        for r in range(self.behind + 1 + self.ahead):
            sources = &self.of_word[r]
            if sources.count > 1:   # The first is the row itself.
                sums = RowSums(
                    lanes, sources.items[0], sources.items, &self.every_position[0], sources.count, count
                )
                self.tables.sum_blocks(simd, &sums)
