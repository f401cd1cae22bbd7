cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t

from pyseqlab._core._memory cimport Bytes, Int32s, Pool, Structs
from pyseqlab.features._batch cimport WordBatch
from pyseqlab.features._knowledge cimport JoinedTokens, PieceSplitter, Pieces
from pyseqlab.text._spelling cimport Spelling
from pyseqlab.text._strings cimport Strings, StringTable
from pyseqlab.text._utf8 cimport Text


cpdef enum Form:
    # These forms read the word alone, so they can be worked out once per vocabulary entry.
    BIAS
    WORD
    LOWER
    SQUEEZED
    SHAPE
    KINDS
    LENGTH
    LOOKUP
    STEM
    HEAD
    ROOT
    CLUSTER
    FIRST_CODE
    LAST_CODE
    N_PIECES
    # These read the sentence.
    COLUMN
    CAPITALS
    BIN
    # These read the phrases of a word list that are found in the sentence.
    PLACE
    BEGINS
    ENDS
    INSIDE


cpdef enum Case:            # A word is put in one of these cases before it is split into pieces.
    AS_WRITTEN
    LOWER_CASE
    TITLE_CASE


cdef enum:
    N_CASES = 3
    MOST_WORDS = 64                 # This many words go together, so that their cache misses overlap.
    MAX_PARTS = 4
    MAX_SHIFTS = 17
    STRIP = 128                     # This many tokens go together, so that their cache misses overlap.
    MOST_KEYS = STRIP + MAX_SHIFTS  # One call of find_keys finds at most this many.
    BEFORE_START = 0                # Every table of values opens with these two edges of a sentence.
    AFTER_END = 1
    N_EDGES = 2


cdef enum:                          # These are the first places in a token's row.
    ENTRY                           # This is an edge, N_EDGES plus a word's id, or a novel word after those.
    INITIAL                         # This is the first character of the word's shape.
    N_FIXED_PLACES


cdef struct Attribute:
    Form form
    int cut                 # Keep this many leading characters, or trailing ones if negative. 0 keeps all.
    Case letter_case
    int column              # The attribute reads this input column.
    int code                # It reads this column of the table of codes.
    int n_bins
    int place               # Its value id lies here in a token's row. With -1, only the word's row has it.
    StringTable* values
    StringTable* words      # A lexicon gives word i the class entries[i], or none where that is negative.
    const int32_t* entries
    StringTable* classes
    int32_t* value_ids      # If the class settles the value, this has its id for each class from -1.
    Py_ssize_t n_codes      # For a code, `entries` has a row of this many classes for each piece.
    const double* edges     # These ascending numbers part the finest bins of a column of numbers.
    Py_ssize_t n_edges
    Text notation           # This says how the column writes its numbers: see `Bins.notation`.
    void* matcher           # This is a word list's PhraseMatcher.


cdef struct WordStrip:
    Py_ssize_t count
    Spelling spellings[MOST_WORDS]
    Pieces pieces[MOST_WORDS][N_CASES]
    int32_t classes[MOST_WORDS]     # Each word has this class under the attribute `classified`.
    const Attribute* classified


cdef struct Family:         # A family is templates that are shifts of one another, and so share their keys.
    bint of_word            # If this is set, the family reads one word and nothing else.
    int key_place           # Its key id then lies here in a word's row.
    int n_parts
    int places[MAX_PARTS]   # Each part's value id lies this far from the start of the row.
    int n_shifts
    int shifts[MAX_SHIFTS]  # They ascend. The key at position p is a feature of the token at p - shift.
    StringTable* keys
    const uint16_t* index   # Unless NULL, it has the key id plus 1 for all value ids, which start at -1.
    int strides[MAX_PARTS]


cdef class FeaturizerScratch:
    cdef Int32s rows        # These are the rows that `describe` returns.
    cdef Structs novel      # Each of those tokens that is outside the vocabulary has a Text here.
    cdef Int32s novel_rows  # Each also has a word's row here.
    cdef Structs novel_tokens   # Each also has a pointer to its token's row here.
    cdef WordStrip words
    cdef Bytes spellings
    cdef Bytes values       # Values that are not slices of a spelling are put together here.
    cdef Bytes title        # This holds the word in title case.
    cdef Bytes normal       # This holds the word as a PieceSplitter reads it.
    cdef Int32s bins        # Each token of the sentence has its finest bin in one column here.
    cdef JoinedTokens joined
    cdef Structs matches    # Each token of the sentence has a Match here.


@cython.final
cdef class Featurizer:
    cdef object owners
    cdef Strings vocabulary
    cdef Pool pool
    cdef bint grow
    cdef Attribute* attributes
    cdef Family* families
    cdef Py_ssize_t n_attributes, n_families
    cdef Py_ssize_t n_word_attributes   # The attributes of the word alone come first.
    cdef Py_ssize_t first_of_lists      # Those of word lists come last, each list's together.
    cdef PieceSplitter splitter
    cdef int cases                  # It has a bit for each Case in which an attribute reads pieces.
    cdef Py_ssize_t before, after   # No template reads further than this to each side.
    cdef Py_ssize_t n_entries       # The entries are the edges and the vocabulary.
    cdef Py_ssize_t word_width, token_width
    cdef int32_t[:, ::1] word_rows, token_rows  # Each entry has a row in both.

    cdef int set_attributes(self, attributes) except -1
    cdef int attach(self, Attribute* attribute, knowledge) except -1
    cdef int set_families(self, families) except -1
    cdef int describe_entries(self, const int32_t[:] words) except -1
    cdef int split(self, const Spelling* spelling, FeaturizerScratch scratch, Pieces* pieces) except -1 nogil
    cdef int describe_words(
        self, const Text* texts, Py_ssize_t count, int32_t* rows, FeaturizerScratch scratch
    ) except -1 nogil
    cdef int join_attributes(self, int32_t* rows, Py_ssize_t count) except -1 nogil
    cdef void fill_token(self, int32_t* token, const int32_t* word, int32_t entry) noexcept nogil
    cdef int describe_novel(self, FeaturizerScratch scratch) except -1 nogil
    cdef int32_t* describe(
        self, WordBatch batch, Py_ssize_t first, Py_ssize_t stop, FeaturizerScratch scratch
    ) except NULL nogil
    cdef int copy_entries(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, FeaturizerScratch scratch
    ) except -1 nogil
    cdef int describe_sentence(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, FeaturizerScratch scratch
    ) except -1 nogil
    cdef int describe_phrases(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, FeaturizerScratch scratch
    ) except -1 nogil

    cdef inline const int32_t* word_row(self, int32_t entry, FeaturizerScratch scratch) noexcept nogil:
        """Return the row of an entry, or of a novel word that `describe` has just met."""
        if entry < self.n_entries:
            return &self.word_rows[entry, 0]
        return scratch.novel_rows.data + (entry - self.n_entries) * self.word_width


cdef int find_keys(
    const Family* family, const int32_t* rows, Py_ssize_t width, Py_ssize_t count, int32_t* keys, bint grow
) except -1 nogil
