"""The document classifiers, beside scikit-learn and fastText."""

import functools
import gzip
import random
import re

import numpy as np
import pytest

import pyseqlab as sl
from benchmarks.calibration import calibration_error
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


def calibration_on(model, texts, labels):
    return calibration_error(model.predict_proba(texts).max(axis=1), np.array(model.predict(texts)) == labels)


def svc_with_characters(**settings):
    """tf-idf of words and pairs, and of character n-grams: the best peer on short texts."""
    from sklearn import pipeline, svm
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return pipeline.make_pipeline(pipeline.make_union(words, characters), svm.LinearSVC(**settings))


@functools.cache
def banking(split):
    return sl.read_documents(data_path(f"banking77/{split}.csv.gz"))


def test_banking77_accuracy(record):
    model = sl.PerceptronClassifier().fit(*banking("train"))
    record("accuracy", 100 * model.score(*banking("test")), at_least=91.3)
    record("calibration error", calibration_on(model, *banking("test")), at_most=0.04)


@pytest.mark.slow
def test_banking77_training(compare, record):
    train, peer = banking("train"), svc_with_characters()
    peers = {"LinearSVC with characters": lambda: peer.fit(*train)}
    compare(lambda: sl.PerceptronClassifier().fit(*train), peers, target=5, count=len(train[0]), rounds=3)
    record("LinearSVC's accuracy", 100 * peer.score(*banking("test")))


@pytest.mark.slow
def test_banking77_with_rare_classes(record):
    """Every second class keeps five examples, and both models balance the classes."""
    from sklearn.metrics import f1_score

    (texts, labels), (new, gold) = banking("train"), banking("test")
    rare = set(sorted(set(labels))[::2])
    kept = [i for i, label in enumerate(labels) if label not in rare or i < labels.index(label) + 5]
    train = [texts[i] for i in kept], [labels[i] for i in kept]
    ours, theirs = (
        100 * f1_score(gold, make(class_weight="balanced").fit(*train).predict(new), average="macro")
        for make in (sl.PerceptronClassifier, svc_with_characters)
    )
    record("macro F1", ours, at_least=round(theirs, 2))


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
    record("accuracy", 100 * reviewer.score(*imdb("test")), at_least=92)
    record("calibration error", calibration_on(reviewer, *imdb("test")), at_most=0.04)


@pytest.mark.slow
def test_imdb_with_a_rare_class(record):
    """Training has 100 positive reviews and 1,900 negative ones, and both models balance the classes."""
    from sklearn import linear_model, pipeline
    from sklearn.feature_extraction.text import TfidfVectorizer

    pairs = list(zip(*shuffled(*imdb("train")), strict=True))
    positive, negative = ([pair for pair in pairs if pair[1] == label] for label in ("pos", "neg"))
    train = list(zip(*positive[:100], *negative[:1900], strict=True))
    peer = pipeline.make_pipeline(TfidfVectorizer(), linear_model.LogisticRegression(class_weight="balanced"))
    ours, theirs = (  # The test set is balanced, so its accuracy is the mean of the two recalls.
        100 * model.fit(*train).score(*imdb("test"))
        for model in (sl.PerceptronClassifier(class_weight="balanced"), peer)
    )
    record("balanced accuracy", ours, at_least=round(theirs, 2))


@pytest.mark.slow
def test_imdb_textbook_forms(record):
    textbook = sl.PerceptronClassifier(features="basic", margin=0)
    for name, model, least in (
        ("Naive Bayes", sl.NaiveBayesClassifier(), 82.26),
        ("perceptron", textbook, 87.1),
    ):
        record(name, 100 * model.fit(*imdb("train")).score(*imdb("test")), at_least=least)


@pytest.mark.slow
def test_imdb_training_beside_linear_svc(compare, record):
    train, peer = imdb("train"), LinearSVC()
    peers = {peer.name: lambda: peer.fit(*train)}
    compare(lambda: sl.PerceptronClassifier().fit(*train), peers, target=5, count=len(train[0]), rounds=3)
    record("LinearSVC's accuracy", 100 * peer.model.score(*imdb("test")))


@pytest.mark.slow
def test_imdb_training_beside_fasttext(compare, fasttext_trainer):
    train, peers = imdb("train"), {"fastText": fasttext_trainer}
    compare(lambda: sl.PerceptronClassifier().fit(*train), peers, target=7, count=len(train[0]), rounds=3)


@pytest.mark.slow
@pytest.mark.parametrize("length", [None, 60], ids=["reviews", "lines, one a call"])
def test_imdb_prediction(compare, record, reviewer, fasttext_trainer, length):
    """Our text is raw. fastText is timed on text tokenised beforehand."""
    texts, gold = [text[:length] for text in imdb("test")[0]], imdb("test")[1]
    peer, ready = once(fasttext_trainer), list(map(spaced, texts))
    if length:
        peers = {"fastText, tokenised": lambda: list(map(peer.predict, ready))}
        compare(lambda: list(map(reviewer.predict_one, texts)), peers, target=3, count=len(texts), rounds=3)
        return
    peers = {"fastText, tokenised": lambda: peer.predict(ready)}
    compare(lambda: reviewer.predict(texts), peers, target=4, count=len(texts), rounds=3)
    predicted = [labels[0].removeprefix("__label__") for labels in peer.predict(ready)[0]]
    record("fastText's accuracy", percent(predicted, gold))


@functools.cache
def once(function):
    return function()


def train_and_predict():
    sl.PerceptronClassifier().fit(*imdb("train")).predict(imdb("test")[0])
    return megabytes()


def test_imdb_memory(record):
    data_path("sentiment/imdb-train.tsv.gz")
    record("peak MB of the process", in_new_process(train_and_predict), at_most=1000)


@pytest.mark.slow
def test_imdb_naive_bayes(compare, record):
    train, (texts, gold) = imdb("train"), imdb("test")
    peer = MultinomialNB()
    ours = compare(
        lambda: sl.NaiveBayesClassifier().fit(*train).predict_proba(texts),
        {"MultinomialNB": lambda: peer.fit(*train).model.predict_proba(texts)},
        count=len(train[0]) + len(texts),
        rounds=1,
    )
    record("accuracy", percent(peer.model.classes_[ours.argmax(axis=1)], gold))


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


@pytest.mark.slow
@pytest.mark.parametrize("task", SHORT_TEXTS)
def test_short_texts(record, task):
    train, test = SHORT_TEXTS[task]()
    ours, theirs = sl.PerceptronClassifier().fit(*train), svc_with_characters().fit(*train)
    name = f"accuracy on {len(ours.labels_)} classes"
    record(name, 100 * ours.score(*test), at_least=round(100 * theirs.score(*test), 2))
