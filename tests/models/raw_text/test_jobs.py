"""Rules, redaction, records and nested spans, in Python and on the command line."""

import csv
import io
import json
import pickle
import random
import re

import numpy as np
import pytest

import pyseqlab as sl
from pyseqlab.models.raw_text.annotations import SpanWarning
from pyseqlab.models.raw_text.redaction import RedactionWarning
from pyseqlab.reports import cross_validate, evaluate, explain, spans_page
from pyseqlab.spans import find_spans
from tests.commands import in_empty_folder, run, write  # noqa: F401
from tests.formats.test_exports import lines

pytestmark = pytest.mark.filterwarnings("ignore::pyseqlab.models.raw_text.redaction.RedactionWarning")

FRAMES = [
    "We met {PER} in {LOC} today.",
    "{PER} left {LOC} by train.",
    "From {LOC} came {PER}, late.",
    "{PER} wrote.",
]
MAIL = re.compile(r"\S+@\S+\w")


def word(rng):
    return "".join(rng.choices("aeioubdklmnrst", k=rng.randint(4, 7))).title()


def filled(frame, values):
    text, spans = "", []
    for i, part in enumerate(re.split("[{}]", frame)):
        if i % 2:
            spans.append((len(text), len(text) + len(values[part]), part))
        text += values[part] if i % 2 else part
    return text, spans


def notes(n, seed, *, noise=0.0):
    """With noise, some names stand among random words, where another capital word may be none."""
    rng, pairs = random.Random(seed), []
    for _ in range(n):
        frame = rng.choice(FRAMES)
        if rng.random() < noise:
            frame = " ".join(rng.sample(["{PER}", word(rng), *(word(rng).lower() for _ in range(6))], 8))
        pairs.append(filled(frame, {"PER": f"{word(rng)} {word(rng)}", "LOC": word(rng)}))
    return tuple(map(list, zip(*pairs, strict=True)))


@pytest.fixture(scope="module")
def fitted():
    return sl.SpanExtractor().fit(*notes(600, 0, noise=0.3))


@pytest.fixture
def model(fitted):
    fitted.save("m")
    return sl.load("m")


def found(model, text, **options):
    return [(span.text, span.label) for span in model.predict_one(text, **options)]


def test_rules_alone_match_as_a_naive_search_does():
    rng = random.Random(0)
    for _ in range(200):
        phrases = [" ".join(rng.choices("abc", k=rng.randint(1, 3))) for _ in range(4)]
        text, kept = " ".join(rng.choices("abc", k=12)), []
        rules = {"X": phrases[:2], "Y": phrases[2:]}
        every = [
            (-len(x), i, label)
            for label in rules
            for x in rules[label]
            for i in range(23)
            if text.startswith(x, i)
        ]
        for length, start, label in sorted(every):
            if all(start - length <= a or b <= start for a, b, _ in kept):
                kept.append((start, start - length, label))
        assert [span[:3] for span in sl.SpanExtractor(rules=rules).predict_one(text)] == sorted(kept)


def test_rules_need_no_training():
    extractor = sl.SpanExtractor(
        rules={"MAIL": MAIL, "PER": ["Zoë Li", "Ann"], "ID": [re.compile(r"n\d+", re.I)]}
    )
    text = "Zoe\u0308\nLi, Annabel and ann@x.org: N12."
    expected = [("Zoe\u0308\nLi", "PER"), ("ann@x.org", "MAIL"), ("N12", "ID")]
    extractor.save("m")
    for twin in extractor, sl.load("m"), pickle.loads(pickle.dumps(extractor)):
        assert (found(twin, text), twin.labels_) == (expected, ["ID", "MAIL", "PER"])
        assert twin.redact([text]) == ["[PER], Annabel and [MAIL]: [ID]."]
        assert twin.parse([text]) == [{"ID": ["N12"], "MAIL": ["ann@x.org"], "PER": ["Zoe\u0308 Li"]}]
    assert found(extractor, text, labels=["ID"]) == expected[2:]
    with pytest.raises(sl.NotFittedError):
        sl.SpanExtractor().predict(["a"])


@pytest.mark.parametrize(
    "rules", [["a"], {"X": [1]}, {1: ["a"]}, {"X": [re.compile(b"a")]}, {"X": iter("a")}]
)
def test_faulty_rules(rules):
    with pytest.raises(TypeError, match="rule"):
        sl.SpanExtractor().set_params(rules=rules)


