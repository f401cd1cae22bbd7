"""A container yields records. It is JSON, a table, Parquet, Arrow, marked-up text, or data in memory."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import chain, repeat
from typing import Any

from pyseqlab.errors import import_extra
from pyseqlab.formats.layout import FOR_PROSE, Layout, Request
from pyseqlab.formats.records import markup
from pyseqlab.formats.records.record import Fields, Record
from pyseqlab.formats.registry import parse_blocks
from pyseqlab.formats.roles import INPUT_NAMES, is_named
from pyseqlab.formats.rows import ParsedRow, row_parser
from pyseqlab.formats.sample import filled_width
from pyseqlab.formats.tables import table_layout
from pyseqlab.formats.text_input import ARROW, PARQUET, SPACY, TextStream

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv")

_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
_DECODER_OF_HUGE_NUMBERS = json.JSONDecoder(parse_int=str, parse_constant=lambda _: None)
_SPACE = re.compile(r"[\s\ufeff]*")
_START_OF_JSON = re.compile(r'[\s\[]*\{\s*"[^"]*"\s*:|\s*\[[\s\[]*"[^"]*"\s*(,\s*["{\[]|\]\s*$)', re.M)
_START_OF_ARRAY = re.compile(r'\[(?!\s*")')  # A bracket before a text starts one of spaCy's pairs.
_START_OF_XML = re.compile(r"<\?xml|<!DOCTYPE|<\w[^<>]*>\s*<\w[^<>]*>[^\n<]*<")
_START_OF_YAML = re.compile(r"(#.*\s+)*(---|nlu:|version:)\s")
_JSON_IN_A_CELL = re.compile(r"""[,;\t]"?(\[\s*[\[({]|\{\s*["'])""")


def find_records(stream: TextStream, request: Request, *, tables: bool = False) -> Iterator[Record] | None:
    """Give the records of a stream, or None if it has lines of another format. A pipe is read until it shows.

    With `tables`, the rows of any CSV or TSV file are records too.
    """
    if (kind := stream.binary_kind()) in (PARQUET, ARROW):
        return _arrow_records(stream, is_parquet=kind == PARQUET)
    if kind == SPACY:
        return markup.spacy_records(stream)
    if request.format in (None, "jsonl") and stream.suffix == ".ann":
        return iter([markup.brat_record(stream)])
    if request.format == "jsonl" or (request.format is None and stream.suffix in JSON_SUFFIXES):
        return _json_records(stream, request)
    if request.format not in (None, "csv", "tsv"):
        return None
    head = stream.head(lambda head: bool(head.strip(b"[{ \t\r\n"))).decode().lstrip("\ufeff \t\r\n")
    if request.format or stream.suffix in TABLE_SUFFIXES:
        is_export = request.labelled and ("annotation_id" in head.partition("\n")[0] or "'pyseqlab':" in head)
        return table_records(stream, request)[1] if tables or is_export else None
    if _START_OF_JSON.match(head[:1000]):
        return _json_records(stream, request)
    if stream.suffix == ".xml" or (request.labelled and _START_OF_XML.match(head[:1000])):
        return markup.xml_records(stream)
    if stream.suffix in (".yml", ".yaml") or (request.labelled and _START_OF_YAML.match(head[:1000])):
        return markup.rasa_records(stream)
    return table_records(stream, request)[1] if tables and _JSON_IN_A_CELL.search(head) else None


def table_records(stream: TextStream, request: Request) -> tuple[Layout, Iterator[Record]]:
    """Give the layout of a table, and a record for each of its rows."""
    layout, origin = table_layout(stream, request), f"{stream.name}, line"

    def read(line: int, cells: list[str], ends: list[int]) -> ParsedRow | None:
        if line == layout.header_line or not (filled := filled_width(cells)):
            return None
        if filled > len(layout.names) or len(cells) < layout.width:
            raise ValueError(f"there are {len(cells)} cells, not {layout.width}: quote any with a separator")
        return Record(origin, line, dict(zip(layout.names, cells, strict=False))), "", 0, 0

    blocks = parse_blocks(stream, row_parser(stream, layout, request, read), request)
    return layout, (record for block in blocks for record in block.inputs)


def decode_json(text: str, start: int) -> tuple[Any, int]:
    """Decode the JSON value that starts at an offset, and find its end."""
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError:
        raise json.JSONDecodeError("it is nested too deeply", text, start) from None
    except json.JSONDecodeError:
        raise
    except ValueError:  # Python converts no integer of thousands of digits.
        return _DECODER_OF_HUGE_NUMBERS.raw_decode(text, start)


def _skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _not_json(error: Any, request: Request) -> str:
    remedy = "correct it" if request.labelled else f"correct it, or say {FOR_PROSE}"
    return f"this is not JSON ({error.msg.removesuffix(' at').lower()}): {remedy}"


