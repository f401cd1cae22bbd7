"""Training on two threads, beside the same call on one."""

import pytest

import pyseqlab as sl
from benchmarks.corpora import tagged
from benchmarks.test_classifiers import imdb
from benchmarks.test_raw_text import annotated
from pyseqlab.reports import cross_validate

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::pyseqlab.models.raw_text.annotations.SpanWarning"),
]


def on_two_threads(compare, call):
    compare(lambda: call(2), {"one thread": lambda: call(1)}, target=1.5, rounds=2)


@pytest.mark.parametrize("corpus", ["multileg-en", "materials"])
def test_training_an_extractor(compare, corpus):
    data = annotated(corpus, "train")
    on_two_threads(compare, lambda n_jobs: sl.SpanExtractor().fit(*data, n_jobs=n_jobs))


def test_folds(compare):
    data = tagged("ewt-upos", "train")
    on_two_threads(
        compare, lambda n_jobs: cross_validate(sl.PerceptronTagger(), *data, folds=4, n_jobs=n_jobs)
    )


def test_training_a_classifier(compare):
    data = imdb("train")
    on_two_threads(compare, lambda n_jobs: sl.PerceptronClassifier().fit(*data, n_jobs=n_jobs))
