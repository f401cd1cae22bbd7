"""One rule: every character of the input is in the output, and every word gets a label."""

import csv
import io
import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab.formats import text_input
from pyseqlab.formats._writers import json_lines
from pyseqlab.streaming import predict_files
from tests.commands import in_empty_folder, write  # noqa: F401

WORDS = [
    *"Vitamin A D N in the Cats nap Y/N OS/X 500/- 1/2/2020 http://a.example/A http://a.example/".split(),  # noqa: SIM905
    *["word,", "tag,", "label", "Alice:", "#1", '"', "é", "10\xa0000", "a_b", "x|y", "1,000", "."],
]
MARK = "§"


@pytest.fixture(scope="module")
def tagger():
    """It has labels of one letter, and yet gives every word the one that no input holds."""
    return sl.BaselineTagger().fit([["z"] * 9], [[*"ADNX", "in", *MARK * 4]])


@pytest.fixture(scope="module")
def classifier():
    return sl.NaiveBayesClassifier(features="basic").fit(["z"] * 5, ["A", "in", *MARK * 3])


def predict(model, text, name="in", **options):
    return b"".join(predict_files(model, write(name, text), **options)).decode()


def assert_each_word_is_tagged(text, answer):
    """Nothing is added but a tag after each word, and a space between two words that touched."""
    assert all(word.endswith(MARK) for word in re.findall("[^ \r\n]+", answer) if "\xa0" not in word), text
    tag = f"(?:[/\t]{MARK} ??)?"
    assert re.fullmatch(tag.join(map(re.escape, text)) + tag, answer), text


def test_prose(tagger, classifier):
    refused = 0
    for seed in range(400):
        rng = random.Random(seed)
        lengths = rng.choice([[1], [2], [3], [0, 3, 3], range(6)])
        lines = [" ".join(rng.choices(WORDS, k=rng.choice(lengths))) for _ in range(rng.randint(1, 5))]
        text = "".join(line + rng.choice(["\n", "\r\n"]) for line in lines)
        try:
            answers = predict(tagger, text), predict(classifier, text)
        except ValueError as error:
            assert "--format text" in str(error), text  # noqa: PT017
            answers = predict(tagger, text, format="text"), predict(classifier, text, format="text")
            refused += 1
        assert answers[1].replace(MARK + "\t", "") == text
        assert_each_word_is_tagged(text, answers[0])
        assert answers[1].count(MARK) == len(lines)
    assert refused < 40


@pytest.mark.parametrize("separator", ",;\t")
def test_tables(tagger, classifier, separator, monkeypatch):
    monkeypatch.setattr(text_input, "SAMPLE_LINES", 6)
    for seed in range(60):
        rng = random.Random(seed)
        model, name = rng.choice([(tagger, "word"), (classifier, "text")])
        early, late = rng.choice(["", "A", "_", "other"]), ["kept", 'a "b"', "two\nlines", "=1", ""]
        rows = [["id", name, "tag"]]
        rows += [[str(i), rng.choice(WORDS), early if i < 9 else rng.choice(late)] for i in range(1, 20)]
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows(rows)
        answer = predict(model, text.getvalue(), "in.csv")
        read_back = list(csv.reader(io.StringIO(answer), delimiter=separator))
        assert [row[:-1] for row in read_back] == rows
        assert [row[-1] for row in read_back[1:]] == [MARK] * 19
        assert re.sub(f"{separator}({MARK}|predicted|label)\r", "\r", answer) == text.getvalue()


def test_json_lines(tagger, classifier):
    values = ["0.12345678901234567890", "1e400", "9" * 5000, '"\\u00e9}"', '{"a" : [1,  2]}', "null"]
    for seed in range(60):
        rng = random.Random(seed)
        words = rng.choices(WORDS, k=rng.randint(1, 4))
        model, key, value, label = rng.choice(
            [(tagger, "tokens", words, [MARK] * len(words)), (classifier, "text", " ".join(words), MARK)]
        )
        gold, label = rng.choice(values), json.dumps(label, ensure_ascii=False)
        line = f'{{"é":{rng.choice(values)}, "{key}" :{json.dumps(value)},"label": %s }} \r\n'
        assert predict(model, line % gold) == line % f'{gold}, "predicted": {label}'
        assert predict(model, line % gold, column="label") == line % label


