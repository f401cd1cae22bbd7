"""Extract spans from lines of text, from documents in a folder, from JSON, or from a table's cells."""

import re
from collections.abc import Iterator
from typing import Any

from pyseqlab.formats import jsonl
from pyseqlab.formats.corpus import corpus_files
from pyseqlab.formats.exports.json_records import JsonRecord, read_records
from pyseqlab.formats.exports.json_tools import text_of
from pyseqlab.formats.layout import Block, Layout, unused_name
from pyseqlab.formats.text_input import BLOCK_BYTES, PathLike, TextStream, read_passages, read_text, suffix_of
from pyseqlab.spans import Span
from pyseqlab.streaming.details import span_details
from pyseqlab.streaming.job import TableJob, encode_lines, json_lines, to_json

_TABLE_SUFFIXES = (".csv", ".tsv")
_BRAT_SUFFIXES = (".ann", ".conf")
_LINE_BREAK = re.compile(r"[\r\n]\s*")


class ExtractorJob(TableJob):
    """The answer is JSON Lines, unless the input is a table."""

    def check(self) -> None:
        if self.conllu or self.nbest:
            raise ValueError("--conllu and --nbest are for taggers, and this model extracts spans")

    def files_in(self, folder: PathLike) -> list[tuple[PathLike, bool]]:
        suffixes = {path: suffix_of(path) for path in corpus_files(folder)}
        of_records = (*jsonl.JSONL.suffixes, *_TABLE_SUFFIXES)
        return [(path, x not in of_records) for path, x in suffixes.items() if x not in _BRAT_SUFFIXES]

    def label_document(self, path: PathLike) -> bytes:
        texts = [read_text(path, self.request.encoding)]
        return json_lines(
            {"path": str(path), **fields} for fields in self.details(texts, self.predict(texts))
        )

    def details(self, inputs: list[Any], labels: list[Any]) -> Iterator[dict[str, Any]]:
        return (
            {"text": text, "spans": span_details(spans)} for text, spans in zip(inputs, labels, strict=True)
        )

    def label_stream(self, stream: TextStream) -> Iterator[bytes]:
        format = self.request.format
        if format == "jsonl" or (format is None and jsonl.holds_json(stream)):
            return self._label_records(stream)
        is_table = self.request.names_columns or stream.suffix in _TABLE_SUFFIXES
        if format in ("raw", "text") or not (format or is_table):
            return self._label_lines(stream)
        return super().label_stream(stream)

    def answer(self, stream: TextStream, layout: Layout, block: Block, labels: list[Any]) -> bytes:
        cells = labels if self.as_json else [to_json(span_details(spans)) for spans in labels]
        return super().answer(stream, layout, block, cells)

    def _label_lines(self, stream: TextStream) -> Iterator[bytes]:
        for passage in read_passages(stream, wrapped=self.wrapped):
            parts = list(passage.parts(wrapped=self.wrapped))
            objects = (
                {"line": part.line, "text": part.text, "spans": span_details(spans, part.offset)}
                for part, spans in zip(parts, self.predict([part.text for part in parts]), strict=True)
            )
            yield self.line_objects(stream, objects)

    def _label_records(self, stream: TextStream) -> Iterator[bytes]:
        if self.request.column is not None:
            raise stream.fault(None, "an extractor replaces no key, but adds one: leave out --column")
        for records in _batches(stream):
            found = self.predict([text_of(record, self.request) for record in records])
            yield encode_lines(map(_with_spans, records, found))


def _batches(stream: TextStream) -> Iterator[list[JsonRecord]]:
    """Records in lists of a useful size. None is kept waiting for input that has yet to arrive."""
    records, size = [], 0
    for record in read_records(stream):
        records.append(record)
        size += len(record.source)
        if size >= BLOCK_BYTES or stream.is_between_blocks:
            yield records
            records, size = [], 0
    yield records


def _with_spans(record: JsonRecord, spans: list[Span]) -> str:
    """The record as it was spelled, on one line, with a last key added. Prodigy has its own `spans`."""
    key = unused_name(record.fields, *([] if "answer" in record.fields else ["spans"]))
    return f'{_LINE_BREAK.sub(" ", record.source)[:-1].rstrip()}, "{key}": {to_json(span_details(spans))}}}'
