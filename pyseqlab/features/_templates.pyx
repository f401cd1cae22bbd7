"""The compiled side of templates, which turns word ids into value ids, and those into feature ids.

An attribute's value is a form of a word's spelling, its class in a lexicon, or a code. One attribute is
worked out for many words at a time, so that the CPU predicts the branches on its form.

A word's row has the value id of each attribute of the word alone, the key id of each family that joins such
attributes, and last the first character of the word's shape. The vocabulary's rows are worked out once.

A token's row has what the other families read, so it is far shorter: the word's entry, those of its value ids
that are needed, and the attributes that depend on the sentence.
"""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport uint8_t
from libc.string cimport memcmp, memcpy, memset

from pyseqlab._core._simd cimport prefetch
from pyseqlab.features._batch cimport FeatureBatch, cell_text, novel_text, sentence_length, sentence_start
from pyseqlab.features._knowledge cimport Match, PhraseMatcher, match_phrases, parse_number
from pyseqlab.text._spelling cimport ROOM_PER_BYTE, Py_UNICODE_TOUPPER, find_spelling_in, prefix, suffix
from pyseqlab.text._strings cimport (
    Key, filter_byte, find, first_slot, id_of, id_of_key, make_key, may_hold, text_of
)
from pyseqlab.text._utf8 cimport put_character, take_character

import numpy as np

from pyseqlab._core.aligned import blank_table

cdef enum:
    LONGEST_ENDING = 4  # A word has at most this many characters more than its stem.
    SHORTEST_STEM = 2
    LARGEST_NUMERAL = 12    # Counts are capped at this number.
    LONGEST_KNOWN_END = 12  # A root or a head has at most this many characters.

cdef Strings NUMERALS = Strings(map(str, range(LARGEST_NUMERAL + 1)))
cdef Strings KIND_NAMES = Strings(
    ["".join([symbol if kinds >> i & 1 else "_" for i, symbol in enumerate("Xxd.")]) for kinds in range(16)]
)


cdef object own_classes(Form form):
    """Return the names of a form's classes, or None if they come from a lexicon or it has none."""
    if form in (BIAS, LENGTH, N_PIECES, CAPITALS, BEGINS, ENDS, INSIDE):
        return NUMERALS
    return KIND_NAMES if form == KINDS else None


cdef int32_t find_class_value(const Attribute* attribute, int32_t entry, bint grow) except -2 nogil:
    cdef Text name = class_name(attribute, entry)
    return id_of(attribute.values, cut(name, attribute.cut, False) if attribute.cut else name, grow)


cdef inline int32_t class_value(const Attribute* attribute, int32_t entry, bint grow) except -2 nogil:
    """Return the id of a class's value. A new one is added if `grow`, and otherwise gives -1."""
    if grow and attribute.value_ids[entry] < 0:
        attribute.value_ids[entry] = find_class_value(attribute, entry, True)
    return attribute.value_ids[entry]


cdef inline int32_t numeral(Py_ssize_t count) noexcept nogil:
    """Return the class of a count, which is the count up to a cap."""
    return min(count, <Py_ssize_t>LARGEST_NUMERAL)


cdef int32_t finest_bin(const Attribute* attribute, Text cell) noexcept nogil:
    """Return the finest bin that a cell's number falls in, counted from 0, or -1 if it holds no number."""
    cdef double number = parse_number(cell, attribute.notation)
    cdef Py_ssize_t i, finest = 0
    if isnan(number):
        return -1
    for i in range(attribute.n_edges):
        finest += number > attribute.edges[i]
    return finest


cdef inline int32_t entry_of(const Attribute* attribute, Text word) noexcept nogil:
    cdef Key key = make_key(word)
    cdef int32_t number = find(attribute.words, key) if may_hold(attribute.words, key) else -1
    return attribute.entries[number] if number >= 0 else -1


cdef inline Text class_name(const Attribute* attribute, int32_t entry) noexcept nogil:
    return text_of(attribute.classes, entry) if entry >= 0 else Text("", 0)


