"""What one call of `predict_files` is to do."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pyseqlab.formats.layout import Request
from pyseqlab.formats.stream import PathLike, TextStream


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
