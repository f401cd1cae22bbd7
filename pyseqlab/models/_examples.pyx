"""Hashes that find the repeats and the near-copies among training examples."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from pyseqlab._core._memory cimport Bytes
from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.models._labels cimport LabelSets
from pyseqlab.text._scanner cimport Scanner
from pyseqlab.text._strings cimport make_key, mix
from pyseqlab.text._utf8 cimport Text, encode

from unicodedata import normalize

import numpy as np

from pyseqlab import limits

cdef enum:
    N_BINS = 64         # A text's sketch holds this many hashes.
    N_KEYS = 32         # This many of its n-grams lead to the texts that it is compared with.


def fingerprints(FeatureBatch batch not None, LabelSets gold not None, const int64_t[::1] starts not None):
    """For each example, whose tokens go from one of `starts` to the next: a hash without its tags, and with.

    The order of the tokens matters, and that of one token's features does not.
    """
    cdef uint64_t[:, ::1] hashes = np.zeros((2, starts.shape[0] - 1), np.uint64)
    cdef uint64_t total, value = 0
    cdef Py_ssize_t example, t, i
    for example in range(hashes.shape[1]):
        for t in range(starts[example], starts[example + 1]):
            total = 1
            for i in range(batch.ends.data[t], batch.ends.data[t + 1]):
                if batch.values.size:
                    memcpy(&value, batch.values.data + i, sizeof(double))
                total += mix(mix(batch.ids.data[i] + 1) + value)
            hashes[0, example] = mix(mix(hashes[0, example]) + total)
            hashes[1, example] = mix(mix(hashes[1, example] + gold.set_ids[t]) + total)
    return np.asarray(hashes)


def compare_texts(list texts not None, double least):
    """For each text, a hash of its lower-cased words, and the earlier text that is most like it, or -1.

    Likeness is the share of their words and pairs of words that two texts have in common, and must be at
    least `least`. It is estimated from sketches, by one-permutation MinHash (Li, Owen and Zhang, 2012). To
    keep the time linear, a text is compared only with the first and the last that had one of its keys.
    """
    cdef Py_ssize_t n = len(texts), n_slots = N_KEYS * n + 1, i, j
    cdef uint64_t[::1] hashes = np.zeros(n, np.uint64)
    cdef int32_t[::1] nearest = np.full(n, -1, np.int32)
    cdef uint16_t[:, ::1] sketches = np.zeros((n, N_BINS), np.uint16)
    cdef int32_t[:, ::1] holders = np.full((n_slots, 2), -1, np.int32)
    cdef uint64_t keys[N_KEYS]
    cdef int32_t* holder
    cdef double best, found
    cdef Scanner scanner = Scanner("words")
    cdef Bytes copy = Bytes()
    cdef Text utf8
    for i in range(n):
        PyErr_CheckSignals()
        text = normalize("NFC", texts[i][:limits.MAX_TEXT_LENGTH])
        encode(text, copy, &utf8)
        scanner.split_lower(utf8)
        hashes[i], best = sketch(scanner, &sketches[i, 0], keys), least
        for j in range(N_KEYS):
            if not keys[j]:
                continue
            holder = &holders[keys[j] // N_KEYS % <uint64_t>n_slots, 0]
            for other in holder[:2]:
                if 0 <= other < i and (found := likeness(&sketches[i, 0], &sketches[other, 0])) >= best:
                    nearest[i], best = other, found
            holder[holder[0] >= 0] = i
    return np.asarray(hashes), np.asarray(nearest)


cdef uint64_t sketch(Scanner scanner, uint16_t* bins, uint64_t* keys) noexcept:
    """Keep the largest hash of a word or a pair in each bin, and of a pair or a triple in each key.

    Returns a hash of the whole text.
    """
    cdef uint64_t word, pair, triple, last_word = 1, last_pair = 1, whole = 0
    cdef Py_ssize_t t
    memset(keys, 0, N_KEYS * sizeof(uint64_t))
    for t in range(scanner.count + 1):
        word = mix(make_key(scanner.token(t)).hash) if t < scanner.count else 0  # 0 is the text's end.
        pair, triple = mix(mix(last_word) + word), mix(mix(last_pair) + word)
        bins[word % N_BINS] = max(bins[word % N_BINS], <uint16_t>(word >> 48))
        bins[pair % N_BINS] = max(bins[pair % N_BINS], <uint16_t>(pair >> 48))
        keys[triple % N_KEYS] = max(keys[triple % N_KEYS], triple)
        keys[pair % N_KEYS] = max(keys[pair % N_KEYS], pair)
        last_word, last_pair, whole = word, pair, mix(whole + triple)
    return whole


cdef inline double likeness(const uint16_t* a, const uint16_t* b) noexcept:
    cdef uint16_t n_same = 0, n_empty = 0
    cdef Py_ssize_t i
    for i in range(N_BINS):
        n_same += a[i] == b[i]
        n_empty += (a[i] | b[i]) == 0
    return (n_same - n_empty) / <double>max(N_BINS - n_empty, 1)
