from libc.stdint cimport int32_t

from pyseqlab.features._pieces cimport Pieces
from pyseqlab.text._spelling cimport Spelling
from pyseqlab.text._strings cimport Key, StringTable
from pyseqlab.text._utf8 cimport Text


cpdef enum Form:
    # Read from the word alone, so they can be worked out once per vocabulary entry.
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
    # Read from the sentence.
    COLUMN
    CAPITALS
    BIN
    # Read from the phrases of a word list that are found in the sentence.
    PLACE
    BEGINS
    ENDS
    INSIDE


cpdef enum Case:            # in which a word is split into pieces
    AS_WRITTEN
    LOWER_CASE
    TITLE_CASE


cdef enum:
    N_CASES = 3


cdef struct Attribute:
    Form form
    int cut                 # keep this many leading characters, or trailing ones if negative; 0 keeps all
    Case letter_case
    int column              # of the input
    int code                # a column of the table of codes
    int n_bins
    StringTable* values
    StringTable* words      # a lexicon gives word i the class entries[i], or none where that is negative
    const int32_t* entries
    StringTable* classes
    Py_ssize_t n_codes      # for a code, `entries` has a row of this many classes for each piece
    const double* edges     # between the finest bins of a column of numbers, ascending
    Py_ssize_t n_edges
    void* matcher           # a word list's PhraseMatcher


cdef Text numeral(Py_ssize_t number) noexcept nogil
cdef Text bin_of(const Attribute* attribute, Text cell) noexcept nogil
cdef void make_keys(
    const Attribute* attributes, Py_ssize_t count, const Spelling* spelling, const Pieces* pieces, char* room,
    Key* keys,
) noexcept nogil
