"""Messages, progress and running results."""

import os
import sys
import time
from typing import Any

from pyseqlab.reports.text import printable


def say(message: str) -> None:
    print(printable(message), file=sys.stderr)


def report(result: str) -> None:
    """Print a result in the middle of work that should go on even if nobody reads it."""
    try:
        print(result, flush=True)
    except BrokenPipeError:
        discard_output()


def discard_output() -> None:
    """Standard output has failed, and Python would complain again when it flushes it on exit."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


class Progress:
    """A bar that shows only on a terminal, and only once the work has gone on for a second."""

    def __init__(self, unit: str, total: int | None = None, *, wanted: bool = True) -> None:
        self._options: dict[str, Any] = {"unit": f" {unit}", "total": total, "unit_scale": unit == "lines"}
        self.is_wanted = wanted and sys.stderr.isatty()
        self._due = time.monotonic() + 1
        self._done = 0
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, steps: int = 1, result: str | None = None) -> None:
        """Count finished steps, and print their `result` on standard output, clear of the bar."""
        if self._bar is not None and result:
            self._bar.clear()
        if result:
            report(result)
        self._done += steps
        if self._bar is not None:
            if not self._bar.update(steps) and result:
                self._bar.refresh()
        elif self.is_wanted and time.monotonic() > self._due:
            from tqdm import tqdm

            self._bar = tqdm(initial=self._done, leave=False, **self._options)
