"""Read tagged sentences, whole or a block at a time, and write labels back in the same format."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

from pyseqlab.formats._scan import ColumnScanner, LineScanner
from pyseqlab.formats._splice import splice
from pyseqlab.formats.guess import guess_layout
from pyseqlab.formats.layout import LABEL_JOINER, Column, Expected, Layout, Options
from pyseqlab.formats.source import CHUNK_BYTES, PathLike, Source, open_source, option
from pyseqlab.limits import MAX_RECORD_BYTES
from pyseqlab.spans import is_span_label


class Block(NamedTuple):
    """Whole sentences, with the text that they came from."""

    text: bytes
    sentences: list[list[Any]]
    tags: list[list[str]]
    lines: "array[int]"
    """The line of each token."""
    slots: "array[int]"


class Corpus(NamedTuple):
    """A whole file, with the line of each token."""

    sentences: list[list[Any]]
    tags: list[list[str]]
    lines: "array[int]"
    layout: Layout

    def lines_of(self, places: Iterable[tuple[int, int]]) -> list[int]:
        """The lines of tokens given as (sentence, position)."""
        starts = [0, *accumulate(map(len, self.tags))]
        return [self.lines[starts[sentence] + position] for sentence, position in places]


def read_tagged(
    path: PathLike,
    *,
    column: Column | None = None,
    inputs: Sequence[Column] | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
) -> tuple[list[list[Any]], list[list[str]]]:
    """(sentences, tags) from a CoNLL-U, column, CSV or word/TAG file, gzipped or not.

    `column` holds the labels: a number from 1, a header name, or "upos", "xpos", "feats" or "upos+feats".
    `inputs` are the columns that make up a token: one gives strings, several give tuples.
    What is left as None is recognised from the file. Where that is unsure, a ValueError names the option.
    """
    with open_source(path, encoding) as source:
        corpus = read_corpus(source, Options(format, column, inputs, header), Expected())
    return corpus.sentences, corpus.tags


def read_corpus(source: Source, options: Options, expected: Expected) -> Corpus:
    layout = guess_layout(source, options, expected, labelled=True)
    corpus = Corpus([], [], array("q"), layout)
    for block in read_blocks(source, layout, labelled=True):
        corpus.sentences.extend(block.sentences)
        corpus.tags.extend(block.tags)
        corpus.lines.extend(block.lines)
    if layout.format == "conllu":
        _check_annotated(source, corpus)
    elif layout.width and not layout.header and options.header is None:
        _check_first_label(source, corpus)
    return corpus


def read_blocks(source: Source, layout: Layout, *, labelled: bool) -> Iterator[Block]:
    """Each sentence as soon as its end has arrived. The blocks' texts add up to the whole input."""
    scanner = (ColumnScanner if layout.width else LineScanner)(source, labelled, layout)
    pending: list[bytes] = []
    size = scanned = 0
    for chunk in chain(source.chunks(), [b""]):
        pending.append(chunk)
        size += len(chunk)
        if size > MAX_RECORD_BYTES:
            raise source.fault(None, f"a sentence is longer than the limit of {MAX_RECORD_BYTES:,} bytes")
        # An unfinished sentence is scanned again, so a huge one waits until it has doubled.
        if chunk and scanned > CHUNK_BYTES and size < 2 * scanned:
            continue
        text = b"".join(pending)
        used, sentences, tags, lines, slots = scanner.scan(text, not chunk)
        pending, size, scanned = [text[used:]], size - used, size - used
        if used:
            yield Block(text[:used], sentences, tags, lines, slots)


def _check_annotated(source: Source, corpus: Corpus) -> None:
    """In CoNLL-U `_` is no value. FEATS and XPOS may lack one here and there, and UPOS may not."""
    names = [corpus.layout.names[i] for i in corpus.layout.label_columns]
    labels = set(chain.from_iterable(corpus.tags))
    if labels == {"_"}:
        raise source.fault(None, f"the {names[0]} column is all '_': choose another with {option('column')}")
    if names[0] == "upos" and (
        missing := {label for label in labels if label.partition(LABEL_JOINER)[0] == "_"}
    ):
        tags = zip(corpus.lines, chain.from_iterable(corpus.tags), strict=True)
        line = next(line for line, label in tags if label in missing)
        raise source.fault(line, "the label is missing: put a UPOS tag in place of '_'")


def _check_first_label(source: Source, corpus: Corpus) -> None:
    """Catch a header or title in unfamiliar words: its label occurs once, and is unlike all the others."""
    labels = chain.from_iterable(corpus.tags)
    first, others = next(labels, ""), set(labels)
    if first in others or len(corpus.lines) < 10 or len(others) < 2:
        return
    for style in (is_span_label, lambda label: label == label.upper()):
        if not style(first) and all(map(style, others)):
            raise source.fault(
                corpus.lines[0],
                f"{first!r} looks more like a heading than a label: "
                "say --header or --no-header (in Python, header=), or delete the line",
            )


def write_labels(
    source: Source, layout: Layout, labels: Iterable[str], tagged: Iterable[tuple[Block, list[list[str]]]]
) -> Iterator[bytes]:
    """Each block's text with its tags in it: in the label columns, or else in a new last column."""
    spellings = {label: _spell(source, label, layout) for label in labels}
    header = layout.header.rstrip(layout.separator).encode() if not layout.label_columns else b""
    for block, tags in tagged:
        text = splice(block.text, block.slots, tags, spellings)
        if header:
            new_name = rb"\g<1>" + (layout.separator + layout.unused_name()).encode()
            text = re.sub(rb"(%b)[ \t,;|]*(?![^\r\n])" % re.escape(header), new_name, text)
        yield text


def _spell(source: Source, label: str, layout: Layout) -> tuple[bytes, ...]:
    """What goes into each of a token's slots."""
    n = len(layout.label_columns)
    parts = label.split(LABEL_JOINER, n - 1) if n > 1 else [label]
    breaks_format = "\r\n" + ("" if layout.quoted else layout.separator + "\t")
    if len(parts) < n or any(char in label for char in breaks_format):
        raise source.fault(None, f"the label {label!r} does not fit this file's columns: ask for --json")
    if layout.quoted:
        parts = [
            '"{}"'.format(p.replace('"', '""')) if {layout.separator, '"'} & set(p) else p for p in parts
        ]
    lead = "" if n else layout.separator if layout.width else "/"
    return tuple((lead + part).encode(errors="backslashreplace") for part in parts)
