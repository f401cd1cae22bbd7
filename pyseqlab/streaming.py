"""Label files and pipes a block at a time, so that memory does not grow with the input."""

import codecs
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import BufferedReader
from typing import Any

from pyseqlab.errors import NoPathError
from pyseqlab.formats.corpus import corpus_files, files_under, read_text
from pyseqlab.formats.layout import Block, Layout, Request
from pyseqlab.formats.stream import PathLike, TextStream, codec_name, open_text
from pyseqlab.formats.table import find_layout, read_blocks, write_labels
from pyseqlab.models.checks import check_integer
from pyseqlab.models.tagger import Tagger
from pyseqlab.reports.predictions import document_details, has_probabilities, sentence_details
from pyseqlab.reports.text import printable
from pyseqlab.threads import thread_count


def request_for(model: Any, **options: Any) -> Request:
    """The request for a file that suits a fitted model. `options` are those of `read_tagged`."""
    is_tagger = isinstance(model, Tagger)
    if is_tagger and model.token_kind_ == "features":
        raise ValueError("the model reads hand-made features, so use it from Python, with pyseqlab.load")
    request = Request("sentence" if is_tagger else "document", **options)
    return request.like(model.labels_, model.n_columns_ if is_tagger else 1, Layout.saved_in(model.metadata_))


def predict_files(
    model: Any,
    files: PathLike | BufferedReader | Iterable[PathLike | BufferedReader],
    *,
    append: bool = False,
    as_json: bool = False,
    confidence: bool = False,
    nbest: int | None = None,
    n_jobs: int | None = 1,
    **options: Any,
) -> Iterator[bytes]:
    """The input with the model's labels in it, a piece at a time, as `pyseqlab predict` writes it.

    `files` is a path, a folder, a binary stream, or a list of these. `options` are those of `read_tagged`.
    A column is added, unless `column` names one to replace and `append` is false. The answer is in the
    input's format and encoding. With `as_json`, `confidence` or `nbest` it is JSON Lines.
    """
    request = request_for(model, labelled=False, **options)
    if confidence and not has_probabilities(model):
        raise ValueError(
            f"a {type(model).__name__} has no confidences: train a crf, hmm or naive-bayes model"
        )
    if nbest is not None:
        check_integer("nbest", nbest, at_least=1)
        if request.documents:
            raise ValueError("nbest is for taggers: leave it out")
    as_json = as_json or confidence or nbest is not None
    job = _Prediction(model, request, append, as_json, confidence, nbest, thread_count(n_jobs))
    files = [files] if isinstance(files, str | os.PathLike | BufferedReader) else files
    answers = (answer for file in files for answer in job.label(file))
    return answers if as_json else _encoded(answers, request.encoding)


@dataclass
class _Prediction:
    model: Any
    request: Request
    append: bool
    as_json: bool
    confidence: bool
    nbest: int | None
    n_threads: int
    gap: bytes = b""
    """The line breaks that must follow the last file's answer if another comes, to keep the two apart."""

    def label(self, file: PathLike | BufferedReader) -> Iterator[bytes]:
        if not isinstance(file, str | os.PathLike):
            yield from self._label_stream(TextStream(file, "standard input", self.request.encoding))
        elif self.request.documents and os.path.isdir(file):
            yield from map(self._classify_whole, files_under(file))
        else:
            for path in corpus_files(file):
                with open_text(path, self.request.encoding, n_threads=self.n_threads) as stream:
                    yield from self._label_stream(stream)

    def _label_stream(self, stream: TextStream) -> Iterator[bytes]:
        layout = find_layout(stream, self.request)
        if self.append and not self.as_json:
            if layout.format in ("conllu", "slash"):
                cure = "leave it out, or ask for --json"
                raise stream.fault(None, f"the {layout.format} format has no room for --append: {cure}")
            layout = layout._replace(label_columns=())
        has_token_rows = layout.width and not (self.request.documents or layout.lists or layout.quoted)
        preceding: list[Any] = []
        if self.gap:
            yield self.gap
            self.gap = b""
        for block in read_blocks(stream, layout, self.request):
            labels = self._predict(stream, block, preceding)
            preceding = block.inputs[-1][-len(block.following) :] if block.following else []
            if self.as_json:
                yield _json_lines(self._details(block.inputs, labels))
                continue
            try:
                yield write_labels(block, labels, layout, self.request)
            except ValueError as error:
                raise stream.fault(None, str(error)) from None
            breaks = block.text[len(block.text.rstrip()) :].count(stream.newline)
            self.gap = stream.newline * ((2 if has_token_rows else 1) - breaks)

    def _predict(self, stream: TextStream, block: Block, preceding: list[Any]) -> list[Any]:
        """A block's labels. A piece of a long sentence is tagged together with the tokens around it."""
        inputs = list(block.inputs)
        if preceding:
            inputs[0] = preceding + inputs[0]
        if block.following:
            inputs[-1] = inputs[-1] + block.following
        try:
            labels: list[Any] = self.model.predict(inputs, n_jobs=self.n_threads)
        except NoPathError as error:
            before = inputs[: error.sequence]
            index = min(max(sum(map(len, before)) + error.position - len(preceding), 0), len(block.lines) - 1)
            problem = f"no tagging is possible at {inputs[len(before)][error.position]!r}"
            raise stream.fault(block.lines[index], f"{problem}: train with smoothing") from None
        if preceding:
            del labels[0][: len(preceding)]
        if block.following:
            del labels[-1][-len(block.following) :]
        return labels

    def _details(self, inputs: list[Any], labels: list[Any]) -> Iterator[dict[str, Any]]:
        if self.request.documents:
            return document_details(self.model, inputs, labels, confidence=self.confidence)
        return sentence_details(self.model, inputs, labels, confidence=self.confidence, nbest=self.nbest)

    def _classify_whole(self, path: PathLike) -> bytes:
        """`label<TAB>path` for a file that is one document."""
        texts = [read_text(path, self.request.encoding)]
        labels = self.model.predict(texts)
        if self.as_json:
            return _json_lines({"path": str(path), **details} for details in self._details(texts, labels))
        return f"{printable(str(labels[0]))}\t{printable(str(path))}\n".encode()


def _json_lines(objects: Iterable[dict[str, Any]]) -> bytes:
    """JSON input can hold a lone surrogate, which goes back out as the escape that it came in as."""
    lines = (json.dumps(fields, ensure_ascii=False) + "\n" for fields in objects)
    return "".join(lines).encode(errors="backslashreplace")


def _encoded(answers: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    if codec_name(encoding) == "utf-8":
        yield from answers
        return
    try:
        yield from codecs.iterencode(map(bytes.decode, answers), encoding)
    except UnicodeError:
        raise ValueError(f"a label cannot be written in {encoding}: ask for --json") from None
