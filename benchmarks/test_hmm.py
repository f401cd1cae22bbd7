"""The baseline and the HMM, beside rustling's HMM and NLTK's TnT."""

import functools
import tracemalloc

import pytest

import pyseqlab as sl
from benchmarks.corpora import tagged


def n_tokens(sentences):
    return sum(map(len, sentences))


@functools.cache
def fitted(corpus, extension):
    return sl.HMMTagger(extension=extension).fit(*tagged(corpus, "train"))


def fit_rustling(sentences, tags):
    peer = pytest.importorskip("rustling.hmm").HiddenMarkovModel(n_states=len(fitted("ewt-upos", False).labels_))
    peer.fit(sentences, tags)
    return peer


def test_hmm_training(compare):
    sentences, tags = tagged("ewt-upos", "train")
    peers = {"rustling HMM": lambda: fit_rustling(sentences, tags)}
    compare(lambda: sl.HMMTagger().fit(sentences, tags), peers, target=2, count=n_tokens(sentences))
