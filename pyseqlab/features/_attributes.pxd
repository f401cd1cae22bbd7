from libc.stdint cimport int32_t

from pyseqlab._core._memory cimport Bytes
from pyseqlab.features._knowledge cimport Pieces
from pyseqlab.text._spelling cimport Spelling
from pyseqlab.text._strings cimport StringTable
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
    MOST_WORDS = 64         # that are described together, so that their cache misses overlap
    LARGEST_NUMERAL = 12    # counts are capped at this


cdef struct Attribute:
    Form form
    int cut                 # keep this many leading characters, or trailing ones if negative; 0 keeps all
    Case letter_case
    int column              # of the input
    int code                # a column of the table of codes
    int n_bins
    int place               # in a token's row, or -1 if only the word's row has it
    StringTable* values
    StringTable* words      # a lexicon gives word i the class entries[i], or none where that is negative
    const int32_t* entries
    StringTable* classes
    int32_t* value_ids      # where the class settles the value: its id for each class from -1; otherwise NULL
    Py_ssize_t n_codes      # for a code, `entries` has a row of this many classes for each piece
    const double* edges     # between the finest bins of a column of numbers, ascending
    Py_ssize_t n_edges
    Text notation           # how that column writes its numbers
    void* matcher           # a word list's PhraseMatcher


cdef struct Words:
    Py_ssize_t count
    Spelling spellings[MOST_WORDS]
    Pieces pieces[MOST_WORDS][N_CASES]
    int32_t classes[MOST_WORDS]     # of each word, under the attribute that is named next
    const Attribute* classified


cdef object own_classes(Form form)
cdef int32_t find_class_value(const Attribute* attribute, int32_t entry, bint grow) except -2 nogil
cdef int32_t bin_of(const Attribute* attribute, Text cell) noexcept nogil
cdef int find_values(
    const Attribute* attribute, Words* words, int32_t* ids, Py_ssize_t row_stride, Bytes room, bint grow
) except -1 nogil


cdef inline int32_t class_value(const Attribute* attribute, int32_t entry, bint grow) except -2 nogil:
    """The id of a class's value. A new one is added if `grow`, and otherwise gives -1."""
    if grow and attribute.value_ids[entry] < 0:
        attribute.value_ids[entry] = find_class_value(attribute, entry, True)
    return attribute.value_ids[entry]


cdef inline int32_t numeral(Py_ssize_t count) noexcept nogil:
    """The class of a count."""
    return min(count, <Py_ssize_t>LARGEST_NUMERAL)
