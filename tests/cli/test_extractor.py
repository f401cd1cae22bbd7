import csv
import io
import json
from html.parser import HTMLParser
from pathlib import Path

import pytest

import pyseqlab as sl
from pyseqlab import demo
from tests.commands import converse, in_empty_folder, run, start, write  # noqa: F401
from tests.formats.test_exports import BRAT, EXPORTS, SPANS, TEXTS, lines

LETTERS = (
    "\ufeffWe met Kenji Mori in Osaka.\r\n\r\n😀 Nothing.\r\nThe train from Madrid\r\nto Porto was late.\r\n"
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("extractor") / "m"
    assert run("train", demo.SPANS_TRAIN, "-o", path).text
    return path


def objects(result):
    return [json.loads(line) for line in result.text.split("\n")[:-1]]


def as_json(spans):
    return [span._asdict() | {"confidence": round(span.confidence, 6)} for span in spans]


@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_trains_an_extractor(tool):
    result = run("train", write("notes", EXPORTS[tool]))
    assert "3 texts, 5 spans, 2 labels" in result.messages
    assert sl.load("notes.model").predict(TEXTS) == sl.SpanExtractor().fit(TEXTS, SPANS).predict(TEXTS)


def test_the_demo_with_folds_and_a_plot():
    result = run("train", "--model", "extractor", "--folds", 2, "--plot", "curves.svg")
    assert "model-labelled" in result.messages
    assert "span F1 over 2 folds" in result.text
    assert "On the dev data" in result.text


def test_mistakes(model):
    assert "--model extractor" in run("train", demo.SPANS_TRAIN, "--model", "crf").error
    assert "not JSON" in run("evaluate", model, demo.SENTENCES_DEV).error
    assert "no text has spans" in run("evaluate", model, write("a", '{"text": "a"}')).error
    assert "--html" in run("evaluate", model, demo.SPANS_DEV, "--plot", "a.png").error
    assert "also an input" in run("evaluate", model, "a", "--html", "a").error
    assert "for taggers" in run("predict", model, "--conllu").error


@pytest.mark.parametrize(("options", "numbers"), [([], [1, 2, 3, 4, 5]), (["--wrapped"], [1, 3])])
def test_lines_have_offsets_into_their_text_and_their_file(model, options, numbers):
    answers = objects(run("predict", model, write("letters.txt", LETTERS), *options))
    assert answers == objects(run("predict", model, *options, stdin=LETTERS))
    assert [answer["line"] for answer in answers] == numbers
    assert "".join(answer["text"] for answer in answers).replace("\r\n", "") == LETTERS.replace("\r\n", "")
    found = []
    for answer in answers:
        found += [LETTERS[span.pop("file_start") : span.pop("file_end")] for span in answer["spans"]]
        assert answer["spans"] == as_json(sl.load(model).predict_one(answer["text"]))
    assert found == [span["text"] for answer in answers for span in answer["spans"]]
    assert {"Kenji Mori", "Porto"} <= set(found)


def test_lines_of_several_files_name_their_file(model):
    answers = objects(run("predict", model, write("a", "One\nTwo"), write("b", "Three")))
    assert [(answer["path"], answer["line"]) for answer in answers] == [("a", 1), ("a", 2), ("b", 1)]


def test_each_file_of_a_folder_is_a_document(model):
    write("set/a.txt", LETTERS)
    write("set/a.ann", BRAT)
    spans = as_json(sl.load(model).predict_one(LETTERS))
    assert objects(run("predict", model, "set")) == [
        {"path": str(Path("set/a.txt")), "text": LETTERS, "spans": spans}
    ]


@pytest.mark.parametrize("tool", EXPORTS)
def test_a_record_gains_a_key(model, tool):
    answers = objects(
        run("predict", model, stdin=EXPORTS[tool].replace("a note that is longer than any of the texts", ""))
    )
    key = "predicted" if tool == "Prodigy" else "spans"
    assert [answer[key] for answer in answers] == list(map(as_json, sl.load(model).predict(TEXTS)))


def test_records_and_tables_keep_their_bytes(model):
    line = '{"n": 1e400, "text":"\\u00e9 \\ud800"'
    assert run("predict", model, stdin=line + "}\n").text == line + ', "spans": []}\n'
    answer = run("predict", model, write("a.csv", 'id,text\n1,"Well, we met Kenji Mori."\n')).text
    [_, row] = csv.reader(io.StringIO(answer))
    assert json.loads(row[2]) == as_json(sl.load(model).predict_one(row[1]))


@pytest.mark.parametrize(
    "exchange",
    [
        (b"so\n", b'{"line": 1, "text": "so", "spans": []}\n'),
        (b'{"text": "so"}\n', b'{"text": "so", "spans": []}\n'),
    ],
)
def test_a_pipe_is_answered_at_once(model, exchange):
    process = start("predict", model)
    converse(process, process.stdin.fileno(), [exchange])


def test_with_a_format_even_a_full_line_is_answered_at_once(model):
    process, line = start("predict", model, "--format", "raw"), b"so " * 20
    converse(
        process, process.stdin.fileno(), [(line + b"\n", b'{"line": 1, "text": "%s", "spans": []}\n' % line)]
    )


def test_scores_are_the_library_s(model):
    scores = json.loads(run("evaluate", model, demo.SPANS_DEV, "--json").text)
    assert scores["f1"] == sl.load(model).score(*sl.read_spans(demo.SPANS_DEV))
    assert scores["spans"]["PERSON"]["gold"] == 7
    gold = write("gold", lines([{"text": "We met Kenji Mori.", "label": [[7, 12, "PERSON"]]}]))
    errors = run("evaluate", model, gold, "--errors").text
    assert "gold, line 1  missed  PERSON  We met [Kenji] Mori." in errors
    assert "gold, line 1  wrong   PERSON  We met [Kenji Mori]." in errors


class Page(HTMLParser):
    """The tags of a page, and its texts as (classes, characters) without the labels."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces, self.open = set(), [], []
        self.feed(Path(path).read_text(encoding="utf-8").partition("<section")[2])

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.open.append((tag, dict(attributes).get("class", "")))

    def handle_endtag(self, tag):
        self.open = self.open[:-1]

    def handle_data(self, data):
        if self.open and self.open[-1][0] in ("p", "mark"):
            self.pieces.append(({kind for tag, kind in self.open if tag == "mark"}, data))


def test_the_page_marks_spans_and_keeps_text_as_text(model):
    text = "We met Kenji Mori in Osaka. <script>alert(1)</script> &amp; \x1b"
    spans = [[7, 12, '"><img src=x>'], [21, 26, "PLACE"]]
    assert run(
        "evaluate", model, write("gold", lines([{"text": text, "label": spans}])), "--html", "page"
    ).text
    page = Page("page")
    assert page.tags == {"h2", "p", "mark", "bdi"}
    assert "<img" not in Path("page").read_text(encoding="utf-8")
    assert "".join(piece for _, piece in page.pieces) == text.replace("\x1b", "\\x1b")
    marks = [piece for piece in page.pieces if piece[0]]
    assert marks[:3] == [({"missed", "wrong"}, "Kenji"), ({"wrong"}, " Mori"), ({"right"}, "Osaka")]


def test_the_page_of_a_span_tagger():
    assert run("train", write("t", "Jo B-PER\nLee I-PER\nnaps O\n\n" * 3), "-o", "m").text
    assert run("evaluate", "m", write("g", "Jo B-PER\nLee I-PER\nnaps B-X\n"), "--html", "page").text
    assert Page("page").pieces == [({"right"}, "Jo Lee"), (set(), " "), ({"missed"}, "naps")]
    assert run("train", demo.SENTENCES_TRAIN, "-o", "m").text
    assert "mark none" in run("evaluate", "m", demo.SENTENCES_DEV, "--html", "page").error


def test_inspect(model):
    assert "Kenji Mori" in run("inspect", model, "--text", "We met Kenji Mori.").text
    report = run("inspect", model, "--label", "PLACE").text
    assert "\nS-PLACE " in report.partition("transition")[0]
    assert "-DATE" not in report.partition("transition")[0]
