"""Read the files that have a whole example, a document or a sentence, in each row."""

import ast
import contextlib
import json
import re
from array import array
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from pyseqlab.formats._rows import split_rows
from pyseqlab.formats.layout import FOR_DOCUMENTS, LABEL_JOINER, UNCLOSED_QUOTE, Layout, ParsedBlock, Request
from pyseqlab.formats.sample import Parser
from pyseqlab.formats.text_input import TextStream

ParsedRow = tuple[Any, Any, int, int]
"""A row becomes (input, label, start of the label's slot, its end). The input of a header is None."""

SEVERAL_CLASSES = (
    "this text has several classes ({}), and a classifier gives one: keep one, or train a classifier with "
    "yes and no for each class"
)

_LIST_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,]+""")


def row_parser(
    stream: TextStream,
    layout: Layout,
    request: Request,
    read: Callable[[int, list[str], list[int]], ParsedRow | None],
) -> Parser:
    """Make a parser that gives each row of `split_rows` to `read`, and names the line if that fails."""
    next_line, separator, has_lists = 1, layout.separator, bool(layout.lists)

    def parse(data: bytes, final: bool) -> ParsedBlock:
        nonlocal next_line
        rows, used, next_line = split_rows(data, separator, stream.newline, next_line, quoted=layout.quoted)
        records, lines, headers = [], array("q"), []
        for line, cells, ends in rows:
            try:
                record = read(line, cells, ends)
            except ValueError as error:
                if not request.skip_faulty:
                    raise stream.fault(line, str(error)) from None
                request.refuse(f"{stream.name}, line {line}", str(error))
                continue
            if record and record[0] is None:
                headers.append(record[2])
            elif record:
                records.append(record)
                lines.fromlist([line] * len(record[0]) if has_lists else [line])
        if final and used < len(data):
            raise stream.fault(next_line, UNCLOSED_QUOTE)
        inputs, labels, starts, stops = zip(*records, strict=True) if records else [()] * 4
        slots = array("q", chain.from_iterable(zip(starts, stops, strict=True)))
        return ParsedBlock(data[:used], list(inputs), list(labels), lines, slots, headers, [])

    return parse


def read_example(inputs: Sequence[Any], labels: Sequence[Any], request: Request) -> tuple[Any, Any]:
    """Read a document and its label, or a sentence and its tags, from the cells that hold them."""
    if request.unit == "document":
        label = labels[0] if labels else ""
        if request.labelled and not (isinstance(label, str) and (label := label.strip())):
            raise ValueError("the label is missing: give one string or number, or delete the line")
        return "\n".join(inputs), label
    columns = [list_items(cell) for cell in inputs]
    if len(set(map(len, columns))) > 1:
        raise ValueError("the input columns differ in length: give each an item for every word")
    tokens = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    if not request.labelled:
        return tokens, []
    tags = list(map(str.strip, list_items(labels[0])))
    if labels[1:]:
        tags = list(map(LABEL_JOINER.join, zip(tags, *map(list_items, labels[1:]), strict=True)))
    if len(tags) == 1 < len(tokens) == tags[0].count(",") + 1:
        tags = tags[0].split(",")
    if len(tags) != len(tokens) or not all(tags):
        remedy = "give each word one label"
        if min(len(tags), len(tokens)) <= 1:
            remedy += f", or {FOR_DOCUMENTS}"
        raise ValueError(
            f"the words number {len(tokens):,} and the labels {sum(map(bool, tags)):,}: {remedy}"
        )
    return tokens, tags


def is_bracketed(cell: str) -> bool:
    return re.fullmatch(r"""\[\s*(['"].*['"]|-?\d[-\d\s,]*)?\s*\]""", cell, re.DOTALL) is not None


def list_items(cell: str | list[Any]) -> list[str]:
    """Split a cell that holds a list as JSON, Python or NumPy writes it, or else split it into words."""
    if isinstance(cell, list):
        try:
            "".join(cell)  # This is the quickest check that every item is a string.
        except TypeError:
            if not all(type(item) in (str, int, float) for item in cell):
                raise ValueError("a list holds more than strings and numbers: correct it") from None
            return list(map(str, cell))
        return cell
    if not is_bracketed(cell):
        return re.findall(r"[^ \t\r\n]+", cell)
    with contextlib.suppress(ValueError, RecursionError):
        return list_items(json.loads(cell, parse_int=str))
    return [_unquote(item) for item in _LIST_ITEM.findall(cell[1:-1])]


def _unquote(item: str) -> str:
    if len(item) < 2 or item[0] not in "'\"":
        return item
    with contextlib.suppress(ValueError, SyntaxError):
        return str(ast.literal_eval(item)) if "\\" in item else item[1:-1]
    return item
