"""Every kind of fitted model between threads from its first call, after a fork and in spawned processes."""

import multiprocessing
import random
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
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


def raw_texts():
    """New characters, whose classes the scanner finds as it meets them."""
    texts, spans = sl.read_spans(demo.SPANS_TRAIN)
    return texts, spans, [f"{text} {chr(0x400 + i)}é" for i, text in enumerate(texts * 5)]


CASES = {
    "baseline": (sl.BaselineTagger(), words),
    "hmm": (sl.HMMTagger(), words),
    "hmm-extension": (sl.HMMTagger(extension=True), words),
    "perceptron": (sl.PerceptronTagger(), words),
    "perceptron-many-labels": (sl.PerceptronTagger(), many_labels),
    "crf": (sl.CRFTagger(), words),
    "crf-hand-made": (sl.CRFTagger(), hand_made),
    "extractor": (sl.SpanExtractor(), raw_texts),
    "classifier": (sl.PerceptronClassifier(), documents),
    "naive-bayes": (sl.NaiveBayesClassifier(), documents),
}


def answers(model, inputs, n_jobs=1):
    found = [model.predict(inputs, n_jobs=n_jobs), list(map(model.predict_one, inputs[:50]))]
    if hasattr(model, "predict_nbest"):
        found.append(model.predict_nbest(inputs[0], 3))
    if hasattr(model, "predict_marginals"):
        found.append([table.tolist() for table in model.predict_marginals(inputs[:50])])
    if getattr(model, "token_kind_", None) == "words":
        found.append(model.predict_text("\n".join(map(" ".join, inputs[:50]))))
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


def hammer(work):
    """What each of several threads gets from `work()`, called many times at once."""
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(lambda _: [work() for _ in range(500)], range(THREADS)))


def test_threads_make_many_small_calls(case):
    path, inputs, expected = case
    model = sl.load(path)
    assert hammer(lambda: model.predict_one(inputs[0])) == [[expected[0][0]] * 500] * THREADS


@pytest.mark.parametrize("K", [3, 17, 100])
def test_threads_share_a_decoder(K):
    dice = np.random.RandomState(K)
    A, B = dice.randn(K, K), 5 * dice.randn(8, K)

    def ask(decoder):
        return decoder.viterbi(B)[0].tolist(), decoder.log_partition(B), decoder.marginals(B).tolist()

    shared = sl.Decoder(A)
    assert hammer(lambda: ask(shared)) == [[ask(sl.Decoder(A))] * 500] * THREADS


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs a free-threaded Python")
def test_importing_leaves_the_gil_off():
    code = "import sys, pyseqlab; assert not sys._is_gil_enabled()"
    subprocess.run([sys.executable, "-c", code], check=True)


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
