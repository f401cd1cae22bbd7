"""Templates, run compiled: from word ids to value ids, and from those to feature ids."""

cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcmp, memcpy, memset

from pyseqlab._core._simd cimport prefetch
from pyseqlab.features._attributes cimport (
    AS_WRITTEN,
    BEGINS,
    BIN,
    COLUMN,
    ENDS,
    FIRST_CODE,
    LOWER_CASE,
    N_CASES,
    N_PIECES,
    PLACE,
    TITLE_CASE,
    bin_of,
    make_keys,
    numeral,
)
from pyseqlab.features._batch cimport FeatureBatch, cell_text, novel_text, sentence_length, sentence_start
from pyseqlab.features._phrases cimport Match, PhraseMatcher, match_phrases
from pyseqlab.text._spelling cimport spell
from pyseqlab.text._strings cimport Key, first_slot, id_of, id_of_key, make_key, may_hold, text_of
from pyseqlab.text._utf8 cimport put_character, take_character

import numpy as np

from pyseqlab._core.tables import blank_table


cdef extern from "Python.h" nogil:
    uint32_t Py_UNICODE_TOUPPER(uint32_t character)


@cython.final
cdef class ExtractorScratch:
    """The memory that one thread runs an Extractor in."""

    def __cinit__(self):
        self.rows, self.spelling = Int32s(), SpellingScratch()
        self.value, self.keys = Bytes(), Structs(sizeof(Key))
        self.title, self.normal = Bytes(), Bytes()
        self.joined, self.matches = JoinedTokens(), Structs(sizeof(Match))


cdef int title_case(Text lower, Bytes memory, Text* title) except -1 nogil:
    """Point `title` at a copy of a word with its first letter as a capital."""
    cdef Py_ssize_t position = 0
    cdef char* out = memory.reserve(lower.size + 4)
    if lower.size:
        out = put_character(out, Py_UNICODE_TOUPPER(take_character(lower, &position)))
    memcpy(out, lower.data + position, lower.size - position)
    title[0] = Text(memory.data, out - memory.data + lower.size - position)
    return 0


cdef int find_keys(
    const Family* family, const int32_t* rows, Py_ssize_t width, Py_ssize_t count, int32_t* keys, bint grow
) except -1 nogil:
    """The id of a family's key at each row, or -1."""
    cdef Py_ssize_t i
    if family.n_parts == 1:
        for i in range(count):
            keys[i] = rows[i * width + family.places[0]]
        return 0
    # Given a constant, the compiler unrolls the loops over parts.
    if family.n_parts == 2:
        return find_conjunctions(family, 2, rows, width, count, keys, grow)
    return find_conjunctions(family, MAX_PARTS, rows, width, count, keys, grow)


cdef inline int find_conjunctions(
    const Family* family, int most_parts, const int32_t* rows, Py_ssize_t width, Py_ssize_t count,
    int32_t* keys, bint grow,
) except -1 nogil:
    """Every key's address is worked out before any is read, so that the cache misses overlap."""
    cdef int32_t parts[MOST_KEYS][MAX_PARTS]
    cdef Key hashed[MOST_KEYS]
    cdef int32_t wanted[MOST_KEYS]
    cdef Py_ssize_t i, j, n = 0, size = (2 if most_parts == 2 else family.n_parts) * sizeof(int32_t)
    cdef int32_t cell, signs
    cdef Family own = family[0]     # A copy, which the compiler knows that no store changes.
    if own.index:
        for i in range(count):
            cell = 0
            for j in range(most_parts):
                cell += (rows[i * width + own.places[j]] + 1) * own.strides[j]
            keys[i] = cell
        for i in range(count):
            keys[i] = own.index[keys[i]]
        return 0
    for i in range(count):
        signs = 0
        for j in range(most_parts):
            parts[i][j] = rows[i * width + own.places[j]]
            signs |= parts[i][j]
        keys[i], wanted[n], hashed[n] = -1, i, make_key(Text(<char*>parts[i], size))
        # A part with no value id is -1, which makes `signs` negative. Such a key is not looked up.
        n += (signs >= 0) & (grow or may_hold(own.keys, hashed[n]))
    for i in range(n):
        prefetch(first_slot(own.keys, hashed[i]))
    for i in range(n):
        keys[wanted[i]] = id_of_key(own.keys, hashed[i], grow)
    return 0


