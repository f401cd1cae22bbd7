"""An extractor on text of another case, layout or script, and the controls of its predictions."""

import io
import json
import random
import textwrap

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab import reports
from pyseqlab.formats import text_input
from pyseqlab.streaming import predict_files
from pyseqlab.text._scanner import scan
from pyseqlab.text._wrapping import Unwrapper, unwrap
from tests.commands import run

LATIN = "abdeiklmnorstu"


def words(count, seed, letters=LATIN):
    rng = random.Random(seed)
    return ["".join(rng.choices(letters, k=rng.randint(3, 8))) for _ in range(count)]


COMMON = words(300, 0)


def texts_with(make, count, seed, *, common=COMMON):
    """Texts of common words around `make(rng)`, which is (before, span, after, label), and their spans."""
    rng, texts, spans = random.Random(seed), [], []
    for _ in range(count):
        before, inside, after, label = make(rng)
        start, end = (" ".join(rng.choices(common, k=rng.randint(4, 14))) for _ in "ab")
        texts.append(f"{start} {before}{inside}{after} {end}.")
        spans.append([(first := len(start) + 1 + len(before), first + len(inside), label)] if label else [])
    return texts, spans


def name(rng):
    before, label = rng.choice([("said ", "PER"), ("near ", "LOC")])
    return before, " ".join(words(3, rng.random())).title(), " then", label


def address(rng):
    street, town = map(str.title, words(2, rng.random()))
    return "at ", f"{rng.randint(1, 99)} {street} Road\n{town} {rng.randint(1000, 9999)}\nNorway", "", "POST"


def together(*corpora):
    return [[row for corpus in corpora for row in corpus[side]] for side in (0, 1)]


@pytest.fixture(scope="module")
def names():
    return sl.SpanExtractor().fit(*texts_with(name, 300, 0))


@pytest.fixture(scope="module")
def addresses():
    return sl.SpanExtractor().fit(*together(texts_with(name, 1200, 0), texts_with(address, 5, 0)))


@pytest.mark.parametrize("recase", [str.lower, str.upper])
def test_another_case(names, recase):
    texts, spans = texts_with(name, 100, 1)
    assert names.score(map(recase, texts), spans) > 0.95


@pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger])
def test_a_tagger_of_entities_in_lower_case(kind):
    texts, spans = texts_with(name, 400, 0)
    sentences = [text.split() for text in texts]
    tags = [
        ["O"] * text[:a].count(" ") + [f"B-{x}", f"I-{x}", f"I-{x}"] + ["O"] * text[b:].count(" ")
        for text, [(a, b, x)] in zip(texts, spans, strict=True)
    ]
    lower = [text.lower().split() for text in texts[300:]]
    assert kind().fit(sentences[:300], tags[:300]).score(lower, tags[300:]) > 0.9
    assert kind(refine=False).fit(sentences[:300], tags[:300]).score(lower, tags[300:]) < 0.7


@pytest.mark.parametrize("width", [50, 60, 72, 100])
def test_hard_wrapped_text(names, width):
    texts, spans = texts_with(name, 100, 1)
    assert names.score([textwrap.fill(text, width) for text in texts], spans) == 1


def test_lines_that_are_texts_of_their_own_stay_apart():
    rng = random.Random(0)
    lines = [" ".join(rng.choices(COMMON, k=int(rng.lognormvariate(1.7, 0.5)) + 1)) for _ in range(2000)]
    assert unwrap("\n".join(lines)).count("\n") > 0.98 * len(lines)
    sentences = "".join(f"{text[:60]}.\n" for text in texts_with(name, 100, 1)[0])
    assert unwrap(sentences) == sentences


@given(st.lists(st.tuples(st.sampled_from([0, 2, 9, 10, 11, 30]), st.sampled_from(["\n", "\r\n", ".\n"]))))
def test_unwrapping_keeps_offsets_and_needs_no_more_than_a_line_at_a_time(shapes):
    lines, unwrapper = ["worde " * count + end for count, end in shapes], Unwrapper()
    whole = unwrap("".join(lines))
    assert "".join(map(unwrapper.feed, lines)) + unwrapper.flush() == whole
    assert all(a == b or (a in "\r\n" and b == " ") for a, b in zip("".join(lines), whole, strict=True))


def test_a_rare_type_may_cross_lines_and_is_not_doubted_for_its_length(addresses):
    texts, spans = texts_with(address, 50, 1)
    assert addresses.score(texts, spans) > 0.9


