"""The perceptron tagger with its default settings, beside CRFsuite's and rustling's."""

import functools
import pickle
import random
import time
from itertools import chain

import pytest

import pyseqlab as sl
from benchmarks.corpora import data_path, n_tokens, tagged
from benchmarks.memory import in_new_process, megabytes
from benchmarks.peers import AVERAGED_PERCEPTRON, as_lists, open_crfsuite, tag_words, train_crfsuite

slow = functools.partial(pytest.param, marks=pytest.mark.slow)
ROUNDS = 5


@functools.cache
def fitted(corpus):
    return sl.PerceptronTagger().fit(*tagged(corpus, "train"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("crfsuite")


def train_peer(corpus, folder):
    sentences, tags = tagged(corpus, "train")
    train_crfsuite(map(as_lists, sentences), tags, folder / corpus, **AVERAGED_PERCEPTRON)


def peer_file(corpus, folder):
    if not (folder / corpus).exists():
        train_peer(corpus, folder)
    return folder / corpus


def saved(corpus, folder):
    path = folder / f"{corpus}.model"
    if not path.exists():
        fitted(corpus).save(path)
    return path


def first_pass(path, sentences):
    """A call that tags the sentences with a model that has never been used, up to ROUNDS times."""
    models = [sl.load(path) for _ in range(ROUNDS)]
    unused = reversed(range(ROUNDS))  # The list keeps every model, so that freeing one is not timed.
    return lambda: models[next(unused)].predict(sentences)


@pytest.mark.parametrize("corpus", ["oct27", "ewt-upos", slow("lithuanian")])
def test_training(compare, folder, corpus):
    train, target = tagged(corpus, "train"), {"oct27": 2, "ewt-upos": 13, "lithuanian": 15}[corpus]
    peers = {"CRFsuite ap": lambda: train_peer(corpus, folder)}
    compare(
        lambda: sl.PerceptronTagger().fit(*train), peers, target=target, count=n_tokens(train[0]), rounds=3
    )


@pytest.mark.parametrize("corpus", ["oct27", "ewt-upos", slow("lithuanian")])
def test_tagging(compare, folder, corpus):
    peer, (sentences, _) = open_crfsuite(peer_file(corpus, folder)), tagged(corpus, "test")
    peers = {"CRFsuite ap": lambda: tag_words(peer, sentences)}
    ours, target = (
        first_pass(saved(corpus, folder), sentences),
        {"oct27": 2, "ewt-upos": 45, "lithuanian": 50}[corpus],
    )
    compare(ours, peers, target=target, count=n_tokens(sentences), rounds=ROUNDS)


@pytest.mark.slow
def test_tagging_beside_rustling(compare, folder):
    peer = pytest.importorskip("rustling.perceptron_pos_tagger").AveragedPerceptron()
    peer.fit(*tagged("ewt-upos", "train"))
    sentences, _ = tagged("ewt-upos", "test")
    peers = {"rustling perceptron": lambda: peer.predict(sentences)}
    ours = first_pass(saved("ewt-upos", folder), sentences)
    compare(ours, peers, target=8, count=n_tokens(sentences), rounds=ROUNDS)


def test_one_at_a_time(compare):
    tagger, (sentences, _) = fitted("ewt-upos"), tagged("ewt-upos", "test")
    batch = {"the batch call": lambda: tagger.predict(sentences)}
    compare(lambda: list(map(tagger.predict_one, sentences)), batch, target=0.5, count=n_tokens(sentences))


def a_million_tokens():
    """Forty copies of the test set, each with strings of its own."""
    return [pickle.loads(pickle.dumps(tagged("ewt-upos", "test")[0])) for _ in range(40)]


@pytest.mark.slow
def test_a_million_tokens_in_one_call(compare):
    tagger, parts = fitted("ewt-upos"), a_million_tokens()
    whole = list(chain.from_iterable(parts))
    small = {"40 small calls": lambda: [len(tagger.predict(part)) for part in parts]}
    compare(lambda: len(tagger.predict(whole)), small, target=1, count=n_tokens(whole))


@pytest.mark.slow
def test_two_threads(compare):
    tagger, whole = fitted("ewt-upos"), list(chain.from_iterable(a_million_tokens()))
    one = {"one thread": lambda: len(tagger.predict(whole))}
    compare(lambda: len(tagger.predict(whole, n_jobs=2)), one, target=1.8, count=n_tokens(whole))


def test_loading(compare, folder):
    """CRFsuite only reads its file, and leaves all the work to tagging, so it is far faster here."""
    path, peer = saved("ewt-upos", folder), peer_file("ewt-upos", folder)
    compare(lambda: sl.load(path), {"CRFsuite": lambda: open_crfsuite(peer)}, target=0.1)


def cost_of_loading(path):
    """(ms, MB) for the first model that a process loads."""
    load = sl.load  # This imports the package, which is not the cost of a model.
    before, began = megabytes("VmRSS"), time.perf_counter()
    model = load(path)
    seconds = time.perf_counter() - began
    model.predict_one(["Hello"])
    return 1e3 * seconds, megabytes("VmRSS") - before


def test_model_file(record, folder):
    path = saved("ewt-upos", folder)
    record("MB", path.stat().st_size / 1e6, at_most=2.5)
    milliseconds, memory = in_new_process(cost_of_loading, path)
    record("ms to load in a new process", milliseconds, at_most=10)
    record("MB once loaded", memory, at_most=30)


@pytest.mark.parametrize(
    ("corpus", "target"),
    [
        ("ewt-upos", 95.6),
        ("ewt-xpos", 95.2),
        ("oct27", 89.2),
        ("chunks", 92.7),
        ("chunks-pos", 94.0),
        ("wnut17", 25),
        ("lithuanian", 80.0),
        slow("korean", 86.0),
    ],
)
def test_perceptron_score(record, corpus, target):
    record("test", 100 * fitted(corpus).score(*tagged(corpus, "test")), at_least=target)


@pytest.mark.parametrize(
    ("corpus", "splits", "test", "target"),
    [("oct27", ["train", "dev", "test"], "daily547", 93.0), ("wnut17", ["train"], "wnut17", 35)],
    ids=["daily547", "wnut17"],
)
def test_score_with_clusters(record, corpus, splits, test, target):
    train = map(chain.from_iterable, zip(*(tagged(corpus, split) for split in splits), strict=True))
    tagger = sl.PerceptronTagger(clusters=data_path("clusters/50mpaths2.gz")).fit(*train)
    record("test", 100 * tagger.score(*tagged(test, "test")), at_least=target)


def cost_of_training(corpus, copies=1):
    """(seconds, peak MB). Each further copy respells a tenth of its words, to grow the vocabulary."""
    sentences, tags = tagged(corpus, "train")
    dice = random.Random(0)
    more = [
        [chr(ord("a") + copy) + word if dice.random() < 0.1 else word for word in words]
        for copy in range(copies - 1)
        for words in sentences
    ]
    began = time.perf_counter()
    sl.PerceptronTagger().fit(sentences + more, tags * copies)
    return time.perf_counter() - began, megabytes()


@pytest.mark.parametrize(("corpus", "target"), [("ewt-upos", 400), slow("korean", 1000)])
def test_training_memory(record, corpus, target):
    tagged(corpus, "train")  # To skip here if it is missing.
    record("peak MB of the whole process", in_new_process(cost_of_training, corpus)[1], at_most=target)


@pytest.mark.slow
def test_ten_times_ewt(record):
    tagged("ewt-upos", "train")
    small, large = (in_new_process(cost_of_training, "ewt-upos", copies) for copies in (1, 10))
    record("times the time", large[0] / small[0], at_most=12)
    record("times the memory", large[1] / small[1], at_most=10)
