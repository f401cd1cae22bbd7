"""The max-plus recursion."""

from libc.math cimport INFINITY

from pyseqlab._chain cimport Transitions
from pyseqlab._simd cimport Kernels, kernels
from pyseqlab._workspace cimport DEAD_END, NO_PATH, OK, OVERFLOWED, Workspace, check, reserve, spend

import numpy as np


cdef int viterbi(
    const Chain* chain, const double* B, Py_ssize_t step, Py_ssize_t T, int32_t* path, Scratch* scratch
) except -1 nogil:
    cdef const Kernels* simd = kernels()
    cdef Py_ssize_t n = chain.stride, t, i, best, count
    cdef double* column = reserve(scratch, (T + 2) * n)
    cdef int32_t* rows = <int32_t*>(column + n)
    cdef double* delta = column + 2 * n
    scratch.score = 0
    if T == 0:
        return OK
    spend(scratch, T * n * n)
    for i in range(n):
        delta[i] = chain.start[i] + B[i]
    for t in range(1, T):
        best = simd.argmax(delta, chain.K)
        if delta[best] == -INFINITY:
            scratch.position = t - 1
            return NO_PATH
        count = simd.select(rows, delta, chain.row_max, max(delta[best] + chain.row_min[best], -1.79e308), n)
        simd.max_plus(delta + n, B + t * step, delta, chain.A, chain.pitch, rows, count, n)
        delta += n
    best = path[T - 1] = simd.argmax_sum(delta, chain.end, n)
    scratch.score = delta[best] + chain.end[best]
    if not -INFINITY < scratch.score < INFINITY:
        scratch.position = T - 1
        return OVERFLOWED if scratch.score > 0 else NO_PATH
    for t in range(T - 2, -1, -1):
        delta -= n
        for i in range(chain.K):
            column[i] = delta[i] + chain.A[i * chain.pitch + best]
        best = path[t] = simd.argmax(column, chain.K)
    return OK


cdef int greedy(
    const Chain* chain, const double* B, Py_ssize_t step, Py_ssize_t T, int32_t* path, Scratch* scratch
) except -1 nogil:
    cdef const Kernels* simd = kernels()
    cdef double* scores = reserve(scratch, chain.stride)
    cdef const double* row = chain.start
    cdef Py_ssize_t t, j
    scratch.score = 0
    for t in range(T):
        for j in range(chain.K):
            scores[j] = scratch.score + row[j] + B[t * step + j] + (chain.end[j] if t == T - 1 else 0)
        path[t] = simd.argmax(scores, chain.K)
        scratch.score, row = scores[path[t]], chain.A + path[t] * chain.pitch
        if not -INFINITY < scratch.score < INFINITY:
            scratch.position = t
            return OVERFLOWED if scratch.score > 0 else DEAD_END
    return OK


def decode(Transitions transitions, B, bint greedily):
    cdef Workspace work = Workspace()
    cdef Chain* chain = &transitions.chain
    cdef Py_ssize_t T = len(B)
    padded, path = np.zeros((T + 1, chain.stride)), np.zeros(T + 1, np.int32)
    padded[:T, :chain.K] = B
    cdef double[:, ::1] table = padded
    cdef int32_t[::1] out = path
    if greedily:
        check(greedy(chain, &table[0, 0], chain.stride, T, &out[0], &work.scratch), &work.scratch, -1)
    else:
        check(viterbi(chain, &table[0, 0], chain.stride, T, &out[0], &work.scratch), &work.scratch, -1)
    return path[:T], work.scratch.score
