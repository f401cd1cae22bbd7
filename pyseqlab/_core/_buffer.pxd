"""A growable run of bytes. It starts zeroed, as a field of an extension type, and its owner frees `data`."""

from libc.stdlib cimport realloc


cdef struct Buffer:
    char* data
    Py_ssize_t size
    Py_ssize_t capacity


cdef inline char* reserve(Buffer* buffer, Py_ssize_t size) except NULL nogil:
    """Make room for `size` bytes in all, keeping the contents, and return their start."""
    cdef char* data
    if size >= buffer.capacity:
        size = max(size + 64, 2 * buffer.capacity)
        data = <char*>realloc(buffer.data, size)
        if data == NULL:
            with gil:
                raise MemoryError
        buffer.data = data
        buffer.capacity = size
    return buffer.data


cdef inline char* extend(Buffer* buffer, Py_ssize_t size) except NULL nogil:
    """Append `size` bytes, not yet set, and return their start."""
    cdef char* start = reserve(buffer, buffer.size + size) + buffer.size
    buffer.size += size
    return start
