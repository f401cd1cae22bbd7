"""The scanner, which splits a text into tokens and keeps their offsets. characters.py holds its rules.

A first pass writes, for each byte of the text, whether a token starts or ends before it. A second lists those
places. Neither branches on where the words of ASCII text end, which a processor could not predict.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from pyseqlab.text._spelling cimport Py_UNICODE_TOLOWER
from pyseqlab.text._strings cimport load
from pyseqlab.text._utf8 cimport PyUnicode_GET_LENGTH, continues, encode, put_character, take_character

import numpy as np

from pyseqlab import limits
from pyseqlab.text import characters

__all__ = ["Gap", "scan"]


cdef enum:
    # A character's class is a byte. Two neighbours are in one token if they share one of the run bits.
    IN_TOKEN = 1
    LETTER_RUN = 2
    DIGIT_RUN = 4
    RUN_BITS = 7
    ALONE = IN_TOKEN
    LETTER = IN_TOKEN | LETTER_RUN
    DIGIT = IN_TOKEN | DIGIT_RUN

    # The next three bits name a special case. ASCII has only the first and the last, which bit 3 tells apart.
    CASE_BITS = 7 << 3
    APOSTROPHE = 1 << 3
    MARK = 2 << 3
    JOINER = 3 << 3
    SYMBOL = 4 << 3
    FLAG_HALF = 5 << 3
    ENDS_LINE = 6 << 3

    HAS_LOWER_CASE = 64
    KNOWN = 128

    N_CHARACTERS = 0x110000


cdef dict CLASSES = {
    "space": 0,
    "line break": ENDS_LINE,
    "letter": LETTER,
    "digit": DIGIT,
    "alone": ALONE,
    "mark": ALONE | MARK,
    "joiner": ALONE | JOINER,
    "symbol": ALONE | SYMBOL,
    "flag half": ALONE | FLAG_HALF,
    "apostrophe": ALONE | APOSTROPHE,
}
cdef dict TABLES = {}  # Each CharacterTable is kept under the name of its rules.

cdef uint64_t ONES = 0x0101010101010101


@cython.final
cdef class CharacterTable:
    """The class of each character, found when it is first met, since all of them would take seconds."""

    def __cinit__(self, classify):
        self.classify, self.classes = classify, np.zeros(N_CHARACTERS, np.uint8)
        for character in range(128):
            self.learn(character)

    cdef int learn(self, uint32_t character) except -1 nogil:
        """Find and keep the class of a character. Threads that do so at once write the same byte."""
        cdef int found = KNOWN | (HAS_LOWER_CASE if Py_UNICODE_TOLOWER(character) != character else 0)
        with gil:
            found |= <int>CLASSES[self.classify(chr(character))]
            self.classes[character] = found
        return found


cdef inline int class_of(CharacterTable table, uint32_t character) except -1 nogil:
    character = min(character, <uint32_t>N_CHARACTERS - 1)  # Damaged UTF-8 can give a larger number.
    cdef int found = table.classes[character]
    return found if found else table.learn(character)


cdef inline uint64_t edges_between(uint64_t before, uint64_t after) noexcept nogil:
    """Compare the classes in each byte. Set bit 0 if a token starts between them, and bit 1 if one ends."""
    cdef uint64_t shared = before & after
    cdef uint64_t apart = ~(shared >> 1 | shared >> 2) & ONES
    return after & apart | (before & apart) << 1


cdef inline uint64_t ascii_lower(uint64_t eight) noexcept nogil:
    """Add 32 to each byte from A to Z. The two sums set a byte's top bit from A on, and after Z."""
    return eight | (eight + (0x80 - c"A") * ONES & ~(eight + (0x7F - c"Z") * ONES) & 0x80 * ONES) >> 2


cdef inline bint carries_on(int previous, int current) noexcept nogil:
    """Tell whether a special case puts a character in the token before it."""
    cdef int case = current & CASE_BITS
    if case == SYMBOL:
        return previous & (CASE_BITS | RUN_BITS) == ALONE | JOINER
    if case == FLAG_HALF:
        return previous & CASE_BITS == FLAG_HALF
    return (case == MARK or case == JOINER) and previous & IN_TOKEN


