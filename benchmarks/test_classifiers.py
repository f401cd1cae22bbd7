"""The document classifiers, beside scikit-learn and fastText."""

import functools
import gzip
import random
import re

import numpy as np
import pytest

import pyseqlab as sl
from benchmarks.corpora import EWT, TAGGED, data_path
from benchmarks.memory import in_new_process, megabytes
from benchmarks.peers import LinearSVC, MultinomialNB, train_fasttext


@functools.cache
def imdb(split):
    return sl.read_documents(data_path(f"sentiment/imdb-{split}.tsv.gz"))


def shuffled(texts, labels, seed=0):
    pairs = list(zip(texts, labels, strict=True))
    random.Random(seed).shuffle(pairs)
    return [text for text, _ in pairs], [label for _, label in pairs]


def percent(predicted, gold):
    return 100 * np.mean(np.array(predicted) == np.array(gold))


@pytest.fixture(scope="module")
def reviewer():
    return sl.PerceptronClassifier().fit(*imdb("train"))


@pytest.fixture(scope="module")
def fasttext_trainer(tmp_path_factory):
    """A function that trains fastText. Its text is tokenised and written beforehand, outside the timing."""
    path = tmp_path_factory.mktemp("fasttext") / "train.txt"
    lines = (
        f"__label__{label} {spaced(text)}\n" for text, label in zip(*shuffled(*imdb("train")), strict=True)
    )
    path.write_text("".join(lines), encoding="utf-8")
    return functools.partial(train_fasttext, path)


def spaced(text):
    return " ".join(re.findall(r"[\w']+|\S", text.lower()))


def test_imdb_accuracy(record, reviewer):
    record("accuracy", 100 * reviewer.score(*imdb("test")), at_least=91.3)


@pytest.mark.slow
def test_imdb_training_beside_linear_svc(compare, record):
    train, peer = imdb("train"), LinearSVC()
    peers = {peer.name: lambda: peer.fit(*train)}
    compare(lambda: sl.PerceptronClassifier().fit(*train), peers, target=5, count=len(train[0]), rounds=3)
    record("LinearSVC's accuracy", 100 * peer.model.score(*imdb("test")))


@pytest.mark.slow
def test_imdb_training_beside_fasttext(compare, fasttext_trainer):
    train, peers = imdb("train"), {"fastText": fasttext_trainer}
    compare(lambda: sl.PerceptronClassifier().fit(*train), peers, target=5, count=len(train[0]), rounds=3)


@pytest.mark.slow
@pytest.mark.parametrize("length", [None, 60], ids=["reviews", "lines, one a call"])
def test_imdb_prediction(compare, record, reviewer, fasttext_trainer, length):
    """Our text is raw. fastText is timed on text tokenised beforehand, and on reviews also from raw text."""
    texts, gold = [text[:length] for text in imdb("test")[0]], imdb("test")[1]
    peer, ready = once(fasttext_trainer), list(map(spaced, texts))
    if length:
        peers = {"fastText, tokenised": lambda: list(map(peer.predict, ready))}
        compare(lambda: list(map(reviewer.predict_one, texts)), peers, target=3, count=len(texts), rounds=3)
        return
    peers = {
        "fastText, tokenised": lambda: peer.predict(ready),
        "fastText, raw": lambda: peer.predict(list(map(spaced, texts))),
    }
    compare(lambda: reviewer.predict(texts), peers, target=3, count=len(texts), rounds=2)
    predicted = [labels[0].removeprefix("__label__") for labels in peer.predict(ready)[0]]
    record("fastText's accuracy", percent(predicted, gold))


@functools.cache
def once(function):
    return function()


def test_imdb_two_threads(compare, reviewer):
    texts = imdb("test")[0]
    peers = {"one thread": lambda: reviewer.predict(texts)}
    compare(lambda: reviewer.predict(texts, n_jobs=2), peers, target=1.5, count=len(texts), rounds=3)


def train_and_predict():
    sl.PerceptronClassifier().fit(*imdb("train")).predict(imdb("test")[0])
    return megabytes()


def test_imdb_memory(record):
    data_path("sentiment/imdb-train.tsv.gz")
    record("peak MB of the process", in_new_process(train_and_predict), at_most=1000)


@pytest.mark.parametrize(
    ("limit", "shuffle"), [(None, True), (1000, True), (None, False)], ids=["all", "1000", "unshuffled"]
)
def test_imdb_textbook_perceptron(record, limit, shuffle):
    texts, labels = shuffled(*imdb("train")) if limit else imdb("train")
    for name, average in ("plain", False), ("averaged", True):
        model = sl.PerceptronClassifier(features="basic", margin=0, average=average, shuffle=shuffle)
        record(name, 100 * model.fit(texts[:limit], labels[:limit]).score(*imdb("test")))


@pytest.mark.slow
def test_imdb_plain_weights_by_seed(record):
    """Plain weights swing with the last few updates, so one seed says little."""
    models = (sl.PerceptronClassifier(features="basic", margin=0, average=False, seed=s) for s in range(9))
    scores = [100 * model.fit(*imdb("train")).score(*imdb("test")) for model in models]
    for summary in np.min, np.mean, np.max:
        record(summary.__name__, summary(scores))


@pytest.mark.slow
def test_imdb_naive_bayes(compare, record):
    train, (texts, gold) = imdb("train"), imdb("test")
    peer = MultinomialNB()
    theirs = []
    ours = compare(
        lambda: sl.NaiveBayesClassifier().fit(*train).predict_proba(texts),
        {"MultinomialNB": lambda: theirs.append(peer.fit(*train).model.predict_proba(texts))},
        count=len(train[0]) + len(texts),
        rounds=1,
    )
    record("accuracy", percent(peer.model.classes_[ours.argmax(axis=1)], gold))
    record("largest difference in probability", np.abs(ours - theirs[0]).max(), at_most=1e-9)


def sentences_by_source(path, source):
    """The text of each sentence in a treebank, labelled by `source(its id)`."""
    with gzip.open(data_path(path), "rt", encoding="utf-8") as file:
        found = re.findall(r"(?m)^# sent_id = (.*)\n(?:#.*\n)*?# text = (.*)", file.read())
    return [text for _, text in found], [source(name) for name, _ in found]


def genres():
    return [
        sentences_by_source(EWT.format(split), lambda name: name.split("-")[0]) for split in ("train", "test")
    ]


def documents(path):
    """Which document is a sentence from? The splits share none, so a quarter of this one is held out."""
    texts, labels = shuffled(*sentences_by_source(path, lambda name: name.rsplit("-", 1)[0]), seed=1)
    cut = len(texts) // 4
    return (texts[cut:], labels[cut:]), (texts[:cut], labels[:cut])


SHORT_TEXTS = {
    "ewt-genres": genres,
    "ewt-documents": lambda: documents(EWT.format("test")),
    "lithuanian-documents": lambda: documents(TAGGED["lithuanian"][0].format("test")),
}


@pytest.mark.parametrize("task", SHORT_TEXTS)
def test_short_texts(compare, record, task):
    (train, test), peer = SHORT_TEXTS[task](), LinearSVC()
    peers = {peer.name: lambda: peer.fit(*train)}
    ours = compare(lambda: sl.PerceptronClassifier().fit(*train), peers, count=len(train[0]), rounds=3)
    name = f"accuracy on {len(ours.labels_)} classes"
    record(name, 100 * ours.score(*test), at_least=round(100 * peer.model.score(*test), 2))
