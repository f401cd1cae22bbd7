import json
import random
import re

import pytest

import pyseqlab as sl
from pyseqlab import demo
from pyseqlab.formats import text_input
from tests.commands import converse, in_empty_folder, run, start, write  # noqa: F401


def conllu(text, *rows):
    cells = [(row + " _").split(" ")[:4] for row in rows]
    lines = [
        f"{n}\t{form.replace('~', ' ')}\t_\t{tag}" + "\t_" * 5 + f"\t{misc}\n" for n, form, tag, misc in cells
    ]
    return f"# text = {text}\n{''.join(lines)}\n"


TEXTS = ["Er geht zum Zug.", "Sie hat 10 000 Tage."]
TREEBANK = conllu(
    TEXTS[0],
    "1 Er PRON",
    "2 geht VERB",
    "3-4 zum _",
    "3 zu ADP",
    "4 dem DET",
    "5 Zug NOUN SpaceAfter=No",
    "6 . PUNCT",
) + conllu(TEXTS[1], "1 Sie PRON", "2 hat VERB", "3 10~000 NUM", "4 Tage NOUN SpaceAfter=No", "5 . PUNCT")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    assert (
        "how to split raw text" in run("train", write(folder / "de", TREEBANK * 9), "-o", folder / "m").text
    )
    return folder / "m"


def test_read_texts():
    without_comments = re.sub("# text.*\n", "", TREEBANK)
    for content in (
        TREEBANK,
        without_comments,
        "\ufeff" + TREEBANK.replace("\n", "\r\n"),
        TREEBANK.replace("= ", "= x"),
    ):
        assert sl.read_texts([write("a.conllu", content)] * 2) == TEXTS * 2
    assert sl.read_texts(write("a", "# text_en = no\n# text = Jo's\n1\tJo\tB-PER\n2\t's\tO\n")) == ["Jo's"]
    with pytest.raises(ValueError, match="line 1: the raw text is missing"):
        sl.read_texts(write("a", "Jo\tB-PER\n's\tO\n"))


def test_no_segmenter_is_learned_without_raw_text():
    spaced = write("spaced", conllu("Sie geht .", "1 Sie PRON", "2 geht VERB", "3 . PUNCT"))
    for arguments in [spaced], [write("de", TREEBANK), "--no-segmenter"], ["de", "--inputs", "form,lemma"]:
        assert "raw text" not in run("train", *arguments, "-o", "m").text


def test_lines_are_split_as_the_treebank_splits_them(model):
    answer = "\ufeffEr/PRON  geht/VERB zum/ADP+DET Zug/NOUN ./PUNCT\r\n\r\n"
    answer += "Sie/PRON hat/VERB 10/NUM 000/NUM Tage/NOUN ./PUNCT"
    assert run("predict", model, stdin="\ufeffEr  geht zum Zug.\r\n\r\nSie hat 10 000 Tage.").text == answer
    assert run("predict", model, "--format", "text", stdin="Er geht.\n").text.count("/") == 2


def test_a_script_without_spaces_is_no_list_of_words():
    sl.BaselineTagger().fit([["我", "住", "北京", "。"]], [["PRON", "VERB", "PROPN", "PUNCT"]]).save("m")
    question, answer = "我住北京。\n", "我/PRON 住/VERB 北京/PROPN 。/PUNCT\n"
    assert run("predict", "m", write("in", question * 3)).text == answer * 3
    assert run("predict", "m", write("in", "我\n北京\n")).text == "我\tPRON\n北京\tPROPN\n"
    process = start("predict", "m")
    converse(process, process.stdin.fileno(), [(question.encode(), answer.encode())] * 2)


def rebuilt(output):
    """The text that some CoNLL-U spells."""
    escapes = {"s": " ", "t": "\t", "r": "\r", "n": "\n", "p": "|", "\\": "\\"}
    text, covered = "", 0
    for cells in (line.split("\t") for line in output.split("\n") if line[:1] != "#"):
        if len(cells) == 1:
            covered = 0
        elif int(cells[0].split("-")[0]) > covered:
            covered = int(cells[0].split("-")[-1])
            notes = dict(note.split("=", 1) for note in cells[9].split("|") if note != "_")
            for key, value in notes.items():
                notes[key] = re.sub(
                    r"\\(u....|.)", lambda m: escapes.get(m[1]) or chr(int(m[1][1:], 16)), value
                )
            text += notes.get("SpacesBefore", "") + notes.get("SpacesInToken", cells[1])
            text += notes.get("SpacesAfter", "" if "SpaceAfter" in notes else " ")
    return text


