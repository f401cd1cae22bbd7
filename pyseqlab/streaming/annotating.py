"""Write pre-annotations: texts with a model's answers, as an annotation tool imports them."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyseqlab.formats.records.containers import TABLE_SUFFIXES, find_records
from pyseqlab.formats.records.record import Record
from pyseqlab.formats.records.tools import pre_annotation, with_data
from pyseqlab.formats.text_input import PathLike, TextStream, read_passages, read_text, suffix_of
from pyseqlab.models.checks import check_integer
from pyseqlab.models.tagger import Tagger
from pyseqlab.streaming.extracting import BRAT_SUFFIXES, RECORD_SUFFIXES
from pyseqlab.streaming.job import Job, JsonObject, json_lines, to_json

TOOLS = ("label-studio", "doccano", "prodigy")


@dataclass(kw_only=True)
class AnnotatingJob(Job):
    """This job takes each record, each line, or each file of a folder as one text."""

    tool: str
    most_doubtful: int | None
    kept: list[tuple[float, int, JsonObject]] = field(default_factory=list)
    """This heap holds the most doubtful texts so far. Of equal ones, the earlier is kept."""
    n_read: int = 0
    n_written: int = 0

    extracts = True

    def __post_init__(self) -> None:
        if self.tool not in TOOLS:
            raise ValueError(f"name the tool to write for with --to: {' or '.join(TOOLS)}")
        if self.as_json or self.conllu or self.append or self.request.column is not None:
            raise ValueError("--to writes the tool's own format: leave out the other options of the answer")
        if isinstance(self.model, Tagger) and not self.model.scheme_:
            raise ValueError("--to writes spans or classes, and this tagger's labels mark no spans")
        if self.most_doubtful is not None:
            check_integer("most_doubtful", self.most_doubtful, at_least=1)
            if isinstance(self.model, Tagger):
                raise ValueError("--most-doubtful is for extractors and classifiers: leave it out")

    def find_records(self, stream: TextStream) -> Iterator[Record]:
        is_table = self.request.names_columns or stream.suffix in TABLE_SUFFIXES or bool(self.request.format)
        return find_records(stream, self.request, tables=is_table) or self._lines(stream)

    def _lines(self, stream: TextStream) -> Iterator[Record]:
        for passage, _ in read_passages(stream, "paragraph" if self.wrapped else "line"):
            for text, line, _ in passage.split(wrapped=self.wrapped):
                yield Record(f"{stream.name}, line", line, {"text": text.lstrip("\ufeff"), "line": line})

    def label_member(self, path: PathLike) -> Iterator[bytes]:
        if suffix_of(path) in RECORD_SUFFIXES:
            yield from self.label_file(path)
        elif suffix_of(path) not in BRAT_SUFFIXES:
            text = read_text(path, self.request.encoding).removeprefix("\ufeff")
            yield self._annotate([text], [{"file": "/".join(Path(path).parts[-2:])}])

    def label_records(self, stream: TextStream, records: list[Record]) -> Iterator[bytes]:
        layout, block = self.read_records(records)
        yield self._annotate(block.inputs, [_meta(record, layout.names[0]) for record in records])

    def _annotate(self, texts: list[str], metas: list[JsonObject]) -> bytes:
        metas = [meta for text, meta in zip(texts, metas, strict=True) if text.strip()]
        texts, model = [text for text in texts if text.strip()], self.model
        answers: list[Any]
        if isinstance(model, Tagger):
            answers, doubts = [model.predict_entities(text, wrapped=self.wrapped) for text in texts], []
        elif hasattr(model, "doubt"):
            answers, doubts = model.predict(texts, self.n_threads, **self.choices), model.doubt(texts)
        else:
            answers = list(map(str, self.predict(texts)))
            doubts = 1 - model.predict_proba(texts).max(axis=1) if texts else []
        for meta, doubt in zip(metas, doubts, strict=False):
            meta["doubt"] = round(float(doubt), 6)
        classes = list(map(str, model.labels_))
        tasks = [pre_annotation(self.tool, *row, classes) for row in zip(texts, answers, metas, strict=True)]
        if self.most_doubtful is None:
            return self._written(tasks)
        for task, doubt in zip(tasks, doubts, strict=True):
            self.n_read += 1
            push = heapq.heappush if len(self.kept) < self.most_doubtful else heapq.heappushpop
            push(self.kept, (doubt, -self.n_read, task))
        return b""

    def _written(self, tasks: list[JsonObject]) -> bytes:
        """Spell tasks as JSON Lines, or for Label Studio as the next items of one array."""
        if self.tool != "label-studio":
            return json_lines(tasks)
        first, self.n_written = self.n_written, self.n_written + len(tasks)
        items = ((",\n" if i else "[\n") + to_json(task) for i, task in enumerate(tasks, first))
        return "".join(items).encode(errors="backslashreplace")

    def finish(self) -> Iterator[bytes]:
        yield self._written([task for _, _, task in sorted(self.kept, reverse=True)])
        if self.tool == "label-studio":
            yield b"\n]\n" if self.n_written else b"[]\n"


def _meta(record: Record, text_key: str) -> JsonObject:
    """Keep a record's ids and other plain values, so that the annotated text can be traced."""
    fields: JsonObject = {"id": record.fields.get("id")} | with_data(record.fields)
    fields = fields | (fields["meta"] if isinstance(fields.get("meta"), dict) else {})
    plain = {key: x for key, x in fields.items() if isinstance(x, str | int | float) and key[:1] != "_"}
    return {
        key: value for key, value in plain.items() if key not in (text_key, "pyseqlab", "answer", "doubt")
    }
