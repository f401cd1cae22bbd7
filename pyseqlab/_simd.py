"""Choose the CPU target for the whole package: the widest that this machine runs, or PYSEQLAB_CPU."""

import os
import platform
import sys

from pyseqlab._core._simd import cpu_target as cpu_target
from pyseqlab._core._simd import target_names, use_target


def cpu_targets() -> list[str]:
    """Return the names of the targets that this machine can run, fastest last."""
    return [name for name in target_names() if name != "avx512" or not _corrupts_mask_registers()]


def _corrupts_mask_registers() -> bool:
    """Before 12.2, macOS can lose the AVX-512 mask registers when a signal arrives."""
    if sys.platform != "darwin":
        return False
    return [int(number) for number in platform.mac_ver()[0].split(".") if number] < [12, 2]


def set_cpu_target(name: str) -> None:
    """Use another target from now on. It is meant for tests and benchmarks: results stay the same."""
    if name not in (names := cpu_targets()):
        raise ValueError(f"the CPU target (PYSEQLAB_CPU) must be one of {names} on this CPU, not {name!r}")
    use_target(name)


set_cpu_target(os.environ.get("PYSEQLAB_CPU") or cpu_targets()[-1])
