import json
import re
from pathlib import Path

import pytest

import pyseqlab as sl
from pyseqlab import demo
from pyseqlab.cli.settings import KINDS
from tests.commands import converse, in_empty_folder, run, start, write  # noqa: F401

TRAIN, DEV = demo.DOCUMENTS_TRAIN, demo.DOCUMENTS_DEV


@pytest.fixture
def model():
    corpus = write("train.tsv", "pos\tgood fun\nneg\tbad bore\n" * 3)
    assert run("train", corpus, "--model", "naive-bayes", "-o", "m").text
    return "m"


@pytest.mark.parametrize("kind", ["classifier", "naive-bayes"])
def test_each_classifier_from_training_to_inspection(kind):
    assert "tiny bundled corpus" in run("train", "--model", kind).messages
    trained = run("train", TRAIN, "--dev", DEV, "--model", kind, "-o", "m")
    assert "48 documents, 3 labels" in trained.messages
    twin = KINDS[kind]().fit(*sl.read_documents(TRAIN))
    assert sl.load("m").weights() == twin.weights()

    texts, labels = sl.read_documents(DEV)
    assert json.loads(run("evaluate", "m", DEV, "--json").text)["accuracy"] == twin.score(texts, labels)
    assert sl.read_documents(write("out", run("predict", "m", DEV, "--column", 1).data)) == (
        texts,
        twin.predict(texts),
    )
    assert "<-- wrong" in run("evaluate", "m", write("wrong", "cooking\tBook a train"), "--errors").text
    assert type(twin).__name__ in run("inspect", "m").text
    assert "travel, ahead of" in run("inspect", "m", "--text", "Book a train").text


@pytest.mark.parametrize(
    ("given", "answer"),
    [
        ("", ""),
        ("good\r\nbad\tbore\x85!", "pos\tgood\r\nneg\tbad\tbore\x85!"),
        ('\ufeffneg\t"good\tfun\n\npos\tbad\n', '\ufeffneg\t"good\tfun\tpos\n\npos\tbad\tneg\n'),
        ("id\ttext\n7\tgood\n", "id\ttext\tlabel\n7\tgood\tpos\n"),
        ('text,label\r\n"good,\nfun",neg\r\n', 'text,label,predicted\r\n"good,\nfun",neg,pos\r\n'),
        ('{"text": "good é", "n": 1}\n', '{"text": "good é", "n": 1, "label": "pos"}\n'),
        ('{"label": 0, "text": "bad"}\n', '{"label": 0, "text": "bad", "predicted": "neg"}\n'),
        (
            '{"label": null, "text": "bad \\ud800"}\n',
            '{"label": null, "text": "bad \\ud800", "predicted": "neg"}\n',
        ),
    ],
)
def test_the_answer_is_the_input_with_labels(model, given, answer):
    assert run("predict", model, stdin=given).text == answer


def test_an_empty_line_is_a_document(model):
    assert len(run("predict", model, stdin="good\n\nbad\n").text.split("\t")) == 4


def test_csv_and_folders(model):
    table = write("a.csv", "id,text\n1,bad\n")
    assert run("predict", model, table).text == "id,text,label\n1,bad,neg\n"
    write("set/pos/1.txt", "good")
    document = write("set/neg/1.txt", "bad")
    assert f"neg\t{document}\n" in run("predict", model, "set").text
    assert json.loads(run("evaluate", model, "set", "--json").text)["accuracy"] == 1
    assert "also an input" in run("train", "set", "--model", "naive-bayes", "-o", document).error
    assert "to set.model" in run("train", "set/", "--model", "naive-bayes").text


def test_named_columns_are_remembered():
    table = write("a.csv", "x,y,z\n1,good,pos\n2,bad,neg\n")
    assert run("train", table, "--model", "naive-bayes", "--inputs", "y", "--column", "z", "-o", "m").text
    assert run("predict", "m", write("b.csv", "z,y\n,bad\n")).text == "z,y,label\n,bad,neg\n"


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("a.csv", "key,blurb\nk1,good fun\nk2,bad bore\n"),
        ("a.csv", "good fun,17\nbad bore,18\n"),
        ("a.csv", "text,topic\ngood fun,films\nbad bore,books\n"),
        ("a.tsv", "17\tgood fun\n18\tbad bore\n"),
        ("a.jsonl", '{"text": "good fun", "topic": "films"}\n'),
        ("a.jsonl", '{"text": "good fun", "label": "films"}\n'),
    ],
)
def test_cells_that_are_not_the_model_s_labels_are_never_overwritten(model, name, given):
    result = run("predict", model, write(name, given))
    if result.status:
        assert "--inputs" in result.error
    else:
        assert set(re.findall(r"\w+", given)) | {"pos"} <= set(re.findall(r"\w+", result.text))


