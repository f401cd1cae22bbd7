import json
import os
import sys
import unicodedata
from pathlib import Path

import pytest

import pyseqlab as sl
from pyseqlab import demo
from pyseqlab.cli.settings import HELP, KINDS
from tests.commands import in_empty_folder, run, start, write  # noqa: F401
from tests.formats.test_read_tagged import COLUMNS, CONLLU

TRAIN, DEV = demo.SENTENCES_TRAIN, demo.SENTENCES_DEV


def test_with_no_arguments_it_runs_the_demo_and_leaves_no_file():
    with start(module="pyseqlab.train") as process:
        output, messages = (stream.decode() for stream in process.communicate())
    assert process.returncode == 0
    assert "model-labelled" in messages
    assert "dev averaged" in output
    assert "python -m pyseqlab.train train.conllu" in output
    assert os.listdir() == []


@pytest.mark.parametrize("kind", ["perceptron", "crf", "hmm", "baseline"])
def test_each_tagger_from_training_to_inspection(kind):
    trained = run("train", TRAIN, "--dev", DEV, "--model", kind, "-o", "m")
    assert "slash; 80 sentences, 615 tokens, 16 labels" in trained.messages
    settings = {"extension": True} if kind == "hmm" else {}
    twin = KINDS[kind](**settings).fit(*sl.read_tagged(TRAIN))
    assert sl.load("m").weights() == twin.weights()
    assert f"{twin.n_weights_:,} weights" in trained.text

    sentences, tags = sl.read_tagged(DEV)
    assert json.loads(run("evaluate", "m", DEV, "--json").text)["accuracy"] == twin.score(sentences, tags)
    assert sl.read_tagged(write("out", run("predict", "m", DEV).data)) == (sentences, twin.predict(sentences))
    assert "<-- wrong" in run("evaluate", "m", DEV, "--errors").text
    assert type(twin).__name__ in run("inspect", "m").text
    assert "ferry: NOUN, ahead of" in run("inspect", "m", "--sentence", "The ferry leaves").text


def test_settings_reach_the_model():
    write("paths", "01\tferry\t3\n")
    write("my towns.txt", "Oslo\n")
    options = "--passes 2 --no-average --no-shuffle --margin 0.5 --scheme none --clusters paths"
    lists = ["--word-list", "my towns.txt", "--word-list", "x=my towns.txt"]
    features = ["--features", "basic,clusters,word-lists,suffix2[-1]", "--labels", "VERB NOUN"]
    result = run("train", TRAIN, *options.split(), *lists, *features, "-o", "m")
    assert "warning: " in result.messages
    assert result.text.count("pass ") == 2
    model = sl.load("m")
    assert (model.average, model.shuffle, model.margin, model.scheme) == (False, False, 0.5, None)
    assert model.features == ["basic", "clusters", "word-lists", "suffix2[-1]"]
    assert (set(model.labels_), set(model.word_lists)) == ({"NOUN", "VERB"}, {"my_towns", "x"})


def test_every_setting_is_explained():
    assert {name for kind in KINDS.values() for name in kind().get_params()} <= {*HELP, "n_states"}


def test_the_model_is_saved_even_if_nobody_reads_the_output():
    with start("train", TRAIN, "-o", "m") as process:
        process.stdout.close()
        assert process.wait() == 0
    assert "NOUN" in sl.load("m").labels_


def test_tune_prints_the_grid_and_keeps_its_best():
    text = run("train", TRAIN, "--dev", DEV, "--model", "hmm", "--textbook", "--tune", "-o", "m").text
    grid = sl.HMMTagger().tune(*sl.read_tagged(TRAIN), sl.read_tagged(DEV))
    assert all(f"{accuracy:.2%}" in text for accuracy in grid.values())
    assert sl.load("m").score(*sl.read_tagged(DEV)) == max(grid.values())
    assert not sl.load("m").extension


def test_a_default_name_replaces_nothing():
    corpus = write("data/My corpus.CONLLU", CONLLU)
    old = write("My corpus.model", "precious")
    assert "Saved the model to My corpus-2.model" in run("train", corpus).text
    assert old.read_text() == "precious"
    assert run("train", corpus, "-o", old).text
    assert sl.load(old).labels_ == ["AUX", "PART", "SYM"]


def test_dev_and_gold_files_are_read_as_the_training_file_was():
    corpus = write("a.conllu", CONLLU * 3)
    assert "labels from column 5 (xpos)" in run("train", corpus, "--column", "xpos", "-o", "m").messages
    assert json.loads(run("evaluate", "m", corpus, "--json").text)["accuracy"] == 1
    assert "none of these labels" in run("evaluate", "m", corpus, "--column", "upos").messages


