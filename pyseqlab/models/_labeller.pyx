"""The one path from sentences to labels, for every model.

A block of sentences is read under the GIL. Without it, the model's scorer fills each emission table and the
decoder runs while the table is still in cache. Then the label lists are built.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_CheckExact, PyList_GET_ITEM, PyList_GET_SIZE, PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int32_t
from libc.string cimport memcpy

from pyseqlab._core._chain cimport Transitions
from pyseqlab._core._forward cimport PathChunks, Posteriors, Potentials, forward_backward
from pyseqlab._core._simd cimport kernels, prefetch, stride_for
from pyseqlab._viterbi cimport greedy, viterbi
from pyseqlab._core._scores cimport check
from pyseqlab.features._batch cimport sentence_length, sentence_start
from pyseqlab.models._labels cimport LabelSets

import numpy as np

from pyseqlab import limits

cdef Py_ssize_t MAX_SENTENCE_CELLS = limits.MAX_SENTENCE_CELLS
cdef enum:
    BLOCK_TOKENS = 4096
    FEWEST_SHARED = 1024    # scores in a block; a smaller one is done sooner than the GIL changes hands


cdef extern from "Python.h":
    void PyObject_GC_Track(void* item)
    void PyObject_GC_UnTrack(void* item)
    void* PySequence_Fast_ITEMS(object items)


cdef inline void fetch_sentences(list sentences, Py_ssize_t i) noexcept:
    """A list, its array and its tokens are three cache misses in a row, so each is prefetched in its turn."""
    cdef Py_ssize_t t
    cdef void** tokens
    with cython.critical_section(sentences):
        if i + 3 >= PyList_GET_SIZE(sentences):
            return
        prefetch(PyList_GET_ITEM(sentences, i + 3))
        later, soon = <object>PyList_GET_ITEM(sentences, i + 2), <object>PyList_GET_ITEM(sentences, i + 1)
    if PyList_CheckExact(later):
        with cython.critical_section(later):
            prefetch(PySequence_Fast_ITEMS(later))
    if PyList_CheckExact(soon):
        with cython.critical_section(soon):
            tokens = <void**>PySequence_Fast_ITEMS(soon)
            for t in range(min(PyList_GET_SIZE(soon), 32)):
                prefetch(tokens[t])
                prefetch(<char*>tokens[t] + 48)


cdef class ScorerScratch:
    """The memory that one thread tags with."""

    def __cinit__(self, Batch batch not None):
        self.batch = batch
        self.emissions, self.paths = Doubles(), Int32s()

    cdef bint is_large(self) noexcept:
        """Whether this scratch holds too much memory to keep for the next call."""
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
        """The number of words in a batch, which says about how much work it is."""
        return batch.n_tokens

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        with gil:
            raise NotImplementedError


@cython.final
cdef class Labeller:
    """A scorer, its transitions and its labels. A classifier has no transitions: its texts are one token.

    Below, `allowed` is None or has a set for each token of the sentences, and `first` is the caller's index
    of the first sentence, for messages.
    """

    cdef Scorer scorer
    cdef Transitions transitions
    cdef tuple labels
    cdef Py_ssize_t K
    cdef ScorerScratch idle     # left by the last call, or None

    def __cinit__(self, Scorer scorer not None, Transitions transitions, labels):
        self.scorer, self.transitions, self.labels = scorer, transitions, tuple(labels)
        self.K = len(self.labels)
        n_states = self.K if transitions is None else transitions.chain.K
        if scorer.row_stride < stride_for(self.K) or n_states != self.K:
            raise ValueError("the scorer, the transitions and the labels differ in size")

    def tag(self, list sentences not None, LabelSets allowed, bint use_greedy, Py_ssize_t first):
        """A list of labels for each sentence, or without transitions, one label."""
        cdef ScorerScratch scratch = self.take_scratch()
        cdef list tagged = []
        while len(tagged) < len(sentences):
            self.read_block(scratch, sentences, allowed, len(tagged), first)
            self.tag_block(scratch, allowed, use_greedy, tagged)
        self.put_back(scratch)
        return self.tracked(tagged)

    def tag_batch(self, Batch batch not None, bint use_greedy):
        """Tag sentences that have been read already, into the scorer's kind of batch and with its ids."""
        cdef ScorerScratch scratch = self.take_scratch()
        cdef list tagged = []
        if not isinstance(batch, type(scratch.batch)):
            raise TypeError("the scorer reads another kind of batch")
        scratch.batch = batch
        self.tag_block(scratch, None, use_greedy, tagged)
        return self.tracked(tagged)

    def emissions(
        self, list sentences not None, LabelSets allowed, Py_ssize_t first, Potentials potentials=None,
        double temperature=1,
    ):
        """For each block: the index of its first sentence, its emissions, and where each sentence starts.

        Given the `potentials` of the transitions at a `temperature`, the marginals replace the emissions.
        """
        if potentials is not None and potentials.factors.chain.K != self.K:
            raise ValueError("the potentials and the labels differ in size")
        cdef ScorerScratch scratch = self.take_scratch()
        cdef Py_ssize_t s, done = 0
        while done < len(sentences):
            self.read_block(scratch, sentences, allowed, done, first)
            starts = [sentence_start(scratch.batch, s) for s in range(scratch.batch.n_sentences + 1)]
            yield done, self.copy_emissions(scratch, allowed, potentials, temperature), starts
            done += scratch.batch.n_sentences
        self.put_back(scratch)

    def chunks(
        self, list sentences not None, LabelSets allowed, Py_ssize_t first, const int32_t[:, ::1] links,
        Potentials potentials, double temperature, bint use_greedy, bint outside,
    ):
        """For each block, the best paths' chunks as rows (sentence, first, stop, label), and their chances.

        `links` is as from `Chunks.links`, with a column for each label. `potentials` are those of the
        transitions at the `temperature`, or None to skip the chances. With `outside`, each token outside the
        chunks counts as one too.
        """
        cdef ScorerScratch scratch = self.take_scratch()
        cdef Py_ssize_t done = 0, s, n
        cdef int32_t[:, ::1] rows
        cdef double[::1] shares
        cdef list blocks = []
        if self.transitions is None or links is None or links.shape[0] != 3 or links.shape[1] != self.K:
            raise ValueError("chunks need transitions, and links for each label")
        if potentials is not None and not (potentials.factors.E and potentials.factors.chain.K == self.K):
            raise ValueError("the potentials must hold every pair of labels")
        while done < len(sentences):
            self.read_block(scratch, sentences, allowed, done, first)
            found, chances = np.empty((scratch.batch.n_tokens, 4), np.int32), np.zeros(scratch.batch.n_tokens)
            rows, shares, n = found, chances, 0
            with nogil:
                for s in range(scratch.batch.n_sentences):
                    if sentence_length(scratch.batch, s):
                        n += self.find_chunks(
                            scratch, allowed, s, &links[0, 0], potentials, temperature, use_greedy, outside,
                            &rows[n, 0], &shares[n],
                        )
            blocks.append((found[:n], chances[:n]))
            done += scratch.batch.n_sentences
        self.put_back(scratch)
        return blocks

    cdef Py_ssize_t find_chunks(
        self, ScorerScratch scratch, LabelSets allowed, Py_ssize_t s, const int32_t* links,
        Potentials potentials, double temperature, bint use_greedy, bint outside, int32_t* rows, double* out,
    ) except -1 nogil:
        """List and count one sentence's chunks. Forward-backward runs only if it has some."""
        cdef Py_ssize_t T = sentence_length(scratch.batch, s), n = 0, t, i
        cdef int32_t* path = scratch.paths.reserve(T)
        cdef double* B = self.decode(scratch, allowed, s, use_greedy, path)
        cdef PathChunks chunks = PathChunks(path, 0, links, links + self.K, out)
        cdef double chance
        for t in range(T):
            if t and chunks.leads[path[t - 1]] == chunks.follows[path[t]]:
                rows[4 * n - 2] = t + 1
            elif outside or links[2 * self.K + path[t]]:
                rows[4 * n], rows[4 * n + 1], rows[4 * n + 2] = scratch.batch.first + s, t, t + 1
                rows[4 * n + 3], n = path[t], n + 1
        if potentials is None:
            return n
        if n:
            chunks.first = max(rows[1] - 1, 0)
            self.run_posterior(scratch, s, B, potentials, temperature, Posteriors(NULL, 0, NULL, &chunks))
        for i in range(n):  # A chunk's number is never past its first token, so `out` can hold both in turn.
            chance = 1
            for t in range(rows[4 * i + 1], rows[4 * i + 2]):
                chance *= out[t]
            out[i] = min(max(chance, 0), 1)
        return n

    cdef ScorerScratch take_scratch(self):
        cdef ScorerScratch scratch
        with cython.critical_section(self):
            scratch = self.idle
            self.idle = None
        if scratch is None:
            scratch = self.scorer.new_scratch()
        scratch.simd, scratch.tokens_before = kernels(), 0
        return scratch

    cdef int put_back(self, ScorerScratch scratch) except -1:
        if not scratch.is_large():
            with cython.critical_section(self):
                self.idle = scratch
        return 0

    @cython.boundscheck(True)
    cdef int read_block(
        self, ScorerScratch scratch, list sentences, LabelSets allowed, Py_ssize_t i, Py_ssize_t first
    ) except -1:
        """Fill the scratch's batch with the sentences from number i on, until it has a block's worth."""
        cdef Batch batch = scratch.batch
        cdef Py_ssize_t T
        PyErr_CheckSignals()
        scratch.tokens_before += batch.n_tokens if i else 0
        batch.clear(first + i)
        while i < len(sentences) and self.scorer.count_words(batch) < BLOCK_TOKENS:
            fetch_sentences(sentences, i)
            batch.add_sentence(sentences[i])
            T = sentence_length(batch, batch.n_sentences - 1)
            if T * self.K > MAX_SENTENCE_CELLS:
                limits.check_sentence_cells(first + i, T, self.K)
            i += 1
        if allowed is not None and (
            allowed.n_labels != self.K or len(allowed) < scratch.tokens_before + batch.n_tokens
        ):
            raise ValueError("the allowed labels do not match the sentences")
        return 0

    cdef double* score(self, ScorerScratch scratch, LabelSets allowed, Py_ssize_t sentence) except NULL nogil:
        """A sentence's emissions, less what the caller forbade."""
        cdef double* B = self.scorer.fill(scratch, sentence)
        if allowed is not None:
            allowed.restrict(
                scratch.tokens_before + sentence_start(scratch.batch, sentence),
                sentence_length(scratch.batch, sentence), B, self.scorer.row_stride, False,
            )
        return B

    cdef int run_posterior(
        self, ScorerScratch scratch, Py_ssize_t s, double* B, Potentials potentials, double temperature,
        Posteriors out,
    ) except -1 nogil:
        """Run forward-backward on a sentence's emissions, which are divided by the temperature in place."""
        cdef Py_ssize_t T = sentence_length(scratch.batch, s), stride = self.scorer.row_stride, i
        cdef double scale = 1 / temperature
        for i in range(T * stride if scale != 1 else 0):
            B[i] *= scale
        cdef int status = forward_backward(&potentials.factors, B, stride, T, out, scratch)
        return check(status, scratch, scratch.batch.first + s)

    cdef object copy_emissions(
        self, ScorerScratch scratch, LabelSets allowed, Potentials potentials, double temperature
    ):
        cdef Py_ssize_t s, t, start
        cdef double* B
        emissions = np.empty((scratch.batch.n_tokens, self.K))
        cdef double[:, ::1] rows = emissions
        with nogil:
            for s in range(scratch.batch.n_sentences):
                start = sentence_start(scratch.batch, s)
                if sentence_length(scratch.batch, s):
                    B = self.score(scratch, allowed, s)
                    if potentials is not None:
                        out = Posteriors(&rows[start, 0], self.K, NULL, NULL)
                        self.run_posterior(scratch, s, B, potentials, temperature, out)
                        continue
                    for t in range(sentence_length(scratch.batch, s)):
                        memcpy(&rows[start + t, 0], B + t * self.scorer.row_stride, self.K * sizeof(double))
        return emissions

    cdef int tag_block(
        self, ScorerScratch scratch, LabelSets allowed, bint use_greedy, list tagged
    ) except -1:
        if self.scorer.count_words(scratch.batch) * self.scorer.row_stride < FEWEST_SHARED:
            self.decode_block(scratch, allowed, use_greedy)
        else:
            with nogil:
                self.decode_block(scratch, allowed, use_greedy)
        return self.name_block(scratch, tagged)

    cdef int decode_block(self, ScorerScratch scratch, LabelSets allowed, bint use_greedy) except -1 nogil:
        cdef int32_t* paths = scratch.paths.reserve(scratch.batch.n_tokens)
        cdef Py_ssize_t s
        for s in range(scratch.batch.n_sentences):
            if self.transitions is None:
                paths[s] = scratch.simd.argmax(self.scorer.fill(scratch, s), self.K)
            elif sentence_length(scratch.batch, s):
                self.decode(scratch, allowed, s, use_greedy, paths + sentence_start(scratch.batch, s))
        return 0

    cdef inline double* decode(
        self, ScorerScratch scratch, LabelSets allowed, Py_ssize_t s, bint use_greedy, int32_t* path
    ) except NULL nogil:
        """Write the best path of a sentence that is not empty, and return its emissions."""
        cdef double* B = self.score(scratch, allowed, s)
        cdef int status = (greedy if use_greedy else viterbi)(
            &self.transitions.chain, B, self.scorer.row_stride, sentence_length(scratch.batch, s), path,
            scratch,
        )
        check(status, scratch, scratch.batch.first + s)
        return B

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
            PyObject_GC_UnTrack(<void*>row)
            tagged.append(row)
            path += T
        return 0

    cdef list tracked(self, list tagged):
        """Show the rows to the garbage collector, which until now would have walked them again and again."""
        for row in tagged if self.transitions is not None else ():
            PyObject_GC_Track(<void*>row)
        return tagged
