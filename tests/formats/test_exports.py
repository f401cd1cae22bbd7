import gzip
import json
import random
import re
import unicodedata

import pytest

import pyseqlab as sl
from benchmarks.corpora import data_path
from pyseqlab.models.raw_text.annotations import SpanWarning
from tests.commands import in_empty_folder, write  # noqa: F401

TEXTS = ["Ada Byron met Zoë in Oslo.", "No one came.", "Lima, then\nNew\nYork"]
SPANS = [[(0, 9, "PER"), (14, 17, "PER"), (21, 25, "LOC")], [], [(0, 4, "LOC"), (11, 19, "LOC")]]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def result(text, start, end, label):
    value = {"start": start, "end": end, "text": text[start:end].replace("\n", "\\n"), "labels": [label]}
    return {"from_name": "label", "to_name": "text", "type": "labels", "value": value}


def task(text, spans, **more):
    annotation = {"result": [result(text, *span) for span in spans], "was_cancelled": False}
    return {
        "data": {"source": "a note that is longer than any of the texts", "note": text},
        "annotations": [annotation],
    } | more


PAIRS = list(zip(TEXTS, SPANS, strict=True))
EXPORTS = {
    "doccano": lines({"id": 1, "text": text, "label": spans, "Comments": []} for text, spans in PAIRS),
    "old doccano": lines({"id": 1, "data": text, "labels": spans} for text, spans in PAIRS),
    "doccano's relations": lines(
        {
            "text": text,
            "entities": [{"id": 1, "label": x, "start_offset": a, "end_offset": b} for a, b, x in spans],
            "relations": [{"id": 0, "from_id": 1, "to_id": 2, "type": "knows"}],
        }
        for text, spans in PAIRS
    ),
    "Prodigy": lines(
        {"text": text, "tokens": [{"text": text, "start": 0, "end": len(text)}], "answer": "accept"}
        | ({"spans": [{"start": a, "end": b, "label": x} for a, b, x in spans]} if spans else {})
        for text, spans in PAIRS
    ),
    "Label Studio": json.dumps([task(*pair) for pair in PAIRS]),
    "Label Studio, indented": json.dumps([task(*pair) for pair in PAIRS], indent=2),
    "Label Studio's JSON-MIN": json.dumps(
        [
            {"note": text, "annotation_id": 7}
            | ({"ner": [result(text, *x)["value"] for x in spans]} if spans else {})
            for text, spans in PAIRS
        ]
    ),
    "spaCy": json.dumps([[text, {"entities": spans}] for text, spans in PAIRS]),
    "spaCy's pairs on lines": lines([text, {"entities": spans}] for text, spans in PAIRS),
}
BRAT = (
    "T1\tPER 0 9\tAda Byron\nR1\tKnows Arg1:T1 Arg2:T2\nT2\tPER 14 17\tZoë\n"
    "#1\tAnnotatorNotes T1\tsure\nT3\tLOC 21 25\tOslo\n*\tEquiv T1 T2\n"
)


def read(content, **options):
    return sl.read_spans(
        write("export.json", content if isinstance(content, str | bytes) else lines(content)), **options
    )


def marked(texts, spans):
    return [text[start:end] for text, row in zip(texts, spans, strict=True) for start, end, _ in row]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tool", EXPORTS)
def test_each_tool(tool):
    content = EXPORTS[tool]
    assert read(content) == (TEXTS, SPANS)
    assert read("\ufeff\n" + content.replace("\n", "\r\n\r\n")) == (TEXTS, SPANS)
    assert read(gzip.compress(content.encode("utf-16")), encoding="utf-16") == (TEXTS, SPANS)


