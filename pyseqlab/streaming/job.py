"""What every kind of model does with a file: read a block, label it, and write the answer."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from io import BufferedReader
from itertools import chain, repeat
from typing import Any, ClassVar

import numpy as np

from pyseqlab.errors import NoPathError, warn
from pyseqlab.formats._writers import json_lines
from pyseqlab.formats.corpus import corpus_files, files_under, read_document
from pyseqlab.formats.layout import Layout, ParsedBlock, Request
from pyseqlab.formats.records.containers import JSON_SUFFIXES, TABLE_SUFFIXES, find_records
from pyseqlab.formats.records.examples import read_examples, with_answer
from pyseqlab.formats.records.keys import find_columns, find_text
from pyseqlab.formats.records.record import Record
from pyseqlab.formats.records.tools import with_data
from pyseqlab.formats.registry import find_layout, read_blocks, write_labels
from pyseqlab.formats.text_input import BLOCK_BYTES, NotTextError, TextStream, open_text, read_text, suffix_of
from pyseqlab.storage.atomic import PathLike
from pyseqlab.text.printing import printable

JsonObject = dict[str, Any]

RECORD_SUFFIXES = (*JSON_SUFFIXES, *TABLE_SUFFIXES, ".parquet", ".arrow", ".spacy")
BRAT_SUFFIXES = (".ann", ".conf")


@dataclass(kw_only=True)
class Job:
    """A job holds the model and the options of `predict_files`. Each kind of model has a subclass."""

    model: Any
    request: Request
    append: bool
    as_json: bool
    confidence: bool
    nbest: int | None
    conllu: bool
    wrapped: bool
    choices: dict[str, Any]
    """These are the options of an extractor's `predict`."""
    n_threads: int
    has_many_files: bool

    gap: bytes = b""
    """These line breaks must follow the last file's answer if another comes, to keep the two apart."""
    layout: Layout | None = None
    """This is the layout of the records that are being read."""
    extracts: ClassVar[bool] = False

    def __post_init__(self) -> None:
        """Refuse the options that do not suit this kind of model."""

    def label_file(self, file: PathLike | BufferedReader) -> Iterator[bytes]:
        with open_text(file, self.request.encoding) as stream:
            gap, self.gap = self.gap, b""
            if gap:
                yield gap
            records = self.find_records(stream)
            for block in _record_blocks(stream, records) if records else ():
                yield from self.label_records(stream, block)
            self.layout = None
            yield from () if records else self.label_stream(stream)

    def find_records(self, stream: TextStream) -> Iterator[Record] | None:
        return find_records(stream, self.request)

    def finish(self) -> Iterator[bytes]:
        """Write what has waited for the last file."""
        yield from ()

    def label_folder(self, folder: PathLike) -> Iterator[bytes]:
        for path in self.files_in(folder):
            try:
                yield from self.label_member(path)
            except NotTextError as error:
                warn(f"passed over {error}")

    def files_in(self, folder: PathLike) -> Iterable[PathLike]:
        return corpus_files(folder)

    def label_member(self, path: PathLike) -> Iterator[bytes]:
        """Label one of a folder's files."""
        return self.label_file(path)

    def read_records(self, records: list[Record]) -> tuple[Layout, ParsedBlock]:
        """Read the inputs of some records. A file's first ones show which keys hold them."""
        bare = [record._replace(fields=with_data(record.fields)) for record in records]
        layout = self.layout = self.layout or (find_text if self.extracts else find_columns)(
            bare, self.request
        )
        inputs = [example for _, example, _ in read_examples(bare, layout, self.request)]
        sizes = (1 if self.request.documents else len(example) for example in inputs)
        lines = array("q", chain.from_iterable(map(repeat, (record.number for record in records), sizes)))
        return layout, ParsedBlock(b"", inputs, [], lines, array("q"), [], [], records)

    def label_records(self, stream: TextStream, records: list[Record]) -> Iterator[bytes]:
        layout, block = self.read_records(records)
        yield self.answer(stream, layout, block, self.predict_block(stream, block))

    def label_stream(self, stream: TextStream) -> Iterator[bytes]:
        return self.label_blocks(stream, find_layout(stream, self.request))

    def label_blocks(self, stream: TextStream, layout: Layout) -> Iterator[bytes]:
        """Label the sentences or documents that the format's parser finds."""
        if self.append and not self.as_json:
            if layout.format in ("conllu", "slash"):
                remedy = "leave it out, or ask for --json"
                raise stream.fault(None, f"the {layout.format} format has no room for --append: {remedy}")
            layout = layout._replace(label_columns=())
        preceding: list[Any] = []
        for block in read_blocks(stream, layout, self.request):
            labels = self.predict_block(stream, block, preceding=preceding)
            preceding = block.inputs[-1][-len(block.following) :] if block.following else []
            with stream.naming_errors():
                yield self.answer(stream, layout, block, labels)

    def predict_block(
        self, stream: TextStream, block: ParsedBlock, *, preceding: Sequence[Any] = ()
    ) -> list[Any]:
        """Predict a block's labels. A segment of a long sentence is tagged with the tokens around it."""
        inputs = list(block.inputs)
        if preceding:
            inputs[0] = [*preceding, *inputs[0]]
        if block.following:
            inputs[-1] = inputs[-1] + block.following
        try:
            labels = self.predict(inputs)
        except NoPathError as error:
            before = inputs[: error.sequence]
            index = min(max(sum(map(len, before)) + error.position - len(preceding), 0), len(block.lines) - 1)
            raise no_tagging(stream, block.lines[index], inputs[len(before)][error.position]) from None
        if preceding:
            del labels[0][: len(preceding)]
        if block.following:
            del labels[-1][-len(block.following) :]
        return labels

    def predict(self, inputs: list[Any]) -> list[Any]:
        return list(self.model.predict(inputs, n_jobs=self.n_threads))

    def answer(self, stream: TextStream, layout: Layout, block: ParsedBlock, labels: list[Any]) -> bytes:
        if self.as_json:
            return json_lines(self.json_objects(block.inputs, labels))
        if block.records:
            return self.with_answers(stream, layout, block, labels)
        has_token_rows = layout.width and not (self.request.documents or layout.lists or layout.quoted)
        self.leave_gap(block.text, stream, n_breaks=2 if has_token_rows else 1)
        return write_labels(block, labels, layout, self.request)

    def with_answers(
        self, stream: TextStream, layout: Layout, block: ParsedBlock, answers: list[Any]
    ) -> bytes:
        """Write a block's records as JSON Lines, each with its answer."""
        replaced = layout.names[layout.label_columns[0]] if layout.label_columns and not self.append else None
        lines = map(partial(with_answer, name=layout.new_name, replaced=replaced), block.records, answers)
        self.leave_gap(answer := "".join(lines).encode(errors="backslashreplace"), stream)
        return answer

    def json_objects(self, inputs: list[Any], labels: list[Any]) -> Iterator[JsonObject]:
        """Describe each input and its labels as the object that `--json` writes."""
        raise NotImplementedError

    def json_lines_of(self, stream: TextStream, objects: Iterable[JsonObject]) -> bytes:
        """Write objects that are about lines of a file. Among several files, each object names its own."""
        named = ({"path": stream.name} | each for each in objects)
        return json_lines(named if self.has_many_files else objects)

    def leave_gap(self, written: bytes, stream: TextStream, *, n_breaks: int = 1) -> None:
        self.gap = stream.newline * (n_breaks - written[len(written.rstrip()) :].count(stream.newline))


