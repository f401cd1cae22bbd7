"""The functions of docs/recipes.md do what the page says."""

import numpy as np
import pytest

from benchmarks.corpora import tagged
from benchmarks.hmm_trials import annotate, planted_errors_found, recipes


def test_the_gaussian_hmm_is_that_of_hmmlearn():
    hmm = pytest.importorskip("hmmlearn.hmm")
    rng, lengths = np.random.default_rng(1), [150, 1, 249]
    X = rng.normal(rng.normal(0, 2, (3, 2))[rng.integers(3, size=80).repeat(5)], [1, 0.5])
    means = X[[0, 100, 200]]
    peer = hmm.GaussianHMM(3, "diag", covars_prior=0, n_iter=8, tol=-np.inf, init_params="")
    peer.startprob_, peer.transmat_ = np.full(3, 1 / 3), np.full((3, 3), 1 / 3)
    peer.means_, peer.covars_ = means, np.tile(X.var(axis=0), (3, 1))
    peer.fit(X, lengths)
    variances = np.diagonal(peer.covars_, axis1=1, axis2=2)
    theirs = peer.startprob_, peer.transmat_, peer.means_, variances, list(peer.monitor_.history)
    for ours, expected in zip(recipes()["fit_gaussian_hmm"](X, lengths, means, 8), theirs, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-7, atol=1e-10)


def test_planted_errors_come_first():
    sentences, tags = tagged("oct27", "train")
    assert planted_errors_found(sentences[:500], tags[:500]) > 0.4  # Chance finds 0.02.


def test_doubtful_sentences_teach_more_than_random_ones():
    train, dev = tagged("ewt-upos", "train"), tagged("ewt-upos", "dev")
    train = train[0][::4], train[1][::4]
    assert annotate(*train, by_doubt=True).score(*dev) > annotate(*train, by_doubt=False).score(*dev)
