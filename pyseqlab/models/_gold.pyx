"""The loop over every gold tag."""

from libc.stdint cimport int32_t, int64_t

import numpy as np

from pyseqlab.features._batch import as_list


def number_tags(list tags not None, const int64_t[::1] lengths not None):
    """Check that sentences of these lengths have a str for each token.

    Returns the tags as lists, the distinct labels in order of appearance, and each token's index into those.
    """
    cdef Py_ssize_t s, t, done = 0
    cdef list row
    cdef dict numbers = {}
    cdef list rows = [
        given if type(given) is list else as_list(given, f"the tags of sentence {s}")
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
            raise ValueError(f"sentence {s} has {lengths[s]} tokens but {len(row)} tags")
        for t in range(lengths[s]):
            tag = row[t]
            if type(tag) is not str:
                if not isinstance(tag, str):
                    raise TypeError(f"sentence {s} has the tag {repr(tag)[:60]}, but tags must be str")
                tag = str.__str__(tag)  # The text of a numpy string or of an enum's member.
            number = numbers.get(tag)
            if number is None:
                number = numbers[tag] = len(numbers)
            ids[done + t] = number
        done += lengths[s]
    return rows, list(numbers), np.asarray(ids)
