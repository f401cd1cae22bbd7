"""The words and sentences of a text, put together from its runs."""

cimport cython
from cpython.unicode cimport PyUnicode_Substring
from libc.stdint cimport int32_t

from pyseqlab._core._memory cimport Int32s
from pyseqlab.models.raw_text._runs cimport NOTHING, SENTENCE, Runs, form_of, new_span

from unicodedata import category, normalize

cdef enum:
    N_OFFSETS = 2048

# The offsets of a paragraph's words are shared, which spares making and freeing two ints for each.
cdef tuple OFFSETS = tuple(range(N_OFFSETS))


@cython.final
cdef class Words:
    """The words of a text. `sentences` has them as a tagger is to read them."""

    cdef Runs runs
    cdef str text
    cdef readonly list sentences
    cdef list sentence          # the one that is not yet ended
    cdef Int32s starts, ends

    def __cinit__(self, Runs runs not None, int least, tag=None, dict actions=None, dict expansions=None):
        """Follow the rules, which have been applied to the runs, wherever a segmenter does not correct them.

        `tag` is the method of the segmenter's labeller. `actions` has the `Action` of each of its labels, or
        None for the label that follows the rules. A break of `least` or more ends a sentence.
        """
        if runs.endings is None:
            raise ValueError("the rules have not been applied")
        self.runs, self.text, self.sentences, self.sentence = runs, runs.text, [], []
        self.starts, self.ends = Int32s(), Int32s()
        pieces = runs.pieces(least)
        rows = tag(pieces, None, False, 0) if tag else [None] * len(pieces)
        for (_, first, stop), labels in zip(pieces, rows):
            self.add_piece(first, stop, labels, actions, expansions)

    @cython.boundscheck(True)
    cdef int add_piece(
        self, Py_ssize_t first, Py_ssize_t stop, list labels, dict actions, dict expansions
    ) except -1:
        cdef Runs runs = self.runs
        cdef Py_ssize_t i, end, cut, t = 0, start = -1
        cdef int ending
        for i in range(first, stop):
            action, end = None, runs.ends.data[i]
            if labels is not None and not runs.settled.data[i]:
                action, t = actions[labels[t]], t + 1
            start = runs.starts.data[i] if start < 0 else start
            if action is None:
                ending = runs.endings.data[i]
                start = self.cut_run(i, start, runs.cuts.data[i])
            else:
                ending = action[0]
                for cut in <tuple?>action[1]:
                    start = self.cut_run(i, start, place_in_run(self.text, runs.starts.data[i], end, cut))
            if ending == NOTHING and i + 1 < stop and not runs.settled.data[i + 1]:
                continue
            form = form_of(self.text, start, end)
            if action is not None and action[2]:
                key = normalize("NFC", form)
                for word in expansions.get(key) or expansions.get(key.lower()) or [form]:
                    self.add(start, end, word)
            else:
                self.add(start, end, form)
            start = -1
            if ending == SENTENCE or i + 1 == stop:
                self.sentences.append(self.sentence)
                self.sentence = []
        return 0

    cdef inline Py_ssize_t cut_run(self, Py_ssize_t i, Py_ssize_t start, Py_ssize_t cut) except -1:
        """End the word that began at `start`, if the cut lies inside run i. Returns where the next begins."""
        if not max(start, self.runs.starts.data[i]) < cut < self.runs.ends.data[i]:
            return start
        self.add(start, cut, form_of(self.text, start, cut))
        return cut

    cdef int add(self, Py_ssize_t start, Py_ssize_t end, str form) except -1:
        self.starts.append(start)
        self.ends.append(end)
        self.sentence.append(form)
        return 0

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
