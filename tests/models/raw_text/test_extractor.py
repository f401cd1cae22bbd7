import pickle
import random
import unicodedata
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab.metrics import Matches, exact_matches
from pyseqlab.models.raw_text._columns import tokens_of
from pyseqlab.models.raw_text._runs import Break
from pyseqlab.models.raw_text.annotations import SpanWarning, gold_spans, report_spans

PEOPLE = ["Ada Byron", "Zoë Núñez", "Иван Петров", "Bo", "王小明"]
PLACES = ["Oslo", "San José", "Ulan-Ude", "東京"]


def corpus(n, seed=0, noise=0.0):
    rng, texts, spans = random.Random(seed), [], []
    for _ in range(n):
        text, found = rng.choice(["Then ", "🙂 Later, ", ""]) + f"at {rng.random():.4f}: " * bool(noise), []
        for names, label, after in (PEOPLE, "PER", " went to "), (PLACES, "a place-B", " by train."):
            name = rng.choice(names)
            if rng.random() >= noise:
                found.append((len(text), len(text) + len(name), label))
            text += name + after
        texts.append(text)
        spans.append(found)
    return texts, spans


@pytest.fixture(scope="module")
def extractor():
    return sl.SpanExtractor().fit(*corpus(80))


def named(spans):
    return [(span.text, span.label) for span in spans]


def test_it_finds_the_spans_with_their_offsets(extractor):
    texts, spans = corpus(30, seed=1)
    assert [[span[:3] for span in row] for row in extractor.predict(texts)] == spans
    assert extractor.score(texts, spans) == 1
    assert extractor.matches(texts, spans) == {"PER": (30, 30, 30), "a place-B": (30, 30, 30)}
    assert extractor.labels_ == ["PER", "a place-B"]
    assert extractor.predict([]) == []
    assert extractor.predict(["", " \n"]) == [[], []]


@pytest.mark.parametrize("between", [" ", "\n", "\r\n", "\n\n"])
def test_a_long_text_has_the_spans_of_its_parts(extractor, between):
    texts = corpus(1500, seed=2)[0]
    parts = extractor.predict(texts, n_jobs=2)
    assert parts == [extractor.predict_one(text) for text in texts[:20]] + extractor.predict(texts[20:])
    assert named(extractor.predict_one(between.join(texts))) == [pair for row in parts for pair in named(row)]


def test_offsets_count_the_text_as_given(extractor):
    text = "\ufeff" + unicodedata.normalize("NFD", "Zoë Núñez went to San José by train.\r\n")
    assert [span[:3] for span in extractor.predict_one(text)] == [(1, 13, "PER"), (22, 31, "a place-B")]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.text(st.characters(), max_size=6) | st.sampled_from([*PEOPLE, " went to ", "\ufeff"])))
def test_spans_of_any_text_are_ordered_slices_of_it(extractor, parts):
    text, end = "".join(parts), 0
    for span in extractor.predict_one(text):
        assert end <= span.start < span.end
        assert span.text == text[span.start : span.end] == span.text.strip()
        assert 0 <= span.confidence <= 1
        end = span.end


def test_a_huge_token_is_no_error(extractor):
    assert ("Oslo", "a place-B") in named(extractor.predict_one("x" * 200_000 + " Bo went to Oslo by train."))


def test_segments_score_as_their_tokens_do(extractor):
    text = "Then Zoe\u0308 (www.a.org/x, b@c.de) paid 3.50\nto Ulan-Ude, 東京のホテル " + "a-" * 30
    emissions = extractor._model.emissions
    segments = emissions.reader.read(text).segments(Break.BLANK_LINE)
    of_tokens = type(extractor._model)(extractor._model.labels, emissions.linear)
    [(_, B, _)] = extractor._model.labeller.emissions(segments, None, 0)
    np.testing.assert_array_equal(B, of_tokens.ask(np.asarray, tokens_of(segments[0], emissions.notes)))


def test_spans_may_cross_lines_and_sentences_if_the_training_spans_do():
    text = "Send it to 12 Long street.\nBergen and wait."
    extractor = sl.SpanExtractor().fit([text] * 5, [[(11, 33, "ADDRESS")]] * 5)
    assert named(extractor.predict_one(text)) == [("12 Long street.\nBergen", "ADDRESS")]


