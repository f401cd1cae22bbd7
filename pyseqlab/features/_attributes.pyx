"""The value of each attribute of a word: a form of its spelling, its class in a lexicon, or a code."""

from libc.math cimport isnan
from libc.string cimport memcpy

from pyseqlab._core._simd cimport prefetch
from pyseqlab.features._numerals cimport parse_number
from pyseqlab.text._spelling cimport prefix, suffix
from pyseqlab.text._strings cimport find, first_slot, make_key, may_hold, text_of

cdef enum:
    LONGEST_ENDING = 4
    SHORTEST_STEM = 2
    LONGEST_PIECE = 12

cdef const char* KIND_NAMES = "____X____x__Xx____d_X_d__xd_Xxd____.X__._x_.Xx_.__d.X_d._xd.Xxd."
cdef const char* NUMERALS = "00010203040506070809101112"


cdef Text numeral(Py_ssize_t number) noexcept nogil:
    """A number as text, capped at 12."""
    number = min(number, 12)
    return Text(NUMERALS + 2 * number + (number < 10), 1 + (number >= 10))


cdef Text bin_of(const Attribute* attribute, Text cell) noexcept nogil:
    """The bin that a cell's number falls in, counted from 0. Empty if the cell is not a numeral."""
    cdef double number = parse_number(cell)
    cdef Py_ssize_t i, finest = 0
    if isnan(number):
        return Text("", 0)
    for i in range(attribute.n_edges):
        finest += number > attribute.edges[i]
    return text_of(attribute.classes, finest * attribute.n_bins // (attribute.n_edges + 1))


cdef inline int32_t entry_of(const Attribute* attribute, Text word) noexcept nogil:
    cdef Key key = make_key(word)
    cdef int32_t number = find(attribute.words, key) if may_hold(attribute.words, key) else -1
    return attribute.entries[number] if number >= 0 else -1


cdef inline Text class_name(const Attribute* attribute, int32_t entry) noexcept nogil:
    return text_of(attribute.classes, entry) if entry >= 0 else Text("", 0)


cdef inline Text cut(Text text, Py_ssize_t length, bint ascii) noexcept nogil:
    """The first `length` characters, or the last if it is negative."""
    if not ascii:
        return prefix(text, length) if length > 0 else suffix(text, -length)
    cdef Py_ssize_t size = min(text.size, length if length > 0 else -length)
    return Text(text.data + (0 if length > 0 else text.size - size), size)


cdef Text look_up(const Attribute* attribute, const Spelling* spelling) noexcept nogil:
    """The class of a word, or failing that of its squeezed form. Empty where the lexicon has neither."""
    cdef int32_t entry = entry_of(attribute, spelling.lower)
    if entry < 0 and 0 < spelling.squeezed.size != spelling.lower.size:
        entry = entry_of(attribute, spelling.squeezed)
    return class_name(attribute, entry)


cdef Text look_up_cased(const Attribute* attribute, const Spelling* spelling) noexcept nogil:
    """As `look_up`, but the word as it is written comes first."""
    cdef int32_t entry = entry_of(attribute, spelling.word)
    return class_name(attribute, entry) if entry >= 0 else look_up(attribute, spelling)


cdef inline Text code_of(const Attribute* attribute, int32_t piece) noexcept nogil:
    if piece < 0:
        return Text("", 0)
    return class_name(attribute, attribute.entries[piece * attribute.n_codes + attribute.code])


cdef int32_t longest_known(
    const Attribute* attribute, const Spelling* spelling, int side, Py_ssize_t most, Py_ssize_t least,
    Text* piece,
) noexcept nogil:
    """The entry of the longest known word, within these lengths, that begins (side 1) or ends (-1) this."""
    cdef Py_ssize_t length
    cdef int32_t entry
    for length in range(most, least - 1, -1):
        piece[0] = cut(spelling.lower, side * length, spelling.ascii)
        entry = entry_of(attribute, piece[0])
        if entry >= 0:
            return entry
    return -1


cdef Text stem_and_ending(const Attribute* attribute, const Spelling* spelling, char* room) noexcept nogil:
    """The class of the longest known word that this one extends a little, then what it adds."""
    cdef Text stem
    cdef Py_ssize_t least = max(spelling.length - LONGEST_ENDING, <Py_ssize_t>SHORTEST_STEM)
    cdef int32_t entry = longest_known(attribute, spelling, 1, spelling.length - 1, least, &stem)
    cdef Text name = class_name(attribute, entry)
    if entry < 0:
        return name
    cdef Py_ssize_t ending = spelling.lower.size - stem.size
    memcpy(room, name.data, name.size)
    room[name.size] = c"+"
    memcpy(room + name.size + 1, stem.data + stem.size, ending)
    return Text(room, name.size + 1 + ending)


cdef Text known_end(const Attribute* attribute, const Spelling* spelling, int side) noexcept nogil:
    """The class of the longest known word at one end of this one, as in a compound."""
    cdef Text piece
    cdef Py_ssize_t most = min(spelling.length - 1, <Py_ssize_t>LONGEST_PIECE)
    # Scripts with larger characters have shorter words.
    cdef Py_ssize_t least = 4 if spelling.lower.size < 2 * spelling.length else 2
    return class_name(attribute, longest_known(attribute, spelling, side, most, least, &piece))


cdef inline Text whole_value(
    const Attribute* attribute, const Spelling* spelling, const Pieces* pieces, char* room
) noexcept nogil:
    if attribute.form == LOWER:
        return spelling.lower
    elif attribute.form == WORD:
        return spelling.word
    elif attribute.form == SQUEEZED:
        return spelling.squeezed
    elif attribute.form == SHAPE:
        return spelling.shape
    elif attribute.form == KINDS:
        return Text(KIND_NAMES + 4 * spelling.kinds, 4)
    elif attribute.form == LENGTH:
        return numeral(spelling.length)
    elif attribute.form == LOOKUP:
        return look_up(attribute, spelling)
    elif attribute.form == STEM:
        return stem_and_ending(attribute, spelling, room)
    elif attribute.form == ROOT:
        return known_end(attribute, spelling, 1)
    elif attribute.form == HEAD:
        return known_end(attribute, spelling, -1)
    elif attribute.form == CLUSTER:
        return look_up_cased(attribute, spelling)
    elif attribute.form == FIRST_CODE:
        return code_of(attribute, pieces[<int>attribute.letter_case].first)
    elif attribute.form == LAST_CODE:
        return code_of(attribute, pieces[<int>attribute.letter_case].last)
    elif attribute.form == N_PIECES:
        return numeral(pieces[<int>attribute.letter_case].count)
    return Text("", 0)


cdef void make_keys(
    const Attribute* attributes, Py_ssize_t count, const Spelling* spelling, const Pieces* pieces, char* room,
    Key* keys,
) noexcept nogil:
    """Hash each attribute's value and prefetch its slot.

    `pieces` has the word's pieces in each Case. `room` must be large enough for a class name and the word.
    """
    cdef const Attribute* attribute
    cdef Text value
    cdef Py_ssize_t i
    for i in range(count):
        attribute = attributes + i
        value = whole_value(attribute, spelling, pieces, room)
        if attribute.cut:
            value = cut(value, attribute.cut, spelling.ascii and attribute.form != CLUSTER)
        keys[i] = make_key(value)
        prefetch(first_slot(attribute.values, keys[i]))