def test_a_match_is_a_constraint(model):
    text = "We met Karo Belin in Tusk today."
    assert found(model, text) == [("Karo Belin", "PER"), ("Tusk", "LOC")]
    model.set_params(rules={"LOC": ["Belin"], "DAY": ["today"]})
    [segment] = model._finder.reader.read(text).segments(2)
    inner = model._model
    [(_, B, _)] = inner.labeller.emissions([segment], None, 0)
    for t, label in (3, "S-0"), (6, "O"):
        B[t, np.array(inner.labels) != label] = -np.inf
    best = [inner.labels[k] for k in inner.decoder.viterbi(B)[0]]
    expected = [(segment.text(a, b), ["LOC", "PER"][int(k)]) for k, a, b in find_spans(best)]
    assert found(model, text, min_confidence=0) == [*expected, ("today", "DAY")]
    model.save("m")
    assert found(sl.load("m"), text) == found(model, text)
    assert evaluate(model, [text], [[(26, 31, "DAY")]]).spans["DAY"].correct == 1
    assert "rule" in explain(model, text)
    assert found(model.set_params(rules=None), text)[0] == ("Karo Belin", "PER")


def test_a_new_label_where_every_word_has_a_field():
    texts = [f"{word(random.Random(i))} {i}" for i in range(30)]
    spans = [[(0, text.index(" "), "A"), (text.index(" ") + 1, len(text), "B")] for text in texts]
    extractor = sl.SpanExtractor(rules={"MAIL": [MAIL]}).fit(texts, spans)
    assert [label for _, label in found(extractor, "Karo a@b.org 7")] == ["A", "MAIL", "B"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rules", "# People\nPER\tKaro Li\n\nID\t/n\\d+/i\n"),
        ("rules.csv", 'label,pattern\nPER,Karo Li\nID,"/[N]\\d{1,}/"\n'),
        ("rules", json.dumps({"PER": ["Karo Li"], "ID": [{"regex": r"N\d+"}]}, indent=1)),
        ("rules", lines([{"label": "PER", "pattern": "Karo Li"}, {"label": "ID", "regex": r"N\d+"}])),
    ],
)
def test_rules_in_a_file(model, name, content):
    assert run("train", "--rules", write(name, content), "-o", "r").text
    assert run("predict", "r", "--redact", stdin="so Karo Li: N12\n").text == "so [PER]: [ID]\n"
    assert '"ID"' in run("predict", "m", "--rules", name, stdin="so N12\n").text
    assert "line 1" in run("train", "--rules", write("bad", "ID\t/(/")).error


@pytest.mark.parametrize("recall", [0.85, 0.95, 0.98])
def test_the_recall_that_is_asked_for(model, recall):
    texts, spans = notes(1000, 1, noise=0.3)
    hidden = model.predict(texts, recall=recall)
    covered = [
        any(x.start <= a and b <= x.end for x in row)
        for row, true in zip(hidden, spans, strict=True)
        for a, b, _ in true
    ]
    assert np.mean(covered) >= recall - 0.01
    report = evaluate(model, texts, spans, recall=recall).to_dict()["redaction"]
    assert report["covered"] == pytest.approx(np.mean(covered))
    assert 0 < report["hidden"] < 0.3
    assert hidden == model.predict(texts, n_jobs=2, recall=recall)


def test_a_name_is_hidden_throughout_its_text(model):
    text = "We met Karo Belin in Tusk today.\n\nby KARO BELIN, Tusks, by Karo\nBelin by train."
    [redacted] = model.redact([text], recall=0.5)
    assert redacted.startswith("We met [PER] in [LOC] today.")
    assert "karo" not in redacted.lower()
    assert run("predict", "m", "--redact", "--recall", 0.5, stdin=text).text == redacted
    assert model.redact([text[:32]], labels=["LOC"], recall=0.5)[0].startswith("We met Karo Belin in [LOC]")


def test_too_little_data_for_a_promise(model):
    assert "covers" in model.redaction_
    small = sl.SpanExtractor().fit(*notes(30, 0))
    assert "too little data" in small.redaction_
    with pytest.warns(RedactionWarning, match="too little data"):
        assert small.redact(["We met Karo Belin in Tusk today."]) == ["We met [PER] in [LOC] today."]
    for recall in 0, 1, 98:
        with pytest.raises(ValueError, match="recall must be"):
            model.redact(["a"], recall)


