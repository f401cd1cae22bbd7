"""Transition scores, laid out for the recursions."""

cimport cython
from libc.math cimport INFINITY, nextafter
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from pyseqlab._core._scores cimport Rows, ScoreArray, copy_rows
from pyseqlab._core._simd cimport BAND_TILE, Kernels, aligned, band_index, kernels, publish, stride_for

import numpy as np


cdef enum:
    TRANSPOSE_UP_TO = 128  # Past this K, the back-trace looks at a few cells of a column instead.
    BAND_FROM = 32         # Under this K, a dense step is as quick as a banded one.
    PEAKS_FROM = 128       # Under this K, a dense step is as quick as one through the peaks.


@cython.final
cdef class Transitions:
    """A checked copy of A, start and end. Pass `&transitions.chain` to the kernels.

    `mutable` lets a trainer change A, by doing without the shortcuts that depend on all of it.
    """

    def __cinit__(self, A, start=None, end=None, *, bint mutable=False):
        cdef ScoreArray table = ScoreArray(A, "A")
        if table.view.ndim != 2 or table.view.shape[0] != table.view.shape[1] or table.view.shape[0] == 0:
            raise ValueError(f"A must have shape (K, K) for K >= 1 labels, not {table.array.shape}")
        self.allocate(table.view.shape[0], mutable)

        cdef Chain* chain = &self.chain
        cdef Rows rows = table.rows()
        cdef Py_ssize_t i
        for i in range(chain.K):
            if not copy_rows(&rows, i, 1, chain.K, chain.A + i * chain.pitch):
                raise ValueError(f"A holds NaN or +inf in row {i}; scores must be finite or -inf")
        copy_vector(chain.start, start, "start", chain.K)
        copy_vector(chain.end, end, "end", chain.K)
        transpose(chain)
        refresh_bounds(chain)
        if not mutable and chain.K >= BAND_FROM:
            self.find_band()
        if not mutable and chain.K >= PEAKS_FROM and not chain.diagonals:
            self.find_peaks()

    def __dealloc__(self):
        cdef Py_ssize_t i
        if self.chain.gains:
            for i in range(self.chain.K):
                free(self.chain.gains[i])
        free(self.chain.gains)
        free(self.chain.peaks)
        free(self.band_memory)
        free(self.memory)

    def __reduce__(self):
        return restore, (*self.tables(), self.chain.gains == NULL)

    @property
    def n_labels(self):
        return self.chain.K

    def tables(self):
        """Copies of A, start and end."""
        cdef Py_ssize_t K = self.chain.K
        # Cython's shared support module is only linked to a module that declares a memoryview.
        cdef double[:, ::1] padded = <double[:K + 2, :self.chain.pitch]>self.chain.A
        rows = np.asarray(padded)[:, :K].copy()
        return rows[:K], rows[K], rows[K + 1]

    cdef int allocate(self, Py_ssize_t K, bint mutable) except -1:
        cdef Chain* chain = &self.chain
        cdef Py_ssize_t pitch = (K + 7) & ~7, rows = K + 6 + (K if K <= TRANSPOSE_UP_TO else 0), i, j
        if pitch % 64 == 0:
            pitch += 8  # Otherwise the cells of a column would compete for a few cache sets.
        chain.K, chain.stride, chain.pitch = K, stride_for(K), pitch
        self.memory = malloc(rows * pitch * sizeof(double) + 64)
        chain.gains = NULL if mutable else <double**>calloc(K, sizeof(double*))
        if not self.memory or not (mutable or chain.gains):
            raise MemoryError()
        chain.A = aligned(self.memory)
        chain.start = chain.A + K * pitch
        chain.end = chain.start + pitch
        chain.row_max = chain.end + pitch
        chain.row_min = chain.row_max + pitch
        chain.zeros = chain.row_min + pitch
        chain.nothing = chain.zeros + pitch
        chain.columns = chain.nothing + pitch if K <= TRANSPOSE_UP_TO else NULL
        for i in range(rows):
            for j in range(4):
                chain.A[i * pitch + chain.stride - 4 + j] = -INFINITY
        for j in range(K):
            chain.start[j] = chain.end[j] = chain.zeros[j] = 0
            chain.nothing[j] = -INFINITY
        return 0

    cdef int find_band(self) except -1:
        """Keep A by diagonals too, if few of them allow anything."""
        cdef Chain* chain = &self.chain
        cdef Py_ssize_t K = chain.K, count = 0, i, j, d
        cdef bytearray marks = bytearray(2 * K)
        cdef char* used = <char*>marks + K
        for i in range(K):
            for j in range(K):
                if chain.A[i * chain.pitch + j] > -INFINITY and not used[i - j]:
                    used[i - j] = True
                    count += 1
            if count > K // 3:
                return 0

        cdef Py_ssize_t columns = (K + BAND_TILE - 1) // BAND_TILE * BAND_TILE
        self.band_memory = malloc((columns + 1) * count * sizeof(double) + 64)
        if not self.band_memory:
            raise MemoryError()
        chain.band = aligned(self.band_memory)
        chain.shifts = <int32_t*>(chain.band + columns * count)
        for d in range(1 - K, K):
            if used[d]:
                chain.shifts[chain.diagonals] = d
                chain.diagonals += 1
        for j in range(columns):
            for d in range(count):
                i = j + chain.shifts[d]
                chain.band[band_index(j, d, count)] = (
                    chain.A[i * chain.pitch + j] if j < K and 0 <= i < K else -INFINITY
                )
        return 0

    cdef int find_peaks(self) except -1:
        """List the cells above their row's minimum, if they are few, as add-k smoothing leaves them."""
        cdef Chain* chain = &self.chain
        cdef Py_ssize_t K = chain.K, count = 0, i, j
        for i in range(K):
            for j in range(K):
                count += chain.A[i * chain.pitch + j] > chain.row_min[i]
            if count > K * K // 12:
                return 0

        chain.peaks = <Peak*>malloc(count * sizeof(Peak) + (K + 1) * sizeof(Py_ssize_t))
        if not chain.peaks:
            raise MemoryError()
        chain.peak_starts = <Py_ssize_t*>(chain.peaks + count)
        chain.peak_starts[0] = count = 0
        for i in range(K):
            for j in range(K):
                if chain.A[i * chain.pitch + j] > chain.row_min[i]:
                    chain.peaks[count] = Peak(chain.A[i * chain.pitch + j], j)
                    count += 1
            chain.peak_starts[i + 1] = count
        return 0


