import gzip
import io
import json
import pickle
import random
import unicodedata

import pytest

import pyseqlab as sl
from benchmarks.corpora import data_path
from pyseqlab.reports import cross_validate, evaluate
from tests.commands import in_empty_folder, run, write  # noqa: F401

# The verbs and the plurals have one ending, so only the tag tells their edits apart.
FORMS = [
    ("ta", "DET|_", "ta"),
    ("{}ek", "NOUN|Number=Plur", "{}a"),
    ("{}ek", "VERB|Mood=Ind|Style=Old", "{}ti"),
]


def language(n, seed, step=1):
    rng, rows = random.Random(seed), []
    for _ in range(n):
        stems = ["".join(rng.choices("bdlmnouží", k=5)) for _ in range(4)]
        row = [
            (word.format(x)[::step], tag, lemma.format(x)[::step])
            for x, (word, tag, lemma) in zip(stems, FORMS, strict=False)
        ]
        row[0] = row[0][0].title(), *row[0][1:]
        rows.append([*row, (stems[3].title(), "PROPN|_", stems[3].title()), (".", "PUNCT|_", ".")])
    return [[[token[k] for token in row] for row in rows] for k in range(3)]


def conllu(words, tags, lemmas, *, blank=False):
    lines = []
    for number, row in enumerate(zip(words, tags, lemmas, strict=True), 1):
        lines += [f"# sent_id = {number}", f"# text = {' '.join(row[0])}"]
        for i, (word, tag, lemma) in enumerate(zip(*row, strict=True), 1):
            lemma, upos, feats = ["_"] * 3 if blank else [lemma, *tag.split("|", 1)]
            lines.append(f"{i}\t{word}\t{lemma}\t{upos}\t_\t{feats}\t{i - 1}\tdep\t_\t_")
        lines.append("")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("step", [1, -1], ids=["endings", "beginnings"])
@pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger, lambda: sl.HMMTagger(extension=True)])
def test_a_new_word_gets_the_edit_of_its_tag(kind, step):
    words, tags, lemmas = language(60, 0, step)
    tagger = kind().fit(words, tags, lemmas=lemmas)
    words, _, lemmas = language(10, 1, step)
    tagger.save("m")
    for twin in tagger, sl.load("m"), pickle.loads(pickle.dumps(tagger)):
        assert twin.predict_lemmas(words) == lemmas
    assert tagger.predict_lemmas([[unicodedata.normalize("NFD", x) for x in words[0]], []]) == [lemmas[0], []]


def test_a_known_word_gets_its_commonest_lemma_and_an_unknown_lemma_is_not_learned():
    lemmas = [["be", "_"], ["be", "_"], ["is", "_"], ["_", None], ["_", None], ["_", None]]
    tagger = sl.PerceptronTagger().fit([["was", "Oslo"]] * 6, [["V", None]] * 6, lemmas=lemmas)
    assert tagger.predict_lemmas([["was", "Oslo", ""]]) == [["be", "Oslo", ""]]
    assert tagger.partial_fit([["x"]], [["N"]]).predict_lemmas([["was"]], tags=[["V"]]) == [["be"]]
    assert sl.PerceptronTagger().fit([["was"]], None, lemmas=[["be"]]).predict_lemmas([["was"]]) == [["be"]]