def test_no_field_keeps_the_original(model):
    text, safe = "We met Karo Belin in Tusk today.", "We met [PER] in [LOC] today."
    record = {
        "id": 7,
        "text": text,
        "copy": text,
        "who": "Dr Karo Belin",
        "by": "Ann",
        "tokens": text.split(),
    }
    record["spans"] = [{"start": 7, "end": 17, "text": "Karo Belin"}]
    task = {"data": {"text": text}, "annotations": [{"result": [{"value": {"text": "Tusk"}}]}]}
    table = f'id,text,copy,by\n7,"{text}",{text},Ann\n'
    for name, content in (
        ("a.jsonl", lines([record])),
        ("b.json", json.dumps([task])),
        ("a.csv", table),
        ("set/a", text),
    ):
        result = run("predict", "m", write(name, content).parts[0], "--redact")
        assert safe in result.text
        assert not re.search("Karo|Belin|Tusk", result.text + result.messages)
    result = run("predict", "m", "a.csv", "--redact")
    assert result.text == f"id,text,copy,by\n7,{safe},{safe},Ann\n"
    assert "not read: by, copy, id" in result.messages
    assert "not read: by, id" in run("predict", "m", "a.csv", "--redact", "--inputs", "text,copy").messages


def receipts(n, seed):
    rng, texts, records = random.Random(seed), [], []
    for _ in range(n):
        items, total = [word(rng) for _ in range(rng.randint(1, 3))], f"{rng.uniform(1, 99):.2f}"
        shop, rows = f"{word(rng)} {word(rng)} Ltd", [f"1 x {item} {rng.uniform(1, 9):.2f}" for item in items]
        texts.append(
            "\n".join(
                [shop, *rows, f"Total due in all today {total}", "Cash paid in all today 100.00", "Bye"]
            )
        )
        records.append({"shop": shop.replace(" ", "  "), "item": items, "total": total})
    return texts, records


def test_records_are_learned_from_values():
    texts, records = receipts(80, 0)
    for record in records[::4]:
        record["shop"] += " & Co"
    with pytest.warns(SpanWarning, match="20 spans left out as values that are not in their text"):
        extractor = sl.SpanExtractor().fit(texts, records)
    texts, records = receipts(30, 1)
    assert extractor.parse(texts) == [x | {"shop": x["shop"].replace("  ", " ")} for x in records]
    [odd] = extractor.parse(["Bye 12.50"])
    assert (type(odd["total"]), type(odd["shop"]), odd["item"]) == (str, str, [])
    [twice] = extractor.parse([texts[0] + "\nTotal due in all today 1.11" * 2])
    assert twice["total"] == "1.11"
    records[0]["total"] = "0.00"
    scores = evaluate(extractor, texts, records).to_dict()
    assert (scores["records"]["correct"], scores["fields"]["shop"]["correct"]) == (29, 30)


def test_records_on_the_command_line():
    texts, records = receipts(40, 0)
    with open("a.csv", "w", newline="") as file:
        rows = (
            [text, x["shop"], json.dumps(x["item"]), x["total"]]
            for text, x in zip(texts, records, strict=True)
        )
        csv.writer(file).writerows([["document", "shop", "item", "total"], *rows])
    assert "whole records" in run("train", "a.csv", "--folds", 2).text
    expected = sl.SpanExtractor().fit(texts, records).parse(texts)
    answers = run("predict", "a.model", "--parse", stdin=lines({"text": text} for text in texts)).text
    assert [json.loads(line)["fields"] for line in answers.splitlines()] == expected
    rows = list(csv.DictReader(io.StringIO(run("predict", "a.model", "a.csv", "--parse").text)))
    assert [(x["document"], x["predicted total"]) for x in rows] == [
        (t, x["total"]) for t, x in zip(texts, expected, strict=True)
    ]


def banks(n, seed):
    rng, texts, spans = random.Random(seed), *notes(n, seed)
    for _ in range(n):
        town = word(rng)
        texts.append(f"Ask the Bank of {town} now.")
        spans.append([(8, 16 + len(town), "ORG"), (16, 16 + len(town), "LOC")])
    return texts, spans