@pytest.mark.parametrize("model", ["names", "addresses"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_the_command_finds_what_python_finds(model, newline, between, request, tmp_path, monkeypatch):
    monkeypatch.setattr(text_input, "BLOCK_BYTES", 100)
    monkeypatch.setattr(text_input, "SAMPLE_BYTES", 100)
    extractor, wrapped = (
        request.getfixturevalue(model),
        [textwrap.fill(x) for x in texts_with(name, 30, 1)[0]],
    )
    text = "\ufeff" + between.join(wrapped + texts_with(address, 30, 1)[0]).replace("\n", newline)
    (path := tmp_path / "file.txt").write_bytes(text.encode())
    expected = [span[:4] for span in extractor.predict_one(text)]
    assert any("\n" in span[3] for span in expected)
    for source in path, io.BufferedReader(io.BytesIO(text.encode())), tmp_path:
        objects = list(map(json.loads, b"".join(predict_files(extractor, source)).splitlines()))
        spans = [(each["text"], span) for each in objects for span in each["spans"]]
        assert all(own[x["start"] : x["end"]] == x["text"] for own, x in spans)
        found = [
            (x.get("file_start", x["start"]), x.get("file_end", x["end"]), x["label"], x["text"])
            for _, x in spans
        ]
        assert found == expected
        assert newline.join(each["text"] for each in objects) == text


@pytest.mark.parametrize(("inside", "end"), [("of", ";"), ("Art. 5", ". Then"), ("it; or", ". Then")])
def test_a_long_clause_that_its_first_word_marks(inside, end):
    def clause(rng):
        first, body = (
            rng.choice(["unless", "whereas", "and", "so"]),
            rng.choices(COMMON, k=rng.randint(25, 45)),
        )
        body[rng.randrange(20)] = inside
        return "", " ".join([first, *body]), end, first.upper() if len(first) > 3 else None

    extractor = sl.SpanExtractor().fit(*texts_with(clause, 200, 0))
    assert extractor.score(*texts_with(clause, 100, 1)) > 0.95


def test_a_model_of_short_records_joins_no_lines():
    titles = [f"{' '.join(words(7, i))} {i}" for i in range(100)]
    extractor = sl.SpanExtractor().fit(titles, [[(0, title.index(" "), "BRAND")] for title in titles])
    assert [span.text for span in extractor.predict_one("\n".join(titles))] == [x.split()[0] for x in titles]


@pytest.mark.parametrize(
    ("letters", "prefixes", "suffixes"),
    [("אבגדהוזחטיכלמנסעפצקרשת", ["", "ב", "ל", "וב"], [""]), (LATIN, [""], ["", "da", "dan", "nın"])],
)
def test_a_name_with_a_prefix_or_an_ending(letters, prefixes, suffixes, tmp_path):
    places, common = words(60, 1, letters), words(300, 2, letters)

    def place(rng):
        return f"{common[0]} {rng.choice(prefixes)}", rng.choice(places).title(), rng.choice(suffixes), "LOC"

    extractor = sl.SpanExtractor().fit(*texts_with(place, 300, 0, common=common))
    assert not extractor.report_
    extractor.save(tmp_path / "model")
    assert sl.load(tmp_path / "model").score(*texts_with(place, 100, 1, common=common)) > 0.95


def test_a_span_that_had_to_be_widened_does_not_count_as_right():
    texts, spans = texts_with(lambda rng: ("said ", *map(str.title, words(2, rng.random())), "PER"), 200, 0)
    with pytest.warns(UserWarning, match="widened"):
        extractor = sl.SpanExtractor().fit(texts, spans)
    assert max(span.confidence for row in extractor.predict(texts, min_confidence=0) for span in row) < 0.2


@pytest.mark.parametrize("clusters", [["ភ្នំ", "ពេ", "ញ"], ["ម", "န္တ", "လေး"]])
def test_stacked_consonants_stay_together(clusters):
    text = "".join(clusters)
    assert [text[a:b] for a, b, _ in zip(*scan(text, rules="graphemes"), strict=True)] == clusters


def test_where_every_word_has_a_field_none_is_left_out():
    rng, texts, spans = random.Random(0), [], []
    for _ in range(100):
        first, second = (" ".join(rng.choices(COMMON, k=rng.randint(1, 4))) for _ in "ab")
        texts.append(f"{first} {second}")
        spans.append([(0, len(first), "A"), (len(first) + 1, len(texts[-1]), "B")])
    extractor, new = sl.SpanExtractor().fit(texts, spans), texts_with(name, 30, 0)[0]
    assert [" ".join(span.text for span in row).split() for row in extractor.predict(texts[:9])] == [
        x.split() for x in texts[:9]
    ]
    assert ["".join(span.text for span in row).replace(" ", "") for row in extractor.predict(new)] == [
        x.replace(" ", "") for x in new
    ]
    with pytest.raises(ValueError, match="at least one"):
        extractor.predict(texts, labels=[])


@pytest.mark.parametrize("count", [5, 10])
@pytest.mark.parametrize("seed", range(5))
def test_a_few_texts_get_their_own_spans_back(count, seed):
    data = texts_with(lambda rng: ("", rng.choice(words(99, 1)), "", rng.choice("AB")), count, seed)
    assert sl.SpanExtractor().fit(*data).score(*data) == 1


def test_labels_are_chosen_in_decoding(names):
    text = "isba korem said Ada Bo Lee then nulo."
    assert [span[2:4] for span in names.predict_one(text)] == [("PER", "Ada Bo Lee")]
    assert [span[2:4] for span in names.predict_one(text, labels=["LOC"], min_confidence=0)] == [
        ("LOC", "Ada Bo Lee")
    ]
    assert names.predict_one(text, labels=[]) == []
    assert names.predict([text] * 300, 2, labels={"PER", "LOC"}) == names.predict([text] * 300)
    with pytest.raises(ValueError, match="no label 'ORG'; it has LOC, PER"):
        names.predict([], labels=["ORG"])
    with pytest.raises(TypeError, match="must be a list"):
        names.predict([text], labels="PER")


@pytest.fixture(scope="module")
def noisy():
    def sometimes(rng):
        before, inside, after, label = name(rng)
        return before, inside, after, label if rng.random() < (0.95 if label == "PER" else 0.3) else None

    return sl.SpanExtractor().fit(*texts_with(sometimes, 1000, 0)), *texts_with(sometimes, 1000, 1)


def test_each_type_s_confidence_is_honest_and_can_be_a_floor(noisy):
    extractor, texts, spans = noisy
    every = extractor.predict(texts, min_confidence=0)
    for label in "PER", "LOC":
        rows = zip(every, spans, strict=True)
        sure, right = np.mean(
            [(x.confidence, x[:3] in gold) for row, gold in rows for x in row if x.label == label], axis=0
        )
        assert sure == pytest.approx(right, abs=0.1)
    assert extractor.predict(texts, min_confidence=0.6) == [
        [x for x in row if x.confidence >= 0.6] for row in every
    ]
    for bad in -1, 1.5, float("nan"):
        with pytest.raises(ValueError, match="min_confidence"):
            extractor.predict(texts, min_confidence=bad)


def test_doubt_also_ranks_texts_in_which_nothing_was_found(noisy):
    extractor, texts, _ = noisy
    plain = [" ".join(COMMON[i : i + 9]) for i in range(200)]
    missed = [
        text for text, row in zip(texts, extractor.predict(texts, min_confidence=0), strict=True) if not row
    ]
    assert np.median(extractor.doubt(missed)) > extractor.doubt(plain).max()
    assert extractor.doubt(["", " "]).tolist() == [0, 0]
    assert extractor.doubt(texts, n_jobs=2).tolist()[:5] == [extractor.doubt([text])[0] for text in texts[:5]]


def test_explaining_lists_the_dropped_spans_and_the_evidence(noisy):
    extractor, texts, _ = noisy
    text = next(x for x in texts if extractor.predict_one(x, min_confidence=0) != extractor.predict_one(x))
    report = reports.explain(extractor, text, top=999)
    assert "dropped" in report
    assert ": LOC, ahead of " in report
    lead, *parts = report.partition(" by ")[2].splitlines()
    assert sum(float(part.split()[0]) for part in parts) == pytest.approx(float(lead), abs=0.01)
    assert float(lead) > 0


def test_the_command_has_the_same_controls_and_its_spans_train_a_model(noisy, tmp_path):
    extractor, texts = noisy[0], noisy[1][:50]
    extractor.save(model := tmp_path / "model")
    (file := tmp_path / "texts.txt").write_text("\n".join(texts))
    output = run("predict", model, file, "--labels", "LOC", "--min-confidence", "0.1").text
    spans = [json.loads(line)["spans"] for line in output.splitlines()]
    expected = extractor.predict(texts, labels=["LOC"], min_confidence=0.1)
    assert [[(x["start"], x["end"], x["label"]) for x in row] for row in spans] == [
        [x[:3] for x in row] for row in expected
    ]
    from_mappings, from_tuples = (sl.SpanExtractor(passes=3).fit(texts, rows) for rows in (spans, expected))
    assert from_mappings.weights() == from_tuples.weights()
    assert len(from_mappings.history_) == 3
