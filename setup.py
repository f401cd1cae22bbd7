"""Build every .pyx under pyseqlab/. PYSEQLAB_CHECKED=1 turns on Cython's bounds checks."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CHECKED = os.environ.get("PYSEQLAB_CHECKED") == "1"

# Without contraction into fused multiply-adds, every CPU target gives the same bits.
FLAGS = ["/O2", "/fp:precise"] if sys.platform == "win32" else ["-O3", "-ffp-contract=off", "-g0", "-Wno-unused-function"]

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=["pyseqlab"],
        depends=["pyseqlab/_simd.h"],
        extra_compile_args=FLAGS,
    )
    for source in sorted(Path("pyseqlab").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build/release",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
