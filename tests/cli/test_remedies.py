"""Each remedy that a message offers is followed here, and must give the right result."""

import json

import pytest

import pyseqlab as sl
from tests.commands import in_empty_folder, run, write  # noqa: F401
from tests.formats.test_read_tagged import COLUMNS, CONLLU, CSV

TAGS, CLASSES = {"DET", "NOUN", "VERB"}, {"pos", "neg"}
DOCUMENTS = "pos\tso very good\nneg\tso very bad\n" * 5
BAYES = "--model naive-bayes"


@pytest.mark.parametrize(
    ("text", "options", "remedy", "labels"),
    [
        (COLUMNS.encode("latin-1"), "", "--encoding latin-1", TAGS),
        ("Wort\tWortart\n" + COLUMNS * 2, "", "--header", TAGS),
        ("So\tOdd\n" + COLUMNS * 2, "", "--no-header", TAGS | {"Odd"}),
        ("The\tthe\tDET\ncats\tcat\tNOUN\nran\trun\tVERB\n", "", "--column 3", TAGS),
        ("".join(f"{'XY'[i % 2]}\tw{i}\n" for i in range(40)), "", "--column 1", {"X", "Y"}),
        ("1\ta\tX\n2\tb\tY\n", "--column 1", "--column 3", {"X", "Y"}),
        (CONLLU, "--column deps", "--column xpos", {"VBP", "RB", "NFP"}),
        (
            '{"tokens": ["a", "b"], "pos_tags": [1, 2], "ner_tags": [0, 5]}',
            "",
            "--column ner_tags",
            {"0", "5"},
        ),
        ('{"a": ["x", "y"], "b": ["X", "Y"], "c": [0, 5]}', "", "--inputs a --column b", {"X", "Y"}),
        (DOCUMENTS, "", "--model classifier", CLASSES),
        (
            "Post id\tLabel\tPost text\n1\tpos\tso very good\n2\tneg\tso very bad\n",
            "",
            "--model classifier",
            CLASSES,
        ),
        ("__label__pos so very good\n__label__neg bad\n", "", "--model classifier", CLASSES),
        (
            '{"text": "so very good", "label": "pos"}\n{"text": "bad", "label": "neg"}',
            "",
            "--model classifier",
            CLASSES,
        ),
        ("Klasse\tInhalt\n" + DOCUMENTS, BAYES, "--header --column Klasse", CLASSES),
        ("so good\tpos\nso bad\tneg\nso fine\tpos\n", BAYES, "--column 2", CLASSES),
        ("text,label,body\n,pos,good\n,neg,bad\n", BAYES, "--inputs body", CLASSES),
        (DOCUMENTS * 300 + 'pos\t"so\ngood"\n', BAYES, "--format csv", CLASSES),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_an_option_for_training(text, options, remedy, labels):
    command = ["train", write("in", text), "-o", "m", *options.split()]
    assert remedy.split()[0] in run(*command).error
    assert run(*command, *remedy.split()).text
    assert set(sl.load("m").labels_) == labels


@pytest.mark.parametrize(
    ("text", "remedy", "old", "new"),
    [
        ("a x O\nb x B-Home town\nc x O\n", "with tabs", " x ", "\tx\t"),
        ("Title\nword\ttag\n" + COLUMNS, "delete it", "Title\n", ""),
        ("Title\n" + COLUMNS, "delete the line", "Title\n", ""),
        (CSV.replace("shut", '"'), '""""', '"', '""""'),
        ("word,tag\n" + "a,X\nb,Y\n" * 300, "an empty row", "Y\n", "Y\n,\n"),
        ("a/X b/Y c/X d\n", "word/TAG", "d", "d/Y"),
    ],
    ids=lambda value: value[:30],
)
def test_an_edit_for_training(text, remedy, old, new):
    assert remedy in run("train", write("in", text), "-o", "m").error
    assert run("train", write("in", text.replace(old, new)), "-o", "m").text
    assert set(sl.load("m").labels_) in (TAGS, {"X", "Y"}, {"O", "B-Home town"})


@pytest.mark.parametrize(
    ("training", "text", "remedy", "first"),
    [
        (COLUMNS, "so it goes\non and on\n\nso it ends\n", "--format text", ["so", "it", "goes"]),
        (COLUMNS, "Alice:\tHello there\nBob:\tHi\n", "--format text", ["Alice:", "Hello", "there"]),
        (COLUMNS, "Cats NNS\nnap VBP\n", "--format columns", ["Cats", "nap"]),
        (COLUMNS, "Cats/NNS nap/VBP\n", "--format slash", ["Cats", "nap"]),
        (COLUMNS, "Cats,x\nnap,y\n", "--format csv", ["Cats", "nap"]),
        (COLUMNS, '{"a": 1} is JSON\n', "--format text", ['{"a":', "1}", "is", "JSON"]),
        (COLUMNS, "".join(f"X\tw{i}\n" for i in range(20)), "--inputs 2", [f"w{i}" for i in range(20)]),
        (DOCUMENTS, "key,blurb\nk1,so good\n", "--format csv --inputs blurb", "so good"),
        (DOCUMENTS, "pos\tgood\nneg\tbad\nso so\n", "--format text", "pos\tgood"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_an_option_for_prediction(training, text, remedy, first):
    assert run(
        "train", write("t", training), "-o", "m", *(BAYES.split() if training == DOCUMENTS else [])
    ).text
    assert " ".join(remedy.split()[:2]).rstrip(" 2") in run("predict", "m", stdin=text).error
    answer = json.loads(run("predict", "m", "--json", *remedy.split(), stdin=text).text.splitlines()[0])
    assert first in (answer.get("tokens"), answer.get("text"))
