"""The compiled side of outside knowledge: numbers for `Bins`, pieces for `Codes`, phrases for `WordList`."""

cimport cython
from libc.math cimport INFINITY, NAN, isnan, pow
from libc.stdint cimport uint32_t
from libc.string cimport memcmp, memcpy, memset

from pyseqlab.text._spelling cimport (
    Py_UNICODE_ISALPHA,
    Py_UNICODE_ISSPACE,
    Spelling,
    find_spelling,
    is_spaced,
    prefix,
    suffix,
)
from pyseqlab.text._strings cimport Key, find, id_of, make_key, may_hold, text_of
from pyseqlab.text._utf8 cimport encode, put_character, take_character

import numpy as np

from pyseqlab import limits


# Numbers. They are parsed here because Python's parser needs the GIL, and C's depends on the locale.

cdef enum:
    LONGEST = 320   # A numeral or a unit has up to this many bytes. The largest double has 309 digits.


cdef inline bint is_digit(Text text, Py_ssize_t position) noexcept nogil:
    return position < text.size and c"0" <= text.data[position] <= c"9"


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
    while is_digit(text, position[0]):
        number[0] = 10 * number[0] + (text.data[position[0]] - c"0")
        position[0] += 1
    return position[0] - start


cdef double parse_plain(Text text) noexcept nogil:
    """Read a numeral such as 12, -0.5, 1e-07 or -inf, to about 15 digits. Any other text gives NaN."""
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
    """Tell whether three digits come next, or two and a comma, as in India's 1,23,456."""
    cdef double unused = 0
    cdef Py_ssize_t n_digits = take_digits(text, &position, &unused)
    return n_digits == 3 or (n_digits == 2 and take(text, &position, c","))


cdef double parse_grouped(Text text, Py_UCS4 decimal_sign) noexcept nogil:
    """Read a numeral that has this decimal sign, and may have separators between its thousands."""
    cdef char plain[LONGEST]
    cdef Py_ssize_t position = 0, size = 0, group = 0
    cdef bint has_point = False
    cdef Py_UCS4 character
    while position < text.size:
        character = take_character(text, &position)
        if character == decimal_sign:
            character, has_point = ".", True
        elif character in ".,'’ \u00a0\u2009\u202f":
            if has_point or not 0 < size - group <= 3 or plain[0] == c"0" or not starts_group(text, position):
                return NAN
            group = size
            continue
        if character > 127 or size == LONGEST:
            return NAN
        plain[size] = <char>character
        size += 1
    return parse_plain(Text(&plain[0], size))


cdef inline bint starts_exponent(Text text, Py_ssize_t position) noexcept nogil:
    if not take(text, &position, c"e") and not take(text, &position, c"E"):
        return False
    take_sign(text, &position)
    return is_digit(text, position)


cdef inline bint ends_in_letter(Text text) noexcept nogil:
    cdef Py_ssize_t position = 0
    return text.size and Py_UNICODE_ISALPHA(take_character(suffix(text, 1), &position))


cdef Text find_numeral(Text cell) noexcept nogil:
    """Find a cell's numeral, which goes from its first digit to the last before a letter. It may be empty."""
    cdef Py_ssize_t start = 0, position, stop
    while start < cell.size and not is_digit(cell, start):
        start += 1
    position = stop = start
    while position < cell.size:
        if is_digit(cell, position):
            position = stop = position + 1
        elif cell.data[position] in b"., " or starts_exponent(cell, position):
            position += 1
        elif Py_UNICODE_ISALPHA(take_character(cell, &position)):
            break
    # A point belongs to the numeral in ".5", but to the abbreviation in "Rs.5".
    if 0 < start < stop and cell.data[start - 1] in b".," and not ends_in_letter(Text(cell.data, start - 1)):
        start -= 1
    return Text(cell.data + start, stop - start)


cdef Text find_unit(Text cell, Text numeral, char* room) noexcept nogil:
    """Copy a cell's unit, which is the letters and digits outside its numeral, into LONGEST bytes of room."""
    cdef Py_ssize_t position = 0, size = 0
    cdef uint32_t character
    while position < cell.size and size + 4 <= LONGEST:
        if cell.data + position == numeral.data:
            position += numeral.size
            continue
        character = take_character(cell, &position)
        if c"0" <= character <= c"9" or Py_UNICODE_ISALPHA(character):
            size = put_character(room + size, character) - room
    return Text(room, size)


