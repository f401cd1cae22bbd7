"""Checks of a model's settings."""

import math
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np


def check_number(name: str, value: Any, *, at_least: float = 0, below: float = 1e100) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if math.isnan(value) or not at_least <= float(value) < below:
        raise ValueError(f"{name} must be at least {at_least:g} and below {below:g}, not {value}")
    return float(value)


def check_integer(name: str, value: Any, *, at_least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if int(value) < at_least:
        raise ValueError(f"{name} must be at least {at_least}, not {value}")
    return int(value)


def check_seed(seed: Any) -> int:
    if check_integer("seed", seed) >= 2**32:
        raise ValueError(f"seed must be below 2**32, not {seed}")
    return int(seed)


def check_reusable(settings: dict[str, Any]) -> None:
    """A setting is read again by each fit and by `save`, so it must not be used up by reading."""
    for name, value in settings.items():
        if isinstance(value, Iterator):
            raise TypeError(f"{name} must be a list, not an iterator that can be read only once")


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_pair(name: str, value: Any) -> None:
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(f"{name} must be a pair: (sentences, tags) or (texts, labels)")
