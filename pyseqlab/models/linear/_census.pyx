"""What a training set shows of each feature, which settles the weights that a CRF gives it."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t

from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.models.linear._feature_scorer cimport Parts

import numpy as np

from pyseqlab.features.sparse import SparseMatrix


def measure_features(FeatureBatch batch not None, Py_ssize_t n_features, const uint8_t[::1] tokens=None):
    """For each feature: (how often it occurs, its largest magnitude, the sum of its squares).

    `tokens` is a mask of those to look at.
    """
    cdef const int64_t* ends = batch.ends.data
    cdef const int32_t* ids = batch.ids.data
    cdef const double* values = batch.values.data if batch.values.size else NULL
    cdef double[:, ::1] figures = np.zeros((n_features, 3))
    cdef double* figure
    cdef double value
    cdef Py_ssize_t t, i
    for t in range(batch.n_tokens):
        if tokens is None or tokens[t]:
            for i in range(ends[t], ends[t + 1]):
                figure, value = &figures[ids[i], 0], fabs(values[i]) if values else 1
                figure[0] += 1
                figure[1] = max(figure[1], value)
                figure[2] += value * value
    return tuple(np.asarray(figures).T)


cdef struct Run:
    int32_t column      # the last that the feature was seen with
    int32_t count       # how often


def seen_pairs(FeatureBatch batch not None, gold, Parts parts not None, Py_ssize_t n_features, int32_t least):
    """Zero weights for the features and columns that occur together at least this often."""
    cdef Py_ssize_t i, k
    order = np.argsort(gold, kind="stable")
    bounds = gold[order].searchsorted(np.arange(parts.n_labels + 1))
    tokens = [[order[bounds[k]:bounds[k + 1]]] for k in range(parts.n_labels)]
    tokens += [[] for _ in range(parts.n_labels, parts.n_columns)]
    for k in range(parts.n_labels):
        for i in range(parts.starts[k], parts.starts[k + 1]):
            tokens[parts.columns[i]].append(tokens[k][0])

    cdef const int64_t* ends = batch.ends.data
    cdef const int32_t* ids = batch.ids.data
    cdef int32_t[::1] counts = np.zeros(n_features, np.int32), found = np.empty(n_features + 1, np.int32)
    cdef const int64_t[::1] group
    cdef Py_ssize_t t, j, n_found
    cdef int32_t column
    cdef Run[::1] runs = np.full(2 * n_features, -1, np.int32).view([("column", "i4"), ("count", "i4")])
    cdef Run* run
    features = []
    for column in range(parts.n_columns):
        n_found = 0
        for group in tokens[column]:
            for t in range(group.shape[0]):
                for j in range(ends[group[t]], ends[group[t] + 1]):
                    run = &runs[ids[j]]
                    run[0] = Run(column, run.count * (run.column == column) + 1)
                    found[n_found] = ids[j]
                    n_found += run.count == least
        features.append(np.array(found[:n_found]))
        np.asarray(counts)[features[column]] += 1

    weights = SparseMatrix.from_counts(counts, np.empty(np.sum(counts), np.int32), np.zeros(np.sum(counts)))
    places = weights.starts[:n_features].copy()
    for column, rows in enumerate(features):
        weights.columns[places[rows]] = column
        places[rows] += 1
    return weights
