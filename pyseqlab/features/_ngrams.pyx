"""The features of texts: words, their stems, and runs of two and three words.

Each kind has a table, and a feature's id is its id there plus the sizes of the tables before. A pair's key is
the ids of two words, and a triple's the ids of two pairs that overlap, so no string is ever built, and most
triples need no look-up.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX, int64_t
from libc.stdlib cimport free
from libc.string cimport memset

from pyseqlab._simd cimport prefetch
from pyseqlab.features._buffer cimport extend, reserve
from pyseqlab.features._spelling cimport prefix
from pyseqlab.features._strings cimport Key, Strings, find, first_slot, id_of, insert, make_key
from pyseqlab.features._texts cimport TextBatch, split, text_at, word_at

import numpy as np

cdef enum:
    EDGE = 0            # the word before and after every text; on its own it is the bias
    STEM_LENGTH = 4
    MOST_WAITING = 128


cdef struct Queue:      # keys whose slots are being fetched
    Py_ssize_t count
    Key keys[MOST_WAITING]
    int32_t* places[MOST_WAITING]


cdef int flush(Queue* queue, Table* table, bint grow) except -1 nogil:
    cdef Py_ssize_t i
    cdef int32_t number
    for i in range(queue.count):
        number = find(table, queue.keys[i])
        queue.places[i][0] = insert(table, queue.keys[i]) if grow and number < 0 else number
    queue.count = 0
    return 0


cdef inline int ask(
    Queue* queue, Table* table, Text text, int32_t* place, bint wanted, bint grow
) except -1 nogil:
    """Have the id of `text` put in `place` by the next flush, or -1 unless it is `wanted`."""
    cdef Key key = make_key(text)
    prefetch(first_slot(table, key) if wanted else table.slots)
    place[0] = -1
    queue.keys[queue.count], queue.places[queue.count] = key, place
    queue.count += wanted
    return flush(queue, table, grow) if queue.count == MOST_WAITING else 0


@cython.final
cdef class Ngrams:
    """One thread's reader. Given a table of words alone, it counts what lies between white space.

    Given a table for every kind, it splits off punctuation, and gives a feature once per text.
    """

    def __cinit__(self, tables):
        self.tables, self.n_kinds = list(tables), len(tables)
        if self.n_kinds not in (1, TRIPLES + 1) or not len(self.tables[WORDS]):
            raise ValueError("the tables of features are incomplete")
        for kind in range(self.n_kinds):
            self.lookups[kind] = &(<Strings?>self.tables[kind]).table

    def __dealloc__(self):
        for kind in range(TRIPLES + 1):
            free(self.streams[kind].data)
        free(self.ends.data)
        free(self.stems.data)
        free(self.seen.data)
        free(self.space.data)

    def learn(self, TextBatch texts not None, Py_ssize_t most_runs):
        """Fill the tables and return the texts' features. Pairs and triples are each cut to `most_runs`."""
        cdef FeatureBatch batch = FeatureBatch()
        cdef Py_ssize_t i
        for i in range(texts.n_sentences):
            PyErr_CheckSignals()
            self.add_text(text_at(texts, i), True)
        for i in range(PAIRS, self.n_kinds):
            with nogil:
                self.join(i, True)
            self.prune(i, most_runs)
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
        cdef int kind
        self.streams[WORDS].size = self.streams[STEMS].size = self.ends.size = 0
        self.add_text(text, False)
        for kind in range(PAIRS, self.n_kinds):
            self.join(kind, False)
        return self.collect(batch)

    cdef int add_text(self, Text text, bint grow) except -1 nogil:
        """Append the words and stems of a text. A -1 ends them, so that no run reaches into the next."""
        cdef Words words
        cdef Queue queue
        cdef Table* table = self.lookups[WORDS]
        cdef bint basic = self.n_kinds == 1
        split(text, basic, &self.space, &words)
        cdef Py_ssize_t i, n = words.count
        cdef int32_t* ids = <int32_t*>extend(&self.streams[WORDS], 4 * (n + 3))
        (<int64_t*>extend(&self.ends, sizeof(int64_t)))[0] = self.streams[WORDS].size // 4
        ids[0], ids[n + 1], ids[n + 2] = EDGE, -1 if basic else EDGE, -1
        queue.count = 0
        for i in range(n):
            ask(&queue, table, word_at(&words, i), ids + i + 1, True, grow)
        flush(&queue, table, grow)
        return 0 if basic else self.add_stems(&words, ids + 1, grow)

    cdef int add_stems(self, const Words* words, const int32_t* word_ids, bint grow) except -1 nogil:
        """A known word's stem is looked up only once."""
        cdef Py_ssize_t i, n = words.count
        cdef int32_t* ids = <int32_t*>extend(&self.streams[STEMS], 4 * (n + 3))
        cdef int32_t* known = <int32_t*>zeroed(&self.stems, 4 * <Py_ssize_t>self.lookups[WORDS].count)
        cdef Text word, stem
        ids[0] = ids[n + 1] = ids[n + 2] = -1
        for i in range(n):
            if word_ids[i] >= 0 and known[word_ids[i]]:
                ids[i + 1] = known[word_ids[i]] - 2
                continue
            word = word_at(words, i)
            stem = prefix(word, STEM_LENGTH)
            ids[i + 1] = id_of(self.lookups[STEMS], stem, grow) if stem.size < word.size else -1
            if word_ids[i] >= 0:
                known[word_ids[i]] = ids[i + 1] + 2
        return 0

    cdef int join(self, int kind, bint grow) except -1 nogil:
        """Fill the stream of pairs from that of words, or the stream of triples from that of pairs."""
        cdef const Buffer* shorter = &self.streams[WORDS if kind == PAIRS else PAIRS]
        cdef const int32_t* parts = <int32_t*>shorter.data
        cdef int32_t* ids = <int32_t*>reserve(&self.streams[kind], shorter.size)
        cdef Table* table = self.lookups[kind]
        cdef Py_ssize_t i, n = shorter.size // 4
        cdef Queue queue
        self.streams[kind].size, queue.count = shorter.size, 0
        for i in range(n - 1):
            if i & 0xFFFFF == 0xFFFFF:
                with gil:
                    PyErr_CheckSignals()
            ask(&queue, table, Text(<char*>(parts + i), 8), ids + i, (parts[i] | parts[i + 1]) >= 0, grow)
        if n:
            ids[n - 1] = -1
        return flush(&queue, table, grow)

    cdef int prune(self, int kind, Py_ssize_t most) except -1:
        """Drop the rarest of a kind until at most `most` are left. Those equally rare go together."""
        cdef Strings table = self.tables[kind]
        if table.table.count <= most:
            return 0
        cdef int32_t* ids = <int32_t*>self.streams[kind].data
        cdef Py_ssize_t i, n = self.streams[kind].size // 4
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
        cdef Py_ssize_t text, kind, i, n, size, start = 0, end
        cdef int32_t firsts[TRIPLES + 2]
        cdef int32_t number
        cdef const int32_t* stream
        cdef int32_t* ids
        cdef unsigned char* seen
        cdef unsigned char stamp
        cdef bint repeats = self.n_kinds == 1
        firsts[0] = 0
        for kind in range(self.n_kinds):
            firsts[kind + 1] = firsts[kind] + self.lookups[kind].count
        zeroed(&self.seen, <Py_ssize_t>firsts[self.n_kinds] + self.n_kinds)
        for text in range(self.ends.size // 8):
            if self.stamp == 255:
                memset(self.seen.data, 0, self.seen.size)
            stamp = self.stamp = self.stamp % 255 + 1
            n, end, size = 0, (<int64_t*>self.ends.data)[text], batch.ids.size
            ids = <int32_t*>(reserve(&batch.ids, size + 4 * self.n_kinds * (end - start)) + size)
            for kind in range(self.n_kinds):
                stream = <int32_t*>self.streams[kind].data
                seen = <unsigned char*>self.seen.data + firsts[kind] + kind + 1  # with a place for -1
                for i in range(start, end):
                    number = stream[i]
                    ids[n] = firsts[kind] + number
                    n += (number >= 0) & (repeats | (seen[number] != stamp))
                    seen[number] = stamp
            batch.ids.size += 4 * n
            (<int64_t*>extend(&batch.ends, sizeof(int64_t)))[0] = batch.ids.size // 4
            batch.n_tokens += 1
            batch.end_sentence()
            start = end
        return 0


cdef inline char* zeroed(Buffer* buffer, Py_ssize_t size) except NULL nogil:
    """Extend a buffer with zeros to this size, and return its start."""
    cdef Py_ssize_t more = size - buffer.size
    if more > 0:
        memset(extend(buffer, more), 0, more)
    return buffer.data
