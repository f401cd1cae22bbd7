"""A whole treebank in one model: lemmas, tags and features on gold words, beside UDPipe 1."""

import functools
import gzip
import time

import pytest

import pyseqlab as sl
from benchmarks.corpora import TAGGED, data_path, n_tokens, tagged
from pyseqlab.reports import evaluate

pytestmark = pytest.mark.slow

TARGETS = {
    "ewt-upos": {"lemma": 97.2, "upos": 95.8, "feats": 96.0},
    "lithuanian": {"lemma": 88.5, "upos": 90.2, "feats": 81.2},
    "korean": {"lemma": 90.5},
}
UDPIPE_OPTIONS = (
    "models=2;iterations=10;templates_1=tagger;provide_lemma_1=0;use_xpostag_1=0;provide_xpostag_1=0;"
    "templates_2=lemmatizer;use_xpostag_2=0;use_feats_2=0;provide_xpostag_2=0;provide_feats_2=0"
)


def path_of(corpus, split):
    return data_path(TAGGED[corpus][0].format(split))


@functools.cache
def treebank(corpus, split):
    """(sentences, tags, lemmas). For Korean, the tags are those that `--column lemma` learns."""
    path = path_of(corpus, split)
    sentences, tags = sl.read_tagged(path, column="upos+xpos+feats" if corpus == "korean" else "upos+feats")
    return sentences, tags, sl.read_tagged(path, column="lemma")[1]


def train(corpus):
    sentences, tags, lemmas = treebank(corpus, "train")
    return sl.PerceptronTagger().fit(sentences, tags, lemmas=lemmas)


@pytest.mark.parametrize("corpus", TARGETS)
def test_lemmas(compare, record, corpus, tmp_path):
    model, (sentences, tags, lemmas) = train(corpus), treebank(corpus, "test")
    for column, tally in evaluate(model, sentences, tags, lemmas=lemmas).columns.items():
        record(column, 100 * tally.accuracy, at_least=TARGETS[corpus].get(column))
    model.save(tmp_path / "with")
    sl.PerceptronTagger().fit(*treebank(corpus, "train")[:2]).save(tmp_path / "without")
    growth = (tmp_path / "with").stat().st_size / (tmp_path / "without").stat().st_size - 1
    record("the file's growth", growth, at_most=1 / 3)
    tagging = {"tags alone": lambda: model.predict(sentences)}
    compare(lambda: model.predict_lemmas(sentences), tagging, target=1 / 1.5, count=n_tokens(sentences))


def test_tags_with_features_beside_upos_alone(compare, record):
    """EWT has 321 labels of UPOS with features, and 17 of UPOS."""
    (words, tags, _), sentences = treebank("ewt-upos", "train"), treebank("ewt-upos", "test")[0]
    began, ours = time.perf_counter(), sl.PerceptronTagger().fit(words, tags)
    record("training, s", time.perf_counter() - began)
    plain = sl.PerceptronTagger().fit(*tagged("ewt-upos", "train"))
    peers = {"UPOS alone": lambda: plain.predict(sentences)}
    compare(lambda: ours.predict(sentences), peers, target=0.3, count=n_tokens(sentences))


def udpipe_sentences(split):
    udpipe = pytest.importorskip("ufal.udpipe")
    reader, sentences = udpipe.InputFormat.newConlluInputFormat(), []
    reader.setText(gzip.decompress(path_of("lithuanian", split).read_bytes()).decode())
    while reader.nextSentence(sentence := udpipe.Sentence()):
        sentences.append(sentence)
    return sentences


@functools.cache
def train_udpipe():
    """Lithuanian is the smallest treebank here. Only the first call trains."""
    udpipe, sentences = pytest.importorskip("ufal.udpipe"), udpipe_sentences("train")
    data = udpipe.Sentences(sentences), udpipe.Sentences()
    return udpipe.Trainer.train("morphodita_parsito", *data, "none", UDPIPE_OPTIONS, "none")


def test_training_beside_udpipe(compare):
    train_udpipe.cache_clear()
    compare(lambda: train("lithuanian"), {"UDPipe 1": train_udpipe}, target=40, rounds=3, patience=1e-9)


def test_annotating_beside_udpipe(compare, tmp_path):
    """Both tools get sentences that are already read."""
    (tmp_path / "udpipe").write_bytes(train_udpipe())
    theirs, test = (
        pytest.importorskip("ufal.udpipe").Model.load(str(tmp_path / "udpipe")),
        udpipe_sentences("test"),
    )
    ours, sentences = train("lithuanian"), treebank("lithuanian", "test")[0]
    peer = {"UDPipe 1": lambda: [theirs.tag(sentence, "") for sentence in test]}
    compare(lambda: ours.predict_lemmas(sentences), peer, target=30, count=n_tokens(sentences))
