"""These jobs take each record, row or line, or each file of a folder, as one text: parsing and redacting."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from pyseqlab.errors import warn
from pyseqlab.formats._writers import json_lines, to_json
from pyseqlab.formats.layout import Layout, unused_name
from pyseqlab.formats.records.containers import find_records, table_records
from pyseqlab.formats.records.examples import with_answer
from pyseqlab.formats.records.keys import find_text
from pyseqlab.formats.records.record import Record
from pyseqlab.formats.records.tools import with_data
from pyseqlab.formats.roles import INPUT_NAMES, is_named
from pyseqlab.formats.tables import as_text, spell_row
from pyseqlab.formats.text_input import TextStream, read_passages
from pyseqlab.limits import MAX_NESTING
from pyseqlab.models.raw_text.coverage import RECALL
from pyseqlab.models.raw_text.reader import TextReader
from pyseqlab.models.raw_text.redaction import hiding, replace_spans
from pyseqlab.spans import Span
from pyseqlab.streaming.extracting import WholeTextsJob


@dataclass(kw_only=True)
class RecordsJob(WholeTextsJob):
    """Such a job takes each row, line or file as a record."""

    table: Layout | None = None
    """This is the layout of the file that is being read, if that is a table."""

    def __post_init__(self) -> None:
        if self.conllu or self.append or self.nbest or self.confidence or self.request.column is not None:
            raise ValueError("--to, --parse and --redact take no --conllu, --nbest, --confidence or --column")
        if hasattr(self.model, "rules"):
            self.model.predict([], **self.choices)  # It checks the choices.

    def find_records(self, stream: TextStream) -> Iterator[Record] | None:
        request, self.table = self.request, None
        if (records := find_records(stream, request)) is not None:
            return records
        if request.format in ("csv", "tsv") or (self.is_table(stream) and request.format is None):
            self.table, records = table_records(stream, request)
        return records or self.find_lines(stream)

    def find_lines(self, stream: TextStream) -> Iterator[Record] | None:
        def records() -> Iterator[Record]:
            for passage, _ in read_passages(stream, "paragraph" if self.wrapped else "line"):
                for text, line, _ in (lines := list(passage.split(wrapped=self.wrapped))):
                    stream.is_between_blocks = line == lines[-1].line
                    yield Record(stream.name, line, {"line": line, "text": text.lstrip("\ufeff")})

        return records()

    def answer_file(self, path: str, text: str) -> bytes:
        text, self.table = text.removeprefix("\ufeff"), None
        return self.answer_texts([Record(path, 0, {"path": path, "text": text})], [text], ["text"])

    def label_records(self, stream: TextStream, records: list[Record]) -> Iterator[bytes]:
        is_first = self.layout is None
        layout, texts = self.read_texts(records)
        if is_first and self.table and self.table.header_line and not self.as_json:
            yield self.header(self.table)
        self.leave_gap(answer := self.answer_texts(records, texts, list(layout.names)), stream)
        yield answer

    def read_texts(self, records: list[Record]) -> tuple[Layout, list[str]]:
        layout, block = self.read_records(records)
        return layout, block.inputs

    def header(self, table: Layout) -> bytes:
        raise NotImplementedError

    def answer_texts(self, records: list[Record], texts: list[str], keys: list[str]) -> bytes:
        """Write the answer for some records, whose texts are under these keys."""
        raise NotImplementedError


class ParsingJob(RecordsJob):
    """A table gains a column for each label, and any other record the key `fields`."""

    def header(self, table: Layout) -> bytes:
        names = [unused_name(table.names, label, f"predicted {label}") for label in self._labels]
        return (table.header + spell_row(["", *map(as_text, names)], table)).encode()

    def find_lines(self, stream: TextStream) -> Iterator[Record] | None:
        """Take a file as one text if the model's texts had several lines, unless a format says otherwise."""
        if self.request.format or not any(
            layer.emissions.fields.has_lines for layer in self.model._finder.layers
        ):
            return super().find_lines(stream)
        return iter(
            [Record(stream.name, 0, {"path": stream.name, "text": stream.text().removeprefix("\ufeff")})]
        )

    @property
    def _labels(self) -> list[str]:
        return list(self.choices["labels"] or self.model.labels_)

    def answer_texts(self, records: list[Record], texts: list[str], keys: list[str]) -> bytes:
        found = self.model.parse(texts, labels=self.choices["labels"], n_jobs=self.n_threads)
        lines = []
        for record, fields in zip(records, found, strict=True):
            if self.table and not self.as_json:
                values = [fields.get(label) or "" for label in self._labels]
                cells = [as_text(x) if isinstance(x, str) else to_json(x) for x in values]
                lines.append(spell_row([*record.fields.values(), *cells], self.table))
            else:
                lines.append(with_answer(record, fields, name="fields"))
        return "".join(lines).encode(errors="backslashreplace")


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
