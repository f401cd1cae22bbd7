# distutils: define_macros=PYSEQLAB_SIMD_TARGETS=1
"""Choose the CPU target for the whole package: the widest that this CPU runs, or PYSEQLAB_CPU."""

import os


cdef extern from "_simd.h":
    int simd_targets(const Kernels** found)


cdef const Kernels* targets[4]
cdef int target_count = simd_targets(targets)
cdef const Kernels* current = targets[target_count - 1]


cdef const Kernels* kernels() noexcept nogil:
    return current


def cpu_target():
    """The name of the vector instruction set in use: "avx512", "avx2", "baseline" or "portable"."""
    return current.name.decode()


def cpu_targets():
    """The names of the targets that this CPU can run, fastest last."""
    return [targets[i].name.decode() for i in range(target_count)]


def set_cpu_target(name):
    """Use another target from now on. It is meant for tests and benchmarks: results stay the same."""
    global current
    names = cpu_targets()
    if name not in names:
        raise ValueError(f"the CPU target (PYSEQLAB_CPU) must be one of {names} on this CPU, not {name!r}")
    current = targets[<int>names.index(name)]


if os.environ.get("PYSEQLAB_CPU"):
    set_cpu_target(os.environ["PYSEQLAB_CPU"])
