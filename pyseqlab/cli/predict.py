"""`pyseqlab predict` labels files or standard input."""

import argparse
import contextlib
import gzip
import re
import sys
from collections.abc import Iterator
from typing import IO, Any

from pyseqlab.cli.console import counting_lines, say
from pyseqlab.cli.files import (
    add_file_arguments,
    add_jobs_argument,
    add_model_argument,
    check_not_input,
    file_options,
    load_with_rules,
    typed_text,
)
from pyseqlab.formats.records.tools import TOOLS
from pyseqlab.storage.atomic import write_atomically
from pyseqlab.streaming import predict_files
from pyseqlab.text.printing import without_controls


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_argument(parser)
    parser.add_argument("files", nargs="*", metavar="FILE", help="files or folders; default: standard input")
    parser.add_argument("-o", "--output", metavar="FILE", help="default: standard output")
    parser.add_argument("--append", action="store_true", help="add a column, even if --column names one")
    parser.add_argument("--json", action="store_true", help="answer with a JSON object on each line")
    parser.add_argument(
        "--confidence", action="store_true", help="add each label's confidence; implies --json"
    )
    parser.add_argument(
        "--nbest", type=int, metavar="N", help="add the N best taggings or classes; implies --json"
    )
    parser.add_argument("--conllu", action="store_true", help="answer in CoNLL-U, with the text's spacing")
    parser.add_argument(
        "--wrapped", action="store_true", help="join hard-wrapped lines, up to each blank one"
    )
    parser.add_argument(
        "--min-confidence",
        type=float,
        metavar="P",
        help="an extractor's least confidence; 0 keeps every span",
    )
    parser.add_argument(
        "--labels", action="append", type=typed_text, help="an extractor's only labels, parted by commas"
    )
    parser.add_argument("--redact", action="store_true", help="write the text with [LABEL] for each span")
    parser.add_argument(
        "--recall", type=float, metavar="R", help="the share of true spans to cover; for --redact, 0.98"
    )
    parser.add_argument(
        "--parse", action="store_true", help="write each text's values, as a row or an object"
    )
    parser.add_argument("--to", choices=TOOLS, help="write pre-annotations for this tool")
    parser.add_argument(
        "--most-doubtful", type=int, metavar="N", help="with --to, keep the N texts most worth annotating"
    )
    add_jobs_argument(parser)
    add_file_arguments(parser, labelled=False)


def execute(args: argparse.Namespace) -> None:
    model, names = load_with_rules(args), args.files or ["-"]
    if "-" in names and sys.stdin is None:
        raise ValueError("standard input is closed: name a file")
    if "-" in names and sys.stdin.isatty():
        args.format = args.format or "raw"
        say("Type a line to label it. Ctrl-D (on Windows, Ctrl-Z) ends the input.")
    inputs = [_descriptor(sys.stdin) if name == "-" else name for name in names]
    check_not_input(args.output or _descriptor(sys.stdout), [args.model, args.rules, *inputs])
    files: list[Any] = [sys.stdin.buffer if name == "-" else name for name in names]
    details = {"as_json": args.json, "confidence": args.confidence, "nbest": args.nbest}
    details |= {"conllu": args.conllu, "wrapped": args.wrapped, "min_confidence": args.min_confidence}
    details |= {"redact": args.redact, "recall": args.recall, "parse": args.parse}
    details |= {"to": args.to, "most_doubtful": args.most_doubtful}
    details["labels"] = args.labels and [
        label
        for text in args.labels
        for label in ([text] if text in model.labels_ else re.findall(r"[^,\s]+", text))
    ]
    answers = predict_files(
        model, files, append=args.append, n_jobs=args.jobs, **details, **file_options(args)
    )
    with _open_output(args.output) as output:
        if output.isatty():
            answers = map(_for_terminal, answers)
        elif sys.stderr.isatty():
            answers = counting_lines(answers)
        for answer in answers:
            output.write(answer)
            output.flush()


def _for_terminal(answer: bytes) -> bytes:
    return without_controls(answer.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def _descriptor(stream: IO[str]) -> int:
    try:
        return stream.fileno()
    except (OSError, AttributeError):
        return -1


@contextlib.contextmanager
def _open_output(path: str | None) -> Iterator[Any]:
    if path is None:
        yield sys.stdout.buffer
        return
    with write_atomically(path, may_seek=False) as file:
        if not path.lower().endswith(".gz"):
            yield file
            return
        with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
            yield packed
