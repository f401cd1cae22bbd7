"""Finds the phrases of a word list in a sentence.

Both are first written in one joined form: lower case, with a space only between two letters or digits of a
script that puts spaces between words. So "St. Louis" matches the tokens "St", ".", "Louis", and a Chinese
word matches its characters, but "Isa" does not match "is", "a".
"""

cimport cython
from libc.math cimport INFINITY, NAN, isnan, pow
from libc.stdint cimport uint32_t
from libc.string cimport memcmp, memcpy, memset

from pyseqlab.text._spelling cimport Py_UNICODE_ISALPHA, Spelling, spell
from pyseqlab.text._strings cimport Key, Strings, find, id_of, make_key, may_hold, text_of
from pyseqlab.text._utf8 cimport encode, take_character

import numpy as np

from pyseqlab import limits


# Reads numerals. Python's parser needs the GIL, and C's depends on the locale.

cdef enum:
    LONGEST = 320   # The largest double has 309 digits.


cdef inline bint take(Text text, Py_ssize_t* position, char wanted) noexcept nogil:
    """Step past the next byte if it is the wanted one."""
    cdef bint found = position[0] < text.size and text.data[position[0]] == wanted
    position[0] += found
    return found


cdef inline double take_sign(Text text, Py_ssize_t* position) noexcept nogil:
    if take(text, position, c"-"):
        return -1
    take(text, position, c"+")
    return 1


cdef inline Py_ssize_t take_digits(Text text, Py_ssize_t* position, double* number) noexcept nogil:
    """Append the next digits to a number, and count them."""
    cdef Py_ssize_t start = position[0]
    while position[0] < text.size and c"0" <= text.data[position[0]] <= c"9":
        number[0] = 10 * number[0] + (text.data[position[0]] - c"0")
        position[0] += 1
    return position[0] - start


cdef double parse_plain(Text text) noexcept nogil:
    """The value of a numeral such as 12, -0.5, 1e-07 or -inf, to about 15 digits. NaN for any other text."""
    cdef Py_ssize_t position = 0, n_decimals = 0
    cdef double mantissa = 0, exponent = 0, exponent_sign = 1, sign = take_sign(text, &position)
    if text.size - position == 3 and memcmp(text.data + position, b"inf", 3) == 0:
        return sign * INFINITY
    cdef Py_ssize_t n_digits = take_digits(text, &position, &mantissa)
    if take(text, &position, c"."):
        n_decimals = take_digits(text, &position, &mantissa)
    if take(text, &position, c"e") or take(text, &position, c"E"):
        exponent_sign = take_sign(text, &position)
        if not take_digits(text, &position, &exponent):
            return NAN
    if position < text.size or not n_digits + n_decimals:
        return NAN
    exponent = exponent_sign * exponent - n_decimals
    # A negative power of ten is never exact, so dividing is what makes 0.5 equal 0.50.
    return sign * (mantissa * pow(10, exponent) if exponent >= 0 else mantissa / pow(10, -exponent))


cdef inline bint starts_group(Text text, Py_ssize_t position) noexcept nogil:
    """Whether three digits come next, or two and a comma, as in India's 1,23,456."""
    cdef double unused = 0
    cdef Py_ssize_t n_digits = take_digits(text, &position, &unused)
    return n_digits == 3 or (n_digits == 2 and take(text, &position, c","))


cdef double parse_grouped(Text text, Py_UCS4 decimal_mark) noexcept nogil:
    """The value of a numeral that has this decimal mark, and may have separators between its thousands."""
    cdef char plain[LONGEST]
    cdef Py_ssize_t position = 0, size = 0, group = 0
    cdef bint has_mark = False
    cdef Py_UCS4 character
    while position < text.size:
        character = take_character(text, &position)
        if character == decimal_mark:
            character, has_mark = ".", True
        elif character in ".,'’ \u00a0\u2009\u202f":
            if has_mark or not 0 < size - group <= 3 or plain[0] == c"0" or not starts_group(text, position):
                return NAN
            group = size
            continue
        if character > 127 or size == LONGEST:
            return NAN
        plain[size] = <char>character
        size += 1
    return parse_plain(Text(&plain[0], size))


cdef double sign_around(Text text, Py_ssize_t start, Py_ssize_t stop, Text unit) noexcept nogil:
    """1 or -1, by what surrounds the numeral from `start` to `stop`. NaN unless its letters are the unit's.

    Accounts write a negative number as (12) or 12-. Letters that lead up to digits, as in B12 or ARG-1, make
    a name, unless a space or a dollar sign follows them.
    """
    cdef Py_ssize_t position = 0, matched = 0
    cdef bint is_negative = stop < text.size and text.data[stop] == c"-", is_name = False
    cdef Py_UCS4 character
    while (position := stop if position == start else position) < text.size:
        character = take_character(text, &position)
        if Py_UNICODE_ISALPHA(character):
            if matched == unit.size or take_character(unit, &matched) != character:
                return NAN
            is_name |= position <= start
        elif position <= start:
            is_negative |= character in "-−–("
            is_name &= character not in " \u00a0$"
    return NAN if is_name or matched < unit.size else -1 if is_negative else 1


