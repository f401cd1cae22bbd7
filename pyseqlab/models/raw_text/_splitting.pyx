"""The rules that split each spaced word, the text between two white spaces, from left to right.

The next word is a link, or else the longest of: a word of the vocabulary, an abbreviation, a repeated sign,
and letters and digits with the inner signs that the vocabulary keeps. Then its clitic comes off.

The rules read the kinds of a spaced word's runs, with one character for each run: `d` for digits, `a` for one
letter, `w` for more, `c` for a character of a script without spaces, and any other sign as itself. A sign
that the corpus keeps on its words counts as letters. `splitting.py` learns all that from a vocabulary.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memset

from pyseqlab._core._memory cimport Bytes, Int32s
from pyseqlab.models.raw_text._runs cimport (
    NOTHING, SENTENCE, SENTENCE_UNLESS_LOWER_CASE, SHORTEST_SHARED, WORD, Runs, Segment
)
from pyseqlab.text._spelling cimport Py_UNICODE_ISLOWER, Py_UNICODE_TOLOWER
from pyseqlab.text._strings cimport Strings, find, make_key
from pyseqlab.text._utf8 cimport Text, put_character

import numpy as np

from pyseqlab.text.punctuation import LINK


cpdef enum Trait:   # A character has a set of these.
    LETTER = 1
    DIGIT = 2
    SYLLABLE = 4        # It counts as a run of letters even alone.
    UNSPACED = 8        # It is of a script without spaces.
    KEPT = 16           # It stays on a word. This bit moves 1 up after letters, and 2 up before them.
    JOINS = 256         # It joins the letters on its two sides.
    STOP = 512
    CLOSES = 1024       # After a stop, it still belongs to that sentence.
    WIDE = 2048         # As a stop, it needs no space after it.
    PLAIN = 4096        # Its key is its simple lower case, whatever stands beside it.
    KNOWN = 8192

cdef enum:
    ALPHANUMERIC = 15
    LONGEST_WORD = 12       # A word of up to this many runs is looked up.
    RIGHT_QUOTE = 0x2019    # It counts as an apostrophe.
    ELLIPSIS = 0x2026


@cython.final
@cython.internal
cdef class Spaced:
    """The spaced word that one thread is splitting."""

    cdef Runs runs
    cdef Py_ssize_t first, count    # It has these runs.
    cdef Int32s kinds               # Each has a kind, and a 0 follows the last.
    cdef Int32s ends                # Each word that has been found ends at one of these offsets.
    cdef Int32s links
    cdef Bytes key

    def __cinit__(self, Runs runs not None):
        self.runs, self.kinds, self.ends, self.links, self.key = runs, Int32s(), Int32s(), Int32s(), Bytes()

    cdef inline Py_ssize_t edge(self, Py_ssize_t i) noexcept nogil:
        """The offset at which its run i starts, or for `count`, at which the last one ends."""
        return self.runs.ends.data[self.first + i - 1] if i else self.runs.starts.data[self.first]

    cdef inline Py_ssize_t word_start(self, Py_ssize_t i) noexcept nogil:
        return self.ends.data[i - 1] if i else self.edge(0)


cdef inline bint is_letters(int32_t kind) noexcept nogil:
    return kind == c"a" or kind == c"w"


cdef inline bint is_spelled(int32_t kind) noexcept nogil:
    return is_letters(kind) or kind == c"d"


@cython.final
cdef class RuleSplitter:
    """`known` has the `key_of` each word of a vocabulary, and `traits_of` gives a character's traits."""

    cdef Strings known
    cdef object key_of, traits_of
    cdef uint16_t[::1] table    # Each character has its traits here, or 0 until it is first met.
    cdef bint keeps_clitics, has_hashtags, has_initials, joins_unspaced, stops_end_sentences

    def __cinit__(
        self, Strings known not None, key_of, traits_of, *, keeps_clitics, has_hashtags, has_initials,
        joins_unspaced, stops_end_sentences,
    ):
        self.known, self.key_of, self.traits_of = known, key_of, traits_of
        self.table = np.zeros(0x110000, np.uint16)
        self.keeps_clitics, self.has_hashtags, self.has_initials = keeps_clitics, has_hashtags, has_initials
        self.joins_unspaced, self.stops_end_sentences = joins_unspaced, stops_end_sentences

    def read(self, text, int least):
        """The runs of a text, with the rules applied. A break of `least` or more ends a sentence."""
        cdef Runs runs = Runs(text)
        cdef Spaced spaced = Spaced(runs)
        cdef Int32s stops = Int32s()
        cdef Py_ssize_t done = 0
        runs.endings, runs.cuts, runs.notes = Bytes(), Int32s(), Int32s()
        memset(runs.endings.extend(runs.count), NOTHING, runs.count)
        memset(runs.cuts.extend(runs.count), 0, runs.count * sizeof(int32_t))
        runs.notes.extend(runs.count)
        stops.append(0)
        for segment in runs.segments(least):
            stops.append((<Segment>segment).stop)
        while done + 1 < stops.size:
            PyErr_CheckSignals()
            if len(runs.text) < SHORTEST_SHARED:
                done = self.split_segments(spaced, stops, done)
            else:
                with nogil:
                    done = self.split_segments(spaced, stops, done)
        return runs

    cdef Py_ssize_t split_segments(self, Spaced spaced, Int32s stops, Py_ssize_t done) except -1 nogil:
        """Split the next thousand segments at most, and count all that are done then."""
        cdef Py_ssize_t segment, stop, i, last = min(done + 1000, stops.size - 1)
        cdef char* endings = spaced.runs.endings.data
        for segment in range(done, last):
            spaced.first, stop = stops.data[segment], stops.data[segment + 1]
            while spaced.first < stop:
                spaced.count = spaced.runs.spaced_stop(spaced.first, stop) - spaced.first
                if spaced.count == 1 and self.traits(spaced.runs.initial(spaced.first)) & ALPHANUMERIC:
                    endings[spaced.first] = WORD
                else:
                    self.find_words(spaced)
                    self.mark_words(spaced, stop)
                spaced.first += spaced.count
            endings[stop - 1] = SENTENCE
            for i in range(stops.data[segment], stop):
                spaced.runs.notes.data[i] = 2 * endings[i] + (spaced.runs.cuts.data[i] > 0)
        return last

    cdef inline int traits(self, Py_UCS4 character) except -1 nogil:
        if not self.table[<int>character]:
            with gil:
                self.table[<int>character] = <int>KNOWN | <int>self.traits_of(chr(character))
        return self.table[<int>character]

    cdef int find_kinds(self, Spaced spaced) except -1 nogil:
        cdef int32_t* kinds = spaced.kinds.reserve(spaced.count + 1)
        cdef Py_ssize_t i, first_letters = spaced.count, last_letters = -1
        cdef int traits, place
        for i in range(spaced.count):
            kinds[i] = spaced.runs.initial(spaced.first + i)
            if self.traits(kinds[i]) & ALPHANUMERIC:
                first_letters, last_letters = min(first_letters, i), i
        for i in range(spaced.count):
            traits, place = self.traits(kinds[i]), (first_letters < i) + 2 * (i < last_letters)
            if traits & LETTER and spaced.edge(i + 1) - spaced.edge(i) == 1:
                kinds[i] = c"a"
            elif traits & (LETTER | SYLLABLE | <int>KEPT << place):
                kinds[i] = c"w"
            elif traits & ALPHANUMERIC:
                kinds[i] = c"d" if traits & DIGIT else c"c"
            elif kinds[i] == RIGHT_QUOTE:
                kinds[i] = c"'"
        kinds[spaced.count] = 0
        return 0

    cdef int find_words(self, Spaced spaced) except -1 nogil:
        cdef Py_ssize_t first = 0, stop, longer
        self.find_kinds(spaced)
        cdef const int32_t* kinds = spaced.kinds.data
        cdef const int32_t* links = find_links(spaced)
        spaced.ends.size = 0
        while first < spaced.count:
            if links and links[first]:
                first = links[first]
                spaced.ends.append(spaced.edge(first))
                continue
            stop = self.unknown_word_stop(kinds, first, spaced.count)
            for longer in range(min(first + <Py_ssize_t>LONGEST_WORD, spaced.count), stop, -1):
                if is_spelled(kinds[longer - 1]) and is_spelled(kinds[longer]):
                    continue
                if self.knows(spaced, spaced.edge(first), spaced.edge(longer)):
                    stop = longer
                    break
            self.cut_clitic(spaced, spaced.edge(first), spaced.edge(stop))
            spaced.ends.append(spaced.edge(stop))
            first = stop
        return 0

    cdef Py_ssize_t unknown_word_stop(
        self, const int32_t* kinds, Py_ssize_t first, Py_ssize_t count
    ) except -1 nogil:
        """Where the word from run `first` on stops by its shape: initials, joined letters, or like signs."""
        cdef Py_ssize_t i = first
        while kinds[i] == c"a" and kinds[i + 1] == c".":
            i += 2
        if i - first >= (2 if self.has_initials else 4) and not is_spelled(kinds[i]):
            return i
        i = first + (self.has_hashtags and kinds[first] in b"#@")
        if self.is_inside(kinds[i]):
            while i < count and (
                self.is_inside(kinds[i]) or self.is_inside(kinds[i + 1]) and self.joins(kinds + i - 1)
            ):
                i += 1
            return i
        i = first + 1
        while i < count and kinds[first] != c"c" and (
            kinds[i] in b".!?" if kinds[first] in b".!?" else kinds[i] == kinds[first]
        ):
            i += 1
        return i

    cdef inline bint is_inside(self, int32_t kind) noexcept nogil:
        return is_spelled(kind) or kind == c"c" and self.joins_unspaced

    cdef inline bint joins(self, const int32_t* kinds) except -1 nogil:
        """Whether the second of three runs, a sign between letters or digits, keeps them in one word."""
        if kinds[0] == kinds[2] == c"d" and kinds[1] in b".,:/":
            return True
        if kinds[1] == c"." and is_letters(kinds[0]) and is_letters(kinds[2]):
            return True
        return self.traits(kinds[1]) & JOINS != 0

    cdef bint knows(self, Spaced spaced, Py_ssize_t start, Py_ssize_t end) except -1 nogil:
        """Whether the vocabulary has the text between two offsets."""
        cdef char* out = spaced.key.reserve(4 * (end - start))
        cdef Py_ssize_t i
        cdef Py_UCS4 character
        for i in range(start, end):
            character = spaced.runs.at(i)
            if not self.traits(character) & PLAIN:
                with gil:
                    return self.known.find(self.key_of(spaced.runs.text[start:end])) >= 0
            out = put_character(out, c"'" if character == RIGHT_QUOTE else Py_UNICODE_TOLOWER(character))
        return find(&self.known.table, make_key(Text(spaced.key.data, out - spaced.key.data))) >= 0

    cdef int cut_clitic(self, Spaced spaced, Py_ssize_t start, Py_ssize_t end) except -1 nogil:
        """End a word beside the last apostrophe, if the vocabulary has the part with the apostrophe."""
        cdef Py_ssize_t place = end - 1, cut
        while place > start and spaced.runs.at(place) != c"'" and spaced.runs.at(place) != RIGHT_QUOTE:
            place -= 1
        if not start < place < end - 1 or self.keeps_clitics and self.knows(spaced, start, end):
            return 0
        for cut in range(max(place - 1, start + 1), place + 2):
            if self.knows(spaced, cut, end) if cut <= place else self.knows(spaced, start, cut):
                return spaced.ends.append(cut)
        return 0

    cdef int mark_words(self, Spaced spaced, Py_ssize_t segment_stop) except -1 nogil:
        """Note what each word ends. A sentence ends after a stop and the signs that close it, before a space.

        The stops of scripts without spaces need no space after them, and that of an initial ends nothing.
        """
        cdef Py_ssize_t i, start, end, run = spaced.first, last = -1, count = spaced.ends.size
        cdef int ending, after_closing = WORD
        for i in range(count):
            start, end = spaced.word_start(i), spaced.ends.data[i]
            if self.stops_end_sentences and i > last and self.is_all_stops(spaced, start, end):
                last = i
                while last + 1 < count and self.traits(spaced.runs.at(spaced.ends.data[last])) & CLOSES:
                    last += 1
                after_closing = self.ending_of_stop(spaced, i, last)
            elif self.stops_end_sentences and i == count - 1 and self.ends_in_stop(spaced, start, end):
                after_closing, last = SENTENCE_UNLESS_LOWER_CASE, i
            ending = after_closing if i == last else WORD
            while spaced.runs.ends.data[run] < end:
                run += 1
            if end < spaced.runs.ends.data[run]:
                spaced.runs.cuts.data[run] = end
            elif ending != SENTENCE_UNLESS_LOWER_CASE:
                spaced.runs.endings.data[run] = ending
            elif run + 1 < segment_stop and Py_UNICODE_ISLOWER(spaced.runs.initial(run + 1)):
                spaced.runs.endings.data[run] = WORD
            else:
                spaced.runs.endings.data[run] = SENTENCE
        return 0

    cdef bint is_all_stops(self, Spaced spaced, Py_ssize_t start, Py_ssize_t end) except -1 nogil:
        while start < end and self.traits(spaced.runs.at(start)) & STOP:
            start += 1
        return start == end

    cdef int ending_of_stop(self, Spaced spaced, Py_ssize_t i, Py_ssize_t last) except -1 nogil:
        """What word i, which is all stops, ends after the closing words up to `last`."""
        cdef Py_ssize_t start = spaced.word_start(i), end = spaced.ends.data[i], at
        cdef Py_UCS4 sign
        if self.traits(spaced.runs.at(start)) & WIDE:
            return SENTENCE
        if last < spaced.ends.size - 1 or (
            i and end - start == 1 == start - spaced.word_start(i - 1) and spaced.runs.at(start) == c"."
            and self.traits(spaced.runs.at(start - 1)) & LETTER
        ):
            return WORD
        for at in range(start, end):
            sign = spaced.runs.at(at)
            if sign == ELLIPSIS or sign == c"." and at > start and spaced.runs.at(at - 1) == c".":
                return SENTENCE_UNLESS_LOWER_CASE
        return SENTENCE if last == i else SENTENCE_UNLESS_LOWER_CASE

    cdef bint ends_in_stop(self, Spaced spaced, Py_ssize_t start, Py_ssize_t end) except -1 nogil:
        """Do as `Punctuation.ends_in_stop` does, but say no to an `ABBREVIATION`."""
        cdef int last = self.traits(spaced.runs.at(end - 1))
        cdef Py_ssize_t at
        cdef bint is_short = 1 < end - start <= 4
        if not (last & STOP and (last & <int>KEPT << 1 or self.traits(spaced.runs.at(start)) & STOP)):
            return False
        if spaced.runs.at(end - 1) != c".":
            return True
        for at in range(start, end - 1):
            if spaced.runs.at(at) == c".":
                return False
            is_short &= self.traits(spaced.runs.at(at)) & ALPHANUMERIC != 0 or spaced.runs.at(at) == c"_"
        return not is_short


