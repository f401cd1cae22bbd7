"""Pools and buffers own all compiled memory. _memory.pxd says how to use them."""

cimport cython
from libc.stdlib cimport free, realloc
from libc.string cimport memmove, memset

__all__ = ["Pool"]  # Only compiled code uses the buffers.


cdef extern from "_simd.h" nogil:
    void forbid "simd_forbid"(const void* start, size_t size)
    void permit "simd_permit"(const void* start, size_t size)


cdef enum:
    CACHE_LINE = 64


cdef void* resize(Allocation* block, Py_ssize_t size, bint keep) except NULL nogil:
    """Make room for `size` bytes and return their start. The contents are lost unless `keep`."""
    if size >= block.capacity:
        if not keep:
            free(block.base)
            memset(block, 0, sizeof(Allocation))
        grow(block, max(size + CACHE_LINE, 2 * block.capacity))
    if size > block.permitted:
        permit(block.data + block.permitted, size - block.permitted)
    else:
        forbid(block.data + size, block.permitted - size)
    block.permitted = size
    return block.data


cdef int grow(Allocation* block, Py_ssize_t capacity) except -1 nogil:
    """Grow by realloc, which may spare a copy, and move the data if it no longer starts on a cache line."""
    cdef size_t old_offset = <size_t>block.data - <size_t>block.base
    cdef char* base = <char*>realloc(block.base, capacity + CACHE_LINE)
    if not base:
        with gil:
            raise MemoryError()
    cdef size_t offset = -<size_t>base % CACHE_LINE
    if offset != old_offset:
        memmove(base + offset, base + old_offset, block.capacity)
    forbid(base, offset)
    block[0] = Allocation(base, base + offset, capacity, capacity + CACHE_LINE - offset)
    return 0


cdef class Pool:
    """Arrays of a fixed size that are freed together."""

    def __dealloc__(self):
        cdef int i
        for i in range(MOST_ARRAYS):
            if self.arrays[i].base:
                free(self.arrays[i].base)


cdef class Buffer:
    """A growable array. Each subclass has one type of item."""

    def __dealloc__(self):
        free(self.block.base)


@cython.final
cdef class Bytes(Buffer):
    def __cinit__(self):
        self.reserve(0)


@cython.final
cdef class Int32s(Buffer):
    def __cinit__(self):
        self.reserve(0)


@cython.final
cdef class Int64s(Buffer):
    def __cinit__(self):
        self.reserve(0)


@cython.final
cdef class Doubles(Buffer):
    def __cinit__(self):
        self.reserve(0)


@cython.final
cdef class Structs(Buffer):
    def __cinit__(self, Py_ssize_t item_size):
        self.item_size = item_size
        self.reserve(0)
