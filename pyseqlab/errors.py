"""Warnings, and the errors that several layers raise."""

import importlib
import operator
import sys
import warnings
from types import FrameType
from typing import Any, SupportsIndex


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the caller's own program, however deep in the package this is called."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "pyseqlab":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """Import an optional library. If it is missing, the error names the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {error.name}: pip install 'pyseqlab[{extra}]'") from None


def as_integer(value: SupportsIndex, name: str, *, least: int | None = None) -> int:
    """Return the argument called `name` as an int, and refuse any other type or a value under `least`."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if least is not None and number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return number


class NoPathError(ValueError):
    """Every path is forbidden, or greedy decoding met a dead end.

    `position` is the first position that nothing allowed reaches. `sequence` is the index in the batch, or
    None outside a batch. Both count from 0.
    """

    def __init__(self, position: int, sequence: int | None = None, greedy: bool = False) -> None:
        super().__init__(position, sequence, greedy)
        self.position = position
        self.sequence = sequence
        self.greedy = greedy

    def __str__(self) -> str:
        where = _place(self.position, self.sequence)
        if self.greedy:
            return f"greedy decoding reached a dead end at {where}; a path may still exist, so try Viterbi"
        return f"no path exists: at {where}, every label is forbidden (-inf) or cannot be reached"


def bad_score(position: int, sequence: int | None) -> ValueError:
    return ValueError(f"B holds NaN or +inf at {_place(position, sequence)}; scores must be finite or -inf")


def overflow(sequence: int | None) -> ValueError:
    which = "" if sequence is None else f" of sequence {sequence}"
    return ValueError(f"the scores{which} overflow float64 when added up; scale them down")


def _place(position: int, sequence: int | None) -> str:
    return f"position {position}" + ("" if sequence is None else f" of sequence {sequence}")
