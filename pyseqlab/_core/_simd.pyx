# distutils: define_macros=PYSEQLAB_SIMD_TARGETS=1
"""The vector primitives of each target that this CPU runs, and which are in use."""


cdef extern from "_simd.h":
    int simd_targets(const Kernels** found)


cdef const Kernels* targets[4]
cdef int target_count = simd_targets(targets)
cdef const Kernels* current = targets[target_count - 1]


cdef const Kernels* kernels() noexcept nogil:
    return current


def target_names():
    """Return the targets that this CPU can run, fastest last."""
    return [targets[i].name.decode() for i in range(target_count)]


def cpu_target():
    """Return the name of the vector instruction set in use: "avx512", "avx2", "baseline" or "portable"."""
    return current.name.decode()


def use_target(name):
    global current
    current = targets[<int>target_names().index(name)]
