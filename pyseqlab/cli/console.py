"""Write messages, results and progress. The work goes on even if nobody reads them."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from typing import IO, Any

from pyseqlab.text.printing import printable


def say(message: str) -> None:
    """Write a message on standard error."""
    _print(printable(message), sys.stderr)


def report(result: str) -> None:
    """Write a result on standard output."""
    _print(result, sys.stdout)


def _print(text: str, stream: IO[str] | None) -> None:
    if stream is not None:
        try:
            print(text, file=stream, flush=True)
        except OSError as error:
            if not is_closed_pipe(error):
                raise
            discard(stream)


def is_closed_pipe(error: OSError) -> bool:
    """Say whether a write failed because its reader has gone. Windows calls that an invalid argument."""
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return on_windows or isinstance(error, BrokenPipeError)


def discard(stream: IO[str] | None) -> None:
    """Point a failed standard stream at nothing, or Python would complain when it flushes it on exit."""
    for descriptor, original in (1, sys.__stdout__), (2, sys.__stderr__):
        if stream is original is not None:
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def progress_bar(unit: str, **options: Any) -> Any:
    """Make a tqdm bar that shows only on a terminal."""
    from tqdm import tqdm  # This is imported here so that `predict` starts sooner.

    return tqdm(unit=f" {unit}", leave=False, disable=not sys.stderr.isatty(), **options)


def counting_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    with progress_bar("lines", unit_scale=True, delay=1) as bar:
        for block in blocks:
            yield block
            bar.update(block.count(b"\n"))
