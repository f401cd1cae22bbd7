"""A text as the scanner's runs, and those as the tokens that a segmenter or an extractor tags.

A run is a stretch of letters, a stretch of digits, or any other character. A chunk is all the runs between
two white spaces. A piece is the runs that are tagged as one sequence.
"""

cimport cython
from cpython.object cimport PyObject, PyTypeObject
from cpython.unicode cimport PyUnicode_Substring
from libc.stdint cimport int32_t, uint8_t

from pyseqlab.text._scanner cimport LINE_BREAK, Scanner
from pyseqlab.text._utf8 cimport Text, encode

import numpy as np

from pyseqlab import limits
from pyseqlab.spans import Span


cdef extern from "Python.h":
    void PyObject_GC_UnTrack(void* item)


cdef enum:
    LONGEST_PIECE = 2000    # runs
    LONGEST_FORM = 1000     # characters of a run or a word that a tagger is shown
    LONGEST_CHUNK = 30      # characters
    SHORTEST_LAST_WORD = 4  # a shorter word before a period may well be an abbreviation

# Before and after a run: nothing, a space or a line break.
cdef tuple GAPS = tuple([before + after for before in "+_/" for after in "+_/"])
# The kind of chunk, and whether it has letters or digits before the run and after it.
cdef tuple PLACES = tuple(
    [kind + before + after for kind in ("", "mail", "link") for before in "-w" for after in "-w"]
)