cdef inline Text cut(Text text, Py_ssize_t length, bint ascii) noexcept nogil:
    """Return the first `length` characters, or the last if it is negative."""
    if not ascii:
        return prefix(text, length) if length > 0 else suffix(text, -length)
    cdef Py_ssize_t size = min(text.size, length if length > 0 else -length)
    return Text(text.data + (0 if length > 0 else text.size - size), size)


cdef inline int32_t look_up(const Attribute* attribute, const Spelling* spelling) noexcept nogil:
    """Return the class of a word, or else of its squeezed form. A cluster is first sought as written."""
    cdef int32_t entry = entry_of(attribute, spelling.word) if attribute.form == CLUSTER else -1
    if entry < 0:
        entry = entry_of(attribute, spelling.lower)
    if entry < 0 and 0 < spelling.squeezed.size != spelling.lower.size:
        entry = entry_of(attribute, spelling.squeezed)
    return entry


cdef inline int32_t code_of(const Attribute* attribute, int32_t piece) noexcept nogil:
    return attribute.entries[piece * attribute.n_codes + attribute.code] if piece >= 0 else -1


cdef int32_t find_known_end(const Attribute* attribute, const Spelling* spelling, Text* end) noexcept nogil:
    """Point `end` at the longest known word that begins a word, or for HEAD ends it, and return its class."""
    cdef Py_ssize_t length, most = spelling.length - 1, least, side = -1 if attribute.form == HEAD else 1
    cdef int32_t entry
    if attribute.form == STEM:
        least = max(spelling.length - LONGEST_ENDING, <Py_ssize_t>SHORTEST_STEM)
    else:   # Scripts with larger characters have shorter words.
        most = min(most, <Py_ssize_t>LONGEST_KNOWN_END)
        least = 4 if spelling.lower.size < 2 * spelling.length else 2
    for length in range(most, least - 1, -1):
        end[0] = cut(spelling.lower, side * length, spelling.ascii)
        entry = entry_of(attribute, end[0])
        if entry >= 0:
            return entry
    return -1


cdef int write_stems(const Attribute* attribute, WordStrip* words, Text* values, Bytes room) except -1 nogil:
    """Write each word's stem value: the class of the longest known word that begins it, then its ending."""
    cdef Text stem, name, lower
    cdef int32_t entry
    cdef Py_ssize_t i, start = 0
    cdef char* out
    room.size = 0
    for i in range(words.count):
        entry = find_known_end(attribute, &words.spellings[i], &stem)
        if entry >= 0:
            name, lower = class_name(attribute, entry), words.spellings[i].lower
            out = room.extend(name.size + 1 + lower.size - stem.size)
            memcpy(out, name.data, name.size)
            out[name.size] = c"+"
            memcpy(out + name.size + 1, lower.data + stem.size, lower.size - stem.size)
        values[i].size = room.size
    for i in range(words.count):    # Only now has `room` stopped moving.
        values[i] = Text(room.data + start, values[i].size - start)
        start += values[i].size
    return 0


cdef inline int32_t class_of(
    const Attribute* attribute, const Spelling* spelling, const Pieces* pieces
) noexcept nogil:
    cdef Text end
    if attribute.form == KINDS:
        return spelling.kinds
    elif attribute.form == LENGTH:
        return numeral(spelling.length)
    elif attribute.form == LOOKUP or attribute.form == CLUSTER:
        return look_up(attribute, spelling)
    elif attribute.form == ROOT or attribute.form == HEAD:
        return find_known_end(attribute, spelling, &end)
    elif attribute.form == FIRST_CODE:
        return code_of(attribute, pieces.first)
    elif attribute.form == LAST_CODE:
        return code_of(attribute, pieces.last)
    elif attribute.form == N_PIECES:
        return numeral(pieces.count)
    return -1


