"""A chunk's probability is the sum over every tagging that has that chunk."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.fitted import FittedModel
from pyseqlab.models.hmm.word_table import WordTable
from pyseqlab.models.labels import Labels
from pyseqlab.models.raw_text.emissions import labels_for
from pyseqlab.spans import find_spans
from pyseqlab.text._strings import Strings

WORDS = list("abcdef")
ROLES = {"iob2": "BI", "ioe2": "IE", "bioes": "BIES"}


def random_model(labels, scheme, seed):
    rng, K = np.random.default_rng(seed), len(labels)
    table = WordTable(
        Strings(WORDS), SparseMatrix.from_dense(2 * rng.normal(size=(len(WORDS), K))), np.zeros(K)
    )
    return FittedModel(Labels(labels), table, rng.normal(size=(K, K)), scheme=scheme)


@given(
    st.sampled_from(list(ROLES)),
    st.integers(0, 999),
    st.lists(st.sampled_from(WORDS), min_size=1, max_size=4),
)
def test_against_enumeration(scheme, seed, words):
    labels = ["O", *(f"{role}-{name}" for name in "XY" for role in ROLES[scheme])]
    model, totals = random_model(labels, scheme, seed), Counter()
    A, B = model.factor_scores(words)
    for path in itertools.product(range(len(labels)), repeat=len(words)):
        if odds := np.exp(
            B[range(len(words)), path].sum() + sum(A[step] for step in itertools.pairwise(path))
        ):
            totals.update(dict.fromkeys(["all", *find_spans([labels[i] for i in path])], odds))
    found, chunks = model.find_chunks([[], words]), list(find_spans(model.predict([words])[0]))
    assert found.rows[:, :3].tolist() == [[1, chunk.start, chunk.stop] for chunk in chunks]
    np.testing.assert_allclose(found.probabilities, [totals[chunk] / totals["all"] for chunk in chunks])


@pytest.mark.parametrize(("n_types", "length"), [(3, 9), (16, 9), (21, 1), (21, 40), (53, 12), (30, 9000)])
@pytest.mark.parametrize("has_outside", [True, False])
def test_many_labels_and_long_sentences_against_a_plain_recursion(n_types, length, has_outside):
    model = random_model(labels_for(n_types, has_outside), "bioes", n_types)
    words = list(np.random.default_rng(0).choice(WORDS, length))
    (A, B), found = model.factor_scores(words), model.find_chunks([words], outside=True)
    E, alpha, beta = np.exp(A), np.exp(B), np.ones_like(B)
    for t in range(1, length):
        alpha[t] *= alpha[t - 1] @ E / alpha[t - 1].sum()
        beta[-1 - t] = E @ (beta[-t] * np.exp(B[-t])) / beta[-t].sum()
    marginals = alpha * beta / (alpha * beta).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.marginals([words], None, 1)[0], marginals, atol=1e-12)
    path, expected = sl.viterbi(A, B)[0], []
    for first, stop in found.rows[:, 1:3]:
        steps = [(t, path[t], path[t + 1]) for t in range(first, stop - 1)]
        backwards = [alpha[t, i] * E[i, j] / (alpha[t] @ E[:, j]) for t, i, j in steps]
        expected.append(marginals[stop - 1, path[stop - 1]] * np.prod(backwards))
    np.testing.assert_allclose(found.probabilities, expected)
    inside = model.find_chunks([words])
    np.testing.assert_allclose(
        inside.probabilities, found.probabilities[np.isin(found.rows[:, 1], inside.rows[:, 1])]
    )


@pytest.mark.parametrize("tagger", [sl.CRFTagger(), sl.HMMTagger(), sl.HMMTagger(extension=True)])
def test_a_tagger_with_probabilities_gives_its_entities_confidences(tagger):
    sentences = [["Ada", "Byron", "met", "Li"], ["Li", "met", "Ada"], ["We", "met", "Byron"]]
    tagger.fit(sentences, [["B-P", "I-P", "O", "B-P"], ["B-P", "O", "B-P"], ["O", "O", "B-P"]])
    [span], taggings = (
        tagger.predict_entities("We met Ada Byron"),
        tagger.predict_nbest(["We", "met", "Ada", "Byron"], 99),
    )
    total = sum(np.exp(score) for _, score in taggings)
    with_span = sum(np.exp(score) for tags, score in taggings if ("P", 2, 4) in find_spans(tags))
    assert span[:3] == (7, 16, "P")
    assert span.confidence == pytest.approx(with_span / total, abs=0.01)
