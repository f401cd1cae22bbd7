"""Find the texts and the spans in the JSON of doccano, Prodigy, Label Studio and spaCy.

A file has a record on each line, or has them as the items of one array.
"""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from typing import Any, NamedTuple

from pyseqlab.formats.exports.task import UNANNOTATED, LeftOut, RawSpan, Task
from pyseqlab.formats.layout import Request
from pyseqlab.formats.roles import INPUT_NAMES, is_named
from pyseqlab.formats.text_input import TextStream, option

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


Fields = dict[str, Any]

_NOT_ACCEPTED = "text", "rejected or skipped"
_SUPERSEDED = "annotation", "of a task that has a later or a ground-truth one"
_UNLABELLED = "span", "without a label"

_SPAN_KEYS = ("label", "labels", "entities", "ents", "spans", "annotations")


def _is_label_studio(fields: Fields) -> bool:
    return isinstance(fields.get("data"), dict) and not isinstance(fields.get("text"), str)


def _answer(fields: Fields) -> str:
    """Read Prodigy's verdict on a record or a span."""
    return str(fields.get("answer") or "").strip().lower()


def _is_span(item: Any) -> bool:
    match item:
        case [int() | float(), int() | float(), str(), *_]:
            return True
        case {"start": _} | {"start_offset": _}:
            return "label" in item or "labels" in item
    return False


def _span_key(fields: Fields, request: Request) -> str | None:
    """Find the key of the spans: the one named, else one that has some, else one that tools use for them."""
    if request.column is not None:
        return str(request.column) if isinstance(fields.get(str(request.column)), list) else None
    keys = [key for key in (*_SPAN_KEYS, *fields) if isinstance(fields.get(key), list)]
    filled = (key for key in keys if any(map(_is_span, fields[key])) and not key.startswith("predict"))
    usual = sorted((key for key in keys if key in _SPAN_KEYS), key=lambda key: bool(fields[key]))
    return next(filled, usual[0] if usual else None)


def hold_spans(records: Iterable[JsonRecord], request: Request) -> bool:
    """Say whether records are an export, and not documents with labels or tokens with tags."""
    has_any = False
    for _, fields, _ in islice(records, 1000):
        if _is_label_studio(fields):
            return "annotations" in fields or "completions" in fields
        if (key := _span_key(fields, request)) and fields[key]:
            return any(map(_is_span, fields[key])) and any(isinstance(x, str) for x in fields.values())
        has_any = has_any or key is not None or _answer(fields) in ("accept", "reject", "ignore")
    return has_any


def read_tasks(records: Iterable[JsonRecord], request: Request, left_out: LeftOut) -> list[Task]:
    """Read the annotated texts of one file. `left_out` counts what is passed over."""
    annotated = []
    for record in records:
        read = _label_studio_spans if _is_label_studio(record.fields) else _listed_spans
        try:
            spans = read(record.fields, request, left_out)
        except ValueError as error:
            raise ValueError(f"{record.place}: {error}") from None
        if spans is not None:
            annotated.append((record, spans))
    key = _text_key(annotated, request)

    # Prodigy has a record for each pass over a text, and for each annotator in that pass.
    tasks: dict[object, tuple[Task, dict[str, list[RawSpan]]]] = {}
    for record, spans in annotated:
        fields, text = record.fields, _text_at(record, key)
        identity = (str(fields["_input_hash"]), text) if "_input_hash" in fields else len(tasks)
        task = Task(record.place, _tool(fields), text, [], _group_of(record, request))
        _, passes = tasks.setdefault(identity, (task, {}))
        left_out[_SUPERSEDED] += (this_pass := str(fields.get("_task_hash"))) in passes
        passes[this_pass] = spans
    return [task._replace(spans=[*chain(*passes.values())]) for task, passes in tasks.values()]


def _group_of(record: JsonRecord, request: Request) -> str:
    """Read the key that --groups names. Label Studio keeps a user's keys in `data`, and Prodigy in `meta`."""
    if request.groups is None:
        return ""
    for holder in record.fields.get("data"), record.fields, record.fields.get("meta"):
        if isinstance(holder, dict) and holder.get(request.groups) not in (None, ""):
            return str(holder[request.groups])
    raise ValueError(
        f"{record.place}: {request.groups!r} is missing: add it, or choose another with --groups"
    )


def _tool(fields: Fields) -> str:
    if _is_label_studio(fields) or "annotation_id" in fields:
        return "Label Studio"
    if "answer" in fields or "spans" in fields:
        return "Prodigy"
    return "spaCy" if "entities" in fields and fields.keys().isdisjoint(["id", "relations"]) else "doccano"


