"""Damaged files give a result or a ValueError, and nothing else. PYSEQLAB_FUZZ sets the number of files."""

import gzip
import os
import random

import pytest

import pyseqlab as sl
from pyseqlab.formats.corpus import holds_spans, read_corpus
from pyseqlab.formats.layout import Layout, Request
from pyseqlab.formats.registry import FORMATS, find_layout, read_blocks, write_labels
from pyseqlab.formats.text_input import open_text
from pyseqlab.streaming import predict_files
from tests.formats import test_exports as exports
from tests.formats import test_read_documents as documents
from tests.formats import test_read_tagged as tagged

ROUNDS = int(os.environ.get("PYSEQLAB_FUZZ", "1500"))

SAMPLES = [
    tagged.COLUMNS,
    "word pos tag\n" + tagged.COLUMNS.replace("\t", " x "),
    tagged.SLASHED,
    tagged.CSV,
    tagged.CONLLU,
    *tagged.OTHER_FORMATS.values(),
    documents.FASTTEXT,
    documents.TSV,
    documents.CSV,
    documents.JSONL,
    "",
]
INSERTS = [
    *'\t\t\n\n\r ,;|"/#=_-.{}[]:019\0\ufeff\xa0²名',
    "\n\n",
    "word",
    "tag",
    "label",
    "text",
    "-DOCSTART-",
]
MODELS = [
    (["NOUN", "VERB", "DET", "pos", "neg"], 1, None),
    (["NOUN"], 2, Layout("columns", width=3, input_columns=[0, 1], label_columns=[2])),
    (["X"], 1, Layout("csv", width=2, names=["text", "tag"], input_columns=[0], label_columns=[1])),
]


def damaged(rng, samples=SAMPLES):
    data = bytearray(rng.choice(samples).encode())
    for _ in range(rng.choice([1, 1, 2, 4, 12])):
        at = rng.randrange(len(data) + 1)
        insert = rng.choice([rng.choice(INSERTS).encode(), b"", data[rng.randrange(at + 1) : at]])
        data[at : at + rng.choice([0, 0, 1, 3, 40])] = rng.randbytes(2) if rng.random() < 0.02 else insert
    if rng.random() < 0.05:
        data = bytearray(gzip.compress(data, mtime=0))
        data[rng.randrange(len(data))] ^= rng.choice([0, 1, 128])
    return bytes(data)


def random_request(rng, unit):
    choices = list(FORMATS[unit]), [1, 2, 3, "tag", "upos+feats"], [[1], [2], [1, 2], ["word"]], [True, False]
    return Request(unit, *(rng.choice(values) if rng.random() < 0.15 else None for values in choices))


def train(path, rng, request):
    corpus = read_corpus(path, request.with_training(*rng.choice(MODELS)) if rng.random() < 0.5 else request)
    assert len(corpus.inputs) == len(corpus.labels)
    assert all(corpus.distinct)
    if not request.documents:
        assert list(map(len, corpus.inputs)) == list(map(len, corpus.labels))
        assert len(corpus.lines) == sum(map(len, corpus.labels))


def predict(path, rng, request):
    request, data = request.with_training(*rng.choice(MODELS))._replace(labelled=False), path.read_bytes()
    with open_text(path, "utf-8") as stream:
        layout = find_layout(stream, request)
        blocks = list(read_blocks(stream, layout, request))
    assert b"".join(block.text for block in blocks) == (
        gzip.decompress(data) if data[:1] == b"\x1f" else data
    )
    if layout.format == "conllu" and not layout.label_columns:
        return
    for block in blocks:
        labels = ["Q|Z" if request.documents else ["Q|Z"] * len(tokens) for tokens in block.inputs]
        output = write_labels(block, labels, layout, request)
        assert output.count(b"Z") >= len(block.lines)
        if not layout.label_columns and layout.format != "slash":
            rest = iter(output)
            assert all(byte in rest for byte in block.text)


@pytest.mark.parametrize("unit", FORMATS)
@pytest.mark.parametrize("job", [train, predict])
def test_damaged_files(job, unit, tmp_path):
    refusals = []
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        path = tmp_path / rng.choice(["f", "f", "f", "f", "f.csv", "f.conllu", "f.jsonl"])
        path.write_bytes(damaged(rng))
        try:
            job(path, rng, random_request(rng, unit))
        except ValueError as error:
            refusals.append((seed, str(error)))
    # Our own messages begin with the file's name. Any other ValueError is an accident.
    assert [refusal for refusal in refusals if not refusal[1].startswith(str(tmp_path))] == []
    assert 0 < len(refusals) < 0.95 * ROUNDS


@pytest.mark.filterwarnings("ignore::pyseqlab.models.raw_text.annotations.SpanWarning")
def test_damaged_exports_and_raw_text(tmp_path):
    extractor = sl.SpanExtractor().fit(exports.TEXTS, exports.SPANS)
    tagger = sl.BaselineTagger().fit([["Oslo", "."]], [["B-LOC", "O"]])
    samples = [*exports.EXPORTS.values(), exports.EXPORTS["doccano"].replace("met", "😀\\r\\n")]
    (tmp_path / "f.txt").write_text(exports.TEXTS[0], encoding="utf-8")

    def read_spans(path):
        holds_spans([path], Request("sentence"))
        for text, spans in zip(*sl.read_spans(path), strict=True):
            assert all(0 <= start < end <= len(text) and label for start, end, label in spans)

    def read_texts(path):
        assert len(sl.read_texts(path)) == len(sl.read_tagged(path)[0])

    jobs = [
        ("f.json", samples, read_spans),
        ("f.ann", [exports.BRAT], read_spans),
        ("f.conllu", [tagged.CONLLU], read_texts),
        ("f", samples + SAMPLES, lambda path: list(predict_files(extractor, path))),
        ("f", SAMPLES, lambda path: list(predict_files(tagger, path, conllu=True))),
        ("f", SAMPLES, lambda path: list(predict_files(tagger, path, wrapped=True, as_json=True))),
    ]
    refusals = []
    for seed in range(ROUNDS):
        name, choices, job = jobs[seed % len(jobs)]
        (tmp_path / name).write_bytes(damaged(random.Random(seed), choices))
        try:
            job(tmp_path / name)
        except ValueError as error:
            refusals.append((seed, str(error)))
    assert [refusal for refusal in refusals if not refusal[1].startswith(str(tmp_path))] == []
    assert 0 < len(refusals) < 0.95 * ROUNDS
