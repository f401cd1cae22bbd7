"""JSON Lines has an object on each line, which holds a document or a sentence. Its keys are its columns."""

import json
import re
from itertools import islice
from typing import Any

from pyseqlab.formats.layout import FOR_PROSE, Layout, Request, unused_name
from pyseqlab.formats.records import ParsedRow, read_example, record_parser
from pyseqlab.formats.roles import choose_columns
from pyseqlab.formats.sample import FORMAT_LINES, Format, Parser, Sample
from pyseqlab.formats.text_input import TextStream

# Numbers are read as the strings that spell them, so that none is rounded.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_START_OF_JSON = re.compile(
    r'[\s\[]*\{\s*"[^"]*"\s*:|\s*\[[\s\[]*"[^"]*"\s*(,\s*["{\[]|\]\s*$)', re.MULTILINE
)
_BETWEEN_VALUES = re.compile(r"[\s{:,]*")


def _is_jsonl(sample: Sample) -> bool:
    """Recognise any JSON, so that a file which is not JSON Lines gets a message and is not read as prose."""
    return bool(_START_OF_JSON.match("\n".join(islice(sample.lines.values(), 5))))


def holds_json(stream: TextStream) -> bool:
    """Say whether a stream has the suffix or the start of JSON. A pipe is read only until that shows."""
    head = stream.head(lambda head: bool(head.strip(b"[{ \t\r\n"))).decode().lstrip("\ufeff \t\r\n")
    return stream.suffix in JSONL.suffixes or bool(_START_OF_JSON.match(head[:1000]))


def _fields(line: str, request: Request) -> dict[str, Any]:
    try:
        fields = _DECODER.decode(line)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        example = '{"text": "..."}' if request.documents else '{"tokens": ["..."]}'
        other = "" if request.labelled else f", or say {FOR_PROSE}"
        raise ValueError(f"this is not a JSON object: write one on each line, as {example}{other}")
    return fields


def _cell(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def cell_at(line: str, key: str) -> str:
    """Give the value of a key in a line that is known to hold an object, or "" if it has none."""
    return _cell(_DECODER.decode(line).get(key))


def _jsonl_layout(sample: Sample) -> Layout:
    objects = {}
    for line, text in islice(sample.lines.items(), FORMAT_LINES):
        try:
            objects[line] = _fields(text, sample.request)
        except ValueError as error:
            raise sample.fault(line, str(error)) from None
    # In labelled data, the first object has every key that matters.
    showing_keys = islice(objects.values(), 1 if sample.request.labelled else None)
    keys = tuple(dict.fromkeys(key for fields in showing_keys for key in fields))
    rows = {line: [_cell(fields.get(key)) for key in keys] for line, fields in objects.items()}
    return choose_columns(sample, Layout("jsonl", "\n", width=len(keys), names=keys), rows)


def _jsonl_parser(stream: TextStream, layout: Layout, request: Request) -> Parser:
    input_keys = [layout.names[i] for i in layout.input_columns]
    label_key = layout.names[layout.label_columns[0]] if layout.label_columns else layout.new_name
    kinds = str if request.documents else (str, list)

    def read(line: int, cells: list[str], ends: list[int]) -> ParsedRow | None:
        if not (text := cells[0]).strip(" \t"):
            return None
        fields = _fields(text, request)
        for key in input_keys:
            if not isinstance(fields.get(key), kinds):
                raise ValueError(f"{key!r} is missing or holds no text: add it, or delete the line")
        label = fields.get(label_key)
        label = label if isinstance(label, list) else "" if isinstance(label, dict) else _cell(label)
        example = read_example([fields[key] for key in input_keys], label, request)
        if request.labelled:
            return *example, 0, 0
        if layout.label_columns:
            start, stop = (ends[0] + len(text[:at].encode()) for at in _value_range(text, label_key))
            return example[0], label_key, start, stop
        new_key = unused_name(fields) if label_key in fields else label_key
        before_brace = ends[1] - (len(text) - len(text.rstrip()[:-1].rstrip()))
        return example[0], new_key, before_brace, before_brace

    return record_parser(stream, layout, read)


def _value_range(text: str, wanted: str) -> tuple[int, int]:
    """Find where the value of a key stands in the text of an object."""
    stop, found = 0, None
    while (gap := _BETWEEN_VALUES.match(text, stop)) and text[gap.end()] != "}":
        key, stop = _DECODER.raw_decode(text, gap.end())
        start = len(text) - len(text[stop:].lstrip(" \t\r:"))
        _, stop = _DECODER.raw_decode(text, start)
        found = (start, stop) if key == wanted else found
    if not found:
        raise ValueError(f"there is no {wanted!r} to replace: leave out --column, and a key is added")
    return found


def _spell_jsonl(key_and_label: tuple[str, Any], layout: Layout) -> list[str]:
    key, label = key_and_label
    value = json.dumps(label, ensure_ascii=False)
    return [value if layout.label_columns else f', "{key}": {value}']


JSONL = Format(_is_jsonl, _jsonl_layout, _jsonl_parser, _spell_jsonl, (".jsonl", ".ndjson", ".json"))
