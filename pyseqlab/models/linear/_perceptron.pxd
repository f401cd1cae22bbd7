from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from pyseqlab._core._simd cimport prefetch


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


# A compact copy of the perceptron's present weights, for the usual case where every update has the same size.
#
# A weight is then the learning rate times a whole number: its updates upwards less those downwards. Training
# waits on memory, and as 16-bit integers a feature's row for up to 32 labels fits one cache line and is found
# from the id alone. Each count is stored plus `largest`, so that it is never negative and four of them add as
# one 64-bit number, with no carry from one to the next.




cdef enum:
    MOST_LANES = 64
    MOST_FOURS = 16


cdef struct NetUpdates:
    uint16_t* rows          # NULL if there is no copy
    Py_ssize_t lanes        # in a row: 8, 16, 32 or 64
    int largest             # that a count may be, so that a token's sum cannot overflow


cdef inline void fetch_row(const NetUpdates* net, int32_t feature) noexcept nogil:
    prefetch(net.rows + feature * net.lanes)
    prefetch(net.rows + feature * net.lanes + net.lanes - 1)


cdef inline void count_update(NetUpdates* net, int32_t feature, int32_t column, int sign) noexcept nogil:
    """Count one update, or give up the copy if the count has grown too large."""
    cdef uint16_t* count = net.rows + feature * net.lanes + column
    count[0] += sign
    if not 0 < count[0] < 2 * net.largest:
        net.rows = NULL


cdef inline void sum_updates(
    const NetUpdates* net, const int32_t* features, Py_ssize_t n, double rate, double* out, Py_ssize_t width
) noexcept nogil:
    """out[:width] = rate * the sum of n features' rows"""
    cdef uint16_t sums[MOST_LANES]
    cdef Py_ssize_t j
    # Given a constant, the compiler keeps the sums in registers.
    if net.lanes == 8:
        sum_lanes(net.rows, 8, features, n, sums)
    elif net.lanes == 16:
        sum_lanes(net.rows, 16, features, n, sums)
    elif net.lanes == 32:
        sum_lanes(net.rows, 32, features, n, sums)
    else:
        sum_lanes(net.rows, 64, features, n, sums)
    for j in range(width):
        out[j] = rate * <int>(sums[j] - n * net.largest)


cdef inline void sum_lanes(
    const uint16_t* rows, Py_ssize_t lanes, const int32_t* features, Py_ssize_t n, uint16_t* sums
) noexcept nogil:
    cdef uint64_t fours[MOST_FOURS]
    cdef uint64_t four
    cdef Py_ssize_t i, j
    for j in range(lanes // 4):
        fours[j] = 0
    for i in range(n):
        for j in range(lanes // 4):
            memcpy(&four, rows + features[i] * lanes + 4 * j, sizeof(four))
            fours[j] += four
    memcpy(sums, fours, lanes * sizeof(uint16_t))
