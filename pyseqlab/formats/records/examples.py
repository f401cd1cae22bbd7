"""Turn records into examples: sentences with tags, documents with classes, or texts with spans."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby, pairwise
from math import exp, lgamma
from typing import Any

from pyseqlab.formats.layout import Layout, Request, unused_name
from pyseqlab.formats.records.containers import decode_json
from pyseqlab.formats.records.keys import as_cell, find_span_keys, no_spans
from pyseqlab.formats.records.offsets import fragments, in_characters, misfit, sample_of
from pyseqlab.formats.records.record import RawSpan, Record, Task
from pyseqlab.formats.records.spans import LABEL_CELL, SpanKeys, parsed
from pyseqlab.formats.records.tools import UNANNOTATED
from pyseqlab.formats.rows import SEVERAL_CLASSES, read_example
from pyseqlab.formats.text_input import option
from pyseqlab.text._scanner import scan
from pyseqlab.text.quotes import locate_quotes

CHANCE_AT_AN_END, CHANCE_INSIDE = 1e-5, 1e-18
"""A stretch without spans is suspect if it is less likely than this. Work usually stops short of an end."""

LEAST_SHARE, LEAST_TEXTS = 0.1, 20
"""Suspect stretches are refused if they hold this share of the texts, and each this many."""

_BETWEEN_VALUES = re.compile(r"[\s\ufeff{:,]*")
_LINE_BREAK = re.compile(r"[\r\n]\s*")


def read_examples(
    records: list[Record], layout: Layout, request: Request
) -> Iterator[tuple[Record, Any, Any]]:
    """Yield each record with its tokens and tags, or with its text and class."""
    input_keys = [layout.names[i] for i in layout.input_columns]
    label_keys = layout.label_column_names if request.labelled else []
    kinds = (str, int, float) if request.documents or not layout.lists else (str, list)
    is_one_text = request.documents and not input_keys[1:] and bool(label_keys)
    for record in records:
        fields = record.fields
        if is_one_text:  # The usual record needs none of what follows.
            text, label = fields.get(input_keys[0]), fields.get(label_keys[0])
            if type(text) is str and type(label) is str and label[:1].isalnum():
                yield record, text, label.strip()
                continue
        try:
            for key in input_keys:
                if not isinstance(fields.get(key), kinds):
                    raise ValueError(f"{key!r} is missing or holds no text: add it, or delete the record")
            inputs, labels = (
                [as_cell(fields[key]) for key in input_keys],
                [as_cell(fields.get(k)) for k in label_keys],
            )
            if request.documents and labels:
                if type(labels[0]) is list or record.is_checked or label_keys[0] not in fields:
                    labels = _classes(fields.get(label_keys[0]))
                if not labels:
                    request.notes.left_out["text", "without a class"] += 1
                    continue
            elif not (request.documents or layout.lists):  # The record is one token.
                inputs, labels = [[x] for x in inputs], [[x] for x in labels]
            yield record, *read_example(inputs, labels, request)
        except ValueError as error:
            request.refuse(record.place, str(error))


def _classes(value: Any) -> list[Any]:
    classes = as_cell(parsed(value))
    classes = classes if isinstance(classes, list) else [classes] if classes else []
    if any(name != classes[0] for name in classes):
        raise ValueError(SEVERAL_CLASSES.format(", ".join(map(str, classes))))
    return classes[:1]


def group_of(record: Record, key: str) -> str:
    """Read the key that --groups names. Prodigy keeps a user's keys in `meta`."""
    for holder in record.fields, record.fields.get("meta"):
        if isinstance(holder, dict) and holder.get(key) not in (None, ""):
            return str(holder[key])
    if record.tool == "brat":
        raise ValueError(f"{record.place}: brat's files have no keys: leave out --groups")
    raise ValueError(f"{record.place}: {key!r} is missing: add it, or choose another with --groups")


def joined_rows(records: list[Record]) -> list[Record]:
    """Make one record for each text, if there is a record for each span."""
    if not records or not records[0].fields.keys() >= {"text", "start", "end"}:
        return records
    if not any(map(LABEL_CELL.fullmatch, records[0].fields)):
        return records
    texts: dict[str, Record] = {}
    for record in records:
        span = {key: value for key, value in record.fields.items() if key != "text"}
        whole = record._replace(fields=record.fields | {"label": []})
        spans = texts.setdefault(str(record.fields.get("text")), whole).fields["label"]
        spans += [] if span.get("start") in (None, "") else [span]
    return list(texts.values())