def test_columns_without_names_are_remembered():
    table = write("a.tsv", "good fun\tpos\nbad bore\tneg\n" * 3)
    assert run("train", table, "--model", "naive-bayes", "--column", 2, "-o", "m").text
    assert (
        run("predict", "m", write("b.tsv", "good\tneg\nbad\tpos\n")).text == "good\tneg\tpos\nbad\tpos\tneg\n"
    )
    assert json.loads(run("evaluate", "m", table, "--json").text)["accuracy"] == 1


def test_a_left_over_column_of_titles_is_not_learned():
    table = write("a.csv", "headline,text\n" + "".join(f"Title {i},good fun {i}\n" for i in range(40)))
    assert "--column" in run("train", table, "--model", "naive-bayes", "-o", "m").error


def test_confidence(model):
    answer = json.loads(run("predict", model, "--confidence", stdin="good\n").text)
    assert answer == {"text": "good", "label": "pos", "confidence": pytest.approx(0.8)}


@pytest.mark.parametrize("kind", ["classifier", "naive-bayes"])
def test_the_best_classes_and_class_weights(kind):
    for weights, setting in ("balanced", "balanced"), ("pos=2, neg=0.5", {"pos": 2, "neg": 0.5}):
        data = write("t", "pos\tgood\nneg\tbad\npos\tfine\n")
        assert run("train", data, "--model", kind, "--class-weight", weights, "-o", "m").text
        assert sl.load("m").class_weight == setting
    answer = json.loads(run("predict", "m", "--confidence", "--nbest", 5, stdin="good\n").text)
    expected = [(label, round(share, 6)) for label, share in sl.load("m").predict_nbest("good", 5)]
    assert [(best["label"], best["confidence"]) for best in answer["nbest"]] == expected
    assert (answer["label"], answer["confidence"]) == expected[0]


def test_a_pipe_is_answered_line_by_line(model):
    process = start("predict", model)
    converse(process, process.stdin.fileno(), [(b"good\n", b"pos\tgood\n"), (b"bad\n", b"neg\tbad\n")])


@pytest.mark.parametrize("kind", ["classifier", "naive-bayes"])
def test_limit_draws_from_the_whole_file(kind):
    corpus = write("sorted", "".join(f"{label}\t{label}{i}\n" for label in "ab" for i in range(50)))
    options = ["train", corpus, "--model", kind, "--features", "basic", "--limit", 20, "-o", "m"]
    assert "Training on 20 of them" in run(*options).messages
    assert sl.load("m").labels_ == ["a", "b"]
    assert 2 <= len({feature for feature, _ in sl.load("m").weights() if feature[0] in "ab"}) <= 20
    assert "only one class" in run(*options, "--no-shuffle").error


def test_the_plot_has_three_curves_and_naive_bayes():
    result = run("train", TRAIN, "--dev", DEV, "--model", "classifier", "-o", "m", "--plot", "curves.svg")
    names = ("train", "dev plain", "dev averaged")
    assert all(name in result.text.splitlines()[0] for name in names)
    picture = Path("curves.svg").read_text("utf-8")
    assert all(name in picture for name in ("train, plain", "dev, plain", "dev, averaged", "Naive Bayes"))


def test_a_new_label_takes_no_name_that_is_in_use(model):
    answer = run("predict", model, stdin="text,label,Predicted\ngood,1,0\n").text
    assert answer == "text,label,Predicted,predicted_2\ngood,1,0,pos\n"
    bare, own = '{"text": "good"}\n', {"text": "bad", "label": "mine", "predicted": 0.3}
    answer = run("predict", model, write("a.jsonl", bare + json.dumps(own))).text
    assert json.loads(answer.splitlines()[1]) == {**own, "predicted_2": "neg"}
    late = write("b.jsonl", bare * 300 + json.dumps(own))
    assert run("predict", model, late).text.splitlines()[-1] == answer.splitlines()[1]


@pytest.mark.parametrize(
    ("options", "given", "answer"),
    [
        ([], "id,text\n1,good\n", "id,text,label\n1,good,pos\n"),
        ([], "Review, good\n", "pos\tReview, good\n"),
        (["--inputs", "blurb"], "key;blurb\n1;good\n", "key;blurb;label\n1;good;pos\n"),
        (["--inputs", 2], "bad\tgood\n", "bad\tgood\tpos\n"),
        ([], "meh\tgood\npos\tgood\nneg\tbad\n", "meh\tgood\tpos\npos\tgood\tpos\nneg\tbad\tneg\n"),
        ([], "pos\treview\nneg\tbad\n", "pos\treview\tneg\nneg\tbad\tneg\n"),
    ],
)
def test_a_table_on_a_pipe(model, options, given, answer):
    assert run("predict", model, *options, stdin=given).text == answer
