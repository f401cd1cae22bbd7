import gzip
import json
import os
import re
import sys
import unicodedata
from pathlib import Path

import pytest

import pyseqlab as sl
from benchmarks.corpora import EWT, data_path
from pyseqlab import demo
from tests.commands import converse, in_empty_folder, run, start, write  # noqa: F401
from tests.formats.test_read_tagged import COLUMNS, CONLLU

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal or a POSIX pipe")


@pytest.fixture
def model():
    """It knows The/DET café/NOUN shut/VERB and Cats/NOUN nap/VERB."""
    assert run("train", write("train.txt", COLUMNS * 3), "-o", "m").text
    return "m"


@pytest.mark.parametrize(
    ("given", "answer"),
    [
        ("", ""),
        ("\n\n", "\n\n"),
        ("The café shut", "The/DET café/NOUN shut/VERB"),
        (
            "\ufeff Cats  nap \r\n\r\nCats nap\r\n",
            "\ufeff Cats/NOUN  nap/VERB \r\n\r\nCats/NOUN nap/VERB\r\n",
        ),
        ("Cats nap\n\n" * 30, "Cats/NOUN nap/VERB\n\n" * 30),
        ("Cats/VERB nap/DET\n", "Cats/NOUN nap/VERB\n"),
        ("Cats\nnap\n\nThe\ncafé\n", "Cats\tNOUN\nnap\tVERB\n\nThe\tDET\ncafé\tNOUN\n"),
        ("Cats_VERB nap_DET\n", "Cats_NOUN nap_VERB\n"),
        ("Cats\t VERB \r\nnap\tDET\r\n\t\r\n", "Cats\t VERB \tNOUN\r\nnap\tDET\tVERB\r\n\t\r\n"),
        ("Cats\t_\nnap\t_\n", "Cats\t_\tNOUN\nnap\t_\tVERB\n"),
        ("Cats\t\nnap\t\n", "Cats\t\tNOUN\nnap\t\tVERB\n"),
        ("Cats\tcat\nnap\tnap\n", "Cats\tcat\tNOUN\nnap\tnap\tVERB\n"),
        ("NOUN\tCats\nVERB\tnap\n", "NOUN\tCats\tNOUN\nVERB\tnap\tVERB\n"),
        ("-DOCSTART- O\n\nCats DET\nnap DET\n", "-DOCSTART- O\n\nCats DET NOUN\nnap DET VERB\n"),
        ("# id = 1\n1\tCats\t-\n2\tnap\t-\n", "# id = 1\n1\tCats\t-\tNOUN\n2\tnap\t-\tVERB\n"),
        ("word\ttag\nCats\tDET\nnap\tDET\n", "word\ttag\tpredicted\nCats\tDET\tNOUN\nnap\tDET\tVERB\n"),
        ("7\tCats\n7\tnap\n9\tThe\n", "7\tCats\tNOUN\n7\tnap\tVERB\n9\tThe\tDET\n"),
        ("Satz,Wort\n1,Cats\n1,nap\n", "Satz,Wort,predicted\n1,Cats,NOUN\n1,nap,VERB\n"),
        ("id\ttext\n1\tThe café shut\n", "id\ttext\tpredicted\n1\tThe café shut\tDET NOUN VERB\n"),
        ('{"tokens":["Cats"],"x":1e400 }\n', '{"tokens":["Cats"],"x":1e400, "predicted": ["NOUN"] }\n'),
        ('{"text": "Cats nap"}', '{"text": "Cats nap", "predicted": ["NOUN", "VERB"]}'),
        (
            "id,tokens\n1,['Cats' 'nap']\n",
            """id,tokens,predicted\n1,['Cats' 'nap'],"[""NOUN"", ""VERB""]"\n""",
        ),
        (
            'sentence;word\r\n1;"Cats"\r\n1;nap\r\n',
            'sentence;word;predicted\r\n1;"Cats";NOUN\r\n1;nap;VERB\r\n',
        ),
    ],
)
def test_the_answer_is_the_input_with_labels(model, given, answer):
    assert run("predict", model, stdin=given).text == answer
    assert run("predict", model, write("in", gzip.compress(given.encode()))).text == answer


