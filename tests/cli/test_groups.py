"""`train --groups` gives what `groups=` gives in Python, and the column is used for nothing else."""

import json

import pytest

import pyseqlab as sl
from pyseqlab import demo
from pyseqlab.reports import cross_validate
from tests.commands import in_empty_folder, run, write  # noqa: F401

SENTENCES = sl.read_tagged(demo.SENTENCES_TRAIN)
DOCUMENTS = sl.read_documents(demo.DOCUMENTS_TRAIN)
SPANS = sl.read_spans(demo.SPANS_TRAIN)


def group(i):
    return "abcdefgh"[i // 10] + "-news"


def token_rows(row, *, before="", after="\n"):
    def sentence(i, words, tags):
        pairs = enumerate(zip(words, tags, strict=True), 1)
        rows = (row.format(n=n, i=i, word=word, tag=tag, group=group(i)) for n, (word, tag) in pairs)
        return before.format(group(i)) * (i % 10 == 0) + "\n".join(rows) + "\n" + after

    return "".join(sentence(i, *pair) for i, pair in enumerate(zip(*SENTENCES, strict=True)))


def records(data, make):
    return "".join(make(*pair, group(i)) + "\n" for i, pair in enumerate(zip(*data, strict=True)))


def label_studio(text, spans, name):
    result = [{"value": {"start": start, "end": end, "labels": [label]}} for start, end, label in spans]
    return json.dumps(
        {"id": 1, "data": {"source": name * 50, "x": text}, "annotations": [{"result": result}]}
    )


TAGGER = "--model hmm", sl.HMMTagger(extension=True), SENTENCES
CLASSIFIER = "--model classifier", sl.PerceptronClassifier(), DOCUMENTS
EXTRACTOR = "--model extractor", sl.SpanExtractor(), SPANS
CONLLU_ROW = "{n}\t{word}\t_\t{tag}\t_\t_\t0\t_\t_\t_"

FILES = {
    "columns": (TAGGER, "1", token_rows("{group} {n} {word} {tag}")),
    "last-column": (TAGGER, "3", token_rows("{word}\t{tag}\t{group}")),
    "comments": (TAGGER, "doc", token_rows("{word} {tag}", before="# doc = {}\n")),
    "a.conllu": (TAGGER, "newdoc id", token_rows(CONLLU_ROW, before="# newdoc id = {}\n")),
    "tokens.csv": (
        TAGGER,
        "Doc",
        "sentence,doc,word,tag\n" + token_rows('{i},{group},"{word}",{tag}', after=""),
    ),
    "tokens.jsonl": (
        TAGGER,
        "doc",
        records(SENTENCES, lambda x, y, z: json.dumps({"doc": z, "x": x, "tags": y})),
    ),
    "texts.csv": (CLASSIFIER, "topic", "topic,text,kind\n" + records(DOCUMENTS, '{2},"{0}",{1}'.format)),
    "texts.tsv": (CLASSIFIER, "3", records(DOCUMENTS, "{1}\t{0}\t{2}".format)),
    "texts.jsonl": (
        CLASSIFIER,
        "doc",
        records(DOCUMENTS, lambda x, y, z: json.dumps({"doc": z, "x": x, "label": y})),
    ),
    "doccano.jsonl": (
        EXTRACTOR,
        "doc",
        records(SPANS, lambda x, y, z: json.dumps({"doc": z, "text": x, "label": y})),
    ),
    "studio.jsonl": (EXTRACTOR, "source", records(SPANS, label_studio)),
}


@pytest.mark.parametrize("name", FILES)
def test_the_folds_and_the_model_are_those_of_python(name):
    (kind, model, data), column, text = FILES[name]
    groups = list(map(group, range(len(data[0]))))
    result = run("train", write(name, text), *kind.split(), "--folds", 3, "--groups", column, "-o", "m")
    expected = cross_validate(model, *data, folds=3, groups=groups)
    assert str(expected) in result.text
    assert str(expected) != str(cross_validate(model, *data, folds=3))
    assert f"{len(set(groups))} groups" in result.messages
    saved = sl.load("m")
    assert saved.weights() == model.fit(*data, groups=groups).weights()
    assert run("evaluate", "m", name).text


def test_groups_follow_the_limit_and_dev_data_needs_none():
    data = write("in", FILES["last-column"][2])
    options = "--dev", demo.SENTENCES_DEV, "--groups", 3, "--no-shuffle", "--limit", 20, "--folds"
    assert run("train", data, *options, 2, "-o", "m").text
    assert "too many for 2 groups" in run("train", data, *options, 3, "-o", "m").error


def test_tabs_in_a_text_do_not_move_its_group():
    data = write("in", "pos\tso\tgood\ta\nneg\tbad\ta\npos\tfine\tb\nneg\tso\tvery\tdull\tb\n")
    assert "2 groups" in run("train", data, "--model", "naive-bayes", "--groups", 3, "-o", "m").messages


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("in.csv", "word,tag\na,X\n", "", "no single column 'doc'"),
        ("in.csv", "word,tag,doc\na,X,1\n,,\nb,Y,\n", "", "line 4: the group is missing"),
        ("in.csv", "word,tag,doc\na,X,1\n", "--column doc", "cannot also be an input or the label"),
        ("in.conllu", token_rows(CONLLU_ROW), "", "line 1: no '# doc = ...' comes before this"),
        ("in", "a/X b/Y\n", "", "no columns: leave out --groups"),
        ("in", "__label__a so\n", "--model classifier", "no columns: leave out --groups"),
        ("in/pos/1", "so", "--model classifier", "no columns: leave out --groups"),
        ("in.ann", "T1\tX 0 2\tJo", "", "no keys: leave out --groups"),
        ("in.jsonl", '{"text": "Jo", "label": [[0, 2, "PER"]]}', "", "line 1: 'doc' is missing"),
    ],
    ids=lambda value: value[:20],
)
def test_groups_that_are_not_there(name, text, options, message):
    write("in.txt", "Jo")
    assert message in run("train", write(name, text).parts[0], "--groups", "doc", *options.split()).error


def test_cross_validation_says_how_columns_were_read():
    rows = [f"w\t{size}\t{'BIG' if size > 50 else 'SMALL'}\n\n" for size in range(0, 100, 2)]
    result = run("train", write("sizes", "".join(rows)), "--inputs", "1,2", "--folds", 2, "-o", "m")
    assert result.messages.count("Input 2 is read as numbers") == 1