def test_stray_span_labels_are_reported_with_their_lines():
    corpus = write("ner", "a\tB-X\nb\tI-X\nc\tO\n\n" * 3 + "c\tO\nb\tI-X\n\nb\tI-Y\n")
    assert "('I-X' at line 14; 'I-Y' at line 16)" in run("train", corpus, "-o", "m").messages
    lenient, strict = (
        json.loads(run("evaluate", "m", corpus, "--json", *x).text) for x in ([], ["--strict"])
    )
    assert (lenient["spans"]["X"]["gold"], strict["spans"]["X"]["gold"]) == (4, 3)
    assert lenient["f1"] == sl.load("m").score(*sl.read_tagged(corpus))


def test_ablate():
    text = run("ablate", TRAIN, "--dev", DEV, "--features", "affixes,shape", "--passes", 2, "--jobs", 2).text
    names = [line[:15].strip() for line in text.splitlines()]
    assert names == ["features", "basic", "basic + affixes", "basic + shape", "all"]


@pytest.mark.parametrize("model", ["perceptron", "crf"])
def test_ablate_with_knowledge(model):
    write("paths", "01\tthe\t9\n10\tdog\t5\n")
    write("towns", "Oslo\n")
    write("vectors", "the 1 0\ndog 0 1\ncat 0.1 1\n")
    knowledge = "--clusters", "paths", "--word-list", "towns", "--vectors", "vectors"
    text = run("ablate", TRAIN, "--dev", DEV, "--model", model, *knowledge).text
    assert all(f"basic + {group} " in text for group in ("clusters", "word-lists", "vectors"))


def test_plots():
    assert run("train", TRAIN, "--dev", DEV, "-o", "m", "--plot", "curves.png").text
    assert run("evaluate", "m", DEV, "--plot", "matrix.PDF").text
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")
    assert Path("matrix.PDF").read_bytes().startswith(b"%PDF")


def test_a_plot_without_matplotlib_fails_before_training(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    result = run("train", TRAIN, "--dev", DEV, "--plot", "a.png")
    assert "pip install 'pyseqlab[plot]'" in result.error
    assert result.data == b""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent", "absent: No such file"),
        ("train empty", "empty: the file is empty"),
        ("train good --dev empty", "empty: the file is empty"),
        ("train broken", "broken, line 3: "),
        ("train constant", "only one class"),
        ("train .", "broken, line 3: "),
        ("train good -o good", "also an input"),
        ("train broken --dev good -o ./good", "also an input"),
        ("train good -o no/m", "folder does not exist"),
        ("train good --passes 0", "passes must be at least 1"),
        ("train good --passes many", "invalid int value"),
        ("train good --features sufix3", "unknown feature 'sufix3'"),
        ("train good --model hmm --passes 3", "--passes is not a setting of --model hmm"),
        ("train good --tune", "--tune needs"),
        ("train good --limit 0", "--limit must be at least 1"),
        ("train good --scheme iob2", "iob2 scheme"),
        ("train good --plot a.png", "add --dev"),
        ("train good --dev good --plot a.doc", ".png"),
        ("train good --dev good --plot a.png -o a.png", "the same file"),
        ("train --dev good", "no training file"),
        ("evaluate good good", "not a pyseqlab"),
        ("ablate good", "required: --dev"),
        ("trian", "invalid choice"),
    ],
)
def test_a_mistake_is_one_line_and_costs_nothing(arguments, message):
    files = {"good": COLUMNS, "empty": "", "broken": COLUMNS.replace("\tVERB", "", 1), "constant": "a\tX\n"}
    for name, text in files.items():
        write(name, text)
    result = run(*arguments.split())
    assert message in result.error
    assert result.data == b""
    assert {path.name: path.read_text("utf-8") for path in Path().iterdir()} == files


@pytest.mark.parametrize("layout", [3, {"format": "csv", "width": 2, "input_columns": [7]}, {"x": 1}])
def test_foreign_metadata_is_ignored(layout):
    tagger = sl.BaselineTagger().fit([["a", "b"]], [["X", "Y"]])
    tagger.metadata_["layout"] = layout
    tagger.save("m")
    assert run("predict", "m", stdin="a\tY\nb\tY\n").text == "a\tY\tX\nb\tY\tY\n"


def test_hand_made_features_are_for_python():
    sl.PerceptronTagger().fit([[["a"], ["b"]]], [["X", "Y"]]).save("m")
    assert "hand-made features" in run("predict", "m", stdin="a b\n").error
    assert "hand-made features" in run("inspect", "m", "--sentence", "a b").error
    assert "strongest features" in run("inspect", "m").text


def test_clusters_that_no_feature_reads_are_refused():
    options = ["train", TRAIN, "--clusters", write("paths", "01\tferry\t3\n"), "-o", "m"]
    assert "no chosen feature reads the clusters" in run(*options, "--features", "basic").error
    assert run(*options, "--features", "basic,clusters").text


def test_mostly_strange_dev_labels_are_pointed_out():
    dev = write("dev", "The\tDT\nferry\tNOUN\nleft\tVBD\n")
    assert "has only 1 of these labels" in run("train", TRAIN, "--dev", dev, "-o", "m").messages


def test_a_dash_is_not_a_training_file():
    assert "only predict takes '-'" in run("train", "-", "-o", "m").error