@pytest.mark.parametrize(
    ("given", "answer"),
    [
        ("-DOCSTART- -X-\n\nCats x\nnap y\n", "-DOCSTART- -X-\n\nCats x NOUN\nnap y VERB\n"),
        ("Cats B-PER\nnap O\n", "Cats B-PER NOUN\nnap O VERB\n"),
        (
            "sent_id,word,tag\n#1,Cats,DET\n#1,nap,DET\n",
            "sent_id,word,tag,predicted\n#1,Cats,DET,NOUN\n#1,nap,DET,VERB\n",
        ),
    ],
)
def test_columns_that_resemble_text_or_comments(model, given, answer):
    assert run("predict", model, stdin=given).text == answer


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ("Cats x\nnap y\nnap z\n\n" * 10, "--format"),
        ("Cats\n" * 12 + "The café shut\n", "--format"),
        ("Cats NNS\nnap VBP\n", "--format"),
        ("-DOCSTART- O\nCats O\nnap B-Long rest\nThe O\n", "line 3: .*with tabs"),
    ],
)
def test_an_unclear_input_names_the_option(model, given, remedy):
    assert re.search(remedy, run("predict", model, write("in", given)).error)


def test_words_that_resemble_labels_or_cells_are_kept():
    assert run("train", write("t", "Jo\tB-PER\nnaps\tO\n\n" * 3), "-o", "m").text
    assert run("predict", "m", write("in", "Vitamin O\nType O\n")).text.count("/") == 4
    answer = run("predict", "m", write("in", "1,000\n2,500\n")).text
    assert [line.split("\t")[0] for line in answer.splitlines()] == ["1,000", "2,500"]


def test_only_a_named_column_is_replaced(model):
    assert (
        run("predict", model, "--column", 2, stdin="Cats\t DET \nnap\t_\n").text
        == "Cats\t NOUN \nnap\tVERB\n"
    )
    assert run("predict", model, "--column", 2, stdin="Cats\t\nnap\t\n").text == "Cats\tNOUN\nnap\tVERB\n"
    assert run("predict", model, "--column", 2, "--append", stdin="Cats\tDET\nnap\tDET\n").text == (
        "Cats\tDET\tNOUN\nnap\tDET\tVERB\n"
    )
    assert "no room for --append" in run("predict", model, "--append", stdin=CONLLU).error


def test_decomposed_accents_get_the_same_tags_and_are_kept(model):
    given, answer = (unicodedata.normalize("NFD", text) for text in ("café shut\n", "café/NOUN shut/VERB\n"))
    assert run("predict", model, stdin=given).text == answer


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_the_answer_has_the_input_encoding(model, encoding):
    given = "The café\n".encode(encoding)
    assert "standard input, line 1" in run("predict", model, stdin=given).error
    answer = run("predict", model, "--encoding", encoding, stdin=given).data
    assert answer == "The/DET café/NOUN\n".encode(encoding)


@pytest.mark.parametrize(("column", "indices"), [("upos", [3]), ("xpos", [4]), ("upos+feats", [3, 5])])
def test_conllu_changes_only_where_the_model_was_trained(column, indices):
    assert run("train", write("a.conllu", CONLLU * 3), "--column", column, "-o", "m").text
    rows = [line.split("\t") for line in CONLLU.split("\n")]
    blanked = [["_" if i in indices and row[0].isdigit() else x for i, x in enumerate(row)] for row in rows]
    assert run("predict", "m", stdin="\n".join(map("\t".join, blanked))).text == CONLLU


def test_a_model_from_python_finds_its_conllu_column():
    sl.BaselineTagger().fit(*sl.read_tagged(write("a.conllu", CONLLU), column="xpos")).save("m")
    assert run("predict", "m", stdin=CONLLU.replace("NFP", "RB")).text == CONLLU
    blank = "1\tdo" + "\t_" * 8 + "\n"
    assert "--column" in run("predict", "m", stdin=blank).error
    assert run("predict", "m", "--column", "xpos", stdin=blank).text.split("\t")[4] == "VBP"


