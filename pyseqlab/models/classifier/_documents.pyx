"""A classifier's loops: finding the features of texts, scaling them for training, and finding class scores.

The features are words, pieces of words, and n-grams of two and three words. Each kind has a table, and a
feature's id is its id there plus the sizes of the tables before. A pair's key is the ids of two words, and a
triple's the ids of two pairs that overlap, so no string is ever built, and most triples need no look-up.

In a batch each document is a sentence of one token, so its class scores are its one row of emissions.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_Check
from libc.math cimport sqrt
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from pyseqlab._core._memory cimport Bytes, Doubles, Int32s, Int64s, Structs
from pyseqlab._core._simd cimport prefetch, stride_for
from pyseqlab.features._batch cimport Batch, FeatureBatch
from pyseqlab.models._labeller cimport Scorer, ScorerScratch
from pyseqlab.models.linear._feature_scorer cimport FeatureScorer, Parts
from pyseqlab.text._scanner cimport Scanner
from pyseqlab.text._spelling cimport prefix
from pyseqlab.text._strings cimport (
    Key, Strings, StringTable, first_slot, id_of, id_of_key, make_key, may_hold, text_of
)
from pyseqlab.text._utf8 cimport PyUnicode_GET_LENGTH, PyUnicode_KIND, Text, continues, encode

from unicodedata import normalize

import numpy as np

from pyseqlab import limits
from pyseqlab._core.aligned import lookup_table

cdef Py_ssize_t MAX_TEXT_LENGTH = limits.MAX_TEXT_LENGTH

cdef enum:                      # These are the kinds of feature.
    WORDS
    PIECES
    PAIRS
    TRIPLES

cdef enum:
    EDGE = 0            # This word stands before and after every text. On its own it is the bias.
    SHORTEST_PIECE = 3  # Pieces are measured in characters, counting a space on each side of the word.
    LONGEST_PIECE = 5
    LONGEST_CUT = 96    # A word of more bytes than this has no pieces.
    STEM_LENGTH = 4
    STRIP = 256         # The keys of this many positions are prefetched before any is sought.


@cython.final
cdef class DocumentBatch(Batch):
    """Texts are copied here in NFC, to be split without the GIL. Each counts as a sentence of one token."""

    cdef Bytes texts        # The texts lie here in UTF-8, end to end.
    cdef Int64s ends        # Text i lies from ends[i] to ends[i + 1].
    cdef Bytes utf8         # The str that is being read is encoded here.

    def __cinit__(self):
        self.texts, self.ends, self.utf8 = Bytes(), Int64s(), Bytes()
        self.ends.append(0)

    cdef int clear(self, Py_ssize_t first) except -1:
        self.texts.size, self.ends.size = 0, 1
        return Batch.clear(self, first)

    cdef int add_sentence(self, string) except -1:
        cdef Text text
        if not PyUnicode_Check(string):
            raise TypeError(f"{self.where()} is {type(string).__name__}, but a classifier reads str")
        if PyUnicode_GET_LENGTH(string) > MAX_TEXT_LENGTH:
            limits.check_text_length(PyUnicode_GET_LENGTH(string), name=self.where())
        if PyUnicode_KIND(string) > 1:  # Latin-1 is always in NFC.
            string = normalize("NFC", string)
            if "Σ" in string or "İ" in string:  # The scanner cannot lower just these two by itself.
                string = str.lower(string)
        encode(string, self.utf8, &text)
        memcpy(self.texts.extend(text.size), text.data, text.size)
        self.ends.append(self.texts.size)
        self.n_tokens += 1
        return self.end_sentence()

    cdef str where(self):
        return f"text {self.first + self.n_sentences}"


cdef inline Text text_at(DocumentBatch batch, Py_ssize_t index) noexcept nogil:
    cdef const int64_t* ends = batch.ends.data + index
    return Text(batch.texts.data + ends[0], ends[1] - ends[0])


cdef int find_words(StringTable* table, Scanner words, int32_t* ids, bint grow) except -1 nogil:
    cdef Key keys[STRIP]
    cdef Py_ssize_t first = 0, i, count
    while first < words.count:
        count = min(words.count - first, <Py_ssize_t>STRIP)
        for i in range(count):
            keys[i] = make_key(words.token(first + i))
            prefetch(first_slot(table, keys[i]))
        for i in range(count):
            ids[first + i] = id_of_key(table, keys[i], grow)
        first += count
    return 0


@cython.final
@cython.internal
cdef class NgramCounts:
    """How often each n-gram of a stream occurs: 0, 1, or 2 for more. Some share a cell, which only adds."""

    cdef uint8_t[::1] cells
    cdef uint64_t mask

    def __cinit__(self, Int32s parts not None):
        self.mask = (1 << int(parts.size).bit_length()) - 1
        self.cells = lookup_table(np.uint8, self.mask + 1)
        cdef Py_ssize_t i
        cdef uint8_t* cell
        for i in range(parts.size - 1):
            prefetch(self.cell(parts.data + min(i + 32, parts.size - 2)))
            cell = self.cell(parts.data + i)
            cell[0] += (cell[0] < 2) & ((parts.data[i] | parts.data[i + 1]) >= 0)

    cdef inline uint8_t* cell(self, const int32_t* ngram) noexcept nogil:
        return &self.cells[make_key(Text(<char*>ngram, 8)).hash >> 8 & self.mask]


cdef int find_ngrams(
    StringTable* table, const int32_t* parts, Py_ssize_t count, int32_t* ids, bint grow, NgramCounts counts
) except -1 nogil:
    """Find the id of each part with the next, for a strip. Each stage leaves fewer, without a branch.

    If `counts` are given, an n-gram that they show to occur only once gets no id.
    """
    cdef int32_t places[STRIP]
    cdef Key keys[STRIP]
    cdef Py_ssize_t i, n = 0
    for i in range(count):
        ids[i], places[n] = -1, i
        n += (parts[i] | parts[i + 1]) >= 0
    if not grow:
        count, n = n, 0
        for i in range(count):
            places[n] = places[i]
            n += may_hold(table, make_key(Text(<char*>(parts + places[i]), 8)))
    elif counts is not None:
        for i in range(n):
            prefetch(counts.cell(parts + places[i]))
        count, n = n, 0
        for i in range(count):
            places[n] = places[i]
            n += counts.cell(parts + places[i])[0] > 1
    for i in range(n):
        keys[i] = make_key(Text(<char*>(parts + places[i]), 8))
        prefetch(first_slot(table, keys[i]))
    for i in range(n):
        ids[places[i]] = id_of_key(table, keys[i], grow)
    return 0


cdef Py_ssize_t cut(Text word, char* padded, Text* pieces) noexcept nogil:
    """List the character n-grams of " word ", but for the whole of it. They point into `padded`."""
    cdef int32_t starts[LONGEST_CUT + 3]
    cdef Py_ssize_t i, length, n_characters = 0, count = 0
    if word.size > LONGEST_CUT:
        return 0
    memcpy(padded + 1, word.data, word.size)
    padded[0] = padded[word.size + 1] = c" "
    for i in range(word.size + 2):
        starts[n_characters] = i
        n_characters += not continues(padded[i])
    starts[n_characters] = word.size + 2
    for length in range(SHORTEST_PIECE, min(<Py_ssize_t>LONGEST_PIECE + 1, n_characters)):
        for i in range(n_characters - length + 1):
            pieces[count] = Text(padded + starts[i], starts[i + length] - starts[i])
            count += 1
    return count


@cython.final
cdef class Ngrams:
    """One thread's reader. Given a table of words alone, it counts each word of a text.

    Given a table for every kind, it gives each word, pair and triple once per text. Each distinct word that
    is unknown, or chosen by `is_cut`, also gives its pieces. `rules` are the scanner's. With `stems`, as in
    format 1, a word's one piece is its first four characters, which counts once per text.
    """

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

    def __cinit__(self, tables, rules, *, is_cut=None, bint stems=False):
        self.tables, self.n_kinds = list(tables), len(tables)
        if self.n_kinds not in (1, TRIPLES + 1) or not len(self.tables[WORDS]):
            raise ValueError("the tables of features are incomplete")
        for kind in range(self.n_kinds):
            self.lookups[kind] = &(<Strings?>self.tables[kind]).table
        self.is_cut = np.zeros(len(self.tables[WORDS]), np.uint8) if is_cut is None else is_cut.view(np.uint8)
        if self.is_cut.shape[0] != len(self.tables[WORDS]):
            raise ValueError("is_cut needs an entry for each word")
        self.stems, self.scanner = stems, Scanner(rules)
        self.words, self.pairs, self.triples, self.ends = Int32s(), Int32s(), Int32s(), Int64s()
        self.to_cut, self.seen, self.unknown_hashes = Int32s(), Bytes(), Int64s()

    def learn(self, DocumentBatch texts not None, *, Py_ssize_t most_ngrams, Py_ssize_t room):
        """Fill the tables, and return the texts' features, and which words are cut into pieces.

        The `most_ngrams` commonest pairs are kept, and as many triples. The rarest words are cut, until
        the average text has `room` words and pieces.
        """
        cdef FeatureBatch batch = FeatureBatch()
        cdef Py_ssize_t i
        for i in range(texts.n_sentences):
            PyErr_CheckSignals()
            self.add_text(text_at(texts, i), True)
        self.is_cut = np.zeros(self.lookups[WORDS].count, np.uint8)
        if self.n_kinds > PAIRS:
            self.learn_pieces(room * texts.n_sentences - self.words.size)
            self.learn_kind(PAIRS, self.words, self.pairs, most_ngrams)
            self.learn_kind(TRIPLES, self.pairs, self.triples, most_ngrams)
        if sum(map(len, self.tables)) > INT32_MAX:
            raise ValueError("there are over two billion distinct features")
        for i in range(texts.n_sentences):
            PyErr_CheckSignals()
            self.collect(i, batch, True)
        return batch, np.asarray(self.is_cut).view(bool)

    def encode(self, DocumentBatch texts not None):
        """Return those features of some texts that are in the tables."""
        cdef FeatureBatch batch = FeatureBatch()
        for i in range(texts.n_sentences):
            PyErr_CheckSignals()
            self.extract(text_at(texts, i), batch, True)
        return batch

    cdef int extract(self, Text text, FeatureBatch batch, bint with_pieces) except -1 nogil:
        """Add one text to a batch. Without `with_pieces`, the words in `to_cut` are left to the caller."""
        self.words.size = self.ends.size = 0
        self.add_text(text, False)
        if self.n_kinds > PAIRS:
            self.join(PAIRS, self.words, self.pairs, False, None)
            self.join(TRIPLES, self.pairs, self.triples, False, None)
        return self.collect(0, batch, with_pieces)

    cdef int add_pieces(self, int32_t word, Int32s ids, bint grow) except -1 nogil:
        """Append the feature ids of the known pieces of a word, which is given as in `to_cut`."""
        cdef char padded[LONGEST_CUT + 2]
        cdef Text pieces[(LONGEST_PIECE - SHORTEST_PIECE + 1) * LONGEST_CUT]
        cdef Text text = text_of(self.lookups[WORDS], word) if word >= 0 else self.scanner.token(~word)
        cdef Py_ssize_t i, count, first = self.first_id(PIECES)
        cdef int32_t number
        if self.stems:
            pieces[0] = prefix(text, STEM_LENGTH)
            count = pieces[0].size < text.size
        else:
            count = cut(text, padded, pieces)
        ids.reserve(ids.size + count)
        for i in range(count):
            number = id_of(self.lookups[PIECES], pieces[i], grow)
            ids.data[ids.size] = first + number
            ids.size += number >= 0
        return 0

    cdef int add_text(self, Text text, bint grow) except -1 nogil:
        """Append the words of a text. A -1 ends them, so that no n-gram reaches into the next."""
        self.scanner.split_lower(text)
        cdef Py_ssize_t n = self.scanner.count
        cdef int32_t* ids = self.words.extend(n + 3)
        self.ends.append(self.words.size)
        ids[0], ids[n + 1], ids[n + 2] = EDGE, -1 if self.n_kinds == 1 else EDGE, -1
        return find_words(self.lookups[WORDS], self.scanner, ids + 1, grow)

    cdef int join(
        self, int kind, Int32s shorter, Int32s longer, bint grow, NgramCounts counts
    ) except -1 nogil:
        """Fill the stream of pairs from that of words, or the stream of triples from that of pairs."""
        cdef const int32_t* parts = shorter.data
        cdef Py_ssize_t i = 0, count, last = shorter.size - 1
        longer.size = 0
        cdef int32_t* ids = longer.extend(shorter.size)
        while i < last:
            count = min(last - i, <Py_ssize_t>STRIP)
            find_ngrams(self.lookups[kind], parts + i, count, ids + i, grow, counts)
            i += STRIP
            if i & 0xFFFFF == 0:
                with gil:
                    PyErr_CheckSignals()
        if last >= 0:
            ids[last] = -1
        return 0

    cdef int learn_kind(self, int kind, Int32s shorter, Int32s longer, Py_ssize_t most) except -1:
        """Fill the table and the stream of a kind with its `most` commonest n-grams.

        In a large corpus most occur once, and would all be dropped, so those are never put in the table.
        """
        cdef NgramCounts counts = NgramCounts(shorter) if shorter.size > most else None
        if counts is not None and np.count_nonzero(counts.cells) <= most:
            counts = None
        with nogil:
            self.join(kind, shorter, longer, True, counts)
        return self.prune(kind, longer, most, 0 if counts is None else 1)

    cdef int prune(self, int kind, Int32s stream, Py_ssize_t most, Py_ssize_t too_rare) except -1:
        """Drop n-grams that occur `too_rare` times, and then the rarest until at most `most` are left.

        N-grams that are equally rare are kept or dropped together.
        """
        cdef Strings table = self.tables[kind]
        if table.table.count <= most and not too_rare:
            return 0
        cdef int32_t* ids = stream.data
        cdef Py_ssize_t i, n = stream.size
        cdef int32_t[::1] numbers = np.zeros(table.table.count + 1, np.int32)  # It is indexed by id + 1.
        for i in range(n):
            numbers[ids[i] + 1] += numbers[ids[i] + 1] < INT32_MAX
        counts = np.asarray(numbers)[1:]
        if len(counts) > most:
            too_rare = max(too_rare, np.partition(counts, len(counts) - most - 1)[len(counts) - most - 1])
        kept = np.flatnonzero(counts > too_rare)
        numbers[:] = -1
        counts[kept] = np.arange(len(kept))
        for i in range(n):
            ids[i] = numbers[ids[i] + 1]
        self.tables[kind] = table = table.take(kept.astype(np.int64))
        self.lookups[kind] = &table.table
        return 0

    cdef int learn_pieces(self, Py_ssize_t most) except -1:
        """Cut the rarest words, until the texts have up to `most` pieces. Those equally rare go together."""
        cdef char padded[LONGEST_CUT + 2]
        cdef Text pieces[(LONGEST_PIECE - SHORTEST_PIECE + 1) * LONGEST_CUT]
        cdef Py_ssize_t i, word, n_words = self.lookups[WORDS].count
        cdef int64_t[::1] counts = np.zeros(n_words + 1, np.int64)  # It is indexed by id + 1.
        if most <= 0:
            return 0
        for i in range(self.words.size):
            counts[self.words.data[i] + 1] += 1
        cdef int64_t[::1] costs = np.zeros(n_words, np.int64)
        for word in range(EDGE + 1, n_words):
            costs[word] = counts[word + 1] * cut(text_of(self.lookups[WORDS], word), padded, pieces)
        levels, level_of = np.unique(counts[1:], return_inverse=True)
        affordable = np.bincount(level_of, costs, len(levels)).cumsum() <= most
        self.is_cut = (affordable[level_of] & (np.asarray(costs) > 0)).view(np.uint8)
        cdef Int32s ids = Int32s()
        for word in range(n_words):
            if self.is_cut[word]:
                ids.size = 0
                self.add_pieces(word, ids, True)
        return 0

    cdef int collect(self, Py_ssize_t text, FeatureBatch batch, bint with_pieces) except -1 nogil:
        """Add a text in the streams to a batch, as a sentence of one token."""
        cdef Py_ssize_t i, first = batch.ids.size, n_new = self.first_id(self.n_kinds) - self.seen.size
        if n_new > 0:
            memset(self.seen.extend(n_new), 0, n_new)
        if self.stamp == 255:
            memset(self.seen.data, 0, self.seen.size)
        self.stamp = self.stamp % 255 + 1

        self.add_known(WORDS, self.words, text, batch.ids)
        self.to_cut.size = 0
        if self.n_kinds == 1:
            self.length = batch.ids.size - first
        else:
            self.drop_repeats(batch.ids, first)
            self.length = batch.ids.size - first
            if self.lookups[PIECES].count:
                self.choose_words(text, batch.ids.data + first, batch.ids.size - first)
            first = batch.ids.size
            for i in range(self.to_cut.size if with_pieces else 0):
                self.add_pieces(self.to_cut.data[i], batch.ids, False)
            first = first if self.stems else batch.ids.size
            self.add_known(PAIRS, self.pairs, text, batch.ids)
            self.add_known(TRIPLES, self.triples, text, batch.ids)
            self.drop_repeats(batch.ids, first)
        batch.ends.append(batch.ids.size)
        batch.n_tokens += 1
        return batch.end_sentence()

    cdef int add_known(self, int kind, Int32s stream, Py_ssize_t text, Int32s ids) except -1 nogil:
        """Append the feature id of everything known in one text's part of a stream."""
        cdef Py_ssize_t i, n = ids.size, first = self.first_id(kind)
        cdef Py_ssize_t start = self.ends.data[text - 1] if text else 0, end = self.ends.data[text]
        cdef int32_t* out = ids.reserve(n + end - start)
        cdef const int32_t* numbers = stream.data
        cdef const char* seen = self.seen.data + first
        for i in range(start, end):
            out[n] = first + numbers[i]
            prefetch(seen + numbers[i])
            n += numbers[i] >= 0
        ids.size = n
        return 0

    cdef void drop_repeats(self, Int32s ids, Py_ssize_t first) noexcept nogil:
        """From `first` on, keep only the features that this text has not had yet."""
        cdef uint8_t* seen = <uint8_t*>self.seen.data
        cdef uint8_t stamp = self.stamp
        cdef int32_t* out = ids.data
        cdef int32_t feature
        cdef Py_ssize_t i, n = first
        for i in range(first, ids.size):
            out[n] = feature = out[i]
            n += seen[feature] != stamp
            seen[feature] = stamp
        ids.size = n

    cdef int choose_words(self, Py_ssize_t text, const int32_t* known, Py_ssize_t n_known) except -1 nogil:
        """Fill `to_cut` from a text's distinct `known` words, and from its unknown ones."""
        cdef Py_ssize_t start = self.ends.data[text - 1] if text else 0
        cdef Py_ssize_t i, n = 0, n_words = self.ends.data[text] - start - 3
        cdef const int32_t* words = self.words.data + start + 1
        cdef const uint8_t* is_cut = &self.is_cut[0]
        cdef int32_t* chosen = self.to_cut.reserve(n_words + 2)
        for i in range(n_known):
            chosen[n] = known[i]
            n += is_cut[known[i]]
        self.to_cut.size = n
        for i in range(n_words):
            chosen[n] = ~i
            n += words[i] < 0
        return self.drop_unknown_repeats(n)

    cdef int drop_unknown_repeats(self, Py_ssize_t end) except -1 nogil:
        """Extend `to_cut` over the distinct words among those that lie after it, up to `end`."""
        cdef Py_ssize_t i, place, size = 2
        cdef int64_t hashed
        while size < 2 * (end - self.to_cut.size):
            size *= 2
        cdef int64_t* hashes = self.unknown_hashes.reserve(size)
        memset(hashes, 0, size * sizeof(int64_t))
        for i in range(self.to_cut.size, end):
            hashed = make_key(self.scanner.token(~self.to_cut.data[i])).hash  # It is never 0.
            place = hashed >> 32 & size - 1
            while hashes[place] and hashes[place] != hashed:
                place = place + 1 & size - 1
            self.to_cut.data[self.to_cut.size] = self.to_cut.data[i]
            self.to_cut.size += not hashes[place]
            self.length += not hashes[place]
            hashes[place] = hashed
        return 0

    cdef Py_ssize_t first_id(self, int kind) noexcept nogil:
        cdef Py_ssize_t earlier, first = 0
        for earlier in range(kind):
            first += self.lookups[earlier].count
        return first


