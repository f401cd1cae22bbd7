"""The HMM and its extension, beside rustling's HMM and NLTK's TnT."""

import functools
import os
import subprocess
import sys
import timeit

import pytest

import pyseqlab as sl
from benchmarks.corpora import TAGGED, data_path, tagged

MODELS = pytest.mark.parametrize("extension", [False, True], ids=["textbook", "extension"])

TRAINING_MEMORY = """
import re, sys, pyseqlab as sl
sl.HMMTagger(extension=sys.argv[2] == "True").fit(*sl.read_tagged(sys.argv[1], column="xpos"))
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def n_tokens(sentences):
    return sum(map(len, sentences))


@functools.cache
def fitted(corpus, extension):
    return sl.HMMTagger(extension=extension).fit(*tagged(corpus, "train"))


def fit_rustling(sentences, tags):
    peer = pytest.importorskip("rustling.hmm").HiddenMarkovModel(n_states=1)  # The tags set the states.
    peer.fit(sentences, tags)
    return peer


def fit_tnt(sentences, tags):
    peer = pytest.importorskip("nltk.tag").TnT(C=True)
    peer.train([list(zip(*pair, strict=True)) for pair in zip(sentences, tags, strict=True)])
    return peer


def test_hmm_training(compare):
    train = tagged("ewt-upos", "train")
    peers = {"rustling HMM": lambda: fit_rustling(*train)}
    compare(lambda: sl.HMMTagger().fit(*train), peers, target=2, count=n_tokens(train[0]))


def test_hmm_tagging(compare):
    tagger, peer = fitted("ewt-upos", False), fit_rustling(*tagged("ewt-upos", "train"))
    sentences, _ = tagged("ewt-upos", "test")
    # The peer gives state numbers, and is not charged for naming them.
    peers = {"rustling HMM": lambda: peer.predict(sentences)}
    compare(lambda: tagger.predict(sentences), peers, target=3, count=n_tokens(sentences), rounds=25)


def test_extended_hmm_training(compare):
    train = tagged("ewt-upos", "train")
    peers = {"NLTK TnT": lambda: fit_tnt(*train)}
    compare(lambda: sl.HMMTagger(extension=True).fit(*train), peers, count=n_tokens(train[0]), rounds=3)


def test_extended_hmm_tagging(compare):
    tagger, peer = fitted("ewt-upos", True), fit_tnt(*tagged("ewt-upos", "train"))
    sentences, _ = tagged("ewt-upos", "test")
    # From its second round on, the peer has every word's candidate tags cached. Ours keeps nothing.
    peers = {"NLTK TnT": lambda: peer.tag_sents(sentences)}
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


@MODELS
def test_hmm_with_1067_tags(record, extension):
    tagger, (sentences, _) = fitted("korean", extension), tagged("korean", "test")
    record(
        "thousand tokens a second",
        n_tokens(sentences) / timeit.timeit(lambda: tagger.predict(sentences), number=1) / 1000,
    )
    if not os.path.exists("/proc/self/status"):
        pytest.skip("reads peak memory from /proc")
    path = data_path(TAGGED["korean"][0].format("train"))
    peak = subprocess.check_output([sys.executable, "-c", TRAINING_MEMORY, path, str(extension)])
    record("MB to train", int(peak) / 1024, at_most=500)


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
