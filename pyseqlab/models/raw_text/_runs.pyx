"""A text as the scanner's runs, which a segmenter or an extractor tags.

A run is a stretch of letters, a stretch of digits, or any other character. A spaced word is all the runs
between two white spaces. A segment is the runs that are tagged as one sequence. A segmenter of format 2
leaves the settled runs, which are surely words that end no sentence, out of that sequence.
"""

cimport cython
from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_SET_ITEM
from cpython.unicode cimport PyUnicode_Substring
from cpython.version cimport PY_VERSION_HEX
from libc.math cimport exp, log
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from pyseqlab._core._memory cimport Int32s
from pyseqlab.text._scanner cimport LINE_BREAK
from pyseqlab.text._spelling cimport (
    Py_UNICODE_ISALNUM, Py_UNICODE_ISLINEBREAK, Py_UNICODE_ISLOWER, Py_UNICODE_ISUPPER
)
from pyseqlab.text._strings cimport Strings, find, make_key
from pyseqlab.text._utf8 cimport PyUnicode_DATA, PyUnicode_KIND, Text, continues, encode

from unicodedata import category, normalize

import numpy as np

from pyseqlab import limits
from pyseqlab.spans import Span
from pyseqlab.text.punctuation import is_stop


cdef extern from "Python.h":
    object new_untracked "(PyObject*)_PyObject_GC_NewVar"(PyTypeObject* kind, Py_ssize_t size)
    int PyGC_Disable()
    int PyGC_Enable()


cdef type SPAN = Span

cdef enum:
    LONGEST_SEGMENT = 2000    # runs
    N_EVIDENCE = 4
    LONGEST_AFFIX = 32      # bytes
    SHORTEST_LAST_WORD = 4  # a shorter word before a period may well be an abbreviation


