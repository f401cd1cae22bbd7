"""Write pre-annotations: texts with a model's answers, as an annotation tool imports them."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyseqlab.formats._writers import json_lines, to_json
from pyseqlab.formats.layout import Layout
from pyseqlab.formats.records.record import Record
from pyseqlab.formats.records.tools import TOOLS, pre_annotation, with_data
from pyseqlab.formats.text_input import TextStream
from pyseqlab.models.checks import check_integer
from pyseqlab.models.tagger import Tagger
from pyseqlab.streaming.job import JsonObject
from pyseqlab.streaming.records import RecordsJob


@dataclass(kw_only=True)
class AnnotatingJob(RecordsJob):
    tool: str
    most_doubtful: int | None
    kept: list[tuple[float, int, JsonObject]] = field(default_factory=list)
    """This heap holds the most doubtful texts so far. Of equal ones, the earlier is kept."""
    n_read: int = 0
    n_written: int = 0

    def __post_init__(self) -> None:
        if self.tool not in TOOLS:
            raise ValueError(f"name the tool to write for with --to: {' or '.join(TOOLS)}")
        super().__post_init__()
        if isinstance(self.model, Tagger) and not self.model.scheme_:
            raise ValueError("--to writes spans or classes, and this tagger's labels mark no spans")
        if self.most_doubtful is not None:
            check_integer("most_doubtful", self.most_doubtful, at_least=1)
            if isinstance(self.model, Tagger):
                raise ValueError("--most-doubtful is for extractors and classifiers: leave it out")

    def header(self, table: Layout) -> bytes:
        return b""

    def leave_gap(self, written: bytes, stream: TextStream, *, n_breaks: int = 1) -> None:
        """Leave none, since the tasks of all files form one list."""

    def answer_texts(self, records: list[Record], texts: list[str], keys: list[str]) -> bytes:
        metas = [_meta(record, keys) for text, record in zip(texts, records, strict=True) if text.strip()]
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


def _meta(record: Record, text_keys: list[str]) -> JsonObject:
    """Keep a record's ids and other plain values, so that the annotated text can be traced."""
    fields: JsonObject = {"id": record.fields.get("id")} | with_data(record.fields)
    fields = fields | (fields["meta"] if isinstance(fields.get("meta"), dict) else {})
    if not record.number:  # The folders above a file are nobody else's business.
        fields["path"] = "/".join(Path(record.origin).parts[-2:])
    plain = {key: x for key, x in fields.items() if isinstance(x, str | int | float) and key[:1] != "_"}
    return {
        key: value for key, value in plain.items() if key not in (*text_keys, "pyseqlab", "answer", "doubt")
    }
