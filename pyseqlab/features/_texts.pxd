from libc.stdint cimport int32_t, int64_t

from pyseqlab.features._batch cimport Batch
from pyseqlab._core._buffer cimport Buffer
from pyseqlab.text._utf8 cimport Text


cdef class TextBatch(Batch):
    cdef Buffer texts       # UTF-8, end to end
    cdef Buffer ends        # n_sentences + 1 int64 offsets into texts
    cdef Buffer space


cdef struct Words:
    Py_ssize_t count
    char* lower             # the text in lower case; word i is lower[starts[i]:ends[i]]
    int32_t* starts
    int32_t* ends


cdef int split(Text text, bint spaces_only, Buffer* space, Words* words) except -1 nogil


cdef inline Text text_at(TextBatch batch, Py_ssize_t index) noexcept nogil:
    cdef const int64_t* ends = <int64_t*>batch.ends.data + index
    return Text(batch.texts.data + ends[0], ends[1] - ends[0])


cdef inline Text word_at(const Words* words, Py_ssize_t index) noexcept nogil:
    return Text(words.lower + words.starts[index], words.ends[index] - words.starts[index])
