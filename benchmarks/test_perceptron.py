"""The perceptron tagger with its default settings, beside CRFsuite's and rustling's."""

import functools
import random
import time
from itertools import chain

import pytest

import pyseqlab as sl
from benchmarks.corpora import data_path, n_tokens, tagged
from benchmarks.memory import in_new_process, megabytes
from benchmarks.peers import AVERAGED_PERCEPTRON, as_lists, open_crfsuite, tag_words, train_crfsuite

slow = functools.partial(pytest.param, marks=pytest.mark.slow)


@functools.cache
def fitted(corpus):
    return sl.PerceptronTagger().fit(*tagged(corpus, "train"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("crfsuite")


def train_peer(corpus, folder):
    sentences, tags = tagged(corpus, "train")
    train_crfsuite(map(as_lists, sentences), tags, folder / corpus, **AVERAGED_PERCEPTRON)


@pytest.mark.parametrize(("corpus", "target"), [("oct27", 2), ("ewt-upos", 8), slow("lithuanian", 15)])
def test_training(compare, folder, corpus, target):
    train = tagged(corpus, "train")
    peers = {"CRFsuite ap": lambda: train_peer(corpus, folder)}
    compare(
        lambda: sl.PerceptronTagger().fit(*train), peers, target=target, count=n_tokens(train[0]), rounds=3
    )


@pytest.mark.parametrize(("corpus", "target"), [("oct27", 2), ("ewt-upos", 30), slow("lithuanian", 50)])
def test_tagging(compare, folder, corpus, target):
    if not (folder / corpus).exists():
        train_peer(corpus, folder)
    tagger, peer, (sentences, _) = fitted(corpus), open_crfsuite(folder / corpus), tagged(corpus, "test")
    peers = {"CRFsuite ap": lambda: tag_words(peer, sentences)}
    compare(lambda: tagger.predict(sentences), peers, target=target, count=n_tokens(sentences))


@pytest.mark.slow
def test_tagging_beside_rustling(compare):
    peer = pytest.importorskip("rustling.perceptron_pos_tagger").AveragedPerceptron()
    peer.fit(*tagged("ewt-upos", "train"))
    tagger, (sentences, _) = fitted("ewt-upos"), tagged("ewt-upos", "test")
    peers = {"rustling perceptron": lambda: peer.predict(sentences)}
    compare(lambda: tagger.predict(sentences), peers, target=8, count=n_tokens(sentences))


def test_one_at_a_time(compare):
    tagger, (sentences, _) = fitted("ewt-upos"), tagged("ewt-upos", "test")
    batch = {"the batch call": lambda: tagger.predict(sentences)}
    compare(lambda: list(map(tagger.predict_one, sentences)), batch, target=0.5, count=n_tokens(sentences))


def test_model_file(record, tmp_path):
    fitted("ewt-upos").save(tmp_path / "model")
    record("MB", (tmp_path / "model").stat().st_size / 1e6, at_most=10)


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