@pytest.mark.parametrize(
    "text",
    [
        *["Vitamin A\n", "Vitamin A\nVitamin D\nVitamin N\n", "Y/N\n", "Y/N OS/X\n", "500/-\n"],
        *[
            "http://a.example/A\n",
            "1/2/2020 3/4/2021\n" * 30,
            "Give word, tag, label\nto this, that, those\n",
        ],
    ],
)
def test_text_that_resembles_labels(tagger, text):
    assert_each_word_is_tagged(text, predict(tagger, text))
    assert predict(tagger, text, format="text") == re.sub(r"\S+", rf"\g<0>/{MARK}", text)


@pytest.mark.parametrize(
    ("early", "late"), [("a/in b/A\n", "and/or\n"), ("a/in b/A\n", "so it is\n"), ("a\n", "so it is\n")]
)
def test_the_first_lines_do_not_decide_for_a_line_that_is_unlike_them(tagger, early, late):
    text = early * 3000 + late
    with pytest.raises(ValueError, match=r"line 3001: .*--format text"):
        predict(tagger, text)
    assert predict(tagger, text, format="text").replace("/" + MARK, "") == text


def test_a_word_in_a_list_may_be_the_list_s_heading(tagger):
    assert predict(tagger, "word\na\nword\n", "in.csv") == f"word,predicted\na,{MARK}\nword,{MARK}\n"


def test_an_endless_list_is_tagged_in_segments_as_it_would_be_whole():
    sentence = ["a", "x", "x", "x", "b", "x", "x", "x"] * 3
    tagger = sl.PerceptronTagger(features="basic").fit([sentence] * 5, [list("ABCDEFGH" * 3)] * 5)
    words = sentence * 15_000
    blocks = list(predict_files(tagger, write("in", "\n".join(words))))
    assert len(blocks) > 2
    assert [line[2:] for line in b"".join(blocks).decode().split("\n")] == tagger.predict_one(words)


def test_files_and_folders_stay_apart(tagger):
    files = [write("set/a", "x\ny"), write("set/b", "z\ny\n")]
    for source in (files, "set"):
        assert b"".join(predict_files(tagger, source)).decode() == "x\t§\ny\t§\n\nz\t§\ny\t§\n"


def test_a_spreadsheet_runs_no_label():
    labels = ["=1+1", "@SUM(A1)", "+A1*2", "-2+3", "-LRB-", "+1", "@", "=", "-"]
    tagger = sl.BaselineTagger().fit([list("abcdefghi")], [labels])
    answer = predict(tagger, "\n".join(["word", *"abcdefghi"]), "in.csv")
    assert [line[2:] for line in answer.split("\n")[1:]] == ["'" + x for x in labels[:4]] + labels[4:]


@pytest.mark.parametrize("conllu", [False, True])
@pytest.mark.parametrize(
    "sentence", ["Cats nap in\nthe sun, all day long. ", "猫睡觉。\n狗叫。", "no stop\n"]
)
def test_a_long_paragraph_is_tagged_a_segment_at_a_time(tagger, sentence, conllu, monkeypatch):
    path = write("long.txt", sentence * 8000)
    whole = list(predict_files(tagger, path, wrapped=True, conllu=conllu))
    monkeypatch.setattr("pyseqlab.models.raw_text.segmenter.BLOCK_LENGTH", 100)
    monkeypatch.setattr("pyseqlab.streaming.tagging.LONGEST_WHOLE", 100)
    segments = list(predict_files(tagger, path, wrapped=True, conllu=conllu))
    assert b"".join(segments) == b"".join(whole)
    assert len(segments) > len(whole)


