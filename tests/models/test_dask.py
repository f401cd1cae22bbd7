"""The Dask example, on a real cluster of two processes on loopback."""

import json
import runpy
from pathlib import Path

import pytest
from dask.distributed import Client, LocalCluster

import pyseqlab as sl
from pyseqlab import demo
from tests.commands import write

EXAMPLE = Path(__file__).parents[2] / "docs/examples/tag_with_dask.py"


def test_a_cluster_tags_as_one_process_does(tmp_path):
    tag_files = runpy.run_path(str(EXAMPLE))["tag_files"]
    tagger = sl.PerceptronTagger().fit(*sl.read_tagged(demo.SENTENCES_TRAIN))
    tagger.save(tmp_path / "demo.model")
    sentences = [*sl.read_tagged(demo.SENTENCES_DEV)[0], [], ["Café", "名", "10\xa0000"]]
    for part, first in enumerate(range(0, len(sentences), 4)):
        lines = (" ".join(tokens) + "\n" for tokens in sentences[first : first + 4])
        write(tmp_path / f"corpus/{part:02}.txt", "".join(lines))
    arguments = tmp_path / "demo.model", f"{tmp_path}/corpus/*.txt", tmp_path / "tagged"

    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=2, **loopback) as cluster, Client(cluster) as client:
        tag_files(client, *arguments)
        with pytest.raises(FileExistsError):
            tag_files(client, *arguments)

    parts = sorted(tmp_path.glob("tagged/*"))
    rows = [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]
    assert [row["tokens"] for row in rows] == sentences
    assert [row["tags"] for row in rows] == tagger.predict(sentences)
