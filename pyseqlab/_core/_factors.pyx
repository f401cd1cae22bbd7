"""exp(A), laid out for the sum-product recursion, and its products with a row."""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport INFINITY, exp
from libc.string cimport memset

from pyseqlab._core._simd cimport Kernels, kernels

import numpy as np

cdef Py_ssize_t CELLS_PER_PAIR = 16  # A listed pair takes as long as this many cells of a vectorised row.
cdef double CANCELLED = 1e-6         # A sum this far below its terms has lost too many digits.


@cython.final
cdef class Potentials:
    """The exponentials of a Transitions. Pass `&potentials.factors` to the kernels.

    `pairs` is a (K, K) mask, and a promise that A is 0 outside it, now and later. If it is sparse, a position
    then costs K plus the number of pairs, in place of K squared. Transition counts are right only within it.
    """

    def __cinit__(self, Transitions transitions not None, pairs=None):
        cdef Factors* factors = &self.factors
        cdef Py_ssize_t K = transitions.chain.K, pitch = transitions.chain.pitch
        if pairs is not None and np.shape(pairs) != (K, K):
            raise ValueError(f"pairs must have shape ({K}, {K}), not {np.shape(pairs)}")
        self.transitions, self.pool = transitions, Pool()
        factors.chain = &transitions.chain
        factors.offsets = self.pool.doubles(pitch)
        factors.lowest, factors.highest = self.pool.int32s(pitch), self.pool.int32s(pitch)
        if pairs is not None and K >= MANY_LABELS and np.count_nonzero(pairs) * CELLS_PER_PAIR < K * K:
            self.list_pairs(pairs)
        else:
            factors.E, factors.columns = self.pool.doubles(K * pitch), self.pool.doubles(K * pitch)
        with nogil:
            refresh_factors(factors)

    cdef int list_pairs(self, mask) except -1:
        """List them diagonal by diagonal. Neighbours then add to different sums, and need not wait."""
        i, j = np.nonzero(mask)
        order = np.argsort(j - i, kind="stable")
        cdef const Py_ssize_t[::1] rows = i[order], columns = j[order]
        cdef Py_ssize_t p
        self.factors.base = self.pool.doubles(self.factors.chain.stride)
        self.factors.pairs, self.factors.n_pairs = <Pair*>self.pool.take(len(order), sizeof(Pair)), len(order)
        for p in range(self.factors.n_pairs):
            self.factors.pairs[p] = Pair(rows[p], columns[p], 0)
        return 0


cdef void refresh_factors(Factors* factors) noexcept nogil:
    if factors.E:
        refresh_table(factors)
    else:
        refresh_pairs(factors)


cdef void refresh_table(Factors* factors) noexcept nogil:
    cdef const Kernels* simd = kernels()
    cdef const Chain* chain = factors.chain
    cdef Py_ssize_t K = chain.K, n = chain.stride, pitch = chain.pitch, band, i, j
    cdef double* negated = factors.columns  # That table is not filled until the end.
    # A max-plus step from a row of zeros gives each column's maximum.
    simd.max_plus(
        factors.offsets, negated, chain.nothing, chain.zeros, chain.zeros, chain.A, pitch, NULL, K, n
    )
    for j in range(n):
        negated[j] = -factors.offsets[j]
    for i in range(K):
        simd.exp_sum(factors.E + i * pitch, chain.A + i * pitch, negated, 0, n)

    for j in range(n):
        if factors.offsets[j] == -INFINITY:
            # This column is padding, or is forbidden by its offset alone. Filling it with ones keeps its sum
            # from looking like an underflow.
            factors.lowest[j] = factors.highest[j] = 0
            for i in range(K):
                factors.E[i * pitch + j] = 1
            continue
        factors.lowest[j], factors.highest[j] = 0, K
        while chain.A[factors.lowest[j] * pitch + j] == -INFINITY:
            factors.lowest[j] += 1
        while chain.A[(factors.highest[j] - 1) * pitch + j] == -INFINITY:
            factors.highest[j] -= 1
    for band in range(0, n, 4):  # Four rows at a time, so that reading down them stays in cache.
        for j in range(K):
            for i in range(band, band + 4):
                factors.columns[j * pitch + i] = factors.E[i * pitch + j] if i < K else 0


cdef void refresh_pairs(Factors* factors) noexcept nogil:
    cdef const Chain* chain = factors.chain
    cdef Py_ssize_t p, j
    cdef Pair* pair
    for j in range(chain.stride):
        factors.offsets[j] = chain.zeros[j]
        factors.lowest[j], factors.highest[j] = 0, chain.K
    for p in range(factors.n_pairs):
        j = factors.pairs[p].column
        factors.offsets[j] = max(factors.offsets[j], chain.A[factors.pairs[p].row * chain.pitch + j])
    for j in range(chain.stride):
        factors.base[j] = exp(-factors.offsets[j]) if j < chain.K else 1
    for p in range(factors.n_pairs):
        pair, j = factors.pairs + p, factors.pairs[p].column
        pair.excess = exp(chain.A[pair.row * chain.pitch + j] - factors.offsets[j]) - factors.base[j]


cdef void times_factors(const Factors* factors, double* out, const double* x, int32_t* labels) noexcept nogil:
    if factors.E:
        times_table(factors.chain, out, x, factors.E, labels)
        return
    cdef const Pair* pairs = factors.pairs
    cdef Py_ssize_t n = factors.chain.stride, p, j
    cdef double total = sum_of(x, n)
    for j in range(n):
        out[j] = total * factors.base[j]
    for p in range(factors.n_pairs):
        out[pairs[p].column] += x[pairs[p].row] * pairs[p].excess
    total *= CANCELLED
    for j in range(n):
        out[j] = out[j] if out[j] >= total * factors.base[j] else 0


cdef void factors_times(const Factors* factors, double* out, const double* x, int32_t* labels) noexcept nogil:
    if factors.E:
        times_table(factors.chain, out, x, factors.columns, labels)
        return
    cdef const Pair* pairs = factors.pairs
    cdef Py_ssize_t n = factors.chain.stride, p, i
    kernels().multiply(out, x, factors.base, n)
    cdef double total = sum_of(out, n)
    for i in range(n):
        out[i] = total
    for p in range(factors.n_pairs):
        out[pairs[p].row] += x[pairs[p].column] * pairs[p].excess
    for i in range(n):
        out[i] = out[i] if out[i] > 0 else 0  # Rounding may have left it just below.


cdef inline double sum_of(const double* row, Py_ssize_t n) noexcept nogil:
    """Four running sums, so that each addition need not wait for the last."""
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t j
    for j in range(0, n, 4):
        a, b, c, d = a + row[j], b + row[j + 1], c + row[j + 2], d + row[j + 3]
    return (a + b) + (c + d)


cdef inline void times_table(
    const Chain* chain, double* out, const double* x, const double* table, int32_t* labels
) noexcept nogil:
    """out = x @ table. Where a position allows few labels, most of x is 0, and those rows are passed over."""
    cdef const Kernels* simd = kernels()
    cdef Py_ssize_t count = chain.K, r
    if chain.K >= MANY_LABELS:
        count = simd.select(labels, x, chain.zeros, DBL_MIN, INFINITY, chain.stride)
    if 3 * count > chain.K:
        simd.vector_matrix(out, x, table, chain.pitch, chain.K, chain.stride)
        return
    memset(out, 0, chain.stride * sizeof(double))
    for r in range(count):
        simd.add_scaled(out, table + labels[r] * chain.pitch, x[labels[r]], chain.stride)
