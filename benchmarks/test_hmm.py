"""The HMM and its extension, beside rustling's HMM and NLTK's TnT."""

import functools
import timeit

import pytest

import pyseqlab as sl
from benchmarks.corpora import n_tokens, tagged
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
