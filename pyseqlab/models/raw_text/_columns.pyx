"""A run as a token of four columns: its text, the gaps around it, its spaced word, and its place in that.

There may be a fifth, which is the run's note: what the rules make of it for a segmenter, or the last cue for
an extractor. `notes` lists what each number of a note stands for, and is empty if there are none. Training
reads such tokens as tuples. Prediction writes their ids straight into a batch.
"""

cimport cython
from libc.stdint cimport int32_t

from pyseqlab._core._simd cimport prefetch
from pyseqlab.features._batch cimport WordBatch
from pyseqlab.models._labeller cimport Scorer, ScorerScratch
from pyseqlab.models.raw_text._runs cimport LONGEST_FORM, NEW_LINE, Runs, Segment, form_of
from pyseqlab.text._spelling cimport Py_UNICODE_ISALNUM, Py_UNICODE_ISDIGIT, prefix
from pyseqlab.text._strings cimport Strings, first_slot, make_key
from pyseqlab.text._utf8 cimport Text

import numpy as np


cdef extern from "Python.h" nogil:
    void* item_of "PyList_GET_ITEM"(void* items, Py_ssize_t i)


cdef enum:
    N_COLUMNS = 4       # without that of the notes
    LONGEST_SPACED = 30     # characters

cdef enum:  # what the third column holds; numbers and long spaced words are too varied to learn one by one
    ONE_RUN
    NUMBER
    LONG
    ITS_TEXT

# Before and after a run: nothing, a space or a line break.
cdef tuple GAPS = tuple([before + after for before in "+_/" for after in "+_/"])
cdef tuple SHOWN = ("", "number", "long")
# The kind of spaced word, and whether it has letters or digits before the run and after it.
cdef tuple PLACES = tuple(
    [kind + before + after for kind in ("", "mail", "link") for before in "-w" for after in "-w"]
)


cdef struct SpacedWord:
    Py_ssize_t first, stop
    Py_ssize_t first_word, last_word    # of its runs of letters or digits
    int shown                           # ONE_RUN, NUMBER, LONG or ITS_TEXT
    int kind                            # 1 for a mail address, 2 for a link, and otherwise 0


cdef inline SpacedWord spaced_word_at(Runs runs, Py_ssize_t first, Py_ssize_t segment_stop) noexcept nogil:
    cdef Py_ssize_t i, stop = runs.spaced_stop(first, segment_stop)
    cdef SpacedWord spaced = SpacedWord(first, stop, stop, -1, ONE_RUN, 0)
    cdef Py_UCS4 sign
    if stop == first + 1:
        return spaced
    for i in range(first, stop):
        sign = runs.initial(i)
        if Py_UNICODE_ISALNUM(sign):
            spaced.first_word, spaced.last_word = min(spaced.first_word, i), i
        elif spaced.first_word < i < stop - 1:
            if sign == "/" and runs.initial(i - 1) == ":" or sign == "." and is_www(runs, i - 1):
                spaced.kind = 2
            elif sign == "@":
                spaced.kind = max(spaced.kind, 1)
    if spaced.last_word >= 0 and Py_UNICODE_ISDIGIT(runs.initial(spaced.first_word)):
        spaced.shown = NUMBER
    elif runs.ends.data[stop - 1] - runs.starts.data[first] > LONGEST_SPACED:
        spaced.shown = LONG
    else:
        spaced.shown = ITS_TEXT
    return spaced


cdef inline bint is_www(Runs runs, Py_ssize_t i) noexcept nogil:
    cdef Text run = runs.scanner.token(i)
    return run.size == 3 and run.data[0] == run.data[1] == run.data[2] == c"w"


cdef inline str text_of(Runs runs, Py_ssize_t first, Py_ssize_t stop):
    return form_of(runs.text, runs.starts.data[first], runs.ends.data[stop - 1])


