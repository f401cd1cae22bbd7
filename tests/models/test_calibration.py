"""The one regression, against scikit-learn's and against weights that are known."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from pyseqlab.models.calibration import fit_weights, softmax


def test_two_choices_are_a_logistic_regression():
    rng = np.random.default_rng(0)
    evidence, importance = rng.normal(size=(5000, 3)), rng.integers(1, 4, 5000).astype(float)
    right = rng.random(5000) < 1 / (1 + np.exp(-evidence @ [1, -0.5, 1.5]))
    found = fit_weights(
        np.stack([0 * evidence, evidence], axis=1), right.astype(int), [0, 0, 0], 50, importance
    )
    peer = LogisticRegression(C=1 / 50, fit_intercept=False, tol=1e-8).fit(
        evidence, right, importance / importance.mean()
    )
    np.testing.assert_allclose(found, peer.coef_[0], atol=0.005)


def test_it_finds_the_temperature_that_labels_were_drawn_at():
    rng = np.random.default_rng(0)
    scores = 10 * rng.normal(size=(5000, 7))
    gold = (softmax(scores / 4).cumsum(axis=1) < rng.random((5000, 1))).sum(axis=1)
    np.testing.assert_allclose(fit_weights(scores[:, :, None], gold, [1], 1e-3), [1 / 4], rtol=0.05)


def test_a_few_right_answers_bring_no_certainty():
    scores = np.array([[0.0, 1.0]] * 8)
    [weight] = fit_weights(scores[:, :, None], np.ones(8, int), [1], 1e-6)
    np.testing.assert_allclose(softmax(weight * scores)[0], [0.1, 0.9], atol=1e-3)  # Laplace's rule
    assert fit_weights(np.empty((0, 2, 1)), np.empty(0, int), [3], 1) == [3]


def test_a_higher_score_never_means_a_lower_probability():
    scores, right = np.linspace(-1, 1, 1000), np.arange(1000) < 300
    evidence = np.column_stack([scores, np.ones(1000)])
    weights = fit_weights(np.stack([0 * evidence, evidence], axis=1), right.astype(int), [1, 0], 1)
    assert weights[0] > 0
    assert np.mean(1 / (1 + np.exp(-evidence @ weights))) == pytest.approx(0.3, abs=0.005)
