"""Training on several threads gives the model, the records and the scores of one thread."""

import _thread
import threading
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

import pyseqlab as sl
from pyseqlab import demo
from pyseqlab.models.raw_text import training
from pyseqlab.reports import cross_validate
from tests.commands import in_empty_folder, run  # noqa: F401
from tests.made_up import corpus

SPANS, DOCUMENTS = sl.read_spans(demo.SPANS_TRAIN), sl.read_documents(demo.DOCUMENTS_TRAIN)
TAGGED = sl.read_tagged(demo.SENTENCES_TRAIN)
WORDS = sorted({word for text in SPANS[0] for word in text.split()})
VECTORS = WORDS, np.random.RandomState(0).randn(len(WORDS), 8)


def trained(model, data, n_jobs, **more):
    seen = []
    more["on_pass"] = lambda record: seen.append((record, threading.get_ident()))
    model.fit(*data, dev=data, n_jobs=n_jobs, **more)
    model.save("m")
    return Path("m").read_bytes(), seen


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (sl.CRFTagger(), TAGGED),
        (sl.CRFTagger(), corpus(60)),
        (sl.HMMTagger(), TAGGED),
        (sl.SpanExtractor(), SPANS),
        (sl.SpanExtractor(vectors=VECTORS, word_lists={"towns": ["Oslo"]}), SPANS),
        (sl.PerceptronClassifier(), DOCUMENTS),
        (sl.PerceptronClassifier(class_weight={DOCUMENTS[1][0]: 5}), DOCUMENTS),
        (sl.NaiveBayesClassifier(calibrate=True), DOCUMENTS),
    ],
)
def test_threads_change_neither_the_file_nor_the_records(model, data):
    assert trained(model, data, 3) == trained(model, data, 1)
    with pytest.raises(ValueError, match="n_jobs must not be 0"):
        model.fit(*data, n_jobs=0)


def compound(count, seed=0):
    """Make sentences whose labels have three fields, each shown by one letter of the word. Most are rare."""
    random = np.random.RandomState(seed)
    fields = np.minimum(random.geometric(0.4, (count, 8, 3)), 7).tolist()
    words = [[f"{'_abcdefg'[a]}{random.randint(300)}{'_hijklmn'[b]}{c}" for a, b, c in row] for row in fields]
    return words, [[f"T{a}|Case={b}|Tense=t{c}" for a, b, c in row] for row in fields]


def test_threads_share_a_crf_with_many_labels_and_weights():
    model, data = sl.CRFTagger(max_iterations=12), compound(600)
    assert trained(model, data, 3) == trained(model, data, 2) == trained(model, data, 1)
    assert model.score(*compound(100, seed=1)) > 0.95


def test_rare_compound_labels_are_learned_through_their_parts_alone():
    tagger, (sentences, tags) = sl.PerceptronTagger().fit(*compound(600)), compound(100, seed=1)
    weights = tagger.weights()
    rare = set(tagger.labels_) - {label for feature, label in weights if not feature.startswith("<prev>")}
    assert len(rare) > len(tagger.labels_) / 3
    predicted = tagger.predict(sentences)
    pairs = zip(chain(*tags), chain(*predicted), strict=True)
    assert np.mean([gold == found for gold, found in pairs if gold in rare]) > 0.8
    for tokens in sentences[:10]:
        [(path, score)] = tagger.predict_nbest(tokens, 1)
        counts = tagger.feature_vector(tokens, path)
        assert score == pytest.approx(sum(weights.get(key, 0) * count for key, count in counts.items()))


@pytest.mark.parametrize("model", [sl.PerceptronTagger(), sl.HMMTagger()])
def test_a_segmenter_is_learned_beside_its_tagger(model):
    texts = [" ".join(words).replace(" .", ".") for words in TAGGED[0]]
    assert trained(model, TAGGED, 2, texts=texts) == trained(model, TAGGED, 1, texts=texts)


def test_threads_do_not_change_the_choice_of_passes(monkeypatch):
    monkeypatch.setattr(training, "ENOUGH_HELD_OUT", 10)
    monkeypatch.setattr(training, "FEWEST_PASSES", 1)
    assert trained(sl.SpanExtractor(), SPANS, 2) == trained(sl.SpanExtractor(), SPANS, 1)


@pytest.mark.parametrize(
    ("model", "data"), [(sl.CRFTagger(), sl.read_tagged(demo.SENTENCES_TRAIN)), (sl.SpanExtractor(), SPANS)]
)
def test_folds_on_threads_come_in_order_with_the_same_scores(model, data):
    order = []
    found = cross_validate(model, *data, folds=3, n_jobs=3, on_fold=lambda number, _: order.append(number))
    assert (order, str(found)) == ([1, 2, 3], str(cross_validate(model, *data, folds=3)))


def test_the_command_trains_the_same_model_on_threads():
    for jobs in "12":
        assert run("train", demo.SPANS_TRAIN, "--folds", 2, "--jobs", jobs, "-o", jobs).text
    assert Path("1").read_bytes() == Path("2").read_bytes()


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (sl.CRFTagger(max_iterations=10**6, tolerance=0), compound(600)),
        (sl.SpanExtractor(passes=10**7), SPANS),
        (sl.PerceptronClassifier(passes=10**8), DOCUMENTS),
    ],
)
def test_ctrl_c_ends_training_and_its_threads(model, data):
    """Each of these would train for minutes or hours."""
    before, timer = threading.active_count(), threading.Timer(1, _thread.interrupt_main)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(*data, n_jobs=2)
    finally:
        timer.cancel()
        timer.join()
    assert threading.active_count() == before
