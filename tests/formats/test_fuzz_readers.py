"""Damaged files give a result or a ValueError, and nothing else. PYSEQLAB_FUZZ sets the number of files."""

import gzip
import io
import os
import random

import pytest

from pyseqlab.formats.documents import read_collection
from pyseqlab.formats.guess import guess_layout
from pyseqlab.formats.guess_documents import DOCUMENT_FORMATS, guess_document_layout
from pyseqlab.formats.layout import FORMATS, Expected, Layout, Options
from pyseqlab.formats.records import read_records
from pyseqlab.formats.source import Source
from pyseqlab.formats.tagged import read_blocks, read_corpus, write_labels
from tests.formats import test_read_documents as documents
from tests.formats import test_read_tagged as tagged

ROUNDS = int(os.environ.get("PYSEQLAB_FUZZ", "1500"))

SAMPLES = [
    tagged.COLUMNS,
    "word pos tag\n" + tagged.COLUMNS.replace("\t", " x "),
    tagged.SLASHED,
    tagged.CSV,
    tagged.CONLLU,
    documents.TSV,
    documents.CSV,
    documents.JSONL,
    "",
]
PIECES = [
    *'\t\t\n\n\r ,;|"/#=_-.{}[]:019\0\ufeff\xa0²名',
    "\n\n",
    "word",
    "tag",
    "label",
    "text",
    "-DOCSTART-",
]
EXPECTED = [
    Expected(frozenset(["NOUN", "VERB", "DET", "pos", "neg"])),
    Expected(frozenset(["NOUN"]), 2, Layout("columns", width=3, input_columns=[0, 1], label_columns=[2])),
    Expected(
        frozenset("X"), 1, Layout("csv", width=2, names=["text", "tag"], input_columns=[0], label_columns=[1])
    ),
]


def damaged(rng):
    data = bytearray(rng.choice(SAMPLES).encode())
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        at = rng.randrange(len(data) + 1)
        piece = rng.choice([rng.choice(PIECES).encode(), b"", data[rng.randrange(at + 1) : at]])
        data[at : at + rng.choice([0, 0, 1, 3, 40])] = rng.randbytes(2) if rng.random() < 0.02 else piece
    if rng.random() < 0.05:
        data = bytearray(gzip.compress(data, mtime=0))
        data[rng.randrange(len(data))] ^= rng.choice([0, 1, 128])
    return bytes(data)


def random_options(rng, formats):
    choices = formats, [1, 2, 3, "tag", "upos+feats"], [[1], [2], [1, 2], ["word"]], [True, False]
    return Options(*(rng.choice(values) if rng.random() < 0.15 else None for values in choices))


def source_of(data, rng):
    return Source(io.BufferedReader(io.BytesIO(data)), rng.choice(["f", "f", "f.csv", "f.conllu"]), "utf-8")


def train_on_sentences(data, rng, path):
    expected = rng.choice([Expected(), Expected(), *EXPECTED])
    corpus = read_corpus(source_of(data, rng), random_options(rng, FORMATS), expected)
    assert list(map(len, corpus.sentences)) == list(map(len, corpus.tags))
    assert len(corpus.lines) == sum(map(len, corpus.tags))
    assert all(row and all(row) for row in corpus.tags)


def tag_sentences(data, rng, path):
    source = source_of(data, rng)
    layout = guess_layout(source, random_options(rng, FORMATS), rng.choice(EXPECTED), labelled=False)
    blocks = list(read_blocks(source, layout, labelled=False))
    assert b"".join(block.text for block in blocks) == (
        gzip.decompress(data) if data[:1] == b"\x1f" else data
    )
    tags = [[["Q|Z"] * len(tokens) for tokens in block.sentences] for block in blocks]
    output = b"".join(write_labels(source, layout, ["Q|Z"], zip(blocks, tags, strict=True)))
    assert output.decode().count("Z") >= sum(len(block.lines) for block in blocks)


def train_on_documents(data, rng, path):
    path.write_bytes(data)
    texts, labels, _ = read_collection(path, "utf-8", random_options(rng, DOCUMENT_FORMATS), Expected())
    assert len(texts) == len(labels)
    assert all(labels)


def classify_documents(data, rng, path):
    source = source_of(data, rng)
    options = random_options(rng, DOCUMENT_FORMATS)
    layout = guess_document_layout(source, options, rng.choice(EXPECTED), labelled=False)
    for record in read_records(source, layout, labelled=False):
        assert record.text is None or "QZ" in record.write("QZ")


@pytest.mark.parametrize("job", [train_on_sentences, tag_sentences, train_on_documents, classify_documents])
def test_damaged_files(job, tmp_path):
    refusals = []
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        try:
            job(damaged(rng), rng, tmp_path / "f")
        except ValueError as error:
            refusals.append((seed, str(error)))
    # Our own messages begin with the file's name. Any other ValueError is an accident.
    assert [
        refusal for refusal in refusals if not refusal[1].startswith(("f:", "f,", "f.", str(tmp_path)))
    ] == []
    assert 0 < len(refusals) < 0.9 * ROUNDS