cdef inline Text utf8_of(Runs runs, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """The UTF-8 of `text_of`."""
    cdef Text text = runs.scanner.token(first)
    text.size = runs.scanner.ends.data[stop - 1] - runs.scanner.starts.data[first]
    return text if text.size <= LONGEST_FORM else prefix(text, LONGEST_FORM)


cdef inline int gap_before(Runs runs, Py_ssize_t i, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """0 for nothing, 1 for a space, and 2 for a line break or an edge of the segment."""
    if i == first or i == stop or runs.breaks.data[i] >= NEW_LINE:
        return 2
    return runs.starts.data[i] > runs.ends.data[i - 1]


cdef inline int gaps_of(Runs runs, Py_ssize_t i, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return 3 * gap_before(runs, i, first, stop) + gap_before(runs, i + 1, first, stop)


cdef inline int place_of(const SpacedWord* spaced, Py_ssize_t i) noexcept nogil:
    return 4 * spaced.kind + 2 * (spaced.first_word < i) + (i < spaced.last_word)


cdef inline int check_notes(Runs runs, Py_ssize_t n_notes) except -1:
    if n_notes and runs.notes is None:
        raise ValueError("the runs have no notes")
    return 0


def tokens_of(Segment segment not None, notes):
    """A tuple of columns for each run of a segment."""
    cdef Runs runs = segment.runs
    cdef Py_ssize_t first = segment.first, stop = segment.stop, i
    cdef SpacedWord spaced
    cdef list tokens = []
    check_notes(runs, len(notes))
    spaced.stop = first
    while spaced.stop < stop:
        spaced = spaced_word_at(runs, spaced.stop, stop)
        shown = text_of(runs, spaced.first, spaced.stop) if spaced.shown == ITS_TEXT else SHOWN[spaced.shown]
        for i in range(spaced.first, spaced.stop):
            gaps, place = GAPS[gaps_of(runs, i, first, stop)], PLACES[place_of(&spaced, i)]
            token = text_of(runs, i, i + 1), gaps, shown, place
            tokens.append((*token, notes[runs.notes.data[i]]) if notes else token)
    return tokens


@cython.final
@cython.internal
cdef class SegmentBatch(WordBatch):
    """Its sentences are segments."""

    cdef int32_t[::1] gap_ids, spaced_ids, place_ids, note_ids
    cdef Strings words_seen, spaced_seen
    cdef list waiting

    cdef int find_ids(self, notes) except -1:
        vocabularies = self.vocabularies
        if self.n_columns != N_COLUMNS + bool(notes):
            raise ValueError("the model does not read the runs of a text")
        self.words_seen, self.spaced_seen, self.waiting = vocabularies[0], vocabularies[2], []
        self.gap_ids = np.array([vocabularies[1].find(name) for name in GAPS], np.int32)
        self.spaced_ids = np.array([vocabularies[2].find(name) for name in SHOWN], np.int32)
        self.place_ids = np.array([vocabularies[3].find(name) for name in PLACES], np.int32)
        self.note_ids = np.array([vocabularies[4].find(name) for name in notes], np.int32)
        return 0

    cdef int add_sentence(self, sentence) except -1:
        """Take a segment. Its ids wait for `read_segments`, which needs no GIL."""
        if not isinstance(sentence, Segment):
            raise TypeError("this model reads the segments of a text")
        cdef Segment segment = sentence
        cdef Py_ssize_t i
        check_notes(segment.runs, self.note_ids.shape[0])
        for i in range(segment.first, segment.stop):
            self.n_tokens += not segment.runs.settled.data[i]
        self.waiting.append(segment)
        return self.end_sentence()

    cdef int clear(self, Py_ssize_t first) except -1:
        self.waiting = []
        return WordBatch.clear(self, first)

    cdef int read_segments(self) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.n_sentences):
            self.read_segment(<Segment>item_of(<void*>self.waiting, i))
        return 0

    cdef int read_segment(self, Segment segment) except -1 nogil:
        cdef Py_ssize_t first = segment.first, stop = segment.stop, i, note
        cdef SpacedWord spaced
        cdef int32_t word, shown
        cdef int32_t* ids
        for i in range(first, stop):
            prefetch(first_slot(&self.words_seen.table, make_key(segment.runs.scanner.token(i))))
        spaced.stop = first
        while spaced.stop < stop:
            spaced = spaced_word_at(segment.runs, spaced.stop, stop)
            if segment.runs.settled.data[spaced.first]:
                continue
            if spaced.shown == ITS_TEXT:
                shown = self.number(utf8_of(segment.runs, spaced.first, spaced.stop), self.spaced_seen)
            else:
                shown = self.spaced_ids[spaced.shown]
            for i in range(spaced.first, spaced.stop):
                word = self.number(utf8_of(segment.runs, i, i + 1), self.words_seen)
                ids = self.ids.extend(self.n_columns)
                ids[0], ids[1] = word, self.gap_ids[gaps_of(segment.runs, i, first, stop)]
                ids[2], ids[3] = shown, self.place_ids[place_of(&spaced, i)]
                if self.n_columns > N_COLUMNS:
                    note = segment.runs.notes.data[i]
                    ids[4] = self.note_ids[note] if note < self.note_ids.shape[0] else -1
        return 0


@cython.final
cdef class SegmentScorer(Scorer):
    """A scorer of these columns, given a batch that reads segments."""

    cdef Scorer scorer
    cdef tuple notes

    def __init__(self, Scorer scorer not None, notes):
        self.scorer, self.row_stride, self.notes = scorer, scorer.row_stride, tuple(notes)
        self.new_scratch()  # It raises unless the scorer reads these columns.

    cdef ScorerScratch new_scratch(self):
        cdef ScorerScratch scratch = self.scorer.new_scratch()
        cdef SegmentBatch batch = SegmentBatch((<WordBatch?>scratch.batch).vocabularies, columns=True)
        batch.find_ids(self.notes)
        scratch.batch = batch
        return scratch

    cdef double* fill(self, ScorerScratch scratch, Py_ssize_t sentence) except NULL nogil:
        if not (<SegmentBatch>scratch.batch).ids.size:
            (<SegmentBatch>scratch.batch).read_segments()
        return self.scorer.fill(scratch, sentence)