def scaled(
    FeatureBatch batch not None, const int64_t[::1] texts not None, const float[::1] scales, *, length
):
    """Copy some texts to a batch in which a feature's value is its scale, without the features of scale 0.

    Unless `length` is None, each text's values are then multiplied to give it that Euclidean length.
    """
    cdef FeatureBatch result = FeatureBatch()
    cdef const int64_t* ends = batch.ends.data
    cdef const int32_t* given = batch.ids.data
    cdef Py_ssize_t t, i, first, n = 0, most = 0
    cdef double value, squares, wanted = length or 0
    for t in range(texts.shape[0]):
        most += ends[texts[t] + 1] - ends[texts[t]]
    cdef int32_t* ids = result.ids.reserve(most)
    cdef double* values = result.values.reserve(most)
    for t in range(texts.shape[0]):
        first, squares = n, 0
        for i in range(ends[texts[t]], ends[texts[t] + 1]):
            value = scales[given[i]]
            ids[n], values[n] = given[i], value
            n += value != 0
            squares += value * value
        value = wanted / sqrt(squares) if wanted and squares else 1
        for i in range(first, n):
            values[i] *= value
        result.ends.append(n)
        result.n_tokens += 1
        result.end_sentence()
    result.ids.size, result.values.size = n, n
    return result