def read_tasks(files: list[list[Record]], request: Request) -> list[Task]:
    """Read the texts and spans of a corpus. Only a file that lacks the corpus's keys gets keys of its own."""
    read: dict[int, list[Task]] = {}
    while pending := [i for i, records in enumerate(files) if records and i not in read]:
        keys = find_span_keys([record for i in pending for record in files[i]], request)
        if keys is None:
            if not read:
                raise no_spans([record for i in pending for record in files[i]])
            request.notes.left_out[UNANNOTATED] += sum(len(files[i]) for i in pending)
            break
        chosen = [i for i in pending if any(_has_keys(record, keys) for record in files[i])] or pending
        shapes = {i: _shape(files[i], keys) for i in chosen}
        if len(distinct := list(dict.fromkeys(filter(None, shapes.values())))) > 1:
            chosen = [i for i in chosen if shapes[i] in (None, distinct[0])]
            keys = find_span_keys([record for i in chosen for record in files[i]], request) or keys
        request.notes.keys = request.notes.keys or str(keys)
        file_of = {id(record): i for i in chosen for record in files[i]}
        read |= {i: [] for i in chosen}
        for task in _tasks([record for i in chosen for record in files[i]], keys, request):
            read[file_of[id(task.record)]].append(task)
    return _without_unread(_merged([read[i] for i in sorted(read)], request), request)


def _shape(records: list[Record], keys: SpanKeys) -> frozenset[str] | None:
    """Name the cells of a file's first span. Files that differ in those are of different tools."""
    with contextlib.suppress(ValueError):
        for record in records:
            for item in keys.items(record.fields):
                return frozenset([record.tool, *(item if isinstance(item, dict) else ())])
    return None


def _has_keys(record: Record, keys: SpanKeys) -> bool:
    return keys.text in record.fields and not record.fields.keys().isdisjoint(keys.keys)


def _tasks(records: list[Record], keys: SpanKeys, request: Request) -> Iterator[Task]:
    tasks, left_out = [], request.notes.left_out
    nothing = (None,) if keys.start else (None, "")  # A language model's empty answer is a failed one.
    if keys.end_is == "inclusive":
        request.notes.remarks.append("each span's end is read as its last character or token")
    for record in records:
        if not record.is_checked and all(record.fields.get(key) in nothing for key in keys.keys):
            left_out[UNANNOTATED] += 1
            continue
        try:
            tasks.append(keys.task(record))
        except ValueError as error:
            request.refuse(record.place, str(error))
    if not keys.start:
        for record, text, quotes, _ in tasks:
            spans, missing = locate_quotes(text, [(span.quote or "", span.label) for span in quotes])
            request.notes.missing += [f"{quote[:40]!r} in {record.place}" for quote, _ in missing]
            yield Task(record, text, [RawSpan((start, end), label) for start, end, label in spans], quotes)
        return
    if keys.quote not in ("", "text", "points.text"):  # Under another name it may be a synonym, as in Rasa.
        tasks = [x._replace(spans=[_without_synonym(span, x.text) for span in x.spans]) for x in tasks]
    some = sample_of(tasks)
    if some[2:] and not request.offsets and _may_count_tokens(some) and misfit(some) > 0.2:
        remedy = f"add a list of the tokens to each record, or else say characters with {option('offsets')}"
        raise ValueError(f"{some[0].record.place}: the offsets look like token indices: {remedy}")
    for task in in_characters(tasks, request):
        if any(span.offsets[2:] for span in task.spans):
            whole = [span for span in task.spans if _is_in_one_piece(span, task.text)]
            left_out["span", "in separate pieces"] += len(task.spans) - len(whole)
            task = task._replace(spans=[x._replace(offsets=(min(x.offsets), max(x.offsets))) for x in whole])
        yield task


def _may_count_tokens(tasks: list[Task]) -> bool:
    """Say whether the spans are very short, and their offsets no larger than the number of tokens."""
    lengths = [span.offsets[-1] - span.offsets[0] for task in tasks for span in task.spans]
    are_small = (max(x.offsets[-1] for x in task.spans) <= len(scan(task.text)[0]) for task in tasks)
    return sum(lengths) < 3 * len(lengths) and all(are_small)


def _without_synonym(span: RawSpan, text: str) -> RawSpan:
    return span if text[span.offsets[0] : span.offsets[1]] == span.quote else span._replace(quote=None)


def _is_in_one_piece(span: RawSpan, text: str) -> bool:
    """Say whether only white space parts a span's fragments. brat breaks a span at each line end."""
    return not any(text[end:start].strip() for (_, end), (start, _) in pairwise(sorted(fragments(span))))


