"""The habits of Label Studio, Prodigy and doccano: what counts as annotated, and what each imports."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

from pyseqlab.formats.layout import Request
from pyseqlab.formats.records.record import Fields, Record
from pyseqlab.formats.records.spans import parsed
from pyseqlab.formats.text_input import option
from pyseqlab.spans import Span
from pyseqlab.text._scanner import scan

TOOLS = ("label-studio", "doccano", "prodigy")
"""`pre_annotation` writes for these."""

UNANNOTATED = "text", "that nobody annotated"

_NOT_ACCEPTED = "text", "rejected or skipped"
_SUPERSEDED = "annotation", "of a task that has a later or a ground-truth one"
_UNCHANGED = "text", f"with a model's own answer, unchanged (if it was checked, say {option('approved')})"
_UPLOAD = re.compile(r"/data/(upload|local-files)/\S+|\w+://\S+\.(txt|text|md|html?)(\?\S*)?")


def with_data(fields: Fields) -> Fields:
    """Give the fields that may hold a record's text. A task of Label Studio's keeps them under `data`."""
    if type(data := fields.get("data")) is not dict or type(fields.get("text")) is str:
        return fields
    has_tool_s_key = not fields.keys().isdisjoint(["annotations", "completions", "predictions"])
    return data if has_tool_s_key or fields.keys() <= {"id", "data", "meta"} else fields


def annotated(records: Iterable[Record], request: Request) -> list[Record]:
    """Keep the records of one file that count as annotated, each with its annotation under plain keys."""
    kept, left_out, n_superseded = [], request.notes.left_out, 0
    answers: dict[tuple[str, str], dict[str, Record]] = {}
    for record in records:
        fields = record.fields
        try:
            if "data" in fields and with_data(fields) is not fields:
                kept += _label_studio_task(record, request)
            elif "annotation_id" in fields:  # This is Label Studio's CSV or JSON-MIN.
                if fields["annotation_id"] in (None, ""):
                    left_out[UNANNOTATED] += 1
                else:
                    kept.append(record._replace(tool="Label Studio", is_checked=True))
            elif "status" in fields and "annotation" in fields and fields["status"] == "Discarded":  # Argilla
                left_out[_NOT_ACCEPTED] += 1
            elif "answer" in fields and _is_prodigy_s(fields, request):
                _check_whole_text_was_judged(fields)
                # Prodigy has a record for each pass over a text, and for each annotator in that pass.
                text = str(fields.get("_input_hash", record.place)), str(fields.get("text"))
                passes, this_pass = answers.setdefault(text, {}), str(fields.get("_task_hash"))
                n_superseded += this_pass in passes
                passes[this_pass] = record
            elif "meta" in fields and _is_unchanged(fields) and not request.approved:
                left_out[_UNCHANGED] += 1
            else:
                kept.append(record)
        except ValueError as error:
            request.refuse(record.place, str(error))
    for passes in answers.values():
        accepted = [record for record in passes.values() if _answer(record.fields) == "accept"]
        left_out[_NOT_ACCEPTED] += len(passes) - len(accepted)
        kept += [_prodigy_text(accepted)] if accepted else []
    left_out[_SUPERSEDED] += n_superseded
    for record in kept[:20]:
        if record.tool == "Label Studio" and _UPLOAD.fullmatch(_likely_text(record.fields)):
            remedy = 'import the texts themselves, or with valueType="url" put each file\'s text in its place'
            raise ValueError(
                f"{record.place}: the export holds the paths of files, not their texts: {remedy}"
            )
    return sorted(kept, key=lambda record: record.number) if answers else kept


def _likely_text(fields: Fields) -> str:
    return str(fields.get("text") or max((x for x in fields.values() if type(x) is str), key=len, default=""))


def _answer(fields: Fields) -> str:
    """Read Prodigy's verdict on a record or a span, or give "" if there is none."""
    answer = str(fields.get("answer")).strip().lower()
    return answer if answer in ("accept", "reject", "ignore") else ""


def _is_prodigy_s(fields: Fields, request: Request) -> bool:
    """Say whether a record has Prodigy's verdict, and not a class that happens to be called `answer`."""
    has_question = not fields.keys().isdisjoint(["_input_hash", "label", "accept", "spans"])
    return bool(_answer(fields)) and request.column != "answer" and (has_question or not request.documents)


def _check_whole_text_was_judged(fields: Fields) -> None:
    spans = fields["spans"] if isinstance(fields.get("spans"), list) else []
    is_ranked = any(isinstance(span, dict) and "rank" in span for span in spans)
    if _answer(fields) != "ignore" and spans and (is_ranked or fields.get("_view_id") in ("ner", "spans")):
        problem = "this is a yes-or-no answer about one span, so the rest of its text is unknown"
        raise ValueError(f"{problem}: complete it with Prodigy's ner.silver-to-gold")


def _prodigy_text(accepted: list[Record]) -> Record:
    """Join what the accepted tasks of one text say."""
    fields = {key: value for key, value in accepted[-1].fields.items() if key != "answer"}
    keys = tuple(key for key in ("spans", "accept", "label") if any(key in x.fields for x in accepted))
    for key in keys:
        values = [value for record in accepted if (value := record.fields.get(key)) not in (None, "")]
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
        fields[key] = [x for x in items if type(x) is not dict or "answer" not in x or _answer(x) == "accept"]
    return Record(*accepted[0][:2], fields, "", "Prodigy", True, keys)