def test_extra_input_columns():
    chunks = "a DT B-NP\nb NN I-NP\nb VB B-VP\n\n"
    assert run("train", write("c.txt", chunks * 3), "--inputs", "1,2", "-o", "m").text
    assert run("predict", "m", "--column", 3, stdin=chunks.replace("I-NP", "B-VP")).text == chunks
    assert run("predict", "m", stdin="a DT\nb NN\nb VB\n\n").text == chunks
    assert "the model reads 2 input columns" in run("predict", "m", stdin="a\nb\n").error
    assert "the model reads 2 columns" in run("predict", "m", stdin="a b b a b\n").error


def test_labels_are_quoted_in_csv_and_refused_where_they_cannot_stand():
    sl.BaselineTagger().fit([["a", "b"]], [[",", 'x "y"']]).save("m")
    answer = run("predict", "m", stdin="sentence,word\n1,a\n1,b\n").data
    assert sl.read_tagged(write("out.csv", answer))[1] == [[",", 'x "y"']]
    assert "--json" in run("predict", "m", stdin="a b\n").error


@pytest.mark.parametrize("kind", ["crf", "hmm"])
def test_confidences_and_nbest_are_the_library_s(kind):
    assert run("train", demo.SENTENCES_TRAIN, "--model", kind, "-o", "m").text
    tagger, tokens = sl.load("m"), ["They", "zork", "light"]
    answer = json.loads(run("predict", "m", "--confidence", "--nbest", 3, stdin=" ".join(tokens)).text)
    [marginals] = tagger.predict_marginals([tokens])
    assert (answer["tokens"], answer["labels"]) == (tokens, tagger.predict_one(tokens))
    confidences = [
        row[tagger.labels_.index(tag)] for row, tag in zip(marginals, answer["labels"], strict=True)
    ]
    assert answer["confidences"] == pytest.approx(confidences, abs=1e-6)
    assert [(best["labels"], best["score"]) for best in answer["nbest"]] == tagger.predict_nbest(tokens, 3)


def test_an_impossible_sentence_is_named_by_line():
    assert run("train", write("t", COLUMNS), "--model=hmm", "--textbook", "--k-emission=0", "-o", "m").text
    assert (
        "line 3: no tagging is possible at 'zork'" in run("predict", "m", stdin="Cats nap\n\nThe zork").error
    )


def test_mistakes(model):
    assert "no confidences" in run("predict", model, "--confidence").error
    assert "nbest must be at least 1" in run("predict", model, "--nbest", 0).error
    assert "absent: No such file" in run("predict", model, "absent").error
    assert "not a pyseqlab" in run("predict", "train.txt", model).error
    assert "required: MODEL" in run("predict").error


def test_output_files(model):
    assert run("predict", model, "-o", "out.gz", stdin="Cats nap\n").text == ""
    assert gzip.decompress(Path("out.gz").read_bytes()) == b"Cats/NOUN nap/VERB\n"
    old = write("old", "precious")
    assert run("predict", model, "-o", old, stdin=b"Cats \xff\n").error
    assert old.read_text() == "precious"


def test_an_input_is_never_overwritten(model):
    text = write("text", "Cats nap\n")
    os.link(text, "other-name")
    for output in (text, "other-name", model):
        assert "also an input" in run("predict", model, text, "-o", output).error
    with text.open("ab") as end, start("predict", model, text, stdout=end) as process:
        assert b"also an input" in process.communicate()[1]
    assert text.read_text() == "Cats nap\n"


def test_an_ascii_locale(model):
    environment = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with start("predict", model, write("mūsų.txt", "The café\n"), environment=environment) as process:
        assert process.communicate() == ("The/DET café/NOUN\n".encode(), b"")
    with start("inspect", model, "--top", 99, environment=environment) as process:
        assert "word=café".encode() in process.communicate()[0]


