"""Tag many files on a Dask cluster: python tag_with_dask.py SCHEDULER MODEL 'corpus/*.txt' tagged

Each input line is a sentence with spaces between its tokens. Each input file gives one file of JSON lines.
"""

import json
import re
import sys
from pathlib import Path

import dask.bag
from dask.distributed import Client

import pyseqlab as sl


def tag_partition(lines, tagger):
    sentences = [re.findall(r"[^ \t\r\n]+", line) for line in lines]  # A no-break space is text.
    tagged = zip(sentences, tagger.predict(sentences), strict=True)
    return [json.dumps({"tokens": tokens, "tags": tags}, ensure_ascii=False) for tokens, tags in tagged]


def tag_files(client, model, pattern, folder):
    """Write 0.jsonl, 1.jsonl and so on, in the order of the inputs' names, to a folder that must be new."""
    Path(folder).mkdir()
    tagger = client.scatter(sl.load(model), broadcast=True, hash=False)  # Once to each worker.
    lines = dask.bag.read_text(pattern, encoding="utf-8-sig")
    tagged = lines.map_partitions(tag_partition, dask.delayed(tagger))
    return tagged.to_textfiles(f"{folder}/*.jsonl", last_endline=True, scheduler=client)


if __name__ == "__main__":
    scheduler, *arguments = sys.argv[1:]
    with Client(scheduler) as client:
        tag_files(client, *arguments)
