"""Whole texts: read under the GIL, and split into lower-cased words without it."""

cimport cython
from cpython.unicode cimport PyUnicode_Check
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from pyseqlab._core._simd cimport lowest_bit
from pyseqlab.text._spelling cimport Py_UNICODE_TOLOWER
from pyseqlab.text._strings cimport load
from pyseqlab.text._utf8 cimport (
    PyUnicode_GET_LENGTH,
    PyUnicode_KIND,
    encode,
    put_character,
    take_character,
)

from unicodedata import category, normalize

from pyseqlab import limits


cdef extern from "Python.h" nogil:
    bint Py_UNICODE_ISSPACE(uint32_t character)
    bint Py_UNICODE_ISALNUM(uint32_t character)


cdef Py_ssize_t MAX_TEXT_LENGTH = limits.MAX_TEXT_LENGTH


@cython.final
cdef class TextBatch(Batch):
    """Texts in NFC. Each counts as a sentence of one token."""

    def __cinit__(self):
        self.texts, self.ends, self.utf8 = Bytes(), Int64s(), Bytes()
        self.ends.append(0)

    cdef int clear(self, Py_ssize_t first) except -1:
        self.texts.size, self.ends.size = 0, 1
        return Batch.clear(self, first)

    cdef int add_sentence(self, string) except -1:
        cdef Text text
        if not PyUnicode_Check(string):
            raise TypeError(f"{self.where()} is {type(string).__name__}, but a classifier reads str")
        if PyUnicode_GET_LENGTH(string) > MAX_TEXT_LENGTH:
            raise ValueError(
                f"{self.where()} has {len(string):,} characters, and the limit is {MAX_TEXT_LENGTH:,}; "
                "split it"
            )
        if PyUnicode_KIND(string) > 1:  # Latin-1 is always in NFC.
            string = normalize("NFC", string)
            if "Σ" in string or "İ" in string:  # The only two that `split` cannot lower on their own.
                string = str.lower(string)
        encode(string, self.utf8, &text)
        memcpy(self.texts.extend(text.size), text.data, text.size)
        self.ends.append(self.texts.size)
        self.n_tokens += 1
        return self.end_sentence()

    cdef str where(self):
        return f"text {self.first + self.n_sentences}"


cdef enum:
    # A character's role has bit 0 if it is part of a word, and bit 1 if the word can go on through it.
    SPACE = 0
    ALONE = 1
    LETTER = 3
    APOSTROPHE = 4      # a letter between letters, and otherwise alone
    TABULATED = 0x2100  # the characters in ROLES


cdef inline bint lacks_spaces(uint32_t character) noexcept nogil:
    """Whether its script writes no spaces between words or, as Korean, none before their endings."""
    return (
        0xE00 <= character < 0x10A0         # Thai, Lao, Tibetan, Myanmar
        or 0x1780 <= character < 0x1800     # Khmer
        or 0x2E80 <= character < 0xA4D0     # Chinese, Japanese, Yi
        or 0xA980 <= character < 0xD7B0     # Javanese, Cham, Tai Viet, Korean
        or 0xF900 <= character < 0xFB00 or 0xFF66 <= character < 0xFFE0 or character >= 0x20000
    )


cdef inline uint8_t plain_role(uint32_t character) noexcept nogil:
    if lacks_spaces(character):
        return SPACE if Py_UNICODE_ISSPACE(character) else ALONE
    return LETTER if Py_UNICODE_ISALNUM(character) else SPACE if Py_UNICODE_ISSPACE(character) else ALONE


cdef uint8_t ROLES[2][TABULATED]    # by `spaces_only`, then by character
cdef uint64_t ONES = 0x0101010101010101
cdef uint64_t GATHER = 0x0102040810204080   # times a bit in each byte, it has all eight in its top byte


cdef int tabulate() except -1:
    cdef uint32_t character
    for character in range(<uint32_t>TABULATED):
        ROLES[False][character] = plain_role(character)
        ROLES[True][character] = SPACE if Py_UNICODE_ISSPACE(character) else LETTER
        # Accents, vowel signs and joiners belong to their word, though they are no letters.
        if ROLES[False][character] == ALONE and not lacks_spaces(character):
            if category(chr(character))[0] == "M" or character in (0x200C, 0x200D):
                ROLES[False][character] = LETTER
    ROLES[False][ord("'")] = ROLES[False][ord("’")] = APOSTROPHE
    return 0