cdef double parse_number(Text text, Text notation) noexcept nogil:
    """The value of a cell such as -$1,234.50 or 12,5 kg, or NaN. `Bins.notation` explains the notation."""
    cdef Py_ssize_t start = 0, stop = text.size
    while start < stop and not c"0" <= text.data[start] <= c"9":
        start += 1
    while start < stop and not c"0" <= text.data[stop - 1] <= c"9":
        stop -= 1
    if start == stop or notation.size < 2:
        return parse_plain(text)
    start -= start > 0 and text.data[start - 1] in b".,"
    cdef double number = parse_grouped(Text(text.data + start, stop - start), notation.data[0])
    if isnan(number):
        number = parse_grouped(Text(text.data + start, stop - start), notation.data[1])
    return number * sign_around(text, start, stop, Text(notation.data + 2, notation.size - 2))


def parse_numbers(Strings strings not None, bytes notation not None):
    """The value of each string, or NaN."""
    cdef double[::1] numbers = np.empty(len(strings))
    cdef Py_ssize_t i
    for i in range(numbers.shape[0]):
        numbers[i] = parse_number(text_of(&strings.table, i), Text(notation, len(notation)))
    return np.asarray(numbers)


# Splits a word into the pieces that have pretrained vectors.
#
# One method serves every kind of subword vocabulary: take the longest piece that fits, and repeat. That is
# WordPiece's own rule. For BPE and SentencePiece it may cut a rare word elsewhere than the model would, which
# does no harm, since the pieces go to a tagger that is trained on the same cuts.

@cython.final
cdef class PieceSplitter:
    """With `subwords`, a piece that begins a word has a space before it. Without, only whole words match.

    `replacements` maps single characters to what the model's tokenizer makes of them: "É" may become "e",
    and a hyphen that always stands alone becomes " - ".
    """

    def __cinit__(self, Strings vocabulary not None, replacements, bint subwords):
        cdef int32_t code_point, number
        self.vocabulary, self.subwords = vocabulary, subwords
        self.characters = <Strings?>replacements.words
        self.replacements = <Strings?>replacements.classes
        self.replacement_ids = replacements.entries
        self.longest_piece = vocabulary.to_arrays()[1].max(initial=0)
        for code_point in range(128):
            number = self.characters.find(chr(code_point))
            self.ascii_replacement_ids[code_point] = self.replacement_ids[number] if number >= 0 else -1

    cdef int normalise(self, Text word, Bytes normal) except -1 nogil:
        """Set `normal` to a space and the word, with its characters replaced."""
        cdef Py_ssize_t start, position = 0
        cdef int32_t number
        cdef Text text
        normal.size = 0
        normal.append(c" ")
        while position < word.size:
            start = position
            take_character(word, &position)
            text = Text(word.data + start, position - start)
            if <unsigned char>text.data[0] < 128:
                number = self.ascii_replacement_ids[<unsigned char>text.data[0]]
            else:
                number = find(&self.characters.table, make_key(text))
                number = self.replacement_ids[number] if number >= 0 else -1
            if number >= 0:
                text = text_of(&self.replacements.table, number)
            if text.size == 1:
                normal.append(text.data[0])
            else:
                memcpy(normal.extend(text.size), text.data, text.size)
        return 0

    cdef int split(self, Text word, Bytes normal, Pieces* pieces) except -1 nogil:
        """Fill in `pieces`, using `normal` as scratch. Bytes that begin no piece are skipped."""
        cdef Py_ssize_t size, start = 0
        cdef int32_t piece
        cdef Key key
        if not self.subwords:
            piece = find(&self.vocabulary.table, make_key(word))
            pieces[0] = Pieces(piece, piece, piece >= 0)
            return 0
        self.normalise(word, normal)
        pieces[0] = Pieces(-1, -1, 0)
        while start < normal.size:
            piece, size = -1, min(normal.size - start, self.longest_piece)
            while size:
                key = make_key(Text(normal.data + start, size))
                if may_hold(&self.vocabulary.table, key):
                    piece = find(&self.vocabulary.table, key)
                    if piece >= 0:
                        pieces[0] = Pieces(pieces.first if pieces.count else piece, piece, pieces.count + 1)
                        break
                size -= 1
            start += max(size, 1)
        return 0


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
