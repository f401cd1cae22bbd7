"""The commands share these options that describe a file, and the check that no input is overwritten."""

import argparse
import os
import stat
from collections.abc import Iterable
from typing import Any

from pyseqlab.formats.corpus import files_under
from pyseqlab.formats.records.offsets import UNITS
from pyseqlab.formats.registry import FORMATS
from pyseqlab.formats.rule_files import read_rules
from pyseqlab.models.load import load


def typed_text(argument: str) -> str:
    """Decode an argument that is text, not a path. In an ASCII locale its UTF-8 arrives as escaped bytes."""
    return argument.encode(errors="surrogateescape").decode(errors="surrogateescape")


def add_file_arguments(parser: argparse.ArgumentParser, *, labelled: bool = True) -> None:
    group = parser.add_argument_group("reading files", "Whatever is left out is recognised from the file.")
    formats = ["jsonl", *FORMATS["sentence"] | FORMATS["document"]]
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
    if labelled:
        group.add_argument(
            "--unknown", type=typed_text, metavar="TAG", help="the tag of tokens whose label is unknown"
        )
        group.add_argument("--offsets", choices=UNITS, help="what an export's offsets count")
        group.add_argument(
            "--label-names",
            type=lambda text: typed_text(text).replace(",", " ").split(),
            metavar="NAMES",
            help="the names of labels that are numbers, from 0, parted by commas",
        )
        group.add_argument("--empty", choices=["negative", "skip"], help="what texts without spans are")
        group.add_argument("--approved", action="store_true", help="take predict's own answers as gold")
        group.add_argument(
            "--skip-faulty", action="store_true", help="leave out faulty records, and list them"
        )


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--rules", metavar="FILE", help="an extractor's rules, in place of those that it has")


def load_with_rules(args: argparse.Namespace) -> Any:
    model = load(args.model)
    if args.rules and not hasattr(model, "rules"):
        raise ValueError("--rules is for extractors: leave it out")
    return model.set_params(rules=read_rules(args.rules, encoding=args.encoding)) if args.rules else model


def add_jobs_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-j", "--jobs", type=int, default=1, metavar="N", help="threads; -1 is one per core")


def file_options(args: argparse.Namespace) -> dict[str, Any]:
    names = "format column inputs header encoding unknown offsets label_names empty approved skip_faulty"
    return {name: getattr(args, name) for name in names.split() if name in args}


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