def _json_records(stream: TextStream, request: Request) -> Iterator[Record]:
    """Yield the records of JSON Lines as they arrive, or else those of an array or under a wrapper's keys."""
    is_one_line = stream.newline not in stream.head(bool).strip()
    origin, lines, blank, is_first = f"{stream.name}, line", stream.lines(), "", True
    for number, line in enumerate(lines, 1):
        start = 0 if line[0] == "{" else _skip_space(line, 0)
        if start == len(line):
            blank += line
            continue
        if is_first and (_START_OF_ARRAY.match(line, start) or line.rstrip()[-1] in "{[,:"):
            yield from _whole_json(stream, "".join(chain("\n" * (number - 1), [line], lines)), request)
            return
        try:
            value, end = decode_json(line, start)
            if line[end:].strip():
                raise json.JSONDecodeError("more follows the record", line, end)
            items = _unwrapped(value) if is_first and is_one_line else None
            record = Record(origin, number, _fields(value), blank + line if type(value) is dict else "")
        except ValueError as error:
            is_syntax = isinstance(error, json.JSONDecodeError)
            request.refuse(f"{origin} {number}", _not_json(error, request) if is_syntax else str(error))
        else:
            yield from _numbered(stream.name, zip(items, repeat("")), request) if items else [record]
        blank, is_first = "", False


def _whole_json(stream: TextStream, text: str, request: Request) -> Iterator[Record]:
    """Yield the items of arrays, and any objects that take several lines."""

    def values() -> Iterator[tuple[Any, str]]:
        at, in_array = (first := _skip_space(text, 0)), False
        while (at := _skip_space(text, at)) < len(text):
            if text[at] in (",]" if in_array else ",["):
                at, in_array = at + 1, text[at] == "[" or (in_array and text[at] == ",")
                continue
            start, (value, at) = at, decode_json(text, at)
            with stream.naming_errors():
                items = _unwrapped(value) if start == first and not text[at:].strip() else []
            yield from zip(items, repeat("")) if items else [(value, text[start:at])]
        if in_array:
            raise stream.fault(None, "the JSON array is never closed: export the file again")

    stream.is_between_blocks = False
    try:
        yield from _numbered(stream.name, values(), request)
    except json.JSONDecodeError as error:
        raise stream.fault(error.lineno, _not_json(error, request)) from None


def _numbered(name: str, values: Iterable[tuple[Any, str]], request: Request) -> Iterator[Record]:
    """Make a record of each value, which comes with its JSON if it has any."""
    origin = f"{name}, record"
    for number, (value, source) in enumerate(values, 1):
        try:
            fields = _fields(value)
        except ValueError as error:
            request.refuse(f"{origin} {number}", str(error))
        else:
            yield Record(origin, number, fields, source if fields is value else "")


def _fields(value: Any) -> Fields:
    match value:
        case dict():
            return value
        case [str(text), dict(annotations)]:
            return {"text": text} | (annotations or {"entities": []})
        case [str(text), list(spans)]:
            return {"text": text, "entities": spans}
    raise ValueError('this is not a JSON object, nor a pair such as ["text", {"entities": []}]')


def _unwrapped(value: Any) -> list[Any]:
    """List the records that an object holds under its keys. There are none if it is a record itself."""
    if not isinstance(value, dict) or "answer" in value:
        return []
    parts = list(value.values())
    if parts and all(isinstance(part, dict) for part in parts):
        if all(key.isdecimal() for part in parts for key in part):  # pandas writes columns of numbered cells.
            return [{name: column.get(key) for name, column in value.items()} for key in parts[0]]
        if len(parts) > 1 and any(map(_has_input, parts)) and "data" not in value:
            return parts
    if _has_input(value) or "predictions" in value:
        return []
    if value.keys() >= {"columns", "data"} and isinstance(value["data"], list):  # This is pandas' "split".
        return [dict(zip(value["columns"], row, strict=False)) for row in value["data"] if type(row) is list]
    if isinstance(value.get("data"), dict) and str in map(type, value["data"].values()):  # This is one task.
        return []
    lists = {
        key: part
        for holder in (value, *(part for part in parts if isinstance(part, dict)))
        for key, part in holder.items()
        if isinstance(part, list) and any(isinstance(item, dict | list) for item in part)
    }
    sizes = {key: sum(map(_text_size, items)) for key, items in lists.items()}
    if not sizes or max(sizes.values()) <= max((len(x) for x in parts if isinstance(x, str)), default=0):
        return []
    best = max(sizes, key=sizes.__getitem__)
    shapes = {key: set(x[0]) if isinstance(x[0], dict) else type(x[0]) for key, x in lists.items()}
    if len(alike := [key for key in lists if shapes[key] == shapes[best]]) > 1:
        raise ValueError(f"there are records under {' and '.join(map(repr, alike))}: save each in a file")
    return lists[best]


