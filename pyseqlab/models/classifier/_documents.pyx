"""Loops over a batch in which each sentence is one token: a document."""

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

from pyseqlab._core._simd cimport kernels
from pyseqlab._core._scratch cimport Scratch, spend
from pyseqlab.features._batch cimport FeatureBatch
from pyseqlab.models.linear._feature_scorer cimport FeatureScorer
from pyseqlab.models.classifier._text_scorer cimport add_floor

import numpy as np


def count_by_label(FeatureBatch batch not None, gold, Py_ssize_t n_features):
    """(features, labels, counts): how often each feature occurs with each label, where it does at all."""
    cdef const int64_t* ends = batch.ends.data
    cdef const int32_t* ids = batch.ids.data
    cdef int64_t[::1] counts = np.zeros(n_features, np.int64)
    cdef int32_t[::1] found = np.empty(n_features + 1, np.int32)
    cdef const Py_ssize_t[::1] documents
    cdef Py_ssize_t d, i, n_found
    features, totals = [], []
    bounds = np.bincount(gold).cumsum()
    for documents in np.split(np.argsort(gold, kind="stable"), bounds[:len(bounds) - 1]):
        n_found = 0
        for d in range(documents.shape[0]):
            for i in range(ends[documents[d]], ends[documents[d] + 1]):
                found[n_found] = ids[i]
                n_found += counts[ids[i]] == 0
                counts[ids[i]] += 1
        features.append(np.array(found[:n_found]))
        totals.append(np.asarray(counts)[features[len(totals)]])
        for i in range(n_found):
            counts[found[i]] = 0
    labels = np.arange(len(features), dtype=np.int32).repeat(list(map(len, features)))
    return np.concatenate(features), labels, np.concatenate(totals)


def weigh(FeatureBatch batch not None, const float[::1] scales not None, bint unit_length):
    """Make each feature's value its scale, and drop those whose scale is 0."""
    cdef int64_t* ends = batch.ends.data
    cdef int32_t* ids = batch.ids.data
    cdef double* values = batch.values.reserve(batch.ids.size)
    cdef Py_ssize_t d, i, start = 0, n = 0
    cdef double value, squares
    for d in range(batch.n_tokens):
        squares = 0
        for i in range(start, ends[d + 1]):
            value = scales[ids[i]]
            ids[n], values[n] = ids[i], value
            n += value != 0
            squares += value * value
        start, ends[d + 1] = ends[d + 1], n
        value = 1 / sqrt(squares) if unit_length and squares else 1
        for i in range(ends[d], n):
            values[i] *= value
    batch.ids.size, batch.values.size = n, n


def best_labels(FeatureScorer scorer not None, FeatureBatch batch not None, const double[::1] floor):
    """The label id of each document, whose feature ids are the scorer's."""
    cdef int32_t[::1] labels = np.empty(batch.n_tokens, np.int32)
    cdef const int64_t* ends = batch.ends.data
    cdef Scratch scratch = Scratch()
    cdef double[::1] row = np.empty(scorer.row_stride)
    cdef double* scores = &row[0]
    cdef Py_ssize_t d
    with nogil:
        for d in range(batch.n_tokens):
            scorer.score(batch, d, scores, scratch)
            if floor is not None:
                add_floor(scores, &floor[0], floor.shape[0], ends[d + 1] - ends[d])
            labels[d] = kernels().argmax(scores, scorer.parts.n_labels)
            spend(&scratch.effort, 1000 * scorer.row_stride)
    return np.asarray(labels)
