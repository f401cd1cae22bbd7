from libc.stdint cimport int32_t

from pyseqlab._core._memory cimport Bytes, Int64s
from pyseqlab.text._strings cimport Strings
from pyseqlab.text._utf8 cimport Text


cdef double parse_number(Text text, Text notation) noexcept nogil


cdef struct Pieces:     # This is what the features read of the pieces of one word.
    int32_t first       # `first` and `last` are ids in the vocabulary, or -1 if there are no pieces.
    int32_t last
    int32_t count


cdef class PieceSplitter:
    cdef Strings vocabulary, characters, replacements
    cdef const int32_t[::1] replacement_ids     # Each of `characters` has the id of its replacement.
    cdef int32_t ascii_replacement_ids[128]     # ASCII has them by code point too, with -1 for none.
    cdef Py_ssize_t longest_piece               # The longest piece has this many bytes.
    cdef bint subwords

    cdef int split(self, Text word, Bytes normal, Pieces* pieces) except -1 nogil
    cdef int normalise(self, Text word, Bytes normal) except -1 nogil


cdef struct Match:      # This is what the phrases that are found in a sentence say of one token.
    int32_t places      # It has a bit for each of PLACES that the token has in any of them.
    int32_t begins      # The longest phrase that begins here has this many tokens, or 0 if none does.
    int32_t ends        # The longest phrase that ends here has this many.
    int32_t inside      # The longest with tokens on both sides of this one has this many.


cdef class JoinedTokens:
    cdef Bytes text
    cdef Int64s starts, stops   # Each token lies between these offsets in the text.
    cdef bint needs_space       # The last character is one that a space parts from the next word.
    cdef Bytes spelling

    cdef void clear(self) noexcept nogil
    cdef int add(self, Text token) except -1 nogil


cdef class PhraseMatcher:
    cdef readonly Strings phrases
    cdef Strings prefixes       # This has each phrase up to each place where a token could end.


cdef void match_phrases(PhraseMatcher matcher, JoinedTokens tokens, Match* matches) noexcept nogil
