"""Entities and words from raw text, beside spaCy.

`materials` is olivettigroup/annotated-materials-syntheses, sorted into the folders of its own splits.
`multileg-en` is the English part of tilde-nlp/MultiLeg-dataset.
"""

import functools
import gzip
import re
import textwrap
import timeit
from itertools import accumulate, pairwise
from xml.etree import ElementTree

import numpy as np
import pytest

import pyseqlab as sl
from benchmarks.calibration import calibration_error
from benchmarks.corpora import EWT, data_path
from benchmarks.memory import in_new_process, megabytes
from pyseqlab.metrics import Matches, exact_matches, sum_matches
from pyseqlab.models.raw_text.annotations import gold_spans
from pyseqlab.spans import find_spans

CHINESE = "ud-zh-gsdsimp/zh_gsdsimp-ud-{}.conllu.gz"
SPACY_EPOCHS = 10

pytestmark = pytest.mark.filterwarnings("ignore::pyseqlab.models.raw_text.annotations.SpanWarning")


@functools.cache
def annotated(corpus, split):
    """`stockmark-ja` is stockmarkteam/ner-wikipedia-dataset, with every fifth record as the test split."""
    if corpus == "stockmark-ja":
        columns = sl.read_spans(data_path(f"{corpus}/ner.json.gz"))
        return [[x for i, x in enumerate(column) if (i % 5 == 4) == (split == "test")] for column in columns]
    return sl.read_spans(data_path(f"{corpus}/{split}"))


@functools.cache
def extractor(corpus):
    return sl.SpanExtractor().fit(*annotated(corpus, "train"))


def spacy_ner(texts, spans):
    """A blank pipeline with an untrained `ner`, and a function that trains it for one epoch."""
    spacy = pytest.importorskip("spacy")
    nlp, examples = spacy.blank("en"), []
    nlp.add_pipe("ner")
    for text, found in zip(texts, spans, strict=True):
        gold = nlp.make_doc(text)
        entities = (gold.char_span(*span[:3], alignment_mode="expand") for span in found)
        gold.ents = spacy.util.filter_spans(filter(None, entities))
        examples.append(spacy.training.Example(nlp.make_doc(text), gold))
    optimizer = nlp.initialize(lambda: examples)

    def epoch():
        for batch in spacy.training.minibatch_by_words(examples, 500):
            nlp.update(batch, sgd=optimizer, drop=0.1)

    return nlp, epoch


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corpus", "target"), [("materials", 77.5), ("multileg-en", 86.5), ("stockmark-ja", 69.5)]
)
def test_extractor_scores(record, corpus, target):
    texts, spans = annotated(corpus, "test")
    record("F1", 100 * extractor(corpus).score(texts, spans), at_least=target)
    gold = [{span[:3] for span in row} for row in gold_spans(texts, spans)]
    rows = zip(extractor(corpus).predict(texts), gold, strict=True)
    sure, right = np.array([(span.confidence, span[:3] in true) for row, true in rows for span in row]).T
    record("calibration error in ten bins", calibration_error(sure, right), at_most=0.05)


@pytest.mark.slow
def test_extractor_on_other_cases_and_layouts(record):
    model, (texts, spans) = extractor("multileg-en"), annotated("multileg-en", "test")
    for name, recase in ("lower case", str.lower), ("capitals", str.upper):
        recased = ["".join(recase(character)[0] for character in text) for text in texts]
        record(f"MultiLeg in {name}, F1", 100 * model.score(recased, spans), at_least=81)
    wrapped = [wrap(text, 60 + i % 13) for i, text in enumerate(texts)]
    least = 100 * model.score(texts, spans) - 1.5
    record("MultiLeg wrapped at 60 to 72 columns, F1", 100 * model.score(wrapped, spans), at_least=least)


def wrap(text, width):
    """The text with line breaks in the place of some spaces, so that its offsets stay."""
    lines = textwrap.wrap(
        text, width, expand_tabs=False, drop_whitespace=False, break_long_words=False, break_on_hyphens=False
    )
    characters = list(text)
    for end in accumulate(map(len, lines[:-1])):
        characters[end - (text[end - 1] == " ")] = "\n"
    return "".join(characters)


