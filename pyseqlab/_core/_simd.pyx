# distutils: define_macros=PYSEQLAB_SIMD_TARGETS=1
"""The vector primitives of each target that this CPU runs, and which are in use."""

cimport cython
from libc.stdint cimport INT32_MAX

import numpy as np

from pyseqlab._core.aligned import lookup_table


cdef extern from "_simd.h":
    int simd_targets(const Kernels** found)


cdef const Kernels* targets[4]
cdef int target_count = simd_targets(targets)
cdef const Kernels* current = targets[target_count - 1]


cdef const Kernels* kernels() noexcept nogil:
    return current


@cython.final
cdef class TiledMatrix:
    """A sparse matrix for the kernels, with `values` in these distinct cells and 0 in the others."""

    def __cinit__(self, rows, columns, values):
        rows, columns = np.asarray(rows, np.intp), np.asarray(columns, np.intp)
        found, tiles = np.unique((columns // 4).astype(np.int64) << 32 | rows, return_inverse=True)
        fourths, starts = np.unique(found >> 32, return_index=True)
        self.places = places = 4 * tiles + columns % 4
        cells = lookup_table(np.float64, 4 * len(found) + 1)
        cells[places] = values
        cdef double[::1] view = cells
        lists = np.concatenate([4 * fourths, starts, [len(found)], found & INT32_MAX, [0]]).astype(np.int32)
        cdef const int32_t[::1] ints = lists
        cdef Py_ssize_t n = len(starts)
        self.tiles, self.arrays = Tiles(&ints[0], &ints[n], &ints[2 * n + 1], &view[0], n), (lists, cells)


def target_names():
    """Return the targets that this CPU can run, fastest last."""
    return [targets[i].name.decode() for i in range(target_count)]


def cpu_target():
    """Return the name of the vector instruction set in use: "avx512", "avx2", "baseline" or "portable"."""
    return current.name.decode()


def use_target(name):
    global current
    current = targets[<int>target_names().index(name)]
