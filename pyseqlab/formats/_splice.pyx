"""Write labels into the slots that the scanner found, and keep every other byte."""

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_Resize
from cpython.bytes cimport PyBytes_AS_STRING
from libc.string cimport memcpy


cdef inline Py_ssize_t append(bytearray out, Py_ssize_t size, const char* text, Py_ssize_t length) except -1:
    """Add to the first `size` bytes of `out`, and give the new size."""
    if size + length > len(out) and PyByteArray_Resize(out, 2 * (size + length)) < 0:
        raise MemoryError
    memcpy(PyByteArray_AS_STRING(out) + size, text, length)
    return size + length


def splice(bytes data not None, const long long[::1] slots, list tags not None, dict spellings not None):
    """`data` with its slots filled. `spellings` gives each label a tuple of bytes, one for each slot."""
    cdef const char* text = data
    cdef bytearray out = bytearray(len(data) + 4 * slots.shape[0])
    cdef Py_ssize_t i = 0, size = 0, copied = 0
    for row in tags:
        for label in <list?>row:
            for piece in <tuple?>spellings[label]:
                if i + 1 >= slots.shape[0] or not copied <= slots[i] <= slots[i + 1] <= len(data):
                    raise ValueError("the labels do not fit the slots")
                size = append(out, size, text + copied, slots[i] - copied)
                size = append(out, size, PyBytes_AS_STRING(piece), len(<bytes?>piece))
                copied = slots[i + 1]
                i += 2
    if i != slots.shape[0]:
        raise ValueError("the labels do not fill the slots")
    size = append(out, size, text + copied, len(data) - copied)
    return PyByteArray_AS_STRING(out)[:size]
