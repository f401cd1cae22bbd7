"""Small models of each kind as a release saved them, beside what they answered then.

Never replace the files of a released format: every later release must still open them. When the format
changes, `python -m tests.released` adds a folder for the new one.
"""

import itertools
import re
from pathlib import Path

import numpy as np

import pyseqlab as sl
from pyseqlab import demo

FOLDER = Path(__file__).parent
SENTENCES, TAGS = (column[:25] for column in sl.read_tagged(demo.SENTENCES_TRAIN))
NEW_SENTENCES = [*sl.read_tagged(demo.SENTENCES_DEV)[0][:4], ["Ünseen", "名", "#2-b", "OSLO", "walking"]]
NEW_TEXTS = [*sl.read_documents(demo.DOCUMENTS_DEV)[0][::5], "", "名前 Ünseen!"]
NEW_NOTES = [*sl.read_spans(demo.SPANS_DEV)[0][:3], "", "名前 Ünseen!"]


def with_column(sentences):
    return [[(word, str(len(word) % 3)) for word in words] for words in sentences]


def as_dicts(sentences):
    return [[{"word": word.lower(), "size": len(word) / 4} for word in words] for words in sentences]


def train_all():
    """{name: a fitted model}"""
    spans = [[f"B-{tag}" if tag in ("NOUN", "VERB") else "O" for tag in tags] for tags in TAGS]
    words = sorted({word.lower() for word in itertools.chain(*SENTENCES)})
    knowledge = {
        "clusters": {w: f"{len(w):04b}" for w in words},
        "word_lists": {"cities": ["Oslo", "New York"]},
    }
    documents = [column[::2] for column in sl.read_documents(demo.DOCUMENTS_TRAIN)]
    texts = [" ".join(words).replace(" .", ".") for words in SENTENCES]
    vectors = words, np.random.RandomState(0).randn(len(words), 8)
    with_numbers = [[(word, len(word) + t / 7) for t, word in enumerate(words)] for words in SENTENCES]
    numbered = [[len(tag) for tag in tags] for tags in TAGS]
    lemmas = [[word.lower().removesuffix("s") or word for word in words] for words in SENTENCES]
    notes, gold = (column[:12] for column in sl.read_spans(demo.SPANS_TRAIN))
    nested = [
        [*row, *((a, text.index(" ", a), "FIRST") for a, b, _ in row if " " in text[a:b])]
        for text, row in zip(notes, gold, strict=True)
    ]
    rules = {"PLACE": ["Ünseen"], "NUMBER": [re.compile(r"\d+")]}
    return {
        "baseline": sl.BaselineTagger().fit(SENTENCES, TAGS),
        "hmm": sl.HMMTagger().fit(SENTENCES, TAGS),
        "hmm-extended": sl.HMMTagger(extension=True).fit(SENTENCES, TAGS),
        "hmm-from-tables": sl.HMMTagger.from_tables(
            {"N": -1, "V": -2},
            {"N": {"V": -1, "N": -2}, "V": {"N": -1}},
            {"N": {"名": -1, "<UNK>": -3}, "V": {"walking": -1, "<UNK>": -3.5}},
        ),
        "perceptron": sl.PerceptronTagger(passes=2).fit(SENTENCES, TAGS),
        "perceptron-columns": sl.PerceptronTagger(passes=1, **knowledge).fit(with_column(SENTENCES), spans),
        "crf": sl.CRFTagger().fit(SENTENCES, spans),
        "crf-hand-made": sl.CRFTagger().fit(as_dicts(SENTENCES), TAGS),
        "perceptron-segmenter": sl.PerceptronTagger(passes=1).fit(SENTENCES, TAGS, texts=texts),
        "perceptron-lemmas": sl.PerceptronTagger(passes=1).fit(SENTENCES, TAGS, lemmas=lemmas),
        "perceptron-vectors": sl.PerceptronTagger(passes=1, vectors=vectors).fit(SENTENCES, TAGS),
        "perceptron-numbers": sl.PerceptronTagger(passes=1).fit(with_numbers, numbered),
        "extractor": sl.SpanExtractor().fit(notes, gold),
        "extractor-nested-rules": sl.SpanExtractor(rules=rules).fit(notes, nested),
        "classifier": sl.PerceptronClassifier().fit(*documents),
        "naive-bayes": sl.NaiveBayesClassifier().fit(*documents),
    }


def approximately(model, expected):
    """Some recorded answers, to compare with. Release 0.2.0 gave only an estimate of a span's probability."""
    import pytest

    tolerance = {"abs": 1e-4} if isinstance(model, sl.SpanExtractor) else {}
    return [[labels, pytest.approx(score, **tolerance)] for labels, score in expected]


def answers(model):
    """[labels, score] for each of some inputs that the model has not seen."""
    if isinstance(model, sl.SpanExtractor):
        found = model.predict(NEW_NOTES)
        return [[list(span[:4]), span.confidence] for spans in found for span in spans]
    if not hasattr(model, "token_kind_"):
        scores = [np.sum([*model.feature_scores(text).values()], axis=0).max() for text in NEW_TEXTS]
        return [list(pair) for pair in zip(model.predict(NEW_TEXTS), scores, strict=True)]
    make = {"words": list, "columns": with_column, "features": as_dicts}[model.token_kind_]
    found = [
        [model.predict_one(tokens), model.predict_nbest(tokens, 1)[0][1]] for tokens in make(NEW_SENTENCES)
    ]
    if model._model.lemmatiser:
        found += [[row, 0] for row in model.predict_lemmas(NEW_SENTENCES)]
    if model._model.segmenter:
        found += [
            [[list(word[:4]) for row in model.predict_text(text) for word in row], 0] for text in NEW_NOTES
        ]
    return found
