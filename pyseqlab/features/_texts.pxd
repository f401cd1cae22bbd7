from libc.stdint cimport int32_t, int64_t

from pyseqlab._core._memory cimport Bytes, Int32s, Int64s
from pyseqlab.features._batch cimport Batch
from pyseqlab.text._utf8 cimport Text


cdef class TextBatch(Batch):
    cdef Bytes texts        # UTF-8, end to end
    cdef Int64s ends        # n_sentences + 1 offsets into texts
    cdef Bytes utf8         # of the str being read


cdef class SplitScratch:
    cdef Bytes lower, edges
    cdef Int32s starts, ends


cdef struct Words:
    Py_ssize_t count
    char* lower             # the text in lower case; word i is lower[starts[i]:ends[i]]
    int32_t* starts
    int32_t* ends


cdef int split(Text text, bint spaces_only, SplitScratch scratch, Words* words) except -1 nogil


cdef inline Text text_at(TextBatch batch, Py_ssize_t index) noexcept nogil:
    cdef const int64_t* ends = batch.ends.data + index
    return Text(batch.texts.data + ends[0], ends[1] - ends[0])


cdef inline Text word_at(const Words* words, Py_ssize_t index) noexcept nogil:
    return Text(words.lower + words.starts[index], words.ends[index] - words.starts[index])
