"""The table of formats, and reading and writing any file by way of it."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from pyseqlab.formats._rows import splice
from pyseqlab.formats.conllu import CONLLU
from pyseqlab.formats.jsonl import JSONL
from pyseqlab.formats.layout import FOR_DOCUMENTS, Block, Layout, Request
from pyseqlab.formats.lines import FASTTEXT, SLASH, TEXT
from pyseqlab.formats.sample import Format, Sample
from pyseqlab.formats.tables import COLUMNS, CSV, TSV
from pyseqlab.formats.text_input import BLOCK_BYTES, TextStream
from pyseqlab.limits import MAX_RECORD_BYTES

FORMATS: dict[str, dict[str, Format]] = {
    "sentence": {
        "conllu": CONLLU,
        "jsonl": JSONL,
        "slash": SLASH,
        "csv": CSV,
        "columns": COLUMNS,
        "text": TEXT,
        "raw": TEXT,
    },
    "document": {
        "jsonl": JSONL,
        "fasttext": FASTTEXT,
        "csv": CSV,
        "tsv": TSV,
        "text": TEXT,
        "raw": TEXT,
    },
}
"""For each unit of data, its formats in the order in which they are tried."""


def find_layout(stream: TextStream, request: Request) -> Layout:
    """How to read a stream: in the format asked for, else that of its suffix, else of its contents."""
    formats, sample = FORMATS[request.unit], Sample(stream, request)
    if request.format not in (None, *formats):
        raise ValueError(
            f"unknown format {request.format!r} for {request.unit}s: choose from {', '.join(formats)}"
        )
    if not sample.lines:
        return TEXT.layout(sample)
    by_suffix = (name for name, format in formats.items() if stream.suffix in format.suffixes)
    by_contents = (name for name, format in formats.items() if format.recognise(sample))
    if request.format not in ("text", "raw") and sample.first.startswith("#FORMAT=WebAnno"):
        raise stream.fault(1, "this is WebAnno TSV, which is not read: export the project as CoNLL 2002")
    if request.labelled and not request.documents and FASTTEXT.recognise(sample):
        raise stream.fault(None, f"these are fastText's lines, and a tagger reads tokens: {FOR_DOCUMENTS}")
    name = request.format or next(chain(by_suffix, by_contents))
    if name in ("text", "raw") and request.labelled:
        remedy = (
            "start each line with a label and a tab" if request.documents else "write each word as word/TAG"
        )
        raise stream.fault(min(sample.lines), f"this looks like plain text, with no labels: {remedy}")
    return formats[name].layout(sample)


def read_blocks(stream: TextStream, layout: Layout, request: Request) -> Iterator[Block]:
    """Each sentence or document as soon as its end has arrived. The blocks' texts add up to the input."""
    scan = FORMATS[request.unit][layout.format].parser(stream, layout, request)
    pending, left_over = bytearray(), 0
    for chunk in chain(stream.blocks(), [b""]):
        if len(pending) + len(chunk) > MAX_RECORD_BYTES:
            raise stream.fault(
                None, f"a {request.unit} is longer than the limit of {MAX_RECORD_BYTES:,} bytes"
            )
        # What a scan leaves over is scanned again, so a huge sentence waits until it has doubled.
        if chunk and left_over > BLOCK_BYTES and len(pending) < 2 * left_over:
            pending += chunk
            continue
        data = b"".join([pending, chunk]) if pending else chunk
        block = scan(data, not chunk)
        pending = bytearray(data[len(block.text) :])
        left_over = len(pending)
        if block.text:
            yield block


def write_labels(block: Block, labels: list[Any], layout: Layout, request: Request) -> bytes:
    """A block's text with these labels in it. A ValueError says that one of them does not fit the format."""
    format = FORMATS[request.unit][layout.format]

    def spell(label: Any) -> tuple[bytes, ...]:
        return tuple(piece.encode(errors="backslashreplace") for piece in format.spell(label, layout))

    rows = [labels] if request.documents else [list(map(tuple, labels))] if layout.lists else labels
    if layout.format == "jsonl":
        rows = [list(zip(block.labels, rows[0], strict=True))]
    name = "" if layout.label_columns else layout.separator + layout.new_name
    return splice(block.text, block.slots, rows, spell, block.headers, name.encode())
