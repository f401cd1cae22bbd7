"""Find phrases among the runs of a text, turn rules' matches into constraints, and find the runs to hide."""

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memset

from pyseqlab._core._memory cimport Int32s
from pyseqlab._core._simd cimport prefetch
from pyseqlab.models.raw_text._runs cimport BLANK_LINE, Runs, Segment, new_span
from pyseqlab.text._strings cimport Key, Strings, filter_byte, find, id_of, make_key, may_hold
from pyseqlab.text._utf8 cimport Text

import numpy as np

cdef enum:  # A run in a match has the number 4 * rule + these flags.
    BEGINS = 1
    ENDS = 2


@cython.final
cdef class Phrases:
    """A trie of phrases, whose edges are runs. So a phrase matches whole runs, whatever the spacing."""

    cdef Strings words
    cdef Strings edges      # The key (node, word) has the number of the next node. The root is -1.
    cdef Int32s rules       # Each node has the rule of the phrase that ends there, or -1.

    def __cinit__(self):
        self.words, self.edges, self.rules = Strings(), Strings(), Int32s()

    def add(self, Runs phrase not None, int32_t rule):
        """Add a phrase, unless it is there already."""
        cdef int32_t edge[2]
        cdef Py_ssize_t i
        edge[0] = -1
        for i in range(phrase.count):
            edge[1] = id_of(&self.words.table, phrase.scanner.token(i), True)
            edge[0] = id_of(&self.edges.table, Text(<char*>edge, 8), True)
            if edge[0] == self.rules.size:
                self.rules.append(-1)
        if phrase.count and self.rules.data[edge[0]] < 0:
            self.rules.data[edge[0]] = rule

    def find(self, Runs runs not None):
        """List (start, end, rule) for every match that crosses no blank line."""
        cdef Int32s found = Int32s()
        cdef int32_t* words = found.extend(runs.count)
        cdef int32_t edge[2]
        cdef Py_ssize_t first, i
        cdef Key key
        cdef list matches = []
        for i in range(runs.count):
            prefetch(filter_byte(&self.words.table, make_key(runs.scanner.token(i))))
        for i in range(runs.count):
            key = make_key(runs.scanner.token(i))
            words[i] = find(&self.words.table, key) if may_hold(&self.words.table, key) else -1
        for first in range(runs.count):
            edge[0] = -1
            for i in range(first, runs.count):
                if words[i] < 0 or i > first and runs.breaks.data[i] == BLANK_LINE:
                    break
                edge[1] = words[i]
                key = make_key(Text(<char*>edge, 8))
                edge[0] = find(&self.edges.table, key) if may_hold(&self.edges.table, key) else -1
                if edge[0] < 0:
                    break
                if self.rules.data[edge[0]] >= 0:
                    matches.append((runs.starts.data[first], runs.ends.data[i], self.rules.data[edge[0]]))
        return matches


cdef Py_ssize_t count_up_to(const int32_t* offsets, Py_ssize_t count, Py_ssize_t limit) noexcept:
    """Count the ascending offsets that are at most `limit`."""
    cdef Py_ssize_t low = 0, middle
    while low < count:
        middle = (low + count) // 2
        if offsets[middle] <= limit:
            low = middle + 1
        else:
            count = middle
    return low


@cython.boundscheck(True)
def force(Runs runs not None, list matches not None, list labels not None):
    """Mark the runs of the matches that win, and give those as spans, without white space at their edges.

    Of matches that share a run, the longest wins, then the earliest, then that of the first rule.
    """
    cdef Py_ssize_t start, end, first, stop, i
    cdef int32_t rule
    cdef list spans = []
    runs.forced = Int32s()
    cdef int32_t* forced = <int32_t*>memset(runs.forced.extend(runs.count), -1, runs.count * sizeof(int32_t))
    for _, start, rule, end in sorted([(start - end, start, rule, end) for start, end, rule in matches]):
        first = count_up_to(runs.ends.data, runs.count, start)
        stop = i = count_up_to(runs.starts.data, runs.count, end - 1)
        while i > first and forced[i - 1] < 0:
            i -= 1
        if i == first < stop and start < end:
            label = labels[rule]
            for i in range(first, stop):
                forced[i] = 4 * rule + BEGINS * (i == first) + ENDS * (i == stop - 1)
            start, end = max(start, runs.starts.data[first]), min(end, runs.ends.data[stop - 1])
            spans.append(new_span(start, end, label, runs.given[start:end], 1.0))
    spans.sort()
    return spans


@cython.boundscheck(True)
def forced_sets(list segments not None, const int32_t[::1] set_of not None, int32_t free):
    """Give each run of the segments a set of labels: `set_of` its number if it is in a match, else `free`."""
    cdef Segment segment
    cdef Py_ssize_t i, t = 0
    cdef int32_t number
    sets = np.full(sum(map(len, segments)), free, np.int32)
    cdef int32_t[::1] ids = sets
    for segment in segments:
        if segment.runs.forced is not None:
            for i in range(segment.first, segment.stop):
                number = segment.runs.forced.data[i]
                if number >= 0:  # A match that crosses a cut is a span on each side of it.
                    number |= BEGINS * (i == segment.first) + ENDS * (i == segment.stop - 1)
                    ids[t + i - segment.first] = set_of[number]
        t += segment.stop - segment.first
    return sets


@cython.boundscheck(True)
def find_stretches(
    const double[:, ::1] marginals, const double[::1] inside, const double[::1] begun, Py_ssize_t first,
    list starts, const Py_ssize_t[::1] types, double least, double least_to_part,
):
    """List the stretches of runs whose chance to be `inside` a span reaches `least`, as `FoundChunks` do.

    Segment `first + s` has the marginals from `starts[s]` on. A stretch is parted where the chance that a
    span has `begun` is over `least_to_part`. It gets its runs' greatest chance, and a label of its likeliest
    type other than -1.
    """
    cdef Py_ssize_t K = marginals.shape[1], n = 0, s, t, k, start, stop
    if types.shape[0] != K or not inside.shape[0] == begun.shape[0] == marginals.shape[0]:
        raise ValueError("the types or the chances do not match the marginals")
    rows, chances = np.empty((marginals.shape[0], 4), np.int32), np.zeros(marginals.shape[0])
    cdef int32_t[:, ::1] found = rows
    cdef double[::1] greatest = chances, sums = np.empty(K)
    cdef double best = -1
    cdef bint is_open
    for s in range(len(starts) - 1):
        start, stop, is_open = starts[s], starts[s + 1], False
        for t in range(start, stop):
            if inside[t] < least:
                is_open = False
                continue
            if not is_open or begun[t] > least_to_part:
                found[n, 0], found[n, 1], is_open, best, n = first + s, t - start, True, -1, n + 1
                memset(&sums[0], 0, K * sizeof(double))
            found[n - 1, 2], greatest[n - 1] = t + 1 - start, max(greatest[n - 1], min(inside[t], 1))
            for k in range(K):
                if 0 <= types[k] < K:
                    sums[types[k]] += marginals[t, k]
                    if sums[types[k]] > best:
                        best, found[n - 1, 3] = sums[types[k]], k
    return rows[:n], chances[:n]
