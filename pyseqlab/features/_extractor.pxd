from libc.stdint cimport int32_t, int64_t

from pyseqlab._core._memory cimport Bytes, Int32s, Pool, Structs
from pyseqlab.features._attributes cimport Attribute
from pyseqlab.features._batch cimport WordBatch
from pyseqlab.features._phrases cimport JoinedTokens
from pyseqlab.features._pieces cimport Pieces, PieceSplitter
from pyseqlab.text._spelling cimport Spelling, SpellingScratch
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


cdef struct Family:         # templates that are shifts of one another, and so share their keys
    bint of_word            # it reads one word and nothing else
    int n_parts
    int places[MAX_PARTS]   # where each part's value id is, counted from the start of the token's row
    int n_shifts
    int shifts[MAX_SHIFTS]  # ascending; the key at position p is a feature of the token at p - shift
    StringTable* keys
    const int32_t* index    # the key id for each combination of value ids (from -1), or NULL to hash them
    int strides[MAX_PARTS]  # 0 past the last part


cdef class ExtractorScratch:
    cdef Int32s rows        # what `describe` returns
    cdef SpellingScratch spelling
    cdef Bytes value        # an attribute's value that is put together from pieces
    cdef Structs keys       # a Key for each attribute of the word
    cdef Bytes title        # the word in title case
    cdef Bytes normal       # the word as a PieceSplitter reads it
    cdef JoinedTokens joined
    cdef Structs matches    # a Match for each token of the sentence


cdef class Extractor:
    cdef object owners
    cdef Strings vocabulary
    cdef Pool pool
    cdef Attribute* attributes
    cdef Family* families
    cdef Py_ssize_t n_attributes, n_families
    cdef Py_ssize_t n_word_attributes   # those of the word alone, which come first
    cdef Py_ssize_t first_of_lists      # those of word lists come last, each list's together
    cdef Py_ssize_t longest_class
    cdef PieceSplitter splitter
    cdef int cases                  # a bit for each Case in which some attribute reads the word's pieces
    cdef Py_ssize_t reach           # the largest offset in any template
    # A row has a value id per attribute, the case of the word's first letter, and last the word's entry:
    # its id plus N_EDGES, or -1 outside the vocabulary.
    cdef Py_ssize_t width
    cdef int32_t[:, ::1] known      # the row of each vocabulary entry

    cdef int attach(self, Attribute* attribute, knowledge) except -1
    cdef int split(self, const Spelling* spelling, ExtractorScratch scratch, Pieces* pieces) except -1 nogil
    cdef int describe_word(self, Text word, int32_t* row, ExtractorScratch scratch, bint grow) except -1 nogil
    cdef int32_t* describe(
        self, WordBatch batch, Py_ssize_t first, Py_ssize_t stop, ExtractorScratch scratch, bint grow
    ) except NULL nogil
    cdef int describe_sentence(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, ExtractorScratch scratch, bint grow
    ) except -1 nogil
    cdef int describe_phrases(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, ExtractorScratch scratch, bint grow
    ) except -1 nogil


cdef int find_keys(
    const Family* family, const int32_t* rows, Py_ssize_t width, Py_ssize_t count, int32_t* keys, bint grow
) except -1 nogil