tabulate()


cdef inline uint8_t role_of(uint32_t character, bint spaces_only) noexcept nogil:
    if character < TABULATED:
        return ROLES[spaces_only][character]
    if spaces_only:
        return SPACE if Py_UNICODE_ISSPACE(character) else LETTER
    return plain_role(character)


cdef inline bint letter_at(Text text, Py_ssize_t position) noexcept nogil:
    return position < text.size and role_of(take_character(text, &position), False) == LETTER


cdef inline uint64_t edges_of(uint64_t before, uint64_t after) noexcept nogil:
    """For the two roles in each byte: bit 0 if a word starts between them, and bit 1 if one ends there."""
    cdef uint64_t apart = ~(before & after) >> 1 & ONES
    return after & apart | (before & apart) << 1


cdef Py_ssize_t lower_and_mark(Text text, bint spaces_only, char* lower, uint8_t* edges) noexcept nogil:
    """Write the text in lower case, and the edges before each byte and after the last. Returns its size."""
    cdef const uint8_t* table = ROLES[spaces_only]
    cdef Py_ssize_t position = 0, size = 0, i
    cdef uint32_t character
    cdef uint64_t eight, roles, previous = SPACE
    while position < text.size:
        eight = load(text.data + position, 8) if position + 8 <= text.size else 0x80
        if not eight & 0x80 * ONES:     # Eight ASCII characters go together, unless one is an apostrophe.
            roles = 0
            for i in range(8):
                roles |= <uint64_t>table[<uint8_t>text.data[position + i]] << 8 * i
            if not roles & APOSTROPHE * ONES:
                eight |= (eight + (0x80 - c"A") * ONES & ~(eight + (0x7F - c"Z") * ONES) & 0x80 * ONES) >> 2
                memcpy(lower + size, &eight, 8)
                eight = edges_of(roles << 8 | previous, roles)
                memcpy(edges + size, &eight, 8)
                position, size, previous = position + 8, size + 8, roles >> 56
                continue
        character = take_character(text, &position)
        roles = role_of(character, spaces_only)
        if roles == APOSTROPHE:
            character, roles = c"'", LETTER if previous == LETTER and letter_at(text, position) else ALONE
        memset(edges + size, 0, 4)
        edges[size], previous = edges_of(previous, roles), roles
        if not lacks_spaces(character):     # Those scripts lack capitals too.
            character = Py_UNICODE_TOLOWER(character)
        size = put_character(lower + size, character) - lower
    memset(edges + size, 0, 64)
    edges[size] = edges_of(previous, SPACE)
    return size


cdef Py_ssize_t list_edges(const uint8_t* edges, Py_ssize_t size, int bit, int32_t* out) noexcept nogil:
    """List and count the places up to `size` that have this bit. Masks of 64 spare a branch for each."""
    cdef Py_ssize_t first = 0, count = 0, i
    cdef uint64_t marked
    while first <= size:
        marked = 0
        for i in range(8):
            marked |= (load(<char*>edges + first + 8 * i, 8) >> bit & ONES) * GATHER >> 56 << 8 * i
        while marked:
            out[count] = first + lowest_bit(marked)
            count, marked = count + 1, marked & marked - 1
        first += 64
    return count


@cython.final
cdef class SplitScratch:
    """The memory behind Words."""

    def __cinit__(self):
        self.lower, self.edges, self.starts, self.ends = Bytes(), Bytes(), Int32s(), Int32s()


cdef int split(Text text, bint spaces_only, SplitScratch scratch, Words* words) except -1 nogil:
    """Fill `words` with what lives in `scratch`. With `spaces_only` they are those of `text.lower().split()`.

    Otherwise a word is a run of letters and digits, or any other character on its own.
    """
    cdef Py_ssize_t size = 2 * text.size    # Lower case can take more bytes.
    words.starts, words.ends = scratch.starts.reserve(text.size), scratch.ends.reserve(text.size)
    words.lower = scratch.lower.reserve(size)
    cdef uint8_t* edges = <uint8_t*>scratch.edges.reserve(size + 64)
    size = lower_and_mark(text, spaces_only, words.lower, edges)
    words.count = list_edges(edges, size, 0, words.starts)
    list_edges(edges, size, 1, words.ends)
    return 0