cdef void classify(const Attribute* attribute, WordStrip* words) noexcept nogil:
    """Fill in the words' classes. The prefixes of a cluster all come from one look in the lexicon."""
    cdef Attribute own = attribute[0]   # The compiler knows that no store changes a copy.
    cdef Py_ssize_t i
    if own.form == CLUSTER and words.classified and words.classified.form == CLUSTER:
        return
    words.classified = attribute
    for i in range(words.count):
        words.classes[i] = class_of(&own, &words.spellings[i], &words.pieces[i][<int>own.letter_case])


cdef inline Text cut_value(Form form, Py_ssize_t length, const Spelling* spelling) noexcept nogil:
    """Return a word's value, for an attribute that is cut from its own spelling."""
    cdef Text text = spelling.lower
    if form != LOWER:
        text = spelling.shape if form == SHAPE else spelling.word if form == WORD else spelling.squeezed
    return cut(text, length, spelling.ascii) if length else text


cdef int find_values(
    const Attribute* attribute, WordStrip* words, int32_t* ids, Py_ssize_t row_stride, Bytes room, bint grow
) except -1 nogil:
    """Set `ids[i * row_stride]` to the id of word i's value, or to -1. `room` is scratch."""
    cdef Text values[MOST_WORDS]
    cdef Key keys[MOST_WORDS]
    cdef int32_t wanted[MOST_WORDS]
    cdef Py_ssize_t i, n = 0, count = words.count, length = attribute.cut
    cdef Form form = attribute.form
    cdef StringTable table = attribute.values[0]    # The compiler knows that no store changes a copy.
    if attribute.value_ids:
        classify(attribute, words)
        for i in range(count):
            ids[i * row_stride] = class_value(attribute, words.classes[i], grow)
        return 0
    if form == STEM:
        write_stems(attribute, words, values, room)
    for i in range(count):
        keys[i] = make_key(values[i] if form == STEM else cut_value(form, length, &words.spellings[i]))
        prefetch(filter_byte(&table, keys[i]))
    for i in range(count):  # Most of the long values of new words are new too, and their slots are not read.
        ids[i * row_stride], wanted[n] = -1, i
        n += grow | may_hold(&table, keys[i])
    for i in range(n):
        prefetch(first_slot(&table, keys[wanted[i]]))
    for i in range(n):
        ids[wanted[i] * row_stride] = id_of_key(attribute.values, keys[wanted[i]], grow)
    return 0


@cython.final
cdef class FeaturizerScratch:
    """The memory that one thread runs a Featurizer in."""

    def __cinit__(self):
        self.rows, self.novel_rows, self.bins = Int32s(), Int32s(), Int32s()
        self.novel, self.novel_tokens = Structs(sizeof(Text)), Structs(sizeof(int32_t*))
        self.spellings, self.values = Bytes(), Bytes()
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


cdef inline void copy_row(int32_t* out, const int32_t* row, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, width, 4):
        memcpy(out + i, row + i, 4 * sizeof(int32_t))


cdef inline int32_t share_of_capitals(const int32_t* rows, Py_ssize_t width, Py_ssize_t T) noexcept nogil:
    """Return the share of a sentence's cased words that have a capital, in quarters rounded up."""
    cdef int32_t initial, capitals = 0, cased = 0
    cdef Py_ssize_t t
    for t in range(T):
        initial = rows[t * width + INITIAL]
        capitals += initial == c"X"
        cased += (initial == c"X") | (initial == c"x")
    return (4 * capitals + cased - 1) // cased if cased else 0


cdef int find_keys(
    const Family* family, const int32_t* rows, Py_ssize_t width, Py_ssize_t count, int32_t* keys, bint grow
) except -1 nogil:
    """Find the id of a family's key at each row, or -1."""
    cdef Py_ssize_t i
    if family.n_parts == 1:
        for i in range(count):
            keys[i] = rows[i * width + family.places[0]]
        return 0
    # Given a constant, the compiler unrolls the loops over parts.
    if family.n_parts == 2:
        return find_conjunctions(family, 2, rows, width, count, keys, grow)
    if family.n_parts == 3:
        return find_conjunctions(family, 3, rows, width, count, keys, grow)
    return find_conjunctions(family, MAX_PARTS, rows, width, count, keys, grow)


