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

Each step waits for memory about once, however many tokens it takes. So short sentences are laid end to
end, with their edges between them, and scored as one *sequence*. Each of its positions is a token or an edge.
"""

cimport cython
from libc.stdint cimport INT16_MAX, int16_t, int32_t, int64_t, uint8_t

from pyseqlab._core._memory cimport Bytes, Doubles, Pool, Structs
from pyseqlab._core._simd cimport Kernels, RowSource, RowSums, kernels, prefetch, stride_for
from pyseqlab.features._batch cimport WordBatch, sentence_length, sentence_start
from pyseqlab.features._templates cimport (
    ENTRY,
    Featurizer,
    FeaturizerScratch,
    Family,
    MAX_SHIFTS,
    MOST_KEYS,
    N_EDGES,
    STRIP,
    find_keys,
)
from pyseqlab.models._labeller cimport LARGEST_KEPT, Scorer, ScorerScratch
from pyseqlab.models.linear._feature_scorer cimport Parts

import numpy as np

from pyseqlab._core.aligned import lookup_table
from pyseqlab.features.sparse import PackedMatrix

ctypedef fused Cell:
    int16_t
    double

cdef enum:
    LONG_ROW = 256          # A row of more bytes is summed for one position at a time.
    WORD_SHARE = 32         # A family of one word serves only rare words, so it gets 1 / 32 of the budget.


cdef struct FamilyWeights:
    # A dense family has a block for each key from -1, with a row for each shift. A sparse one has NULL here.
    char* blocks
    Py_ssize_t block_size
    # A sparse family has the cells starts[key] to starts[key + 1], for each key from -1.
    const int64_t* starts
    const int32_t* places   # A cell's place counts cells from the start of the row of its key's position.
    const char* cells


cdef list split_by_family(weights, sizes):
    """Return a PackedMatrix for each family, whose arrays are views of those of `weights`."""
    families, row, cell = [], 0, 0
    for size in sizes:
        counts = weights.counts[row:row + size]
        cells = slice(cell, cell + int(counts.sum()))
        families.append(PackedMatrix(counts, weights.columns[cells], weights.values[cells], weights.unit))
        row, cell = row + size, cells.stop
    return families


cdef object largest_magnitude(values):
    return max(int(values.max(initial=0)), -int(values.min(initial=0)))


cdef inline void add_cells(
    const FamilyWeights* table, const Cell* cells, const int32_t* keys, char** rows, Py_ssize_t count
) noexcept nogil:
    """Add each key's cells to its row."""
    cdef const int64_t* starts = table.starts
    cdef const int32_t* places = table.places
    cdef Py_ssize_t i, c
    cdef Cell* row
    for i in range(count):
        prefetch(places + starts[keys[i]])
        prefetch(cells + starts[keys[i]])
    for i in range(count):
        row = <Cell*>rows[i]
        for c in range(starts[keys[i]], starts[keys[i] + 1]):
            row[places[c]] += cells[c]


