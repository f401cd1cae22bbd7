"""`pyseqlab predict`"""

import argparse
import codecs
import contextlib
import gzip
import json
import os
import sys
from collections.abc import Iterable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import IO, Any, cast

from pyseqlab.cli.console import Progress, say
from pyseqlab.cli.files import (
    add_file_arguments,
    add_jobs_argument,
    check_not_input,
    file_options,
    load_for_files,
)
from pyseqlab.errors import NoPathError
from pyseqlab.formats.documents import files_under, read_text
from pyseqlab.formats.guess import guess_layout
from pyseqlab.formats.guess_documents import guess_document_layout
from pyseqlab.formats.layout import Expected, Layout
from pyseqlab.formats.records import read_batches
from pyseqlab.formats.source import Source, open_source
from pyseqlab.formats.tagged import Block, read_blocks, write_labels
from pyseqlab.models.checks import check_integer
from pyseqlab.models.tagger import Tagger
from pyseqlab.reports.predictions import document_details, has_probabilities, sentence_details
from pyseqlab.reports.text import printable
from pyseqlab.storage.atomic import write_atomically
from pyseqlab.threads import thread_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("file", nargs="?", default="-", metavar="FILE", help="default: standard input")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument("--append", action="store_true", help="keep the file's labels, and add a last column")
    parser.add_argument("--json", action="store_true", help="answer with a JSON object on each line")
    parser.add_argument(
        "--confidence", action="store_true", help="add each label's confidence; implies --json"
    )
    parser.add_argument("--nbest", type=int, metavar="N", help="add the N best taggings; implies --json")
    add_jobs_argument(parser)
    add_file_arguments(parser)


def run(args: argparse.Namespace) -> None:
    model, expected = load_for_files(args.model)
    args.json = args.json or args.confidence or args.nbest is not None
    _check_plan(args, model)
    with _open_output(args.output) as output, Progress("lines", wanted=not output.isatty()) as progress:
        for answer in _answers(args, model, expected):
            output.write(answer)
            output.flush()
            progress.advance(answer.count(b"\n") if progress.is_wanted else 0)


def _check_plan(args: argparse.Namespace, model: Any) -> None:
    thread_count(args.jobs)
    if args.confidence and not has_probabilities(model):
        raise ValueError(
            f"a {type(model).__name__} has no confidences: train a crf, hmm or naive-bayes model"
        )
    if args.nbest is not None:
        check_integer("--nbest", args.nbest, at_least=1)
        if not isinstance(model, Tagger):
            raise ValueError("--nbest is for taggers: leave it out")
    inputs = [args.model, _descriptor(sys.stdin) if args.file == "-" else args.file]
    check_not_input(args.output or _descriptor(sys.stdout), inputs)


def _descriptor(stream: IO[str]) -> int:
    try:
        return stream.fileno()
    except (OSError, AttributeError):
        return -1


@contextlib.contextmanager
def _open_output(path: str | None) -> Iterator[Any]:
    if path is None:
        yield sys.stdout.buffer
    elif path.lower().endswith(".gz"):
        with write_atomically(path) as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
            yield packed
    else:
        with write_atomically(path) as file:
            yield file


def _answers(args: argparse.Namespace, model: Any, expected: Expected) -> Iterator[bytes]:
    """The output, a piece at a time. No piece waits for input that it does not need."""
    if os.path.isdir(args.file) and not isinstance(model, Tagger):
        yield from _classify_files(args, model)
        return
    with _open_input(args) as source:
        answers = (_tag if isinstance(model, Tagger) else _classify)(args, model, expected, source)
        if args.json or source.encoding == "utf-8":
            yield from answers
            return
        try:
            yield from codecs.iterencode(map(bytes.decode, answers), source.encoding)
        except UnicodeError:
            raise source.fault(
                None, f"a label cannot be written in {source.encoding}: ask for --json"
            ) from None


def _open_input(args: argparse.Namespace) -> contextlib.AbstractContextManager[Source]:
    if args.file != "-":
        return open_source(args.file, args.encoding, n_threads=thread_count(args.jobs))
    if sys.stdin.isatty():
        args.format = args.format or "text"
        say("Type a line to label it. Ctrl-D (on Windows, Ctrl-Z) ends the input.")
    return contextlib.nullcontext(
        Source(cast(BufferedReader, sys.stdin.buffer), "standard input", args.encoding)
    )


def _placed(args: argparse.Namespace, source: Source, layout: Layout) -> Layout:
    """The layout, with the labels going where --append wants them."""
    if args.json:
        return layout
    if layout.format == "conllu" and not layout.label_columns:
        cure = "ask for --json, or name one to replace, as in --column misc"
        if args.append:
            cure += ", without --append"
        raise source.fault(None, f"no CoNLL-U column is known to be for this model's labels: {cure}")
    if args.append and layout.format in ("conllu", "slash"):
        cure = "leave it out, or ask for --json"
        raise source.fault(None, f"the {layout.format} format has no room for --append: {cure}")
    return layout._replace(label_columns=()) if args.append else layout


def _tag(args: argparse.Namespace, tagger: Tagger, expected: Expected, source: Source) -> Iterator[bytes]:
    layout = _placed(args, source, guess_layout(source, file_options(args), expected, labelled=False))

    def with_tags(block: Block) -> tuple[Block, list[list[str]]]:
        try:
            return block, tagger.predict(block.sentences, n_jobs=args.jobs)
        except NoPathError as error:
            before = block.sentences[: error.sequence]
            line = block.lines[sum(map(len, before)) + error.position]
            word = block.sentences[len(before)][error.position]
            raise source.fault(line, f"no tagging is possible at {word!r}: train with smoothing") from None

    tagged = map(with_tags, read_blocks(source, layout, labelled=False))
    if not args.json:
        return write_labels(source, layout, tagger.labels_, tagged)
    return (
        _json_lines(
            sentence_details(tagger, block.sentences, tags, confidence=args.confidence, nbest=args.nbest)
        )
        for block, tags in tagged
    )


def _classify(
    args: argparse.Namespace, classifier: Any, expected: Expected, source: Source
) -> Iterator[bytes]:
    layout = _placed(
        args, source, guess_document_layout(source, file_options(args), expected, labelled=False)
    )
    for records in read_batches(source, layout):
        texts = [record.text for record in records if record.text is not None]
        labels = classifier.predict(texts, n_jobs=args.jobs)
        if args.json:
            yield _json_lines(document_details(classifier, texts, labels, confidence=args.confidence))
        else:
            label = iter(labels)
            yield _utf8(record.write("" if record.text is None else next(label)) for record in records)


def _classify_files(args: argparse.Namespace, classifier: Any) -> Iterator[bytes]:
    """`label<TAB>path` for each file under a folder."""
    for path in files_under(Path(args.file)):
        texts = [read_text(path, args.encoding)]
        labels = classifier.predict(texts)
        if args.json:
            [details] = document_details(classifier, texts, labels, confidence=args.confidence)
            yield _json_lines([{"path": str(path), **details}])
        else:
            yield _utf8([f"{labels[0]}\t{printable(str(path))}\n"])


def _json_lines(objects: Iterable[dict[str, Any]]) -> bytes:
    return _utf8(json.dumps(fields, ensure_ascii=False) + "\n" for fields in objects)


def _utf8(pieces: Iterable[str]) -> bytes:
    """JSON input can hold a lone surrogate, which goes back out as the escape it came in as."""
    return "".join(pieces).encode(errors="backslashreplace")
