cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t

from pyseqlab._core._memory cimport Bytes, Int32s, Pool, Structs
from pyseqlab.features._attributes cimport Attribute, Words
from pyseqlab.features._batch cimport WordBatch
from pyseqlab.features._knowledge cimport JoinedTokens, PieceSplitter, Pieces
from pyseqlab.text._spelling cimport Spelling
from pyseqlab.text._strings cimport Strings, StringTable
from pyseqlab.text._utf8 cimport Text


cdef enum:
    MAX_PARTS = 4
    MAX_SHIFTS = 17
    STRIP = 128                     # tokens that are handled together, so that their cache misses overlap
    MOST_KEYS = STRIP + MAX_SHIFTS  # in one call of find_keys
    BEFORE_START = 0                # every table of values opens with these two
    AFTER_END = 1
    N_EDGES = 2


cdef enum:                          # the first places in a token's row
    ENTRY                           # an edge, N_EDGES plus a word's id, or a novel word counted on from those
    INITIAL                         # the first character of the word's shape
    N_FIXED_PLACES


cdef struct Family:         # templates that are shifts of one another, and so share their keys
    bint of_word            # it reads one word and nothing else
    int key_place           # if so, where its key id is in a word's row
    int n_parts
    int places[MAX_PARTS]   # where each part's value id is, from the start of the word's or token's row
    int n_shifts
    int shifts[MAX_SHIFTS]  # ascending; the key at position p is a feature of the token at p - shift
    StringTable* keys
    const uint16_t* index   # the key id plus 1 for each combination of value ids, which start at -1; or NULL
    int strides[MAX_PARTS]
    bint has_small_index    # it stays in cache


cdef class FeaturizerScratch:
    cdef Int32s rows        # what `describe` returns
    cdef Structs novel      # a Text for each of those tokens that is outside the vocabulary
    cdef Int32s novel_rows  # and a word's row for each
    cdef Structs novel_tokens   # and a pointer to each one's token's row
    cdef Words words
    cdef Bytes spellings
    cdef Bytes values       # that are put together from pieces
    cdef Bytes title        # the word in title case
    cdef Bytes normal       # the word as a PieceSplitter reads it
    cdef JoinedTokens joined
    cdef Structs matches    # a Match for each token of the sentence


@cython.final
cdef class Featurizer:
    cdef object owners
    cdef Strings vocabulary
    cdef Pool pool
    cdef Attribute* attributes
    cdef Family* families
    cdef Py_ssize_t n_attributes, n_families
    cdef Py_ssize_t n_word_attributes   # those of the word alone, which come first
    cdef Py_ssize_t first_of_lists      # those of word lists come last, each list's together
    cdef PieceSplitter splitter
    cdef int cases                  # a bit for each Case in which some attribute reads the word's pieces
    cdef Py_ssize_t before, after   # the furthest that any template reads to each side
    cdef Py_ssize_t n_entries       # the edges and the vocabulary
    cdef Py_ssize_t word_width, token_width
    cdef int32_t[:, ::1] word_rows, token_rows  # of each entry

    cdef int set_attributes(self, attributes) except -1
    cdef int attach(self, Attribute* attribute, knowledge) except -1
    cdef int set_families(self, families) except -1
    cdef int describe_entries(self, const int32_t[:] words, bint grow) except -1
    cdef int split(self, const Spelling* spelling, FeaturizerScratch scratch, Pieces* pieces) except -1 nogil
    cdef int describe_words(
        self, const Text* texts, Py_ssize_t count, int32_t* rows, FeaturizerScratch scratch, bint grow
    ) except -1 nogil
    cdef int join_attributes(self, int32_t* rows, Py_ssize_t count, bint grow) except -1 nogil
    cdef void fill_token(self, int32_t* token, const int32_t* word, int32_t entry) noexcept nogil
    cdef int describe_novel(self, FeaturizerScratch scratch, bint grow) except -1 nogil
    cdef int32_t* describe(
        self, WordBatch batch, Py_ssize_t first, Py_ssize_t stop, FeaturizerScratch scratch, bint grow
    ) except NULL nogil
    cdef int copy_entries(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, FeaturizerScratch scratch
    ) except -1 nogil
    cdef int describe_sentence(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, FeaturizerScratch scratch, bint grow
    ) except -1 nogil
    cdef int describe_phrases(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, FeaturizerScratch scratch, bint grow
    ) except -1 nogil

    cdef inline const int32_t* word_row(self, int32_t entry, FeaturizerScratch scratch) noexcept nogil:
        """The row of an entry, or of a novel word that `describe` has just met."""
        if entry < self.n_entries:
            return &self.word_rows[entry, 0]
        return scratch.novel_rows.data + (entry - self.n_entries) * self.word_width


cdef int find_keys(
    const Family* family, const int32_t* rows, Py_ssize_t width, Py_ssize_t count, int32_t* keys, bint grow
) except -1 nogil
