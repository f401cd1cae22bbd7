"""The loop over every tag that a caller gives."""

from libc.stdint cimport int32_t, int64_t

from collections.abc import Iterable, Mapping
from numbers import Integral

import numpy as np

from pyseqlab.features._batch import as_list


def as_label(label):
    """A label as a plain str, int or bool, whether it was one of numpy's or an enum's member. Else None."""
    if isinstance(label, str):
        return str.__str__(label)
    if isinstance(label, (bool, np.bool_)):
        return bool(label)
    return int(label) if isinstance(label, Integral) else None


cdef object as_tag(given, bint partial, Py_ssize_t sentence, Py_ssize_t position):
    label = as_label(given)
    if label is not None or partial and given is None:
        return label
    if partial and isinstance(given, Iterable) and not isinstance(given, (bytes, Mapping)):
        labels = frozenset(map(as_label, given))
        if None not in labels:
            return next(iter(labels)) if len(labels) == 1 else labels
    raise TypeError(
        f"sentence {sentence}, token {position} has the tag {repr(given)[:60]}, but tags must be str, int or "
        + ("bool, or None for any label, or a set of labels" if partial else "bool")
    )


def number_tags(list tags not None, const int64_t[::1] lengths not None, *, bint partial, Py_ssize_t first=0):
    """Check that sentences of these lengths have a label for each token.

    With `partial`, a tag may also be None or several labels, which become a frozenset. `first` is the
    caller's index of the first sentence. Returns the tags as lists, the distinct tags in order of appearance,
    and each token's index into those.
    """
    cdef Py_ssize_t s, t, done = 0
    cdef list row
    cdef bint copied
    cdef dict numbers = {}
    cdef list rows = [
        given if type(given) is list else as_list(given, f"the tags of sentence {first + s}")
        for s, given in enumerate(tags)
    ]
    if len(rows) != lengths.shape[0]:
        raise ValueError(
            f"there are {lengths.shape[0]} sentences but {len(rows)} lists of tags, "
            f"so sentence {min(len(rows), lengths.shape[0])} has no partner"
        )
    cdef int32_t[::1] ids = np.empty(np.sum(lengths), np.int32)
    for s, row in enumerate(rows):
        if len(row) != lengths[s]:
            raise ValueError(f"sentence {first + s} has {lengths[s]} tokens but {len(row)} tags")
        copied = False
        for t in range(lengths[s]):
            tag = row[t]
            if type(tag) is not str and type(tag) is not int:
                if not copied:  # The caller's own list is left as it is.
                    row, copied = row[:], True
                tag = row[t] = as_tag(tag, partial, first + s, t)
            number = numbers.get(tag)
            if number is None:
                number = numbers[tag] = len(numbers)
            ids[done + t] = number
        rows[s] = row
        done += lengths[s]
    return rows, list(numbers), np.asarray(ids)