def _label_studio_task(record: Record, request: Request) -> list[Record]:
    """Read a task's ground-truth annotation, or else its latest, into a key for each tag."""
    every = _objects(record.fields.get("annotations", record.fields.get("completions")))
    done = [each for each in every if not (each.get("was_cancelled") or each.get("skipped"))]
    if not done:
        request.notes.left_out[_NOT_ACCEPTED if every else UNANNOTATED] += 1
        return []
    request.notes.left_out[_SUPERSEDED] += len(done) - 1
    chosen = max(reversed(done), key=lambda x: (bool(x.get("ground_truth")), str(x.get("updated_at") or "")))
    results = [x for x in _objects(chosen.get("result")) if isinstance(x.get("value"), dict)]
    labelled = {str(x.get("id")) for x in results if "labels" in x["value"] and "id" in x}
    tags: dict[str, list[Any]] = {}
    for result in results:
        value, tag = result["value"], str(result.get("from_name", "label"))
        if "hypertextlabels" in value or "paragraphlabels" in value:
            raise ValueError("these spans lie in HTML or a dialogue: only those of a <Text> tag are read")
        paths = value.get("taxonomy") if isinstance(value.get("taxonomy"), list) else []
        labels = (
            value.get("labels")
            or value.get("choices")
            or value.get("rating")
            or ["/".join(map(str, x or ())) for x in paths]
        )
        if "start" not in value:
            tags.setdefault(tag, []).extend(labels if isinstance(labels, list) else [labels])
        elif "labels" in value or str(result.get("id")) not in labelled or tag == request.column:
            span = {key: value.get(key) for key in ("start", "end", "text")}
            tags.setdefault(tag, []).append(span | {"labels": labels})
    data = {f"data.{key}" if key in tags else key: value for key, value in record.fields["data"].items()}
    data = {key: value for key, value in data.items() if key == "meta" or not isinstance(value, list | dict)}
    return [record._replace(fields=data | tags, tool="Label Studio", is_checked=True, gold_keys=tuple(tags))]


def _objects(value: Any) -> list[Fields]:
    if value is not None and not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        raise ValueError(f"Label Studio has a list of objects where this has {value!r:.60}")
    return value or []


def _checksum(fields: Fields) -> str:
    """Sum up a record's annotation. doccano marks no text as checked, so only a change shows that one was."""
    value = fields.get("label") or fields.get("spans") or fields.get("accept") or []
    items = sorted(json.dumps(item, default=str) for item in (value if isinstance(value, list) else [value]))
    return f"{zlib.crc32(''.join(items).encode()):08x}"


def _is_unchanged(fields: Fields) -> bool:
    if not isinstance(meta := parsed(fields["meta"]), dict) or "pyseqlab" not in meta:
        return False
    return fields.keys().isdisjoint(["label", "spans", "accept"]) or meta["pyseqlab"] == _checksum(fields)


def pre_annotation(
    tool: str, text: str, answer: str | list[Span], meta: Fields, classes: Sequence[str]
) -> Fields:
    """Make the record that a tool imports for a text, with a model's class or spans as its suggestion."""
    if tool == "label-studio":
        kind = "choices" if isinstance(answer, str) else "labels"
        results = [
            {"id": f"p{i}", "from_name": "label", "to_name": "text", "type": kind, "value": value}
            for i, value in enumerate([{kind: [answer]}] if isinstance(answer, str) else _regions(answer))
        ]
        prediction = {"model_version": "pyseqlab", "result": results}
        prediction |= {"score": 1 - meta["doubt"]} if "doubt" in meta else {}
        return {"data": {"text": text, "meta": meta}, "predictions": [prediction]}
    fields: Fields = {"text": text}
    if tool == "doccano":
        units = [0, *accumulate(1 + (character > "\uffff") for character in text)]
        fields["label"] = (
            [answer] if isinstance(answer, str) else [[units[a], units[b], x] for a, b, x, *_ in answer]
        )
    elif isinstance(answer, str):
        fields |= {"options": [{"id": name, "text": name} for name in classes], "accept": [answer]}
    else:
        fields |= _prodigy_spans(text, answer)
    return fields | {"meta": meta | {"pyseqlab": _checksum(fields)}}


def _regions(spans: list[Span]) -> Iterator[Fields]:
    return ({"start": x.start, "end": x.end, "text": x.text, "labels": [x.label]} for x in spans)


def _prodigy_spans(text: str, spans: list[Span]) -> Fields:
    """Give spans with tokens that they fit, since Prodigy refuses a span that cuts one of its own tokens."""
    starts, ends = (edges.tolist() for edges in scan(text)[:2])
    cuts = sorted({0, len(text), *starts, *ends, *(edge for span in spans for edge in span[:2])})
    ranges = [(a, b) for a, b in pairwise(cuts) if text[a:b] != " "]
    tokens = [
        {"text": text[a:b], "start": a, "end": b, "id": i, "ws": text[b : b + 1] == " " and after != b}
        for i, ((a, b), (after, _)) in enumerate(pairwise([*ranges, (-1, -1)]))
    ]
    first, last = ({edges[side]: i for i, edges in enumerate(ranges)} for side in (0, 1))
    objects = [
        {"start": a, "end": b, "label": label, "token_start": first[a], "token_end": last[b]}
        for a, b, label, *_ in spans
    ]
    return {"tokens": tokens, "spans": objects}
