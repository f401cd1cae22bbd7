"""The taggers beside their peers on other sizes, label sets and shapes than the headline rows have."""

import functools
from itertools import chain

import pytest

import pyseqlab as sl
from benchmarks import peers
from benchmarks.corpora import data_path, joined, n_tokens, tagged


def brown():
    files = [sl.read_tagged(data_path(f"slash/brown/ca0{n}.gz")) for n in range(1, 6)]
    sentences, tags = (list(chain(*column)) for column in zip(*files, strict=True))
    return (sentences[:400], tags[:400]), sentences[400:]


# name: a function that gives ((sentences, tags) to train on, sentences to predict)
CORPORA = {
    "30 sentences": lambda: ([rows[:30] for rows in tagged("gum", "train")], tagged("gum", "dev")[0][:250]),
    "documents": lambda: (joined(tagged("uner", "dev"), 200), joined(tagged("uner", "test"), 200)[0]),
    "120 labels": brown,
}
MODELS = {
    "perceptron": (sl.PerceptronTagger, peers.CRFsuitePerceptron),
    "CRF": (sl.CRFTagger, peers.CRFsuite),
    "extended HMM": (functools.partial(sl.HMMTagger, extension=True), peers.TnT),
}
slow = functools.partial(pytest.param, marks=pytest.mark.slow)
EVERY_CASE = pytest.mark.parametrize(
    ("model", "corpus"),
    [
        (slow if corpus != "30 sentences" else pytest.param)(model, corpus)
        for model in MODELS
        for corpus in CORPORA
    ],
)
FITTED = {}


def fit(kind, corpus, train):
    FITTED[kind, corpus] = kind().fit(*train)


@EVERY_CASE
def test_fit(compare, model, corpus):
    (ours, peer), (train, _) = MODELS[model], CORPORA[corpus]()
    theirs = {peer.name: lambda: fit(peer, corpus, train)}
    compare(lambda: fit(ours, corpus, train), theirs, count=n_tokens(train[0]), rounds=3, patience=2)


@EVERY_CASE
def test_predict(compare, model, corpus):
    train, sentences = CORPORA[corpus]()
    ours, peer = (FITTED.get((kind, corpus)) or kind().fit(*train) for kind in MODELS[model])
    theirs = {peer.name: lambda: peer.predict(sentences)}
    compare(lambda: ours.predict(sentences), theirs, count=n_tokens(sentences), patience=1)