def n_features_in(FeatureBatch batch not None):
    """Count the features of all the texts together."""
    return batch.ids.size


cdef enum:
    LARGEST_KEPT = 1 << 20  # A scratch that has held more bytes of text is freed, and not used again.
    MOST_SUMS = 1 << 21     # One thread keeps up to this many numbers in its sums of pieces.


@cython.final
@cython.internal
cdef class DocumentScratch(ScorerScratch):
    cdef Ngrams ngrams
    cdef FeatureBatch features  # These features are being added up,
    cdef Structs rows           # and these pointers lead to their weights.
    cdef Doubles sums           # Each word whose pieces have been summed has a row here.
    cdef Int32s sum_ends        # For each word id, this says where its row ends, or is 0 if it has none.

    def __cinit__(self):
        self.features, self.rows = FeatureBatch(), Structs(sizeof(double*))
        self.sums, self.sum_ends = Doubles(), Int32s()

    cdef bint is_large(self) noexcept:
        return (<DocumentBatch>self.batch).texts.block.capacity > LARGEST_KEPT


@cython.final
cdef class DocumentScorer(Scorer):
    """Scores texts by the `weights` of their `features`. Each but the bias also adds `floor`, if given.

    After the K scores, a text's row has its length in words, for a labeller with K + 1 labels to read.

    A word has a dozen or more pieces. Their weights are summed when a known word is first met and then kept,
    so that the word costs one row more than it would without pieces.
    """

    cdef object features
    cdef Py_ssize_t n_labels, width
    cdef const double[::1] floor
    # With few labels most cells have a weight, so a dense table is smaller and faster, and `sparse` is None.
    cdef FeatureScorer sparse
    cdef const double[::1] dense    # Its end is padded, so that the last row can be read `width` wide.

    def __init__(self, features, weights, Parts parts not None, floor):
        self.features, self.floor, self.n_labels = features, floor, parts.n_labels
        self.width, self.row_stride = stride_for(parts.n_labels), stride_for(parts.n_labels + 1)
        size = features.size * parts.n_labels
        if size > 4 * len(weights.values):
            self.sparse = FeatureScorer(weights, parts)
        else:
            dense = lookup_table(np.float64, size + self.width)
            dense[weights.rows * parts.n_labels + weights.columns] = weights.values
            self.dense = dense

    cdef ScorerScratch new_scratch(self):
        cdef DocumentScratch scratch = DocumentScratch(DocumentBatch())
        scratch.ngrams = self.features.reader()
        cdef Py_ssize_t n_words = scratch.ngrams.is_cut.shape[0]
        memset(scratch.sum_ends.extend(n_words), 0, n_words * sizeof(int32_t))
        return scratch

    cdef Py_ssize_t count_words(self, Batch batch) noexcept:
        return batch.n_tokens + (<DocumentBatch>batch).texts.size // 8

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        return self.score(<DocumentScratch>scratch, sentence)

    cdef double* score(self, DocumentScratch scratch, Py_ssize_t text) except NULL nogil:
        cdef double* scores = scratch.emissions.reserve(self.row_stride)
        # A stem counts once, however many words have it, so stems cannot be summed word by word.
        cdef bint stems = scratch.ngrams.stems
        cdef const double* row
        cdef Py_ssize_t i
        empty(scratch.features)
        scratch.ngrams.extract(text_at(<DocumentBatch>scratch.batch, text), scratch.features, stems)
        self.add_up(scratch, scratch.features.ids.size - 1, scores)
        for i in range(0 if stems else scratch.ngrams.to_cut.size):
            row = self.sum_of_pieces(scratch, scratch.ngrams.to_cut.data[i])
            scratch.simd.add_row(scores, row, self.width)
        scores[self.n_labels] = scratch.ngrams.length
        return scores

    cdef inline const double* sum_of_pieces(self, DocumentScratch scratch, int32_t word) except NULL nogil:
        if word >= 0 and scratch.sum_ends.data[word]:
            return scratch.sums.data + scratch.sum_ends.data[word] - self.width
        cdef double* row = scratch.sums.reserve(scratch.sums.size + self.width) + scratch.sums.size
        empty(scratch.features)
        scratch.ngrams.add_pieces(word, scratch.features.ids, False)
        scratch.features.ends.append(scratch.features.ids.size)
        scratch.features.n_tokens = 1
        scratch.features.end_sentence()
        self.add_up(scratch, scratch.features.ids.size, row)
        if word >= 0 and scratch.sums.size < MOST_SUMS:
            scratch.sums.size += self.width
            scratch.sum_ends.data[word] = scratch.sums.size
        return row

    cdef int add_up(self, DocumentScratch scratch, Py_ssize_t n_floors, double* scores) except -1 nogil:
        """Set `scores` to the summed weights of the scratch's features, plus `n_floors` times the floor."""
        cdef const int32_t* ids = scratch.features.ids.data
        cdef Py_ssize_t i, n_labels = self.n_labels, count = scratch.features.ids.size
        cdef const double** rows
        cdef const double* first
        if self.sparse is None:
            rows, first = <const double**>scratch.rows.reserve(count), &self.dense[0]
            for i in range(count):
                rows[i] = first + ids[i] * n_labels
                prefetch(rows[i])
            scratch.simd.sum_rows(scores, rows, count, self.width)
        else:
            self.sparse.score(scratch.features, 0, scores)
        for i in range(0 if self.floor is None else n_labels):
            scores[i] += n_floors * self.floor[i]
        return 0


cdef inline void empty(FeatureBatch batch) noexcept nogil:
    batch.n_sentences = batch.n_tokens = batch.ids.size = 0
    batch.starts.size = batch.ends.size = 1
