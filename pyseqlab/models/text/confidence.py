"""The probability that a predicted span is right.

A perceptron's scores, divided by a temperature, give each span a probability as a CRF's would. That ranks
spans well but is not calibrated, so a logistic regression on held-out spans corrects it (Platt, 1999).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.fitted import Scores

TEMPERATURE = 40.0
"""About the perceptron's margin, which sets the scale of its scores."""

PRIOR = np.array([0.0, 1.0, 0.0, 0.0])
"""The weights that leave a probability as it is. With few held-out spans, the fitted ones stay near these."""


def evidence_of(probabilities: Scores, lengths: NDArray[np.intp]) -> Scores:
    """The regression's inputs for each span: 1, its log odds, whether it is one token, and its log length."""
    p = probabilities.clip(1e-6, 1 - 1e-4)
    return np.array([np.ones(len(p)), np.log(p / (1 - p)), lengths == 1, np.log(lengths)]).T


def confidences(evidence: Scores, weights: Scores) -> Scores:
    sure: Scores = np.exp(-np.logaddexp(0, -(evidence * weights).sum(axis=1)))
    return sure


def fit_weights(evidence: Sequence[Scores], right: Sequence[bool]) -> Scores:
    """The likeliest weights, under a standard normal prior around PRIOR.

    Each step maximises a quadratic lower bound (Jaakkola and Jordan, 2000), so none can overshoot.
    """
    if not right:
        return PRIOR
    X, weights = np.concatenate(evidence), PRIOR
    pull = X.T @ (np.array(right) - 0.5) + PRIOR
    for _ in range(100):
        size = np.abs(X @ weights) + 1e-9
        weights = np.linalg.solve((X.T * np.tanh(size / 2) / (2 * size)) @ X + np.eye(len(PRIOR)), pull)
    return weights
