"""The forms of a word that features are cut from, in any script."""

cimport cython
from libc.stdint cimport int32_t

from pyseqlab.text._strings cimport Strings, id_of, text_of
from pyseqlab.text._utf8 cimport put_character, take_character

import numpy as np

cdef enum:
    FINAL_SIGMA = 0x3C2
    SIGMA = 0x3C3


cdef inline uint32_t lower_case(uint32_t character) noexcept nogil:
    """Both small sigmas fold to one, so that a Greek word in capitals meets its lower case."""
    if character < 0x80:
        return character + 32 if c"A" <= character <= c"Z" else character
    return SIGMA if character == FINAL_SIGMA else Py_UNICODE_TOLOWER(character)


cdef inline uint32_t symbol(uint32_t character, uint32_t previous) noexcept nogil:
    """What stands for a character in a shape, given the character before it."""
    if character < 0x80:
        if c"a" <= character <= c"z":
            return c"x"
        if c"A" <= character <= c"Z":
            return c"X"
        return c"d" if c"0" <= character <= c"9" else character
    if Py_UNICODE_ISLOWER(character) or 0x300 <= character < 0x370:     # or a combining accent
        return c"x"
    if Py_UNICODE_ISUPPER(character) or Py_UNICODE_ISTITLE(character):
        return c"X"
    if Py_UNICODE_ISDIGIT(character):
        return c"d"
    if Py_UNICODE_ISALPHA(character):
        # Japanese and Korean mix scripts as others mix cases.
        if 0x3040 <= character < 0x3100:
            return c"h" if character < 0x30A0 else c"k"
        return c"c" if 0x3400 <= character < 0xA000 or character >= 0x20000 else c"a"
    if 0x590 <= character < 0x2000 and character >> 7 == previous >> 7:  # a vowel sign or a point
        return c"a"
    if character >= 0x1F000 or 0x2600 <= character < 0x27C0 or character == 0x200D or character == 0xFE0F:
        return c"e"                                                     # part of an emoji
    return character


cdef inline int kind_of(uint32_t sign) noexcept nogil:
    if sign == c"X":
        return CAPITAL
    if sign == c"d":
        return DIGIT
    return LETTER if c"a" <= sign <= c"z" and sign != c"e" else OTHER


@cython.final
cdef class SpellingScratch:
    """The memory behind a Spelling."""

    def __cinit__(self):
        self.room = Bytes()


cdef struct Signs:      # of one ASCII character
    char lower, squeezed, shape, kind


cdef Signs ASCII_SIGNS[128]
cdef uint32_t code
for code in range(128):
    ASCII_SIGNS[code] = Signs(
        lower_case(code), c"0" if c"0" <= code <= c"9" else lower_case(code), symbol(code, 0),
        kind_of(symbol(code, 0)),
    )


cdef int spell(Text word, SpellingScratch scratch, Spelling* spelling) except -1 nogil:
    """Fill `spelling` with forms that live in `scratch`."""
    spell_into(word, scratch.room.reserve(ROOM_PER_BYTE * word.size), spelling)
    return 0


cdef inline bint spell_ascii(Text word, char* room, Spelling* spelling) noexcept nogil:
    """The same forms without a branch for each character. The result is false if the word is not ASCII."""
    cdef char* squeezed = room + 2 * word.size
    cdef char* shape = room + 4 * word.size
    cdef Py_ssize_t i, n_squeezed = 0, n_shape = 0
    cdef int kinds = 0, previous_small = 0, previous_sign = -1
    cdef Signs signs
    for i in range(word.size):
        if word.data[i] & 0x80:
            return False
        signs = ASCII_SIGNS[<unsigned char>word.data[i]]
        room[i], squeezed[n_squeezed], shape[n_shape] = signs.lower, signs.squeezed, signs.shape
        n_squeezed += (signs.kind != OTHER) & (signs.squeezed != previous_small)
        n_shape += signs.shape != previous_sign
        previous_small = previous_small if signs.kind == OTHER else signs.squeezed
        previous_sign = signs.shape
        kinds |= signs.kind
    spelling[0] = Spelling(
        word, Text(room, word.size), Text(squeezed, n_squeezed), Text(shape, n_shape), word.size, True, kinds
    )
    return True


cdef void spell_into(Text word, char* room, Spelling* spelling) noexcept nogil:
    """Fill `spelling` with forms that live in `room`, which has ROOM_PER_BYTE for each byte of the word."""
    if spell_ascii(word, room, spelling):
        return
    cdef Py_ssize_t position = 0, length = 0
    cdef char* lower = room
    cdef char* squeezed = room + 2 * word.size
    cdef char* shape = room + 4 * word.size
    cdef uint32_t character, small, sign, previous = 0, previous_small = 0, previous_sign = 0
    cdef int kind, kinds = 0
    while position < word.size:
        character = take_character(word, &position)
        small = lower_case(character)
        sign = symbol(character, previous)
        kind = kind_of(sign)
        lower = put_character(lower, small)
        if kind == DIGIT:
            small = c"0"
        if kind != OTHER and small != previous_small:
            squeezed = put_character(squeezed, small)
            previous_small = small
        if sign != previous_sign or not length:
            shape = put_character(shape, sign)
        previous, previous_sign = character, sign
        kinds |= kind
        length += 1
    spelling.word = word
    spelling.lower = Text(room, lower - room)
    spelling.squeezed = Text(room + 2 * word.size, squeezed - room - 2 * word.size)
    spelling.shape = Text(room + 4 * word.size, shape - room - 4 * word.size)
    spelling.length, spelling.kinds, spelling.ascii = length, kinds, length == word.size


def lower_forms(Strings words not None):
    """The distinct lower-cased forms of some words, and the id of each word's form."""
    cdef Strings forms = Strings()
    cdef int32_t[::1] ids = np.empty(len(words), np.int32)
    cdef SpellingScratch scratch = SpellingScratch()
    cdef Spelling spelling
    cdef int32_t i
    for i in range(words.table.count):
        spell(text_of(&words.table, i), scratch, &spelling)
        ids[i] = id_of(&forms.table, spelling.lower, True)
    return forms, np.asarray(ids)
