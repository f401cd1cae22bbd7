"""Transition scores, laid out for the recursions."""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from pyseqlab._core._scores cimport ScoreArray, ScoreRows, copy_rows
from pyseqlab._core._simd cimport BAND_TILE, FEW_LABELS, Kernels, band_index, kernels, stride_for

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
        self.allocate(table.view.shape[0])

        cdef Chain* chain = &self.chain
        cdef ScoreRows rows = table.rows()
        cdef Py_ssize_t i
        chain.mutable = mutable
        for i in range(chain.K):
            if not copy_rows(&rows, i, 1, chain.K, chain.A + i * chain.pitch):
                raise ValueError(f"A holds NaN or +inf in row {i}; scores must be finite or -inf")
        copy_vector(chain.start, start, "start", chain.K)
        copy_vector(chain.end, end, "end", chain.K)
        transpose(chain)
        find_narrow_columns(chain)
        refresh_bounds(chain)
        if not mutable and chain.K >= BAND_FROM:
            self.find_band()
        if not mutable and chain.K >= PEAKS_FROM and not chain.diagonals:
            self.find_peaks()

    def __reduce__(self):
        return restore, (*self.tables(), self.chain.mutable)

    @property
    def n_labels(self):
        return self.chain.K

    def tables(self):
        """Return copies of A, start and end."""
        cdef Py_ssize_t K = self.chain.K
        # Cython's shared support module is only linked to a module that declares a memoryview.
        cdef double[:, ::1] A = <double[:K, :self.chain.pitch]>self.chain.A
        cdef double[::1] start = <double[:K]>self.chain.start, end = <double[:K]>self.chain.end
        return np.array(A[:, :K]), np.array(start), np.array(end)

    cdef int allocate(self, Py_ssize_t K) except -1:
        cdef Chain* chain = &self.chain
        cdef Py_ssize_t pitch = (K + 7) & ~7, j
        if pitch % 64 == 0:
            pitch += 8  # Otherwise the cells of a column would compete for a few cache sets.
        chain.K, chain.stride, chain.pitch = K, stride_for(K), pitch
        self.pool = Pool()
        chain.A = self.padded_rows(K)
        chain.columns = self.padded_rows(K) if K <= TRANSPOSE_UP_TO else NULL
        chain.start, chain.end = self.padded_rows(1), self.padded_rows(1)
        chain.row_max, chain.row_min = self.padded_rows(1), self.padded_rows(1)
        chain.zeros, chain.nothing = self.padded_rows(1), self.padded_rows(1)
        chain.wide = self.padded_rows(1) if K > FEW_LABELS else chain.zeros
        if K > FEW_LABELS:
            chain.narrow = <NarrowColumn*>self.pool.take(K, sizeof(NarrowColumn))
        for j in range(K):
            chain.start[j] = chain.end[j] = chain.zeros[j] = 0
            chain.nothing[j] = -INFINITY
        return 0

    cdef double* padded_rows(self, Py_ssize_t count) except NULL:
        """Allocate rows, and set only their padding."""
        cdef double* rows = self.pool.doubles(count * self.chain.pitch)
        cdef Py_ssize_t i, j
        for i in range(count):
            for j in range(self.chain.K, self.chain.stride):
                rows[i * self.chain.pitch + j] = -INFINITY
        return rows

    cdef int find_band(self) except -1:
        """Keep A by diagonals too, if few of them allow anything."""
        cdef Chain* chain = &self.chain
        cdef Py_ssize_t K = chain.K, count = 0, i, j, d
        cdef bytearray flags = bytearray(2 * K)
        cdef char* used = <char*>flags + K
        for i in range(K):
            for j in range(K):
                if chain.A[i * chain.pitch + j] > -INFINITY and not used[i - j]:
                    used[i - j] = True
                    count += 1
            if count > K // 3:
                return 0

        cdef Py_ssize_t columns = (K + BAND_TILE - 1) // BAND_TILE * BAND_TILE
        chain.band, chain.shifts = self.pool.doubles(columns * count), self.pool.int32s(count)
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

        chain.peaks = <Peak*>self.pool.take(count, sizeof(Peak))
        chain.peak_starts = <Py_ssize_t*>self.pool.take(K + 1, sizeof(Py_ssize_t))
        chain.peak_starts[0] = count = 0
        for i in range(K):
            for j in range(K):
                if chain.A[i * chain.pitch + j] > chain.row_min[i]:
                    chain.peaks[count] = Peak(chain.A[i * chain.pitch + j], j)
                    count += 1
            chain.peak_starts[i + 1] = count
        return 0


def restore(A, start, end, mutable):
    """Unpickle a Transitions. Pickles of a Decoder name this function, so it must keep its name."""
    return Transitions(A, start, end, mutable=mutable)


cdef int copy_vector(double* out, scores, str name, Py_ssize_t K) except -1:
    if scores is None:
        return 0
    cdef ScoreArray vector = ScoreArray(scores, name)
    if vector.view.ndim != 1 or vector.view.shape[0] != K:
        raise ValueError(f"{name} must have shape ({K},), a score for each label, not {vector.array.shape}")
    cdef ScoreRows rows = vector.rows()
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


cdef void find_narrow_columns(Chain* chain) noexcept nogil:
    cdef Py_ssize_t i, j, count
    cdef NarrowColumn found
    chain.n_narrow = 0
    for j in range(chain.K if chain.narrow else 0):
        found.column, found.rows[0], found.rows[1], count = j, 0, 0, 0
        for i in range(chain.K):
            if chain.A[i * chain.pitch + j] > -INFINITY:
                count += 1
                if count > 2:
                    break
                found.rows[count - 1] = i
        chain.wide[j] = 0 if count > 2 else -INFINITY
        if count <= 2:
            chain.narrow[chain.n_narrow] = found
            chain.n_narrow += 1
    if chain.n_narrow == chain.K:  # Bounds need a column to be taken over.
        chain.n_narrow -= 1
        chain.wide[chain.K - 1] = 0


cdef void add_transition(Chain* chain, Py_ssize_t i, Py_ssize_t j, double amount) noexcept nogil:
    cdef double score = chain.A[i * chain.pitch + j] + amount
    chain.A[i * chain.pitch + j] = score
    if chain.columns:
        chain.columns[j * chain.pitch + i] = score
    if chain.wide[j] == 0:
        chain.row_max[i] = max(chain.row_max[i], score)
        chain.row_min[i] = min(chain.row_min[i], score)


cdef void set_transitions(Chain* chain, const double* A, Py_ssize_t row_stride) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(chain.K):
        memcpy(chain.A + i * chain.pitch, A + i * row_stride, chain.K * sizeof(double))
    transpose(chain)
    find_narrow_columns(chain)
    refresh_bounds(chain)


cdef void refresh_bounds(Chain* chain) noexcept nogil:
    cdef const Kernels* simd = kernels()
    cdef Py_ssize_t i
    for i in range(chain.K):
        chain.row_max[i] = simd.max_sum(chain.wide, chain.A + i * chain.pitch, chain.stride)
        chain.row_min[i] = -simd.max_difference(chain.wide, chain.A + i * chain.pitch, chain.stride)
