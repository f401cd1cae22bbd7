"""Read the records of a JSON file: one on each line, or the items of one array."""

import json
import re
from collections.abc import Iterator
from itertools import chain, count
from typing import Any, NamedTuple

from pyseqlab.formats.text_input import TextStream

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[\s\ufeff]*")
_START_OF_ARRAY = re.compile(r'\[(?!\s*")')  # A bracket before a text starts one of spaCy's pairs.


class JsonRecord(NamedTuple):
    place: str
    fields: dict[str, Any]
    source: str
    """This is the object as the file spells it."""


def read_records(stream: TextStream) -> Iterator[JsonRecord]:
    """Yield each record as an object. Those of JSON Lines are given as they arrive."""
    lines = stream.lines()
    for number, line in enumerate(lines, 1):
        if not (source := line.strip("\ufeff \t\r\n")):
            continue
        if _START_OF_ARRAY.match(source) or source in ("{", "["):
            yield from _read_whole(stream, "".join(chain("\n" * (number - 1), [line], lines)))
            return
        value, end = _decode(stream, source, 0, number)
        if end < len(source):
            raise stream.fault(number, "more follows the record: write one on each line")
        yield _record(f"{stream.name}, line {number}", value, source)


def _read_whole(stream: TextStream, text: str) -> Iterator[JsonRecord]:
    """Yield the items of arrays, and any objects that take several lines."""
    stream.is_between_blocks = False
    numbers, at, in_array = count(1), 0, False
    while (at := _skip_space(text, at)) < len(text):
        if text[at] in (",]" if in_array else "["):
            at, in_array = at + 1, text[at] != "]"
            continue
        start, (value, at) = at, _decode(stream, text, at, 1)
        yield _record(f"{stream.name}, record {next(numbers)}", value, text[start:at])
    if in_array:
        raise stream.fault(None, "the JSON array is never closed: export the file again")


def _skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _decode(stream: TextStream, text: str, start: int, first_line: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError) as error:
        line = first_line + text.count("\n", 0, getattr(error, "pos", start))
        problem = getattr(error, "msg", "it is too large or too deep").removesuffix(" at").lower()
        raise stream.fault(line, f"this is not JSON ({problem}): give an annotation tool's export") from None


def _record(place: str, value: Any, source: str) -> JsonRecord:
    match value:
        case dict():
            return JsonRecord(place, value, source)
        case [str(text), dict(annotations)]:
            fields = {"text": text, "entities": []} | annotations
            return JsonRecord(place, fields, json.dumps(fields, ensure_ascii=False))
    raise ValueError(f'{place}: a record is an object, or a pair such as ["text", {{"entities": []}}]')
