"""What every kind of model does with a file: read a block, label it, and write the answer."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BufferedReader
from typing import Any

import numpy as np

from pyseqlab.errors import NoPathError
from pyseqlab.formats.corpus import corpus_files, files_under, read_document
from pyseqlab.formats.layout import Layout, ParsedBlock, Request
from pyseqlab.formats.registry import find_layout, read_blocks, write_labels
from pyseqlab.formats.text_input import PathLike, TextStream, open_text
from pyseqlab.text.printing import printable

JsonObject = dict[str, Any]

to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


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

    def __post_init__(self) -> None:
        """Refuse the options that do not suit this kind of model."""

    def label_file(self, file: PathLike | BufferedReader) -> Iterator[bytes]:
        with open_text(file, self.request.encoding, n_threads=self.n_threads) as stream:
            gap, self.gap = self.gap, b""
            if gap:
                yield gap
            yield from self.label_stream(stream)

    def label_folder(self, folder: PathLike) -> Iterator[bytes]:
        for path in corpus_files(folder):
            yield from self.label_file(path)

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
        has_token_rows = layout.width and not (self.request.documents or layout.lists or layout.quoted)
        self.leave_gap(block.text, stream, n_breaks=2 if has_token_rows else 1)
        return write_labels(block, labels, layout, self.request)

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

    def label_folder(self, folder: PathLike) -> Iterator[bytes]:
        """Label each file under a folder as one document."""
        for path in files_under(folder):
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


def json_lines(objects: Iterable[JsonObject]) -> bytes:
    return encode_lines(map(to_json, objects))


def encode_lines(lines: Iterable[str]) -> bytes:
    """Encode lines in UTF-8. A lone surrogate from JSON input goes out as the escape that it came in as."""
    return "\n".join([*lines, ""]).encode(errors="backslashreplace")