cdef inline Py_ssize_t write_edges(CharacterTable table, Text text, char* edges, char* lower) except -1 nogil:
    """Write the edges before each byte and after the last, and return the number of bytes.

    Unless `lower` is NULL, it gets the text in lower case with plain apostrophes, and the edges are its own.
    """
    cdef const uint8_t* classes = &table.classes[0]
    cdef Py_ssize_t position = 0, size = 0, ahead, i
    cdef uint32_t character
    cdef uint64_t eight, current, previous = 0
    while position < text.size:
        eight = load(text.data + position, 8) if position + 8 <= text.size else 0x80
        if not eight & 0x80 * ONES:     # Eight ASCII characters go together, unless one is an apostrophe.
            current = 0
            for i in range(8):
                current |= <uint64_t>classes[<uint8_t>text.data[position + i]] << 8 * i
            if not current & APOSTROPHE * ONES:
                if lower:
                    eight = ascii_lower(eight)
                    memcpy(lower + size, &eight, 8)
                eight = edges_between(current << 8 | previous, current)
                memcpy(edges + size, &eight, 8)
                position, size, previous = position + 8, size + 8, current >> 56
                continue

        character = take_character(text, &position)
        current = class_of(table, character)
        if current & CASE_BITS == APOSTROPHE:
            character, ahead = c"'", position
            if previous & RUN_BITS == LETTER and ahead < text.size:
                if class_of(table, take_character(text, &ahead)) & RUN_BITS == LETTER:
                    current = LETTER
        memset(edges + size, 0, 4)
        if current & CASE_BITS and carries_on(previous, current):
            # The token goes on as it was, and remembers only whether its last character is a joiner.
            previous = previous & RUN_BITS | (JOINER if current & CASE_BITS == JOINER else 0)
        else:
            edges[size], previous = edges_between(previous, current), current
        if lower:
            if current & HAS_LOWER_CASE:
                character = Py_UNICODE_TOLOWER(character)
            size = put_character(lower + size, character) - lower
        else:
            size = position
    edges[size] = edges_between(previous, 0)
    return size


cdef Py_ssize_t list_edges(const char* edges, Py_ssize_t size, int bit, int32_t* out) noexcept nogil:
    """List and count the places up to `size` that have this bit."""
    cdef Py_ssize_t count = 0, i
    for i in range(size + 1):
        out[count] = i
        count += edges[i] >> bit & 1
    return count


cdef inline int find_tokens(Scanner scanner, Text text, char* lower, Py_ssize_t most_bytes) except -1 nogil:
    cdef char* edges = scanner.edges.reserve(most_bytes + 8)
    cdef Py_ssize_t size = write_edges(scanner.table, text, edges, lower)
    scanner.text = Text(lower, size) if lower else text
    scanner.count = list_edges(edges, size, 0, scanner.starts.reserve(text.size + 1))
    list_edges(edges, size, 1, scanner.ends.reserve(text.size + 1))
    return 0


@cython.final
cdef class Scanner:
    """One thread's scanner. Callers check limits.MAX_TEXT_LENGTH, so that offsets fit an int32."""

    def __cinit__(self, rules):
        if rules not in TABLES:
            if rules not in characters.CHARACTER_CLASSES:
                raise ValueError(f"there are no rules named {rules!r} for splitting a text")
            TABLES[rules] = CharacterTable(characters.CHARACTER_CLASSES[rules])
        self.table = TABLES[rules]
        self.lower, self.edges, self.starts, self.ends = Bytes(), Bytes(), Int32s(), Int32s()

    cdef int split(self, Text text) except -1 nogil:
        return find_tokens(self, text, NULL, text.size)

    cdef int split_lower(self, Text text) except -1 nogil:
        cdef Py_ssize_t most_bytes = 2 * text.size  # Lower case can take more bytes.
        return find_tokens(self, text, self.lower.reserve(most_bytes + 8), most_bytes)

    cdef int locate(self, int32_t* starts, int32_t* ends, uint8_t* gaps) except -1 nogil:
        cdef Text text = self.text
        cdef Py_ssize_t i, start, end, position = 0, offset = 0
        cdef uint8_t gap = LINE_BREAK
        for i in range(self.count):
            start, end = self.starts.data[i], self.ends.data[i]
            while position < start:
                if class_of(self.table, take_character(text, &position)) & CASE_BITS == ENDS_LINE:
                    gap = LINE_BREAK
                gap, offset = max(gap, <uint8_t>SPACE), offset + 1
            starts[i], gaps[i] = offset, gap
            offset += count_characters(text, start, end)
            ends[i], position, gap = offset, end, NO_GAP
        return 0


cdef inline Py_ssize_t count_characters(Text text, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    cdef Py_ssize_t i, count = end - start
    for i in range(start, end):
        count -= continues(text.data[i])
    return count


def scan(text, *, rules="runs"):
    """Return the starts and ends of the tokens, each `text[start:end]`, and the `Gap` before each."""
    if not isinstance(text, str):
        raise TypeError(f"a text must be str, not {type(text).__name__}")
    limits.check_text_length(PyUnicode_GET_LENGTH(text))
    cdef Scanner scanner = Scanner(rules)
    cdef Bytes copy = Bytes()
    cdef Text utf8
    encode(text, copy, &utf8)
    with nogil:
        scanner.split(utf8)
    arrays = [np.empty(scanner.count, dtype) for dtype in (np.int32, np.int32, np.uint8)]
    cdef int32_t[::1] starts = arrays[0], ends = arrays[1]
    cdef uint8_t[::1] gaps = arrays[2]
    if scanner.count:
        with nogil:
            scanner.locate(&starts[0], &ends[0], &gaps[0])
    return tuple(arrays)
