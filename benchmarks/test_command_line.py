"""The command line beside the library, and beside starting Python at all. Its start-up is in every time."""

import contextlib
import gzip
import os

import pytest

import pyseqlab as sl
from benchmarks.corpora import EWT, data_path, n_tokens, tagged
from benchmarks.memory import in_new_process, megabytes
from benchmarks.processes import python
from pyseqlab.cli import main

COPIES = 80
"""Of EWT's dev and test splits, which makes four million tokens."""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("command-line") / "ewt.model"
    python("-m", "pyseqlab.train", data_path(EWT.format("train")), "-o", path)
    return path


@pytest.fixture
def large_file(tmp_path):
    path = tmp_path / "large"
    yield path
    path.unlink(missing_ok=True)


def test_cold_start(compare, model):
    compare(
        lambda: python("-m", "pyseqlab", "predict", model, stdin=b"The cat sat on the mat .\n"),
        {"import numpy": lambda: python("-c", "import numpy")},
        target=0.25,
    )


@pytest.mark.slow
@pytest.mark.parametrize("format", ["conllu", "columns", "text"])
def test_predict_large_file(compare, model, large_file, format):
    splits = [tagged("ewt-upos", split) for split in ("dev", "test")]
    sentences, tags = ([row for split in splits for row in split[i]] for i in (0, 1))
    if format == "conllu":
        text = b"".join(
            gzip.decompress(data_path(EWT.format(split)).read_bytes()) for split in ("dev", "test")
        )
    elif format == "columns":
        text = "".join(
            "".join(map("{}\t{}\n".format, *row)) + "\n" for row in zip(sentences, tags, strict=True)
        )
    else:
        text = "".join(" ".join(tokens) + "\n" for tokens in sentences)
    large_file.write_bytes((text if format == "conllu" else text.encode()) * COPIES)
    tagger, sentences = sl.load(model), sentences * COPIES
    compare(
        lambda: python("-m", "pyseqlab", "predict", model, large_file, "--format", format),
        {"tagger.predict": lambda: tagger.predict(sentences)},
        target=0.25,
        count=n_tokens(sentences),
        rounds=2,
    )


@pytest.mark.slow
@pytest.mark.parametrize("answer", ["--format=raw", "--json", "--conllu"])
def test_predict_raw_text(compare, model, large_file, answer):
    text = "\n".join(sl.read_texts([data_path(EWT.format(split)) for split in ("dev", "test")])) + "\n"
    large_file.write_bytes(text.encode() * 40)
    tagger = sl.load(model)
    compare(
        lambda: python("-m", "pyseqlab", "predict", model, large_file, answer),
        {"tagger.predict_text": lambda: sum(len(tagger.predict_text(text)) for _ in range(40))},
        target=0.25,
        count=40 * n_tokens(tagger.predict_text(text)),
        rounds=2,
    )


@pytest.mark.slow
def test_extract_from_an_export(compare, tmp_path, large_file):
    folder, model = data_path("multileg-en/test"), tmp_path / "entities.model"
    python("-m", "pyseqlab.train", data_path("multileg-en/train"), "-o", model)
    large_file.write_bytes(b"".join(path.read_bytes() + b"\n" for path in sorted(folder.iterdir())) * 60)
    extractor, texts = sl.load(model), sl.read_spans(folder)[0] * 60
    compare(
        lambda: python("-m", "pyseqlab", "predict", model, large_file),
        {"extractor.predict": lambda: extractor.predict(texts)},
        target=0.25,
        count=len(texts),
        rounds=2,
    )


@pytest.mark.slow
def test_predict_many_documents(compare, tmp_path, large_file):
    path, model = data_path("sentiment/imdb-test.tsv.gz"), tmp_path / "imdb.model"
    classifier = sl.PerceptronClassifier().fit(*sl.read_documents(data_path("sentiment/imdb-train.tsv.gz")))
    classifier.save(model)
    texts = sl.read_documents(path)[0] * 2
    large_file.write_bytes(gzip.decompress(path.read_bytes()) * 2)
    compare(
        lambda: python("-m", "pyseqlab", "predict", model, large_file),
        {"classifier.predict": lambda: classifier.predict(texts)},
        target=0.25,
        count=len(texts),
        rounds=2,
    )


def memory_to_predict(model, path):
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
        assert main(["predict", str(model), str(path)]) == 0
    return megabytes()


@pytest.mark.slow
@pytest.mark.parametrize("gap", [" ", "\n"], ids=["sentences", "a word on each line"])
def test_predict_in_flat_memory(record, model, large_file, gap):
    def peak_megabytes(size):
        with large_file.open("w") as file:
            for start in range(0, size, 20):
                file.write("The" + f"{gap}w%x" * 19 % tuple(range(start, start + 19)) + "\n")
        return in_new_process(memory_to_predict, model, large_file)

    small, large = peak_megabytes(2_000_000), peak_megabytes(20_000_000)
    record("MB for 2 million tokens, nearly all new", small)
    record("MB more for 20 million", large - small, at_most=50)


def test_read_ewt(compare):
    path = data_path(EWT.format("train"))
    sentences, tags = tagged("ewt-upos", "train")
    compare(
        lambda: sl.read_tagged(path),
        {"training on it": lambda: sl.PerceptronTagger().fit(sentences, tags)},
        target=1,
        count=n_tokens(sentences),
        rounds=2,
    )