def _has_input(fields: Fields) -> bool:
    names = *INPUT_NAMES["sentence"], *INPUT_NAMES["document"]
    inputs = (value for key, value in fields.items() if is_named(key, *names))
    return any(isinstance(x[0] if isinstance(x, list) and x else x, str) for x in inputs)


def _text_size(item: Any, depth: int = 2) -> int:
    """Count the characters of the strings in a record."""
    if isinstance(item, dict | list) and depth >= 0:
        return sum(_text_size(x, depth - 1) for x in (item.values() if isinstance(item, dict) else item))
    return len(item) if isinstance(item, str) else 0


def _arrow_records(stream: TextStream, *, is_parquet: bool) -> Iterator[Record]:
    """Yield the rows of Parquet or Arrow. Hugging Face keeps the names of its classes in the metadata."""
    arrow = import_extra("pyarrow", "parquet", "reading Parquet and Arrow")
    is_random_access = stream.file.peek(6).startswith(b"ARROW1")
    file = stream.file if stream.file.seekable() else arrow.BufferReader(stream.file.read())
    try:
        if is_parquet:
            table = import_extra("pyarrow.parquet", "parquet", "reading Parquet").ParquetFile(file)
            schema, batches = table.schema_arrow, table.iter_batches(1024, use_threads=False)
        else:
            table = (arrow.ipc.open_file if is_random_access else arrow.ipc.open_stream)(file).read_all()
            schema, batches = table.schema, table.to_batches(1024)
        rows = chain.from_iterable(batch.to_pylist() for batch in batches)
        yield from _rows_with_names(f"{stream.name}, row", rows, _features_in(schema))
    except (arrow.ArrowException, OSError, ValueError) as error:
        raise stream.fault(None, f"the file is damaged ({error}): fetch it again") from None


def _features_in(schema: Any) -> Any:
    return json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features")


def records_in_memory(data: Any, request: Request) -> Iterator[Record]:
    """Give the records of dicts, a dict of columns, a DataFrame, an Arrow table or a Hugging Face Dataset."""
    origin = "the data, record"
    if isinstance(data, Mapping):
        if splits := [name for name, split in data.items() if hasattr(split, "features")]:
            raise ValueError(f"this holds several splits: choose one, as in data[{splits[0]!r}]")
        sizes = {len(x) if isinstance(x, Sized) and not isinstance(x, str) else -1 for x in data.values()}
        if len(sizes) > 1 or -1 in sizes:
            raise ValueError("this is neither a list of records nor a dict of equally long columns")
        data = [dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)]
    elif hasattr(data, "with_format"):
        return _rows_with_names(origin, data.with_format(None), data.features and data.features.to_dict())
    elif hasattr(data, "to_pylist"):
        return _rows_with_names(origin, data.to_pylist(), _features_in(data.schema))
    elif hasattr(data, "to_dicts"):
        data = data.to_dicts()
    elif hasattr(data, "notna"):
        data = data.astype(object).where(data.notna(), None).to_dict("records")
    if not isinstance(data, Iterable):
        raise TypeError(f"give a path, a list of paths, or records, not {type(data).__name__}")
    return _numbered("the data", ((_plain(row), "") for row in data), request)


def _plain(value: Any, depth: int = 16) -> Any:
    """Turn arrays, tuples and NumPy's numbers into what JSON would give."""
    if type(value) in (str, int) or not depth:
        return value
    if isinstance(value, Mapping) or hasattr(value, "_asdict"):
        items = (value if isinstance(value, Mapping) else value._asdict()).items()
        return {str(key): _plain(each, depth - 1) for key, each in items}
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return [each if type(each) is str else _plain(each, depth - 1) for each in value]
    return None if isinstance(value, float) and value != value else value


def _rows_with_names(origin: str, rows: Iterable[Fields], features: Any) -> Iterator[Record]:
    classes = {key: x for key, x in (features or {}).items() if "ClassLabel" in str(x)}
    for number, row in enumerate(rows, 1):
        yield Record(origin, number, row | {key: _named(row.get(key), x) for key, x in classes.items()})


def _named(value: Any, feature: Any) -> Any:
    """Put the names of a Hugging Face `ClassLabel` in place of its numbers. There, -1 stands for no label."""
    if isinstance(feature, list) or "feature" in feature:
        feature = feature[0] if isinstance(feature, list) else feature["feature"]
    if isinstance(value, list):
        return [_named(each, feature) for each in value]
    if isinstance(value, dict):
        return {key: _named(each, feature.get(key, {})) for key, each in value.items()}
    if feature.get("_type") != "ClassLabel" or type(value) is not int:
        return value
    return feature["names"][value] if 0 <= value < len(feature.get("names", ())) else None
