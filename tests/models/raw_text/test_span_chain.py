import itertools

import numpy as np
import pytest

import pyseqlab as sl
from pyseqlab._core._span_chain import SpanChain
from pyseqlab.models.raw_text.chunks import labels_for


@pytest.mark.parametrize(("n_types", "T"), [(1, 1), (1, 6), (2, 5), (3, 4), (4, 3)])
@pytest.mark.parametrize("spread", [1, 6])
def test_probabilities_are_those_of_enumeration(n_types, T, spread):
    rng, labels = np.random.default_rng(T), labels_for(n_types)
    K, (A, start, end) = len(labels), sl.span_constraints(labels, "bioes")
    A, B = A + rng.normal(0, spread, (K, K)), rng.normal(0, spread, (T, K))
    paths = np.array(list(itertools.product(range(K), repeat=T)), np.int32)
    scores = B[np.arange(T), paths].sum(1) + A[paths[:, :-1], paths[:, 1:]].sum(1)
    odds = np.exp((scores + start[paths[:, 0]] + end[paths[:, -1]]) / 2)
    chosen = paths[np.argsort(-odds)[:5]][: np.count_nonzero(odds)]
    expected = []
    for path, t in itertools.product(chosen, range(T)):
        stop = next(i + 1 for i in range(t, T) if labels[path[i]][0] in "OSE")
        expected.append(odds[(paths[:, t:stop] == path[t:stop]).all(1)].sum() / odds.sum())
    lengths = np.array([0] + [T] * len(chosen), np.int64)
    found = SpanChain(A, 2).probabilities(np.tile(B, (len(chosen), 1)), lengths, chosen.ravel())
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_extreme_scores_give_probabilities():
    rng, (A, start, end) = np.random.default_rng(0), sl.span_constraints(labels_for(3), "bioes")
    A, B = A + rng.normal(0, 1e4, A.shape), rng.normal(0, 1e4, (3000, 13))
    path = sl.viterbi(A, B, start=start, end=end)[0]
    found = SpanChain(A, 1).probabilities(B, np.array([3000], np.int64), path)
    assert ((found >= 0) & (found <= 1 + 1e-9)).all()


@pytest.mark.parametrize(
    ("lengths", "path"), [([3], [0, 0]), ([3, -1], [0, 0]), ([2], [0, 5]), ([2], [-1, 0])]
)
def test_arrays_that_do_not_match_are_refused(lengths, path):
    chain = SpanChain(np.zeros((5, 5)), 1)
    with pytest.raises(ValueError, match=r"match|range"):
        chain.probabilities(np.zeros((2, 5)), np.array(lengths, np.int64), np.array(path, np.int32))


def test_a_long_sequence_agrees_with_the_general_recursion():
    rng, labels = np.random.default_rng(1), labels_for(21)
    A, start, end = sl.span_constraints(labels, "bioes")
    A, B = A + rng.normal(0, 1, A.shape), rng.normal(0, 4, (2000, len(labels)))
    decoder = sl.Decoder(A, start=start, end=end)
    path = decoder.viterbi(B)[0]
    closing = np.array([labels[label][0] in "OSE" for label in path])
    found = SpanChain(A, 1).probabilities(B, np.array([2000], np.int64), path)
    np.testing.assert_allclose(
        found[closing], decoder.marginals(B)[np.arange(2000), path][closing], atol=0.01
    )
