# The owners of compiled memory. Nothing else calls malloc or free.
#
# A buffer is one growable array: Bytes, Int32s, Int64s, Doubles, or Structs for any other type. A Pool hands
# out several arrays of a fixed size. Both free their memory when they are collected, work without the GIL,
# and start each array on a cache line. Each array is an allocation of its own, so AddressSanitizer reports an
# access past the size that was asked for. Items start with no particular value.

cimport cython
from libc.stdint cimport int32_t, int64_t


cdef extern from "_simd.h":
    const bint SANITIZED "SIMD_SANITIZED"


cdef enum:
    MOST_ARRAYS = 20  # A Pool can hand out this many arrays at one time.


cdef struct Allocation:
    void* base            # This is what realloc returned.
    char* data            # The data starts at the first cache line after the base.
    Py_ssize_t capacity   # There is room for this many bytes of data.
    Py_ssize_t permitted  # AddressSanitizer lets a program touch this many of them.


cdef void* resize(Allocation* block, Py_ssize_t size, bint keep) except NULL nogil


cdef class Pool:
    cdef Allocation arrays[MOST_ARRAYS]
    cdef int n_taken

    cdef inline void recycle(self) noexcept nogil:
        """Take back every array, so that the next ones reuse their memory."""
        self.n_taken = 0

    cdef inline void* take(self, Py_ssize_t count, Py_ssize_t item_size) except NULL nogil:
        """Hand out an array of any type, which lasts until `recycle`."""
        if self.n_taken == MOST_ARRAYS:
            with gil:
                raise MemoryError("too many arrays were taken from one pool")
        cdef Allocation* block = &self.arrays[self.n_taken]
        self.n_taken += 1
        if SANITIZED or count * item_size >= block.capacity:
            return resize(block, count * item_size, False)
        return block.data

    cdef inline double* doubles(self, Py_ssize_t count) except NULL nogil:
        return <double*>self.take(count, sizeof(double))

    cdef inline int32_t* int32s(self, Py_ssize_t count) except NULL nogil:
        return <int32_t*>self.take(count, sizeof(int32_t))


cdef class Buffer:
    # Each subclass has `data`, which is never NULL, and these methods, which may move it:
    #     reserve(count)  makes room for `count` items in all, keeps the contents, and returns `data`
    #     extend(count)   adds `count` items to `size`, and returns the first of them
    #     append(item)    adds one
    cdef Allocation block
    cdef Py_ssize_t size  # This many items are in use. Lower it to drop the last ones.

    cdef inline void* make_room(self, Py_ssize_t count, Py_ssize_t item_size) except NULL nogil:
        if SANITIZED or count * item_size >= self.block.capacity:
            return resize(&self.block, max(count, self.size) * item_size, True)
        return self.block.data


@cython.final
cdef class Bytes(Buffer):
    cdef char* data

    cdef inline char* reserve(self, Py_ssize_t count) except NULL nogil:
        self.data = <char*>self.make_room(count, sizeof(char))
        return self.data

    cdef inline char* extend(self, Py_ssize_t count) except NULL nogil:
        self.reserve(self.size + count)
        self.size += count
        return self.data + self.size - count

    cdef inline int append(self, char item) except -1 nogil:
        self.extend(1)[0] = item
        return 0


@cython.final
cdef class Int32s(Buffer):
    cdef int32_t* data

    cdef inline int32_t* reserve(self, Py_ssize_t count) except NULL nogil:
        self.data = <int32_t*>self.make_room(count, sizeof(int32_t))
        return self.data

    cdef inline int32_t* extend(self, Py_ssize_t count) except NULL nogil:
        self.reserve(self.size + count)
        self.size += count
        return self.data + self.size - count

    cdef inline int append(self, int32_t item) except -1 nogil:
        self.extend(1)[0] = item
        return 0


@cython.final
cdef class Int64s(Buffer):
    cdef int64_t* data

    cdef inline int64_t* reserve(self, Py_ssize_t count) except NULL nogil:
        self.data = <int64_t*>self.make_room(count, sizeof(int64_t))
        return self.data

    cdef inline int64_t* extend(self, Py_ssize_t count) except NULL nogil:
        self.reserve(self.size + count)
        self.size += count
        return self.data + self.size - count

    cdef inline int append(self, int64_t item) except -1 nogil:
        self.extend(1)[0] = item
        return 0


@cython.final
cdef class Doubles(Buffer):
    cdef double* data

    cdef inline double* reserve(self, Py_ssize_t count) except NULL nogil:
        self.data = <double*>self.make_room(count, sizeof(double))
        return self.data

    cdef inline double* extend(self, Py_ssize_t count) except NULL nogil:
        self.reserve(self.size + count)
        self.size += count
        return self.data + self.size - count

    cdef inline int append(self, double item) except -1 nogil:
        self.extend(1)[0] = item
        return 0


@cython.final
cdef class Structs(Buffer):
    # Make one as Structs(sizeof(Item)). It has no `append`.
    cdef void* data
    cdef Py_ssize_t item_size

    cdef inline void* reserve(self, Py_ssize_t count) except NULL nogil:
        self.data = self.make_room(count, self.item_size)
        return self.data

    cdef inline void* extend(self, Py_ssize_t count) except NULL nogil:
        self.reserve(self.size + count)
        self.size += count
        return <char*>self.data + (self.size - count) * self.item_size
