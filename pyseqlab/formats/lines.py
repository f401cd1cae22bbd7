"""Three formats have a sentence or a document on each line, and no columns.

`text` has no labels. `slash` has `word/TAG`, `word_TAG` or `word|TAG` items. `fasttext` has a document with
`__label__NAME` among its words.
"""

import re
from collections.abc import Iterable
from itertools import islice

from pyseqlab.formats._rows import LineParser
from pyseqlab.formats.layout import Layout, Request
from pyseqlab.formats.rows import ParsedRow, row_parser
from pyseqlab.formats.sample import Format, Parser, Sample
from pyseqlab.formats.tables import spell_cells
from pyseqlab.formats.text_input import TextStream

_FASTTEXT_LABEL = re.compile(r"__label__(?<!\S__label__)(\S+)\s*")


def word_offsets(text: str, words: Iterable[str]) -> list[tuple[int, int]]:
    """Find the start and the end of each word in a text that has only blanks between them."""
    offsets, end = [], -1
    for word in words:
        start = text.index(word, end + 1)
        offsets.append((start, end := start + len(word)))
    return offsets


def _text_layout(sample: Sample) -> Layout:
    request = sample.request
    if sample.lines and request.n_inputs > 1 and not request.documents:
        problem = f"the model reads {request.n_inputs} columns, and this looks like lines of text"
        raise sample.fault(None, f"{problem}: put a token on each line, with its columns parted by tabs")
    if sample.lines and request.names_columns:
        options = "--column and --inputs" if request.groups is None else "--groups"
        raise sample.fault(None, f"lines of text have no columns: leave out {options}")
    return Layout("text", "\n" if request.documents else " ")


def _text_parser(stream: TextStream, layout: Layout, request: Request) -> Parser:
    def read(line: int, cells: list[str], ends: list[int]) -> ParsedRow | None:
        return None if request.labelled else (cells[0], "", ends[0], ends[0])

    return (
        row_parser(stream, layout, request, read)
        if request.documents
        else LineParser(stream, layout, request)
    )


def _spell_text(label: str, layout: Layout) -> list[str]:
    """Spell a label as `/TAG` after a word, or as `label<TAB>` before a document."""
    [label] = spell_cells(label, layout._replace(label_columns=[0]))
    return [label + "\t" if layout.separator == "\n" else layout.joiner + label]


TEXT = Format(lambda sample: True, _text_layout, _text_parser, _spell_text)


def _items(sample: Sample) -> list[str]:
    """Split the first lines into items, or every line of the sample if tags are about to be replaced."""
    shown = islice(sample.lines.values(), 50 if sample.request.labelled else None)
    return list(filter(None, " ".join(shown).replace("\t", " ").split(" ")))


def _tags(items: list[str], joiner: str) -> list[str]:
    return [item.rpartition(joiner)[2] for item in items if item.rfind(joiner) > 0]


def _joiner(items: list[str]) -> str:
    return max("/_|", key=lambda joiner: len(_tags(items[:1000], joiner)))


def _is_slash(sample: Sample) -> bool:
    request, items = sample.request, _items(sample)
    joiner = _joiner(items)
    tags, has_sentences = _tags(items, joiner), any(" " in line.strip() for line in sample.lines.values())
    if request.labelled:  # With one item on each line, `word|TAG` is a table.
        return 3 * len(tags) > 2 * len(items) and (has_sentences or joiner == "/")
    # The tags will be replaced, so text such as `Y/N`, `1/2/2020` or a link must never pass for them.
    if len(tags) < len(items) or not all(tags) or (joiner == "|" and not has_sentences):
        return False
    if request.are_labels(tags, surely=True):
        return True
    if not has_sentences or any("://" in item for item in items):
        return False
    if request.are_labels(tags):
        return any(item != item.upper() for item in items)
    if any(map(str.isalpha, tags)) and (2 * len(set(tags)) < len(tags) or "".join(tags).isupper()):
        raise sample.unclear(f"slash to replace what follows each {joiner!r}")
    return False


def _slash_layout(sample: Sample) -> Layout:
    return _text_layout(sample)._replace(format="slash", joiner=_joiner(_items(sample)))


def _slash_parser(stream: TextStream, layout: Layout, request: Request) -> Parser:
    seen = () if request.labelled else _tags(_items(Sample(stream, request)), layout.joiner)
    return LineParser(stream, layout, request._replace(labels=request.labels.union(seen)))


SLASH = Format(_is_slash, _slash_layout, _slash_parser, _spell_text)


def _is_fasttext(sample: Sample) -> bool:
    return 2 * sum(bool(_FASTTEXT_LABEL.search(line)) for line in sample.lines.values()) > len(sample.lines)


def _fasttext_layout(sample: Sample) -> Layout:
    return _text_layout(sample)._replace(format="fasttext")


def _fasttext_parser(stream: TextStream, layout: Layout, request: Request) -> Parser:
    def read(line: int, cells: list[str], ends: list[int]) -> ParsedRow | None:
        split = _FASTTEXT_LABEL.split(cells[0])
        document, labels = "".join(split[::2]).strip(" \t"), list(dict.fromkeys(split[1::2]))
        if not document and not labels:
            return None
        if request.labelled and not labels:
            raise ValueError("the label is missing: start the line with __label__NAME, or delete it")
        if request.labelled and labels[1:]:
            raise ValueError(
                f"there are {len(labels)} labels, and a document has one class: keep one of them"
            )
        return document, "".join(labels[:1]), ends[0], ends[0]

    return row_parser(stream, layout, request, read)


FASTTEXT = Format(_is_fasttext, _fasttext_layout, _fasttext_parser, _spell_text)
