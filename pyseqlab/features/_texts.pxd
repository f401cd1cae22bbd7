from libc.stdint cimport int64_t

from pyseqlab._core._memory cimport Bytes, Int64s
from pyseqlab.features._batch cimport Batch
from pyseqlab.text._utf8 cimport Text


cdef class TextBatch(Batch):
    cdef Bytes texts        # UTF-8, end to end
    cdef Int64s ends        # n_sentences + 1 offsets into texts
    cdef Bytes utf8         # of the str being read


cdef inline Text text_at(TextBatch batch, Py_ssize_t index) noexcept nogil:
    cdef const int64_t* ends = batch.ends.data + index
    return Text(batch.texts.data + ends[0], ends[1] - ends[0])
