"""The command that reruns the teaching experiments."""

import re
from pathlib import Path

import pytest

from benchmarks import experiments
from benchmarks.corpora import data_path
from pyseqlab import demo
from tests.commands import in_empty_folder  # noqa: F401


@pytest.mark.filterwarnings("ignore:gold labels that are not in")
def test_every_experiment_runs(capsys):
    data_path("twpos")
    slash = demo.SENTENCES_TRAIN, demo.SENTENCES_DEV
    documents = demo.DOCUMENTS_TRAIN, demo.DOCUMENTS_DEV
    experiments.main(list(map(str, ["--slash", *slash, "--imdb", *documents, "--pictures", "pictures"])))
    printed = capsys.readouterr().out
    assert re.search(r"^ +1 +2,556/4,823 .* 2,986/4,823 ", printed, re.MULTILINE)
    assert re.search(r"^ +10 +3,232/4,823 .* 3,341/4,823 ", printed, re.MULTILINE)
    assert printed.count("## ") == 6
    assert len(list(Path("pictures").glob("*.png"))) == 5


def test_missing_corpora_name_the_download_command():
    with pytest.raises(SystemExit, match=r"oct27\.train is missing: run `python -m benchmarks\.download`"):
        experiments.main(["--data", "nowhere"])
