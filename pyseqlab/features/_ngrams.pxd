cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t, uint8_t

from pyseqlab._core._memory cimport Bytes, Int32s, Int64s
from pyseqlab.features._batch cimport Batch, FeatureBatch
from pyseqlab.text._scanner cimport Scanner
from pyseqlab.text._strings cimport StringTable
from pyseqlab.text._utf8 cimport Text


cdef class DocumentBatch(Batch):
    cdef Bytes texts        # The texts lie here in UTF-8, end to end.
    cdef Int64s ends        # Text i lies from ends[i] to ends[i + 1].
    cdef Bytes utf8         # The str that is being read is encoded here.


cdef inline Text text_at(DocumentBatch batch, Py_ssize_t index) noexcept nogil:
    cdef const int64_t* ends = batch.ends.data + index
    return Text(batch.texts.data + ends[0], ends[1] - ends[0])


cdef enum:                      # These are the kinds of feature.
    WORDS
    PIECES
    PAIRS
    TRIPLES


@cython.final
cdef class NgramCounts:
    cdef uint8_t[::1] cells
    cdef uint64_t mask

    cdef inline uint8_t* cell(self, const int32_t* ngram) noexcept nogil


@cython.final
cdef class Ngrams:
    cdef readonly list tables
    cdef StringTable* lookups[4]
    cdef Py_ssize_t n_kinds
    cdef bint stems             # If this is set, a word's only piece is its stem, as in format 1.
    cdef const uint8_t[::1] is_cut  # It says for each word id whether its pieces are features too.
    cdef Scanner scanner

    # Each kind of n-gram has a stream, with the id of what starts at each position, or -1.
    cdef Int32s words, pairs, triples
    cdef Int64s ends            # Each text ends at this position of the streams.

    # These two describe the last text that was collected.
    cdef Py_ssize_t length      # This is 1 plus its words, of which unknown ones count only with pieces.
    cdef Int32s to_cut          # These words give pieces. Each is an id, or ~i for the scanner's token i.

    cdef Bytes seen             # Each feature has the stamp of the last text that had it.
    cdef uint8_t stamp
    cdef Int64s unknown_hashes  # This is a hash set of the text's unknown words.

    cdef int extract(self, Text text, FeatureBatch batch, bint with_pieces) except -1 nogil
    cdef int add_pieces(self, int32_t word, Int32s ids, bint grow) except -1 nogil
    cdef int add_text(self, Text text, bint grow) except -1 nogil
    cdef int join(
        self, int kind, Int32s shorter, Int32s longer, bint grow, NgramCounts counts
    ) except -1 nogil
    cdef int learn_kind(self, int kind, Int32s shorter, Int32s longer, Py_ssize_t most) except -1
    cdef int prune(self, int kind, Int32s stream, Py_ssize_t most, Py_ssize_t too_rare) except -1
    cdef int learn_pieces(self, Py_ssize_t most) except -1
    cdef int collect(self, Py_ssize_t text, FeatureBatch batch, bint with_pieces) except -1 nogil
    cdef int add_known(self, int kind, Int32s stream, Py_ssize_t text, Int32s ids) except -1 nogil
    cdef void drop_repeats(self, Int32s ids, Py_ssize_t first) noexcept nogil
    cdef int choose_words(self, Py_ssize_t text, const int32_t* known, Py_ssize_t n_known) except -1 nogil
    cdef int drop_unknown_repeats(self, Py_ssize_t end) except -1 nogil
    cdef Py_ssize_t first_id(self, int kind) noexcept nogil
