"""A text as the scanner's runs, which a segmenter or an extractor tags.

A run is a stretch of letters, a stretch of digits, or any other character. A chunk is all the runs between
two white spaces. A piece is the runs that are tagged as one sequence. A segmenter of format 2 leaves
the settled runs, which are surely words that end no sentence, out of that sequence.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_SET_ITEM
from cpython.unicode cimport PyUnicode_Substring
from cpython.version cimport PY_VERSION_HEX
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from pyseqlab.text._scanner cimport LINE_BREAK
from pyseqlab.text._strings cimport Strings, find, make_key
from pyseqlab.text._utf8 cimport Text, encode

import numpy as np

from pyseqlab import limits
from pyseqlab.spans import Span


cdef extern from "Python.h":
    object PyType_GenericAlloc(PyTypeObject* kind, Py_ssize_t size)
    void PyObject_GC_UnTrack(void* item)


cdef type SPAN = Span

cdef enum:
    LONGEST_PIECE = 2000    # runs
    LONGEST_FORM = 1000     # characters of a run or a word that a tagger is shown
    SHORTEST_LAST_WORD = 4  # a shorter word before a period may well be an abbreviation


@cython.final
cdef class Runs:
    """The runs of one text. With `skip_marks`, a byte-order mark counts as a space."""

    def __cinit__(self, text, bint skip_marks=False):
        if not isinstance(text, str):
            raise TypeError(f"a text must be str, not {type(text).__name__}")
        limits.check_text_length(len(text))
        self.given = str.__str__(text)
        self.text = self.given.replace("\ufeff", " ") if skip_marks else self.given
        self.scanner, self.utf8 = Scanner("runs"), Bytes()
        cdef Scanner scanner = self.scanner
        cdef Text utf8
        cdef Py_ssize_t i
        encode(self.text, self.utf8, &utf8)
        scanner.split(utf8)
        self.count, self.starts, self.ends, self.breaks = scanner.count, Int32s(), Int32s(), Bytes()
        cdef char* breaks = self.breaks.extend(self.count + 1)
        scanner.locate(self.starts.extend(self.count), self.ends.extend(self.count), <uint8_t*>breaks)
        for i in range(1, self.count):
            if breaks[i] == LINE_BREAK:
                gap = self.text[self.ends.data[i - 1]:self.starts.data[i]]
                breaks[i] = BLANK_LINE if len(f"{gap}.".splitlines()) > 2 else NEW_LINE
            elif follows_full_stop(self, i):
                breaks[i] = FULL_STOP
        breaks[0] = breaks[self.count] = BLANK_LINE
        self.settled = Bytes()
        memset(self.settled.extend(self.count), 0, self.count)

    def __len__(self):
        return self.count

    def to_arrays(self):
        """The start and the end of each run, and the `Break` before it."""
        cdef Py_ssize_t size = self.count * sizeof(int32_t)
        return (
            np.frombuffer((<char*>self.starts.data)[:size], np.int32),
            np.frombuffer((<char*>self.ends.data)[:size], np.int32),
            np.frombuffer(self.breaks.data[:self.count], np.uint8),
        )

    def settle(self, Strings plain not None):
        """Settle each of these words that is a whole chunk, before a space and a lower-case letter."""
        cdef const char* breaks = self.breaks.data
        cdef Py_ssize_t i
        for i in range(self.count):
            self.settled.data[i] = (
                breaks[i] != TOUCHING and breaks[i + 1] == SPACED and self.initial(i + 1).islower()
                and find(&plain.table, make_key(self.scanner.token(i))) >= 0
            )

    def apply_rules(self, int least, split_chunk):
        """Note where the rules end words and sentences. A break of `least` or more ends a sentence.

        `split_chunk` gives (length, Ending) for each word of a chunk, from the chunk's runs.
        """
        cdef Py_ssize_t first, stop, chunk_stop, end, length, i
        cdef int ending
        self.endings, self.cuts = Bytes(), Int32s()
        cdef char* endings = <char*>memset(self.endings.extend(self.count), NOTHING, self.count)
        memset(self.cuts.extend(self.count), 0, self.count * sizeof(int32_t))
        for _, first, stop in self.pieces(least):
            PyErr_CheckSignals()
            while first < stop:
                chunk_stop, end = self.chunk_stop(first, stop), self.starts.data[first]
                if chunk_stop > first + 1 or not self.initial(first).isalnum():
                    chunk = [
                        PyUnicode_Substring(self.text, self.starts.data[i], self.ends.data[i])
                        for i in range(first, chunk_stop)
                    ]
                    for length, ending in split_chunk(tuple(chunk)):
                        end += length
                        while self.ends.data[first] < end and first + 1 < chunk_stop:
                            first += 1
                        if end < self.ends.data[first]:
                            self.cuts.data[first] = end
                        elif ending == SENTENCE_UNLESS_LOWER_CASE:
                            goes_on = first + 1 < stop and self.initial(first + 1).islower()
                            endings[first] = WORD if goes_on else SENTENCE
                        else:
                            endings[first] = ending
                else:
                    endings[first] = WORD
                first = chunk_stop
            endings[stop - 1] = SENTENCE

    def by_rules(self):
        """After `apply_rules`, each run's Ending, and the offset inside it at which a word ends, or 0."""
        if self.endings is None:
            raise ValueError("the rules have not been applied")
        return [(self.endings.data[i], self.cuts.data[i]) for i in range(self.count)]

    cpdef list pieces(self, int least):
        """(self, first, stop) for each piece. One ends at a break of `least` or more, or if it is long."""
        cdef const char* breaks = self.breaks.data
        cdef Py_ssize_t first = 0, stop, i
        cdef list pieces = []
        while first < self.count:
            stop = first + 1
            while stop < self.count and breaks[stop] < least and stop - first < LONGEST_PIECE:
                stop += 1
            if stop < self.count and breaks[stop] < least:
                for i in range(stop, first + LONGEST_PIECE // 2, -1):
                    if firmness(self, i) > firmness(self, stop):
                        stop = i
            pieces.append((self, first, stop))
            first = stop
        return pieces


cdef double firmness(Runs runs, Py_ssize_t i) noexcept:
    """The `Break` before run i, except that a line which was wrapped in mid-sentence ranks below a stop."""
    if runs.breaks.data[i] == NEW_LINE and runs.initial(i - 1) not in ".!?。！？।":
        return <int>FULL_STOP - 0.5
    return runs.breaks.data[i]


cdef bint follows_full_stop(Runs runs, Py_ssize_t i) noexcept:
    """Whether run i surely begins a sentence. It errs towards no, since no span is found across a cut."""
    if runs.initial(i - 1) in "。।":
        return runs.initial(i).isalnum()
    return (
        runs.initial(i - 1) == "." and i > 1 and runs.breaks.data[i] == SPACED and runs.initial(i).isupper()
        and runs.initial(i - 2).islower()
        and runs.ends.data[i - 2] - runs.starts.data[i - 2] >= SHORTEST_LAST_WORD
    )


cdef str form_of(str text, Py_ssize_t start, Py_ssize_t end):
    """What a tagger is shown of `text[start:end]`."""
    return PyUnicode_Substring(text, start, min(end, start + LONGEST_FORM))


cdef object new_span(start, end, label, text, confidence):
    """`Span(...)`, without the call into Python."""
    if PY_VERSION_HEX >= 0x030E0000:    # From 3.14 a tuple has more fields, which this would leave unset.
        return SPAN(start, end, label, text, confidence)
    span = PyType_GenericAlloc(<PyTypeObject*>SPAN, 5)
    PyObject_GC_UnTrack(<void*>span)    # It can be in no cycle, so the collector need not visit it.
    set_item(span, 0, start)
    set_item(span, 1, end)
    set_item(span, 2, label)
    set_item(span, 3, text)
    set_item(span, 4, confidence)
    return span


cdef inline void set_item(new_tuple, Py_ssize_t i, item) noexcept:
    Py_INCREF(item)
    PyTuple_SET_ITEM(new_tuple, i, item)


@cython.boundscheck(True)
def spans_of_pieces(
    list pieces not None, const Py_ssize_t[:] firsts not None, const Py_ssize_t[:] stops not None,
    list labels not None, const double[:] confidences not None,
):
    """For each piece, a list of Span. Span i is the runs firsts[i] to stops[i] - 1 of all the pieces."""
    cdef Runs runs
    cdef Py_ssize_t first, stop, start, end, i = 0, before = 0
    cdef list spans = [], some
    for runs, first, stop in pieces:
        some = []
        while i < firsts.shape[0] and firsts[i] - before < stop - first:
            start, end = first + firsts[i] - before, first + stops[i] - before
            if runs is None or not 0 <= start < end <= runs.count:
                raise IndexError("the text has no such runs")
            start, end = runs.starts.data[start], runs.ends.data[end - 1]
            some.append(new_span(start, end, labels[i], runs.given[start:end], confidences[i]))
            i += 1
        spans.append(some)
        before += stop - first
    return spans