def test_awkward_spans_follow_one_rule_and_are_reported():
    text = "The Bank of Oslo paid Annika today"
    spans = [(12, 16, "LOC"), (3, 17, "ORG"), (22, 25, "PER"), (22, 25, "PER"), (28, 29, "X"), (9, 21, "X")]
    with pytest.warns(SpanWarning, match=r"1 span widened to whole tokens \('Ann' at 22-25 of text 0\)"):
        extractor = sl.SpanExtractor().fit([text], [spans])
    assert named(extractor.predict_one(text)) == [("Bank of Oslo", "ORG"), ("Annika", "PER")]
    changes = ["overlapping", "trimmed", "widened", "repeated", "blank", "overlapping"]
    assert [(each.change, each.span[:3]) for each in extractor.report_] == list(
        zip(changes, spans, strict=True)
    )
    assert report_spans([text], [spans]) == extractor.report_
    assert extractor.report_.counts["overlapping"] == 2
    assert exact_matches(gold_spans([text], [spans]), extractor.predict([text])) == {
        "LOC": Matches(1, 0, 0),
        "ORG": Matches(1, 1, 1),
        "PER": Matches(1, 1, 0),
        "X": Matches(1, 0, 0),
    }


@pytest.mark.parametrize(
    ("texts", "spans", "error", "message"),
    [
        (["a b"], [[(0, 4, "X")]], ValueError, "text 0: .* lies outside"),
        (["a b"], [[(-1, 1, "X")]], ValueError, "lies outside"),
        (["a b"], [[(2, 1, "X")]], ValueError, "is reversed"),
        (["a b"], [[(0.5, 1, "X")]], TypeError, "whole numbers"),
        (["a b"], [(0, 1, "X")], TypeError, r"a span is \(start, end, label\)"),
        (["a b"], [[(0, 1, None)]], TypeError, "label must be str"),
        (["a b"], [[]], ValueError, "no text has a span"),
        (["a b"], [[], []], ValueError, "1 texts but 2 lists"),
        ("a b", [[]], TypeError, "call predict_one"),
        ([["a", "b"]], [[]], TypeError, "text 0 must be str"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(extractor, texts, spans, error, message):
    before = extractor.predict_one("Bo went to Oslo by train.")
    with pytest.raises(error, match=message):
        extractor.fit(texts, spans)
    assert extractor.predict_one("Bo went to Oslo by train.") == before


def test_an_unfitted_extractor_says_so():
    with pytest.raises(sl.NotFittedError):
        sl.SpanExtractor().predict(["a"])
    assert not hasattr(sl.SpanExtractor(), "labels_")


def test_dev_is_scored_and_changes_nothing(extractor):
    records, (texts, spans) = [], corpus(10, seed=3)
    spans[0].append((len(texts[0]) - 6, len(texts[0]) - 1, "NEW"))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        watched = sl.SpanExtractor().fit(*map(iter, corpus(80)), (texts, spans), on_pass=records.append)
    assert records == watched.history_
    assert records[-1]["dev_f1"] == pytest.approx(40 / 41)
    assert watched.predict(texts) == extractor.predict(texts)


def test_it_is_saved_pickled_and_cloned(tmp_path):
    clone = pytest.importorskip("sklearn.base").clone
    (tmp_path / "private.txt").write_text("San José\nOslo\n", encoding="utf-8")
    extractor = sl.SpanExtractor(word_lists={"towns": tmp_path / "private.txt"}, seed=3).fit(*corpus(40))
    extractor.save(tmp_path / "model")
    assert b"private" not in (tmp_path / "model").read_bytes()
    loaded, texts = sl.load(tmp_path / "model"), corpus(10, seed=4)[0]
    for twin in loaded, pickle.loads(pickle.dumps(extractor)), clone(loaded).fit(*corpus(40)):
        assert twin.predict(texts) == extractor.predict(texts)


def test_confidence_is_the_share_of_spans_that_are_right():
    extractor = sl.SpanExtractor().fit(*corpus(1200, noise=0.2))
    texts, spans = corpus(1000, seed=5, noise=0.2)
    rows = zip(extractor.predict(texts), spans, strict=True)
    sure, right = np.array([(span.confidence, span[:3] in gold) for row, gold in rows for span in row]).T
    assert len(sure) > 1000
    assert sure.mean() == pytest.approx(right.mean(), abs=0.04)


def test_repeating_the_corpus_makes_it_no_surer():
    (texts, spans), new = corpus(100, noise=0.2), corpus(50, seed=6, noise=0.2)[0]
    once, thrice = (sl.SpanExtractor().fit(texts * n, spans * n).predict(new) for n in (1, 3))
    means = [np.mean([span.confidence for row in rows for span in row]) for rows in (once, thrice)]
    assert means[1] == pytest.approx(means[0], abs=0.03)


def test_weights_name_the_types(extractor):
    weights = extractor.weights()
    assert len(weights) == extractor.n_weights_
    assert weights["word=Oslo", "S-a place-B"] > 0
    assert ("<prev>=B-PER", "E-PER") in weights