cdef bint is_same_unit(Text a, Text b) noexcept nogil:
    """Tell whether units agree. One of two letters or more may take an ending of up to two, as "day" does."""
    if a.size > b.size:
        a, b = b, a
    cdef Text ending = Text(b.data + a.size, b.size - a.size)
    return memcmp(a.data, b.data, a.size) == 0 and (
        not ending.size
        or prefix(a, 1).size < a.size and prefix(ending, 2).size == ending.size and ends_in_letter(ending)
    )


cdef double find_sign(Text cell, Text numeral) noexcept nogil:
    """Return 1 or -1 by what surrounds a cell's numeral, or NaN if the cell is a name.

    Accounts write a negative number as (12) or 12-. Letters that lead up to digits, as in B12 or ARG-1, make
    a name, unless a space, a point or a dollar sign follows them.
    """
    cdef Py_ssize_t position = 0, start = numeral.data - cell.data, stop = start + numeral.size
    cdef bint is_negative = take(cell, &stop, c"-"), is_name = False
    cdef Py_UCS4 character
    while position < start:
        character = take_character(cell, &position)
        is_negative |= character in "-−–("
        is_name = Py_UNICODE_ISALPHA(character) or is_name and character not in " \u00a0.$"
    return NAN if is_name else -1 if is_negative else 1


cdef double parse_number(Text cell, Text notation) noexcept nogil:
    """Read a cell such as -$1,234.50 or 12,5 kg, or return NaN. `Bins.notation` explains the notation."""
    cdef char room[LONGEST]
    cdef Text numeral = find_numeral(cell)
    if not numeral.size or notation.size < 2:
        return parse_plain(cell)
    if not is_same_unit(find_unit(cell, numeral, room), Text(notation.data + 2, notation.size - 2)):
        return NAN
    cdef double number = parse_grouped(numeral, notation.data[0])
    if isnan(number):
        number = parse_grouped(numeral, notation.data[1])
    return number * find_sign(cell, numeral)


def unit_of(bytes cell not None):
    """Return a cell's unit, or None if it has no numeral."""
    cdef char room[LONGEST]
    cdef Text text = Text(cell, len(cell)), numeral = find_numeral(text)
    return room[:find_unit(text, numeral, room).size] if numeral.size else None


def parse_numbers(Strings strings not None, bytes notation not None):
    """Read each string as `parse_number` does, with NaN for one that holds no number."""
    cdef double[::1] numbers = np.empty(len(strings))
    cdef Py_ssize_t i
    for i in range(numbers.shape[0]):
        numbers[i] = parse_number(text_of(&strings.table, i), Text(notation, len(notation)))
    return np.asarray(numbers)


# Pieces. A word is split into those that have pretrained vectors.
#
# One method serves every kind of subword vocabulary: take the longest piece that fits, and repeat. That is
# WordPiece's own rule. For BPE and SentencePiece it may cut a rare word elsewhere than the model would, which
# does no harm, since the pieces go to a tagger that is trained on the same cuts.

@cython.final
cdef class PieceSplitter:
    """A splitter of words into pieces. Without `subwords`, only whole words match.

    With it, a piece that begins a word has a space before it in the vocabulary.
    `replacements` maps single characters to what the model's tokenizer makes of them: "É" may become "e",
    and a hyphen that always stands alone becomes " - ".
    """

    def __cinit__(self, Strings vocabulary not None, replacements, *, bint subwords):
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


# Phrases. A word list and a sentence are both written in one *joined* form: lower case, with a space only
# between two letters or digits of a script that puts spaces between words. So "St. Louis" matches the tokens
# "St", ".", "Louis", and a Chinese word matches its characters, but "Isa" does not match "is", "a".

PLACES = ("alone", "first", "inside", "last")
"""A token may stand in these places in a phrase. They are in the order of the bits below."""

cdef enum:
    ALONE = 1
    FIRST = 2
    INSIDE = 4
    LAST = 8


@cython.final
cdef class JoinedTokens:
    """Tokens in the joined form, with the place of each."""

    def __cinit__(self):
        self.text, self.starts, self.stops, self.spelling = Bytes(), Int64s(), Int64s(), Bytes()

    cdef void clear(self) noexcept nogil:
        self.text.size = self.starts.size = self.stops.size = 0
        self.needs_space = False

    cdef int add(self, Text token) except -1 nogil:
        cdef Spelling spelling
        cdef Py_ssize_t begin, position = 0, start = -1
        cdef uint32_t character
        cdef bint spaced, after_gap = True
        find_spelling(token, self.spelling, &spelling)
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
    """Return the distinct joined forms of some strings, without the empty one."""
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
    """An index of phrases in the joined form, with which `match_phrases` finds them in a sentence."""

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
    cdef Py_ssize_t first, last, start, T = tokens.starts.size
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