def test_brat():
    for name, text, ann in zip(
        "abc", TEXTS, [BRAT, "", "T1\tLOC 0 4\tLima\nT2\tLOC 11 14;15 19\tNew York"], strict=True
    ):
        write(f"set/{name}.txt", text)
        write(f"set/{name}.ann", ann)
    write("set/annotation.conf", "[entities]\nPER\n")
    assert sl.read_spans("set") == (TEXTS, SPANS)
    assert sl.read_spans(["set/a.txt", "set/a.ann"]) == sl.read_spans("set/a.txt") == (TEXTS[:1], SPANS[:1])
    assert sl.read_spans([write("e.ANN", BRAT), write("e.txt", TEXTS[0])]) == (TEXTS[:1], SPANS[:1])
    write("set/d.txt", "Nobody opened this.")
    write("set/b.ann", "T1\tX 0 2;7 11\tNo came\n")
    with pytest.warns(SpanWarning, match="1 text that nobody annotated, 1 span in separate pieces"):
        assert sl.read_spans("set") == (TEXTS, SPANS)
    for fault in "T1\tX 0\tNo", "T1\tX 0 2\tYes":
        write("set/b.ann", "\n" + fault)
        with pytest.raises(ValueError, match=r"b\.ann, line 2"):
            sl.read_spans("set")


@pytest.mark.parametrize("counted", ["\ufeffA\r\nb\r\n", "A\r\nb\r\n", "\ufeffA\nb\n", "A\nb\n"])
def test_offsets_are_into_the_file_however_its_line_ends_and_mark_were_counted(counted):
    text = "\ufeffA\r\nb\r\nOslo\r\n"
    write("a.txt", text)
    first, last = counted.index("A"), len(counted)
    write(
        "a.ann",
        f"T1\tX {first} {first + 1}\tA\r\nT2\tLOC {last} {last + 4}\tOslo\r\n",
    )
    assert sl.read_spans("a.ann") == ([text], [[(1, 2, "X"), (7, 11, "LOC")]])


@pytest.mark.parametrize("in_utf16", [False, True])
def test_offsets_after_emoji(in_utf16):
    words = ["😀", "👩‍🚒", "Oslo", "met", unicodedata.normalize("NFD", "Zoë"), "𝔸lpha", "Byron,"]
    for seed in range(100):
        rng = random.Random(seed)
        parts = [[" ".join(rng.choices(words, k=n)) + " " for n in (4, 2)] for _ in range(4)]
        records = []
        for before, after in parts:
            start = len(before.encode("utf-16-le")) // 2 if in_utf16 else len(before)
            records.append({"text": f"{before}Quito {after}", "label": [[start, start + 5, "LOC"]]})
        assert marked(*read(records)) == ["Quito"] * 4


@pytest.mark.parametrize("tool", ["doccano", "Label Studio"])
def test_accents_that_were_decomposed_after_annotation(tool):
    texts, spans = read(EXPORTS[tool].replace("\\u00eb", "e\\u0308"))
    assert marked(texts, spans)[:3] == ["Ada Byron", "Zoe\u0308", "Oslo"]


def test_a_space_at_an_edge_does_not_shift_a_span():
    with pytest.warns(SpanWarning, match="trimmed"):
        assert marked(*read([{"text": "Zoe\u0308 in Oslo.", "label": [[7, 12, "LOC"]]}])) == ["Oslo"]


def test_what_decides_the_units():
    unclear = {"text": "😀我住在北京市里", "label": [[5, 7, "LOC"]]}
    with pytest.raises(ValueError, match=r"line 1: .*UTF-16.*--offsets"):
        read([unclear])
    assert marked(*read([unclear], offsets="utf-16")) == ["北京"]
    assert marked(*read([unclear], offsets="characters")) == ["京市"]
    assert marked(*read([unclear, {"text": "😀 in Oslo", "label": [[6, 10, "LOC"]]}])) == ["北京", "Oslo"]
    quoted = task(unclear["text"], [(4, 6, "LOC")])
    quoted["annotations"][0]["result"][0]["value"] |= {"start": 5, "end": 7}
    assert marked(*read([quoted])) == ["北京"]


