"""Peak memory, measured in a process of its own."""

import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pytest

STATUS = Path("/proc/self/status")


def megabytes(field="VmHWM"):
    """This process's peak resident memory, or with "VmRSS" its present one."""
    return int(re.search(rf"{field}:\s*(\d+)", STATUS.read_text())[1]) / 1024


def in_new_process(function, *arguments):
    if not STATUS.exists():
        pytest.skip("reads memory figures from /proc")
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()