def _listed_spans(fields: Fields, request: Request, left_out: LeftOut) -> list[RawSpan] | None:
    """Read the spans that a record lists under one key."""
    if _answer(fields) in ("reject", "ignore"):
        left_out[_NOT_ACCEPTED] += 1
        return None
    key = _span_key(fields, request)
    if key is None and _answer(fields) != "accept" and not fields.get("annotation_id"):
        left_out[UNANNOTATED] += 1
        return None
    items = fields[key] if key else []
    accepted = [item for item in items if not isinstance(item, dict) or _answer(item) in ("", "accept")]
    return [span for item in accepted for span in _raw_spans(item, left_out)]


def _label_studio_spans(fields: Fields, request: Request, left_out: LeftOut) -> list[RawSpan] | None:
    """Read the spans of a task's ground-truth annotation, or else of its latest."""
    every = _objects(fields.get("annotations", fields.get("completions")))
    done = [each for each in every if not (each.get("was_cancelled") or each.get("skipped"))]
    if not done:
        left_out[_NOT_ACCEPTED if every else UNANNOTATED] += 1
        return None
    left_out[_SUPERSEDED] += len(done) - 1
    chosen = max(
        reversed(done), key=lambda each: (bool(each.get("ground_truth")), str(each.get("updated_at") or ""))
    )
    spans = []
    for result in _objects(chosen.get("result")):
        value = result.get("value")
        if isinstance(value, dict) and request.column in (None, result.get("from_name")):
            if "hypertextlabels" in value or "paragraphlabels" in value:
                raise ValueError("these spans lie in HTML or a dialogue: only those of a <Text> tag are read")
            spans += _raw_spans(value, left_out) if "labels" in value and "start" in value else []
    return spans


def _objects(value: Any) -> list[Fields]:
    if value is not None and not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise ValueError(f"Label Studio has a list of objects where this has {value!r:.60}")
    return value or []


def _raw_spans(item: Any, left_out: LeftOut) -> list[RawSpan]:
    """Read a span, once for each of its labels."""
    match item:
        case [start, end, label, *_]:
            labels, quote = [label], None
        case {"start": start, "end": end} | {"start_offset": start, "end_offset": end}:
            labels, quote = item.get("labels", [item.get("label")]), item.get("text")
        case _:
            raise ValueError(f'{item!r:.60} is no span: write one as [start, end, "label"]')
    if not all(
        type(offset) is int or (type(offset) is float and offset.is_integer()) for offset in (start, end)
    ):
        raise ValueError(f"the offsets of {item!r:.80} are not whole numbers")
    if not isinstance(labels, list) or not all(type(x) in (str, int) and str(x).strip() for x in labels):
        raise ValueError(f"the label of {item!r:.80} is missing, or is no string")
    left_out[_UNLABELLED] += not labels
    quote = quote if isinstance(quote, str) else None
    return [RawSpan((int(start), int(end)), str(label).strip(), quote) for label in labels]


def _strings(fields: Fields) -> dict[str, str]:
    holder = fields["data"] if _is_label_studio(fields) else fields
    return {key: value for key, value in holder.items() if isinstance(value, str)}


def _text_key(annotated: list[tuple[JsonRecord, list[RawSpan]]], request: Request) -> str:
    """Find the text's key: the one named, else that with the spans' texts, a usual name or the most text."""
    if request.inputs is not None:
        return ",".join(map(str, request.input_list))
    quotes: Counter[str] = Counter()
    lengths: Counter[str] = Counter()
    for record, spans in annotated:
        for key, text in _strings(record.fields).items():
            quotes[key] += sum(span.quote in text for span in spans[:10] if span.quote)
            lengths[key] += len(text)
    lengths.pop(request.groups or "", None)
    names = INPUT_NAMES["document"]
    return max(
        lengths, key=lambda k: (quotes[k], k == "text", is_named(k, *names), lengths[k]), default="text"
    )


def _text_at(record: JsonRecord, key: str) -> str:
    if (text := _strings(record.fields).get(key)) is None:
        raise ValueError(
            f"{record.place}: {key!r} is missing or holds no text: choose with {option('inputs')}"
        )
    return text


def text_of(record: JsonRecord, request: Request) -> str:
    """Read the text of a record, annotated or not."""
    return _text_at(record, _text_key([(record, [])], request))