class ClassifierJob(Job):
    def __post_init__(self) -> None:
        if self.conllu or self.wrapped:
            raise ValueError("a classifier labels whole texts: leave out --conllu and --wrapped")

    def files_in(self, folder: PathLike) -> Iterable[PathLike]:
        return files_under(folder)

    def label_member(self, path: PathLike) -> Iterator[bytes]:
        """Label a file as one document."""
        labels = self.predict(texts := [read_document(path, self.request.encoding)])
        if self.as_json:
            yield json_lines({"path": str(path), **each} for each in self.json_objects(texts, labels))
        else:
            yield f"{printable(str(labels[0]))}\t{printable(str(path))}\n".encode()

    def json_objects(self, inputs: list[Any], labels: list[Any]) -> Iterator[JsonObject]:
        names = self.model.labels_
        rows = self.model.predict_proba(inputs) if inputs and (self.confidence or self.nbest) else []
        for i, (text, label) in enumerate(zip(inputs, labels, strict=True)):
            answer: JsonObject = {"text": text, "label": label}
            if self.confidence:
                answer["confidence"] = round(float(rows[i].max()), 6)
            if self.nbest:
                best = np.argsort(-rows[i], kind="stable")[: self.nbest].tolist()
                answer["nbest"] = [
                    {"label": names[k], "confidence": round(float(rows[i][k]), 6)} for k in best
                ]
            yield answer


class WholeTextsJob(Job):
    """Such a job reads texts, not tokens. In a folder, each file is one text, unless it holds records."""

    extracts = True

    def is_table(self, stream: TextStream) -> bool:
        return self.request.names_columns or stream.suffix in TABLE_SUFFIXES

    def label_member(self, path: PathLike) -> Iterator[bytes]:
        if suffix_of(path) in RECORD_SUFFIXES:
            yield from self.label_file(path)
        elif suffix_of(path) not in BRAT_SUFFIXES:
            yield self.answer_file(str(path), read_text(path, self.request.encoding))

    def answer_file(self, path: str, text: str) -> bytes:
        raise NotImplementedError


def _record_blocks(stream: TextStream, records: Iterator[Record]) -> Iterator[list[Record]]:
    """Gather records into blocks. No record is kept waiting for input that has yet to arrive."""
    block, size = [], 0
    for record in records:
        block.append(record)
        size += len(record.source) or BLOCK_BYTES // 1024
        if size >= BLOCK_BYTES or stream.is_between_blocks:
            yield block
            block, size = [], 0
    yield from [block] * bool(block)


def no_tagging(stream: TextStream, line: int, token: object) -> ValueError:
    return stream.fault(line, f"no tagging is possible at {token!r}: train with smoothing")


def span_objects(spans: Iterable[Sequence[Any]], *, offset: int | None = None) -> list[JsonObject]:
    """Describe spans for JSON. If their text is only some of a file, `offset` is where it starts there."""
    objects = []
    for start, end, label, text, confidence in spans:
        objects.append(each := {"start": start, "end": end, "label": label, "text": text})
        if confidence is not None:
            each["confidence"] = round(confidence, 6)
        if offset is not None:
            each["file_start"], each["file_end"] = offset + start, offset + end
    return objects
