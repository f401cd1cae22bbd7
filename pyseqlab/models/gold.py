"""Gold labels: checked against their sentences, then numbered."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab import limits
from pyseqlab.features._batch import as_list
from pyseqlab.models.base import check_labels
from pyseqlab.spans import infer_scheme, repair


class Gold(NamedTuple):
    labels: list[str]
    scheme: str | None
    ids: NDArray[np.int32]
    """For each token, its label's index, or -1 for a label that may not be predicted."""


def read_tags(tags: Iterable[Iterable[str]], lengths: Sequence[int]) -> list[list[str]]:
    """The tags as lists, which must have these lengths."""
    rows = [
        row if type(row) is list else as_list(row, f"the tags of sentence {index}")
        for index, row in enumerate(as_list(tags, "tags"))
    ]
    if len(rows) != len(lengths):
        raise ValueError(
            f"there are {len(lengths)} sentences but {len(rows)} lists of tags, "
            f"so sentence {min(len(rows), len(lengths))} has no partner"
        )
    for index, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        if len(row) != length:
            raise ValueError(f"sentence {index} has {length} tokens but {len(row)} tags")
    if not all(issubclass(kind, str) for kind in set(map(type, chain.from_iterable(rows)))):
        index, tag = next((i, tag) for i, row in enumerate(rows) for tag in row if not isinstance(tag, str))
        raise TypeError(f"sentence {index} has the tag {tag!r:.60}, but tags must be str")
    return rows


def listed_labels(labels: Iterable[str]) -> list[str]:
    """A `labels` setting, checked."""
    labels = as_list(labels, "labels")
    if not all(isinstance(label, str) for label in labels):
        raise TypeError("labels must be a list of str")
    if len(set(labels)) < len(labels):
        raise ValueError("labels lists a label twice")
    return check_labels([str(label) for label in labels])


def read_gold(
    tags: Iterable[Iterable[str]],
    lengths: NDArray[np.int64],
    *,
    scheme: str | None = "auto",
    labels: Iterable[str] | None = None,
    learned: Iterable[str] = (),
    mend: bool = True,
) -> Gold:
    """Number the training tags: by `labels` if given, and otherwise in sorted order along with those `learned`.

    With `mend`, stray span labels are first made well formed.
    """
    rows = read_tags(tags, lengths.tolist())
    if not lengths.any():
        raise ValueError("there is nothing to train on: no sentence has a token")
    if scheme == "auto":
        scheme = infer_scheme(rows)
    if scheme is not None and mend:
        rows = repair(rows, scheme)
    seen = set(chain.from_iterable(rows))
    labels = check_labels(sorted(map(str, seen.union(learned)))) if labels is None else listed_labels(labels)
    if int(lengths.max()) * len(labels) > limits.MAX_SENTENCE_CELLS:
        raise ValueError(
            f"sentence {lengths.argmax()} has {lengths.max():,} tokens, and with {len(labels):,} labels the "
            f"limit is {limits.MAX_SENTENCE_CELLS // len(labels):,}; split it"
        )
    if unlisted := seen.difference(labels):
        names = ", ".join(map(repr, sorted(unlisted)))
        warnings.warn(f"gold labels that are not in `labels` will never be predicted: {names}", stacklevel=4)
    index = {label: i for i, label in enumerate(labels)}
    return Gold(labels, scheme, np.fromiter(map(index.get, chain.from_iterable(rows), repeat(-1)), np.int32))