@cython.final
@cython.internal
cdef class WeightTables:
    """A linear model's weights, laid out family by family. `sizes` counts the features of each family.

    Where the weights are multiples of one unit and no token's sum can overflow, a cell is a 16-bit count of
    that unit. Otherwise it is a double. The smallest families are dense, up to `budget` bytes in all.
    The constructor makes these choices, and `lay_out` then fills the tables.
    """

    cdef double unit                # This is 0 if the cells are doubles.
    cdef Py_ssize_t row_stride      # A stride counts cells, and a size counts bytes.
    cdef Py_ssize_t row_size
    cdef FamilyWeights* families
    cdef list weights, dense_sizes  # Each family has a PackedMatrix, and the size of its blocks or 0.
    cdef Featurizer featurizer
    cdef Pool pool
    cdef list memory

    def __cinit__(self, weights, Py_ssize_t n_columns, Featurizer featurizer not None, sizes, budget):
        cdef Py_ssize_t f
        if len(sizes) != featurizer.n_families or sum(sizes) != len(weights.counts):
            raise ValueError("the weights do not match the features")
        self.weights, self.featurizer = split_by_family(weights, sizes), featurizer
        largest_sum = 0
        for f in range(featurizer.n_families if weights.unit else 0):
            largest_sum += featurizer.families[f].n_shifts * largest_magnitude(self.weights[f].values)
        self.unit = weights.unit if largest_sum <= INT16_MAX else 0
        self.row_stride = stride_for(n_columns)
        self.row_size = self.row_stride * (sizeof(int16_t) if self.unit else sizeof(double))
        self.dense_sizes, left = [0] * len(sizes), budget
        for f in np.argsort(sizes, kind="stable"):
            size = (sizes[f] + featurizer.families[f].n_shifts) * self.row_size
            if size <= min(left, budget // WORD_SHARE if featurizer.families[f].of_word else budget):
                self.dense_sizes[f], left = size, left - size

    cdef char* lay_out(self, Py_ssize_t spare_size) except NULL:
        """Fill the tables, and return `spare_size` more zeroed bytes: one allocation wastes fewest pages."""
        memory = lookup_table(np.uint8, sum(self.dense_sizes) + spare_size)
        cdef uint8_t[::1] view = memory
        cdef FamilyWeights* table
        cdef const Family* family
        cdef Py_ssize_t f, used = 0
        self.pool, self.memory = Pool(), [memory]
        self.families = <FamilyWeights*>self.pool.take(self.featurizer.n_families, sizeof(FamilyWeights))
        for f in range(self.featurizer.n_families):
            table, family = self.families + f, self.featurizer.families + f
            table.blocks, table.block_size = NULL, family.n_shifts * self.row_size
            if self.dense_sizes[f]:
                table.blocks = <char*>&view[0] + used + table.block_size
                self.fill_dense(memory[used + table.block_size:], self.weights[f])
                used += self.dense_sizes[f]
            else:
                self.fill_sparse(table, family, self.weights[f])
        return <char*>&view[0] + used

    cdef object cells_of(self, weights):
        """Return a family's cells. One cell is added, so that the array is never empty."""
        cells = np.zeros(len(weights.values) + 1, np.int16 if self.unit else np.float64)
        cells[:len(weights.values)] = weights.values
        if weights.unit and not self.unit:
            cells *= weights.unit
        return cells

    cdef fill_dense(self, memory, weights):
        """Put each cell in its row and column."""
        cells, firsts = self.cells_of(weights), np.arange(len(weights.counts)) * self.row_stride
        memory.view(cells.dtype)[firsts.repeat(weights.counts) + weights.columns] = cells[:len(cells) - 1]

    cdef int fill_sparse(self, FamilyWeights* table, const Family* family, weights) except -1:
        cdef const uint8_t[::1] cells = self.cells_of(weights).view(np.uint8)
        cdef const int32_t[::1] counts = weights.counts.astype(np.int32)
        cdef int32_t[::1] places = np.concatenate([weights.columns, [0]], dtype=np.int32)
        cdef Py_ssize_t key, s, c, first = 0, n_keys = counts.shape[0] // family.n_shifts
        cdef int64_t[::1] starts = np.zeros(n_keys + 2, np.int64)
        for key in range(n_keys):
            for s in range(family.n_shifts):
                for c in range(first, first + counts[key * family.n_shifts + s]):
                    places[c] -= family.shifts[s] * self.row_stride
                first += counts[key * family.n_shifts + s]
            starts[key + 2] = first
        self.memory += [starts, places, cells]
        table.starts, table.places, table.cells = &starts[1], &places[0], <const char*>&cells[0]
        return 0

    cdef void add_sparse(
        self, Py_ssize_t f, const int32_t* keys, char** rows, Py_ssize_t count
    ) noexcept nogil:
        """Add the weights of some keys, at every shift. `rows` has each key's own row."""
        cdef const FamilyWeights* table = self.families + f
        if self.unit:
            add_cells(table, <const int16_t*>table.cells, keys, rows, count)
        else:
            add_cells(table, <const double*>table.cells, keys, rows, count)

    cdef void sum_blocks(self, const Kernels* simd, const RowSums* sums) noexcept nogil:
        """The kernel takes a few columns of all positions at a time, but long rows are best read whole."""
        cdef RowSums some = sums[0]
        cdef Py_ssize_t done = 0
        if self.row_size > LONG_ROW:
            some.n_positions = 1
        while done < sums.n_positions:
            some.positions = sums.positions + done
            (simd.sum_short_blocks if self.unit else simd.sum_double_blocks)(&some, self.row_stride)
            done += some.n_positions


BLOCK_BYTES = 40 * 2**20
"""The vocabulary's blocks may take this many bytes, and the dense families as many again."""

cdef enum:
    MOST_SCORES = 16384     # A sequence takes no further sentence once it has this many scores.
    ZEROS = -1              # A block of zeros precedes all others, and has this key.

# Positions are summed a strip at a time. A strip's blocks are listed in one table of pointers, which has a
# lane of MOST_KEYS pointers for the words and one for each family. A RowSource indexes that table.
cdef enum:
    OWN_LANE = 0            # This lane points to the rows that take the sums.
    WORD_LANE = MOST_KEYS
    FAMILY_LANES = 2 * MOST_KEYS


cdef struct Sources:
    RowSource* items
    Py_ssize_t count


cdef inline void add_source(Sources* sources, Py_ssize_t index, Py_ssize_t offset) noexcept:
    sources.items[sources.count] = RowSource(index, offset)
    sources.count += 1


cdef inline void list_blocks(
    char** lane, char* blocks, Py_ssize_t size, const int32_t* keys, Py_ssize_t count
) noexcept nogil:
    """Point to each key's block, and prefetch it, or the start of a long one."""
    cdef Py_ssize_t i
    cdef char* block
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
    list_blocks(lanes, tables[f].blocks, tables[f].block_size, keys, count)


@cython.final
@cython.internal
cdef class WordScratch(ScorerScratch):
    cdef FeaturizerScratch featurizing
    cdef Structs lanes
    cdef Bytes sums             # Each position of the sequence has a row of cells here.
    cdef Doubles scaled         # These are one sentence's sums as doubles.
    cdef char* next_rows        # The rows of the sequence's next sentence start here.
    cdef Py_ssize_t tokens_left

    def __cinit__(self):
        self.featurizing, self.lanes = FeaturizerScratch(), Structs(sizeof(char*))
        self.sums, self.scaled = Bytes(), Doubles()

    cdef bint is_large(self) noexcept:
        cdef Py_ssize_t own = self.sums.block.capacity + self.scaled.block.capacity
        return ScorerScratch.is_large(self) or own > LARGEST_KEPT


@cython.final
cdef class WordScorer(Scorer):
    """Scores words. It never changes, so a word that has no block is worked out each time it occurs."""

    cdef object new_batch
    cdef Featurizer featurizer
    cdef Parts parts
    cdef WeightTables tables
    cdef Py_ssize_t behind, ahead       # A token reads the blocks of words this far to each side.
    cdef Py_ssize_t n_blocks            # The edges and the first words have a block, this many in all.
    cdef char* word_blocks              # Row r of a word's block is for the token r - ahead after it.
    cdef Py_ssize_t block_size
    cdef Pool pool
    cdef Sources of_token               # A token sums one row from each of these sources.
    cdef Sources of_word[MAX_SHIFTS]    # Each row of a word's block is summed from one list of sources.
    cdef int32_t every_position[STRIP]

    def __init__(self, weights, Parts parts not None, features, *, Py_ssize_t block_bytes=BLOCK_BYTES):
        self.parts, self.featurizer, self.new_batch = parts, features.featurizer, features.reader
        cdef const Family* family
        cdef Py_ssize_t f
        for f in range(self.featurizer.n_families):
            family = self.featurizer.families + f
            if family.of_word:
                self.behind = max(self.behind, -family.shifts[0])
                self.ahead = max(self.ahead, family.shifts[family.n_shifts - 1])
        if len(parts.held) < parts.n_columns:
            weights = weights._replace(columns=np.asarray(parts.places)[weights.columns])
            if weights.columns.min(initial=0) < 0:
                raise ValueError("a weight lies in a column that is not held")
        self.tables = WeightTables(weights, len(parts.held), self.featurizer, features.sizes(), block_bytes)
        self.row_stride = stride_for(parts.n_columns)
        self.block_size = (self.behind + 1 + self.ahead) * self.tables.row_size
        # The frequent words come first.
        self.n_blocks = min(self.featurizer.n_entries, N_EDGES + block_bytes // self.block_size)
        self.word_blocks = self.tables.lay_out((1 + self.n_blocks) * self.block_size) + self.block_size
        self.list_sources()
        self.sum_word_blocks()

    @property
    def unit(self):
        """The unit that the weights are counted in, or 0 if they are added as doubles."""
        return self.tables.unit

    cdef int list_sources(self) except -1:
        cdef Py_ssize_t f, s, r, lane, row_size = self.tables.row_size, window = self.behind + 1 + self.ahead
        cdef Py_ssize_t n_families = self.featurizer.n_families
        cdef const Family* family
        self.pool = Pool()
        self.of_token.items = <RowSource*>self.pool.take((1 + n_families) * MAX_SHIFTS, sizeof(RowSource))
        for r in range(window):
            add_source(&self.of_token, WORD_LANE + window - 1 - r, r * row_size)
            self.of_word[r].items = <RowSource*>self.pool.take(1 + n_families, sizeof(RowSource))
            add_source(&self.of_word[r], OWN_LANE, (r - self.ahead) * row_size)
        for f in range(n_families):
            family, lane = self.featurizer.families + f, FAMILY_LANES + f * MOST_KEYS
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
                words[i] = self.featurizer.word_row(first + i, scratch.featurizing)
                lanes[OWN_LANE + i] = self.word_blocks + (first + i) * self.block_size + own_row
            self.add_words(kernels(), lanes, words, count)
        return 0

    cdef ScorerScratch new_scratch(self):
        cdef WordScratch scratch = WordScratch(<WordBatch?>self.new_batch())
        scratch.lanes.reserve(FAMILY_LANES + self.featurizer.n_families * MOST_KEYS)
        return scratch

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        return self.take_rows(<WordScratch>scratch, sentence)

    cdef inline double* take_rows(self, WordScratch scratch, Py_ssize_t sentence) except NULL nogil:
        cdef Py_ssize_t T = sentence_length(scratch.batch, sentence)
        if not scratch.tokens_left:
            self.score_sequence(scratch, sentence)
        cdef double* B = <double*>scratch.next_rows
        cdef double unit = self.tables.unit
        if unit:
            B = scratch.scaled.reserve(T * self.tables.row_stride)
            scratch.simd.scale_shorts(B, <int16_t*>scratch.next_rows, unit, T * self.tables.row_stride)
        scratch.next_rows += (T + self.featurizer.before + self.featurizer.after) * self.tables.row_size
        scratch.tokens_left -= T
        return self.parts.label_scores(B, T, scratch.emissions)

    cdef int score_sequence(self, WordScratch scratch, Py_ssize_t first) except -1 nogil:
        """Score several sentences from `first` on as one sequence. An empty sentence ends it."""
        cdef Py_ssize_t t = 0, count, stop = first, row_size = self.tables.row_size
        cdef Py_ssize_t gap = self.featurizer.before + self.featurizer.after, length = -gap
        while stop < scratch.batch.n_sentences and sentence_length(scratch.batch, stop):
            length += gap + sentence_length(scratch.batch, stop)
            stop += 1
            if length * self.tables.row_stride >= MOST_SCORES:
                break
        cdef const int32_t* tokens = self.featurizer.describe(
            <WordBatch>scratch.batch, first, stop, scratch.featurizing
        )
        # Keys near an end add to positions beyond it. Margins take those sums, and spare a test for each.
        cdef char* sums = scratch.sums.reserve((length + 2 * gap) * row_size) + gap * row_size
        while t < length:
            count = min(length - t, <Py_ssize_t>STRIP)
            self.sum_blocks(scratch, tokens + t * self.featurizer.token_width, count, sums + t * row_size)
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
        cdef Py_ssize_t width = self.featurizer.token_width, row_size = self.tables.row_size
        cdef const FamilyWeights* table
        cdef const Family* family
        cdef int32_t entry, n_blocks = self.n_blocks
        for t in range(n_keys):
            entry = tokens[(t - self.behind) * width + ENTRY]
            keys[t] = entry if entry < n_blocks else ZEROS
        list_blocks(lanes + WORD_LANE, self.word_blocks, self.block_size, keys, n_keys)
        for f in range(self.featurizer.n_families):
            family, table = self.featurizer.families + f, self.tables.families + f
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
        cdef Py_ssize_t width = self.featurizer.token_width, row_size = self.tables.row_size
        cdef const Family* family
        for f in range(self.featurizer.n_families):
            family = self.featurizer.families + f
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
                words[i] = self.featurizer.word_row(tokens[positions[i] * width + ENTRY], scratch.featurizing)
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
        for f in range(self.featurizer.n_families):
            family, table = self.featurizer.families + f, self.tables.families + f
            if family.of_word:
                for i in range(count):
                    keys[i] = words[i][family.key_place]
                if table.blocks:
                    list_family(lanes, self.tables.families, f, keys, count)
                else:
                    self.tables.add_sparse(f, keys, lanes + OWN_LANE, count)
        for r in range(self.behind + 1 + self.ahead):
            sources = &self.of_word[r]
            if sources.count > 1:   # The first source is the row itself.
                sums = RowSums(
                    lanes, sources.items[0], sources.items, &self.every_position[0], sources.count, count
                )
                self.tables.sum_blocks(simd, &sums)