@cython.final
cdef class Runs:
    """The runs of one text, by the scanner's `rules`. A run is also cut after a prefix or before a suffix.

    If the text has been tidied, character for character, spans are sliced from the one that was `given`.
    """

    def __cinit__(self, text, rules="runs", Strings prefixes=None, Strings suffixes=None, given=None):
        if not isinstance(text, str):
            raise TypeError(f"a text must be str, not {type(text).__name__}")
        limits.check_text_length(len(text))
        self.text, self.given = str.__str__(text), str.__str__(text if given is None else given)
        self.scanner, self.utf8, self.by_script = Scanner(rules), Bytes(), rules != "runs"
        cdef Scanner scanner = self.scanner
        cdef Text utf8
        self.characters, self.kind = PyUnicode_DATA(self.text), PyUnicode_KIND(self.text)
        self.starts, self.ends, self.breaks, self.settled = Int32s(), Int32s(), Bytes(), Bytes()
        encode(self.text, self.utf8, &utf8)
        cdef bint is_long = utf8.size >= SHORTEST_SHARED
        if is_long:
            with nogil:
                scanner.split(utf8)
        else:
            scanner.split(utf8)
        if prefixes is not None and suffixes is not None and prefixes.table.count + suffixes.table.count:
            cut_affixes(scanner, prefixes, suffixes)
        if is_long:
            with nogil:
                self.find_breaks()
        else:
            self.find_breaks()

    cdef int find_breaks(self) except -1 nogil:
        cdef Py_ssize_t i, count = self.scanner.count
        cdef char* breaks = self.breaks.extend(count + 1)
        self.count = count
        self.scanner.locate(self.starts.extend(count), self.ends.extend(count), <uint8_t*>breaks)
        for i in range(1, count):
            if breaks[i] == LINE_BREAK:
                breaks[i] = BLANK_LINE if count_line_breaks(self, i) > 1 else NEW_LINE
            elif follows_full_stop(self, i):
                breaks[i] = FULL_STOP
        breaks[0] = breaks[count] = BLANK_LINE
        memset(self.settled.extend(count), 0, count)
        return 0

    def __len__(self):
        return self.count

    def word(self, Py_ssize_t i):
        """A run's text in lower case."""
        if not 0 <= i < self.count:
            raise IndexError("the text has no such run")
        return form_of(self.text, self.starts.data[i], self.ends.data[i]).lower()

    def to_arrays(self):
        """The start and the end of each run, and the `Break` before it."""
        cdef Py_ssize_t size = self.count * sizeof(int32_t)
        return (
            np.frombuffer((<char*>self.starts.data)[:size], np.int32),
            np.frombuffer((<char*>self.ends.data)[:size], np.int32),
            np.frombuffer(self.breaks.data[:self.count], np.uint8),
        )

    def settle(self, Strings plain not None):
        """Settle each of these words that is a whole spaced word, before a space and a lower-case letter."""
        cdef const char* breaks = self.breaks.data
        cdef Py_ssize_t i
        for i in range(self.count):
            self.settled.data[i] = (
                breaks[i] != TOUCHING and breaks[i + 1] == SPACED and self.initial(i + 1).islower()
                and find(&plain.table, make_key(self.scanner.token(i))) >= 0
            )

    def note_cues(self, Strings cues not None, int least):
        """Note for each run 1 more than the id of the last cue, or 0 if a stop or a break has come since."""
        cdef Py_ssize_t i
        cdef const char* breaks = self.breaks.data
        cdef int32_t note = 0
        self.notes = Int32s()
        cdef int32_t* notes = self.notes.extend(self.count)
        for i in range(self.count):
            if note and (breaks[i] >= least or breaks[i] and ends_clause(self, i)):
                note = 0
            note = notes[i] = find(&cues.table, make_key(self.scanner.token(i))) + 1 or note

    def by_rules(self):
        """Each run's Ending by the rules for words, and the offset inside it at which one ends, or 0."""
        if self.endings is None:
            raise ValueError("the rules have not been applied")
        return [(self.endings.data[i], self.cuts.data[i]) for i in range(self.count)]

    cpdef list segments(self, int least):
        """The text's segments. One ends at a break of `least` or more, or where it has become long."""
        cdef const char* breaks = self.breaks.data
        cdef Py_ssize_t first = 0, stop, i
        cdef list segments = []
        while first < self.count:
            stop = first + 1
            while stop < self.count and breaks[stop] < least and stop - first < LONGEST_SEGMENT:
                stop += 1
            if stop < self.count and breaks[stop] < least:
                for i in range(stop, first + LONGEST_SEGMENT // 2, -1):
                    if break_rank(self, i) > break_rank(self, stop):
                        stop = i
            segments.append(Segment.__new__(Segment, self, first, stop))
            first = stop
        return segments


@cython.final
@cython.no_gc
cdef class Segment:
    """The runs of a text from `first` to `stop`, which are tagged as one sequence."""

    def __cinit__(self, Runs runs not None, Py_ssize_t first, Py_ssize_t stop):
        if not 0 <= first <= stop <= runs.count:
            raise IndexError("the text has no such runs")
        self.runs, self.first, self.stop = runs, first, stop

    def __len__(self):
        return self.stop - self.first

    cpdef str text(self, Py_ssize_t first, Py_ssize_t stop):
        """The text of some of the segment's runs, as it was given."""
        if not 0 <= first < stop <= self.stop - self.first:
            raise IndexError("the segment has no such runs")
        cdef Runs runs = self.runs
        return runs.given[runs.starts.data[self.first + first]:runs.ends.data[self.first + stop - 1]]


cdef int cut_affixes(Scanner scanner, Strings prefixes, Strings suffixes) except -1:
    """Cut the scanner's tokens after each prefix that they begin with, and before each suffix."""
    cdef Int32s starts = Int32s(), ends = Int32s()
    cdef Py_ssize_t i, cut, rest
    cdef Text run
    for i in range(scanner.count):
        run = scanner.token(i)
        starts.append(scanner.starts.data[i])
        for cut in range(1, run.size):
            rest = run.size - cut
            if not continues(run.data[cut]) and (
                cut <= LONGEST_AFFIX and find(&prefixes.table, make_key(Text(run.data, cut))) >= 0
                or rest <= LONGEST_AFFIX and find(&suffixes.table, make_key(Text(run.data + cut, rest))) >= 0
            ):
                ends.append(scanner.starts.data[i] + cut)
                starts.append(scanner.starts.data[i] + cut)
        ends.append(scanner.ends.data[i])
    scanner.starts, scanner.ends, scanner.count = starts, ends, starts.size
    return 0


cdef Py_ssize_t count_line_breaks(Runs runs, Py_ssize_t i) noexcept nogil:
    """Count the line breaks before run i, as `str.splitlines` does."""
    cdef Py_ssize_t offset, count = 0
    for offset in range(runs.ends.data[i - 1], runs.starts.data[i]):
        if not (runs.at(offset - 1) == 13 and runs.at(offset) == 10):
            count += Py_UNICODE_ISLINEBREAK(runs.at(offset))
    return count


cdef inline bint ends_clause(Runs runs, Py_ssize_t i) except -1:
    """Whether a stop comes before run i, other than that of an abbreviation as in `Art. 5`."""
    if i < 2 or runs.initial(i - 1).isalnum() or not is_stop(runs.initial(i - 1)):
        return False
    return runs.initial(i).isupper() or runs.ends.data[i - 2] - runs.starts.data[i - 2] >= SHORTEST_LAST_WORD


# Saved extractors depend on where these two functions cut, so they keep their own short lists of stops.

cdef double break_rank(Runs runs, Py_ssize_t i) noexcept:
    """The `Break` before run i, except that a line which was wrapped in mid-sentence ranks below a stop."""
    if runs.breaks.data[i] == NEW_LINE and runs.initial(i - 1) not in ".!?。！？।":
        return <int>FULL_STOP - 0.5
    return runs.breaks.data[i]


cdef bint follows_full_stop(Runs runs, Py_ssize_t i) noexcept nogil:
    """Whether run i surely begins a sentence. It errs towards no, since no span is found across a cut."""
    if runs.initial(i - 1) == 0x3002 or runs.initial(i - 1) == 0x964:   # 。 or ।
        return Py_UNICODE_ISALNUM(runs.initial(i))
    return (
        runs.initial(i - 1) == "." and i > 1 and runs.breaks.data[i] == SPACED
        and Py_UNICODE_ISUPPER(runs.initial(i)) and Py_UNICODE_ISLOWER(runs.initial(i - 2))
        and runs.ends.data[i - 2] - runs.starts.data[i - 2] >= SHORTEST_LAST_WORD
    )


cdef str form_of(str text, Py_ssize_t start, Py_ssize_t end):
    """What a tagger is shown of `text[start:end]`."""
    return PyUnicode_Substring(text, start, min(end, start + LONGEST_FORM))


cdef object new_span(start, end, label, text, confidence):
    """`Span(...)`, without the call into Python."""
    if PY_VERSION_HEX >= 0x030E0000:    # From 3.14 a tuple has more fields, which this would leave unset.
        return SPAN(start, end, label, text, confidence)
    span = new_untracked(<PyTypeObject*>SPAN, 5)    # It can be in no cycle, so the collector need not know.
    set_item(span, 0, start)
    set_item(span, 1, end)
    set_item(span, 2, label)
    set_item(span, 3, text)
    set_item(span, 4, confidence)
    return span


cdef inline void set_item(new_tuple, Py_ssize_t i, item) noexcept:
    Py_INCREF(item)
    PyTuple_SET_ITEM(new_tuple, i, item)


cdef inline void weigh(double probability, Py_ssize_t n_runs, double* evidence) noexcept:
    """Set the N_EVIDENCE inputs that all types share in the regression of `confidence.py`."""
    cdef double p = min(max(probability, 1e-6), 1 - 1e-4)
    evidence[0], evidence[1], evidence[2], evidence[3] = log(p / (1 - p)), 1, n_runs == 1, log(n_runs)


@cython.boundscheck(True)
def evidence_of(found):
    """The regression's inputs that all types share, in a row for each of the `FoundChunks`."""
    cdef const int32_t[:, ::1] rows = found.rows
    cdef const double[::1] probabilities = found.probabilities
    cdef double[:, ::1] evidence = np.empty((rows.shape[0], N_EVIDENCE))
    cdef Py_ssize_t i
    for i in range(rows.shape[0]):
        weigh(probabilities[i], rows[i, 2] - rows[i, 1], &evidence[i, 0])
    return np.asarray(evidence)


@cython.final
cdef class SpanMaker:
    """Turns chunks into spans. Label k is of the type `types[label_types[k]]`.

    With the `weights` of a calibration, those turn a chunk's probability into its confidence. A span with
    less than its type's cut-off is left out.
    """

    cdef list types
    cdef const Py_ssize_t[::1] label_types
    cdef const double[::1] weights, cut_offs

    def __cinit__(self, list types not None, label_types, weights=None, cut_offs=None):
        self.types, self.label_types, self.weights, self.cut_offs = types, label_types, weights, cut_offs

    @cython.boundscheck(True)
    def add(self, list spans, list owners, list segments, found, least, bint is_bound):
        """Add the `FoundChunks` to the lists of their texts. Segment i is of the text `owners[i]`.

        `least` replaces the cut-offs unless it is None. If rules bound the chunks, their matches are skipped.
        """
        cdef const int32_t[:, ::1] rows = found.rows
        cdef const double[::1] probabilities = found.probabilities
        cdef double evidence[N_EVIDENCE]
        cdef double sure, log_odds
        cdef Segment segment
        cdef Py_ssize_t first, stop, kind, start, end, i, j
        for i in range(rows.shape[0]):
            first, stop, kind, sure = rows[i, 1], rows[i, 2], self.label_types[rows[i, 3]], probabilities[i]
            if self.weights is not None:
                weigh(sure, stop - first, evidence)
                log_odds = self.weights[N_EVIDENCE + kind]
                for j in range(N_EVIDENCE):
                    log_odds += evidence[j] * self.weights[j]
                sure = 1 / (1 + exp(-log_odds))
                if sure < (self.cut_offs[kind] if least is None else <double>least):
                    continue
            segment = <Segment?>segments[rows[i, 0]]
            text, first, stop = segment.text(first, stop), segment.first + first, segment.first + stop
            if not (is_bound and segment.runs.forced is not None and segment.runs.forced.data[first] >= 0):
                start, end = segment.runs.starts.data[first], segment.runs.ends.data[stop - 1]
                span = new_span(offset(start), offset(end), self.types[kind], text, sure)
                spans[owners[rows[i, 0]]].append(span)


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
    cdef bint has_long_word

    def __cinit__(self, Runs runs not None, int least, tag=None, dict actions=None, dict expansions=None):
        """Follow the rules, which have been applied to the runs, wherever a segmenter does not correct them.

        `tag` is the method of the segmenter's labeller. `actions` has the `Action` of each of its labels, or
        None for the label that follows the rules. A break of `least` or more ends a sentence.
        """
        if runs.endings is None:
            raise ValueError("the rules have not been applied")
        self.runs, self.text, self.sentences, self.sentence = runs, runs.text, [], []
        self.starts, self.ends = Int32s(), Int32s()
        cdef Segment segment
        segments = runs.segments(least)
        rows = tag(segments, None, False, 0) if tag else [None] * len(segments)
        cdef bint collects = PyGC_Disable()     # It would walk the new lists again and again.
        try:
            for segment, labels in zip(segments, rows):
                self.add_segment(segment.first, segment.stop, labels, actions, expansions)
        finally:
            if collects:
                PyGC_Enable()

    @cython.boundscheck(True)
    cdef int add_segment(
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
        self.has_long_word |= end - start > LONGEST_FORM
        return 0

    def offsets(self):
        """A row with the start and the end of each word."""
        found = np.empty((self.starts.size, 2), np.int32)
        cdef int32_t[:, ::1] rows = found
        cdef Py_ssize_t i
        for i in range(self.starts.size):
            rows[i, 0], rows[i, 1] = self.starts.data[i], self.ends.data[i]
        return found

    def whole(self):
        """The words of each sentence, with none cut short as a tagger's may be."""
        if not self.has_long_word:
            return self.sentences
        pairs = iter(self.offsets().tolist())
        return [
            [self.text[a:b] if len(form) == LONGEST_FORM else form for form, (a, b) in zip(forms, pairs)]
            for forms in self.sentences
        ]

    @cython.boundscheck(True)
    def spans(self, list tags not None, Py_ssize_t shift):
        """For each sentence, a Span for each word, given their tags. `shift` is added to the offsets."""
        cdef Py_ssize_t t, i = 0, last_end = -1
        cdef list spans = [], row, words, labels
        cdef bint collects = PyGC_Disable()
        end = None
        try:
            for words, labels in zip(self.whole(), tags):
                if i + len(words) > self.starts.size:
                    raise ValueError("the sentences have been changed")
                row = [None] * len(words)
                for t in range(len(words)):
                    start = end if self.starts.data[i] == last_end else offset(shift + self.starts.data[i])
                    last_end, i = self.ends.data[i], i + 1
                    end = offset(shift + last_end)
                    row[t] = new_span(start, end, labels[t], words[t], None)
                spans.append(row)
        finally:
            if collects:
                PyGC_Enable()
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
