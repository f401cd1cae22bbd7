"""Templates, run compiled: from word ids to value ids, and from those to feature ids."""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from pyseqlab.features._batch cimport FeatureBatch, novel_text, sentence_length, sentence_start
from pyseqlab.features._buffer cimport extend, reserve
from pyseqlab.features._spelling cimport Spelling, prefix, spell, suffix
from pyseqlab.features._strings cimport find, id_of, make_key, text_of

import numpy as np

cdef enum:
    BEFORE_START = 0        # every table of values opens with these two
    AFTER_END = 1
    LONGEST_ENDING = 4
    SHORTEST_STEM = 2

cdef const char* KIND_NAMES = "____X____x__Xx____d_X_d__xd_Xxd____.X__._x_.Xx_.__d.X_d._xd.Xxd."
cdef const char* NUMERALS = "00010203040506070809101112"


cdef inline Text numeral(Py_ssize_t number) noexcept nogil:
    """A number as text, capped at 12."""
    number = min(number, 12)
    return Text(NUMERALS + 2 * number + (number < 10), 1 + (number >= 10))


cdef inline int32_t entry_of(const Attribute* attribute, Text word) noexcept nogil:
    cdef int32_t number = find(attribute.words, make_key(word))
    return attribute.entries[number] if number >= 0 else -1


cdef inline Text look_up(const Attribute* attribute, const Spelling* spelling) noexcept nogil:
    """The class of a word, or failing that of its squeezed form. Empty where the lexicon has neither."""
    cdef int32_t entry = entry_of(attribute, spelling.lower)
    if entry < 0 and 0 < spelling.squeezed.size != spelling.lower.size:
        entry = entry_of(attribute, spelling.squeezed)
    return text_of(attribute.classes, entry) if entry >= 0 else Text("", 0)


cdef int stem_and_ending(const Attribute* attribute, const Spelling* spelling, Buffer* space, Text* value) except -1 nogil:
    """The class of the longest known word that this one extends, then what it adds."""
    cdef Py_ssize_t length
    cdef int32_t entry
    cdef Text ending, name
    cdef char* out
    value[0] = Text("", 0)
    for length in range(1, min(LONGEST_ENDING, spelling.length - SHORTEST_STEM) + 1):
        ending = suffix(spelling.lower, length)
        entry = entry_of(attribute, Text(spelling.lower.data, spelling.lower.size - ending.size))
        if entry >= 0:
            name = text_of(attribute.classes, entry)
            value.size = name.size + 1 + ending.size
            value.data = out = reserve(space, value.size)
            memcpy(out, name.data, name.size)
            out[name.size] = c"+"
            memcpy(out + name.size + 1, ending.data, ending.size)
            break
    return 0


cdef Text known_end(const Attribute* attribute, const Spelling* spelling, bint leading) noexcept nogil:
    cdef Py_ssize_t length
    cdef Text piece
    cdef int32_t entry
    for length in range(min(spelling.length - 1, 12), 0, -1):
        piece = prefix(spelling.lower, length) if leading else suffix(spelling.lower, length)
        if piece.size < 4:
            break
        entry = entry_of(attribute, piece)
        if entry >= 0:
            return text_of(attribute.classes, entry)
    return Text("", 0)


cdef void release(Notes* space) noexcept nogil:
    free(space.rows.data)
    free(space.spelling.data)
    free(space.value.data)