def _merged(files: list[list[Task]], request: Request) -> list[Task]:
    """Join the files. If they are annotators' copies of the same texts, a text without spans counts once."""
    every = list(chain.from_iterable(files))
    copies: dict[tuple[str, str, int], list[Task]] = {}
    for tasks in files if files[1:] else ():
        seen: Counter[tuple[str, str]] = Counter()
        for task in tasks:
            seen[name := (str(task.record.fields.get("id")), task.text)] += 1
            copies.setdefault((*name, seen[name]), []).append(task)
    shared = {id(task) for tasks in copies.values() if tasks[1:] for task in tasks}
    has_copy = any(2 * sum(id(task) in shared for task in tasks) >= len(tasks) > 0 for tasks in files)
    if not has_copy or all(len({bool(task.spans) for task in tasks}) == 1 for tasks in copies.values()):
        return every
    merged = [x for tasks in copies.values() for x in [task for task in tasks if task.spans] or tasks[:1]]
    request.notes.left_out["text", "without spans that another file has too"] += len(every) - len(merged)
    return merged


def _without_unread(tasks: list[Task], request: Request) -> list[Task]:
    """Do as `empty` says with the texts without spans. If it is None, refuse those that look unread."""
    if request.empty not in (None, "negative", "skip"):
        raise ValueError(f"empty must be 'negative' or 'skip', not {request.empty!r}")
    if request.empty == "skip":
        request.notes.left_out["text", "without spans"] += sum(not task.spans for task in tasks)
        return [task for task in tasks if task.spans]
    if request.empty is None and (stretch := _suspect_stretch(tasks)):
        raise ValueError(
            f"{stretch[0].record.place}: {len(stretch):,} texts in a row have no spans, from here to "
            f"{stretch[-1].record.place}, so the annotation may be unfinished: with {option('empty')}, say "
            "skip to leave out the texts without spans, or negative if somebody read them and found none"
        )
    return tasks


def _suspect_stretch(tasks: list[Task]) -> list[Task]:
    """Give the longest stretch of texts without spans, if the longest few stand out and cannot be chance."""
    stretches = sorted((list(x) for is_blank, x in groupby(tasks, _may_be_unread) if is_blank), key=len)
    files = [list(some) for _, some in groupby(tasks, lambda task: task.record.origin)]
    ends = {id(task) for some in files for task in (some[0], some[-1])}
    n_blank = n_others = sum(map(len, stretches))
    for n_shorter, stretch in reversed(list(enumerate(stretches))):
        # People annotate many texts in a row, so unread stretches are few beside the texts with spans.
        if len(stretch) < LEAST_TEXTS or len(stretches) - n_shorter > 1 + (len(tasks) - n_blank) / 5:
            break
        # Each text after one without spans has none either, with a chance that is estimated from the shorter
        # stretches: `a` times one went on, and `b` times one ended or none began.
        n_others -= len(stretch)
        a, b = n_others - n_shorter + 1, n_shorter + (len(tasks) - n_blank) / 2 + 1
        if n_blank - n_others < LEAST_SHARE * len(tasks) or (
            n_shorter and len(stretch) < 3 * len(stretches[n_shorter - 1])
        ):
            continue
        if len(stretch) == len(tasks) or any(
            exp(lgamma(a + len(x)) - lgamma(a) + lgamma(a + b) - lgamma(a + b + len(x)))
            < (CHANCE_INSIDE if ends.isdisjoint(map(id, x)) else CHANCE_AT_AN_END)
            for x in stretches[n_shorter:]
        ):
            return stretches[-1]
    return []


def _may_be_unread(task: Task) -> bool:
    """Say whether nothing shows that somebody read a text: no span, no tool's word for it, and no intent."""
    fields = task.record.fields
    return not (task.spans or task.record.is_checked or fields.get("intent") or fields.get("cats"))


def with_answer(record: Record, answer: Any, *, name: str, replaced: str | None = None) -> str:
    """Spell a record as a line of JSON, with the answer under a key that is replaced or else added.

    A new key is called `name`, unless that is in use or a tool would take that key for its own.
    """
    source = record.source or json.dumps(record.fields, ensure_ascii=False, default=str)
    if not (record.source and record.origin.endswith("line")):
        source = _LINE_BREAK.sub(" ", source) + "\n"
    value = json.dumps(answer, ensure_ascii=False)
    if replaced is None:
        is_a_tool_s = not record.fields.keys().isdisjoint(["answer", "cats"])
        key = unused_name(record.fields, *[name] * (not is_a_tool_s))
        end = len(source.rstrip()[:-1].rstrip())
        return f'{source[:end]}, "{key}": {value}{source[end:]}'
    stop, found = 0, None
    while (gap := _BETWEEN_VALUES.match(source, stop)) and source[gap.end()] != "}":
        key, stop = decode_json(source, gap.end())
        start = len(source) - len(source[stop:].lstrip(" \t\r:"))
        _, stop = decode_json(source, start)
        found = (start, stop) if key == replaced else found
    if not found:
        raise ValueError(f"{record.place}: there is no {replaced!r} to replace: leave out --column")
    return source[: found[0]] + value + source[found[1] :]
