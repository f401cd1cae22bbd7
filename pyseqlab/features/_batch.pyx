"""Sentences are read into integer ids under the GIL, so that the rest can run without it."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_Check, PyUnicode_GET_LENGTH
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from pyseqlab.text._strings cimport find, id_of, make_key
from pyseqlab.text._utf8 cimport encode

from collections.abc import Iterable, Mapping, Set
from numbers import Real
from unicodedata import normalize

import numpy as np

from pyseqlab import limits

cdef Py_ssize_t MAX_TOKEN_LENGTH = limits.MAX_TOKEN_LENGTH
cdef Py_ssize_t MAX_SENTENCE_LENGTH = limits.MAX_SENTENCE_LENGTH


def as_list(items, str what):
    """Turn any ordered iterable into a list. A string is refused: it would give an item per character."""
    if type(items) is list:
        return items
    if type(items).__name__ == "ItemSequence":  # python-crfsuite's sentence cannot be iterated.
        return items.items()
    if isinstance(items, (str, bytes, Mapping, Set)) or not isinstance(items, Iterable):
        hint = "; split it first" if isinstance(items, str) else ""
        raise TypeError(f"{what} must be a list, not {type(items).__name__}{hint}")
    if hasattr(type(items), "columns"):     # A data frame would give the names of its columns.
        raise TypeError(f"{what} must be a list or one column of a table, not a whole table")
    return list(items)


cdef object array_of(const void* data, Py_ssize_t count, dtype):
    """Copy compiled memory into a read-only array."""
    return np.frombuffer((<const char*>data)[:count * np.dtype(dtype).itemsize], dtype)


cdef class Batch:
    """Sentences end to end. A subclass says how a token is read."""

    def __cinit__(self):
        self.starts = Int64s()
        self.starts.append(0)

    def read(self, sentences):
        """Add every sentence of an iterable, and return self."""
        for sentence in sentences:
            PyErr_CheckSignals()
            self.add_sentence(sentence)
        return self

    @property
    def lengths(self):
        return np.diff(array_of(self.starts.data, self.starts.size, np.int64))

    def split(self, const int64_t[::1] cuts not None):
        """Also begin a sentence at each of these tokens. Empty sentences are dropped."""
        old_starts = array_of(self.starts.data, self.starts.size, np.int64)
        cdef const int64_t[::1] starts = np.union1d(old_starts, np.clip(cuts, 0, self.n_tokens))
        self.starts.size, self.n_sentences = 0, starts.shape[0] - 1
        memcpy(self.starts.extend(starts.shape[0]), &starts[0], starts.shape[0] * sizeof(int64_t))

    cdef int clear(self, Py_ssize_t first) except -1:
        self.first = first
        self.n_sentences = self.n_tokens = 0
        self.starts.size = 1
        return 0

    cdef int add_sentence(self, sentence) except -1:
        if type(sentence) is not list:
            sentence = as_list(sentence, f"sentence {self.first + self.n_sentences}")
        if len(<list>sentence) > MAX_SENTENCE_LENGTH:
            raise ValueError(
                f"sentence {self.first + self.n_sentences} has {len(sentence):,} tokens, and the limit is "
                f"{MAX_SENTENCE_LENGTH:,}; split it"
            )
        for token in <list>sentence:
            self.add_token(token)
            self.n_tokens += 1
        return self.end_sentence()

    cdef int add_token(self, token) except -1:
        raise NotImplementedError

    cdef int end_sentence(self) except -1 nogil:
        self.starts.append(self.n_tokens)
        self.n_sentences += 1
        return 0

    cdef str where(self):
        """Name the place of the token that is being read, for a message."""
        cdef Py_ssize_t position = self.n_tokens - sentence_start(self, self.n_sentences)
        return f"sentence {self.first + self.n_sentences}, token {position}"


cdef inline bint may_compose(Text text) noexcept nogil:
    """Tell whether NFC could change a text. It changes nothing below U+0300, whose first byte is 0xCC."""
    cdef Py_ssize_t i
    for i in range(text.size):
        if <unsigned char>text.data[i] >= 0xCC:
            return True
    return False


cdef tuple NUMBER_TYPES = (float, int, np.bool_, Real)


cdef str as_numeral(number):
    """Write a number as a file would. Equal numbers, such as 1, 1.0 and True, give the same numeral."""
    if isinstance(number, (int, np.integer)):
        return str(int(number))
    number = float(number)
    return str(int(number)) if number.is_integer() else repr(number)


cdef class WordBatch(Batch):
    """Tokens that are words, or with `columns`, tuples of one string per vocabulary. All are read in NFC.

    A cell after the first may be a number, read as its numeral. With `unobserved`, a word may be None.
    """

    def __cinit__(self, vocabularies, *, bint columns=False, bint grow=False, bint unobserved=False):
        self.vocabularies = tuple([<Strings?>vocabulary for vocabulary in vocabularies])
        self.n_columns = len(self.vocabularies) if columns else 0
        self.grow, self.unobserved = grow, unobserved
        self.ids, self.novel, self.novel_starts, self.utf8 = Int32s(), Bytes(), Int64s(), Bytes()
        self.novel_starts.append(0)

    @property
    def words(self):
        """Return the id of each token's word, negative outside the vocabulary."""
        return self.column(0)

    def column(self, Py_ssize_t index):
        """Return the id of each token's cell in one column, counted from 0."""
        return array_of(self.ids.data, self.ids.size, np.int32)[index::len(self.vocabularies)]

    cdef int clear(self, Py_ssize_t first) except -1:
        self.ids.size = self.novel.size = 0
        self.novel_starts.size = 1
        return Batch.clear(self, first)

    cdef int add_token(self, token) except -1:
        cdef Py_ssize_t i
        if not self.n_columns and PyUnicode_Check(token):
            return self.add_string(token, <Strings>self.vocabularies[0])
        if token is None and self.unobserved and not self.n_columns:
            self.ids.append(UNOBSERVED)
            return 0
        if not self.n_columns or not isinstance(token, tuple):
            kind = f"tuples of {self.n_columns} cells" if self.n_columns else "words (str)"
            raise TypeError(f"{self.where()} is {type(token).__name__}, but this model reads {kind}")
        if len(<tuple>token) != self.n_columns:
            raise ValueError(
                f"{self.where()} has {len(token)} columns, but this model reads {self.n_columns}"
            )
        for i in range(self.n_columns):
            string = (<tuple>token)[i]
            if not PyUnicode_Check(string):
                if not i or not isinstance(string, NUMBER_TYPES):
                    kind = "str or a number" if i else "str"
                    raise TypeError(
                        f"{self.where()}: column {i + 1} must be {kind}, not {type(string).__name__}"
                    )
                string = as_numeral(string)
            self.add_string(string, <Strings>self.vocabularies[i])
        return 0

    cdef int add_string(self, string, Strings vocabulary) except -1:
        cdef Text text
        if PyUnicode_GET_LENGTH(string) > MAX_TOKEN_LENGTH:
            raise ValueError(
                f"{self.where()} has {len(string):,} characters, and the limit is {MAX_TOKEN_LENGTH:,}"
            )
        encode(string, self.utf8, &text)
        # A vocabulary holds NFC only, so a hit needs no normalising.
        cdef int32_t word = find(&vocabulary.table, make_key(text))
        if word < 0 and may_compose(text):
            string = normalize("NFC", string)
            encode(string, self.utf8, &text)
            word = find(&vocabulary.table, make_key(text))
        if word < 0 and self.grow:
            word = id_of(&vocabulary.table, text, True)
        elif word < 0:
            if -self.novel_starts.size <= UNOBSERVED:
                raise ValueError(f"{self.where()}: the text is too long for one batch; split it")
            word = ~<int32_t>(self.novel_starts.size - 1)
            memcpy(self.novel.extend(text.size), text.data, text.size)
            self.novel_starts.append(self.novel.size)
        self.ids.append(word)
        return 0


