"""The sequences of labels that a scheme allows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyseqlab.spans.labels import PARTING_ROLE, SCHEMES, check_span_labels, parse_labels, scheme_named

Tables = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]


def span_constraints(
    labels: Iterable[str] | Mapping[Any, str], scheme: str = "iob2", *, any_length: bool = True
) -> Tables:
    """(A, start, end) for a decoder: 0 where the scheme allows a step, and -inf where it does not.

    `labels` is a list, or a dict from index to label such as a Hugging Face model's `id2label`. A foreign
    label, such as `[PAD]`, may stand wherever `O` may. Where no label can stand alone, as with only `B` and
    `E`, `any_length` lets `B` do so, which leaves a path for a sentence of any length.
    """
    labels = _listed(labels)
    scheme = scheme_named(scheme)
    check_span_labels(labels, scheme)
    return scheme_tables(labels, scheme, any_length)


def scheme_tables(labels: Sequence[str], scheme: str, any_length: bool) -> Tables:
    """`span_constraints` for any labels. No path has one whose role the scheme lacks."""
    parsed = parse_labels(labels)
    roles = [label.role if label.letter else "O" for label in parsed]
    first, middle, last, single = list(SCHEMES[scheme])
    parting = PARTING_ROLE.get(scheme, "")

    def among(wanted: str) -> NDArray[np.bool_]:
        return np.array([role in wanted for role in roles], bool)

    may_start = among(first + single + "O" + ("E" if scheme == "ioe1" else ""))
    may_end = among(last + single + "O" + ("B" if scheme == "iob1" else ""))
    if any_length and not (may_start & may_end).any():
        alone = among("B" if "B" in roles else "IE")
        may_start, may_end = may_start | alone, may_end | alone
    types = np.unique([label.type for label in parsed], return_inverse=True)[1]
    continues = np.outer(among(first + middle + parting), among(middle + last + parting))
    steps = np.outer(may_end, may_start) | (continues & (types[:, None] == types))
    return np.where(steps, 0.0, -np.inf), np.where(may_start, 0.0, -np.inf), np.where(may_end, 0.0, -np.inf)


def _listed(labels: Iterable[str] | Mapping[Any, str]) -> list[str]:
    if isinstance(labels, str):
        raise TypeError("labels must be a list of strings, not one string")
    if not isinstance(labels, Mapping):
        return list(labels)
    if all(isinstance(value, int | np.integer) for value in labels.values()):  # A label2id dict.
        by_index = {str(index): label for label, index in labels.items()}
    else:  # The keys are strings if the dict was read from JSON.
        by_index = {str(index): label for index, label in labels.items()}
    if by_index.keys() != set(map(str, range(len(labels)))):
        raise ValueError(f"a dict of labels must number them from 0 to {len(labels) - 1}")
    return [by_index[str(index)] for index in range(len(labels))]
