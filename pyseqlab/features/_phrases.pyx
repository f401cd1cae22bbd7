"""Finds the phrases of a word list in a sentence.

Both are first written in one joined form: lower case, with a space only between two letters or digits of a
script that puts spaces between words. So "St. Louis" matches the tokens "St", ".", "Louis", and a Chinese
word matches its characters, but "Isa" does not match "is", "a".
"""

cimport cython
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from pyseqlab.text._spelling cimport Spelling, spell
from pyseqlab.text._strings cimport Key, find, id_of, make_key, may_hold, text_of
from pyseqlab.text._utf8 cimport encode, take_character

from pyseqlab import limits


cdef extern from "Python.h" nogil:
    bint Py_UNICODE_ISALNUM(uint32_t character)
    bint Py_UNICODE_ISSPACE(uint32_t character)

PLACES = ("alone", "first", "inside", "last")
"""Where a token may stand in a phrase, in the order of the bits below."""

cdef enum:
    ALONE = 1
    FIRST = 2
    INSIDE = 4
    LAST = 8


cdef inline bint is_spaced(uint32_t character) noexcept nogil:
    """Whether it is a letter or digit, other than kana and Han characters."""
    if 0x3040 <= character < 0x3100 or 0x3400 <= character < 0xA000 or character >= 0x20000:
        return False
    return Py_UNICODE_ISALNUM(character)


@cython.final
cdef class JoinedTokens:
    """Tokens in the joined form, with the place of each."""

    def __cinit__(self):
        self.text, self.starts, self.stops, self.spelling = Bytes(), Int64s(), Int64s(), SpellingScratch()

    cdef void clear(self) noexcept nogil:
        self.text.size = self.starts.size = self.stops.size = 0
        self.needs_space = False

    cdef int add(self, Text token) except -1 nogil:
        cdef Spelling spelling
        cdef Py_ssize_t begin, position = 0, start = -1
        cdef uint32_t character
        cdef bint spaced, after_gap = True
        spell(token, self.spelling, &spelling)
        while position < spelling.lower.size:
            begin = position
            character = take_character(spelling.lower, &position)
            if Py_UNICODE_ISSPACE(character):
                after_gap = True
                continue
            spaced = is_spaced(character)
            if after_gap and spaced and self.needs_space:
                self.text.append(c" ")
            if start < 0:
                start = self.text.size
            memcpy(self.text.extend(position - begin), spelling.lower.data + begin, position - begin)
            after_gap, self.needs_space = False, spaced
        self.starts.append(self.text.size if start < 0 else start)
        return self.stops.append(self.text.size)


def joined_forms(entries):
    """The distinct joined forms of some strings, without the empty one."""
    cdef Strings forms = Strings()
    cdef JoinedTokens joined = JoinedTokens()
    cdef Bytes utf8 = Bytes()
    cdef Text text
    for entry in entries:
        entry = str(entry)
        encode(entry, utf8, &text)
        joined.clear()
        joined.add(text)
        if joined.text.size:
            id_of(&forms.table, Text(joined.text.data, joined.text.size), True)
    return forms


@cython.final
cdef class PhraseMatcher:
    """For phrases in the joined form."""

    def __cinit__(self, Strings phrases not None):
        cdef Py_ssize_t number, stop, position, most = limits.MAX_PHRASE_BYTES
        cdef uint32_t character, previous
        cdef Text phrase
        self.phrases, self.prefixes = phrases, Strings()
        for number in range(phrases.table.count):
            phrase, position, previous = text_of(&phrases.table, number), 0, c" "
            if phrase.size > most:
                raise ValueError(
                    f"the word list's entry {phrases[number][:30]!r}... is over the limit of {most:,} bytes; "
                    "give each word or phrase as an entry, or a line, of its own"
                )
            while position < phrase.size:
                stop = position
                character = take_character(phrase, &position)
                if previous != c" " and not (is_spaced(previous) and is_spaced(character)):
                    id_of(&self.prefixes.table, Text(phrase.data, stop), True)
                previous = character


cdef inline bint holds(Strings strings, Key key) noexcept nogil:
    return may_hold(&strings.table, key) and find(&strings.table, key) >= 0


cdef void match_phrases(PhraseMatcher matcher, JoinedTokens tokens, Match* matches) noexcept nogil:
    """Fill in a Match for each token. Phrases may overlap. None spans a blank token."""
    cdef Py_ssize_t first, last, T = tokens.starts.size
    cdef Py_ssize_t start
    cdef Key key
    memset(matches, 0, T * sizeof(Match))
    for first in range(T):
        start = tokens.starts.data[first]
        for last in range(first, T):
            if tokens.starts.data[last] == tokens.stops.data[last]:
                break
            key = make_key(Text(tokens.text.data + start, tokens.stops.data[last] - start))
            if holds(matcher.phrases, key):
                record_phrase(matches, first, last)
            if not holds(matcher.prefixes, key):
                break


cdef inline void record_phrase(Match* matches, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef int32_t length = last - first + 1
    cdef Py_ssize_t t
    matches[first].places |= ALONE if length == 1 else FIRST
    matches[last].places |= ALONE if length == 1 else LAST
    matches[first].begins = max(matches[first].begins, length)
    matches[last].ends = max(matches[last].ends, length)
    for t in range(first + 1, last):
        matches[t].places |= INSIDE
        matches[t].inside = max(matches[t].inside, length)
