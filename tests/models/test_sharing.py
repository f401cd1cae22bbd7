"""Every kind of fitted model between threads from its first call, after a fork and in spawned processes."""

import multiprocessing
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import pyseqlab as sl
from pyseqlab import demo
from tests import made_up

THREADS = 4


def words():
    """Training data, and text that is mostly new words, so that a model's caches fill as it is tagged."""
    sentences, tags = sl.read_tagged(demo.SENTENCES_TRAIN)
    choose = random.Random(0).choice
    endings = ["", "", "s", "é", *map(str, range(20))]
    return sentences, tags, [[word + choose(endings) for word in tokens] for tokens in sentences * 15]


def many_labels():
    """Enough labels for the decoder to skip rows, by bounds that it works out as they are needed."""
    sentences, tags, new = words()
    pairs = zip(sentences, tags, strict=True)
    return sentences, [[f"{tag}|{word[-2:]}" for word, tag in zip(*pair, strict=True)] for pair in pairs], new


def hand_made():
    return *made_up.corpus(60), made_up.corpus(600, seed=1)[0]


def documents():
    texts, labels = sl.read_documents(demo.DOCUMENTS_TRAIN)
    return texts, labels, [f"{first} {second}" for first in texts for second in texts]


CASES = {
    "baseline": (sl.BaselineTagger(), words),
    "hmm": (sl.HMMTagger(), words),
    "hmm-extension": (sl.HMMTagger(extension=True), words),
    "perceptron": (sl.PerceptronTagger(), words),
    "perceptron-many-labels": (sl.PerceptronTagger(), many_labels),
    "crf": (sl.CRFTagger(), words),
    "crf-hand-made": (sl.CRFTagger(), hand_made),
    "classifier": (sl.PerceptronClassifier(), documents),
    "naive-bayes": (sl.NaiveBayesClassifier(), documents),
}


def answers(model, inputs, n_jobs=1):
    found = [model.predict(inputs, n_jobs=n_jobs), list(map(model.predict_one, inputs[:50]))]
    if hasattr(model, "predict_nbest"):
        found.append(model.predict_nbest(inputs[0], 3))
    if hasattr(model, "predict_marginals"):
        found.append([table.tolist() for table in model.predict_marginals(inputs[:50])])
    return found


@pytest.fixture(scope="module", params=CASES)
def case(request, tmp_path_factory):
    """A model's file, inputs for it, and what one thread answers."""
    model, data = CASES[request.param]
    *train, inputs = data()
    path = tmp_path_factory.mktemp("sharing") / "fitted.model"
    model.fit(*train).save(path)
    return path, inputs, answers(model, inputs)


@pytest.fixture
def eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.usefixtures("eager_switching")
def test_threads_share_a_model_from_its_first_call(case):
    path, inputs, expected = case
    together = threading.Barrier(THREADS)

    def use(model, n_jobs):
        together.wait()
        return answers(model, inputs, n_jobs)

    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(3):
            assert list(pool.map(use, [sl.load(path)] * THREADS, [1, 1, 1, 2])) == [expected] * THREADS


def check_answers(model, inputs, expected):
    assert answers(model, inputs, n_jobs=2) == expected


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded, use of fork:DeprecationWarning")
def test_a_model_works_after_a_fork_in_the_middle_of_its_use(case):
    path, inputs, expected = case
    model, stop = sl.load(path), threading.Event()
    model.predict(inputs, n_jobs=2)

    def keep_busy():
        while not stop.is_set():
            model.predict(inputs)

    busy = threading.Thread(target=keep_busy)
    child = multiprocessing.get_context("fork").Process(target=check_answers, args=(model, inputs, expected))
    busy.start()
    try:
        child.start()
    finally:
        stop.set()
        busy.join()
    child.join(120)
    child.kill()  # A hang becomes a failure.
    assert child.exitcode == 0


@pytest.fixture(scope="module")
def spawned():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        yield pool


def test_a_model_works_in_a_spawned_process(case, spawned):
    path, inputs, expected = case
    assert spawned.apply_async(answers, (sl.load(path), inputs, 2)).get(120) == expected
