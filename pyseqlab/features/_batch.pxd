from libc.stdint cimport int32_t, int64_t

from pyseqlab._core._buffer cimport Buffer
from pyseqlab.text._strings cimport Strings
from pyseqlab.text._utf8 cimport Text


cdef enum:
    UNOBSERVED = -0x7FFFFFFF    # the id of a token that is None; no text lies behind it


cdef class Batch:
    cdef readonly Py_ssize_t n_sentences
    cdef readonly Py_ssize_t n_tokens
    cdef Py_ssize_t first       # the caller's index of the first sentence, for messages
    cdef Buffer starts          # n_sentences + 1 int64 token offsets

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
    cdef Buffer ids             # int32, one per token and column; negative outside the vocabulary
    cdef Buffer novel           # those strings, each after its int32 size
    cdef Buffer space

    cdef int add_string(self, string, Strings vocabulary) except -1


cdef class FeatureBatch(Batch):
    cdef Buffer ends            # n_tokens + 1 int64 offsets into ids
    cdef Buffer ids             # int32
    cdef Buffer values          # float64, one per id; empty where every value is 1
    cdef object lender          # owns the memory of ids, if the batch does not

    cdef void borrow_ids(self, lender, int32_t* ids, Py_ssize_t count) noexcept


cdef inline int64_t sentence_start(Batch batch, Py_ssize_t sentence) noexcept nogil:
    return (<int64_t*>batch.starts.data)[sentence]


cdef inline int64_t sentence_length(Batch batch, Py_ssize_t sentence) noexcept nogil:
    return sentence_start(batch, sentence + 1) - sentence_start(batch, sentence)


cdef inline Text novel_text(WordBatch batch, int32_t word) noexcept nogil:
    """The string behind a negative id."""
    cdef const int32_t* size = <int32_t*>batch.novel.data + ~word
    return Text(<const char*>(size + 1), size[0])
