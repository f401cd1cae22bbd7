from pyseqlab.text._utf8 cimport Text


cdef double parse_number(Text text, Text notation) noexcept nogil
