"""Emissions that are looked up by word, with their expected counts, and those of the extended HMM."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport log, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from pyseqlab._core._memory cimport Bytes, Doubles
from pyseqlab._core._simd cimport stride_for
from pyseqlab._core._scores cimport spend
from pyseqlab.features._batch cimport UNOBSERVED, WordBatch, novel_text, sentence_length, sentence_start
from pyseqlab.text._spelling cimport Spelling, find_spelling, prefix, suffix
from pyseqlab.text._strings cimport Strings, StringTable, id_of, text_of
from pyseqlab.text._utf8 cimport Text
from pyseqlab.models._labeller cimport Scorer, ScorerScratch

import numpy as np


@cython.final
cdef class TableScorer(Scorer):
    """A word scores its own cells, and `unseen` under any other tag. With `unobserved`, None scores 0."""

    cdef Strings words
    cdef bint unobserved
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] tags
    cdef const double[::1] scores
    cdef const double[::1] unseen

    def __cinit__(self, Strings words not None, cells, unseen, *, bint unobserved):
        self.words, self.unobserved, self.row_stride = words, unobserved, stride_for(len(unseen))
        self.starts, self.tags, self.scores = cells
        self.unseen = np.concatenate([unseen, np.zeros(self.row_stride - len(unseen))])
        if self.starts.shape[0] != len(words) + 1:
            raise ValueError("the cells do not match the words")

    cdef ScorerScratch new_scratch(self):
        return ScorerScratch(WordBatch([self.words], unobserved=self.unobserved))

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        cdef Py_ssize_t t, c, T = sentence_length(scratch.batch, sentence)
        cdef const int32_t* words = (<WordBatch>scratch.batch).ids.data
        cdef double* B = scratch.emissions.reserve(T * self.row_stride)
        cdef double* row
        words += sentence_start(scratch.batch, sentence)
        for t in range(T):
            row = B + t * self.row_stride
            if words[t] == UNOBSERVED:
                memset(row, 0, self.row_stride * sizeof(double))
                continue
            memcpy(row, &self.unseen[0], self.row_stride * sizeof(double))
            if words[t] >= 0:
                for c in range(self.starts[words[t]], self.starts[words[t] + 1]):
                    row[self.tags[c]] = self.scores[c]
        return B


def add_rows(double[:, ::1] totals not None, const int32_t[::1] places not None, const double[:, ::1] rows):
    """totals[places[t]] += rows[t] for each t whose place is not negative, far faster than `np.add.at`."""
    cdef Py_ssize_t t, j
    if rows is None or rows.shape[0] != places.shape[0] or rows.shape[1] != totals.shape[1]:
        raise ValueError("the rows do not match their places")
    for t in range(places.shape[0]):
        if places[t] >= totals.shape[0]:
            raise ValueError(f"there is no row {places[t]}")
        if places[t] >= 0:
            for j in range(rows.shape[1]):
                totals[places[t], j] += rows[t, j]


# The extended HMM's emissions are log P(tag | word) / P(tag), plus a shift from each neighbouring word.
#
# P(tag | word) is refined in steps, from all rare words down to the word itself. A step has counts C and a
# strength a, and turns the distribution P into (C + a P) / (sum(C) + a). Its row of cells holds C / a, so
# only the tags that it saw are touched. The vocabulary's scores are worked out once, as far as a memory cap
# allows, and any other word's on the spot by the same code. Every score is divided by the table's
# temperature.

READY_BYTES = 32 * 2**20

cdef enum:
    LONGEST_SUFFIX = 6
    LONGEST_PREFIX = 3
    # Where each of a word's attributes stands in its list. Affixes run from short to long.
    CAPITAL = 0     # the first symbol of the shape: a capital, a small letter, a digit and so on
    SHAPE = 1
    PREFIXES = 2
    SUFFIXES = PREFIXES + LONGEST_PREFIX
    N_ATTRIBUTES = SUFFIXES + LONGEST_SUFFIX


cdef inline int32_t find_one(
    StringTable* table, char kind, Text capital, Text text, Bytes buffer, bint grow
) except -2 nogil:
    cdef char* key = buffer.reserve(1 + capital.size + text.size)
    key[0] = kind
    memcpy(key + 1, capital.data, capital.size)
    memcpy(key + 1 + capital.size, text.data, text.size)
    return id_of(table, Text(key, 1 + capital.size + text.size), grow)


cdef int find_attributes(
    StringTable* table, const Spelling* spelling, Bytes buffer, bint grow, int32_t* ids
) except -1 nogil:
    """Fill `ids` with a word's attributes, or -1 for those that are new or longer than the word."""
    cdef Text capital = prefix(spelling.shape, 1), nothing = prefix(spelling.shape, 0)
    cdef Py_ssize_t n
    memset(ids, -1, N_ATTRIBUTES * sizeof(int32_t))
    ids[CAPITAL] = find_one(table, CAPITAL, capital, nothing, buffer, grow)
    ids[SHAPE] = find_one(table, SHAPE, nothing, spelling.shape, buffer, grow)
    for n in range(min(LONGEST_PREFIX, spelling.length)):
        ids[PREFIXES + n] = find_one(table, PREFIXES, capital, prefix(spelling.lower, n + 1), buffer, grow)
        if ids[PREFIXES + n] < 0:
            break
    for n in range(min(LONGEST_SUFFIX, spelling.length)):
        ids[SUFFIXES + n] = find_one(table, SUFFIXES, capital, suffix(spelling.lower, n + 1), buffer, grow)
        if ids[SUFFIXES + n] < 0:
            break
    return 0


