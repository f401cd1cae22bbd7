"""The extractor's jobs: redaction, rules, records and nested spans, each beside a peer that does the same."""

import functools
import random

import pytest

import pyseqlab as sl
from benchmarks import peers
from benchmarks.test_raw_text import annotated, citations, extractor
from pyseqlab.reports import evaluate
from pyseqlab.spans import find_spans

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::pyseqlab.models.raw_text.annotations.SpanWarning"),
]


@pytest.mark.parametrize("corpus", ["multileg-en", "materials", "stockmark-ja"])
def test_redaction(compare, record, corpus):
    model, (texts, spans) = extractor(corpus), annotated(corpus, "test")
    _, covered, hidden = evaluate(model, texts, spans).redaction
    is_legal = corpus == "multileg-en"
    record("spans covered at recall 0.98", 100 * covered.accuracy, at_least=97 if is_legal else 95)
    record("other text hidden", 100 * hidden.accuracy, at_most=3 if is_legal else None)
    record(
        "spans covered at recall 0.9",
        100 * evaluate(model, texts, spans, recall=0.9).redaction.covered.accuracy,
        at_least=87,
    )
    compare(lambda: model.redact(texts), {"predict": lambda: model.predict(texts)}, target=0.5)


def test_100_000_phrases(compare):
    """They are the training spans, and made-up pairs of those spans' words."""
    (texts, spans), test = annotated("multileg-en", "train"), annotated("multileg-en", "test")[0]
    phrases = {text[a:b]: label for text, row in zip(texts, spans, strict=True) for a, b, label in row}
    rng, words = random.Random(0), sorted({word for phrase in phrases for word in phrase.split()})
    while len(phrases) < 100_000:
        phrases.setdefault(" ".join(rng.sample(words, 2)), "PER")
    rules = {label: [x for x in phrases if phrases[x] == label] for label in set(phrases.values())}
    plain = extractor("multileg-en")
    ruled = sl.SpanExtractor._holding(plain._model, rules=rules)
    nlp = pytest.importorskip("spacy").blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": phrases[x], "pattern": x} for x in phrases])
    peer = {
        "predict without rules": lambda: plain.predict(test),
        "spaCy's EntityRuler": lambda: list(nlp.pipe(test)),
    }
    compare(lambda: ruled.predict(test), peer, target=1 / 1.2)


def test_rules_alone(compare):
    (texts, spans), test = annotated("multileg-en", "train"), annotated("multileg-en", "test")[0]
    phrases = {text[a:b] for text, row in zip(texts, spans, strict=True) for a, b, _ in row}
    nlp, ours = pytest.importorskip("spacy").blank("en"), sl.SpanExtractor(rules={"X": phrases})
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "X", "pattern": phrase} for phrase in phrases])
    compare(lambda: ours.predict(test), {"spaCy's EntityRuler": lambda: list(nlp.pipe(test))}, target=3)


def test_nested_spans(compare, record):
    """`litbank` is entities/brat of dbamman/litbank. spaCy's `spancat` is not trained."""
    spacy, model, (texts, spans) = (
        pytest.importorskip("spacy"),
        extractor("litbank"),
        annotated("litbank", "test"),
    )
    record("F1", 100 * model.score(texts, spans), at_least=68)
    nlp = spacy.blank("en")
    spancat = nlp.add_pipe("spancat", config={"threshold": 0.99})
    for label in model.labels_:
        spancat.add_label(label)
    nlp.initialize()
    compare(lambda: model.predict(texts), {"spaCy's spancat": lambda: list(nlp.pipe(texts))}, target=10)


@functools.cache
def citation_values(name):
    records = {}
    for words, tags in citations(name):
        fields = records[" ".join(words)] = {}
        for label, start, stop in find_spans(tags):
            fields.setdefault(label, []).append(" ".join(words[start:stop]))
    return records


def test_citations_from_values(compare, record, tmp_path):
    """CRFsuite learns from the tags, and only tags the words between spaces."""
    train = citation_values("core")
    test = {text: fields for text, fields in citation_values("gold").items() if text not in train}
    model, texts = sl.SpanExtractor().fit(list(train), list(train.values())), list(test)
    scores = evaluate(model, texts, list(test.values())).to_dict()
    record("records wholly right", 100 * scores["records"]["accuracy"])
    right, total = (sum(field[key] for field in scores["fields"].values()) for key in ("correct", "total"))
    record("fields right", 100 * right / total)
    sentences, tags = zip(*citations("core"), strict=True)
    peers.train_crfsuite(map(peers.as_lists, sentences), tags, tmp_path / "m", **peers.AVERAGED_PERCEPTRON)
    crfsuite = peers.open_crfsuite(tmp_path / "m")
    others = {
        "CRFsuite": lambda: peers.tag_words(crfsuite, map(str.split, texts)),
        "predict": lambda: model.predict(texts),
    }
    compare(lambda: model.parse(texts), others, target=10)
