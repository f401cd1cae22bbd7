"""The features of texts: words, their stems, and runs of two and three words.

Each kind has a table, and a feature's id is its id there plus the sizes of the tables before. A pair's key is
the ids of two words, and a triple's the ids of two pairs that overlap, so no string is ever built, and most
triples need no look-up.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX
from libc.string cimport memset

from pyseqlab._core._simd cimport prefetch
from pyseqlab.text._spelling cimport prefix
from pyseqlab.text._strings cimport Key, Strings, first_slot, id_of, id_of_key, make_key, may_hold
from pyseqlab.features._texts cimport TextBatch, text_at

import numpy as np

cdef enum:
    EDGE = 0            # the word before and after every text; on its own it is the bias
    STEM_LENGTH = 4
    STRIP = 256         # positions whose keys are all being fetched before any is sought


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


cdef int find_runs(
    StringTable* table, const int32_t* parts, Py_ssize_t count, int32_t* ids, bint grow
) except -1 nogil:
    """The id of each part with the next, for a strip. Each stage leaves fewer to seek, without a branch."""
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
    for i in range(n):
        keys[i] = make_key(Text(<char*>(parts + places[i]), 8))
        prefetch(first_slot(table, keys[i]))
    for i in range(n):
        ids[places[i]] = id_of_key(table, keys[i], grow)
    return 0


@cython.final
cdef class Ngrams:
    """One thread's reader. Given a table of words alone, it counts each word of a text.

    Given a table for every kind, it gives a feature once per text. `rules` are the scanner's.
    """

    def __cinit__(self, tables, rules):
        self.tables, self.n_kinds = list(tables), len(tables)
        if self.n_kinds not in (1, TRIPLES + 1) or not len(self.tables[WORDS]):
            raise ValueError("the tables of features are incomplete")
        for kind in range(self.n_kinds):
            self.lookups[kind] = &(<Strings?>self.tables[kind]).table
        self.words, self.stems, self.pairs, self.triples = Int32s(), Int32s(), Int32s(), Int32s()
        self.ends, self.word_stems, self.seen, self.scanner = Int64s(), Int32s(), Bytes(), Scanner(rules)

    def learn(self, TextBatch texts not None, Py_ssize_t most_runs):
        """Fill the tables and return the texts' features. Pairs and triples are each cut to `most_runs`."""
        cdef FeatureBatch batch = FeatureBatch()
        cdef Py_ssize_t i
        for i in range(texts.n_sentences):
            PyErr_CheckSignals()
            self.add_text(text_at(texts, i), True)
        if self.n_kinds > PAIRS:
            with nogil:
                self.join(PAIRS, self.words, self.pairs, True)
            self.prune(PAIRS, self.pairs, most_runs)
            with nogil:
                self.join(TRIPLES, self.pairs, self.triples, True)
            self.prune(TRIPLES, self.triples, most_runs)
        if sum(map(len, self.tables)) > INT32_MAX:
            raise ValueError("there are over two billion distinct features")
        self.collect(batch)
        return batch

    def encode(self, TextBatch texts not None):
        """The features of some texts that are in the tables."""
        cdef FeatureBatch batch = FeatureBatch()
        for i in range(texts.n_sentences):
            PyErr_CheckSignals()
            self.extract(text_at(texts, i), batch)
        return batch

    cdef int extract(self, Text text, FeatureBatch batch) except -1 nogil:
        """Add one text to a batch."""
        self.words.size = self.stems.size = self.ends.size = 0
        self.add_text(text, False)
        if self.n_kinds > PAIRS:
            self.join(PAIRS, self.words, self.pairs, False)
            self.join(TRIPLES, self.pairs, self.triples, False)
        return self.collect(batch)

    cdef int add_text(self, Text text, bint grow) except -1 nogil:
        """Append the words and stems of a text. A -1 ends them, so that no run reaches into the next."""
        cdef bint basic = self.n_kinds == 1
        self.scanner.split_lower(text)
        cdef Py_ssize_t n = self.scanner.count
        cdef int32_t* ids = self.words.extend(n + 3)
        self.ends.append(self.words.size)
        ids[0], ids[n + 1], ids[n + 2] = EDGE, -1 if basic else EDGE, -1
        find_words(self.lookups[WORDS], self.scanner, ids + 1, grow)
        return 0 if basic else self.add_stems(ids + 1, grow)

    cdef int add_stems(self, const int32_t* word_ids, bint grow) except -1 nogil:
        """A known word's stem is looked up only once."""
        cdef Py_ssize_t i, n = self.scanner.count
        cdef int32_t* ids = self.stems.extend(n + 3)
        cdef Py_ssize_t n_new = self.lookups[WORDS].count - self.word_stems.size
        if n_new > 0:
            memset(self.word_stems.extend(n_new), 0, n_new * sizeof(int32_t))
        cdef int32_t* known = self.word_stems.data
        cdef Text word, stem
        ids[0] = ids[n + 1] = ids[n + 2] = -1
        for i in range(n):
            if word_ids[i] >= 0 and known[word_ids[i]]:
                ids[i + 1] = known[word_ids[i]] - 2
                continue
            word = self.scanner.token(i)
            stem = prefix(word, STEM_LENGTH)
            ids[i + 1] = id_of(self.lookups[STEMS], stem, grow) if stem.size < word.size else -1
            if word_ids[i] >= 0:
                known[word_ids[i]] = ids[i + 1] + 2
        return 0

    cdef int join(self, int kind, Int32s shorter, Int32s longer, bint grow) except -1 nogil:
        """Fill the stream of pairs from that of words, or the stream of triples from that of pairs."""
        cdef const int32_t* parts = shorter.data
        cdef Py_ssize_t i = 0, last = shorter.size - 1
        longer.size = 0
        cdef int32_t* ids = longer.extend(shorter.size)
        while i < last:
            find_runs(self.lookups[kind], parts + i, min(last - i, <Py_ssize_t>STRIP), ids + i, grow)
            i += STRIP
            if i & 0xFFFFF == 0:
                with gil:
                    PyErr_CheckSignals()
        if last >= 0:
            ids[last] = -1
        return 0

    cdef int prune(self, int kind, Int32s stream, Py_ssize_t most) except -1:
        """Drop the rarest of a kind until at most `most` are left. Those equally rare go together."""
        cdef Strings table = self.tables[kind]
        if table.table.count <= most:
            return 0
        cdef int32_t* ids = stream.data
        cdef Py_ssize_t i, n = stream.size
        cdef int32_t[::1] numbers = np.zeros(table.table.count + 1, np.int32)  # by id + 1
        for i in range(n):
            numbers[ids[i] + 1] += numbers[ids[i] + 1] < INT32_MAX
        counts = np.asarray(numbers)[1:]
        cut = len(counts) - most - 1
        kept = np.flatnonzero(counts > np.partition(counts, cut)[cut])
        numbers[:] = -1
        counts[kept] = np.arange(len(kept))
        for i in range(n):
            ids[i] = numbers[ids[i] + 1]
        self.tables[kind] = table = table.take(kept.astype(np.int64))
        self.lookups[kind] = &table.table
        return 0

    cdef int collect(self, FeatureBatch batch) except -1 nogil:
        """Add each text in the streams to a batch, as a sentence of one token."""
        cdef Py_ssize_t text, kind, i, n, n_found, size, start = 0, end
        cdef int32_t firsts[TRIPLES + 2]
        cdef int32_t number
        cdef const int32_t* stream
        cdef const int32_t* streams[TRIPLES + 1]
        cdef int32_t* ids
        cdef unsigned char* seen
        cdef unsigned char stamp
        cdef bint repeats = self.n_kinds == 1
        streams[WORDS], streams[STEMS] = self.words.data, self.stems.data
        streams[PAIRS], streams[TRIPLES] = self.pairs.data, self.triples.data
        firsts[0] = 0
        for kind in range(self.n_kinds):
            firsts[kind + 1] = firsts[kind] + self.lookups[kind].count
        n = firsts[self.n_kinds] - self.seen.size
        if n > 0:
            memset(self.seen.extend(n), 0, n)
        seen = <unsigned char*>self.seen.data
        for text in range(self.ends.size):
            if self.stamp == 255:
                memset(self.seen.data, 0, self.seen.size)
            stamp = self.stamp = self.stamp % 255 + 1
            n, end, size = 0, self.ends.data[text], batch.ids.size
            ids = batch.ids.reserve(size + self.n_kinds * (end - start)) + size
            for kind in range(self.n_kinds):
                stream = streams[kind]
                for i in range(start, end):
                    number = stream[i]
                    ids[n] = firsts[kind] + number
                    prefetch(seen + firsts[kind] + number)
                    n += number >= 0
            if not repeats:
                n_found, n = n, 0
                for i in range(n_found):
                    ids[n] = number = ids[i]
                    n += seen[number] != stamp
                    seen[number] = stamp
            batch.ids.size += n
            batch.ends.append(batch.ids.size)
            batch.n_tokens += 1
            batch.end_sentence()
            start = end
        return 0
