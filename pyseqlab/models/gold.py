"""Gold labels: checked against their sentences, then numbered."""

import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab import limits
from pyseqlab.features._batch import as_list
from pyseqlab.models._gold import number_tags
from pyseqlab.models.checks import check_labels
from pyseqlab.spans import check_scheme, check_span_labels, infer_scheme, repair


class Gold(NamedTuple):
    labels: list[str]
    scheme: str | None
    ids: NDArray[np.int32]
    """For each token, its label's index, or -1 for a label that may not be predicted."""


def read_tags(tags: Iterable[Iterable[str]], lengths: Sequence[int]) -> list[list[str]]:
    """The tags as lists, which must have these lengths."""
    return number_tags(as_list(tags, "tags"), np.array(lengths, np.int64))[0]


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
    """Number the training tags: by `labels` if given, or else in sorted order along with those `learned`.

    With `mend`, stray span labels are first made well formed.
    """
    rows, seen, ids = number_tags(as_list(tags, "tags"), lengths)
    if not lengths.any():
        raise ValueError("there is nothing to train on: no sentence has a token")
    if scheme == "auto":
        scheme = infer_scheme([seen]) and infer_scheme(rows)  # The labels alone rule out most corpora.
    elif scheme is not None:
        check_scheme(scheme)
    if scheme is not None and mend:
        rows, seen, ids = number_tags(repair(rows, scheme), lengths)
    labels = check_labels(sorted({*seen, *learned})) if labels is None else listed_labels(labels)
    if scheme is not None and mend:
        check_span_labels(labels, scheme)
    limits.check_sentence_cells(int(lengths.argmax()), int(lengths.max()), len(labels))
    if unlisted := set(seen).difference(labels):
        names = ", ".join(map(repr, sorted(unlisted)))
        warnings.warn(f"gold labels that are not in `labels` will never be predicted: {names}", stacklevel=4)
    index = {label: i for i, label in enumerate(labels)}
    return Gold(labels, scheme, np.array([index.get(label, -1) for label in seen], np.int32).take(ids))
