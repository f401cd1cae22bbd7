"""Write labels back into their input, or as CoNLL-U, or in JSON.

Tagged raw text comes as the text, the tags of each sentence, and a row of `offsets` for each word. The words
of a token such as `zum` all have that token's offsets.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy

from pyseqlab._core._memory cimport Bytes
from pyseqlab.text._utf8 cimport PyUnicode_DATA, PyUnicode_KIND, PyUnicode_READ, put_character

import json

import numpy as np

to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode

cdef type ARRAY = np.ndarray


cdef class _Copy:
    """This builds an edited copy of some text, and adds `name` at the end of each header row."""

    cdef Bytes out
    cdef bytes text, name
    cdef list headers  # These are the ends of the headers still to come, in reverse order.
    cdef Py_ssize_t copied

    def __cinit__(self, bytes text not None, list headers not None, bytes name not None):
        self.out, self.text, self.name, self.headers = Bytes(), text, name, sorted(headers, reverse=True)

    cdef int replace(self, Py_ssize_t start, Py_ssize_t stop, bytes new) except -1:
        """Copy the text as far as `start`, and put `new` in place of what lies from there to `stop`."""
        while self.headers and self.headers[len(self.headers) - 1] <= start:
            end = self.headers.pop()
            self.replace(end, end, self.name)
        if not self.copied <= start <= stop <= len(self.text):
            raise ValueError("the slots do not fit the text")
        cdef Py_ssize_t kept = start - self.copied
        cdef char* out = self.out.extend(kept + len(new))
        memcpy(out, PyBytes_AS_STRING(self.text) + self.copied, kept)
        memcpy(out + kept, PyBytes_AS_STRING(new), len(new))
        self.copied = stop
        return 0


def splice(bytes data, const long long[::1] slots, list labels not None, spell, list headers, bytes name):
    """Fill the slots of `data` from the lists in `labels`, and insert `name` at each offset in `headers`.

    `spell` turns a label into a tuple of bytes, one for each slot that the label takes.
    """
    cdef _Copy copy = _Copy(data, headers, name)
    cdef Py_ssize_t i = 0
    cdef dict spellings = {}
    for row in labels:
        for label in <list?>row:
            cells = spellings.get(label)
            if cells is None:
                cells = spellings[label] = spell(label)
            for cell in <tuple?>cells:
                if i + 1 >= slots.shape[0]:
                    raise ValueError("the labels do not fit the slots")
                copy.replace(slots[i], slots[i + 1], <bytes?>cell)
                i += 2
    if i != slots.shape[0]:
        raise ValueError("the labels do not fill the slots")
    copy.replace(len(data), len(data), b"")
    return copy.out.data[:copy.out.size]


cdef int check_words(str text, list tags, const int32_t[:, ::1] offsets) except -1:
    cdef Py_ssize_t i
    if offsets.shape[1] != 2 or offsets.shape[0] != sum([len(<list?>row) for row in tags]):
        raise ValueError("the tags do not fit the offsets")
    for i in range(offsets.shape[0]):
        if not 0 <= offsets[i, 0] < offsets[i, 1] <= len(text):
            raise ValueError("the words do not fit the text")
    return 0


cdef inline Py_ssize_t token_stop(const int32_t* offsets, Py_ssize_t first, Py_ssize_t limit) noexcept:
    """Find the first word after `first` that belongs to another token, or else `limit`."""
    cdef Py_ssize_t stop = first + 1
    while stop < limit and offsets[2 * stop] == offsets[2 * first]:
        stop += 1
    return stop


def tag_text(str text not None, list tags not None, const int32_t[:, ::1] offsets not None, spell):
    """Encode `text` in UTF-8, with a tag after each word.

    `spell` turns a tuple of labels into bytes: the words of a token such as `zum` share its one tag. Words
    that touch are parted by a space. In a word such as `10 000`, the tag also goes before each space.
    """
    check_words(text, tags, offsets)
    cdef _Copy copy = _Copy(text.encode(), [], b"")
    cdef const unsigned char* data = <const unsigned char*>PyBytes_AS_STRING(copy.text)
    cdef Py_ssize_t i = 0, stop, start, end, character = 0, byte = 0, last_end = -1
    cdef dict spellings = {}
    cdef list flat = [label for row in tags for label in <list>row]
    cdef bytes tag
    cdef bint in_word, is_space
    while i < len(flat):
        start, end, stop = offsets[i, 0], offsets[i, 1], token_stop(&offsets[0, 0], i, len(flat))
        labels = flat[i] if stop == i + 1 else tuple(flat[i:stop])
        tag = spellings.get(labels)
        if tag is None:
            tag = spellings[labels] = spell((labels,) if stop == i + 1 else labels)
        if start == last_end:
            copy.replace(byte, byte, b" ")
        in_word = False
        while character < end:
            is_space = data[byte] == 32 or 9 <= data[byte] <= 13
            if in_word and is_space:
                copy.replace(byte, byte, tag)
            in_word = character >= start and not is_space
            character, byte = character + 1, byte + 1
            while data[byte] & 0xC0 == 0x80:
                byte += 1
        copy.replace(byte, byte, tag)
        i, last_end = stop, end
    copy.replace(len(copy.text), len(copy.text), b"")
    return copy.out.data[:copy.out.size]


cdef inline int put(Bytes out, const char* data, Py_ssize_t size) except -1:
    memcpy(out.extend(size), data, size)
    return 0


cdef inline int put_bytes(Bytes out, bytes data) except -1:
    return put(out, data, len(data))


cdef inline int put_number(Bytes out, size_t number) except -1:
    cdef Py_ssize_t i, size = 1
    cdef size_t rest = number
    while rest >= 10:
        rest, size = rest // 10, size + 1
    cdef char* digits = out.extend(size)
    for i in range(size - 1, -1, -1):
        digits[i], number = c"0" + number % 10, number // 10
    return 0


cdef inline bint is_surrogate(uint32_t character) noexcept:
    return character >> 11 == 0xD800 >> 11


cdef bint put_line(Bytes out, str text, Py_ssize_t start, Py_ssize_t end) except -1:
    """Write `text[start:end]` with single spaces between its words and none around. Say if that changed it.

    A byte-order mark counts as white space, and a lone surrogate becomes `?`.
    """
    cdef void* data = PyUnicode_DATA(text)
    cdef int kind = PyUnicode_KIND(text)
    cdef char* first = out.reserve(out.size + 4 * (end - start)) + out.size
    cdef char* cursor = first
    cdef Py_UCS4 character
    cdef bint waiting = False, changed = False
    cdef Py_ssize_t i
    for i in range(start, end):
        character = PyUnicode_READ(kind, data, i)
        if character.isspace() or character == 0xFEFF:
            changed |= waiting or character != 32 or cursor == first
            waiting = cursor > first
            continue
        if waiting:
            cursor, waiting = put_character(cursor, 32), False
        cursor = put_character(cursor, <uint32_t>c"?" if is_surrogate(character) else <uint32_t>character)
    out.size += cursor - first
    return changed or waiting


@cython.boundscheck(True)
def conllu_rows(
    str text not None, list words not None, list tags not None, list lemmas,
    const int32_t[:, ::1] offsets not None, *, Py_ssize_t first_id, str before not None, cells_of, misc_of,
):
    """Write tagged text as CoNLL-U, in UTF-8. The white space `before` precedes the text's own.

    `cells_of(tag)` gives the cells between LEMMA and MISC, with their tabs. `misc_of(before, form, after)`
    gives MISC, where `form` is empty unless its white space has been changed.
    """
    check_words(text, tags, offsets)
    cdef Bytes out = Bytes()
    cdef Py_ssize_t s, t, first = 0, i, stop, limit, end, next_start, n_words = offsets.shape[0]
    cdef list row
    cdef bytes misc
    cdef bint is_changed
    before += text[:offsets[0, 0]] if n_words else ""
    for s, row in enumerate(tags):
        i, limit = first, first + len(row)
        put_bytes(out, b"# sent_id = ")
        put_number(out, first_id + s)
        put_bytes(out, b"\n# text = ")
        put_line(out, text, offsets[first, 0], offsets[limit - 1, 1])
        out.append(c"\n")
        while i < limit:
            stop, end = token_stop(&offsets[0, 0], i, limit), offsets[i, 1]
            put_number(out, i - first + 1)
            if stop > i + 1:
                out.append(c"-")
                put_number(out, stop - first)
            out.append(c"\t")
            is_changed = put_line(out, text, offsets[i, 0], end)
            next_start = offsets[stop, 0] if stop < n_words else len(text)
            if not (is_changed or before) and next_start == end + 1 and text[end] == " ":
                misc = b"_"
            else:
                misc = misc_of(before, text[offsets[i, 0]:end] if is_changed else "", text[end:next_start])
                before = ""
            if stop > i + 1:
                put_bytes(out, b"\t_" * 7 + b"\t" + misc + b"\n")
                misc = b"_"
            for t in range(i - first, stop - first):
                if stop > i + 1:
                    put_number(out, t + 1)
                    out.append(c"\t")
                    put_line(out, words[s][t], 0, len(words[s][t]))
                out.append(c"\t")
                lemma = <str?>lemmas[s][t] if lemmas else "_"
                put_line(out, lemma, 0, len(lemma))
                put_bytes(out, cells_of(row[t]))
                put_bytes(out, misc)
                out.append(c"\n")
            i = stop
        out.append(c"\n")
        first = limit
    return out.data[:out.size]


def json_lines(objects):
    """Write each object as a line of JSON, as `to_json` would, in UTF-8. An array of offsets counts as lists.

    A lone surrogate from JSON input goes out as the escape that it came in as.
    """
    cdef Bytes out = Bytes()
    for each in objects:
        put_json(out, each, 0)
        out.append(c"\n")
    return out.data[:out.size]


cdef int put_json(Bytes out, value, int depth) except -1:
    """Write the usual values here, which takes a quarter of the time, and leave the rest to `to_json`."""
    cdef Py_ssize_t size = out.size + 1
    if type(value) is str:
        return put_string(out, value)
    if type(value) is int and 0 <= value < 1 << 30:
        return put_number(out, value)
    if type(value) is float and value - value == 0:
        return put_bytes(out, repr(value).encode())
    if type(value) is ARRAY:
        return put_offsets(out, value)
    if type(value) is list and depth < 4:
        out.append(c"[")
        for item in <list>value:
            put_comma(out, out.size > size)
            if type(item) is str:
                put_string(out, item)
            else:
                put_json(out, item, depth + 1)
        return out.append(c"]")
    if type(value) is dict and depth < 4 and all([type(key) is str for key in <dict>value]):
        out.append(c"{")
        for key, item in (<dict>value).items():
            put_comma(out, out.size > size)
            put_json(out, key, depth + 1)
            put(out, ": ", 2)
            put_json(out, item, depth + 1)
        return out.append(c"}")
    return put_bytes(out, to_json(value).encode(errors="backslashreplace"))


cdef inline int put_comma(Bytes out, bint is_needed) except -1:
    put(out, ", ", 2)
    out.size -= 2 * (not is_needed)
    return 0


cdef inline int put_string(Bytes out, str string) except -1:
    cdef void* data = PyUnicode_DATA(string)
    cdef int kind = PyUnicode_KIND(string)
    cdef char* cursor = put_character(out.reserve(out.size + 4 * len(string) + 2) + out.size, c'"')
    cdef uint32_t character
    cdef Py_ssize_t i
    for i in range(len(string)):
        character = PyUnicode_READ(kind, data, i)
        if character < 32 or is_surrogate(character):
            return put_bytes(out, to_json(string).encode(errors="backslashreplace"))
        if character == c'"' or character == c"\\":
            cursor = put_character(cursor, c"\\")
        cursor = put_character(cursor, character)
    out.size = put_character(cursor, c'"') - out.data
    return 0


@cython.boundscheck(True)
cdef int put_offsets(Bytes out, const int32_t[:, ::1] offsets) except -1:
    cdef Py_ssize_t i
    out.append(c"[")
    for i in range(offsets.shape[0]):
        put_comma(out, i > 0)
        out.append(c"[")
        put_number(out, offsets[i, 0])
        put(out, ", ", 2)
        put_number(out, offsets[i, 1])
        out.append(c"]")
    return out.append(c"]")