@pytest.mark.parametrize(
    ("lemmas", "message"),
    [([["_"]], "no lemma is known"), ([[]], "1 tokens but 0 lemmas"), ([[3]], "must be a str")],
)
def test_faulty_lemmas(lemmas, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sl.PerceptronTagger().fit([["a"]], [["X"]], lemmas=lemmas)
    with pytest.raises(ValueError, match="has no lemmas"):
        sl.PerceptronTagger().fit([["a"]], [["X"]]).predict_lemmas([["a"]])


def test_the_command_fills_every_column():
    train, test = language(60, 0), language(5, 1)
    train[0][0][-1] = train[2][0][-1] = "|"
    options = "--column", "upos+feats+lemma", "--dev", write("dev", conllu(*test)), "--folds", 2, "-o", "m"
    assert run("train", write("train", conllu(*train)), *options).text.count("\nlemma ") == 2
    blank = write("blank.conllu", conllu(*test, blank=True))
    sl.PerceptronTagger().fit(*train[:2], lemmas=train[2]).save("python")
    for model in "m", "python":
        assert run("predict", model, blank).text == conllu(*test)
        text = " ".join(test[0][0])
        rows = [
            line.split("\t") for line in run("predict", model, "--conllu", stdin=text).text.split("\n")[2:7]
        ]
        assert [[row[2] for row in rows], [f"{row[3]}|{row[5]}" for row in rows]] == [test[2][0], test[1][0]]
        answer = json.loads(run("predict", model, "--json", stdin=text).text)
        assert (answer["lemmas"], answer["feats"][1]) == (test[2][0], "Number=Plur")
        scores = json.loads(run("evaluate", model, "dev", "--json").text)["columns"]
        assert {name: score["correct"] for name, score in scores.items()} == {
            "lemma": 25,
            "upos": 25,
            "feats": 25,
        }


def test_lemmas_alone():
    train, test = language(60, 0), language(5, 1)
    assert run("train", write("train", conllu(*train)), "--column", "lemma", "-o", "m").text
    no_tags = conllu(test[0], [["_|_"] * 5] * 5, test[2])
    assert run("predict", "m", write("blank.conllu", conllu(*test, blank=True))).text == no_tags
    assert json.loads(run("evaluate", "m", write("gold.conllu", no_tags), "--json").text)["accuracy"] == 1
    table = write("a.csv", "word,lemma\n" + "".join(f"{x}s,{x}\n,\n" for x in ("cat", "dog", "hen")))
    assert run("train", table, "--column", "lemma", "-o", "m").text
    assert run("predict", "m", stdin="owls cats\n").text == "owls/owl cats/cat\n"


def scores_of_the_ud_script(gold, predicted):
    script = pytest.importorskip("udtools.udeval")
    kind = dict.fromkeys(
        [
            "no_gapping",
            "no_shared_parents_in_coordination",
            "no_shared_dependents_in_coordination",
            "no_control",
            "no_external_arguments_of_relative_clauses",
            "no_case_info",
            "no_empty_nodes",
            "multiple_roots_okay",
        ],
        0,
    )
    scores = script.evaluate(*(script.load_conllu(io.StringIO(text), "", kind) for text in (gold, predicted)))
    return {
        name: scores[key].f1
        for name, key in [("lemma", "Lemmas"), ("upos", "UPOS"), ("xpos", "XPOS"), ("feats", "UFeats")]
    }


def test_each_column_is_scored_as_by_the_ud_script():
    dev, test = (data_path(f"ud-en-ewt/en_ewt-ud-{split}.conllu.gz") for split in ("dev", "test"))
    options = "--column", "upos+xpos+feats+lemma", "--passes", 1, "--no-segmenter", "-o", "m"
    assert run("train", dev, *options).text

    expected = scores_of_the_ud_script(
        gzip.decompress(test.read_bytes()).decode(), run("predict", "m", test).text
    )
    scores = json.loads(run("evaluate", "m", test, "--json").text)["columns"]
    assert {name: score["accuracy"] for name, score in scores.items()} == pytest.approx(expected)
    assert max(expected.values()) < 0.99


def test_a_feature_that_is_not_universal_does_not_count():
    words, tags, lemmas = language(60, 0)
    tagger = sl.PerceptronTagger().fit(words, tags, lemmas=lemmas)
    gold = [[tag.replace("|Style=Old", "").replace("Plur", "Sing") for tag in row] for row in tags]
    columns = evaluate(tagger, words, gold, lemmas=[["_", "x", *row[2:]] for row in lemmas]).columns
    assert {name: counted.correct for name, counted in columns.items()} == {
        "lemma": 240,
        "upos": 300,
        "feats": 240,
    }


def with_xpos(text):
    """Some treebanks have an XPOS that holds `|`, as the features do."""
    return text.replace("\tNOUN\t_\t", "\tNOUN\tN|utr|pl\t").replace("\tVERB\t_\t", "\tVERB\tV|act\t")


@pytest.mark.parametrize("column", ["upos+xpos+feats+lemma", "feats+xpos+upos+lemma", "4+5+6+3"])
def test_every_column_comes_back_though_two_hold_the_joiner(column):
    write("train.conllu", with_xpos(conllu(*language(60, 0))))
    write("blank.conllu", conllu(*language(5, 1), blank=True))
    run("train", "train.conllu", "--column", column, "-o", "m")
    assert run("predict", "m", "blank.conllu").text == with_xpos(conllu(*language(5, 1)))


def test_python_trains_the_same_columns_as_the_command():
    write("train.conllu", with_xpos(conllu(*language(60, 0))))
    write("blank.conllu", conllu(*language(5, 1), blank=True))
    run("train", "train.conllu", "--column", "lemma", "-o", "m")
    words, tags = sl.read_tagged("train.conllu", column="upos+xpos+feats")
    sl.load("m").fit(words, tags, lemmas=sl.read_tagged("train.conllu", column="lemma")[1]).save("m")
    assert run("predict", "m", "blank.conllu").text == with_xpos(conllu(*language(5, 1)))
    with pytest.raises(ValueError, match="read it apart"):
        sl.read_tagged("train.conllu", column="upos+lemma")


def test_only_the_columns_that_were_read_are_scored():
    words, tags, lemmas = language(60, 0)
    write("train.conllu", conllu(words, tags, lemmas))
    write("bare.conllu", conllu(words, tags, [["_"] * len(row) for row in words]))
    run("train", "train.conllu", "bare.conllu", "--column", "upos+feats+lemma", "-o", "m")
    scores = json.loads(run("evaluate", "m", "train.conllu", "--column", "lemma", "--json").text)
    assert (scores["accuracy"], list(scores["columns"])) == (1, ["lemma"])
    assert list(json.loads(run("evaluate", "m", "bare.conllu", "--json").text)["columns"]) == [
        "upos",
        "feats",
    ]
    assert "labels are upos+feats" in run("evaluate", "m", "train.conllu", "--column", "upos+lemma").error


def test_the_folds_of_lemmas_alone_score_lemmas():
    words, tags, _ = language(20, 0)
    guesses = [[f"{i}x{k}" for k in range(len(row))] for i, row in enumerate(words)]
    write("train.conllu", conllu(words, tags, guesses))
    write("untagged.conllu", conllu(*language(1, 1), blank=True))
    printed = run("train", "train.conllu", "--column", "lemma", "--folds", "2", "-o", "m").text
    assert "mean 0.00%" in printed
    assert cross_validate(sl.PerceptronTagger(), words, None, lemmas=guesses, folds=2).scores == [0, 0]
    run("train", "train.conllu", "untagged.conllu", "--column", "lemma", "-o", "m")
    assert len(sl.load("m").labels_) == 5


def test_lemmas_that_are_labels_fill_their_column():
    """Models of format 2 learned `--column upos+lemma` so."""
    run(
        "train",
        write(
            "a.conllu", "1\tdogs\t_\tNOUN\tdog\t_\t0\troot\t_\t_\n2\trun\t_\tVERB\trun\t_\t0\troot\t_\t_\n"
        ),
        "--column=upos+xpos",
        "-o",
        "m",
    )
    tagger = sl.load("m")
    tagger.metadata_["layout"]["label_columns"] = [3, 2]
    tagger.save("m")
    assert (
        "\tdogs\tdog\tNOUN\t"
        in run("predict", "m", write("raw.txt", "dogs\n"), "--format=raw", "--conllu").text
    )
