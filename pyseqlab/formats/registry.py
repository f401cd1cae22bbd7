"""The table of formats, and reading and writing any file by way of it."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from pyseqlab.formats import columns, conllu, csv, fasttext, jsonl, lines, slash, tsv
from pyseqlab.formats._splice import splice
from pyseqlab.formats.layout import FOR_DOCUMENTS, Block, Layout, Request
from pyseqlab.formats.sample import Format, Sample
from pyseqlab.formats.stream import CHUNK_BYTES, TextStream
from pyseqlab.limits import MAX_RECORD_BYTES

FORMATS: dict[str, dict[str, Format]] = {
    "sentence": {
        "conllu": conllu.FORMAT,
        "jsonl": jsonl.FORMAT,
        "slash": slash.FORMAT,
        "csv": csv.FORMAT,
        "columns": columns.FORMAT,
        "text": lines.FORMAT,
        "raw": lines.FORMAT,
    },
    "document": {
        "jsonl": jsonl.FORMAT,
        "fasttext": fasttext.FORMAT,
        "csv": csv.FORMAT,
        "tsv": tsv.FORMAT,
        "text": lines.FORMAT,
        "raw": lines.FORMAT,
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
        return lines.layout(sample)
    by_suffix = (name for name, format in formats.items() if stream.suffix in format.suffixes)
    by_contents = (name for name, format in formats.items() if format.recognise(sample))
    if request.format not in ("text", "raw") and sample.first.startswith("#FORMAT=WebAnno"):
        raise stream.fault(1, "this is WebAnno TSV, which is not read: export the project as CoNLL 2002")
    if request.labelled and not request.documents and fasttext.recognise(sample):
        raise stream.fault(None, f"these are fastText's lines, and a tagger reads tokens: {FOR_DOCUMENTS}")
    name = request.format or next(chain(by_suffix, by_contents))
    if name in ("text", "raw") and request.labelled:
        cure = (
            "start each line with a label and a tab" if request.documents else "write each word as word/TAG"
        )
        raise stream.fault(min(sample.lines), f"this looks like plain text, with no labels: {cure}")
    return formats[name].layout(sample)


def read_blocks(stream: TextStream, layout: Layout, request: Request) -> Iterator[Block]:
    """Each sentence or document as soon as its end has arrived. The blocks' texts add up to the input."""
    scan = FORMATS[request.unit][layout.format].scanner(stream, layout, request)
    pending, left_over = bytearray(), 0
    for chunk in chain(stream.chunks(), [b""]):
        if len(pending) + len(chunk) > MAX_RECORD_BYTES:
            raise stream.fault(
                None, f"a {request.unit} is longer than the limit of {MAX_RECORD_BYTES:,} bytes"
            )
        # What a scan leaves over is scanned again, so a huge sentence waits until it has doubled.
        if chunk and left_over > CHUNK_BYTES and len(pending) < 2 * left_over:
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
