"""The HMM and its extension, beside rustling's HMM and NLTK's TnT, and Baum-Welch beside hmmlearn."""

import copy
import functools
import timeit

import pytest

import pyseqlab as sl
from benchmarks.calibration import confidences
from benchmarks.corpora import n_tokens, tagged
from benchmarks.hmm_trials import annotate, hmmlearn_twin, planted_errors_found
from benchmarks.memory import in_new_process, megabytes
from benchmarks.peers import RustlingHMM, TnT

MODELS = pytest.mark.parametrize("extension", [False, True], ids=["textbook", "extension"])


@functools.cache
def fitted(corpus, extension):
    return sl.HMMTagger(extension=extension).fit(*tagged(corpus, "train"))


def test_hmm_training(compare):
    train = tagged("ewt-upos", "train")
    peers = {"rustling HMM": lambda: RustlingHMM().fit(*train)}
    compare(lambda: sl.HMMTagger().fit(*train), peers, target=2, count=n_tokens(train[0]))


def test_hmm_tagging(compare):
    tagger, peer = fitted("ewt-upos", False), RustlingHMM().fit(*tagged("ewt-upos", "train"))
    sentences, _ = tagged("ewt-upos", "test")
    # The peer gives state numbers, and is not charged for naming them.
    peers = {"rustling HMM": lambda: peer.predict(sentences)}
    compare(lambda: tagger.predict(sentences), peers, target=3, count=n_tokens(sentences), rounds=25)


def test_extended_hmm_training(compare):
    train = tagged("ewt-upos", "train")
    peers = {"NLTK TnT": lambda: TnT().fit(*train)}
    compare(lambda: sl.HMMTagger(extension=True).fit(*train), peers, count=n_tokens(train[0]), rounds=3)


def test_extended_hmm_tagging(compare):
    tagger, peer = fitted("ewt-upos", True), TnT().fit(*tagged("ewt-upos", "train"))
    sentences, _ = tagged("ewt-upos", "test")
    # From its second round on, the peer has every word's candidate tags cached. Ours keeps nothing.
    peers = {"NLTK TnT": lambda: peer.predict(sentences)}
    compare(lambda: tagger.predict(sentences), peers, target=10, count=n_tokens(sentences))


@MODELS
def test_hmm_one_sentence_at_a_time(compare, extension):
    tagger, (sentences, _) = fitted("ewt-upos", extension), tagged("ewt-upos", "test")
    peers = {"our batch call": lambda: tagger.predict(sentences)}
    compare(
        lambda: list(map(tagger.predict_one, sentences)),
        peers,
        target=0.5,
        count=n_tokens(sentences),
        rounds=25,
    )


def memory_to_train(extension):
    fitted("korean", extension)
    return megabytes()


@MODELS
def test_hmm_with_1067_tags(record, extension):
    tagger, (sentences, _) = fitted("korean", extension), tagged("korean", "test")
    record(
        "thousand tokens a second",
        n_tokens(sentences) / timeit.timeit(lambda: tagger.predict(sentences), number=1) / 1000,
    )
    record("MB to train", in_new_process(memory_to_train, extension), at_most=500)


@pytest.mark.parametrize(
    ("corpus", "split", "target"),
    [
        ("gum", "dev", 94.8),
        ("ewt-upos", "test", 93.7),
        ("ewt-xpos", "test", None),
        ("oct27", "test", None),
        ("lithuanian", "test", None),
        ("korean", "test", None),
    ],
)
def test_hmm_accuracy(record, corpus, split, target):
    held_out = tagged(corpus, split)
    record("baseline", 100 * sl.BaselineTagger().fit(*tagged(corpus, "train")).score(*held_out))
    record("textbook", 100 * fitted(corpus, False).score(*held_out))
    record("extension", 100 * fitted(corpus, True).score(*held_out), at_least=target)


@pytest.mark.slow
def test_baum_welch(compare):
    sentences, _ = tagged("ewt-upos", "train")
    start = sl.HMMTagger(n_states=17, iterations=1, k_transition=0, k_emission=0).fit(sentences, None)
    # The peer is given word ids, and is not charged for finding them.
    fit_peer, peers = hmmlearn_twin(start, sentences, 5), []
    ours = compare(
        lambda: copy.copy(start).reestimate(sentences, iterations=5),
        {"hmmlearn": lambda: peers.append(fit_peer())},
        target=5,
        count=5 * n_tokens(sentences),
        rounds=3,
    )
    theirs = list(peers[0].monitor_.history)
    assert [record["log_likelihood"] for record in ours.history_] == pytest.approx(theirs, rel=1e-9)


@pytest.mark.parametrize("corpus", ["ewt-upos", "oct27", "wnut17", "lithuanian"])
def test_extended_hmm_confidence(record, corpus):
    confidence, right = confidences(fitted(corpus, True), *tagged(corpus, "test"))
    record("mean confidence less accuracy", 100 * (confidence.mean() - right.mean()))
    record("% of mistakes over 0.999", 100 * (confidence[~right] > 0.999).mean(), at_most=5)


@pytest.mark.slow
@pytest.mark.parametrize("corpus", ["ewt-upos", "oct27", "chunks"])
def test_recipes(record, corpus):
    train, test = tagged(corpus, "train"), tagged(corpus, "test")
    record("% of planted errors ranked first", 100 * planted_errors_found(*(rows[:2000] for rows in train)))
    for name, by_doubt in ("at random", False), ("by doubt", True):
        record(f"5,000 tokens chosen {name}", 100 * annotate(*train, by_doubt=by_doubt).score(*test))
