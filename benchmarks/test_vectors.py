"""What pretrained vectors and a dictionary add to a tagger, and what they cost."""

import functools
from itertools import chain
from pathlib import Path

import pytest

import pyseqlab as sl
from benchmarks.corpora import data_path, n_tokens, tagged

VECTORS = "hf://google-bert/bert-base-cased"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def vectors():
    try:
        sl.PerceptronTagger(vectors=VECTORS).fit([["word"]], [["X"]])
    except (ImportError, OSError) as error:
        pytest.skip(f"needs the vectors: {error}")
    return VECTORS


@functools.cache
def fitted(corpus, vectors):
    return sl.PerceptronTagger(vectors=vectors).fit(*tagged(corpus, "train"))


@pytest.mark.parametrize(("corpus", "target"), [("wnut17", 36), ("oct27", 90.2), ("ewt-upos", 96.1)])
def test_score_with_vectors(record, vectors, corpus, target):
    record("test", 100 * fitted(corpus, vectors).score(*tagged(corpus, "test")), at_least=target)


def test_uner_trained_on_dev(record, vectors):
    dev, test = (
        sl.read_tagged(data_path(f"uner-en-ewt/en_ewt-ud-{split}.iob2.gz"), column=3, inputs=[2])
        for split in ("dev", "test")
    )
    record("alone", 100 * sl.PerceptronTagger().fit(*dev).score(*test))
    tagger = sl.PerceptronTagger(vectors=vectors).fit(*dev)
    record("with vectors", 100 * tagger.score(*test), at_least=68)
    record("the same in lower case", 100 * tagger.score([map(str.lower, row) for row in test[0]], test[1]))


def test_daily547_with_vectors_and_clusters(record, vectors):
    splits = (tagged("oct27", split) for split in ("train", "dev", "test"))
    tagger = sl.PerceptronTagger(vectors=vectors, clusters=data_path("clusters/50mpaths2.gz"))
    tagger.fit(*map(chain.from_iterable, zip(*splits, strict=True)))
    record("test", 100 * tagger.score(*tagged("daily547", "test")), at_least=93.0)


def test_model_file_with_vectors(record, vectors, tmp_path):
    fitted("ewt-upos", vectors).save(tmp_path / "model")
    record("MB", (tmp_path / "model").stat().st_size / 1e6, at_most=5)


def test_tagging_with_vectors(compare, vectors):
    tagger, plain = fitted("ewt-upos", vectors), fitted("ewt-upos", None)
    sentences, _ = tagged("ewt-upos", "test")
    peers = {"without vectors": lambda: plain.predict(sentences)}
    compare(lambda: tagger.predict(sentences), peers, target=0.67, count=n_tokens(sentences))


def characters(split):
    """Chinese sentences as characters, each tagged with its place in its word."""
    path = data_path(f"ud-zh-gsdsimp/zh_gsdsimp-ud-{split}.conllu.gz")
    sentences, _ = sl.read_tagged(path, column="upos")
    tags = ["".join("S" if len(w) == 1 else f"B{'I' * (len(w) - 2)}E" for w in words) for words in sentences]
    return [list("".join(words)) for words in sentences], list(map(list, tags))


def test_chinese_words_trained_on_dev(record):
    dictionary = Path(pytest.importorskip("jieba").__file__).with_name("dict.txt")
    words = [line.split()[0] for line in dictionary.read_text(encoding="utf-8").splitlines()]
    dev, test = characters("dev"), characters("test")
    record("alone", 100 * sl.PerceptronTagger().fit(*dev).score(*test))
    tagger = sl.PerceptronTagger(word_lists={"jieba": words}).fit(*dev)
    record("with jieba's dictionary", 100 * tagger.score(*test), at_least=92)