@pytest.mark.parametrize(
    "exchange", [(b"Cats nap\n", b"Cats/NOUN nap/VERB\n"), (b"Cats\nnap\n\n", b"Cats\tNOUN\nnap\tVERB\n\n")]
)
def test_a_pipe_is_answered_sentence_by_sentence(model, exchange):
    process = start("predict", model)
    converse(process, process.stdin.fileno(), [exchange] * 2)


@posix_only
def test_a_terminal_is_answered_line_by_line(model):
    keyboard, terminal = os.openpty()
    converse(start("predict", model, stdin=terminal), keyboard, [(b"Cats\n", b"Cats/NOUN\n")] * 2)
    os.close(keyboard)
    os.close(terminal)


def test_a_closed_pipe_ends_it_quietly(model):
    with start("predict", model, write("long", "Cats nap\n" * 200_000)) as process:
        assert process.stdout.readline() == b"Cats/NOUN nap/VERB\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("separator", [" ", "\n"])
def test_one_sentence_of_a_million_tokens(model, separator):
    answer = run("predict", model, stdin=f"Cats{separator}nap{separator}" * 500_000).text
    assert answer.count("NOUN") == answer.count("VERB") == 500_000


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_real_treebank_keeps_every_other_byte(jobs):
    path = data_path(EWT.format("dev"))
    assert run("train", path, "--column", "xpos", "--passes", 1, "-o", "m").text
    answer = run("predict", "m", path, "--jobs", jobs).data
    sentences, tags = sl.read_tagged(write("out.conllu", answer), column="xpos")
    assert tags == sl.load("m").predict(sentences)

    def without_xpos(text):
        return [cells[:4] + cells[5:] for cells in (line.split(b"\t") for line in text.split(b"\n"))]

    assert without_xpos(answer) == without_xpos(gzip.decompress(path.read_bytes()))


@pytest.mark.parametrize(
    "given",
    [
        "Call the FBI\nI love NY\n",
        "Who am I\nSo do I\n",
        "Hello world\n\nGood morning\nThank you\n",
        "The dog barks .\nA cat naps .\n\n" * 10,
    ],
)
def test_sentences_of_equal_length_are_text(given):
    sl.BaselineTagger().fit([["a", "."]], [["DT", "."]]).save("m")
    answer = run("predict", "m", write("in", given)).data
    assert sl.read_tagged(write("out", answer))[0] == [line.split() for line in given.splitlines() if line]


def test_a_word_that_is_also_a_label_is_not_overwritten():
    sl.BaselineTagger().fit([["at", "sea"]], [["in", "nn"]]).save("m")
    assert run("predict", "m", write("in", "Log in\nSign in\n")).text.count(" in/") == 2


def test_an_added_column_has_a_name_of_its_own_and_is_read_back(model):
    answer = run("predict", model, write("in.csv", "word\nCats\nnap\n")).text
    assert answer == "word,predicted\nCats,NOUN\nnap,VERB\n"
    assert sl.read_tagged(write("out.csv", answer)) == ([["Cats", "nap"]], [["NOUN", "VERB"]])
    assert run("predict", model, "--append", "out.csv").text.startswith("word,predicted,predicted_2\n")


def test_an_empty_tag_column_is_filled_when_it_is_named(model):
    answer = run("predict", model, "--column", "tag", stdin="sentence,word,tag\n1,Cats,\n1,nap,\n").text
    assert answer == "sentence,word,tag\n1,Cats,NOUN\n1,nap,VERB\n"


def test_the_training_file_may_have_its_sentences_beside_the_words():
    table = write("a.csv", "text,item,tag\nThe café shut,The,DET\nThe café shut,café,NOUN\n")
    assert run("train", table, "--inputs", "item", "-o", "m").text
    assert run("predict", "m", table, "--column", "tag").data == table.read_bytes()
    assert run("evaluate", "m", table).text
