"""Training and reading raw text on two threads, beside the same call on one."""

import pytest

import pyseqlab as sl
from benchmarks.corpora import EWT, data_path, tagged
from benchmarks.test_classifiers import imdb
from benchmarks.test_raw_text import annotated, tagger
from pyseqlab.reports import cross_validate
from pyseqlab.streaming import predict_files

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::pyseqlab.models.raw_text.annotations.SpanWarning"),
]


def on_two_threads(compare, call, target=1.5):
    compare(lambda: call(2), {"one thread": lambda: call(1)}, target=target, rounds=2)


@pytest.mark.parametrize("corpus", ["multileg-en", "materials"])
def test_training_an_extractor(compare, corpus):
    data = annotated(corpus, "train")
    on_two_threads(compare, lambda n_jobs: sl.SpanExtractor().fit(*data, n_jobs=n_jobs))


@pytest.mark.parametrize("corpus", ["ewt-upos", "lithuanian"])
def test_training_a_crf(compare, corpus):
    data = tagged(corpus, "train")
    on_two_threads(compare, lambda n_jobs: sl.CRFTagger().fit(*data, n_jobs=n_jobs))


def test_training_with_a_segmenter(compare):
    data, texts = tagged("ewt-upos", "train"), sl.read_texts(data_path(EWT.format("train")))
    on_two_threads(compare, lambda n_jobs: sl.PerceptronTagger().fit(*data, texts=texts, n_jobs=n_jobs))


@pytest.mark.parametrize("options", [{}, {"conllu": True}, {"as_json": True}], ids=["tags", "conllu", "json"])
def test_raw_text(compare, tmp_path, options):
    model, path = tagger(EWT, "train", learned=True), tmp_path / "reviews.txt"
    path.write_text("\n".join(imdb("test")[0][::4]), encoding="utf-8")
    on_two_threads(
        compare,
        lambda n_jobs: sum(map(len, predict_files(model, path, n_jobs=n_jobs, **options))),
        target=1.6,
    )


def test_folds(compare):
    data = tagged("ewt-upos", "train")
    on_two_threads(
        compare, lambda n_jobs: cross_validate(sl.PerceptronTagger(), *data, folds=4, n_jobs=n_jobs)
    )


def test_training_a_classifier(compare):
    data = imdb("train")
    on_two_threads(compare, lambda n_jobs: sl.PerceptronClassifier().fit(*data, n_jobs=n_jobs))
