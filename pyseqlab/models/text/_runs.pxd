cimport cython

from pyseqlab._core._memory cimport Bytes, Int32s


cpdef enum Break:   # how firmly a run is parted from the one before it
    TOUCHING
    SPACED
    FULL_STOP       # a sentence has very likely ended
    NEW_LINE
    BLANK_LINE      # also the start and the end of the text


@cython.final
cdef class Runs:
    cdef str given, text        # the text as it was given, and as it was scanned
    cdef Py_ssize_t count
    cdef Int32s starts, ends    # run i is text[starts.data[i]:ends.data[i]]
    cdef Bytes breaks           # the Break before each run, and after the last

    cpdef list pieces(self, int least)
    cpdef list tokens(self, Py_ssize_t first, Py_ssize_t stop)
    cdef Py_ssize_t chunk_stop(self, Py_ssize_t first, Py_ssize_t stop) noexcept


cdef str form_of(str text, Py_ssize_t start, Py_ssize_t end)
cdef object new_span(start, end, label, text, confidence)