cdef inline bint follows_ww(Spaced spaced, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t end = spaced.edge(i)
    return end >= 3 and spaced.runs.at(end - 1) in "wW" and spaced.runs.at(end - 2) in "wW"


cdef const int32_t* find_links(Spaced spaced) except? NULL nogil:
    """Give each run the stop of the link that it begins, or 0. The result is NULL where there can be none."""
    cdef Py_ssize_t i, count = spaced.count
    cdef bint has_sign = False, may_have = False
    cdef Py_UCS4 sign, before
    for i in range(count if count > 2 else 0):
        has_sign |= not (is_spelled(spaced.kinds.data[i]) or spaced.kinds.data[i] == c"c")
    for i in range(1, count if has_sign else 0):
        sign, before = spaced.runs.at(spaced.edge(i)), spaced.runs.at(spaced.edge(i) - 1)
        may_have |= sign == c"@" or sign == c"/" and before == c":" or sign == c"." and follows_ww(spaced, i)
    return match_links(spaced) if may_have else NULL


cdef int32_t* match_links(Spaced spaced) except NULL with gil:
    cdef int32_t* links = <int32_t*>memset(spaced.links.reserve(spaced.count), 0, 4 * spaced.count)
    runs = {spaced.edge(i) - spaced.edge(0): i for i in range(spaced.count + 1)}
    for link in LINK.finditer(spaced.runs.text[spaced.edge(0):spaced.edge(spaced.count)]):
        if link.start() in runs and link.end() in runs:
            links[<Py_ssize_t>runs[link.start()]] = runs[link.end()]
    return links
