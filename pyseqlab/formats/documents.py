"""Read a whole collection of labelled documents, from one file or from a folder for each class."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pyseqlab.formats.guess_documents import LABEL_NAME, guess_document_layout
from pyseqlab.formats.layout import Column, Expected, Layout, Options
from pyseqlab.formats.records import read_records
from pyseqlab.formats.source import PathLike, Source, open_source, option

# The IMDB corpus keeps its unlabelled reviews beside the classes. The rest is left by file managers.
_NOT_DATA = ("unsup", "__MACOSX", "Thumbs.db", "desktop.ini")


class Collection(NamedTuple):
    texts: list[str]
    labels: list[str]
    layout: Layout


def read_documents(
    path: PathLike,
    *,
    column: Column | None = None,
    inputs: Sequence[Column] | None = None,
    format: str | None = None,
    encoding: str = "utf-8",
    header: bool | None = None,
) -> tuple[list[str], list[str]]:
    """(texts, labels) from a `label<TAB>text`, CSV or JSON Lines file, or a folder with a folder per class.

    `column` holds the label and `inputs` the text, by name or by number from 1. Several inputs are joined.
    """
    return read_collection(path, encoding, Options(format, column, inputs, header), Expected())[:2]


def read_collection(path: PathLike, encoding: str, options: Options, expected: Expected) -> Collection:
    if os.path.isdir(path):
        return _read_classes(Path(path), encoding)
    with open_source(path, encoding) as source:
        layout = guess_document_layout(source, options, expected, labelled=True)
        collection = Collection([], [], layout)
        for text, label, _ in read_records(source, layout, labelled=True):
            if text is not None:
                collection.texts.append(text)
                collection.labels.append(label)
    if options.column is None and not expected.labels:
        _check_labels(source, collection)
    if options.header is None and not layout.names:
        _check_first_label(source, collection.labels)
    return collection


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.name[0] != "." and path.name not in _NOT_DATA)


def files_under(folder: Path) -> Iterator[Path]:
    for path in _entries(folder):
        yield from files_under(path) if path.is_dir() else [path]


def read_text(path: PathLike, encoding: str) -> str:
    with open_source(path, encoding) as source:
        return b"".join(source.chunks()).decode("utf-8-sig")


def _read_classes(folder: Path, encoding: str) -> Collection:
    classes = [path for path in _entries(folder) if path.is_dir()]
    if not classes:
        raise ValueError(
            f"{folder}: there are no folders in it: put each class's files in a folder of its own"
        )
    files = [file for path in classes for file in _entries(path)]
    for file in files:
        if file.is_dir():
            raise ValueError(f"{file} is a folder, not a document: name the folder that holds the classes")
    texts = [read_text(file, encoding) for file in files]
    return Collection(texts, [file.parent.name for file in files], Layout("folder"))


def _check_labels(source: Source, collection: Collection) -> None:
    """Catch ids, titles or texts in a column that was taken for the label only because it was left over."""
    texts, labels, layout = collection
    if layout.names and LABEL_NAME.fullmatch(layout.names[layout.label_columns[0]]):
        return
    distinct = set(labels)
    wordier = sum(label.count(" ") for label in labels) > sum(text.count(" ") for text in texts)
    are_ids = len(distinct) > max(20, 0.9 * len(labels))
    are_swapped = (wordier or len(distinct) > 20) and len(distinct) > len(set(texts))
    if are_ids or are_swapped:
        column = layout.name_columns(layout.label_columns)
        problem = f"column {column} holds {len(distinct):,} different values, so it may not be the label"
        raise source.fault(None, f"{problem}: choose with {option('column')}")


def _check_first_label(source: Source, labels: list[str]) -> None:
    """Catch a header in unfamiliar words: its label occurs once, while every other is common."""
    counts = Counter(labels)
    if len(counts) > 2 and counts.pop(labels[0]) == 1 and min(counts.values()) >= 5:
        cure = "say --header or --no-header (in Python, header=), or delete the line"
        raise source.fault(1, f"{labels[0]!r} looks more like a heading than a label: {cure}")
