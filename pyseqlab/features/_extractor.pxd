from libc.stdint cimport int32_t, int64_t

from pyseqlab.features._attributes cimport Attribute
from pyseqlab.features._batch cimport WordBatch
from pyseqlab.features._buffer cimport Buffer
from pyseqlab.features._strings cimport Strings, Table, id_of
from pyseqlab.features._utf8 cimport Text


cdef enum:
    MAX_PARTS = 4
    MAX_SHIFTS = 17


cdef struct Family:         # templates that are shifts of one another, and so share their keys
    bint of_word            # it reads one word and nothing else
    int n_parts
    int places[MAX_PARTS]   # of its parts' value ids, from the start of a row
    int n_shifts
    int shifts[MAX_SHIFTS]  # ascending; the key at position p is a feature of the token at p - shift
    Table* keys
    const int32_t* index    # or NULL. The key id for every combination of value ids, each counted from -1
    int strides[MAX_PARTS]


cdef struct Notes:
    Buffer rows
    Buffer spelling
    Buffer value
    Buffer keys


cdef class Extractor:
    cdef object owners
    cdef Strings vocabulary
    cdef Buffer storage
    cdef Attribute* attributes
    cdef Family* families
    cdef Py_ssize_t n_attributes, n_families
    cdef Py_ssize_t n_word_attributes   # those of the word alone, which come first
    cdef Py_ssize_t longest_class
    cdef Py_ssize_t reach           # the largest offset in any template
    cdef Py_ssize_t width           # of a row: a value id per attribute, then the word's first letter's case
    cdef int32_t[:, ::1] known      # the row of each vocabulary entry

    cdef int describe_word(self, Text word, int32_t* row, Notes* space, bint grow) except -1 nogil
    cdef int32_t* describe(
        self, WordBatch batch, Py_ssize_t sentence, Notes* space, bint grow
    ) except NULL nogil


cdef void release(Notes* space) noexcept nogil


cdef inline bint join(const Family* family, const int32_t* row, int32_t* parts) noexcept nogil:
    """Gather the value ids that make a family's key at one row. False if any of them is unknown."""
    cdef int32_t signs = 0
    cdef int i
    for i in range(family.n_parts):
        parts[i] = row[family.places[i]]
        signs |= parts[i]
    return signs >= 0


cdef inline int32_t key_at(const Family* family, const int32_t* row, bint grow) except -2 nogil:
    """The id of a family's key at one row, or -1."""
    cdef int32_t parts[MAX_PARTS]
    cdef Py_ssize_t i, place = 0
    if family.n_parts == 1:
        return row[family.places[0]]
    if family.index:
        for i in range(family.n_parts):
            place += (row[family.places[i]] + 1) * family.strides[i]
        return family.index[place]
    if not join(family, row, parts):
        return -1
    return id_of(family.keys, Text(<char*>parts, family.n_parts * sizeof(int32_t)), grow)
