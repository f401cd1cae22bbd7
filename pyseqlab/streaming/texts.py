"""These jobs take each record, row or line, or each file of a folder, as one text: parsing and redacting."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pyseqlab.errors import warn
from pyseqlab.formats.layout import Layout, unused_name
from pyseqlab.formats.records.containers import TABLE_SUFFIXES, find_records, table_records
from pyseqlab.formats.records.examples import with_answer
from pyseqlab.formats.records.record import Record
from pyseqlab.formats.records.tools import with_data
from pyseqlab.formats.tables import as_text, spell_row
from pyseqlab.formats.text_input import PathLike, TextStream, read_passages, read_text, suffix_of
from pyseqlab.limits import MAX_NESTING
from pyseqlab.models.raw_text.coverage import RECALL
from pyseqlab.models.raw_text.redaction import replace_spans
from pyseqlab.spans import Span
from pyseqlab.streaming.extracting import BRAT_SUFFIXES, RECORD_SUFFIXES
from pyseqlab.streaming.job import Job, json_lines, to_json


@dataclass(kw_only=True)
class TextsJob(Job):
    table: Layout | None = None
    """This is the layout of the file that is being read, if that is a table."""

    extracts = True

    def __post_init__(self) -> None:
        if self.conllu or self.append or self.nbest or self.confidence or self.request.column is not None:
            raise ValueError("--to, --parse and --redact take no --conllu, --nbest, --confidence or --column")

    def find_records(self, stream: TextStream) -> Iterator[Record] | None:
        request, self.table = self.request, None
        is_table = request.names_columns or stream.suffix in TABLE_SUFFIXES
        if (records := find_records(stream, request)) is not None:
            return records
        if request.format in ("csv", "tsv") or (is_table and request.format is None):
            self.table, records = table_records(stream, request)
        return records or self.find_lines(stream)

    def find_lines(self, stream: TextStream) -> Iterator[Record] | None:
        def records() -> Iterator[Record]:
            for passage, _ in read_passages(stream, "paragraph" if self.wrapped else "line"):
                for text, line, _ in (lines := list(passage.split(wrapped=self.wrapped))):
                    stream.is_between_blocks = line == lines[-1].line
                    yield Record(stream.name, line, {"line": line, "text": text.lstrip("\ufeff")})

        return records()

    def label_member(self, path: PathLike) -> Iterator[bytes]:
        if suffix_of(path) in RECORD_SUFFIXES:
            yield from self.label_file(path)
        elif suffix_of(path) not in BRAT_SUFFIXES:
            text, self.table = read_text(path, self.request.encoding).removeprefix("\ufeff"), None
            yield self.answer_texts(
                [Record(str(path), 0, {"path": str(path), "text": text})], [text], ["text"]
            )

    def label_records(self, stream: TextStream, records: list[Record]) -> Iterator[bytes]:
        is_first = self.layout is None
        layout, block = self.read_records(records)
        if is_first and self.table and self.table.header_line and not self.as_json:
            yield self.header(self.table)
        self.leave_gap(answer := self.answer_texts(records, block.inputs, list(layout.names)), stream)
        yield answer

    def header(self, table: Layout) -> bytes:
        return table.header.encode() + b"\n"

    def answer_texts(self, records: list[Record], texts: list[str], keys: list[str]) -> bytes:
        """Write the answer for some records, whose texts are under these keys."""
        raise NotImplementedError


class ParsingJob(TextsJob):
    """A table gains a column for each label, and any other record the key `fields`."""

    def header(self, table: Layout) -> bytes:
        names = [unused_name(table.names, label, f"predicted {label}") for label in self._labels]
        return (table.header + spell_row(["", *map(as_text, names)], table)).encode()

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
class RedactingJob(TextsJob):
    """The answer has the input's shape. What is hidden in a record's text is so in its other fields too."""

    unread: set[str] = field(default_factory=set)

    def _hidden(self, texts: list[str]) -> list[list[Span]]:
        recall = RECALL if self.choices["recall"] is None else self.choices["recall"]
        return list(self.model.predict(texts, self.n_threads, **self.choices | {"recall": recall}))

    def find_lines(self, stream: TextStream) -> Iterator[Record] | None:
        return super().find_lines(stream) if self.as_json else None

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

    def answer_texts(self, records: list[Record], texts: list[str], keys: list[str]) -> bytes:
        holders = [with_data(record.fields) for record in records]
        found = {key: self._hidden([str(holder[key]) for holder in holders]) for key in keys}
        if unread := {key for holder in holders for key in holder} - {*keys, "line", *self.unread}:
            self.unread |= unread
            warn(
                f"these fields were not read: {', '.join(sorted(unread))}; name those to redact with --inputs"
            )
        redacted = []
        for i, (record, holder) in enumerate(zip(records, holders, strict=True)):
            texts_of = {key: replace_spans(str(holder[key]), found[key][i]) for key in keys}
            fields = _scrubbed(
                record.fields, [span for key in keys for span in found[key][i]], holder, texts_of
            )
            redacted.append(fields)
        if self.table and not self.as_json:
            return "".join(spell_row(fields.values(), self.table) for fields in redacted).encode()
        return json_lines(redacted)


def _scrubbed(
    fields: dict[str, Any], spans: list[Span], holder: dict[str, Any], texts: dict[str, str]
) -> Any:
    """Copy a record with its redacted texts. Its other fields may repeat them, or list tokens or spans."""
    # A short number may be hidden in the text, and be an id elsewhere.
    names = {span.text: f"[{span.label}]" for span in spans if len(span.text) > 3 or not span.text.isdigit()}
    copies = {str(holder[key]): text for key, text in texts.items()}

    def scrub(value: Any, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise ValueError("a record is nested too deeply to be redacted")
        if isinstance(value, dict):
            own = texts if value is holder else {}
            return {key: own[key] if key in own else scrub(x, depth + 1) for key, x in value.items()}
        if isinstance(value, list | tuple):
            return [scrub(item, depth + 1) for item in value]
        if not isinstance(value, str):
            return value if value is None or isinstance(value, int | float) else scrub(str(value), depth)
        if value in copies:
            return copies[value]
        is_item = depth > 1 + (holder is not fields) and value.strip()
        if is_item and (whole := next((name for name in names if value.strip() in name), None)):
            return names[whole]
        for name in sorted((name for name in names if name in value), key=len, reverse=True):
            value = re.sub(
                rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", names[name].replace("\\", r"\\"), value
            )
        return value

    return scrub(fields, 0)
