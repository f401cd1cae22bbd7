"""What one call of `predict_files` is to do."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pyseqlab.errors import NoPathError
from pyseqlab.formats.corpus import files_under, read_document
from pyseqlab.formats.layout import Block, Layout, Request
from pyseqlab.formats.registry import find_layout, read_blocks, write_labels
from pyseqlab.formats.text_input import PathLike, TextStream
from pyseqlab.streaming.details import document_details
from pyseqlab.text.printing import printable


@dataclass
class Job:
    """The model and the options. There is a subclass for each kind of model."""

    model: Any
    request: Request
    append: bool
    as_json: bool
    confidence: bool
    nbest: int | None
    conllu: bool
    wrapped: bool
    n_threads: int

    has_many_files: bool = False
    gap: bytes = b""
    """The line breaks that must follow the last file's answer if another comes, to keep the two apart."""

    def check(self) -> None:
        """Refuse options that do not suit the model."""

    def files_in(self, folder: PathLike) -> list[tuple[PathLike, bool]]:
        """The files to label in a folder, and whether each is one document."""
        raise NotImplementedError

    def label_stream(self, stream: TextStream) -> Iterator[bytes]:
        raise NotImplementedError

    def label_document(self, path: PathLike) -> bytes:
        raise NotImplementedError

    def line_objects(self, stream: TextStream, objects: Iterable[dict[str, Any]]) -> bytes:
        """JSON Lines for some lines of a file. Among several files, each names its own."""
        return (
            json_lines({"path": stream.name} | each for each in objects)
            if self.has_many_files
            else json_lines(objects)
        )

    def leave_gap(self, written: bytes, stream: TextStream, n_breaks: int = 1) -> None:
        self.gap = stream.newline * (n_breaks - written[len(written.rstrip()) :].count(stream.newline))


to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


def json_lines(objects: Iterable[dict[str, Any]]) -> bytes:
    return encode_lines(map(to_json, objects))


def encode_lines(lines: Iterable[str]) -> bytes:
    """JSON input can hold a lone surrogate, which goes back out as the escape that it came in as."""
    return "\n".join([*lines, ""]).encode(errors="backslashreplace")


# Label the sentences or documents that a format's reader finds, and answer in that format.


class TableJob(Job):
    def label_stream(self, stream: TextStream) -> Iterator[bytes]:
        return self.label_table(stream, find_layout(stream, self.request))

    def label_table(self, stream: TextStream, layout: Layout) -> Iterator[bytes]:
        if self.append and not self.as_json:
            if layout.format in ("conllu", "slash"):
                remedy = "leave it out, or ask for --json"
                raise stream.fault(None, f"the {layout.format} format has no room for --append: {remedy}")
            layout = layout._replace(label_columns=())
        preceding: list[Any] = []
        for block in read_blocks(stream, layout, self.request):
            labels = self._predict_block(stream, block, preceding)
            preceding = block.inputs[-1][-len(block.following) :] if block.following else []
            try:
                yield self.answer(stream, layout, block, labels)
            except ValueError as error:
                raise stream.fault(None, str(error)) from None

    def predict(self, inputs: list[Any]) -> list[Any]:
        return list(self.model.predict(inputs, n_jobs=self.n_threads))

    def details(self, inputs: list[Any], labels: list[Any]) -> Iterator[dict[str, Any]]:
        """The answers as JSON objects."""
        raise NotImplementedError

    def answer(self, stream: TextStream, layout: Layout, block: Block, labels: list[Any]) -> bytes:
        if self.as_json:
            return json_lines(self.details(block.inputs, labels))
        has_token_rows = layout.width and not (self.request.documents or layout.lists or layout.quoted)
        self.leave_gap(block.text, stream, 2 if has_token_rows else 1)
        return write_labels(block, labels, layout, self.request)

    def _predict_block(self, stream: TextStream, block: Block, preceding: list[Any]) -> list[Any]:
        """A block's labels. A piece of a long sentence is tagged together with the tokens around it."""
        inputs = list(block.inputs)
        if preceding:
            inputs[0] = preceding + inputs[0]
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


def no_tagging(stream: TextStream, line: int, token: object) -> ValueError:
    return stream.fault(line, f"no tagging is possible at {token!r}: train with smoothing")


class ClassifierJob(TableJob):
    def check(self) -> None:
        if self.conllu or self.wrapped:
            raise ValueError("a classifier labels whole texts: leave out --conllu and --wrapped")

    def files_in(self, folder: PathLike) -> list[tuple[PathLike, bool]]:
        return [(path, True) for path in files_under(folder)]

    def details(self, inputs: list[Any], labels: list[Any]) -> Iterator[dict[str, Any]]:
        return document_details(self.model, inputs, labels, confidence=self.confidence, nbest=self.nbest)

    def label_document(self, path: PathLike) -> bytes:
        labels = self.predict(texts := [read_document(path, self.request.encoding)])
        if self.as_json:
            return json_lines({"path": str(path), **details} for details in self.details(texts, labels))
        return f"{printable(str(labels[0]))}\t{printable(str(path))}\n".encode()