def peak_on_tiny_texts(model):
    model.predict([f"Call {i}" for i in range(1_000_000)])
    return megabytes()


@pytest.mark.slow
def test_memory_for_a_million_tiny_texts(record):
    record("peak MB", in_new_process(peak_on_tiny_texts, extractor("multileg-en")), at_most=500)


@pytest.mark.slow
def test_extractor_on_citations(record):
    def fields(name):
        rows = {}
        for words, tags in citations(name):
            text, ends = " ".join(words), list(accumulate(len(word) + 1 for word in words))
            offsets = [(end - len(word) - 1, end - 1) for word, end in zip(words, ends, strict=True)]
            rows.setdefault(text, [chunk.span(text, offsets)[:3] for chunk in find_spans(tags)])
        return rows

    train = fields("core")
    model = sl.SpanExtractor().fit(list(train), train.values())
    test = [(text, spans) for text, spans in fields("gold").items() if text not in train]
    right = [[span[:3] for span in model.predict_one(text)] == spans for text, spans in test]
    record("citations wholly right", 100 * np.mean(right), at_least=90)


@pytest.mark.slow
def test_extractor_beside_spacy_on_materials(compare, record):
    train, texts = annotated("materials", "train"), annotated("materials", "test")[0]
    nlp, epoch = spacy_ner(*train)
    theirs = timeit.timeit(epoch, number=SPACY_EPOCHS)
    record("spaCy's ten epochs, s", theirs)
    ratio = theirs / timeit.timeit(lambda: sl.SpanExtractor().fit(*train), number=1)
    record("training, times as fast", ratio, at_least=15)
    found = [[(x.start_char, x.end_char, x.label_) for x in doc.ents] for doc in nlp.pipe(texts)]
    matches = exact_matches(gold_spans(*annotated("materials", "test")), found)
    record("spaCy's F1", 100 * sum_matches(matches.values()).f1)
    ours, peers = extractor("materials"), {"spaCy": lambda: list(nlp.pipe(texts))}
    compare(lambda: ours.predict(texts), peers, target=50, count=sum(map(len, texts)))


@pytest.mark.slow
def test_one_short_text_beside_spacy(compare):
    """Five words in each call, as a server gets them. spaCy's speed does not depend on its training."""
    words, model = " ".join(annotated("multileg-en", "test")[0]).split(), extractor("multileg-en")
    texts = [" ".join(words[i : i + 5]) for i in range(0, 5000, 5)]
    nlp, _ = spacy_ner(*(rows[:100] for rows in annotated("multileg-en", "train")))
    peers = {"spaCy": lambda: list(map(nlp, texts))}
    compare(lambda: list(map(model.predict_one, texts)), peers, target=50, count=len(texts))


@pytest.mark.slow
def test_the_component_beside_spacys_own(compare, tmp_path):
    """Both pipelines begin with spaCy's tokenizer."""
    theirs, _ = spacy_ner(*(rows[:100] for rows in annotated("multileg-en", "train")))
    ours, texts = pytest.importorskip("spacy").blank("en"), annotated("multileg-en", "test")[0]
    extractor("multileg-en").save(tmp_path / "model")
    ours.add_pipe("pyseqlab", config={"model": str(tmp_path / "model")})
    peers = {"spaCy's ner": lambda: list(theirs.pipe(texts))}
    compare(lambda: list(ours.pipe(texts)), peers, target=10, count=sum(map(len, texts)))


@functools.cache
def tagger(pattern, split, *, learned):
    path = data_path(pattern.format(split))
    texts = sl.read_texts(path) if learned else None
    return sl.PerceptronTagger().fit(*sl.read_tagged(path, column="upos"), texts=texts)


@functools.cache
def paragraphs(pattern, space):
    """The raw paragraphs of a test split. One that marks none is cut after every ten sentences."""
    with gzip.open(data_path(pattern.format("test")), "rt", encoding="utf-8") as file:
        content = file.read()
    found = [re.findall(r"(?m)^# text = (.*)", part) for part in content.split("# newpar")]
    if len(found) == 1:
        found = [found[0][first : first + 10] for first in range(0, len(found[0]), 10)]
    return [space.join(texts) for texts in found if texts]


