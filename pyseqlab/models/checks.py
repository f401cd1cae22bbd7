"""Checks of a model's settings, and of the shape of its input."""

import math
import numbers
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from pyseqlab.features._batch import as_list


def as_sentences(sentences: Iterable[Iterable[Any]]) -> list[list[Any]]:
    """The sentences as a list of lists, which can be read more than once."""
    rows: list[Any] = as_list(sentences, "sentences")
    if set(map(type, rows)) <= {list}:
        return rows
    return [as_list(tokens, f"sentence {i}") for i, tokens in enumerate(rows)]


def as_texts(texts: Iterable[str]) -> list[str]:
    """The texts as a list. Whatever scans them checks that each is a str."""
    if isinstance(texts, str):
        raise TypeError("texts must be a list, not str; for one text, give [text] or call predict_one")
    return as_list(texts, "texts")


def check_text(text: Any, index: int) -> str:
    if not isinstance(text, str):
        raise TypeError(f"text {index} must be str, not {type(text).__name__}")
    return text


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