def test_text_arguments_in_an_ascii_locale():
    table = write("a.csv", "sentence,word,名\n1,a,X\n1,b,Y\n")
    ascii_locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    with start("train", table, "--column", "名", "-o", "m", environment=ascii_locale) as process:
        assert process.wait() == 0
    assert sl.load("m").labels_ == ["X", "Y"]


def test_several_files_are_one_corpus_and_faults_name_their_own():
    files = write("a", "a B_X\nb I_X\nc O\n\n" * 3), write("more/b", "a B_X\nc 0\n")
    messages = run("train", files[0], "more", "--dev", files[0], "-o", "m").messages
    assert (
        "a and 1 more: columns, input from column 1, labels from column 2; 2 files, 4 sentences" in messages
    )
    assert f"'0' at {files[1]}, line 2" in messages
    assert "warning" not in messages
    assert json.loads(run("evaluate", "m", *files, "--json").text)["total"] == 11
    assert "also an input" in run("train", "a", "more", "-o", files[1]).error


def test_labels_that_differ_only_in_case_are_pointed_out():
    assert "only in case" in run("train", write("a", "a/NOUN b/Noun c/VERB\n"), "-o", "m").messages
    assert "only in case" not in run("evaluate", "m", "a").messages
    assert "'VERB' and 'verb'" in run("evaluate", "m", write("b", "a/NOUN c/verb\n")).messages


@pytest.mark.parametrize(("text", "kind"), [("a/é b/ü\n", "baseline"), ("é\ta\nü\tb\n", "naive-bayes")])
def test_a_label_with_its_accents_apart_is_the_same_label(text, kind):
    assert run("train", write("a", text), "--model", kind, "-o", "m").text
    result = run("evaluate", "m", write("b", unicodedata.normalize("NFD", text)), "--json")
    assert json.loads(result.text)["accuracy"] == 1
    assert "of these labels" not in result.messages


@pytest.mark.parametrize("kind", ["perceptron", "naive-bayes"])
def test_a_model_with_integer_labels(kind):
    inputs, labels, text = ["a", "b"], [0, 1], "0\ta\n1\tb\n"
    if kind == "perceptron":
        inputs, labels, text = [inputs], [labels], "a/0 b/1\n"
    KINDS[kind]().fit(inputs * 3, labels * 3).save("m")
    assert run("predict", "m", stdin="a b\n" if kind == "perceptron" else "a\nb\n").text == text
    assert json.loads(run("evaluate", "m", write("gold", text), "--json").text)["accuracy"] == 1
    odd = write("odd", text.replace("1", "other"))
    assert "<-- wrong" in run("evaluate", "m", odd, "--errors", "--plot", "a.png").text
    assert run("inspect", "m", "--label", "1").text
    assert "0, ahead of 1" in run("inspect", "m", "--text", "a").text


def test_the_gold_column_is_found_beside_others_that_hold_the_model_s_labels():
    sl.BaselineTagger().fit([["a", "b"]], [["B-X", "O"]]).save("m")
    gold = write("gold", "a\tO\tO\tB-X\nb\tO\tB-X\tO\n")
    assert "labels from column 3" in run("evaluate", "m", gold).messages


@pytest.mark.parametrize("kind", ["perceptron", "crf", "hmm"])
def test_a_tag_for_unknown_labels(kind):
    data = write("partial", "The\tDET\ncat\t?\nnaps\tVERB\n\nA\t?\ncat\tNOUN\nnaps\tVERB\n\n" * 3)
    assert sl.read_tagged(data, unknown="?")[1][0] == ["DET", None, "VERB"]
    result = run("train", data, "--dev", data, "--unknown", "?", "--model", kind, "--folds", 2, "-o", "m")
    assert "6 tokens marked as unknown" in result.messages
    assert sl.load("m").labels_ == ["DET", "NOUN", "VERB"]
    assert "12/12" in run("evaluate", "m", data, "--unknown", "?", "--errors").text


def test_columns_of_numbers_and_vectors():
    rows = [f"w\t{size}\t{'BIG' if size > 50 else 'SMALL'}\n\n" for size in range(0, 100, 2)]
    assert run("train", write("sizes", "".join(rows)), "--inputs", "1,2", "-o", "m").text
    assert run("predict", "m", stdin="w\t3\n\nw\t97\n").text == "w\t3\tSMALL\n\nw\t97\tBIG\n"

    words = [f"{chr(97 + i % 26)}{i}" for i in range(200)]
    vectors = write(
        "vectors", "".join(f"{w} {i % 3 == 0:d} {i % 3 > 0:d} 0.{i:03}\n" for i, w in enumerate(words))
    )
    rows = [f"{word}\t{'A' if i % 3 else 'B'}\n\n" for i, word in enumerate(words)]
    assert run("train", write("t", "".join(rows[::2])), "--vectors", vectors, "-o", "m").text
    vectors.unlink()
    assert sl.load("m").score(*sl.read_tagged(write("g", "".join(rows[1::2])))) > 0.85