@cython.final
cdef class Runs:
    """The runs of one text. With `skip_marks`, a byte-order mark counts as a space."""

    def __cinit__(self, text, bint skip_marks=False):
        if not isinstance(text, str):
            raise TypeError(f"a text must be str, not {type(text).__name__}")
        limits.check_text_length(len(text))
        self.given = str.__str__(text)
        self.text = self.given.replace("\ufeff", " ") if skip_marks else self.given
        cdef Scanner scanner = Scanner("runs")
        cdef Bytes copy = Bytes()
        cdef Text utf8
        cdef Py_ssize_t i
        encode(self.text, copy, &utf8)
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

    cpdef list pieces(self, int least):
        """(first, stop) of each piece. One ends at each break of `least` or more, or when it grows long."""
        cdef const char* breaks = self.breaks.data
        cdef Py_ssize_t first = 0, stop, i
        cdef list pieces = []
        while first < self.count:
            stop = first + 1
            while stop < self.count and breaks[stop] < least and stop - first < LONGEST_PIECE:
                stop += 1
            if stop < self.count and breaks[stop] < least:
                for i in range(stop, first + LONGEST_PIECE // 2, -1):
                    if breaks[i] > breaks[stop]:
                        stop = i
            pieces.append((first, stop))
            first = stop
        return pieces

    cpdef list tokens(self, Py_ssize_t first, Py_ssize_t stop):
        """For each of these runs: (its text, the gaps around it, its chunk, its place in the chunk)."""
        if not 0 <= first <= stop <= self.count:
            raise IndexError("the text has no such runs")
        cdef const int32_t* starts = self.starts.data
        cdef const int32_t* ends = self.ends.data
        cdef Py_ssize_t i, chunk_first = first, chunk_stop, first_word, last_word
        cdef int before = 2, after, kind
        cdef list tokens = []
        while chunk_first < stop:
            chunk_stop = self.chunk_stop(chunk_first, stop)
            chunk, kind, first_word, last_word = "", 0, chunk_stop, -1
            if chunk_stop - chunk_first > 1:
                for i in range(chunk_first, chunk_stop):
                    if initial(self, i).isalnum():
                        first_word, last_word = min(first_word, i), i
                    elif first_word < i < chunk_stop - 1:
                        kind = max(kind, kind_shown_by(self, i))
                # Numbers and long chunks are too varied to learn from one by one.
                if last_word >= 0 and initial(self, first_word).isdigit():
                    chunk = "number"
                elif ends[chunk_stop - 1] - starts[chunk_first] > LONGEST_CHUNK:
                    chunk = "long"
                else:
                    chunk = PyUnicode_Substring(self.text, starts[chunk_first], ends[chunk_stop - 1])
            for i in range(chunk_first, chunk_stop):
                after = 2 if i + 1 == stop or self.breaks.data[i + 1] >= NEW_LINE else i + 1 == chunk_stop
                place = PLACES[4 * kind + 2 * (first_word < i) + (i < last_word)]
                tokens.append((form_of(self.text, starts[i], ends[i]), GAPS[3 * before + after], chunk, place))
                before = after
            chunk_first = chunk_stop
        return tokens

    cdef Py_ssize_t chunk_stop(self, Py_ssize_t first, Py_ssize_t stop) noexcept:
        """Where the chunk that begins with run `first` stops, at `stop` or before."""
        first += 1
        while first < stop and self.starts.data[first] == self.ends.data[first - 1]:
            first += 1
        return first


cdef inline Py_UCS4 initial(Runs runs, Py_ssize_t i) noexcept:
    return runs.text[runs.starts.data[i]]


cdef bint follows_full_stop(Runs runs, Py_ssize_t i) noexcept:
    """Whether run i surely begins a sentence. It errs towards no, since no span is found across a cut."""
    if initial(runs, i - 1) in "。।":
        return initial(runs, i).isalnum()
    return (
        initial(runs, i - 1) == "." and i > 1 and runs.breaks.data[i] == SPACED and initial(runs, i).isupper()
        and initial(runs, i - 2).islower()
        and runs.ends.data[i - 2] - runs.starts.data[i - 2] >= SHORTEST_LAST_WORD
    )


cdef int kind_shown_by(Runs runs, Py_ssize_t i) except -1:
    """1 if a sign inside a chunk marks a mail address, 2 if it marks a link, and otherwise 0."""
    cdef Py_UCS4 sign = initial(runs, i)
    if sign == "/" and initial(runs, i - 1) == ":":
        return 2
    if sign == "." and runs.text.endswith("www", 0, runs.starts.data[i]):
        return 2
    return sign == "@"


cdef str form_of(str text, Py_ssize_t start, Py_ssize_t end):
    """What a tagger is shown of `text[start:end]`."""
    return PyUnicode_Substring(text, start, min(end, start + LONGEST_FORM))


cdef object new_span(start, end, label, text, confidence):
    """`Span(...)`, without the call into Python. It can be in no cycle, so the collector need not visit it."""
    arguments = ((start, end, label, text, confidence),)
    span = (<PyTypeObject*>tuple).tp_new(Span, <PyObject*>arguments, NULL)
    PyObject_GC_UnTrack(<void*>span)
    return span


@cython.boundscheck(True)
def spans_of_pieces(list pieces not None, list chunks not None):
    """Turn chunks into spans: for each piece, a list of Span.

    A piece is (the runs of its text, first, stop). A chunk is (first, stop, label, confidence), with the
    runs counted through all the pieces. Both are in order.
    """
    cdef Runs runs
    cdef Py_ssize_t first, stop, chunk_first, chunk_stop, start, end, done = 0, before = 0
    cdef list spans = [], some
    for runs, first, stop in pieces:
        some = []
        while done < len(chunks):
            chunk_first, chunk_stop, label, confidence = <tuple?>chunks[done]
            chunk_first, chunk_stop = first + chunk_first - before, first + chunk_stop - before
            if chunk_first >= stop:
                break
            if runs is None or not 0 <= chunk_first < chunk_stop <= runs.count:
                raise IndexError("the text has no such runs")
            start, end = runs.starts.data[chunk_first], runs.ends.data[chunk_stop - 1]
            some.append(new_span(start, end, label, PyUnicode_Substring(runs.given, start, end), confidence))
            done += 1
        spans.append(some)
        before += stop - first
    return spans
