"""Cluster vectors by their direction, with the same result on every machine.

A BLAS library adds up a product's terms in an order that depends on the CPU and the number of threads, and
one rounding error can move a vector to another cluster. So every matrix product here is of whole numbers,
small enough for each sum to be exact.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

WholeVectors = NDArray[np.float32]

LENGTH = 2048
"""Vectors are scaled to this length. A dot product stays below 2**24, and so is exact in float32."""

DIMENSIONS = 128
"""Longer vectors are projected onto this many principal axes."""

SAMPLE = 32_768
"""Axes and centroids are learned from at most this many vectors."""

ITERATIONS = 6
BLOCK = 1024


def cluster(table: NDArray[Any], sizes: Sequence[int]) -> NDArray[np.int32]:
    """Return the cluster of each row of the table, in a column for each number of clusters in `sizes`."""
    random = np.random.RandomState(0)  # Unlike a Generator's, its stream never changes.
    sample = np.sort(random.permutation(len(table))[:SAMPLE])
    mean = sum(_rounded(table[rows]).sum(axis=0, dtype=np.float64) for rows in _blocks(sample)) / len(sample)
    centre = np.asarray(mean, np.float32)

    def centred(rows: NDArray[Any]) -> WholeVectors:
        return _rounded(_rounded(rows) - centre)

    if table.shape[1] > DIMENSIONS:
        axes = _principal_axes((centred(table[rows]) for rows in _blocks(sample)), random)
        vectors = np.concatenate([_rounded(centred(rows) @ axes.T) for rows in _blocks(table)])
    else:
        vectors = np.concatenate([centred(rows) for rows in _blocks(table)])
    return np.stack([_nearest(vectors, _centroids(vectors[sample], k, random)) for k in sizes], axis=1)


def _blocks(rows: NDArray[Any]) -> Iterator[NDArray[Any]]:
    return (rows[start : start + BLOCK] for start in range(0, len(rows), BLOCK))


def _rounded(rows: NDArray[Any]) -> WholeVectors:
    """Scale rows to LENGTH and round them to whole numbers. A row of zeros stays as it is."""
    rows = np.ascontiguousarray(rows, np.float64)
    lengths = np.sqrt(np.square(rows).sum(axis=1, keepdims=True))
    return np.asarray(np.rint(rows * (LENGTH / np.where(lengths > 0, lengths, 1))), np.float32)


def _principal_axes(blocks: Iterator[WholeVectors], random: "np.random.RandomState") -> WholeVectors:
    """Find DIMENSIONS orthogonal rows that span the directions of most variance, by subspace iteration."""
    wide = (block.astype(np.float64) for block in blocks)
    scatter = np.asarray(sum(block.T @ block for block in wide))
    axes = _rounded(random.randint(-LENGTH, LENGTH, (DIMENSIONS, len(scatter))))
    for _ in range(ITERATIONS):
        rows = axes @ scatter
        for i, row in enumerate(rows):  # This is Gram-Schmidt, without BLAS.
            row /= np.sqrt(np.square(row).sum()) or 1
            rows[i + 1 :] -= (rows[i + 1 :] * row).sum(axis=1, keepdims=True) * row
        axes = _rounded(rows)
    return axes


def _centroids(vectors: WholeVectors, k: int, random: "np.random.RandomState") -> WholeVectors:
    """Find k centroids by spherical k-means, started from random vectors."""
    centroids = vectors[random.permutation(len(vectors))[:k]]
    columns = np.ascontiguousarray(vectors.T, np.float64)
    for _ in range(ITERATIONS):
        nearest = _nearest(vectors, centroids).astype(np.intp)
        sums = np.stack([np.bincount(nearest, column, len(centroids)) for column in columns], axis=1)
        centroids = _rounded(sums)
    return centroids


def _nearest(vectors: WholeVectors, centroids: WholeVectors) -> NDArray[np.int32]:
    nearest = [(block @ centroids.T).argmax(axis=1) for block in _blocks(vectors)]
    return np.concatenate(nearest, dtype=np.int32)