@pytest.mark.parametrize("options", [["--format", "raw"], ["--wrapped"]])
def test_every_answer_keeps_the_text_wherever_its_blocks_end(model, options, monkeypatch):
    pieces = [
        *["Er", "geht", "zum", "Zug", ".", "10", "000", "😀", "|", "\\", "#", "_", "\ufeff"],
        *"    \t\xa0\u2028",
        "\n",
        "\r\n",
        "\n\n",
    ]
    for seed in range(40):
        text = "".join(random.Random(seed).choices(pieces, k=40)) + "\nZug"
        answers = []
        for size in 2**18, 7:
            monkeypatch.setattr(text_input, "BLOCK_BYTES", size)
            tagged, table, as_json = (
                run("predict", model, write("in", text), *options, *more).text
                for more in ([], ["--conllu"], ["--json"])
            )
            assert re.sub(r"/[A-Z+]+| ", "", tagged) == text.replace(" ", "")
            assert rebuilt(table) == text
            answers.append((tagged, as_json))
            for line in map(json.loads, as_json.split("\n")[:-1]):
                assert text.split("\n", line["line"] - 1)[-1].startswith(line["text"])
                for token, (first, end) in zip(line["tokens"], line["offsets"], strict=True):
                    assert token in (line["text"][first:end].replace("\ufeff", " "), "zu", "dem")
        assert answers[0] == answers[1]


def test_conllu(model):
    first, second = TREEBANK.split("\n\n")[:2]
    expected = f"# sent_id = 1\n{first[:-1]}SpacesAfter=\\n\n\n# sent_id = 2\n{second[:-1]}SpaceAfter=No\n\n"
    assert run("predict", model, "--conllu", stdin="\n".join(TEXTS)).text == expected
    wrapped = run("predict", model, "--conllu", "--wrapped", stdin="Er geht\nzum Zug.").text
    assert re.findall("# text = (.*)", wrapped) == TEXTS[:1]
    answer = run("predict", model, "--conllu", stdin="Er\tx\ngeht\ty\n").text
    assert sl.read_tagged(write("out", answer)) == ([["Er", "geht"]], [["PRON", "VERB"]])


def test_entities_have_offsets():
    assert run("train", write("t", "Jo B-PER\nLee I-PER\nnaps O\n. O\n\n" * 3), "-o", "m").text
    answer = json.loads(run("predict", "m", "--json", stdin="\r\nJo  Lee naps. Jo Lee naps.").text)
    assert answer["sentence_lengths"] == [4, 4]
    assert answer["entities"] == [
        {"start": 0, "end": 7, "label": "PER", "text": "Jo  Lee", "file_start": 2, "file_end": 9},
        {"start": 14, "end": 20, "label": "PER", "text": "Jo Lee", "file_start": 16, "file_end": 22},
    ]


def test_the_text_of_a_json_record_is_raw(model):
    given = "".join(json.dumps({"id": 1, "text": text}) + "\n" for text in ["\n".join(TEXTS), ""])
    first, second = map(json.loads, run("predict", model, "--json", stdin=given).text.splitlines())
    assert (first["tokens"][:6], first["offsets"][6]) == (["Er", "geht", "zu", "dem", "Zug", "."], [17, 20])
    assert (second["line"], second["tokens"]) == (2, [])


def test_the_best_taggings_of_a_line_with_two_sentences():
    assert run("train", demo.SENTENCES_TRAIN, "--model", "hmm", "-o", "m").text
    answer = json.loads(run("predict", "m", "--nbest", 5, stdin="They light it. We run.").text)
    first, second = (
        sl.load("m").predict_nbest(words.split(), 5) for words in ("They light it .", "We run .")
    )
    best = sorted(((x + y, a + b) for a, x in first for b, y in second), key=lambda pair: -pair[0])[:5]
    assert [(one["score"], one["labels"]) for one in answer["nbest"]] == best


def test_tokenised_text_has_entities_too():
    assert run("train", write("t", "Jo B-PER\nLee I-PER\nnaps O\n. O\n\n" * 3), "-o", "m").text
    given = "\nJo  Lee naps . Jo Lee naps\n"
    answer = json.loads(run("predict", "m", "--format", "text", "--json", stdin=given).text)
    assert (answer["tokens"], answer["labels"]) == (given.split(), sl.load("m").predict_one(given.split()))
    assert [(one["text"], one["file_start"]) for one in answer["entities"]] == [
        ("Jo  Lee", 1),
        ("Jo Lee", 16),
    ]
