"""Extract spans from lines of text, from documents in a folder, from JSON, or from a table's cells."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pyseqlab.formats._writers import json_lines, to_json
from pyseqlab.formats.layout import Layout, ParsedBlock
from pyseqlab.formats.text_input import Passage, TextStream, read_passages
from pyseqlab.models.raw_text._runs import Break
from pyseqlab.spans import Span
from pyseqlab.streaming.job import JsonObject, WholeTextsJob, span_objects
from pyseqlab.text._wrapping import Unwrapper


class ExtractorJob(WholeTextsJob):
    """An extractor answers in JSON Lines, unless its input is a table."""

    def __post_init__(self) -> None:
        if self.conllu or self.nbest:
            raise ValueError("--conllu and --nbest are for taggers, and this model extracts spans")
        self.predict([])  # It checks the choices.

    def answer_file(self, path: str, text: str) -> bytes:
        return json_lines({"path": path, **each} for each in self.json_objects([text], self.predict([text])))

    def json_objects(self, inputs: list[Any], labels: list[Any]) -> Iterator[dict[str, Any]]:
        return (
            {"text": text, "spans": span_objects(spans)} for text, spans in zip(inputs, labels, strict=True)
        )

    def label_stream(self, stream: TextStream) -> Iterator[bytes]:
        format = self.request.format
        if format in ("raw", "text"):
            return self._label_lines(stream)
        return super().label_stream(stream) if format or self.is_table(stream) else self._label_text(stream)

    def answer(self, stream: TextStream, layout: Layout, block: ParsedBlock, labels: list[Any]) -> bytes:
        if block.records:
            if self.request.column is not None:
                raise stream.fault(None, "an extractor replaces no key, but adds one: leave out --column")
            return self.with_answers(stream, layout, block, list(map(span_objects, labels)))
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
        finder = self.model._finder
        reader = finder.reader
        unit = ["line", "paragraph", "text"][max(reader.least_break - Break.NEW_LINE, 0)]
        choices = dict(self.choices)
        # Any later line may repeat a name, or go on with the match of a pattern.
        if choices.pop("recall") is not None or finder.rules.patterns:
            for passage, _ in read_passages(stream, "text"):
                yield self.json_lines_of(stream, _by_line(passage, self.predict([passage.text])[0]))
            return
        unit = "paragraph" if unit == "line" and finder.rules.labels else unit
        for passage, plain in read_passages(stream, unit, unwrapper=Unwrapper() if reader.unwraps else None):
            [spans] = finder.find([reader.read(passage.text, plain)], self.n_threads, **choices)
            yield self.json_lines_of(stream, _by_line(passage, spans))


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