cdef inline int32_t index_cell(const Family* family, int n_parts, const int32_t* row) noexcept nogil:
    cdef int32_t cell = 0
    cdef Py_ssize_t j
    for j in range(n_parts):
        cell += row[family.places[j]] * family.strides[j]
    return cell


cdef inline int find_conjunctions(
    const Family* family, int n_parts, const int32_t* rows, Py_ssize_t width, Py_ssize_t count,
    int32_t* keys, bint grow,
) except -1 nogil:
    """Find the keys of several parts. All addresses are found first, so that the cache misses overlap."""
    cdef int32_t parts[MOST_KEYS][MAX_PARTS]
    cdef Key hashed[MOST_KEYS]
    cdef int32_t wanted[MOST_KEYS]
    cdef Py_ssize_t i, j, n = 0
    cdef int32_t any_missing
    cdef Family own = family[0]     # The compiler knows that no store changes a copy.
    if own.index:
        for i in range(count):
            keys[i] = index_cell(&own, n_parts, rows + i * width)
            prefetch(own.index + keys[i])
        for i in range(count):
            keys[i] = own.index[keys[i]] - 1
        return 0
    for i in range(count):
        any_missing = 0
        for j in range(n_parts):
            parts[i][j] = rows[i * width + own.places[j]]
            any_missing |= parts[i][j]
        keys[i], wanted[n], hashed[n] = -1, i, make_key(Text(<char*>parts[i], n_parts * sizeof(int32_t)))
        # A part with no value id is -1, which makes `any_missing` negative. Its key is not looked up.
        n += (any_missing >= 0) & (grow | may_hold(own.keys, hashed[n]))
    for j in range(n):
        prefetch(first_slot(own.keys, hashed[j]))
    for j in range(n):
        keys[wanted[j]] = id_of_key(own.keys, hashed[j], grow)
    return 0


