"""What the commands share about files: the options that describe one, reading it, and guarding it."""

import argparse
import os
import stat
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

from pyseqlab.cli.console import say
from pyseqlab.formats.documents import read_collection
from pyseqlab.formats.guess_documents import DOCUMENT_FORMATS
from pyseqlab.formats.layout import FORMATS, Expected, Layout, Options
from pyseqlab.formats.source import open_source
from pyseqlab.formats.tagged import read_corpus
from pyseqlab.models.estimator import Estimator
from pyseqlab.models.load import load
from pyseqlab.models.tagger import Tagger
from pyseqlab.reports.text import counted
from pyseqlab.spans import ill_formed, infer_scheme, is_span_label

STRAYS_SHOWN = 10


class Data(NamedTuple):
    """Sentences and their tags, or texts and their labels."""

    inputs: list[Any]
    labels: list[Any]
    layout: Layout
    distinct: frozenset[str]

    @property
    def expected(self) -> Expected:
        """What a model trained on this would expect of another file."""
        return Expected(self.distinct, max(len(self.layout.input_columns), 1), self.layout)


def typed_text(argument: str) -> str:
    """An argument that is text, not a path. In an ASCII locale its UTF-8 arrives as escaped bytes."""
    return argument.encode(errors="surrogateescape").decode(errors="surrogateescape")


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading files", "Whatever is left out is recognised from the file.")
    formats = list(dict.fromkeys(FORMATS + DOCUMENT_FORMATS))
    group.add_argument("--format", choices=formats, metavar="NAME", help=f"one of {', '.join(formats)}")
    group.add_argument(
        "--column",
        type=typed_text,
        help="the labels: a number from 1, a header name, or upos, xpos, feats or upos+feats",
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


def file_options(args: argparse.Namespace) -> Options:
    return Options(args.format, args.column, args.inputs, args.header)


def load_for_files(path: str) -> tuple[Any, Expected]:
    """A model, and what it expects of a file."""
    model = load(path)
    if isinstance(model, Tagger) and model.token_kind_ == "features":
        raise ValueError(
            f"{path}: the model reads hand-made features, so use it from Python, with pyseqlab.load"
        )
    n_inputs = model.n_columns_ if isinstance(model, Tagger) else 1
    return model, Expected(frozenset(model.labels_), n_inputs, trained_layout(model))


def trained_layout(model: Estimator) -> Layout | None:
    """The layout that `train` noted. Metadata is open to anyone, so anything else there is ignored."""
    try:
        layout = Layout(**model.metadata_["layout"])
        columns = [*layout.input_columns, *layout.label_columns]
        are_in_range = all(type(column) is int and 0 <= column < layout.width for column in columns)
        are_named = len(layout.names) in (0, layout.width) and all(type(name) is str for name in layout.names)
    except (KeyError, TypeError):
        return None
    return layout if are_in_range and are_named else None


def read_documents(path: str, args: argparse.Namespace, expected: Expected) -> Data:
    _check_not_dash(path)
    texts, labels, layout = read_collection(path, args.encoding, file_options(args), expected)
    data = Data(texts, labels, layout, frozenset(labels))
    return _announce(path, data, counted(len(texts), "document"), expected)


def read_sentences(path: str, args: argparse.Namespace, expected: Expected, scheme: str | None) -> Data:
    """Read a tagged file, and point out labels that break the span `scheme`."""
    _check_not_dash(path)
    if os.path.isdir(path):
        raise ValueError(f"{path}: this is a folder: name a file in it, or use a document classifier")
    with open_source(path, args.encoding) as source:
        corpus = read_corpus(source, file_options(args), expected)
    data = Data(corpus.sentences, corpus.tags, corpus.layout, frozenset(chain.from_iterable(corpus.tags)))
    size = f"{counted(len(corpus.tags), 'sentence')}, {counted(len(corpus.lines), 'token')}"
    _announce(path, data, size, expected)
    scheme = infer_scheme(corpus.tags) if scheme == "auto" else scheme
    if scheme and all(is_span_label(label, scheme) for label in data.distinct):
        lines = corpus.lines_of(ill_formed(corpus.tags, scheme))
        shown = ", ".join(map(str, lines[:STRAYS_SHOWN])) + (", ..." if len(lines) > STRAYS_SHOWN else "")
        where = f"line {shown}" if len(lines) == 1 else f"lines {shown}"
        strays = f"; {counted(len(lines), 'stray label')} ({where}), read as conlleval would" if lines else ""
        say(f"{path}: spans in the {scheme} scheme{strays}")
    return data


def _check_not_dash(path: str) -> None:
    if path == "-":
        raise ValueError("only predict takes '-' for standard input: save the data, and name the file")


def _announce(path: str, data: Data, size: str, expected: Expected) -> Data:
    if not data.inputs:
        raise ValueError(f"{path}: the file is empty: give one with labelled data")
    say(f"{path}: {data.layout}; {size}, {counted(len(data.distinct), 'label')}")
    known = len(data.distinct & expected.labels)
    if expected.labels and 2 * known < len(data.distinct):
        amount = f"only {known:,}" if known else "none"
        say(f"{path}: the model has {amount} of these labels; does --column need setting?")
    return data


def check_not_input(output: str | int, inputs: Iterable[str | int | None]) -> None:
    """Refuse to write to a file that is being read, under any of its names. A number is a descriptor."""
    if not os.path.exists(output) or not stat.S_ISREG(os.stat(output).st_mode):
        return
    for path in inputs:
        if path is None or not os.path.exists(path):
            continue
        is_inside = isinstance(path, str) and isinstance(output, str) and _is_document_in(path, output)
        if is_inside or os.path.samestat(os.stat(path), os.stat(output)):
            name = next((name for name in (output, path) if isinstance(name, str)), "standard output")
            raise ValueError(f"{name}: this is also an input: write to another file")


def _is_document_in(folder: str, path: str) -> bool:
    return os.path.dirname(os.path.dirname(os.path.realpath(path))) == os.path.realpath(folder)
