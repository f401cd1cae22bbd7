"""The spans on a decoded path, and the evidence for each.

Label 0 is O. Then each type has four labels: B, I, E and S.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from pyseqlab.models.text._runs cimport Runs, new_span

import numpy as np

cdef enum:
    BEGIN
    INSIDE
    END
    SINGLE

N_MARGINS = 5


cdef double margin(const double* scores, Py_ssize_t K, Py_ssize_t label) noexcept nogil:
    """By how much a label's score is above every other."""
    cdef double best = -INFINITY
    cdef Py_ssize_t j
    for j in range(K):
        if scores[j] > best and j != label:
            best = scores[j]
    return scores[label] - best


def find_chunks(const double[:, ::1] B not None, const int32_t[::1] path not None, list starts not None):
    """For each sequence a list of (first token, stop, type), and a row of margins for each of those."""
    cdef Py_ssize_t s, t, first, start, stop, n = 0, K = B.shape[1], role
    cdef double least = 0, here, at_first = 0
    cdef list found = [], chunks
    if path.shape[0] != B.shape[0]:
        raise ValueError("the path does not match the scores")
    margins = np.empty((B.shape[0], N_MARGINS))
    cdef double[:, ::1] rows = margins
    for s in range(len(starts) - 1):
        start, stop, chunks = starts[s], starts[s + 1], []
        if not 0 <= start <= stop <= B.shape[0] or start != (starts[s] if s else 0):
            raise ValueError("the sequences do not match the scores")
        first = start
        for t in range(start, stop):
            if not 0 < path[t] < K:
                continue
            role, here = (path[t] - 1) % 4, margin(&B[t, 0], K, path[t])
            if role == BEGIN or role == SINGLE:
                first, least, at_first = t, here, here
            least = min(least, here)
            if role == END or role == SINGLE:
                chunks.append((first - start, t + 1 - start, (path[t] - 1) // 4))
                rows[n, 0], rows[n, 1], rows[n, 2] = least, at_first, here
                rows[n, 3] = margin(&B[first - 1, 0], K, path[first - 1]) if first > start else INFINITY
                rows[n, 4] = margin(&B[t + 1, 0], K, path[t + 1]) if t + 1 < stop else INFINITY
                n += 1
        found.append(chunks)
    return found, margins[:n]


@cython.boundscheck(True)
def add_spans(list spans not None, str text, Runs runs not None, Py_ssize_t first, list chunks not None, list types not None, confidences):
    """Append a Span for each chunk of the piece that begins at run `first`."""
    cdef Py_ssize_t start, stop, kind
    for start, stop, kind in chunks:
        if not 0 <= first + start < first + stop <= runs.count:
            raise IndexError("the text has no such runs")
        start, stop = runs.starts.data[first + start], runs.ends.data[first + stop - 1]
        spans.append(new_span(start, stop, types[kind], text[start:stop], next(confidences)))
