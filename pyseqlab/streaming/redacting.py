"""Redact files, records and tables, and keep their shape."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from pyseqlab.errors import warn
from pyseqlab.formats._writers import json_lines
from pyseqlab.formats.layout import Layout
from pyseqlab.formats.records.keys import find_text
from pyseqlab.formats.records.record import Record
from pyseqlab.formats.records.tools import with_data
from pyseqlab.formats.roles import INPUT_NAMES, is_named
from pyseqlab.formats.tables import spell_row
from pyseqlab.formats.text_input import TextStream, read_passages
from pyseqlab.limits import MAX_NESTING
from pyseqlab.models.raw_text.coverage import RECALL
from pyseqlab.models.raw_text.reader import TextReader
from pyseqlab.models.raw_text.redaction import hiding, replace_spans
from pyseqlab.spans import Span
from pyseqlab.streaming.records import RecordsJob


@dataclass(kw_only=True)
class RedactingJob(RecordsJob):
    """The answer has the input's shape. What is hidden in a record's text is so in its other fields too."""

    unread: set[str] = field(default_factory=set)

    def _hidden(self, texts: list[str]) -> list[list[Span]]:
        recall = RECALL if self.choices["recall"] is None else self.choices["recall"]
        return list(self.model.predict(texts, self.n_threads, **self.choices | {"recall": recall}))

    def find_lines(self, stream: TextStream) -> Iterator[Record] | None:
        return None

    def label_stream(self, stream: TextStream) -> Iterator[bytes]:
        """Redact a file as one text, so that a name is hidden throughout; or given a format, by lines."""
        unit = "text" if not self.request.format else "paragraph" if self.wrapped else "line"
        for passage, _ in read_passages(stream, unit):
            parts = [passage] if unit == "text" else list(passage.split(wrapped=self.wrapped))
            spans = [
                span._replace(start=span.start + shift, end=span.end + shift)
                for part, row in zip(parts, self._hidden([part.text for part in parts]), strict=True)
                for shift in [part.offset - passage.offset]
                for span in row
            ]
            self.leave_gap(answer := replace_spans(passage.text, spans).encode(), stream)
            yield answer

    def read_texts(self, records: list[Record]) -> tuple[Layout, list[str]]:
        """Choose the keys to redact. Unlike a text to label, they may hold anything."""
        self.layout = self.layout or find_text(
            [x._replace(fields=with_data(x.fields)) for x in records], self.request
        )
        for record in records:
            if missing := [key for key in self.layout.names if key not in with_data(record.fields)]:
                raise ValueError(f"{record.place}: {missing[0]!r} is missing: choose the text with --inputs")
        return self.layout, []

    def header(self, table: Layout) -> bytes:
        """Redact a header too, unless it surely is one."""
        is_sure = (
            self.request.header
            or self.request.inputs
            or any(is_named(x, *INPUT_NAMES["document"]) for x in table.names)
        )
        return (
            table.header if is_sure else replace_spans(table.header, *self._hidden([table.header]))
        ).encode() + b"\n"

    def answer_texts(self, records: list[Record], texts: list[str], keys: list[str]) -> bytes:
        holders = [with_data(record.fields) for record in records]
        given = [
            {key: _as_text(holder[key]) for key in keys if holder[key] is not None} for holder in holders
        ]
        found = iter(self._hidden([text for texts_by_key in given for text in texts_by_key.values()]))
        every = {
            key
            for x, holder in zip(records, holders, strict=True)
            for key in (*holder, *x.fields)
            if x.fields.get(key) is not holder
        }
        if unread := every - {*keys, *self.unread}:
            self.unread |= unread
            warn(
                f"these fields were not read: {', '.join(sorted(unread))}; name those to redact with --inputs"
            )
        redacted = []
        for record, holder, own in zip(records, holders, given, strict=True):
            spans = {key: next(found) for key in own}
            scrubber = _Scrubber([*chain(*spans.values())], self.model._finder.reader)
            rest = holder | dict.fromkeys(own)
            redacted.append(fields := scrubber.scrub(rest if holder is record.fields else record.fields))
            inner = fields if holder is record.fields else fields["data"]
            inner |= {key: replace_spans(own[key], spans[key]) for key in own}
        if self.table and not self.as_json:
            return "".join(spell_row(fields.values(), self.table) for fields in redacted).encode()
        return json_lines(redacted)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


class _Scrubber:
    """This hides some spans in the rest of their record, which may repeat the text or list its tokens."""

    def __init__(self, spans: list[Span], reader: TextReader) -> None:
        # A short number may be hidden in the text, and be an id elsewhere.
        names = [span for span in spans if len(span.text) > 3 or not span.text.isdigit()]
        self.hide = hiding(names, reader) if names else str
        self.words = {
            word: f"[{x.label}]" for x in spans for word in (*x.text.split(), *re.findall(r"\w+", x.text))
        }

    def scrub(self, value: Any, depth: int = 0, *, is_listed: bool = False) -> Any:
        if depth > MAX_NESTING:
            raise ValueError("a record is nested too deeply to be redacted")
        if isinstance(value, dict):
            keys = map(self.hide, value) if is_listed or depth > 1 else value
            return {
                key: self.scrub(x, depth + 1, is_listed=is_listed)
                for key, x in zip(keys, value.values(), strict=True)
            }
        if isinstance(value, list | tuple):
            return [self.scrub(item, depth + 1, is_listed=True) for item in value]
        if value is None or isinstance(value, bool):
            return value
        if is_listed and isinstance(value, str) and value in self.words:
            return self.words[value]
        hidden = self.hide(str(value))
        return value if isinstance(value, int | float) and hidden == str(value) else hidden