@pytest.mark.parametrize("options", [{"as_json": True}, {"confidence": True, "nbest": 2}])
@pytest.mark.parametrize("name", ["long.txt", "long.jsonl"])
def test_a_long_line_gives_the_same_object_a_segment_at_a_time(name, options, monkeypatch):
    model = sl.CRFTagger().fit([["Jo", "Lee", "naps", "."]], [["B-PER", "I-PER", "O", "O"]])
    lines = ["Jo naps.", "Jo Lee naps, Prof. Lee said. " * 1000, " " * 200, "Lee naps."]
    path = write(name, "".join(f"{x if name == 'long.txt' else json.dumps({'text': x})}\n" for x in lines))

    def answer():
        blocks = list(predict_files(model, path, **options))
        text = b"".join(blocks).decode()
        return max(map(len, blocks)), [
            json.loads(x, parse_float=lambda x: f"{float(x):.4f}") for x in text.splitlines()
        ]

    largest_whole, whole = answer()
    monkeypatch.setattr("pyseqlab.models.raw_text.segmenter.BLOCK_LENGTH", 100)
    monkeypatch.setattr("pyseqlab.streaming.tagging.LONGEST_WHOLE", 100)
    largest, objects = answer()
    assert [one for one in objects if one["tokens"]] == [one for one in whole if one["tokens"]]
    assert largest < largest_whole / 2


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_tokenised_text_has_the_same_tokens_in_json(newline, monkeypatch):
    monkeypatch.setattr(text_input, "SAMPLE_BYTES", 20)
    monkeypatch.setattr(text_input, "BLOCK_BYTES", 20)
    model = sl.PerceptronTagger().fit([["Jo", "Lee", "naps"]], [["B-PER", "I-PER", "O"]])
    odd = "Jo \ufeff Lee na\ufeffps" + " a\rb \r Jo" * (newline != "\r")
    lines = ["\ufeffJo Lee", "", odd, " \t", "\ufeff", "\ufeff é\t Jo  Lee naps "] * 3
    text = newline.join(lines)
    tagged = predict(model, text, format="text").split(newline)
    objects = [json.loads(x) for x in predict(model, text, format="text", as_json=True).split("\n")[:-1]]
    assert [each["line"] for each in objects] == [n for n, line in enumerate(tagged, 1) if "/" in line]
    for each in objects:
        items = re.findall("[^ \t]+", tagged[each["line"] - 1].removeprefix("\ufeff"))
        assert list(map("{}/{}".format, each["tokens"], each["labels"])) == items
        assert each["text"] == lines[each["line"] - 1]
        assert [each["text"][start:end] for start, end in each["offsets"]] == each["tokens"]
        assert each["entities"]
        assert all(text[x["file_start"] : x["file_end"]] == x["text"] for x in each["entities"])


def test_a_line_past_the_limit_is_refused_before_the_rest_is_read(tagger, monkeypatch):
    monkeypatch.setattr("pyseqlab.formats.text_input.MAX_TEXT_LENGTH", 300_000)
    with write("long.txt", "猫 naps " * 10**6).open("rb") as file:
        with pytest.raises(ValueError, match="longer than the limit of 300,000 characters"):
            list(predict_files(tagger, file))
        assert file.tell() < 10**6
    records = json.dumps([{"text": "Jo naps " * 100, "label": [[0, 2, "PER"]]}] * 1000)
    assert len(sl.read_spans(write("export.json", records))[0]) == 1000


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
def test_a_row_with_huge_cells_keeps_its_columns(name, separator):
    cell = 'He said "no", twice. ' * 40_000
    with open(name, "w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["text", "label", "notes"], [cell, "pos", cell]])
    assert sl.read_documents(name) == ([cell], ["pos"])


@pytest.mark.parametrize(
    "options", [{}, {"conllu": True}, {"as_json": True}, {"wrapped": True, "conllu": True}]
)
def test_threads_do_not_change_tagged_raw_text(tagger, options, monkeypatch):
    text = "The dog runs, and  naps.\n\n \n  Cats (old ones)\nnap in the sun!\n" * 3000
    path, whole = write("raw.txt", text), tagger.predict_text(text, wrapped="wrapped" in options)
    expected = b"".join(predict_files(tagger, path, **options))
    monkeypatch.setattr("pyseqlab.models.raw_text.segmenter.BLOCK_LENGTH", 1000)
    assert b"".join(predict_files(tagger, path, n_jobs=3, **options)) == expected
    assert tagger.predict_text(text, wrapped="wrapped" in options, n_jobs=3) == whole


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(codec=None)),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text() | st.integers(), inner),
    max_leaves=12,
)


@given(st.lists(JSON, max_size=3))
def test_json_is_written_as_the_standard_library_writes_it(values):
    lines = "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)
    assert json_lines(values) == lines.encode(errors="backslashreplace")
