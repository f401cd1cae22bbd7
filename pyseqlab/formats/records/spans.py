"""Read the spans that a record holds, in whichever shape. Each is flattened into cells, which have roles."""

import ast
import contextlib
import json
import re
from collections.abc import Iterator
from itertools import accumulate, islice
from typing import Any, NamedTuple

from pyseqlab.formats.records.containers import decode_json
from pyseqlab.formats.records.record import Fields, RawSpan, Record, Task
from pyseqlab.formats.text_input import option
from pyseqlab.limits import MAX_NESTING

LABEL_CELL = re.compile(r"(?i)(.*[_.])?(type|label|tag|category|class|group)s?|label_")

_START_OF_VALUE = re.compile(r"""\s*(?=\[\s*[\[\]{("']|\{\s*["'}])""")
_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)


def parsed(value: Any) -> Any:
    """Read a list or an object that a table's cell, or a language model's answer, holds as a string."""
    if type(value) is not str:
        return value
    text = fenced[1] if "```" in value and (fenced := _FENCED.search(value)) else value
    if not (start := _START_OF_VALUE.match(text)):
        return value
    with contextlib.suppress(ValueError):
        found, end = decode_json(text, start.end())
        return value if text[end:].strip() else found
    with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return json.loads(json.dumps(ast.literal_eval(text.strip())))
    return value


def is_whole(number: Any) -> bool:
    if isinstance(number, str):
        return number.isdecimal() and len(number) < 19
    return type(number) is int or (type(number) is float and number.is_integer())


class SpanKeys(NamedTuple):
    """This is one way to read a record's text and spans. The last five fields are about a span's cells."""

    text: str
    keys: tuple[str, ...]
    are_fields: bool = False
    """If this is true, each key is itself a label, and holds quotes."""
    label: str = "label"
    quote: str = ""
    start: str = "start"
    """This is empty if the spans are quotes, with no offsets."""
    end: str = "end"
    end_is: str = "exclusive"
    """This is "exclusive", "inclusive" or "length"."""

    def __str__(self) -> str:
        cell = "" if self.label in ("label", "labels", "key") else f" with labels from {self.label!r}"
        return f"text from {self.text!r}, spans from {' and '.join(map(repr, self.keys))}{cell}"

    def items(self, fields: Fields) -> Iterator[Fields | RawSpan]:
        for key in self.keys:
            yield from _items(parsed(fields.get(key)), (key,) * self.are_fields)

    def task(self, record: Record, limit: int | None = None) -> Task:
        """Read a record's text and its first spans. If the text is a list of tokens, spaces join them."""
        text = record.fields.get(self.text)
        spans = [span for item in islice(self.items(record.fields), limit) for span in self._spans(item)]
        if type(text) is list and all(type(token) is str for token in text):
            edges = [0, *accumulate(len(token) + 1 for token in text)]
            text, spans = " ".join(text), [_between(edges, span) for span in spans] if self.start else spans
        if type(text) is not str:
            raise ValueError(f"{self.text!r} is missing or holds no text: choose with {option('inputs')}")
        return Task(record, text, spans)

    def _spans(self, item: Fields | RawSpan) -> list[RawSpan]:
        """Read a span, once for each of its labels."""
        if isinstance(item, RawSpan):
            return [item]
        labels, quote = item.get(self.label, item.get("key")), item.get(self.quote)
        quote = quote if type(quote) is str else None
        offsets: tuple[int, ...] = ()
        if self.start:
            start: Any = item.get(self.start)
            end: Any = item.get(self.end)
            if not (type(start) is type(end) is int or (is_whole(start) and is_whole(end))):
                raise ValueError(f"the offsets of {item!r:.80} are missing, or are not whole numbers")
            start, end = int(start), int(end)
            offsets = start, start + end if self.end_is == "length" else end + (self.end_is == "inclusive")
        elif quote is None:
            raise ValueError(f"the text of the span {item!r:.80} is missing")
        spans = []
        for label in labels if type(labels) is list else [labels]:
            if type(label) not in (str, int) or not (label := str(label).strip()):
                raise ValueError(f"the label of {item!r:.80} is missing, or is no string")
            spans.append(RawSpan(offsets, label, quote))
        return spans


def _between(edges: list[int], span: RawSpan) -> RawSpan:
    """Turn token indices into offsets, given where each token starts."""
    first, stop = span.offsets[0], span.offsets[-1]
    if not 0 <= first < stop < len(edges):
        raise ValueError(f"the token indices of a {span.label} span do not fit its {len(edges) - 1} tokens")
    return span._replace(offsets=(edges[first], edges[stop] - 1))


def _items(value: Any, names: tuple[str, ...] = ()) -> Iterator[Fields | RawSpan]:
    """Yield the cells of each span in a value. Of the keys above it, `names`, one may be its label."""
    if len(names) > MAX_NESTING:
        raise ValueError("the spans are nested too deeply")
    if type(value) is dict:
        columns = list(value.values())
        if all(type(x) is list and len(x) == len(columns[0]) for x in columns) and _has_label(value):
            value = [dict(zip(value, row, strict=True)) for row in zip(*columns, strict=True)]
        elif not ("start" in value and "end" in value and is_whole(value["start"]) and _has_label(value)):
            yield from (item for key, each in value.items() for item in _items(each, (*names, key)))
            return
    above = dict(zip(("key", "outer"), reversed(names), strict=False)) if names else {}
    is_one = type(value) is not list or (len(value) == 2 and type(value[0]) is type(value[1]) is int)
    for item in [value] if is_one else value:
        if type(item) is list and (not item or type(item[0]) is dict):  # Argilla has a list for each person.
            yield from _items(item, names)
        elif type(item) is list:
            yield above | _row_cells(item) if names else _row_cells(item)
        elif type(item) is RawSpan:
            yield item
        elif type(item) is dict:
            is_span = _has_label(item) or (len(item) > 1 and any(type(x) is not list for x in item.values()))
            yield from [above | _cells(item)] if is_span else _items(item, (*names, ""))
        elif item not in (None, "") and type(item) is not bool:
            if not names:
                raise ValueError(f'{item!r:.60} is no span: write one as [start, end, "label"]')
            yield above | {"text": str(item)}


def _has_label(cells: Fields) -> bool:
    return "label" in cells or any(map(LABEL_CELL.fullmatch, cells))


def _row_cells(row: list[Any]) -> Fields:
    """Name the cells of a list. Its numbers are offsets, and its strings a label and a quote."""
    if len(row) == 3 and type(row[2]) is str and type(row[0]) is type(row[1]) is int:
        return {"start": row[0], "end": row[1], "label": row[2]}
    flat = [cell for item in row for cell in (item if type(item) is list else [item])]
    numbers = zip(("start", "end", "label"), (x for x in flat if type(x) in (int, float)), strict=False)
    return dict([*numbers, *zip(("label", "quote"), (x for x in flat if type(x) is str), strict=False)])


def _cells(item: Fields, depth: int = 3) -> Fields:
    """Flatten an object, so that `"span": [0, 4]` becomes the cells `span.0` and `span.1`."""
    if list not in (kinds := set(map(type, item.values()))) and dict not in kinds:
        return item
    cells: Fields = {}
    for key, value in item.items():
        if type(value) is list and len(value) == 1:
            value = value[0]
        if type(value) is list and len(value) == 2 and type(value[0]) is int:
            value = {"0": value[0], "1": value[1]}
        if type(value) is dict and depth:
            cells |= {f"{key}.{name}": cell for name, cell in _cells(value, depth - 1).items()}
        else:
            cells[key] = value
    return cells
