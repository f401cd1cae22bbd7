"""The decoder beside hmmlearn's compiled recursions, one call per sequence, and librosa's sparse Viterbi."""

import numpy as np
import pytest
from hmmlearn import _hmmc

import pyseqlab as sl
from benchmarks.corpora import tagged
from benchmarks.memory import in_new_process, megabytes

LENGTH = 20


def random_problem(K, *shape):
    random = np.random.default_rng(K)
    return random.normal(size=(K, K)), random.normal(size=(*shape, K))


def hmmlearn_viterbi(A, sequences):
    """hmmlearn takes probabilities, and need not have them sum to 1."""
    initial, transition = np.ones(len(A)), np.exp(A)
    return lambda: [_hmmc.viterbi(initial, transition, B)[1] for B in sequences]


def compare_batches(compare, A, sequences, target):
    B, lengths = np.concatenate(sequences), np.array([len(B) for B in sequences])
    decoder = sl.Decoder(A)
    peers = {"hmmlearn": hmmlearn_viterbi(A, sequences)}
    paths, _ = compare(
        lambda: decoder.viterbi_batch(B, lengths), peers, target=target, count=len(B), rounds=5
    )
    assert paths[: lengths[0]].tolist() == hmmlearn_viterbi(A, sequences[:1])()[0].tolist()


@pytest.mark.parametrize(("K", "count", "target"), [(17, 2000, 8), (45, 1000, 10), (512, 20, 18)])
def test_viterbi_random(compare, K, count, target):
    A, B = random_problem(K, count, LENGTH)
    compare_batches(compare, A, list(B), target)


@pytest.mark.parametrize(
    ("corpus", "count", "target"),
    [("ewt-upos", 2000, 8), pytest.param("lithuanian", 100, 200, marks=pytest.mark.slow)],
)
def test_viterbi_trained(compare, corpus, count, target):
    tagger = sl.PerceptronTagger().fit(*tagged(corpus, "train"))
    sentences = tagged(corpus, "dev")[0][:count]
    sequences = [tagger.factor_scores(tokens)[1] for tokens in sentences]
    compare_batches(compare, tagger.factor_scores(sentences[0])[0], sequences, target)


@pytest.mark.slow
def test_viterbi_banded(compare):
    sequence = pytest.importorskip("librosa.sequence", reason="librosa 1.0 needs Python 3.12")
    K, T = 1024, 2000
    random = np.random.default_rng(0)
    transition = random.uniform(0.1, 1, (K, K)) * (abs(np.subtract.outer(range(K), range(K))) <= 12)
    transition /= transition.sum(axis=1, keepdims=True)
    probabilities = random.uniform(0.01, 1, (T, K))
    with np.errstate(divide="ignore"):
        A, B = np.log(transition), np.log(probabilities)

    def peer():
        return sequence.viterbi(probabilities.T, transition, transition_min_prob=1e-30)

    expected, decoder = peer(), sl.Decoder(A)
    path, _ = compare(lambda: decoder.viterbi(B), {"librosa": peer}, target=20, count=T)
    assert path.tolist() == expected.tolist()


@pytest.mark.parametrize("K", [3, 17])
def test_viterbi_long(compare, K):
    A, B = random_problem(K, 100_000)
    compare(lambda: sl.viterbi(A, B), {"hmmlearn": hmmlearn_viterbi(A, [B])}, target=2, count=len(B))


def test_viterbi_with_a_new_decoder_for_each_sequence(compare):
    A, B = random_problem(17, 1000, LENGTH)
    sequences = list(B)
    peers = {"hmmlearn": hmmlearn_viterbi(A, sequences)}
    compare(lambda: [sl.Decoder(A).viterbi(B)[0] for B in sequences], peers, target=2, count=len(sequences))


@pytest.mark.parametrize(("K", "target"), [(17, 4), (45, 8)])
def test_posteriors(compare, K, target):
    """log Z, marginals and transition counts. hmmlearn is given exp(B) ready made."""
    A, B = random_problem(K, 1000, LENGTH)
    initial, transition, likelihoods = np.ones(K), np.exp(A), np.exp(B)

    def peer():
        counts = np.zeros((K, K))
        for sequence in likelihoods:
            _, forward, scales = _hmmc.forward_scaling(initial, transition, sequence)
            backward = _hmmc.backward_scaling(initial, transition, sequence, scales)
            counts += _hmmc.compute_scaling_xi_sum(forward, transition, backward, sequence)
        return counts

    decoder = sl.Decoder(A)
    found = compare(lambda: decoder.posteriors_batch(B), {"hmmlearn": peer}, target=target, count=B.size // K)
    np.testing.assert_allclose(found[2], peer())


def test_viterbi_two_threads(compare):
    A, B = random_problem(45, 20_000, LENGTH)
    decoder = sl.Decoder(A)
    peers = {"one thread": lambda: decoder.viterbi_batch(B)}
    compare(lambda: decoder.viterbi_batch(B, n_jobs=2), peers, target=1.7, count=20_000 * LENGTH)


def memory_for_ten_million_steps():
    random = np.random.default_rng(0)
    B = np.lib.stride_tricks.sliding_window_view(random.standard_normal(10_000_016, np.float32), 17)
    before = megabytes("VmRSS")
    sl.viterbi(random.normal(size=(17, 17)), B)
    return megabytes() - before


def test_ten_million_steps(record):
    record("MB beyond B", in_new_process(memory_for_ten_million_steps), at_most=300)
