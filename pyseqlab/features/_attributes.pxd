from libc.stdint cimport int32_t

from pyseqlab._core._memory cimport Bytes
from pyseqlab.features._knowledge cimport Pieces
from pyseqlab.text._spelling cimport Spelling
from pyseqlab.text._strings cimport StringTable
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
    MOST_WORDS = 64         # This many words are described together, so that their cache misses overlap.
    LARGEST_NUMERAL = 12    # Counts are capped at this number.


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


cdef object own_classes(Form form)
cdef int32_t find_class_value(const Attribute* attribute, int32_t entry, bint grow) except -2 nogil
cdef int32_t finest_bin(const Attribute* attribute, Text cell) noexcept nogil
cdef int find_values(
    const Attribute* attribute, WordStrip* words, int32_t* ids, Py_ssize_t row_stride, Bytes room, bint grow
) except -1 nogil


cdef inline int32_t class_value(const Attribute* attribute, int32_t entry, bint grow) except -2 nogil:
    """Return the id of a class's value. A new one is added if `grow`, and otherwise gives -1."""
    if grow and attribute.value_ids[entry] < 0:
        attribute.value_ids[entry] = find_class_value(attribute, entry, True)
    return attribute.value_ids[entry]


cdef inline int32_t numeral(Py_ssize_t count) noexcept nogil:
    """Return the class of a count, which is the count up to a cap."""
    return min(count, <Py_ssize_t>LARGEST_NUMERAL)
