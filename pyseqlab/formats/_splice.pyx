"""Write labels into the slots that a scanner found, and keep every other byte."""

from cpython.bytes cimport PyBytes_AS_STRING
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
