"""Transition scores, laid out for the recursions."""

from libc.math cimport INFINITY
from libc.stdlib cimport free, malloc

from pyseqlab._simd cimport stride_for

import numpy as np


cdef class Transitions:
    """A checked copy of A, start and end. Pass `&transitions.chain` to the kernels."""

    def __cinit__(self, A, start=None, end=None, *, bint mutable=False):
        cdef const double[:, ::1] table = np.ascontiguousarray(A, dtype=np.float64)
        cdef Py_ssize_t K = table.shape[0], pitch = (K + 7) & ~7, i
        cdef Chain* chain = &self.chain
        if K == 0 or table.shape[1] != K:
            raise ValueError("A must be square")
        self.memory = malloc((K + 5) * pitch * sizeof(double) + 64)
        if not self.memory:
            raise MemoryError
        chain.K, chain.stride, chain.pitch = K, stride_for(K), pitch
        chain.A = <double*>((<size_t>self.memory + 63) & ~<size_t>63)
        for i in range((K + 4) * pitch):
            chain.A[i] = -INFINITY
        chain.start = chain.A + K * pitch
        chain.end = chain.start + pitch
        chain.row_max = chain.end + pitch
        chain.row_min = chain.row_max + pitch
        chain.labels = <int32_t*>(chain.row_min + pitch)
        for i in range(K):
            chain.labels[i] = i
            chain.start[i] = 0 if start is None else start[i]
            chain.end[i] = 0 if end is None else end[i]
        set_transitions(chain, &table[0, 0], K)

    def __dealloc__(self):
        free(self.memory)


cdef void add_transition(Chain* chain, Py_ssize_t i, Py_ssize_t j, double amount) noexcept nogil:
    cdef double score = chain.A[i * chain.pitch + j] + amount
    chain.A[i * chain.pitch + j] = score
    chain.row_max[i] = max(chain.row_max[i], score)
    chain.row_min[i] = min(chain.row_min[i], score)


cdef void set_transitions(Chain* chain, const double* A, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(chain.K):
        for j in range(chain.K):
            chain.A[i * chain.pitch + j] = A[i * step + j]
    refresh_bounds(chain)


cdef void refresh_bounds(Chain* chain) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(chain.K):
        chain.row_max[i], chain.row_min[i] = -INFINITY, INFINITY
        for j in range(chain.K):
            chain.row_max[i] = max(chain.row_max[i], chain.A[i * chain.pitch + j])
            chain.row_min[i] = min(chain.row_min[i], chain.A[i * chain.pitch + j])
