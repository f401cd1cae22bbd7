from libc.stdint cimport int32_t, int64_t


cdef class LabelSets:
    cdef readonly Py_ssize_t n_labels
    cdef const int32_t[::1] set_ids
    cdef const int64_t[::1] starts      # set n_labels + i has the labels members[starts[i]:starts[i + 1]]
    cdef const int32_t[::1] members

    cdef const int32_t* labels_of(self, Py_ssize_t token, Py_ssize_t* count) noexcept nogil
    cdef bint holds(self, Py_ssize_t token, Py_ssize_t label) noexcept nogil
    cdef bint are_single(self, Py_ssize_t first, Py_ssize_t T) noexcept nogil
    cdef void restrict(
        self, Py_ssize_t first, Py_ssize_t T, double* B, Py_ssize_t row_stride, bint pass_over_empty
    ) noexcept nogil
