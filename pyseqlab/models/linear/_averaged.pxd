from libc.stdint cimport int32_t, uint32_t


cdef enum:
    DENSE = 1                   # the low bit of a handle; the rest is the row's place, in units
    UNIT = 16                   # bytes
    CHUNK_BITS = 17
    CHUNK = UNIT << CHUNK_BITS  # bytes of rows in a chunk of memory. Their totals follow, laid out alike
    TOTAL = CHUNK // 8          # doubles from a weight to its total


cdef struct Entry:
    double weight
    int32_t column
    int32_t count               # in a row's first entry: how many the row has


cdef class AveragedTable:
    cdef readonly Py_ssize_t n_features, n_columns
    cdef Py_ssize_t width
    cdef Py_ssize_t most_entries
    cdef Py_ssize_t n_cells     # at least as many as have a weight
    cdef uint32_t[::1] handles  # of each feature's row: `width` weights if DENSE, or else entries
    cdef size_t[::1] origins    # for each chunk, the address that its handles count from
    cdef list chunks
    cdef size_t used            # units

    cdef uint32_t allocate(self, Py_ssize_t size) except? 0 nogil
    cdef int add_chunk(self) except -1 with gil
    cdef int add_sparse(self, uint32_t* handle, int32_t column, double change, double clock) except -1 nogil


cdef inline double* row_at(const size_t* origins, size_t handle) noexcept nogil:
    return <double*>(origins[handle >> CHUNK_BITS] + (handle & ~<size_t>DENSE) * UNIT)


cdef inline void move(double* weight, double change, double clock) noexcept nogil:
    weight[0], weight[TOTAL] = weight[0] + change, weight[TOTAL] + clock * change


cdef inline int add_weight(
    AveragedTable table, int32_t feature, int32_t column, double change, double clock
) except -1 nogil:
    cdef uint32_t* handle = &table.handles[feature]
    if not handle[0] & DENSE:
        return table.add_sparse(handle, column, change, clock)
    move(row_at(&table.origins[0], handle[0]) + column, change, clock)
    return 0
