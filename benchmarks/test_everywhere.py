"""Every model through every door, beside its fastest peer, on corpora and shapes that nothing was tuned on.

A row is named for the call, the model and the corpus. A call that no peer offers is held against our batch
call. `--quick` keeps the smallest corpora and UNER.
"""

import functools
from itertools import chain

import numpy as np
import pytest
from hmmlearn import _hmmc

import pyseqlab as sl
from benchmarks import peers
from benchmarks.corpora import EWT, TAGGED, data_path, n_tokens
from benchmarks.processes import python

UNER = "uner-en-ewt/en_ewt-ud-{}.iob2.gz"
KOREAN, LITHUANIAN = TAGGED["korean"][0], TAGGED["lithuanian"][0]
N_BEST = 5
HELD_OUT = 250
"""The most sentences that a row predicts, which keeps the slowest peers to a second or so."""


@functools.cache
def read(path, column=None):
    return sl.read_tagged(data_path(path), column=column)


def splits(path, column, train="train", size=None):
    """((sentences, tags) to train on, sentences to predict)"""
    sentences, tags = read(path.format(train), column)
    return (sentences[:size], tags[:size]), read(path.format("test"), column)[0][:HELD_OUT]


def brown():
    files = [read(f"slash/brown/ca0{n}.gz") for n in range(1, 6)]
    sentences, tags = (list(chain(*column)) for column in zip(*files, strict=True))
    return (sentences[:400], tags[:400]), sentences[400:]


def long_sentences():
    """Four labels, the entity types and O, in sentences of some 2,000 tokens."""

    def joined(rows):
        return [list(chain(*rows[start : start + 160])) for start in range(0, len(rows), 160)]

    (sentences, tags), held_out = splits(UNER, 3, "dev", 800)
    return (joined(sentences), [[tag[-3:] for tag in row] for row in joined(tags)]), joined(held_out)


def documents(column, size=None):
    """Korean sentences as texts, each labelled by the tag of its first word."""
    (sentences, tags), held_out = splits(KOREAN, column, size=size)
    return (list(map(" ".join, sentences)), [row[0] for row in tags]), list(map(" ".join, held_out))


SENTENCES = {
    "30 sentences": lambda: splits(LITHUANIAN, "upos", "dev", 30),
    "UNER": lambda: splits(UNER, 3, "dev"),
    "long sentences": long_sentences,
    "Korean UPOS": lambda: splits(KOREAN, "upos", size=2500),
    "Lithuanian UPOS": lambda: splits(LITHUANIAN, "upos", "dev"),
    "Brown": brown,
    "EWT upos+feats": lambda: splits(EWT, "upos+feats", "dev", 300),
}
TEXTS = {
    "30 texts": lambda: documents("upos", 30),
    "Korean, few classes": lambda: documents("upos"),
    "Korean, many classes": lambda: documents("xpos", 1000),
}
QUICK = {"30 sentences", "30 texts", "UNER"}
MANY_LABELS = {"Brown", "EWT upos+feats"}

# name: (ours, its peers, its corpora)
MODELS = {
    "baseline": (sl.BaselineTagger, [peers.Unigram], SENTENCES),
    "HMM": (sl.HMMTagger, [peers.RustlingHMM], SENTENCES),
    "extended HMM": (functools.partial(sl.HMMTagger, extension=True), [peers.TnT], SENTENCES),
    "perceptron": (sl.PerceptronTagger, [peers.CRFsuitePerceptron, peers.RustlingPerceptron], SENTENCES),
    "CRF": (sl.CRFTagger, [peers.CRFsuite], SENTENCES),
    "classifier": (sl.PerceptronClassifier, [peers.FastText, peers.LinearSVC], TEXTS),
    "Naive Bayes": (sl.NaiveBayesClassifier, [peers.MultinomialNB], TEXTS),
}
TAGGERS = [name for name, (*_, corpora) in MODELS.items() if corpora is SENTENCES]


class Contest:
    """One model and its peers on one corpus. The fit row trains them, or else the first row to need them."""

    def __init__(self, model, corpus):
        self.name = model
        self.kind, self.peer_kinds, corpora = MODELS[model]
        if model == "CRF" and corpus in MANY_LABELS:
            self.peer_kinds = [peers.BriefCRFsuite]
        self.train, self.held_out = corpora[corpus]()
        self.count = n_tokens if corpora is SENTENCES else len
        self.fitted = {}

    def fit(self, kind):
        self.fitted[kind] = kind().fit(*self.train)

    def get(self, kind):
        if kind not in self.fitted:
            self.fit(kind)
        return self.fitted[kind]

    @property
    def ours(self):
        return self.get(self.kind)

    def of_peers(self, call):
        """`call(peer)` for each fitted peer, as `compare` takes them."""
        return {kind.name: functools.partial(call, self.get(kind)) for kind in self.peer_kinds}

    def batch_call(self, inputs):
        return {"our batch call": functools.partial(self.ours.predict, inputs)}


contest_of = functools.cache(Contest)


