"""Build every .pyx under pyseqlab/. PYSEQLAB_CHECKED=1 turns on bounds checks and makes char unsigned."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CHECKED = os.environ.get("PYSEQLAB_CHECKED") == "1"
BUILD_FOLDER = "build/checked" if CHECKED else "build/release"

# Cython writes its support code into this module once. Otherwise every module would carry a copy.
SUPPORT_MODULE = "pyseqlab._cyutility"

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": CHECKED,
    "initializedcheck": CHECKED,
    "show_performance_hints": not CHECKED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
}


class BuildBesideSource(build_ext):
    """Also leave the modules in the checkout, where pyseqlab/ shadows the copy that pip installs."""

    def run(self):
        super().run()
        if not self.inplace:
            self.copy_extensions_to_source()


def compiler_flags():
    """Without contraction into fused multiply-adds, every CPU target gives the same bits."""
    if sys.platform == "win32":
        return ["/O2", "/fp:precise"]
    # A plain char is unsigned on Linux arm64 and signed elsewhere, so the two builds test both.
    level = ["-O1", "-g1", "-funsigned-char"] if CHECKED else ["-O3", "-g0"]
    return ["-ffp-contract=off", "-Wno-unused-function", *level]


def extensions():
    yield Extension(SUPPORT_MODULE, [], extra_compile_args=compiler_flags())
    for source in sorted(Path("pyseqlab").rglob("*.pyx")):
        yield Extension(
            ".".join(source.with_suffix("").parts),
            [source.as_posix()],
            include_dirs=["pyseqlab/_core"],
            depends=["pyseqlab/_core/_simd.h"],
            extra_compile_args=compiler_flags(),
        )


if __name__ == "__main__":  # Cython's worker processes may import this file.
    jobs = min(os.cpu_count() or 1, 8)
    setup(
        ext_modules=cythonize(
            list(extensions()),
            build_dir=BUILD_FOLDER,
            compiler_directives=DIRECTIVES,
            nthreads=jobs,
            shared_utility_qualified_name=SUPPORT_MODULE,
        ),
        cmdclass={"build_ext": BuildBesideSource},
        options={"build": {"build_base": BUILD_FOLDER}, "build_ext": {"parallel": jobs}},
    )
