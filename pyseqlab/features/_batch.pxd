from libc.stdint cimport int32_t, int64_t

from pyseqlab._core._memory cimport Bytes, Doubles, Int32s, Int64s
from pyseqlab.text._strings cimport Strings, StringTable, text_of
from pyseqlab.text._utf8 cimport Text


cdef enum:
    UNOBSERVED = -0x7FFFFFFF    # This is the id of a token that is None. No text lies behind it.


cdef class Batch:
    cdef readonly Py_ssize_t n_sentences
    cdef readonly Py_ssize_t n_tokens
    cdef Py_ssize_t first       # Messages count sentences from this, the caller's index of the first.
    cdef Int64s starts          # Sentence i has the tokens from starts[i] to starts[i + 1].

    cdef int clear(self, Py_ssize_t first) except -1
    cdef int add_sentence(self, sentence) except -1
    cdef int add_token(self, token) except -1
    cdef int end_sentence(self) except -1 nogil
    cdef str where(self)


cdef class WordBatch(Batch):
    cdef tuple vocabularies
    cdef Py_ssize_t n_columns   # It is 0 where a token is a plain str.
    cdef bint grow
    cdef bint unobserved        # If this is set, a token may be None.
    cdef Int32s ids             # Each cell has an id, which is ~i for the i-th string outside the vocabulary.
    cdef Bytes novel            # The strings outside the vocabulary lie here, end to end.
    cdef Int64s novel_starts    # The i-th of them lies from novel_starts[i] to novel_starts[i + 1].
    cdef Bytes utf8             # The string that is being read is encoded here.

    cdef int add_string(self, string, Strings vocabulary) except -1
    cdef int32_t number(self, Text text, Strings vocabulary) except? -1 nogil


cdef class FeatureBatch(Batch):
    cdef Int64s ends            # Token t has the ids from ends[t] to ends[t + 1].
    cdef Int32s ids
    cdef Doubles values         # Each id has a value, unless all are 1 and this is empty.
    cdef object owner           # If the ids are borrowed, this keeps their memory alive.

    cdef void borrow_ids(self, owner, int32_t* ids, Py_ssize_t count) noexcept


cdef inline int64_t sentence_start(Batch batch, Py_ssize_t sentence) noexcept nogil:
    return batch.starts.data[sentence]


cdef inline int64_t sentence_length(Batch batch, Py_ssize_t sentence) noexcept nogil:
    return sentence_start(batch, sentence + 1) - sentence_start(batch, sentence)


cdef inline Text novel_text(WordBatch batch, int32_t word) noexcept nogil:
    """Return the string behind a negative id."""
    cdef const int64_t* starts = batch.novel_starts.data + ~word
    return Text(batch.novel.data + starts[0], starts[1] - starts[0])


cdef inline Text cell_text(WordBatch batch, const StringTable* vocabulary, int32_t word) noexcept nogil:
    """Return the string behind any id, given the vocabulary of its column."""
    return text_of(vocabulary, word) if word >= 0 else novel_text(batch, word)
