"""A file of lines is read and written in three steps: `find_layout`, `read_blocks` and `write_labels`."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from pyseqlab.formats._writers import splice
from pyseqlab.formats.conllu import CONLLU
from pyseqlab.formats.layout import FOR_DOCUMENTS, Layout, ParsedBlock, Request
from pyseqlab.formats.lines import FASTTEXT, SLASH, TEXT
from pyseqlab.formats.sample import Format, Parser, Sample
from pyseqlab.formats.tables import COLUMNS, CSV, TSV
from pyseqlab.formats.text_input import BLOCK_BYTES, TextStream
from pyseqlab.limits import MAX_RECORD_BYTES

FORMATS: dict[str, dict[str, Format]] = {
    "sentence": {
        "conllu": CONLLU,
        "slash": SLASH,
        "csv": CSV,
        "columns": COLUMNS,
        "text": TEXT,
        "raw": TEXT,
    },
    "document": {
        "fasttext": FASTTEXT,
        "csv": CSV,
        "tsv": TSV,
        "text": TEXT,
        "raw": TEXT,
    },
}
"""Sentences and documents each have their formats, which are tried in this order."""

_NOT_READ = {
    r"\w+\|t\|": "PubTator, which is not read: convert it to brat's format or to JSON",
    r"## ?intent:": "Rasa's Markdown, which is not read: convert it with `rasa data convert nlu`",
    r"[^\t]{0,500}<([A-Z]\w*)>[^<]+</\1>": "text with inline tags: put each in an element, to make it XML",
}


def find_layout(stream: TextStream, request: Request) -> Layout:
    """Decide how to read a stream: in the format asked for, else that of its suffix or its contents."""
    formats, sample = FORMATS[request.unit], Sample(stream, request)
    if request.format not in (None, *formats):
        raise ValueError(
            f"unknown format {request.format!r} for {request.unit}s: choose from jsonl, {', '.join(formats)}"
        )
    if not sample.lines:
        return TEXT.layout(sample)
    by_suffix = (name for name, format in formats.items() if stream.suffix in format.suffixes)
    by_contents = (name for name, format in formats.items() if format.recognise(sample))
    if request.format not in ("text", "raw") and sample.first.startswith("#FORMAT=WebAnno"):
        raise stream.fault(1, "this is WebAnno TSV, which is not read: export the project as CoNLL 2002")
    for start, kind in _NOT_READ.items() if request.labelled else ():
        if re.match(start, sample.first):
            raise stream.fault(1, f"this is {kind}")
    if request.labelled and not request.documents and FASTTEXT.recognise(sample):
        raise stream.fault(None, f"these are fastText's lines, and a tagger reads tokens: {FOR_DOCUMENTS}")
    name = request.format or next(chain(by_suffix, by_contents))
    if name in ("text", "raw") and request.labelled:
        remedy = (
            "start each line with a label and a tab" if request.documents else "write each word as word/TAG"
        )
        raise stream.fault(min(sample.lines), f"this looks like plain text, with no labels: {remedy}")
    return formats[name].layout(sample)


def read_blocks(stream: TextStream, layout: Layout, request: Request) -> Iterator[ParsedBlock]:
    """Yield each sentence or document as soon as its end arrives. The blocks' texts add up to the input."""
    return parse_blocks(stream, FORMATS[request.unit][layout.format].parser(stream, layout, request), request)


def parse_blocks(stream: TextStream, parse: Parser, request: Request) -> Iterator[ParsedBlock]:
    pending, left_over = bytearray(), 0
    for arrived in chain(stream.blocks(), [b""]):
        if len(pending) + len(arrived) > MAX_RECORD_BYTES:
            raise stream.fault(
                None, f"a {request.unit} is longer than the limit of {MAX_RECORD_BYTES:,} bytes"
            )
        # What the parser leaves over is parsed again, so a huge sentence waits until it has doubled.
        if arrived and left_over > BLOCK_BYTES and len(pending) < 2 * left_over:
            pending += arrived
            continue
        data = b"".join([pending, arrived]) if pending else arrived
        block = parse(data, not arrived)
        pending = bytearray(data[len(block.text) :])
        left_over = len(pending)
        if block.text:
            yield block


def write_labels(block: ParsedBlock, labels: list[Any], layout: Layout, request: Request) -> bytes:
    """Write labels into a block's text. A ValueError says that one of them does not fit the format."""
    format = FORMATS[request.unit][layout.format]

    def spell(label: Any) -> tuple[bytes, ...]:
        return tuple(cell.encode(errors="backslashreplace") for cell in format.spell(label, layout))

    rows = [labels] if request.documents else [list(map(tuple, labels))] if layout.lists else labels
    name = "" if layout.label_columns else layout.separator + layout.new_name
    return splice(block.text, block.slots, rows, spell, block.headers, name.encode())
