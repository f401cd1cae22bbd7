"""Training on several threads gives the model, the records and the scores of one thread."""

import threading
from pathlib import Path

import numpy as np
import pytest

import pyseqlab as sl
from pyseqlab import demo
from pyseqlab.models.raw_text import training
from pyseqlab.reports import cross_validate
from tests.commands import in_empty_folder, run  # noqa: F401

SPANS, DOCUMENTS = sl.read_spans(demo.SPANS_TRAIN), sl.read_documents(demo.DOCUMENTS_TRAIN)
WORDS = sorted({word for text in SPANS[0] for word in text.split()})
VECTORS = WORDS, np.random.RandomState(0).randn(len(WORDS), 8)


def trained(model, data, n_jobs):
    seen = []
    model.fit(*data, dev=data, n_jobs=n_jobs, on_pass=lambda x: seen.append((x, threading.get_ident())))
    model.save("m")
    return Path("m").read_bytes(), seen


@pytest.mark.parametrize(
    ("model", "data"),
    [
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
