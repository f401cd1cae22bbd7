"""Write labels into the slots that the scanner found, and keep every other byte."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcpy


def splice(bytes data, const long long[::1] slots, list tags, dict spellings):
    """`data` with its slots filled. `spellings` gives each label a tuple of bytes, one for each slot."""
    cdef list pieces = []
    cdef bytes piece
    for row in tags:
        for label in <list?>row:
            for piece in <tuple?>spellings[label]:
                pieces.append(<bytes?>piece)
    if 2 * len(pieces) != slots.shape[0]:
        raise ValueError(f"there are {len(pieces)} labels for {slots.shape[0] // 2} places")
    cdef Py_ssize_t i, size = len(data), copied = 0
    for i in range(len(pieces)):
        if not copied <= slots[2 * i] <= slots[2 * i + 1] <= len(data):
            raise ValueError("the slots are out of order")
        copied = slots[2 * i + 1]
        size += len(<bytes>pieces[i]) - (copied - slots[2 * i])

    cdef bytes result = PyBytes_FromStringAndSize(NULL, size)
    cdef char* out = PyBytes_AS_STRING(result)
    cdef const char* text = data
    copied = 0
    for i in range(len(pieces)):
        piece = <bytes>pieces[i]
        memcpy(out, text + copied, slots[2 * i] - copied)
        out += slots[2 * i] - copied
        memcpy(out, PyBytes_AS_STRING(piece), len(piece))
        out += len(piece)
        copied = slots[2 * i + 1]
    memcpy(out, text + copied, len(data) - copied)
    return result
