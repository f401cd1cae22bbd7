cimport cython
from libc.stdint cimport uint32_t

from pyseqlab._core._memory cimport Bytes, Int32s
from pyseqlab.text._scanner cimport Scanner
from pyseqlab.text._spelling cimport is_han, is_kana, shape_of
from pyseqlab.text._utf8 cimport PyUnicode_READ


cpdef enum Break:   # how firmly a run is parted from the one before it
    TOUCHING
    SPACED
    FULL_STOP       # a sentence has very likely ended
    NEW_LINE
    BLANK_LINE      # also the start and the end of the text


cpdef enum Ending:  # what ends with a run or a word
    NOTHING
    WORD
    SENTENCE
    SENTENCE_UNLESS_LOWER_CASE  # that is, unless the next word begins in lower case


cdef enum:
    LONGEST_FORM = 1000     # characters of a run or a word that a tagger is shown
    SHORTEST_SHARED = 4096  # bytes; a shorter text is done sooner than the GIL changes hands


cdef inline uint32_t script_of(uint32_t character) noexcept nogil:
    return shape_of(character, 0) if is_kana(character) or is_han(character) else 0


@cython.final
cdef class Runs:
    cdef readonly str given     # the text as it was given
    cdef str text               # and as it was scanned
    cdef void* characters       # those of `text`, for reading without the GIL
    cdef int kind
    cdef Bytes utf8             # of `text`, unless that is ASCII
    cdef Scanner scanner        # which has each run as UTF-8
    cdef Py_ssize_t count
    cdef Int32s starts, ends    # run i is text[starts.data[i]:ends.data[i]]
    cdef Bytes breaks           # the Break before each run, and after the last
    cdef Bytes settled          # for each run, whether it is a word that needs no tagging
    cdef Bytes endings          # None, or the Ending that the rules for words give to each run
    cdef Int32s cuts            # and the offset inside the run at which they end a word, or 0
    cdef Int32s notes           # None, or for each run the number of what its fifth column says
    cdef Int32s forced          # None, or for each run -1 unless it is in the match of a rule
    cdef bint by_script         # whether a spaced word also ends between kana and Han, or the two kana

    cdef int find_breaks(self) except -1 nogil
    cpdef list segments(self, int least)

    cdef inline Py_ssize_t spaced_stop(self, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        """Where the spaced word that begins with run `first` stops, at `stop` or before."""
        first += 1
        while first < stop and self.starts.data[first] == self.ends.data[first - 1]:
            if self.by_script and script_of(self.initial(first)) != script_of(self.initial(first - 1)):
                break
            first += 1
        return first

    cdef inline Py_UCS4 at(self, Py_ssize_t offset) noexcept nogil:
        return PyUnicode_READ(self.kind, self.characters, offset)

    cdef inline Py_UCS4 initial(self, Py_ssize_t i) noexcept nogil:
        return self.at(self.starts.data[i])


@cython.final
cdef class Segment:
    cdef readonly Runs runs
    cdef readonly Py_ssize_t first, stop

    cpdef str text(self, Py_ssize_t first, Py_ssize_t stop)


cdef str form_of(str text, Py_ssize_t start, Py_ssize_t end)
cdef object new_span(start, end, label, text, confidence)
