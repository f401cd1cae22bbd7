"""Extract spans from lines of text, from documents in a folder, from JSON, or from a table's cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pyseqlab.formats import jsonl
from pyseqlab.formats.corpus import corpus_files
from pyseqlab.formats.exports.json_tools import JsonRecord, read_records, text_of
from pyseqlab.formats.layout import Layout, ParsedBlock, unused_name
from pyseqlab.formats.text_input import (
    BLOCK_BYTES,
    Passage,
    PathLike,
    TextStream,
    read_passages,
    read_text,
    suffix_of,
)
from pyseqlab.models.raw_text._runs import Break
from pyseqlab.spans import Span
from pyseqlab.streaming.job import Job, JsonObject, encode_lines, json_lines, span_objects, to_json
from pyseqlab.text._wrapping import Unwrapper

_TABLE_SUFFIXES = (".csv", ".tsv")
_BRAT_SUFFIXES = (".ann", ".conf")
_LINE_BREAK = re.compile(r"[\r\n]\s*")


class ExtractorJob(Job):
    """An extractor answers in JSON Lines, unless its input is a table."""

    def __post_init__(self) -> None:
        if self.conllu or self.nbest:
            raise ValueError("--conllu and --nbest are for taggers, and this model extracts spans")
        self.predict([])  # It checks the choices.

    def label_folder(self, folder: PathLike) -> Iterator[bytes]:
        """Label each file under a folder as one text, unless it holds JSON or a table."""
        for path in corpus_files(folder):
            if suffix_of(path) in (*jsonl.JSONL.suffixes, *_TABLE_SUFFIXES):
                yield from self.label_file(path)
            elif suffix_of(path) not in _BRAT_SUFFIXES:
                labels = self.predict(texts := [read_text(path, self.request.encoding)])
                yield json_lines({"path": str(path), **each} for each in self.json_objects(texts, labels))

    def json_objects(self, inputs: list[Any], labels: list[Any]) -> Iterator[dict[str, Any]]:
        return (
            {"text": text, "spans": span_objects(spans)} for text, spans in zip(inputs, labels, strict=True)
        )

    def label_stream(self, stream: TextStream) -> Iterator[bytes]:
        format = self.request.format
        if format == "jsonl" or (format is None and jsonl.holds_json(stream)):
            return self._label_records(stream)
        is_table = self.request.names_columns or stream.suffix in _TABLE_SUFFIXES
        if format in ("raw", "text"):
            return self._label_lines(stream)
        return super().label_stream(stream) if format or is_table else self._label_text(stream)

    def answer(self, stream: TextStream, layout: Layout, block: ParsedBlock, labels: list[Any]) -> bytes:
        cells = labels if self.as_json else [to_json(span_objects(spans)) for spans in labels]
        return super().answer(stream, layout, block, cells)

    def predict(self, inputs: list[Any]) -> list[Any]:
        return list(self.model.predict(inputs, n_jobs=self.n_threads, **self.choices))

    def _label_lines(self, stream: TextStream) -> Iterator[bytes]:
        """Take each line as a text of its own, or with `wrapped` each paragraph."""
        for passage, _ in read_passages(stream, "paragraph" if self.wrapped else "line"):
            parts = list(passage.split(wrapped=self.wrapped))
            yield self.json_lines_of(stream, map(_describe, parts, self.predict([x.text for x in parts])))

    def _label_text(self, stream: TextStream) -> Iterator[bytes]:
        """Find the spans that `predict` finds in the whole text, a passage at a time."""
        reader = self.model._model.emissions.reader
        unit = ["line", "paragraph", "text"][max(reader.least_break - Break.NEW_LINE, 0)]
        for passage, plain in read_passages(stream, unit, unwrapper=Unwrapper() if reader.unwraps else None):
            [spans] = self.model._find([reader.read(passage.text, plain)], 1, self.n_threads, **self.choices)
            yield self.json_lines_of(stream, _by_line(passage, spans))

    def _label_records(self, stream: TextStream) -> Iterator[bytes]:
        if self.request.column is not None:
            raise stream.fault(None, "an extractor replaces no key, but adds one: leave out --column")
        for records in _record_blocks(stream):
            found = self.predict([text_of(record, self.request) for record in records])
            yield encode_lines(map(_with_spans, records, found))


def _describe(line: Passage, spans: Iterable[Sequence[Any]]) -> JsonObject:
    return {"line": line.line, "text": line.text, "spans": span_objects(spans, offset=line.offset)}


def _by_line(passage: Passage, spans: list[Span]) -> Iterator[JsonObject]:
    """Make an object for each line of a passage. Those that a span joins share one."""
    lines, stop = passage.split(wrapped=False), 0
    for text, number, offset in lines:
        start, first = offset - passage.offset, stop
        while stop < len(spans) and spans[stop].start < start + len(text):
            while spans[stop].end > start + len(text):
                last = next(lines)
                text = passage.text[start : last.offset - passage.offset + len(last.text)]
            stop += 1
        own = [(a - start, b - start, *rest) for a, b, *rest in spans[first:stop]]
        yield _describe(Passage(text, number, offset), own)


def _record_blocks(stream: TextStream) -> Iterator[list[JsonRecord]]:
    """Gather records into blocks. No record is kept waiting for input that has yet to arrive."""
    records, size = [], 0
    for record in read_records(stream):
        records.append(record)
        size += len(record.source)
        if size >= BLOCK_BYTES or stream.is_between_blocks:
            yield records
            records, size = [], 0
    yield records


def _with_spans(record: JsonRecord, spans: list[Span]) -> str:
    """Write a record on one line, with a last key for the spans. Prodigy keeps `spans` for its own."""
    key = unused_name(record.fields, *([] if "answer" in record.fields else ["spans"]))
    return f'{_LINE_BREAK.sub(" ", record.source)[:-1].rstrip()}, "{key}": {to_json(span_objects(spans))}}}'