@cython.final
cdef class Extractor:
    """Runs over the tables of a `WordFeatures`, which checks them.

    `attributes` holds (attribute, values, knowledge) and `families` (parts, shifts, keys, key index).
    The vocabulary entries in `words` are described at once, and a batch may use no others. With `grow`, the
    tables take new values.
    """

    def __cinit__(self, Strings vocabulary not None, attributes, families, const int32_t[:] words, bint grow):
        cdef Attribute* attribute
        cdef Family* family
        cdef const int32_t[::1] entries
        cdef Py_ssize_t i, j
        self.owners = attributes, families
        self.vocabulary = vocabulary
        self.n_attributes, self.n_families = len(attributes), len(families)
        self.width = self.n_attributes + 2
        self.pool = Pool()
        self.attributes = <Attribute*>self.pool.take(self.n_attributes, sizeof(Attribute))
        self.families = <Family*>self.pool.take(self.n_families, sizeof(Family))
        for i, (described, values, knowledge) in enumerate(attributes):
            attribute = self.attributes + i
            attribute.form, attribute.cut, attribute.column = described.form, described.cut, described.column
            attribute.letter_case, attribute.n_bins = described.letter_case, described.n_bins
            attribute.code = described.code
            attribute.values = &(<Strings?>values).table
            self.n_word_attributes += attribute.form < COLUMN
            self.first_of_lists += attribute.form < PLACE
            if knowledge is not None:
                self.attach(attribute, knowledge)
        for i in range(self.n_attributes):  # A bin reads its cell's text from the table of the column.
            for j in range(self.n_attributes if self.attributes[i].form == BIN else 0):
                attribute = self.attributes + j
                if attribute.form == COLUMN and attribute.column == self.attributes[i].column:
                    self.attributes[i].words = attribute.values
        for i, (parts, shifts, keys, key_index) in enumerate(families):
            family = self.families + i
            memset(family, 0, sizeof(Family))
            family.n_parts, family.n_shifts = len(parts), len(shifts)
            family.keys = &(<Strings?>keys).table
            if key_index is not None:
                entries = key_index.ravel("K")
                family.index = &entries[0]
                for j in range(family.n_parts):
                    family.strides[j] = key_index.strides[j] // sizeof(int32_t)
            family.of_word = True
            for j, (index, offset) in enumerate(parts):
                family.places[j] = offset * self.width + index
                family.of_word &= offset == 0 and self.attributes[<int>index].form < COLUMN
                self.reach = max(self.reach, -min(shifts), max(shifts) + offset)
            for j in range(family.n_parts, MAX_PARTS):
                family.places[j] = family.places[0]
            for j in range(family.n_shifts):
                family.shifts[j] = shifts[j]

        cdef ExtractorScratch scratch = ExtractorScratch()
        # The spare row gives the table an address even when the vocabulary is empty.
        self.known = blank_table(np.int32, len(vocabulary) + 1, self.width)
        for i in range(words.shape[0]):
            j = words[i]
            self.describe_word(text_of(&vocabulary.table, j), &self.known[j, 0], scratch, grow)
            self.known[j, self.width - 1] = j + N_EDGES

    cdef int attach(self, Attribute* attribute, knowledge) except -1:
        """Point an attribute at the arrays of the Bins, WordList, Codes or Lexicon that it reads."""
        cdef const int32_t[::1] entries
        cdef const double[::1] edges
        attribute.classes = &(<Strings?>knowledge.classes).table
        if attribute.form == BIN:
            edges = knowledge.edges
            attribute.edges, attribute.n_edges = &edges[0], edges.shape[0]
        elif attribute.form >= PLACE:
            attribute.matcher = <void*>(<PhraseMatcher?>knowledge.matcher)
        elif FIRST_CODE <= attribute.form <= N_PIECES:
            entries = knowledge.table.ravel()
            attribute.entries, attribute.n_codes = &entries[0], knowledge.table.shape[1]
            self.splitter = <PieceSplitter?>knowledge.splitter
            self.cases |= 1 << <int>attribute.letter_case
        else:
            entries = knowledge.entries
            attribute.entries = &entries[0] if entries.shape[0] else NULL
            attribute.words = &(<Strings?>knowledge.words).table
            self.longest_class = max(self.longest_class, knowledge.classes.to_arrays()[1].max(initial=0))
        return 0

    cdef int split(self, const Spelling* spelling, ExtractorScratch scratch, Pieces* pieces) except -1 nogil:
        """Fill in the word's pieces as written, and in each other Case that is read."""
        cdef Text word = spelling.word, text = spelling.lower
        cdef Py_ssize_t i
        self.splitter.split(word, scratch.normal, &pieces[<int>AS_WRITTEN])
        for i in range(<int>LOWER_CASE, N_CASES):
            if self.cases >> i & 1:
                if i == TITLE_CASE:
                    title_case(spelling.lower, scratch.title, &text)
                if text.size == word.size and memcmp(text.data, word.data, word.size) == 0:
                    pieces[i] = pieces[<int>AS_WRITTEN]
                else:
                    self.splitter.split(text, scratch.normal, &pieces[i])
        if not pieces[<int>AS_WRITTEN].count:   # Many tables of whole words have lower case only.
            self.splitter.split(spelling.lower, scratch.normal, &pieces[<int>AS_WRITTEN])
        return 0

    cdef int describe_word(
        self, Text word, int32_t* row, ExtractorScratch scratch, bint grow
    ) except -1 nogil:
        """Fill in the attributes of the word alone."""
        cdef Spelling spelling
        cdef Pieces pieces[N_CASES]
        cdef Key* keys = <Key*>scratch.keys.reserve(self.n_word_attributes)
        cdef Py_ssize_t i
        spell(word, scratch.spelling, &spelling)
        if self.cases:
            self.split(&spelling, scratch, pieces)
        cdef char* room = scratch.value.reserve(self.longest_class + 1 + spelling.lower.size)
        make_keys(self.attributes, self.n_word_attributes, &spelling, pieces, room, keys)
        for i in range(self.n_word_attributes):
            row[i] = id_of_key(self.attributes[i].values, keys[i], grow)
        row[self.n_attributes] = spelling.shape.data[0] if word.size else 0
        return 0

    cdef int32_t* describe(
        self, WordBatch batch, Py_ssize_t first, Py_ssize_t stop, ExtractorScratch scratch, bint grow
    ) except NULL nogil:
        """Fill in a row for each token of some sentences, and return the first.

        Each sentence is padded with `reach` rows on either side, so that no template reads outside the rows.
        """
        cdef Py_ssize_t sentence, i, size, edge = self.reach * self.width
        size = (sentence_start(batch, stop) - sentence_start(batch, first)) * self.width
        cdef int32_t* start = scratch.rows.reserve(size + 2 * edge * (stop - first)) + edge
        cdef int32_t* rows = start
        for sentence in range(first, stop):
            size = sentence_length(batch, sentence) * self.width
            for i in range(edge):
                rows[i - edge] = BEFORE_START
            for i in range(edge):
                rows[size + i] = AFTER_END
            self.describe_sentence(batch, sentence, rows, scratch, grow)
            rows += size + 2 * edge
        return start

    cdef int describe_sentence(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, ExtractorScratch scratch, bint grow
    ) except -1 nogil:
        cdef Py_ssize_t t, i, width = self.width, T = sentence_length(batch, sentence)
        cdef Py_ssize_t n_columns = max(batch.n_columns, 1), capitals = 0, cased = 0
        cdef Py_ssize_t last = batch.n_tokens - 1 - sentence_start(batch, sentence)
        cdef const int32_t* ids = batch.ids.data + sentence_start(batch, sentence) * n_columns
        cdef int32_t value, initial
        cdef const Attribute* attribute
        cdef Text cell
        for t in range(T):
            # Prefetch the row of a word further on.
            value = max(0, ids[min(t + 12, last) * n_columns])
            prefetch(&self.known[value, 0])
            prefetch(&self.known[value, width - 1])
            value = ids[t * n_columns]
            if value >= 0:
                memcpy(rows + t * width, &self.known[value, 0], width * sizeof(int32_t))
            else:
                self.describe_word(novel_text(batch, value), rows + t * width, scratch, grow)
                rows[t * width + width - 1] = -1
            initial = rows[t * width + self.n_attributes]
            capitals += initial == c"X"
            cased += (initial == c"X") | (initial == c"x")
        for i in range(self.n_word_attributes, self.first_of_lists):
            if self.attributes[i].form == COLUMN:
                for t in range(T):
                    rows[t * width + i] = max(-1, ids[t * n_columns + self.attributes[i].column])
            elif self.attributes[i].form == BIN:
                attribute = self.attributes + i
                for t in range(T):
                    cell = cell_text(batch, attribute.words, ids[t * n_columns + attribute.column])
                    rows[t * width + i] = id_of(attribute.values, bin_of(attribute, cell), grow)
            else:
                # The share of capitalised words, in quarters rounded up: 0 stands for none at all.
                value = (4 * capitals + cased - 1) // cased if cased else 0
                value = id_of(self.attributes[i].values, numeral(value), grow)
                for t in range(T):
                    rows[t * width + i] = value
        if self.first_of_lists < self.n_attributes:
            self.describe_phrases(batch, sentence, rows, scratch, grow)
        return 0

    cdef int describe_phrases(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, ExtractorScratch scratch, bint grow
    ) except -1 nogil:
        """Fill in the attributes that read word lists."""
        cdef Py_ssize_t t, i, T = sentence_length(batch, sentence), n_columns = max(batch.n_columns, 1)
        cdef const int32_t* ids = batch.ids.data + sentence_start(batch, sentence) * n_columns
        cdef Match* matches = <Match*>scratch.matches.reserve(T)
        cdef const Attribute* attribute
        cdef void* matched = NULL
        cdef Text value
        scratch.joined.clear()
        for t in range(T):
            scratch.joined.add(cell_text(batch, &self.vocabulary.table, ids[t * n_columns]))
        for i in range(self.first_of_lists, self.n_attributes):
            attribute = self.attributes + i
            if attribute.matcher != matched:
                matched = attribute.matcher
                match_phrases(<PhraseMatcher>matched, scratch.joined, matches)
            for t in range(T):
                if attribute.form == PLACE:
                    value = text_of(attribute.classes, matches[t].places)
                elif attribute.form == BEGINS:
                    value = numeral(matches[t].begins)
                elif attribute.form == ENDS:
                    value = numeral(matches[t].ends)
                else:
                    value = numeral(matches[t].inside)
                rows[t * self.width + i] = id_of(attribute.values, value, grow)
        return 0

    def fill_keys(
        self, WordBatch batch not None, const uint8_t[::1] chosen, int32_t[:, ::1] keys, bint grow
    ):
        """Give each token of the chosen sentences, or of all, a key id per template, or -1."""
        cdef ExtractorScratch scratch = ExtractorScratch()
        cdef Py_ssize_t sentence, T, t, count, f, s, i, n_templates = keys.shape[1]
        cdef const Family* family
        cdef const int32_t* rows
        cdef int32_t* out
        cdef int32_t found[MOST_KEYS]
        for sentence in range(batch.n_sentences):
            if chosen is not None and not chosen[sentence]:
                continue
            rows = self.describe(batch, sentence, sentence + 1, scratch, grow)
            t, T = 0, sentence_length(batch, sentence)
            while t < T:
                count = min(T - t, <Py_ssize_t>STRIP)
                out = &keys[sentence_start(batch, sentence) + t, 0]
                for f in range(self.n_families):
                    family = self.families + f
                    find_keys(
                        family, rows + (t + family.shifts[0]) * self.width, self.width,
                        count + family.shifts[family.n_shifts - 1] - family.shifts[0], found, grow,
                    )
                    for s in range(family.n_shifts):
                        for i in range(count):
                            out[i * n_templates] = found[i + family.shifts[s] - family.shifts[0]]
                        out += 1
                t += count

    def number_features(self, WordBatch batch not None, int32_t[:, ::1] keys not None):
        """Turn filled keys into feature ids, in place. Ids count through families, then keys, then shifts."""
        cdef FeatureBatch features = FeatureBatch()
        if not batch.n_tokens:
            return features.read([[]] * batch.n_sentences)
        cdef int32_t* start = &keys[0, 0]
        cdef int32_t* out = start
        cdef int32_t key
        cdef int64_t[::1] bases = np.empty(keys.shape[1], np.int64), key_strides = bases.copy()
        cdef Py_ssize_t sentence, t, f, s, column = 0, base = 0
        for f in range(self.n_families):
            for s in range(self.families[f].n_shifts):
                bases[column], key_strides[column] = base + s, self.families[f].n_shifts
                column += 1
            base += <int64_t>self.families[f].keys.count * self.families[f].n_shifts
        for sentence in range(batch.n_sentences):
            for t in range(sentence_start(batch, sentence), sentence_start(batch, sentence + 1)):
                for column in range(keys.shape[1]):
                    key = keys[t, column]
                    out[0] = bases[column] + key * key_strides[column]
                    out += key >= 0
                features.ends.append(out - start)
                features.n_tokens += 1
            features.end_sentence()
        features.borrow_ids(keys, start, out - start)
        return features
