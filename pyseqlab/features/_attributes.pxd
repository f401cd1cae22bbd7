from libc.stdint cimport int32_t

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
    # Read from the sentence.
    COLUMN
    CAPITALS


cdef struct Attribute:
    Form form
    int cut                 # keep this many leading characters, or trailing ones if negative; 0 keeps all
    int column
    StringTable* values
    StringTable* words      # a lexicon gives word i the class entries[i], or none where that is negative
    const int32_t* entries
    StringTable* classes


cdef Text numeral(Py_ssize_t number) noexcept nogil
cdef void make_keys(
    const Attribute* attributes, Py_ssize_t count, const Spelling* spelling, char* room, Key* keys
) noexcept nogil