@cython.final
cdef class Extractor:
    """Runs over the tables of a `WordFeatures`, which checks them.

    `attributes` holds (attribute, values, lexicon) and `families` holds (parts, shifts, keys). The vocabulary
    entries in `words` are described at once, and a batch may use no others. With `grow`, tables take new values.
    """

    def __cinit__(self, Strings vocabulary not None, attributes, families, const int32_t[:] words, bint grow):
        cdef Attribute* attribute
        cdef Family* family
        cdef const int32_t[::1] entries
        cdef Py_ssize_t i, j
        self.owners = attributes, families
        self.vocabulary = vocabulary
        self.n_attributes, self.n_families = len(attributes), len(families)
        self.width = self.n_attributes + 1
        reserve(&self.storage, self.n_attributes * sizeof(Attribute) + self.n_families * sizeof(Family))
        self.attributes = <Attribute*>self.storage.data
        self.families = <Family*>(self.attributes + self.n_attributes)
        for i, (described, values, lexicon) in enumerate(attributes):
            attribute = self.attributes + i
            attribute.form, attribute.cut, attribute.column = described.form, described.cut, described.column
            attribute.values = &(<Strings?>values).table
            if lexicon is not None:
                entries = lexicon.entries
                attribute.entries = &entries[0] if entries.shape[0] else NULL
                attribute.words = &(<Strings?>lexicon.words).table
                attribute.classes = &(<Strings?>lexicon.classes).table
        for i, (parts, shifts, keys) in enumerate(families):
            family = self.families + i
            family.n_parts, family.n_shifts = len(parts), len(shifts)
            family.keys = &(<Strings?>keys).table
            family.of_word = True
            for j, (index, offset) in enumerate(parts):
                family.places[j] = offset * self.width + index
                family.of_word &= offset == 0 and self.attributes[<int>index].form < COLUMN
                self.reach = max(self.reach, -min(shifts), max(shifts) + offset)
            for j in range(family.n_shifts):
                family.shifts[j] = shifts[j]

        cdef Notes space
        memset(&space, 0, sizeof(space))
        self.known = np.empty((len(vocabulary), self.width), np.int32)
        try:
            for i in range(words.shape[0]):
                self.describe_word(text_of(&vocabulary.table, words[i]), &self.known[words[i], 0], &space, grow)
        finally:
            release(&space)

    def __dealloc__(self):
        free(self.storage.data)

    cdef int describe_word(self, Text word, int32_t* row, Notes* space, bint grow) except -1 nogil:
        """Fill in the attributes of the word alone."""
        cdef Spelling spelling
        cdef Attribute* attribute
        cdef Text value
        cdef Py_ssize_t i
        spell(word, &space.spelling, &spelling)
        for i in range(self.n_attributes):
            attribute = self.attributes + i
            if attribute.form == LOWER:
                value = spelling.lower
            elif attribute.form == WORD:
                value = word
            elif attribute.form == SQUEEZED:
                value = spelling.squeezed
            elif attribute.form == SHAPE:
                value = spelling.shape
            elif attribute.form == KINDS:
                value = Text(KIND_NAMES + 4 * spelling.kinds, 4)
            elif attribute.form == LENGTH:
                value = numeral(spelling.length)
            elif attribute.form == LOOKUP:
                value = look_up(attribute, &spelling)
            elif attribute.form == STEM:
                stem_and_ending(attribute, &spelling, &space.value, &value)
            elif attribute.form == HEAD or attribute.form == ROOT:
                value = known_end(attribute, &spelling, attribute.form == ROOT)
            elif attribute.form == BIAS:
                value = Text("", 0)
            else:
                continue
            if attribute.cut:
                value = prefix(value, attribute.cut) if attribute.cut > 0 else suffix(value, -attribute.cut)
            row[i] = id_of(attribute.values, value, grow)
        row[self.n_attributes] = spelling.shape.data[0] if word.size else 0
        return 0

    cdef int32_t* describe(
        self, WordBatch batch, Py_ssize_t sentence, Notes* space, bint grow
    ) except NULL nogil:
        """The first of a sentence's rows. There are `reach` rows for the edge on each side."""
        cdef Py_ssize_t t, i, width = self.width, T = sentence_length(batch, sentence)
        cdef Py_ssize_t n_columns = max(batch.n_columns, 1), edge = self.reach * width
        cdef Py_ssize_t capitals = 0, cased = 0
        cdef const int32_t* ids = <int32_t*>batch.ids.data + sentence_start(batch, sentence) * n_columns
        cdef int32_t* rows = <int32_t*>reserve(&space.rows, (T * width + 2 * edge) * sizeof(int32_t)) + edge
        cdef int32_t value, initial
        for i in range(edge):
            rows[i - edge] = BEFORE_START
            rows[T * width + i] = AFTER_END
        for t in range(T):
            value = ids[t * n_columns]
            if value >= 0:
                memcpy(rows + t * width, &self.known[value, 0], width * sizeof(int32_t))
            else:
                self.describe_word(novel_text(batch, value), rows + t * width, space, grow)
            initial = rows[t * width + self.n_attributes]
            capitals += initial == c"X"
            cased += (initial == c"X") | (initial == c"x")
        for i in range(self.n_attributes):
            if self.attributes[i].form == COLUMN:
                for t in range(T):
                    rows[t * width + i] = max(-1, ids[t * n_columns + self.attributes[i].column])
            elif self.attributes[i].form == CAPITALS:
                # The share of capitalised words, in quarters rounded up: 0 stands for none at all.
                value = id_of(self.attributes[i].values, numeral((4 * capitals + cased - 1) // cased if cased else 0), grow)
                for t in range(T):
                    rows[t * width + i] = value
        return rows

    def fill_keys(self, WordBatch batch not None, Py_ssize_t first, Py_ssize_t stop, int32_t[:, ::1] keys, bint grow):
        """For these sentences, give each token a key id per template, or -1. Templates go family by family."""
        cdef Notes space
        cdef Py_ssize_t sentence, start, T, f, s, p, column
        cdef const Family* family
        cdef const int32_t* rows
        cdef int32_t key
        memset(&space, 0, sizeof(space))
        try:
            for sentence in range(first, stop):
                start, T = sentence_start(batch, sentence), sentence_length(batch, sentence)
                rows = self.describe(batch, sentence, &space, grow)
                column = 0
                for f in range(self.n_families if T else 0):
                    family = self.families + f
                    for p in range(family.shifts[0], T + family.shifts[family.n_shifts - 1]):
                        key = key_at(family, rows + p * self.width, grow)
                        for s in range(family.n_shifts):
                            if 0 <= p - family.shifts[s] < T:
                                keys[start + p - family.shifts[s], column + s] = key
                    column += family.n_shifts
        finally:
            release(&space)

    def number_features(self, WordBatch batch not None, const int32_t[:, ::1] keys not None):
        """Turn filled keys into feature ids, which count through families, then keys, then shifts."""
        cdef FeatureBatch features = FeatureBatch()
        cdef int32_t* start = <int32_t*>reserve(&features.ids, keys.size * sizeof(int32_t))
        cdef int32_t* out = start
        cdef const Family* family
        cdef Py_ssize_t sentence, t, f, s, column, base
        for sentence in range(batch.n_sentences):
            for t in range(sentence_start(batch, sentence), sentence_start(batch, sentence + 1)):
                column = base = 0
                for f in range(self.n_families):
                    family = self.families + f
                    for s in range(family.n_shifts):
                        out[0] = base + <int64_t>keys[t, column] * family.n_shifts + s
                        out += keys[t, column] >= 0
                        column += 1
                    base += <int64_t>family.keys.count * family.n_shifts
                (<int64_t*>extend(&features.ends, sizeof(int64_t)))[0] = out - start
                features.n_tokens += 1
            features.end_sentence()
        features.ids.size = (out - start) * sizeof(int32_t)
        return features