def f1_scores(model, pattern, space):
    """For words, sentences and tags. As in the UD project's scorer, places count all but white space."""

    def places(pieces):
        return list(pairwise(accumulate((len("".join(piece.split())) for piece in pieces), initial=0)))

    def units(sentences, tags):
        words = places(word for sentence in sentences for word in sentence)
        tagged = zip(words, (tag for row in tags for tag in row), strict=True)
        return set(words), set(places(map("".join, sentences))), set(tagged)

    found = [row for text in paragraphs(pattern, space) for row in model.predict_text(text)]
    ours = units(*([[getattr(word, name) for word in row] for row in found] for name in ("text", "label")))
    gold = units(*sl.read_tagged(data_path(pattern.format("test")), column="upos"))
    return [100 * Matches(len(a), len(b), len(a & b)).f1 for a, b in zip(gold, ours, strict=True)]


@pytest.mark.slow
def test_words_from_raw_paragraphs(record):
    scores = f1_scores(tagger(EWT, "train", learned=True), EWT, " ")
    for name, score, target in zip(("words", "sentences", "UPOS"), scores, (99.1, 88.5, 95.0), strict=True):
        record(f"EWT {name}, F1", score, at_least=target)
    words = f1_scores(tagger(EWT, "train", learned=False), EWT, " ")[0]
    record("EWT words from the vocabulary alone, F1", words, at_least=98.3)
    words = f1_scores(tagger(CHINESE, "dev", learned=True), CHINESE, "")[0]
    record("Chinese words, trained on the dev split, F1", words, at_least=85)


@pytest.mark.parametrize("size", [50, 500])
def test_a_segmenter_from_few_sentences_beside_the_rules(record, size):
    path = data_path(EWT.format("train"))
    data, texts = [rows[:size] for rows in sl.read_tagged(path, column="upos")], sl.read_texts(path)[:size]
    ruled, learned = (f1_scores(sl.BaselineTagger().fit(*data, texts=x), EWT, " ") for x in (None, texts))
    record("EWT words, F1", learned[0], at_least=ruled[0])
    record("EWT sentences, F1", learned[1], at_least=ruled[1])


def citations(name):
    """The words of each citation between its spaces, with their fields as span labels."""
    with gzip.open(data_path(f"citations/{name}.xml.gz")) as file:
        rows = [
            [
                (word, f"{'I' if i else 'B'}-{field.tag}")
                for field in row
                for i, word in enumerate(field.text.split())
            ]
            for row in ElementTree.parse(file).getroot()
        ]
    return [tuple(zip(*row, strict=True)) for row in rows]


@pytest.mark.slow
def test_citations_from_raw_text(record):
    """`citations` is res/parser of inukshuk/anystyle."""
    train = dict(citations("core"))
    model = sl.PerceptronTagger().fit(list(train), list(train.values()))
    right = [
        [[(word.text, word.label) for word in row] for row in model.predict_text(" ".join(words))]
        == [list(zip(words, tags, strict=True))]
        for words, tags in citations("gold")
        if words not in train
    ]
    record("citations wholly right", 100 * np.mean(right), at_least=86)


@pytest.mark.slow
@pytest.mark.parametrize("unit", ["paragraphs", "one text"])
@pytest.mark.parametrize("splitter", ["learned", "rules"])
def test_predict_text_beside_a_tokenizer(compare, splitter, unit):
    """spaCy only splits. Its cache is warm, and so is that of the rules."""
    tokenizer = pytest.importorskip("spacy").blank("en").tokenizer
    model, texts = tagger(EWT, "train", learned=splitter == "learned"), paragraphs(EWT, " ")
    for text in texts:
        tokenizer(text)
    if unit == "one text":
        texts = ["\n\n".join(texts)]
    peers = {"spaCy's tokenizer": lambda: [tokenizer(text) for text in texts]}
    count = sum(len(row) for text in texts for row in model.predict_text(text))
    compare(lambda: [model.predict_text(text) for text in texts], peers, target=1, count=count)