cdef class FeatureBatch(Batch):
    """Tokens as feature ids with values: what a linear model trains on."""

    def __cinit__(self):
        self.ends, self.ids, self.values = Int64s(), Int32s(), Doubles()
        self.ends.append(0)

    cdef void borrow_ids(self, owner, int32_t* ids, Py_ssize_t count) noexcept:
        """Use these ids without a copy. The batch can then take no more tokens."""
        self.owner, self.ids.data, self.ids.size = owner, ids, count

    cdef int clear(self, Py_ssize_t first) except -1:
        self.ids.size = self.values.size = 0
        self.ends.size = 1
        return Batch.clear(self, first)

    def to_arrays(self):
        """Copy the batch as a sparse matrix with a row per token: (row offsets, feature ids, values)."""
        ids = array_of(self.ids.data, self.ids.size, np.int32)
        values = array_of(self.values.data, self.values.size, np.float64)
        ends = array_of(self.ends.data, self.ends.size, np.int64)
        return ends, ids, values if len(values) else np.ones(len(ids))

    def put_first(self, const uint8_t[::1] chosen not None):
        """Within each token, move the chosen features ahead of the others. `chosen` is indexed by id."""
        cdef int32_t* ids = self.ids.data
        cdef double* values = self.values.data
        cdef Py_ssize_t t, i, front
        for t in range(self.n_tokens):
            front = self.ends.data[t]
            for i in range(front, self.ends.data[t + 1]):
                if chosen[ids[i]]:
                    ids[front], ids[i] = ids[i], ids[front]
                    if self.values.size:
                        values[front], values[i] = values[i], values[front]
                    front += 1

    def compact(self, Py_ssize_t n_features):
        """Number the features that occur from 0, in order of appearance, and return their old ids."""
        cdef int32_t[::1] renumbered = np.full(n_features, -1, np.int32)
        cdef int64_t[::1] old = np.empty(n_features, np.int64)
        cdef int32_t* ids = self.ids.data
        cdef Py_ssize_t i, count = 0
        for i in range(self.ids.size):
            if renumbered[ids[i]] < 0:
                renumbered[ids[i]] = count
                old[count] = ids[i]
                count += 1
            ids[i] = renumbered[ids[i]]
        return np.array(old[:count])
