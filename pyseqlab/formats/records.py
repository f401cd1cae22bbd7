"""Files with a document in each record: `label<TAB>text` lines, CSV, JSON Lines and plain lines."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from pyseqlab.formats.layout import Layout, without_empty_end
from pyseqlab.formats.source import Source, option
from pyseqlab.limits import MAX_RECORD_BYTES

_BOM = "\ufeff"
_BATCH_SIZE = 4096


class Record(NamedTuple):
    """A stretch of the input: a document or, where `text` is None, a header or an empty line."""

    text: str | None
    label: str
    write: Callable[[str], str]
    """Gives the stretch again, with this label in it."""


def read_records(source: Source, layout: Layout, *, labelled: bool) -> Iterator[Record]:
    """Each record as soon as it has arrived."""
    if layout.format == "text":
        return _plain_records(source)
    return (_json_records if layout.format == "jsonl" else _table_records)(source, layout, labelled)


def read_batches(source: Source, layout: Layout) -> Iterator[list[Record]]:
    """Records to be labelled, in lists that end wherever reading on might mean waiting."""
    batch = []
    for record in read_records(source, layout, labelled=False):
        batch.append(record)
        if source.drained or len(batch) == _BATCH_SIZE:
            yield batch
            batch = []
    if batch:
        yield batch


def _unchanged(line: str) -> Record:
    return Record(None, "", lambda _: line)


def _unwrap(line: str) -> tuple[str, str, str]:
    """(byte-order mark, content, line end)"""
    content = line.rstrip("\r\n")
    mark = _BOM if content.startswith(_BOM) else ""
    return mark, content[len(mark) :], line[len(content) :]


def _plain_records(source: Source) -> Iterator[Record]:
    def write(mark: str, text: str, end: str, label: str) -> str:
        return f"{mark}{label}\t{text}{end}"

    for mark, text, end in map(_unwrap, source.lines()):
        yield Record(text, "", partial(write, mark, text, end))


def json_object(source: Source, number: int, line: str) -> dict[str, Any]:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise source.fault(number, 'this is not a JSON object: write one on each line, as {"text": "..."}')
    return fields


def _json_records(source: Source, layout: Layout, labelled: bool) -> Iterator[Record]:
    text_keys = [layout.names[i] for i in layout.input_columns]
    label_key = layout.names[layout.label_columns[0]] if layout.label_columns else layout.unused_name("label")

    def write(mark: str, fields: dict[str, Any], end: str, label: str) -> str:
        return mark + json.dumps({**fields, label_key: label}, ensure_ascii=False) + end

    for number, line in enumerate(source.lines(), 1):
        mark, content, end = _unwrap(line)
        if not content.strip():
            yield _unchanged(line)
            continue
        fields = json_object(source, number, content)
        for key in text_keys:
            if not isinstance(fields.get(key), str):
                raise source.fault(number, f"{key!r} is missing or not a string: add it, or delete the line")
        value = fields.get(label_key)
        if value is not None and not layout.label_columns:
            cure = f"give the first object a {label_key!r} too, or ask for --json"
            raise source.fault(number, f"the new label would overwrite {label_key!r}: {cure}")
        label = value.strip() if isinstance(value, str) else json.dumps(value)
        if labelled and not (label and isinstance(value, str | int | float) and value == value):
            raise source.fault(number, f"the label {label_key!r} is missing: give one string or number")
        yield Record("\n".join(fields[key] for key in text_keys), label, partial(write, mark, fields, end))


def csv_rows(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(source: Source, layout: Layout) -> Iterator[tuple[int, str, list[str], str]]:
    """(first line, byte-order mark, cells, line end) for each row."""
    if not layout.quoted:
        for number, (mark, content, end) in enumerate(map(_unwrap, source.lines()), 1):
            yield number, mark, content.split("\t"), end
        return
    lines: list[str] = []  # Those of the current row, since a quoted cell may span several.

    def noted(line: str) -> str:
        lines.append(line)
        return line.removeprefix(_BOM)

    number = 1
    try:
        for cells in csv_rows(map(noted, source.lines()), layout.separator, strict=True):
            yield number, _unwrap(lines[0])[0], cells, _unwrap(lines[-1])[2]
            number += len(lines)
            lines.clear()
    except csv.Error as error:
        cure = f"double any quote inside a quoted cell, or choose another {option('format')}"
        raise source.fault(number, f"this is not valid CSV ({error}): {cure}") from None


def _table_records(source: Source, layout: Layout, labelled: bool) -> Iterator[Record]:
    text_column = layout.input_columns[-1]
    label_column = layout.label_columns[0] if layout.label_columns else layout.width

    def write(mark: str, cells: list[str], end: str, label: str) -> str:
        cells = [*cells[:label_column], label, *cells[label_column + 1 :]] if label else cells
        if not layout.quoted:
            return mark + "\t".join(cells) + end
        row = io.StringIO()
        csv.writer(row, delimiter=layout.separator).writerow(cells)
        return mark + row.getvalue().removesuffix("\r\n") + end

    for number, mark, cells, end in _rows(source, layout):
        filled = len(without_empty_end(cells))
        if not filled or (
            filled == len(layout.names) and [c.strip() for c in cells[:filled]] == layout.names
        ):
            name = layout.unused_name("label") if filled and not layout.label_columns else ""
            yield _unchanged(write(mark, cells, end, name))
            continue
        if len(cells) < layout.width:
            what = "a cell" if layout.quoted or layout.names else "the tab between the label and the text"
            cure = f"add it, or choose csv, jsonl or tsv with {option('format')}"
            raise source.fault(number, f"{what} is missing: {cure}")
        if (surplus := filled - layout.width) > 0:
            if layout.quoted:
                cure = f"put quotes around any text that holds {layout.separator!r}"
                raise source.fault(number, f"there are {filled} cells, not {layout.width}: {cure}")
            text = slice(text_column, text_column + surplus + 1)
            cells[text] = ["\t".join(cells[text])]
        label = cells[label_column].strip() if labelled else ""
        if labelled and not label:
            raise source.fault(number, "the label is missing: add it, or delete the line")
        yield Record(
            "\n".join([cells[i] for i in layout.input_columns]), label, partial(write, mark, cells, end)
        )