def test_spans_are_trimmed_and_the_changes_of_training_are_reported():
    spans = [[3, 13, "LOC"], [4, 7, "X"], [4, 12, "LOC"], [13, 16, "X"]]
    with pytest.warns(SpanWarning) as caught:
        found = read([{"text": "", "label": []}, {"text": "See New York today", "label": spans}])[1]
    assert found == [[], [(4, 7, "X"), (4, 12, "LOC"), (13, 16, "X")]]
    for words in ("1 span widened", "'tod' at 13-16 of export.json, line 2", "as repeats", "overlapping"):
        assert words in str(caught[0].message)


def test_label_studio_s_gold_is_one_annotation_of_each_task():
    def annotation(label, **more):
        return {"result": [result("Oslo", 0, 4, label), {"type": "relation", "from_id": "a"}], **more}

    guess = [annotation("GUESS")]
    tasks = [
        task("Oslo", [], annotations=[], predictions=guess, drafts=guess),
        task("Oslo", [], annotations=[annotation("X", was_cancelled=True)]),
        task(
            "Oslo",
            [],
            annotations=[annotation("NEW", updated_at="2024-02"), annotation("X", updated_at="2024-01")],
        ),
        task("Oslo", [], annotations=[annotation("TRUE", ground_truth=True), annotation("X")]),
        task("Oslo", [], predictions=guess),
    ]
    with pytest.warns(SpanWarning, match="1 text that nobody annotated, 1 text rejected or skipped, 2 annot"):
        assert read(json.dumps(tasks))[1] == [[(0, 4, "NEW")], [(0, 4, "TRUE")], []]


def test_prodigy_s_answers_and_passes():
    def record(start, label, answer="accept", task=1):
        spans = [{"start": start, "end": start + 3, "label": label}]
        return {"text": "Ada met Zoe", "spans": spans, "answer": answer, "_input_hash": 5, "_task_hash": task}

    records = [record(0, "OLD"), record(0, "A"), record(8, "B", task=2), record(4, "X", "reject", 3)]
    with pytest.warns(SpanWarning, match="2 texts rejected or skipped, 1 annotation"):
        assert read([*records, record(4, "X", "ignore", 4)])[1] == [[(0, 3, "A"), (8, 11, "B")]]


@pytest.mark.parametrize(
    ("span", "problem"),
    [
        ([0, 99, "X"], "outside the text"),
        ([-1, 2, "X"], "outside the text"),
        ([3, 1, "X"], "reversed"),
        ([0.5, 2, "X"], "whole numbers"),
        ([0, 2, None], "label"),
        ("positive", "no span"),
        ({"start": 0, "end": 4, "label": "X", "text": "Lima"}, "'Lima', but the text there is 'Oslo'"),
    ],
)
def test_a_faulty_span_is_named_by_its_record(span, problem):
    records = [{"text": "Oslo", "label": []}, {"text": "Oslo", "label": [span]}]
    for content, place in (lines(records), "line 2"), (json.dumps(records), "record 2"):
        with pytest.raises(ValueError, match=rf"export\.json, {place}: .*{re.escape(problem)}"):
            read(content)


def test_a_file_that_is_cut_short():
    for content in EXPORTS.values():
        with pytest.raises(ValueError, match=r"export\.json.*JSON"):
            read(content.strip()[:-1])


def test_keys_can_be_named():
    record = {"text": "Oslo", "title": "In Lima", "label": [[0, 4, "A"]], "second": [[3, 7, "B"]]}
    assert marked(*read([record], inputs="title", column="second")) == ["Lima"]


@pytest.mark.filterwarnings("ignore::pyseqlab.models.raw_text.annotations.SpanWarning")
@pytest.mark.parametrize(
    ("name", "sizes"), [("materials/train", (200, 18_896)), ("multileg-en/train", (2500, 5353))]
)
def test_real_exports(name, sizes):
    texts, spans = sl.read_spans(data_path(name))
    assert (len(texts), sum(map(len, spans))) == pytest.approx(sizes, abs=5)