@cython.final
cdef class Featurizer:
    """The templates of a `WordFeatures`, compiled to run over its tables. That class checks them.

    `attributes` holds (attribute, values, knowledge) and `families` (parts, shifts, keys, key index).
    The vocabulary entries in `words` are described at once, and a batch may use no others. With `grow`, the
    tables take new values.
    """

    def __cinit__(self, Strings vocabulary not None, attributes, families, words, *, bint grow):
        self.owners = [attributes, families]
        self.vocabulary, self.n_entries = vocabulary, N_EDGES + len(vocabulary)
        self.pool, self.grow = Pool(), grow
        self.set_attributes(attributes)
        self.set_families(families)
        self.describe_entries(words)

    cdef int set_attributes(self, attributes) except -1:
        cdef Attribute* attribute
        cdef int32_t[::1] value_ids
        cdef Py_ssize_t i, j
        self.n_attributes = len(attributes)
        self.attributes = <Attribute*>self.pool.take(self.n_attributes, sizeof(Attribute))
        self.token_width = N_FIXED_PLACES
        for i, (described, values, knowledge) in enumerate(attributes):
            attribute = self.attributes + i
            memset(attribute, 0, sizeof(Attribute))
            attribute.form, attribute.cut, attribute.column = described.form, described.cut, described.column
            attribute.letter_case, attribute.n_bins = described.letter_case, described.n_bins
            attribute.code = described.code
            attribute.values = &(<Strings?>values).table
            attribute.place = -1 if attribute.form < Form.COLUMN else self.token_width
            self.token_width += attribute.form >= Form.COLUMN
            self.n_word_attributes += attribute.form < Form.COLUMN
            self.first_of_lists += attribute.form < Form.PLACE
            if knowledge is not None:
                self.attach(attribute, knowledge)
            if (classes := own_classes(attribute.form)) is not None:
                attribute.classes = &(<Strings>classes).table
            if attribute.classes and attribute.form != Form.STEM:
                value_ids = np.empty(2 + attribute.classes.count, np.int32)
                self.owners.append(value_ids)
                attribute.value_ids = &value_ids[1]
                for j in range(-1, attribute.classes.count):
                    attribute.value_ids[j] = find_class_value(attribute, j, False)
        for i in range(self.n_attributes):  # A bin reads its cell's text from the table of the column.
            for j in range(self.n_attributes if self.attributes[i].form == Form.BIN else 0):
                attribute = self.attributes + j
                if attribute.form == Form.COLUMN and attribute.column == self.attributes[i].column:
                    self.attributes[i].words = attribute.values
        return 0

    cdef int attach(self, Attribute* attribute, knowledge) except -1:
        """Point an attribute at the arrays of the Bins, WordList, Codes or Lexicon that it reads."""
        cdef const int32_t[::1] entries
        cdef const double[::1] edges
        attribute.classes = &(<Strings?>knowledge.classes).table
        if attribute.form == Form.BIN:
            edges = knowledge.edges
            attribute.edges, attribute.n_edges = &edges[0], edges.shape[0]
            attribute.notation = Text(<bytes?>knowledge.notation, len(knowledge.notation))
        elif attribute.form >= Form.PLACE:
            attribute.matcher = <void*>(<PhraseMatcher?>knowledge.matcher)
        elif Form.FIRST_CODE <= attribute.form <= Form.N_PIECES:
            entries = knowledge.table.ravel()
            attribute.entries, attribute.n_codes = &entries[0], knowledge.table.shape[1]
            self.splitter = <PieceSplitter?>knowledge.splitter
            self.cases |= 1 << <int>attribute.letter_case
        else:
            entries = knowledge.entries
            attribute.entries = &entries[0] if entries.shape[0] else NULL
            attribute.words = &(<Strings?>knowledge.words).table
        return 0

    cdef int set_families(self, families) except -1:
        """Compile the families, and settle what a word's row and a token's row hold."""
        cdef Family* family
        cdef const uint16_t[::1] entries
        cdef Py_ssize_t i, j, index, offset
        self.n_families, self.word_width = len(families), self.n_word_attributes + 1
        self.families = <Family*>self.pool.take(self.n_families, sizeof(Family))
        for i, (parts, shifts, keys, key_index) in enumerate(families):
            family = self.families + i
            memset(family, 0, sizeof(Family))
            family.n_parts, family.n_shifts = len(parts), len(shifts)
            family.keys = &(<Strings?>keys).table
            if key_index is not None:
                entries = key_index.ravel("K")
                family.index = &entries[0]
                for j in range(family.n_parts):
                    family.strides[j] = key_index.strides[j] // sizeof(uint16_t)
                    family.index += family.strides[j]
            for j in range(family.n_shifts):
                family.shifts[j] = shifts[j]
            family.of_word = True
            for index, offset in parts:
                family.of_word &= offset == 0 and index < self.n_word_attributes
                self.before, self.after = max(self.before, -shifts[0]), max(self.after, max(shifts) + offset)
            if family.of_word:
                family.key_place = parts[0][0] if family.n_parts == 1 else self.word_width - 1
                self.word_width += family.n_parts > 1
            for index, _ in () if family.of_word else parts:
                if self.attributes[index].place < 0:
                    self.attributes[index].place = self.token_width
                    self.token_width += 1
        self.token_width += -self.token_width & 3   # Rows are copied four places at a time.
        for i in range(self.n_families):
            family = self.families + i
            for j, (index, offset) in enumerate(families[i][0]):
                family.places[j] = (
                    index if family.of_word else offset * self.token_width + self.attributes[index].place
                )
        return 0

    cdef int describe_entries(self, const int32_t[:] words) except -1:
        """Fill in both rows of the edges and of these words."""
        cdef FeaturizerScratch scratch = FeaturizerScratch()
        cdef int32_t* rows = scratch.novel_rows.reserve(MOST_WORDS * self.word_width)
        cdef Text texts[MOST_WORDS]
        cdef Py_ssize_t first, count, i, entry, width = self.word_width
        self.word_rows = blank_table(np.int32, self.n_entries, width)
        self.token_rows = blank_table(np.int32, self.n_entries, self.token_width)
        for entry in range(N_EDGES):
            self.word_rows[entry, :] = entry
            self.token_rows[entry, :] = entry
        self.join_attributes(&self.word_rows[0, 0], N_EDGES)
        for first in range(0, words.shape[0], <Py_ssize_t>MOST_WORDS):
            count = min(words.shape[0] - first, <Py_ssize_t>MOST_WORDS)
            for i in range(count):
                texts[i] = text_of(&self.vocabulary.table, words[first + i])
            self.describe_words(texts, count, rows, scratch)
            for i in range(count):
                entry = N_EDGES + words[first + i]
                memcpy(&self.word_rows[entry, 0], rows + i * width, width * sizeof(int32_t))
                self.fill_token(&self.token_rows[entry, 0], rows + i * width, entry)
        return 0

    cdef int split(self, const Spelling* spelling, FeaturizerScratch scratch, Pieces* pieces) except -1 nogil:
        """Fill in the word's pieces as written, and in each other Case that is read."""
        cdef Text word = spelling.word, text = spelling.lower
        cdef Py_ssize_t i
        self.splitter.split(word, scratch.normal, &pieces[<int>Case.AS_WRITTEN])
        for i in range(<int>Case.LOWER_CASE, N_CASES):
            if self.cases >> i & 1:
                if i == Case.TITLE_CASE:
                    title_case(spelling.lower, scratch.title, &text)
                if text.size == word.size and memcmp(text.data, word.data, word.size) == 0:
                    pieces[i] = pieces[<int>Case.AS_WRITTEN]
                else:
                    self.splitter.split(text, scratch.normal, &pieces[i])
        if not pieces[<int>Case.AS_WRITTEN].count:   # Many tables of whole words have lower case only.
            self.splitter.split(spelling.lower, scratch.normal, &pieces[<int>Case.AS_WRITTEN])
        return 0

    cdef int describe_words(
        self, const Text* texts, Py_ssize_t count, int32_t* rows, FeaturizerScratch scratch
    ) except -1 nogil:
        """Fill in the rows of up to MOST_WORDS words."""
        cdef WordStrip* words = &scratch.words
        cdef Py_ssize_t i, size = 0, width = self.word_width
        for i in range(count):
            size += texts[i].size
        cdef char* room = scratch.spellings.reserve(ROOM_PER_BYTE * size)
        words.count, words.classified = count, NULL
        for i in range(count):
            find_spelling_in(texts[i], room, &words.spellings[i])
            room += ROOM_PER_BYTE * texts[i].size
            rows[i * width + width - 1] = words.spellings[i].shape.data[0] if texts[i].size else 0
            if self.cases:
                self.split(&words.spellings[i], scratch, words.pieces[i])
        for i in range(self.n_word_attributes):
            find_values(self.attributes + i, words, rows + i, width, scratch.values, self.grow)
        return self.join_attributes(rows, count)

    cdef int join_attributes(self, int32_t* rows, Py_ssize_t count) except -1 nogil:
        """Fill in the keys of the conjunctions in some words' rows."""
        cdef int32_t keys[MOST_WORDS]
        cdef const Family* family
        cdef Py_ssize_t f, i
        for f in range(self.n_families):
            family = self.families + f
            if family.of_word and family.n_parts > 1:
                find_keys(family, rows, self.word_width, count, keys, self.grow)
                for i in range(count):
                    rows[i * self.word_width + family.key_place] = keys[i]
        return 0

    cdef void fill_token(self, int32_t* token, const int32_t* word, int32_t entry) noexcept nogil:
        """Fill in what a token's row takes from its word's."""
        cdef Py_ssize_t i
        for i in range(self.n_word_attributes):     # What has no place is overwritten below.
            token[max(self.attributes[i].place, <int>ENTRY)] = word[i]
        token[<int>ENTRY], token[<int>INITIAL] = entry, word[self.word_width - 1]

    cdef int32_t* describe(
        self, WordBatch batch, Py_ssize_t first, Py_ssize_t stop, FeaturizerScratch scratch
    ) except NULL nogil:
        """Fill in a row for each token of some sentences, and return the first.

        Each sentence has rows of edges `before` and `after` it, so that no template reads outside the rows.
        """
        cdef Py_ssize_t sentence, gap = self.before + self.after, width = self.token_width
        cdef Py_ssize_t size = sentence_start(batch, stop) - sentence_start(batch, first)
        cdef int32_t* rows = scratch.rows.reserve((size + gap * (stop - first)) * width) + self.before * width
        cdef int32_t* start = rows
        scratch.novel.size = scratch.novel_tokens.size = 0
        for sentence in range(first, stop):
            self.copy_entries(batch, sentence, rows, scratch)
            rows += (sentence_length(batch, sentence) + gap) * width
        self.describe_novel(scratch)
        rows = start
        for sentence in range(first, stop):
            self.describe_sentence(batch, sentence, rows, scratch)
            rows += (sentence_length(batch, sentence) + gap) * width
        return start

    cdef int copy_entries(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, FeaturizerScratch scratch
    ) except -1 nogil:
        """Copy the rows of a sentence's edges and known words, and list its novel words in the scratch."""
        cdef Py_ssize_t t, width = self.token_width, T = sentence_length(batch, sentence)
        cdef Py_ssize_t n_columns = max(batch.n_columns, 1)
        cdef Py_ssize_t last = batch.n_tokens - 1 - sentence_start(batch, sentence)
        cdef const int32_t* ids = batch.ids.data + sentence_start(batch, sentence) * n_columns
        cdef const int32_t* edges = &self.token_rows[0, 0]
        cdef const int32_t* known = edges + N_EDGES * width
        cdef int32_t word
        for t in range(self.before):
            copy_row(rows - (t + 1) * width, edges + BEFORE_START * width, width)
        for t in range(self.after):
            copy_row(rows + (T + t) * width, edges + AFTER_END * width, width)
        for t in range(T):
            prefetch(known + max(-1, ids[min(t + 16, last) * n_columns]) * width)
            word = ids[t * n_columns]
            if word >= 0:
                copy_row(rows + t * width, known + word * width, width)
            else:
                (<Text*>scratch.novel.extend(1))[0] = novel_text(batch, word)
                (<int32_t**>scratch.novel_tokens.extend(1))[0] = rows + t * width
        return 0

    cdef int describe_novel(self, FeaturizerScratch scratch) except -1 nogil:
        """Fill in both rows of each novel word that was listed."""
        cdef Py_ssize_t i, count, first = 0, width = self.word_width
        cdef int32_t* rows = scratch.novel_rows.reserve(scratch.novel.size * width)
        cdef int32_t** tokens = <int32_t**>scratch.novel_tokens.data
        while first < scratch.novel.size:
            count = min(scratch.novel.size - first, <Py_ssize_t>MOST_WORDS)
            self.describe_words(<Text*>scratch.novel.data + first, count, rows + first * width, scratch)
            for i in range(first, first + count):
                self.fill_token(tokens[i], rows + i * width, self.n_entries + i)
            first += count
        return 0

    cdef int describe_sentence(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, FeaturizerScratch scratch
    ) except -1 nogil:
        """Fill in the attributes that are not of the word alone."""
        cdef Py_ssize_t t, i, width = self.token_width, T = sentence_length(batch, sentence)
        cdef Py_ssize_t n_columns = max(batch.n_columns, 1)
        cdef const int32_t* ids = batch.ids.data + sentence_start(batch, sentence) * n_columns
        cdef const Attribute* attribute
        cdef int32_t* values
        cdef int32_t* bins = NULL
        cdef int32_t value, parsed_column = -1
        cdef Text cell
        for i in range(self.n_word_attributes, self.first_of_lists):
            attribute = self.attributes + i
            values = rows + attribute.place
            if attribute.form == Form.COLUMN:
                for t in range(T):
                    values[t * width] = max(-1, ids[t * n_columns + attribute.column])
            elif attribute.form == Form.BIN:
                if attribute.column != parsed_column:  # All the bins of a column share one reading of it.
                    parsed_column, bins = attribute.column, scratch.bins.reserve(T)
                    for t in range(T):
                        cell = cell_text(batch, attribute.words, ids[t * n_columns + attribute.column])
                        bins[t] = finest_bin(attribute, cell)
                for t in range(T):
                    value = bins[t] * attribute.n_bins // (attribute.n_edges + 1) if bins[t] >= 0 else -1
                    values[t * width] = class_value(attribute, value, self.grow)
            else:
                value = class_value(attribute, share_of_capitals(rows, width, T), self.grow)
                for t in range(T):
                    values[t * width] = value
        if self.first_of_lists < self.n_attributes:
            self.describe_phrases(batch, sentence, rows, scratch)
        return 0

    cdef int describe_phrases(
        self, WordBatch batch, Py_ssize_t sentence, int32_t* rows, FeaturizerScratch scratch
    ) except -1 nogil:
        """Fill in the attributes that read word lists."""
        cdef Py_ssize_t t, i, T = sentence_length(batch, sentence), n_columns = max(batch.n_columns, 1)
        cdef const int32_t* ids = batch.ids.data + sentence_start(batch, sentence) * n_columns
        cdef Match* matches = <Match*>scratch.matches.reserve(T)
        cdef const Attribute* attribute
        cdef void* matched = NULL
        cdef int32_t entry
        scratch.joined.clear()
        for t in range(T):
            scratch.joined.add(cell_text(batch, &self.vocabulary.table, ids[t * n_columns]))
        for i in range(self.first_of_lists, self.n_attributes):
            attribute = self.attributes + i
            if attribute.matcher != matched:
                matched = attribute.matcher
                match_phrases(<PhraseMatcher>matched, scratch.joined, matches)
            for t in range(T):
                if attribute.form == Form.PLACE:
                    entry = matches[t].places
                elif attribute.form == Form.BEGINS:
                    entry = numeral(matches[t].begins)
                elif attribute.form == Form.ENDS:
                    entry = numeral(matches[t].ends)
                else:
                    entry = numeral(matches[t].inside)
                rows[t * self.token_width + attribute.place] = class_value(attribute, entry, self.grow)
        return 0

    def fill_keys(self, WordBatch batch not None, int32_t[:, ::1] keys, *, const uint8_t[::1] chosen=None):
        """Give each token of the chosen sentences, or of all, a key id per template, or -1."""
        cdef FeaturizerScratch scratch = FeaturizerScratch()
        cdef Py_ssize_t sentence, T, t, count, f, s, i, n_templates = keys.shape[1]
        cdef const Family* family
        cdef const int32_t* rows
        cdef int32_t* out
        cdef int32_t found[MOST_KEYS]
        cdef const int32_t* words[MOST_KEYS]
        cdef Py_ssize_t width = self.token_width, n_keys
        cdef bint grow = self.grow
        for sentence in range(batch.n_sentences):
            if chosen is not None and not chosen[sentence]:
                continue
            rows = self.describe(batch, sentence, sentence + 1, scratch)
            t, T = 0, sentence_length(batch, sentence)
            while t < T:
                count = min(T - t, <Py_ssize_t>STRIP)
                out = &keys[sentence_start(batch, sentence) + t, 0]
                for i in range(self.before + count + self.after):
                    words[i] = self.word_row(rows[(t + i - self.before) * width + ENTRY], scratch)
                for f in range(self.n_families):
                    family = self.families + f
                    n_keys = count + family.shifts[family.n_shifts - 1] - family.shifts[0]
                    if family.of_word:
                        for i in range(n_keys):
                            found[i] = words[self.before + family.shifts[0] + i][family.key_place]
                    else:
                        find_keys(family, rows + (t + family.shifts[0]) * width, width, n_keys, found, grow)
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
