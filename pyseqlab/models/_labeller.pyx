"""The one path from sentences to labels, for every model.

A block of sentences is read under the GIL. Without it, the model's scorer fills each emission table and the
decoder runs while the table is still in cache. Then the label lists are built.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from pyseqlab._core._chain cimport Transitions
from pyseqlab._core._simd cimport kernels, stride_for
from pyseqlab._viterbi cimport greedy, viterbi
from pyseqlab._core._scratch cimport check
from pyseqlab.features._batch cimport sentence_length, sentence_start

from collections.abc import Iterable

import numpy as np

from pyseqlab import limits
from pyseqlab.features._batch import as_list

cdef Py_ssize_t MAX_SENTENCE_CELLS = limits.MAX_SENTENCE_CELLS
cdef enum:
    BLOCK_TOKENS = 4096
    FEWEST_SHARED = 1024    # scores in a block; a smaller one is done sooner than the GIL changes hands
    LARGEST_KEPT = 1 << 23  # bytes of emission table


cdef class ScorerScratch:
    """The memory that one thread tags with."""

    def __cinit__(self, Batch batch not None):
        self.batch = batch
        self.emissions, self.paths, self.choices = Doubles(), Int32s(), Int32s()

    cdef bint is_large(self) noexcept:
        """Whether it holds too much memory to keep for the next call."""
        return self.emissions.block.capacity > LARGEST_KEPT


cdef class Scorer:
    """How one model turns tokens into emissions. It never changes once made, so threads can share it.

    `new_scratch` gives a scratch whose batch reads the model's kind of token. `fill` returns the emissions of
    one sentence of that batch, which is not empty, in memory that the caller may change until the next call.
    It is called for each such sentence in turn, so it may work ahead.
    """

    cdef ScorerScratch new_scratch(self):
        raise NotImplementedError

    cdef Py_ssize_t count_words(self, Batch batch) noexcept:
        """About how much work a batch is."""
        return batch.n_tokens

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        with gil:
            raise NotImplementedError


cdef inline void keep_only(double* row, Py_ssize_t K, const int32_t* labels, int32_t count) noexcept nogil:
    """Forbid all but these labels, which ascend."""
    cdef Py_ssize_t j, seen = 0
    for j in range(K):
        if seen < count and labels[seen] == j:
            seen += 1
        else:
            row[j] = -INFINITY


@cython.final
cdef class Labeller:
    """A scorer, its transitions and its labels. `first` is the caller's index of the first sentence.

    A classifier has None for transitions, since each of its sentences is one token.
    """

    cdef Scorer scorer
    cdef Transitions transitions
    cdef tuple labels
    cdef Py_ssize_t K
    cdef dict label_ids
    cdef ScorerScratch idle     # left by the last call, or None

    def __cinit__(self, Scorer scorer not None, Transitions transitions, labels):
        self.scorer, self.transitions, self.labels = scorer, transitions, tuple(labels)
        self.K = len(self.labels)
        n_states = self.K if transitions is None else transitions.chain.K
        if scorer.row_stride < stride_for(self.K) or n_states != self.K:
            raise ValueError("the scorer, the transitions and the labels differ in size")
        self.label_ids = {label: i for i, label in enumerate(labels)}

    def tag(self, list sentences not None, list allowed, bint use_greedy, Py_ssize_t first):
        """A list of labels for each sentence, or without transitions, one label."""
        cdef ScorerScratch scratch = self.take_scratch()
        cdef list tagged = []
        while len(tagged) < len(sentences):
            self.read_block(scratch, sentences, allowed, len(tagged), first)
            if self.scorer.count_words(scratch.batch) * self.scorer.row_stride < FEWEST_SHARED:
                self.decode_block(scratch, use_greedy)
            else:
                with nogil:
                    self.decode_block(scratch, use_greedy)
            self.name_block(scratch, tagged)
        self.put_back(scratch)
        return tagged

    def block_emissions(self, list sentences not None, list allowed, size_t done, Py_ssize_t first):
        """The emissions of the next block of sentences, end to end, and the offsets that part them."""
        cdef ScorerScratch scratch = self.take_scratch()
        cdef Py_ssize_t s, t, start, K = self.K, cursor = 0
        cdef const double* B
        self.read_block(scratch, sentences, allowed, done, first)
        emissions = np.empty((scratch.batch.n_tokens, K))
        cdef double[:, ::1] block = emissions
        with nogil:
            for s in range(scratch.batch.n_sentences):
                start = sentence_start(scratch.batch, s)
                if sentence_length(scratch.batch, s):
                    B = self.score(scratch, s, &cursor)
                    for t in range(sentence_length(scratch.batch, s)):
                        memcpy(&block[start + t, 0], B + t * self.scorer.row_stride, K * sizeof(double))
        starts = [sentence_start(scratch.batch, s) for s in range(scratch.batch.n_sentences + 1)]
        self.put_back(scratch)
        return emissions, starts

    cdef ScorerScratch take_scratch(self):
        cdef ScorerScratch scratch = self.idle
        self.idle = None
        if scratch is None:
            scratch = self.scorer.new_scratch()
        scratch.simd = kernels()
        return scratch

    cdef int put_back(self, ScorerScratch scratch) except -1:
        if not scratch.is_large():
            self.idle = scratch
        return 0

    cdef int read_block(
        self, ScorerScratch scratch, list sentences, list allowed, Py_ssize_t i, Py_ssize_t first
    ) except -1:
        cdef Batch batch = scratch.batch
        cdef Py_ssize_t T
        PyErr_CheckSignals()
        batch.clear(first + i)
        scratch.choices.size = 0
        while i < len(sentences) and self.scorer.count_words(batch) < BLOCK_TOKENS:
            batch.add_sentence(sentences[i])
            T = sentence_length(batch, batch.n_sentences - 1)
            if T * self.K > MAX_SENTENCE_CELLS:
                limits.check_sentence_cells(first + i, T, self.K)
            if allowed is not None and i < len(allowed) and allowed[i] is not None:
                self.read_choices(scratch, as_list(allowed[i], "allowed"), T, first + i)
            i += 1
        return 0

    cdef int read_choices(
        self, ScorerScratch scratch, list choices, Py_ssize_t T, Py_ssize_t index
    ) except -1:
        """Note the labels allowed at each token of the sentence just read."""
        cdef int32_t* run
        cdef Py_ssize_t t, j
        if len(choices) != T:
            raise ValueError(f"sentence {index} has {T} tokens, but allowed has {len(choices)} entries")
        for t, choice in enumerate(choices[:T]):
            if choice is None:
                continue
            if not isinstance(choice, Iterable):
                raise TypeError(f"sentence {index}, token {t}: allowed takes None, a label or several labels")
            labels = [choice] if isinstance(choice, str) else choice
            try:
                ids = sorted({self.label_ids[label] for label in labels})
            except KeyError as error:
                raise ValueError(f"sentence {index}, token {t}: the model has no label {error}") from None
            run = scratch.choices.extend(2 + len(ids))
            run[0], run[1] = scratch.batch.n_tokens - T + t, len(ids)
            for j in range(run[1]):
                run[2 + j] = ids[j]
        return 0

    cdef double* score(
        self, ScorerScratch scratch, Py_ssize_t sentence, Py_ssize_t* cursor
    ) except NULL nogil:
        """A sentence's emissions, less what the caller forbade. `cursor` moves through scratch.choices."""
        cdef double* B = self.scorer.fill(scratch, sentence)
        cdef const int32_t* run
        cdef Py_ssize_t t
        while cursor[0] < scratch.choices.size:
            run = scratch.choices.data + cursor[0]
            t = run[0] - sentence_start(scratch.batch, sentence)
            if t >= sentence_length(scratch.batch, sentence):
                break
            keep_only(B + t * self.scorer.row_stride, self.K, run + 2, run[1])
            cursor[0] += 2 + run[1]
        return B

    cdef int decode_block(self, ScorerScratch scratch, bint use_greedy) except -1 nogil:
        cdef int32_t* paths = scratch.paths.reserve(scratch.batch.n_tokens)
        cdef Py_ssize_t s, T, cursor = 0
        cdef int status
        for s in range(scratch.batch.n_sentences):
            T = sentence_length(scratch.batch, s)
            if self.transitions is None:
                paths[s] = scratch.simd.argmax(self.scorer.fill(scratch, s), self.K)
            elif T:
                status = (greedy if use_greedy else viterbi)(
                    &self.transitions.chain, self.score(scratch, s, &cursor), self.scorer.row_stride, T,
                    paths + sentence_start(scratch.batch, s), scratch,
                )
                check(status, scratch, scratch.batch.first + s)
        return 0

    cdef int name_block(self, ScorerScratch scratch, list tagged) except -1:
        cdef const int32_t* path = scratch.paths.data
        cdef Py_ssize_t s, t, T
        if self.transitions is None:
            for s in range(scratch.batch.n_sentences):
                tagged.append(self.labels[path[s]])
            return 0
        for s in range(scratch.batch.n_sentences):
            T = sentence_length(scratch.batch, s)
            row = PyList_New(T)
            for t in range(T):
                label = self.labels[path[t]]
                Py_INCREF(label)
                PyList_SET_ITEM(row, t, label)
            tagged.append(row)
            path += T
        return 0