def restore(A, start, end, mutable):
    """Unpickle a Transitions."""
    return Transitions(A, start, end, mutable=mutable)


cdef int copy_vector(double* out, scores, str name, Py_ssize_t K) except -1:
    if scores is None:
        return 0
    cdef ScoreArray vector = ScoreArray(scores, name)
    if vector.view.ndim != 1 or vector.view.shape[0] != K:
        raise ValueError(f"{name} must have shape ({K},), a score for each label, not {vector.array.shape}")
    cdef Rows rows = vector.rows()
    if not copy_rows(&rows, 0, 1, K, out):
        raise ValueError(f"{name} holds NaN or +inf; scores must be finite or -inf")
    cdef Py_ssize_t j
    for j in range(K):
        out[j] += 0.0  # With no -0 to start from no sum is -0, so the order of a maximum's terms cannot show.
    return 0


cdef void transpose(Chain* chain) noexcept nogil:
    cdef Py_ssize_t i, j
    if chain.columns:
        for i in range(chain.K):
            for j in range(chain.K):
                chain.columns[j * chain.pitch + i] = chain.A[i * chain.pitch + j]


cdef void add_transition(Chain* chain, Py_ssize_t i, Py_ssize_t j, double amount) noexcept nogil:
    cdef double score = chain.A[i * chain.pitch + j] + amount
    chain.A[i * chain.pitch + j] = score
    if chain.columns:
        chain.columns[j * chain.pitch + i] = score
    chain.row_max[i] = max(chain.row_max[i], score)
    chain.row_min[i] = min(chain.row_min[i], score)


cdef void set_transitions(Chain* chain, const double* A, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(chain.K):
        memcpy(chain.A + i * chain.pitch, A + i * step, chain.K * sizeof(double))
    transpose(chain)
    refresh_bounds(chain)


cdef void refresh_bounds(Chain* chain) noexcept nogil:
    cdef const Kernels* simd = kernels()
    cdef Py_ssize_t i
    for i in range(chain.K):
        chain.row_max[i] = simd.max_sum(chain.zeros, chain.A + i * chain.pitch, chain.stride)
        chain.row_min[i] = -simd.max_difference(chain.zeros, chain.A + i * chain.pitch, chain.stride)


cdef const double* gains_over(const Chain* chain, Py_ssize_t best) noexcept nogil:
    """Make and keep gains[i] = max(A[i] - A[best]), the most that row i can gain on row `best` in one step.

    Gains are rounded up, so that they stay bounds. A column that both rows forbid gives NaN, and is passed
    over. The result is NULL if memory is short.
    """
    cdef const Kernels* simd = kernels()
    cdef const double* row = chain.A + best * chain.pitch
    cdef double* gains = <double*>malloc(chain.stride * sizeof(double))
    cdef Py_ssize_t i
    if not gains:
        return NULL
    for i in range(chain.K):
        gains[i] = nextafter(simd.max_difference(chain.A + i * chain.pitch, row, chain.stride), INFINITY)
    for i in range(chain.K, chain.stride):
        gains[i] = -INFINITY
    if not publish(chain.gains + best, gains):
        free(gains)
    return chain.gains[best]
