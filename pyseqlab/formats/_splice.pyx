"""Write labels into the slots that a scanner found, or after a text's words, and keep every other byte."""

from cpython.bytes cimport PyBytes_AS_STRING
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.string cimport memcpy

from pyseqlab._core._memory cimport Bytes


cdef class _Copy:
    """A copy of some text in the making, with `name` put at the end of each header."""

    cdef Bytes out
    cdef bytes text, name
    cdef list headers  # Those still to come, the next one last.
    cdef Py_ssize_t copied

    def __cinit__(self, bytes text not None, list headers not None, bytes name not None):
        self.out, self.text, self.name, self.headers = Bytes(), text, name, sorted(headers, reverse=True)

    cdef int replace(self, Py_ssize_t start, Py_ssize_t stop, bytes piece) except -1:
        """Copy the text as far as `start`, and put `piece` in place of what lies from there to `stop`."""
        while self.headers and self.headers[len(self.headers) - 1] <= start:
            end = self.headers.pop()
            self.replace(end, end, self.name)
        if not self.copied <= start <= stop <= len(self.text):
            raise ValueError("the slots do not fit the text")
        cdef Py_ssize_t kept = start - self.copied
        cdef char* out = self.out.extend(kept + len(piece))
        memcpy(out, PyBytes_AS_STRING(self.text) + self.copied, kept)
        memcpy(out + kept, PyBytes_AS_STRING(piece), len(piece))
        self.copied = stop
        return 0


def splice(bytes data, const long long[::1] slots, list labels not None, spell, list headers, bytes name):
    """`data` with its slots filled from `labels`, a list of lists, and `name` at each offset in `headers`.

    `spell` turns a label into a tuple of bytes, one for each slot that the label takes.
    """
    cdef _Copy copy = _Copy(data, headers, name)
    cdef Py_ssize_t i = 0
    cdef dict spellings = {}
    for row in labels:
        for label in <list?>row:
            pieces = spellings.get(label)
            if pieces is None:
                pieces = spellings[label] = spell(label)
            for piece in <tuple?>pieces:
                if i + 1 >= slots.shape[0]:
                    raise ValueError("the labels do not fit the slots")
                copy.replace(slots[i], slots[i + 1], <bytes?>piece)
                i += 2
    if i != slots.shape[0]:
        raise ValueError("the labels do not fill the slots")
    copy.replace(len(data), len(data), b"")
    return copy.out.data[:copy.out.size]


def tag_text(str text not None, list sentences not None, spell):
    """`text` in UTF-8, with a tag after each word. `sentences` are lists of (start, end, label, ...).

    `spell` turns a tuple of labels into bytes: the words of a token such as `zum` share its one tag. Words
    that touch are parted by a space, and each piece of a word that holds white space gets the tag.
    """
    cdef _Copy copy = _Copy(text.encode(), [], b"")
    cdef const unsigned char* data = <const unsigned char*>PyBytes_AS_STRING(copy.text)
    cdef Py_ssize_t i, stop, start, end, character = 0, byte = 0, last_end = -1
    cdef dict spellings = {}
    cdef list words
    cdef bytes tag
    cdef bint in_word, is_space
    for words in sentences:
        i = 0
        while i < len(words):
            start, end, stop = field(words, i, 0), field(words, i, 1), i + 1
            if not character <= start < end <= len(text):
                raise ValueError("the words do not fit the text")
            while stop < len(words) and field(words, stop, 0) == start:
                stop += 1
            labels = field(words, i, 2) if stop == i + 1 else tuple([word[2] for word in words[i:stop]])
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


cdef inline object field(list words, Py_ssize_t i, Py_ssize_t index):
    word = words[i]
    if not isinstance(word, tuple) or PyTuple_GET_SIZE(word) < 3:
        raise TypeError("a word is a tuple of its start, its end and its label")
    return <object>PyTuple_GET_ITEM(word, index)
