from libc.stdint cimport int32_t

from pyseqlab._core._memory cimport Bytes, Int64s
from pyseqlab.text._spelling cimport SpellingScratch
from pyseqlab.text._strings cimport Strings
from pyseqlab.text._utf8 cimport Text


cdef double parse_number(Text text, Text notation) noexcept nogil


cdef struct Pieces:     # of one word
    int32_t first       # an id in the vocabulary, or -1 if there are no pieces; likewise the next
    int32_t last
    int32_t count


cdef class PieceSplitter:
    cdef Strings vocabulary, characters, replacements
    cdef const int32_t[::1] replacement_ids     # for each of `characters`
    cdef int32_t ascii_replacement_ids[128]     # the same by code point, and -1 for none
    cdef Py_ssize_t longest_piece               # in bytes
    cdef bint subwords

    cdef int split(self, Text word, Bytes normal, Pieces* pieces) except -1 nogil
    cdef int normalise(self, Text word, Bytes normal) except -1 nogil


cdef struct Match:      # what the phrases that are found in a sentence say of one token
    int32_t places      # a bit for each of PLACES that the token has in any of them
    int32_t begins      # the tokens in the longest phrase that begins here, or 0
    int32_t ends        # that ends here
    int32_t inside      # that has tokens on both sides of this one


cdef class JoinedTokens:
    cdef Bytes text
    cdef Int64s starts, stops   # of each token in the text
    cdef bint needs_space       # whether the last character is one that a space parts from the next word
    cdef SpellingScratch spelling

    cdef void clear(self) noexcept nogil
    cdef int add(self, Text token) except -1 nogil


cdef class PhraseMatcher:
    cdef readonly Strings phrases
    cdef Strings prefixes       # each phrase up to each place where a token could end


cdef void match_phrases(PhraseMatcher matcher, JoinedTokens tokens, Match* matches) noexcept nogil
