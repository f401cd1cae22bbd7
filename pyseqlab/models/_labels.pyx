"""The labels that each token may take: gold labels, partial labels and `allowed` are all this one type."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t

from collections.abc import Iterable, Mapping
from itertools import accumulate, chain
from numbers import Integral

import numpy as np

from pyseqlab.features._batch import as_list


def as_label(label):
    """A label as a plain str, int or bool, whether it was one of numpy's or an enum's member, or None."""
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


@cython.final
cdef class LabelSets:
    """A set of label ids for each token of some sentences, end to end.

    `set_ids` has a number for each token. One below `n_labels` stands for that label alone, and
    `n_labels + i` stands for `sets[i]`. A label that is not known at all is the set of every label. One that
    the model does not have is the empty set.
    """

    def __cinit__(self, set_ids, Py_ssize_t n_labels, sets=()):
        self.set_ids, self.n_labels = set_ids, n_labels
        self.starts = np.array([0, *accumulate(map(len, sets))], np.int64)
        self.members = np.array([*chain.from_iterable(map(sorted, sets))], np.int32)
        check_below(self.set_ids, n_labels + len(sets))
        check_below(self.members, n_labels)

    def __len__(self):
        return self.set_ids.shape[0]

    @property
    def ids(self):
        """Each token's label id, or -1 unless it has exactly one."""
        ids = np.asarray(self.set_ids)
        return np.where(ids < self.n_labels, ids, np.int32(-1))

    def table(self):
        """Each token's set, and a table with a row for each set that is True for its labels."""
        table = np.eye(self.n_labels + self.starts.shape[0] - 1, self.n_labels, dtype=bool)
        table[np.arange(self.n_labels, len(table)).repeat(np.diff(self.starts)), self.members] = True
        return np.asarray(self.set_ids), table

    def take(self, tokens):
        """The sets of these tokens, given as their numbers or as a mask."""
        sets = np.split(np.asarray(self.members), np.asarray(self.starts)[1:])[:len(self.starts) - 1]
        return LabelSets(np.asarray(self.set_ids)[tokens], self.n_labels, sets)

    cdef const int32_t* labels_of(self, Py_ssize_t token, Py_ssize_t* count) noexcept nogil:
        """A token's labels, which ascend. `count` is set to their number."""
        cdef Py_ssize_t extra = self.set_ids[token] - self.n_labels
        if extra < 0:
            count[0] = 1
            return &self.set_ids[token]
        count[0] = self.starts[extra + 1] - self.starts[extra]
        return &self.members[self.starts[extra]] if count[0] else NULL

    cdef bint holds(self, Py_ssize_t token, Py_ssize_t label) noexcept nogil:
        cdef Py_ssize_t i, count
        cdef const int32_t* labels = self.labels_of(token, &count)
        for i in range(count):
            if labels[i] == label:
                return True
        return False

    cdef bint are_single(self, Py_ssize_t first, Py_ssize_t T) noexcept nogil:
        """Whether each of these tokens has exactly one label, so that `set_ids` is a path."""
        cdef Py_ssize_t t
        cdef bint single = True
        for t in range(first, first + T):
            single &= self.set_ids[t] < self.n_labels
        return single

    cdef void restrict(
        self, Py_ssize_t first, Py_ssize_t T, double* B, Py_ssize_t row_stride, bint pass_over_empty
    ) noexcept nogil:
        """In the rows of T tokens from `first` on, give -inf to every label outside the token's set."""
        cdef Py_ssize_t t, label, count, seen
        cdef const int32_t* labels
        for t in range(T):
            labels, seen = self.labels_of(first + t, &count), 0
            if count == self.n_labels or count == 0 and pass_over_empty:
                continue
            for label in range(self.n_labels):
                if seen < count and labels[seen] == label:
                    seen += 1
                else:
                    B[t * row_stride + label] = -INFINITY


cdef int check_below(const int32_t[::1] numbers, Py_ssize_t limit) except -1:
    cdef Py_ssize_t i
    for i in range(numbers.shape[0]):
        if not 0 <= numbers[i] < limit:
            raise ValueError(f"{numbers[i]} is the id of no label or set")
    return 0
