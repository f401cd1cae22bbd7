"""The public corpora that tests and benchmarks read, found through PYSEQLAB_DATA."""

import functools
import os
from itertools import chain
from pathlib import Path

import pytest

import pyseqlab as sl

# Resolved once, since some tests change the current folder.
FOLDER = Path(os.environ["PYSEQLAB_DATA"]).resolve() if os.environ.get("PYSEQLAB_DATA") else None

EWT = "ud-en-ewt/en_ewt-ud-{}.conllu.gz"
CONLL2000 = "conll2000/{}.txt.gz"

# name: (the path with {} for the split, or a path per split; options for read_tagged)
TAGGED = {
    "ewt-upos": (EWT, {"column": "upos"}),
    "ewt-xpos": (EWT, {"column": "xpos"}),
    "lithuanian": ("ud-lt-alksnis/lt_alksnis-ud-{}.conllu.gz", {"column": "xpos"}),
    "korean": ("ud-ko-gsd/ko_gsd-ud-{}.conllu.gz", {"column": "xpos"}),
    "oct27": ("twpos/oct27.{}", {}),
    "daily547": ({"test": "twpos/daily547.conll"}, {}),
    "uner": ("uner-en-ewt/en_ewt-ud-{}.iob2.gz", {}),
    "gum": ("slash/POS_{}.txt.gz", {}),
    "chunks": (CONLL2000, {"column": 3, "inputs": [1]}),
    "chunks-pos": (CONLL2000, {"column": 3, "inputs": [1, 2]}),
    "wnut17": (
        {
            "train": "wnut17/wnut17train.conll.gz",
            "dev": "wnut17/emerging.dev.conll.gz",
            "test": "wnut17/emerging.test.annotated.gz",
        },
        {},
    ),
}


def n_tokens(sentences):
    return sum(map(len, sentences))


def joined(data, count):
    """(sentences, tags) with every `count` sentences joined into one."""
    return [[[*chain(*rows[i : i + count])] for i in range(0, len(rows), count)] for rows in data]


def data_path(name):
    """The path of a file under PYSEQLAB_DATA. Skips the calling test where it is missing."""
    if FOLDER is None:
        pytest.skip("needs the corpora: run `python -m benchmarks.download` and set PYSEQLAB_DATA")
    path = FOLDER / name
    if not path.exists():
        pytest.skip(f"needs {name} under PYSEQLAB_DATA")
    return path


def read(name, split, locate):
    """(sentences, tags) of one split. `locate` turns a name below the data folder into a path."""
    paths, options = TAGGED[name]
    path = paths.format(split) if isinstance(paths, str) else paths[split]
    return sl.read_tagged(locate(path), **options)


@functools.cache
def tagged(name, split):
    """(sentences, tags) of one split. The lists are shared between callers: do not change them."""
    return read(name, split, data_path)
