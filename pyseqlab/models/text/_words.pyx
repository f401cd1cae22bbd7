"""The words and sentences of a text, put together from its runs."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.unicode cimport PyUnicode_Substring
from libc.stdint cimport int32_t

from pyseqlab._core._memory cimport Int32s
from pyseqlab.models.text._runs cimport Runs, form_of, new_span

from unicodedata import category, normalize

cdef enum:
    N_OFFSETS = 2048

# The offsets of a paragraph's words are shared, which spares making and freeing two ints for each.
cdef tuple OFFSETS = tuple(range(N_OFFSETS))


cpdef enum Ending:  # what ends with a run or a word
    NOTHING
    WORD
    SENTENCE
    SENTENCE_UNLESS_LOWER_CASE  # that is, unless the next word begins in lower case


@cython.final
cdef class Words:
    """The words found so far. `sentences` has them as a tagger is to read them."""

    cdef Runs runs
    cdef str text
    cdef readonly list sentences
    cdef list sentence          # the one that is not yet ended
    cdef Int32s starts, ends

    def __cinit__(self, Runs runs not None):
        self.runs, self.text, self.sentences, self.sentence = runs, runs.text, [], []
        self.starts, self.ends = Int32s(), Int32s()

    cdef int add(self, Py_ssize_t start, Py_ssize_t end, str form) except -1:
        self.starts.append(start)
        self.ends.append(end)
        self.sentence.append(form)
        return 0

    cdef int end_sentence(self) except -1:
        if self.sentence:
            self.sentences.append(self.sentence)
            self.sentence = []
        return 0

    def add_by_rules(self, int least, split_chunk):
        """Add every word. `split_chunk` gives (length, Ending) for each word of a chunk, from its runs.

        A break of `least` or more ends a sentence.
        """
        cdef Runs runs = self.runs
        cdef Py_ssize_t first, stop, chunk_stop, start, end, length, i
        cdef int ending = WORD
        for _, first, stop in runs.pieces(least):
            PyErr_CheckSignals()
            while first < stop:
                chunk_stop = runs.chunk_stop(first, stop)
                start, end = runs.starts.data[first], runs.ends.data[chunk_stop - 1]
                if ending == SENTENCE_UNLESS_LOWER_CASE and not self.text[start].islower():
                    self.end_sentence()
                if chunk_stop == first + 1 and self.text[start].isalnum():
                    self.add(start, end, form_of(self.text, start, end))
                    ending = WORD
                else:
                    chunk = [
                        PyUnicode_Substring(self.text, runs.starts.data[i], runs.ends.data[i])
                        for i in range(first, chunk_stop)
                    ]
                    for length, ending in split_chunk(tuple(chunk)):
                        self.add(start, start + length, form_of(self.text, start, start + length))
                        start += length
                        if ending == SENTENCE:
                            self.end_sentence()
                first = chunk_stop
            self.end_sentence()

    def add_by_labels(self, int least, tag, dict actions not None, dict expansions not None):
        """Add every word, as a segmenter says.

        `tag` is its labeller's method, and `actions` has the `Action` of each of its labels.
        """
        cdef Runs runs = self.runs
        cdef Py_ssize_t first, stop, i, t, start, end, cut
        cdef int ending, label_ending = NOTHING
        cdef bint expands = False
        cdef list labels, pieces = runs.pieces(least)
        cdef tuple cuts = ()
        label = None
        for (_, first, stop), labels in zip(pieces, tag(pieces, None, False, 0)):
            start, t = -1, 0
            for i in range(first, stop):
                if runs.settled.data[i]:
                    end = runs.ends.data[i]
                    self.add(runs.starts.data[i], end, form_of(self.text, runs.starts.data[i], end))
                    continue
                if t == len(labels):
                    raise ValueError("the labels do not match the runs")
                if labels[t] is not label:  # Most runs have the label of the one before.
                    label = labels[t]
                    action = <tuple>actions[label]
                    label_ending, cuts, expands = action[0], action[1], action[2]
                ending, end, t = label_ending, runs.ends.data[i], t + 1
                if ending == NOTHING and (i + 1 == stop or runs.settled.data[i + 1]):
                    ending = WORD
                start = runs.starts.data[i] if start < 0 else start
                for cut in cuts:
                    cut = place_in_run(self.text, runs.starts.data[i], end, cut)
                    if max(start, runs.starts.data[i]) < cut < end:
                        self.add(start, cut, form_of(self.text, start, cut))
                        start = cut
                if ending == NOTHING:
                    continue
                form = form_of(self.text, start, end)
                if expands:
                    key = normalize("NFC", form)
                    for word in expansions.get(key) or expansions.get(key.lower()) or [form]:
                        self.add(start, end, word)
                else:
                    self.add(start, end, form)
                start = -1
                if ending == SENTENCE:
                    self.end_sentence()
            self.end_sentence()

    @cython.boundscheck(True)
    def spans(self, list tags not None):
        """For each sentence, a Span for each word, given the tags of `sentences`."""
        cdef const int32_t* starts = self.starts.data
        cdef Py_ssize_t s, t, i = 0, count = self.starts.size
        cdef list spans = [], row, forms, labels
        cdef bint shared
        for s in range(len(self.sentences)):
            forms, labels = self.sentences[s], tags[s]
            row = [None] * len(forms)
            if i + len(forms) > count:
                raise ValueError("the sentences have been changed")
            for t in range(len(forms)):
                shared = i and starts[i - 1] == starts[i] or i + 1 < count and starts[i + 1] == starts[i]
                text = forms[t]
                if not shared and len(<str?>text) != self.ends.data[i] - starts[i]:
                    text = PyUnicode_Substring(self.text, starts[i], self.ends.data[i])
                row[t] = new_span(offset(starts[i]), offset(self.ends.data[i]), labels[t], text, None)
                i += 1
            spans.append(row)
        return spans


cdef inline object offset(Py_ssize_t number):
    if number < N_OFFSETS:
        return OFFSETS[number]
    return number


cdef Py_ssize_t place_in_run(str text, Py_ssize_t start, Py_ssize_t end, Py_ssize_t cut) except -1:
    """The offset `cut` letters into a run, or if negative, before its end. Marks stay with their letters."""
    places = [i for i in range(start, end) if text[i] < "\u0300" or category(text[i])[0] != "M"]
    cut = cut + len(places) if cut < 0 else cut
    return places[cut] if 0 <= cut < len(places) else start