@pytest.fixture
def contest(request):
    model, corpus = request.param
    smallest = contest_of(model, next(iter(MODELS[model][2])))
    for kind in smallest.kind, *smallest.peer_kinds:
        smallest.get(kind)  # So that no timing includes an import.
    return contest_of(model, corpus)


@pytest.fixture
def compare(compare):
    """There are hundreds of rows, so each gets few rounds."""
    return functools.partial(compare, rounds=7, patience=0.2, fastest_only=True)


def rows(models=MODELS, only=None):
    cases = [
        pytest.param(
            (model, corpus), id=f"{model}, {corpus}", marks=() if corpus in QUICK else pytest.mark.slow
        )
        for model in models
        for corpus in only or MODELS[model][2]
    ]
    return pytest.mark.parametrize("contest", cases, indirect=True)


@rows()
def test_fit(compare, contest):
    theirs = {kind.name: functools.partial(contest.fit, kind) for kind in contest.peer_kinds}
    count = contest.count(contest.train[0])
    rounds = 1 if contest.name in ("perceptron", "CRF") and count > 1000 else 7
    compare(lambda: contest.fit(contest.kind), theirs, count=count, rounds=rounds)


@rows()
def test_predict(compare, contest):
    ours, inputs = contest.ours, contest.held_out
    theirs = contest.of_peers(lambda peer: peer.predict(inputs))
    compare(lambda: ours.predict(inputs), theirs, count=contest.count(inputs))


@rows()
def test_predict_one(compare, contest):
    def one_at_a_time(model):
        return list(map(model.predict_one, contest.held_out))

    ours = contest.ours
    compare(
        lambda: one_at_a_time(ours), contest.of_peers(one_at_a_time), count=contest.count(contest.held_out)
    )


@rows(TAGGERS)
def test_five_best(compare, contest):
    """The target is half the batch call's rate for each tagging given."""
    ours, sentences = contest.ours, contest.held_out
    compare(
        lambda: [ours.predict_nbest(words, N_BEST) for words in sentences],
        contest.batch_call(sentences),
        target=0.5 / N_BEST,
        count=n_tokens(sentences),
    )


def hmmlearn_marginals(tagger, sentences):
    """Its compiled recursions alone: it is handed each sentence's likelihoods ready made."""
    tables = [np.exp(tagger.factor_scores(words)[1]) for words in sentences]
    transition = np.exp(tagger.factor_scores(sentences[0])[0])
    initial = np.ones(len(transition))

    def run():
        for table in tables:
            _, forward, scales = _hmmc.forward_scaling(initial, transition, table)
            forward *= _hmmc.backward_scaling(initial, transition, table, scales)
            forward /= scales[:, None]

    return {"hmmlearn": run}


@rows(["HMM", "extended HMM", "CRF"])
def test_marginals(compare, contest):
    ours, sentences = contest.ours, contest.held_out
    if contest.name == "CRF":
        theirs = contest.of_peers(lambda peer: peer.run_forward_backward(sentences))
    else:
        theirs = hmmlearn_marginals(ours, sentences)
    compare(lambda: ours.predict_marginals(sentences), theirs, count=n_tokens(sentences))


@rows()
def test_save(compare, contest, tmp_path):
    """CRFsuite saves only as it trains, so a CRF is held against tagging what it was trained on."""
    ours, theirs = contest.ours, contest.of_peers(lambda peer: peer.save(tmp_path / peer.name))
    theirs = {name: save for name, save in theirs.items() if not name.startswith("CRFsuite")}
    target = 2 if theirs else 0.25
    compare(
        lambda: ours.save(tmp_path / "ours"), theirs or contest.batch_call(contest.train[0]), target=target
    )


def save_all(contest, folder):
    contest.ours.save(folder / "ours")
    for save in contest.of_peers(lambda peer: peer.save(folder / peer.name)).values():
        save()


@rows()
def test_load(compare, contest, tmp_path):
    """Open the file and predict once."""
    save_all(contest, tmp_path)
    first = contest.held_out[0]
    theirs = contest.of_peers(lambda peer: type(peer)().load(tmp_path / peer.name).predict_one(first))
    compare(lambda: sl.load(tmp_path / "ours").predict_one(first), theirs)


@pytest.mark.slow
@pytest.mark.parametrize("copies", [0, 50], ids=["a line", "a file"])
@rows(["HMM", "perceptron", "CRF"], ["Korean UPOS"])
def test_command_line(compare, contest, tmp_path, copies):
    """Whole processes. A peer's script imports its library alone, and prints labels without words.

    NLTK takes seconds to import, so the models that it is the peer of are left out.
    """
    save_all(contest, tmp_path)
    sentences = contest.held_out * copies or contest.held_out[:1]
    run = functools.partial(
        python, "-m", stdin="".join(" ".join(words) + "\n" for words in sentences).encode()
    )
    theirs = contest.of_peers(lambda peer: run("benchmarks.peers", type(peer).__name__, tmp_path / peer.name))
    compare(lambda: run("pyseqlab", "predict", tmp_path / "ours"), theirs, count=n_tokens(sentences))
