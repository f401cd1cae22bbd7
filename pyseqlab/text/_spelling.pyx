"""The forms of a word that features are cut from, in any script."""

from libc.stdint cimport int32_t

from pyseqlab.text._strings cimport Strings, id_of, text_of
from pyseqlab.text._utf8 cimport put_character, take_character

import numpy as np

cdef enum:
    FINAL_SIGMA = 0x3C2
    SIGMA = 0x3C3


cdef inline uint32_t lower_case(uint32_t character) noexcept nogil:
    """Lower a character. Both small sigmas become one, so that Greek in capitals meets its lower case."""
    if character < 0x80:
        return character + 32 if c"A" <= character <= c"Z" else character
    return SIGMA if character == FINAL_SIGMA else Py_UNICODE_TOLOWER(character)


cdef uint32_t shape_of(uint32_t character, uint32_t previous) noexcept nogil:
    """Return what stands for a character in a shape, given the character before it."""
    if character < 0x80:
        if c"a" <= character <= c"z":
            return c"x"
        if c"A" <= character <= c"Z":
            return c"X"
        return c"d" if c"0" <= character <= c"9" else character
    if Py_UNICODE_ISLOWER(character) or 0x300 <= character < 0x370:     # That range is the combining accents.
        return c"x"
    if Py_UNICODE_ISUPPER(character) or Py_UNICODE_ISTITLE(character):
        return c"X"
    if Py_UNICODE_ISDIGIT(character):
        return c"d"
    if Py_UNICODE_ISALPHA(character):
        # Japanese and Korean mix scripts as others mix cases.
        if is_kana(character):
            return c"h" if character < 0x30A0 else c"k"
        return c"c" if is_han(character) else c"a"
    if 0x590 <= character < 0x2000 and character >> 7 == previous >> 7:  # It is a vowel mark or a point.
        return c"a"
    if character >= 0x1F000 or 0x2600 <= character < 0x27C0 or character == 0x200D or character == 0xFE0F:
        return c"e"                                                     # It is part of an emoji.
    return character


cdef inline int kind_of(uint32_t symbol) noexcept nogil:
    if symbol == c"X":
        return CAPITAL
    if symbol == c"d":
        return DIGIT
    return LETTER if c"a" <= symbol <= c"z" and symbol != c"e" else OTHER


cdef struct AsciiForms:      # This is what one ASCII character becomes in each form of a word.
    char lower, squeezed, shape, kind


cdef AsciiForms ASCII_FORMS[128]
cdef uint32_t code
for code in range(128):
    ASCII_FORMS[code] = AsciiForms(
        lower_case(code), c"0" if c"0" <= code <= c"9" else lower_case(code), shape_of(code, 0),
        kind_of(shape_of(code, 0)),
    )


cdef int find_spelling(Text word, Bytes room, Spelling* spelling) except -1 nogil:
    """Fill `spelling` with forms that live in `room`."""
    find_spelling_in(word, room.reserve(ROOM_PER_BYTE * word.size), spelling)
    return 0


cdef inline bint find_ascii_spelling(Text word, char* room, Spelling* spelling) noexcept nogil:
    """Fill `spelling` without a branch for each character. Return false if the word is not ASCII."""
    cdef char* squeezed = room + 2 * word.size
    cdef char* shape = room + 4 * word.size
    cdef Py_ssize_t i, n_squeezed = 0, n_shape = 0
    cdef int kinds = 0, previous_small = 0, previous_symbol = -1
    cdef AsciiForms forms
    for i in range(word.size):
        if word.data[i] & 0x80:
            return False
        forms = ASCII_FORMS[<unsigned char>word.data[i]]
        room[i], squeezed[n_squeezed], shape[n_shape] = forms.lower, forms.squeezed, forms.shape
        n_squeezed += (forms.kind != OTHER) & (forms.squeezed != previous_small)
        n_shape += forms.shape != previous_symbol
        previous_small = previous_small if forms.kind == OTHER else forms.squeezed
        previous_symbol = forms.shape
        kinds |= forms.kind
    spelling[0] = Spelling(
        word, Text(room, word.size), Text(squeezed, n_squeezed), Text(shape, n_shape), word.size, True, kinds
    )
    return True


cdef void find_spelling_in(Text word, char* room, Spelling* spelling) noexcept nogil:
    """Fill `spelling` with forms that live in `room`, which has ROOM_PER_BYTE for each byte of the word."""
    if find_ascii_spelling(word, room, spelling):
        return
    cdef Py_ssize_t position = 0, length = 0
    cdef char* lower = room
    cdef char* squeezed = room + 2 * word.size
    cdef char* shape = room + 4 * word.size
    cdef uint32_t character, small, symbol, previous = 0, previous_small = 0, previous_symbol = 0
    cdef int kind, kinds = 0
    while position < word.size:
        character = take_character(word, &position)
        small = lower_case(character)
        symbol = shape_of(character, previous)
        kind = kind_of(symbol)
        lower = put_character(lower, small)
        if kind == DIGIT:
            small = c"0"
        if kind != OTHER and small != previous_small:
            squeezed = put_character(squeezed, small)
            previous_small = small
        if symbol != previous_symbol or not length:
            shape = put_character(shape, symbol)
        previous, previous_symbol = character, symbol
        kinds |= kind
        length += 1
    spelling.word = word
    spelling.lower = Text(room, lower - room)
    spelling.squeezed = Text(room + 2 * word.size, squeezed - room - 2 * word.size)
    spelling.shape = Text(room + 4 * word.size, shape - room - 4 * word.size)
    spelling.length, spelling.kinds, spelling.ascii = length, kinds, length == word.size


def lower_forms(Strings words not None):
    """Return the distinct lower-cased forms of some words, and the id of the form of each."""
    cdef Strings forms = Strings()
    cdef int32_t[::1] ids = np.empty(len(words), np.int32)
    cdef Bytes room = Bytes()
    cdef Spelling spelling
    cdef int32_t i
    for i in range(words.table.count):
        find_spelling(text_of(&words.table, i), room, &spelling)
        ids[i] = id_of(&forms.table, spelling.lower, True)
    return forms, np.asarray(ids)
