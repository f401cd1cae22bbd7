from libc.stdint cimport int32_t, int64_t


cdef class LabelSets:
    cdef readonly Py_ssize_t n_labels
    cdef const int32_t[::1] set_ids
    cdef const int64_t[::1] starts      # set n_labels + i has the labels members[starts[i]:starts[i + 1]]
    cdef const int32_t[::1] members

    cdef void restrict(self, Py_ssize_t first, Py_ssize_t T, double* B, Py_ssize_t row_stride) noexcept nogil
    cdef void add_to_members(self, Py_ssize_t token, double* row, double amount) noexcept nogil
    cdef bint are_single(self, Py_ssize_t first, Py_ssize_t T) noexcept nogil
