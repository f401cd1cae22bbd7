"""Which weights a CRF trains. Every other weight is 0."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._counts import count_pairs
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.fitted import Scores
from pyseqlab.models.linear._feature_scorer import with_full_rows
from pyseqlab.models.linear.problem import Problem

MOST_PAIRED_LABELS = 100
"""With more labels, a weight for every pair costs more than all the rest of training."""


class WeightSet(NamedTuple):
    """The settings, as in CRFsuite, that choose the weights."""

    min_freq: float
    all_possible_states: bool | None
    all_possible_transitions: bool | None

    def cells(self, problem: Problem, occurrences: Scores) -> SparseMatrix:
        """The features' starting weights: full rows, the pairs seen, and those of an earlier fit."""
        least, n_columns = max(self.min_freq, 1), problem.parts.n_columns
        seen = _seen_pairs(problem)
        seen = seen.only(seen.values >= least)
        seen = seen._replace(values=np.zeros_like(seen.values))
        # A feature that occurs once for each column costs no more memory with a full row than the data does.
        full_from = {None: max(least, n_columns), True: least, False: math.inf}[self.all_possible_states]
        cells = problem.start.weights.union(seen) if problem.start else seen
        return with_full_rows(cells, n_columns, occurrences >= full_from)

    def pairs(self, problem: Problem) -> NDArray[np.bool_]:
        """The transitions that have a weight, K x K."""
        ids, K = problem.gold.sets.ids, len(problem.gold.labels)
        if self.all_possible_transitions or (
            self.all_possible_transitions is None and K <= MOST_PAIRED_LABELS
        ):
            return np.ones((K, K), bool)
        previous = np.concatenate([ids[:1], ids])
        previous[np.concatenate([[0], problem.batch.lengths.cumsum()])] = -1
        counts, pairs = count_pairs(previous[:-1], ids, K, K), np.zeros((K, K), bool)
        pairs[counts.rows, counts.columns] = counts.values >= self.min_freq
        return pairs | (problem.start.transitions != 0) if problem.start else pairs


def _seen_pairs(problem: Problem) -> SparseMatrix:
    """How often each feature occurs with each label, and with each part of one."""
    n_features, parts = problem.n_features, problem.parts
    by_label = count_pairs(problem.batch, problem.gold.sets.ids, n_features, parts.n_labels)
    if parts.n_columns == parts.n_labels:
        return by_label
    shared = parts.of_labels().take(by_label.columns)  # For each pair, the parts of its label.
    features = by_label.rows.astype(np.int32)
    return count_pairs(
        np.concatenate([features, features.repeat(shared.counts)]),
        np.concatenate([by_label.columns, shared.columns]),
        n_features,
        parts.n_columns,
        amounts=np.concatenate([by_label.values, by_label.values.repeat(shared.counts)]),
    )
