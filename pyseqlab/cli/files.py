"""What the commands share about files: the options that describe one, reading it, and guarding it."""

import argparse
import os
import stat
from collections.abc import Iterable
from typing import Any

from pyseqlab.cli.console import say
from pyseqlab.formats.corpus import Corpus, files_under, read_corpus
from pyseqlab.formats.layout import Request
from pyseqlab.formats.table import FORMATS
from pyseqlab.reports.corpus import describe_corpus


def typed_text(argument: str) -> str:
    """An argument that is text, not a path. In an ASCII locale its UTF-8 arrives as escaped bytes."""
    return argument.encode(errors="surrogateescape").decode(errors="surrogateescape")


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading files", "Whatever is left out is recognised from the file.")
    formats = list(FORMATS["sentence"] | FORMATS["document"])
    group.add_argument("--format", choices=formats, metavar="NAME", help=f"one of {', '.join(formats)}")
    group.add_argument(
        "--column",
        type=typed_text,
        help="the labels, or for predict the column to replace: a number from 1, a name such as xpos, or "
        "several joined, as in upos+feats",
    )
    group.add_argument(
        "--inputs",
        type=lambda text: typed_text(text).split(","),
        metavar="COLUMNS",
        help="the word's column and any extra ones, such as 1,2; or a document's text",
    )
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether row 1 names the columns"
    )
    group.add_argument("--encoding", default="utf-8", help="such as latin-1 or utf-16 (default: %(default)s)")


def add_jobs_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-j", "--jobs", type=int, default=1, metavar="N", help="threads; -1 is one per core")


def file_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("format", "column", "inputs", "header", "encoding")}


def read_labelled(paths: list[str], request: Request, scheme: str | None) -> Corpus:
    """Read labelled data, and say what it holds."""
    if "-" in paths:
        raise ValueError("only predict takes '-' for standard input: save the data, and name the file")
    name = paths[0] + (f" and {len(paths) - 1:,} more" if paths[1:] else "")
    corpus = read_corpus(paths, request)
    if not corpus.inputs:
        kind = "folder" if os.path.isdir(paths[0]) else "file"
        raise ValueError(f"{name}: the {kind} is empty: give one with labelled data")
    for remark in describe_corpus(corpus, request, scheme):
        say(f"{name}: {remark}")
    return corpus


def check_not_input(output: str | int, inputs: Iterable[str | int | None]) -> None:
    """Refuse to write to a file that is being read, under any of its names. A number is a descriptor."""
    if not os.path.exists(output) or not stat.S_ISREG(os.stat(output).st_mode):
        return
    for path in inputs:
        if path is None or not os.path.exists(path):
            continue
        files = files_under(path) if isinstance(path, str) and os.path.isdir(path) else [path]
        if any(os.path.samestat(os.stat(file), os.stat(output)) for file in files):
            name = next((name for name in (output, path) if isinstance(name, str)), "standard output")
            raise ValueError(f"{name}: this is also an input: write to another file")
