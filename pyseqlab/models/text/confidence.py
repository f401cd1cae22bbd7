"""The probability that a predicted span is right: a logistic regression on the margins of its labels."""

from collections.abc import Sequence

import numpy as np

from pyseqlab.models.fitted import Scores

N_WEIGHTS = 6
PRIOR = np.array([0.0, 1.0, 0.0, 0.0, 0.5, 0.5])


def _inputs(margins: Scores) -> Scores:
    return np.column_stack([np.ones(len(margins)), np.tanh(margins / 100)])


def confidences(margins: Scores, weights: Scores) -> Scores:
    return 0.5 + 0.5 * np.tanh((_inputs(margins) * weights).sum(axis=1) / 2)


def fit_weights(margins: Sequence[Scores], right: Sequence[bool]) -> Scores:
    weights = PRIOR
    if right:
        rows = np.concatenate(margins)
        X = _inputs(rows)
        for _ in range(25):
            p = confidences(rows, weights)
            hessian = (X.T * p * (1 - p)) @ X + np.eye(N_WEIGHTS)
            weights = weights + 0.5 * np.linalg.solve(hessian, X.T @ (right - p) - (weights - PRIOR))
    return weights
