"""The labels that each token may take: gold labels, partial labels and `allowed` are all this one type."""

cimport cython
from libc.math cimport INFINITY

from itertools import accumulate, chain

import numpy as np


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
        """(each token's set, a row for each set that marks its labels)"""
        marks = np.eye(self.n_labels + self.starts.shape[0] - 1, self.n_labels, dtype=bool)
        marks[np.arange(self.n_labels, len(marks)).repeat(np.diff(self.starts)), self.members] = True
        return np.asarray(self.set_ids), marks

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