@pytest.mark.filterwarnings("error")
def test_nested_spans():
    extractor = sl.SpanExtractor().fit(*banks(60, 0))
    texts, spans = banks(20, 1)
    extractor.save("m")
    assert [[span[:3] for span in row] for row in sl.load("m").predict(texts)] == spans
    assert found(extractor, texts[-1], labels=["LOC"])[-1][1] == "LOC"
    assert cross_validate(sl.SpanExtractor(), *banks(30, 0), folds=2).pooled.f1 > 0.8
    page = spans_page(evaluate(extractor, texts[-1:], spans[-1:]))
    assert re.search(r'<mark class="right">Bank of <mark class="right">\w+<bdi.*?</mark><bdi.*?ORG', page)
    extractor.set_params(rules={"TOWN": ["Tusk"]})
    assert found(extractor, "Ask the Bank of Tusk now.") == [("Bank of Tusk", "ORG"), ("Tusk", "TOWN")]


@pytest.mark.parametrize(
    ("nested", "n_banks", "is_nested"), [("auto", 2, False), (True, 2, True), (False, 60, False)]
)
def test_a_few_overlaps_are_slips(nested, n_banks, is_nested):
    texts, spans = (rows[: 60 + n_banks] for rows in banks(60, 0))
    with pytest.warns(SpanWarning) if not is_nested else np.errstate():
        extractor = sl.SpanExtractor(nested=nested).fit(texts, spans)
    assert len(extractor.predict_one(texts[-1], min_confidence=0)) == 1 + is_nested


def test_rules_only_ever_hide_more(model):
    text = "We met Karo Belin in Tusk today."
    assert model.set_params(rules={"X": ["Belin", re.compile("Tu")]}).redact([text]) == [
        "We met [PER] in [LOC] today."
    ]
    alone = sl.SpanExtractor(rules={"PER": ["Mary Ann", "Ann Smith"], "N": re.compile(r"\d{4}")})
    assert alone.redact(["Mary Ann Smith: 12345678"]) == ["[PER]: [N][N]"]


def test_other_fields_lose_only_what_was_hidden():
    sl.SpanExtractor(rules={"PER": ["Ada Byron"], "TEL": re.compile(r"\d{7}")}).save("r")
    record = {
        "text": "Ada Byron: 5551234",
        "tel": 5551234,
        "line": "ADA  BYRON",
        "meta": {"lang": "on"},
        "body": None,
    }
    result = run("predict", "r", "--redact", "--inputs", "text,body", stdin=lines([record]))
    assert json.loads(result.text) == record | {"text": "[PER]: [TEL]", "tel": "[TEL]", "line": "[PER]"}
    assert "not read: line, meta, tel" in result.messages
    result = run("predict", "r", "--redact", stdin=lines([{"text": "Ada\ufeff Byron", "by": "Ada Byron"}]))
    assert json.loads(result.text) == {"text": "[PER]", "by": "[PER]"}
    table = write("a.csv", "Ada Byron,label\nsome words,x\n")
    assert run("predict", "r", "--redact", table).text == "[PER],label\nsome words,x\n"


def test_a_file_is_one_receipt_and_a_price_may_be_a_number():
    texts, records = receipts(60, 0)
    rows = [{"text": text, "total": float(x["total"])} for text, x in zip(texts, records, strict=True)]
    assert "60 spans" in run("train", write("a.jsonl", lines(rows))).messages
    assert json.loads(run("predict", "a.model", "--parse", stdin=texts[0]).text)["fields"] == {
        "total": records[0]["total"]
    }
    assert json.loads(run("evaluate", "a.model", "a.jsonl", "--json").text)["records"]["accuracy"] == 1


def test_a_byte_order_mark_hides_nothing_from_a_pattern():
    extractor = sl.SpanExtractor(rules={"ID": [re.compile(r"^\d{4}|(?m:^)No\d|DE\d\d\s\d{4}")]})
    text = "\ufeff1234 x DE12\ufeff3456\n\ufeffNo5"
    extractor.save("m")
    assert extractor.redact([text]) == ["\ufeff[ID] x [ID]\n\ufeff[ID]"]
    assert run("predict", "m", "--redact", stdin=text).text.rstrip() == extractor.redact([text])[0]
    assert extractor.parse([text]) == [{"ID": ["1234", "DE12 3456", "No5"]}]


def test_a_value_is_found_whatever_its_byte_order_marks():
    texts, values = ["Li ran", "Jo\ufeff Lee sat"] * 3, [{"P": "\ufeffLi"}, {"P": "Jo Lee"}] * 3
    assert sl.SpanExtractor().fit(texts, values).parse(texts[:2]) == [{"P": "Li"}, {"P": "Jo Lee"}]
