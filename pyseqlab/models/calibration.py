"""The one way to turn a model's scores into honest probabilities: a logistic regression on held-out examples.

Each example has some evidence for each of its choices, such as the model's own score, and

    P(choice) = softmax(evidence @ weights)

With the score as the only evidence, this is temperature scaling (Guo et al., 2017). With a choice between
right and wrong, it is Platt's (1999). The examples come from `Folds.splits`, and are scored by a second model
that was trained without them.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.fitted import Scores

LEAST_WEIGHT = 0.1
"""The first evidence is the model's own score. It keeps this weight even if it seems to tell nothing, so
that a higher score always means a higher probability."""

MOST_STEPS = 50
"""Newton's method takes at most this many steps."""

LEAST_GAIN = 1e-6
"""Newton's method stops at a step that would gain less than this in log likelihood."""


def fit_weights(
    evidence: Scores,
    gold: NDArray[np.integer],
    prior: Sequence[float],
    strength: float,
    importance: Scores | None = None,
) -> Scores:
    """The likeliest weights for evidence of the shape (examples, choices, weights).

    They have a normal prior around `prior`, with the precision `strength`. As in Platt's method, each
    target gives 1 / (N + 2) to the other choices, so that a few right answers bring no certainty.
    """
    n_examples, n_choices, n_weights = evidence.shape
    importance = np.ones(n_examples) if importance is None else importance / importance.mean()
    right = evidence[np.arange(n_examples), gold]
    wrong = (evidence.sum(axis=1) - right) / max(n_choices - 1, 1)
    target = importance @ (right + (wrong - right) / (n_examples + 2))

    def loss(weights: Scores) -> float:
        logits = evidence @ weights
        log_totals = logits.max(axis=1) - np.log(softmax(logits).max(axis=1))
        return float(
            importance @ log_totals - target @ weights + strength / 2 * np.sum((weights - prior) ** 2)
        )

    weights = np.array(prior, np.float64)
    for _ in range(MOST_STEPS):
        weighted = softmax(evidence @ weights)[:, :, None] * evidence
        means = weighted.sum(axis=1)
        gradient = importance @ means - target + strength * (weights - prior)
        second = np.tensordot(weighted * importance[:, None, None], evidence, ([0, 1], [0, 1]))
        hessian = second - (means.T * importance) @ means + strength * np.eye(n_weights)
        step, before = np.linalg.solve(hessian, gradient), loss(weights)
        if weights[0] - step[0] < LEAST_WEIGHT:  # The first weight stops there, and the others make up.
            step[0] = weights[0] - LEAST_WEIGHT
            step[1:] = np.linalg.solve(hessian[1:, 1:], gradient[1:] - hessian[1:, 0] * step[0])
        while gradient @ step > LEAST_GAIN and loss(weights - step) > before:
            step /= 2
        if gradient @ step <= LEAST_GAIN:
            break
        weights -= step
    return weights.astype(np.float32).astype(np.float64)  # Rounded, since the last bits vary by CPU.


def softmax(logits: Scores) -> Scores:
    """Each row's exponentials, divided by their sum."""
    with np.errstate(under="ignore"):
        odds: Scores = np.exp(logits - logits.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
    return odds
