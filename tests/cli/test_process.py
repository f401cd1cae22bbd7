"""The command as a process: its arguments, its standard streams, its signals and its terminal."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest

import pyseqlab as sl
from pyseqlab import demo
from tests.commands import in_empty_folder, run, start, write  # noqa: F401

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX streams and signals")


@pytest.fixture
def model():
    sl.BaselineTagger().fit([["a", "b"]], [["X", "\x1b[2J\x9b"]]).save("m")
    return "m"


def test_wildcards_that_the_shell_left_are_expanded(model):
    for name, word in {"a.txt": "a", "B.txt": "B", "c.csv": "c", "[d].txt": "d"}.items():
        write(f"in/{name}", f"{word}/{word.upper()}\n")
    assert run("predict", model, "in/*.txt", "--format", "raw").text == (
        run("predict", model, "in/B.txt", "in/[d].txt", "in/a.txt", "--format", "raw").text
    )
    assert run("train", "in/?.txt", "--dev", "in/[d]*", "--unknown", "?", "-o", "new").status == 0
    assert sl.load("new").labels_ == ["A", "B"]
    assert json.loads(run("evaluate", "new", "in/*.txt", "--json").text)["accuracy"] == pytest.approx(2 / 3)
    assert "in/*.tsv: no file matches" in run("predict", model, "in/*.tsv").error
    assert "also an input" in run("predict", model, "in/*.txt", "-o", "in/a.txt").error


@posix_only
def test_a_file_whose_name_has_a_wildcard_is_read_alone(model):
    write("a", "b\n")
    assert run("predict", model, write("?", "a a\n")).text == "a/X a/X\n"


def test_the_null_device_is_written_to():
    assert run("train", demo.SENTENCES_TRAIN, "-o", os.devnull).status == 0
    assert os.listdir() == []


def test_the_model_is_saved_even_if_nobody_reads_the_messages():
    reading, writing = os.pipe()
    os.close(reading)
    with start("train", demo.SENTENCES_TRAIN, "-o", "m", stdout=writing, stderr=writing) as process:
        assert process.wait() == 0
    os.close(writing)
    assert "NOUN" in sl.load("m").labels_


@posix_only
def test_closed_streams(model):
    def without(descriptor, *arguments):
        with start(*arguments, preexec_fn=lambda: os.close(descriptor)) as process:
            output, messages = process.communicate()
        assert b"Traceback" not in messages
        return process.returncode, output, messages

    gold = write("gold", "a/X c/Y\n")
    assert json.loads(without(2, "evaluate", model, gold, "--json")[1])["accuracy"] > 0
    assert b"standard input is closed" in without(0, "predict", model)[2]
    assert b"standard output is closed" in without(1, "predict", model, gold)[2]
    assert without(1, "train", gold, "-o", "new")[0] == 0
    assert sl.load("new").labels_ == ["X", "Y"]


@posix_only
def test_sigterm_leaves_no_draft(model):
    with start("predict", model, "-o", "out") as process:
        deadline = time.monotonic() + 60
        while os.listdir() == [model] and time.monotonic() < deadline:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 143
    assert os.listdir() == [model]


@posix_only
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_a_name_for_standard_output_keeps_a_log(model, name):
    with write("log", "old\n").open("ab") as log, start("predict", model, "-o", name, stdout=log) as process:
        process.communicate(b"a a\n")
    assert Path("log").read_text() == "old\na/X a/X\n"


@posix_only
def test_no_escape_code_reaches_a_terminal(model):
    screen, terminal = os.openpty()
    with start("predict", model, write("in", "a b\n"), stdout=terminal, stderr=terminal) as process:
        assert process.wait() == 0
    assert os.read(screen, 100).strip() == rb"a/X b/\x1b[2J\x9b"
    os.close(screen)
    os.close(terminal)
