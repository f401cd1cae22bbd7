from libc.stdint cimport int32_t


cdef enum:
    DENSE = -1


cdef struct Entry:
    double weight
    double total        # each change to the weight, times the clock
    int32_t column


cdef struct Row:
    void* data          # `count` entries; or if DENSE, `width` weights and then `width` totals
    int32_t count
    int32_t capacity


cdef class AveragedTable:
    cdef readonly Py_ssize_t n_features, n_columns
    cdef Py_ssize_t width
    cdef Py_ssize_t most_entries
    cdef Row* rows
    cdef list chunks
    cdef char* free_start
    cdef char* free_end

    cdef void* allocate(self, Py_ssize_t size) except NULL nogil
    cdef int add_chunk(self, Py_ssize_t size) except -1 with gil
    cdef int add_sparse(self, Row* row, int32_t column, double change, double timed) except -1 nogil


cdef inline int add_weight(
    AveragedTable table, int32_t feature, int32_t column, double change, double clock
) except -1 nogil:
    cdef Row* row = table.rows + feature
    if row.count != DENSE:
        return table.add_sparse(row, column, change, clock * change)
    (<double*>row.data)[column] += change
    (<double*>row.data)[table.width + column] += clock * change
    return 0