@cython.final
@cython.internal
cdef class BackoffScratch(ScorerScratch):
    cdef Bytes spelling
    cdef Bytes key
    cdef Doubles by_capital, by_shape, by_prefix

    def __cinit__(self):
        self.spelling, self.key = Bytes(), Bytes()
        self.by_capital, self.by_shape, self.by_prefix = Doubles(), Doubles(), Doubles()


def spelling_attributes(Strings words not None):
    """The distinct attributes in some words, and a row of their ids for each word, padded with -1."""
    cdef Strings attributes = Strings()
    cdef int32_t[:, ::1] ids = np.empty((len(words), N_ATTRIBUTES), np.int32)
    cdef BackoffScratch scratch = BackoffScratch(WordBatch([words]))
    cdef Spelling spelling
    cdef int32_t word
    for word in range(words.table.count):
        PyErr_CheckSignals()
        find_spelling(text_of(&words.table, word), scratch.spelling, &spelling)
        find_attributes(&attributes.table, &spelling, scratch.key, True, &ids[word, 0])
    return attributes, np.asarray(ids)


@cython.final
cdef class BackoffScorer(Scorer):
    """Scores a `BackoffTable`."""

    cdef Strings words, forms, attributes
    cdef const int64_t[::1] starts
    cdef const int32_t[::1] tags
    cdef const double[::1] values, rare, frequencies
    cdef Py_ssize_t K, form_rows, attribute_rows, after_rows, before_rows
    cdef double scale               # 1 / temperature
    cdef double[:, ::1] ready       # the scores of the words that training met first, which are the commonest
    cdef int32_t[::1] ready_forms

    def __cinit__(self, table, Py_ssize_t ready_bytes=READY_BYTES):
        self.words, self.forms, self.attributes = table.words, table.forms, table.attributes
        self.starts, self.tags, self.values = table.cells
        self.rare, self.frequencies = table.rare, table.frequencies
        self.scale = 1 / table.temperature
        self.form_rows, self.attribute_rows, self.after_rows, self.before_rows, n_rows = table.first_rows()
        self.K, self.row_stride = len(table.rare), stride_for(len(table.rare))
        if self.starts.shape[0] != n_rows + 1 or self.frequencies.shape[0] != self.K:
            raise ValueError("the parts of the table differ in size")

        cdef BackoffScratch scratch = self.new_scratch()
        cdef Py_ssize_t word, n_ready = min(self.form_rows, ready_bytes // (8 * self.row_stride))
        self.ready, self.ready_forms = np.empty((n_ready, self.row_stride)), np.empty(n_ready, np.int32)
        for word in range(n_ready):
            self.ready_forms[word] = self.score_word(scratch, word, &self.ready[word, 0])

    def seen_scores(self):
        """For each cell of the words' rows, the score of that word and tag before its neighbours shift it."""
        cdef BackoffScratch scratch = self.new_scratch()
        cdef double[::1] row = np.empty(self.row_stride), scores = np.empty(self.starts[self.form_rows])
        cdef Py_ssize_t word, c
        for word in range(self.form_rows):
            self.score_word(scratch, word, &row[0])
            for c in range(self.starts[word], self.starts[word + 1]):
                scores[c] = row[self.tags[c]]
        return np.asarray(scores)

    cdef ScorerScratch new_scratch(self):
        return BackoffScratch(WordBatch([self.words], unobserved=True))

    cdef inline void shift(self, double* scores, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t c
        for c in range(self.starts[row], self.starts[row + 1]):
            scores[self.tags[c]] += self.scale * self.values[c]

    cdef inline double refine(
        self, double* shares, double total, Py_ssize_t first_row, const int32_t* ids, Py_ssize_t count
    ) noexcept nogil:
        """Mix the counts of each id's row into `shares`, which adds up to `total`. Return its new sum.

        A negative id is skipped. Nothing is normalised: P + C / a is in proportion to the refined estimate.
        """
        cdef Py_ssize_t i, c
        cdef double added
        for i in range(count):
            if ids[i] >= 0:
                added = 0
                for c in range(self.starts[first_row + ids[i]], self.starts[first_row + ids[i] + 1]):
                    shares[self.tags[c]] += total * self.values[c]
                    added += self.values[c]
                total += total * added
        return total

    cdef double guess(self, const int32_t* ids, double* shares, BackoffScratch scratch) except? -1 nogil:
        """Set `shares` in proportion to P(tag | spelling), and return their sum."""
        cdef Py_ssize_t j, size = self.K * sizeof(double)
        cdef double* by_capital = scratch.by_capital.reserve(self.K)
        cdef double* by_shape = scratch.by_shape.reserve(self.K)
        cdef double* by_prefix = scratch.by_prefix.reserve(self.K)
        memcpy(by_capital, &self.rare[0], size)
        cdef double total = self.refine(by_capital, 1, self.attribute_rows, ids + CAPITAL, 1)
        memcpy(by_shape, by_capital, size)
        memcpy(by_prefix, by_capital, size)
        memcpy(shares, by_capital, size)
        self.refine(by_shape, total, self.attribute_rows, ids + SHAPE, 1)
        self.refine(by_prefix, total, self.attribute_rows, ids + PREFIXES, LONGEST_PREFIX)
        self.refine(shares, total, self.attribute_rows, ids + SUFFIXES, LONGEST_SUFFIX)
        # The shape and the prefix overlap with the suffix in what they tell, so each counts half.
        for j in range(self.K):
            shares[j] *= sqrt(by_shape[j] * by_prefix[j]) / by_capital[j]
        total = 0
        for j in range(self.K):
            total += shares[j]
        return total

    cdef int32_t score_word(self, BackoffScratch scratch, int32_t word, double* scores) except -2 nogil:
        """Fill a row of scores, and return the id of the word's lower case, or -1."""
        cdef Spelling spelling
        cdef int32_t attributes[N_ATTRIBUTES]
        cdef Py_ssize_t j
        cdef Text text = (
            text_of(&self.words.table, word) if word >= 0 else novel_text(<WordBatch>scratch.batch, word)
        )
        find_spelling(text, scratch.spelling, &spelling)
        find_attributes(&self.attributes.table, &spelling, scratch.key, False, attributes)
        cdef int32_t form = id_of(&self.forms.table, spelling.lower, False)
        cdef double total = self.guess(attributes, scores, scratch)
        total = self.refine(scores, total, self.form_rows, &form, 1)
        total = self.refine(scores, total, 0, &word, 1)
        for j in range(self.K):
            scores[j] = self.scale * log(scores[j] / (total * self.frequencies[j]))
        memset(scores + self.K, 0, (self.row_stride - self.K) * sizeof(double))
        return form

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        cdef Py_ssize_t t, T = sentence_length(scratch.batch, sentence), row_stride = self.row_stride
        cdef const int32_t* words = (<WordBatch>scratch.batch).ids.data
        cdef double* B = scratch.emissions.reserve(T * row_stride)
        cdef double* row
        cdef int32_t form, previous = -1
        words += sentence_start(scratch.batch, sentence)
        for t in range(T):
            row = B + t * row_stride
            if words[t] == UNOBSERVED:
                memset(row, 0, row_stride * sizeof(double))
                form = -1
            elif 0 <= words[t] < self.ready.shape[0]:
                memcpy(row, &self.ready[words[t], 0], row_stride * sizeof(double))
                form = self.ready_forms[words[t]]
            else:
                form = self.score_word(<BackoffScratch>scratch, words[t], row)
                spend(&scratch.effort, 30 * row_stride)
            if previous >= 0:
                self.shift(row, self.after_rows + previous)
            if form >= 0 and t:
                self.shift(row - row_stride, self.before_rows + form)
            previous = form
        return B


def product_at(sparse, const double[:, :] dense not None, wanted):
    """The matrix product of `sparse` and `dense`, at the cells of `wanted` only."""
    cdef const int64_t[::1] starts = sparse.starts, wanted_starts = wanted.starts
    cdef const int32_t[::1] columns = sparse.columns, wanted_columns = wanted.columns
    cdef const double[::1] values = sparse.values
    cdef double[::1] product = np.zeros(wanted_columns.shape[0])
    cdef Py_ssize_t row, c, w
    for row in range(starts.shape[0] - 1):
        PyErr_CheckSignals()
        for c in range(starts[row], starts[row + 1]):
            for w in range(wanted_starts[row], wanted_starts[row + 1]):
                product[w] += values[c] * dense[columns[c], wanted_columns[w]]
    return np.asarray(product)
