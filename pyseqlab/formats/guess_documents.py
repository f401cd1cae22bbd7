"""Recognise a document file's format and columns from its name and its first lines."""

import re

from pyseqlab.formats.guess import are_quoted
from pyseqlab.formats.layout import Expected, Layout, Options, find_column, without_empty_end
from pyseqlab.formats.records import csv_rows, json_object
from pyseqlab.formats.source import Source, option

DOCUMENT_FORMATS = ("tsv", "csv", "jsonl", "text")

_TEXT_NAME = re.compile(r"(text|sentence|document|review|content|body|message|tweet|utterance)s?", re.I)
_LABEL_NAME = re.compile(r"labels?|class|category|sentiment|target|intent|topic|tag", re.IGNORECASE)
_ID_NAME = re.compile(r"(.*[ _])?(id|idx|index)|", re.IGNORECASE)


def guess_document_layout(source: Source, options: Options, expected: Expected, *, labelled: bool) -> Layout:
    """How to read `source`. Unless it must be `labelled`, a bare text on each line will do."""
    options.check_format(DOCUMENT_FORMATS)
    sample = source.sample(lambda head: not labelled and b"\n" in head.lstrip())
    lines = [line for line in sample if line.strip()]
    format = options.format or _guess_format(source, lines, expected, labelled)
    if format == "text" and labelled:
        raise source.fault(None, f"plain text has no labels: choose another {option('format')}")
    nothing_to_go_by = Layout("tsv", "\t", width=2, input_columns=[1], label_columns=[0])
    if format == "text" or not lines:
        return nothing_to_go_by if labelled else Layout("text")
    first_line = sample.index(lines[0]) + 1
    if format == "jsonl":
        keys = list(json_object(source, first_line, lines[0]))
        return _assign_columns(
            source, Layout(format, width=len(keys), names=keys), options, expected, labelled
        )

    separator = "\t" if format == "tsv" else _csv_separator(lines)
    rows = [line.split("\t") for line in lines] if format == "tsv" else _csv_rows(lines, separator)
    rows = [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]
    if not rows:
        return nothing_to_go_by if labelled else Layout("text")
    if options.header is None and not _is_header(rows[0]) and any(map(_is_header, rows[1:5])):
        raise source.fault(first_line, "this comes before the header: delete the lines above the header")
    names = without_empty_end(rows[0]) if _has_header(rows, options, expected) else []
    if names:
        width = len(names)
    elif format == "csv":
        width = max(len(without_empty_end(row)) for row in rows if len(row) == len(rows[0]))
    else:  # A further tab belongs to the text, unless the options speak of columns.
        has_more = options.column is not None or options.inputs is not None
        width = max(2, min(len(without_empty_end(row)) for row in rows)) if has_more else 2
    layout = Layout(format, separator, quoted=format == "csv", width=width, names=names)
    return _assign_columns(source, layout, options, expected, labelled)


def _guess_format(source: Source, lines: list[str], expected: Expected, labelled: bool) -> str:
    if not lines:
        return "tsv"
    if source.suffix in (".jsonl", ".ndjson", ".json") or re.fullmatch(r'\s*\{\s*".*":.*\}\s*', lines[0]):
        return "jsonl"
    firsts = [line.partition("\t")[0].strip() for line in lines if "\t" in line]
    if len(firsts) == len(lines) and are_quoted([line.split("\t") for line in lines]):
        return "csv"
    if source.suffix == ".csv" or any(_is_header(row) for mark in ",;" for row in _csv_rows(lines[:5], mark)):
        return "csv"
    if labelled or 2 * sum(cell in expected.labels for cell in firsts) > len(lines):
        return "tsv"
    names = [cell.strip() for cell in lines[0].split("\t")]
    return "tsv" if len(names) > 1 and _has_header([names], Options(), expected) else "text"


def _csv_rows(lines: list[str], separator: str) -> list[list[str]]:
    # The csv module refuses a stray CR, and before Python 3.11 a NUL. Neither bears on a guess.
    sample = (line.replace("\r", "").replace("\0", "") for line in lines[:200])
    return list(csv_rows(sample, separator, strict=False))


def _csv_separator(lines: list[str]) -> str:
    def even_rows(separator: str) -> int:
        widths = [len(row) for row in _csv_rows(lines, separator)]
        return max((widths.count(width) for width in set(widths) if width > 1), default=0) * (widths[0] > 1)

    return max(",;\t", key=even_rows)


def _is_header(row: list[str]) -> bool:
    return all(any(pattern.fullmatch(cell.strip()) for cell in row) for pattern in (_TEXT_NAME, _LABEL_NAME))


def _has_header(rows: list[list[str]], options: Options, expected: Expected) -> bool:
    if options.header is not None:
        return options.header
    first = rows[0]
    if _is_header(first) or options.names_any(first):
        return True
    if (
        expected.layout
        and expected.layout.names
        and not set(expected.layout.names).isdisjoint(set(first) - {""})
    ):
        return True
    # One familiar name will do, unless it could be a class or the row holds a text.
    later = {cell for row in rows[1:] for cell in row}
    is_familiar = any(_TEXT_NAME.fullmatch(cell) or _LABEL_NAME.fullmatch(cell) for cell in first)
    return is_familiar and all(cell.count(" ") < 2 and cell not in later for cell in first if cell)


def _assign_columns(
    source: Source, layout: Layout, options: Options, expected: Expected, labelled: bool
) -> Layout:
    """Take each role from the options, else the training data's names, a usual name or its position."""
    names = list(layout.names)
    trained = expected.layout if expected.layout and expected.layout.names else Layout("")

    def by_name(trained_columns: list[int], usual: re.Pattern[str], taken: list[int]) -> list[int]:
        trained_names = [trained.names[i] for i in trained_columns]
        if trained_names and set(trained_names) <= set(names):
            return [names.index(name) for name in trained_names if names.index(name) not in taken]
        found = [i for i, name in enumerate(names) if usual.fullmatch(name) and i not in taken]
        plainest = [i for i in found if names[i].lower() in ("text", "label")] or found
        return plainest if len(plainest) == 1 else []

    def ask(problem: str, option_name: str) -> ValueError:
        choices = ", ".join(map(repr, names)) or f"columns 1 to {layout.width}"
        return source.fault(None, f"{problem}: choose among {choices} with {option(option_name)}")

    given = [] if options.column is None else [options.column]
    labels = [find_column(source, column, names, layout.width, "column") for column in given]
    inputs = [find_column(source, column, names, layout.width, "inputs") for column in options.input_list]
    inputs = inputs or by_name(list(trained.input_columns), _TEXT_NAME, labels)
    labels = labels or by_name(list(trained.label_columns), _LABEL_NAME, inputs)
    ids = [i for i, name in enumerate(names) if _ID_NAME.fullmatch(name)]
    free = [i for i in range(layout.width) if i not in (*ids, *inputs, *labels)]
    if not inputs:
        # Two columns with no names are `label<TAB>text`. With names, the order could be either.
        if len(free) != 1 and (labels or names or len(free) != 2):
            raise ask("it is not clear where the text is", "inputs")
        inputs = [free.pop()]
    if not labels and (labelled or not names):
        if len(free) == 1:
            labels = free
        elif labelled:
            raise ask("it is not clear where the label is", "column")
    if not set(labels).isdisjoint(inputs):
        raise ask("one column cannot be both the text and the label", "column")
    return layout._replace(input_columns=tuple(inputs), label_columns=tuple(labels))
