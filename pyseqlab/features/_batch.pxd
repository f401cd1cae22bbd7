from libc.stdint cimport int32_t, int64_t

from pyseqlab._core._memory cimport Bytes, Doubles, Int32s, Int64s
from pyseqlab.text._strings cimport Strings, StringTable, text_of
from pyseqlab.text._utf8 cimport Text


cdef enum:
    UNOBSERVED = -0x7FFFFFFF    # the id of a token that is None; no text lies behind it


cdef class Batch:
    cdef readonly Py_ssize_t n_sentences
    cdef readonly Py_ssize_t n_tokens
    cdef Py_ssize_t first       # the caller's index of the first sentence, for messages
    cdef Int64s starts          # n_sentences + 1 token offsets

    cdef int clear(self, Py_ssize_t first) except -1
    cdef int add_sentence(self, sentence) except -1
    cdef int add_tokens(self, list tokens) except -1
    cdef int add_token(self, token) except -1
    cdef int end_sentence(self) except -1 nogil
    cdef str where(self)


cdef class WordBatch(Batch):
    cdef tuple vocabularies
    cdef Py_ssize_t n_columns   # 0 where a token is a plain str
    cdef bint grow
    cdef bint unobserved        # whether a token may be None
    cdef Int32s ids             # one per token and column; ~i for the i-th string outside the vocabulary
    cdef Bytes novel            # those strings, end to end
    cdef Int64s novel_starts    # offsets into that, and its size
    cdef Bytes utf8             # of the string being read

    cdef int add_string(self, string, Strings vocabulary) except -1


cdef class FeatureBatch(Batch):
    cdef Int64s ends            # n_tokens + 1 offsets into ids
    cdef Int32s ids
    cdef Doubles values         # one per id; empty where every value is 1
    cdef object owner           # of the memory of ids, if that is not the batch

    cdef void borrow_ids(self, owner, int32_t* ids, Py_ssize_t count) noexcept


cdef inline int64_t sentence_start(Batch batch, Py_ssize_t sentence) noexcept nogil:
    return batch.starts.data[sentence]


cdef inline int64_t sentence_length(Batch batch, Py_ssize_t sentence) noexcept nogil:
    return sentence_start(batch, sentence + 1) - sentence_start(batch, sentence)


cdef inline Text novel_text(WordBatch batch, int32_t word) noexcept nogil:
    """The string behind a negative id."""
    cdef const int64_t* starts = batch.novel_starts.data + ~word
    return Text(batch.novel.data + starts[0], starts[1] - starts[0])


cdef inline Text cell_text(WordBatch batch, const StringTable* vocabulary, int32_t word) noexcept nogil:
    """The string behind any id, given the vocabulary of its column."""
    return text_of(vocabulary, word) if word >= 0 else novel_text(batch, word)
