"""Recognise a document file's format and columns from its name and its first lines."""

import json
import re
from itertools import islice

from pyseqlab.formats.guess import are_quoted
from pyseqlab.formats.layout import Expected, Layout, Options, find_column, without_empty_end
from pyseqlab.formats.records import csv_rows, json_object
from pyseqlab.formats.source import Source, option
from pyseqlab.limits import MAX_COLUMNS

DOCUMENT_FORMATS = ("tsv", "csv", "jsonl", "text")

_TEXT_NAME = re.compile(r"(text|sentence|document|review|content|body|message|tweet|utterance)s?", re.I)
LABEL_NAME = re.compile(r"labels?|class|category|sentiment|target|intent|topic|tag", re.IGNORECASE)
_ID_NAME = re.compile(r"(.*[ _])?(id|idx|index)|", re.IGNORECASE)

_EVIDENCE = 200
_OR_TEXT = ", or say --format text if each line is one text"


def guess_document_layout(source: Source, options: Options, expected: Expected, *, labelled: bool) -> Layout:
    """How to read `source`. Unless it must be `labelled`, a bare text on each line will do."""
    options.check_format(DOCUMENT_FORMATS)
    sample = source.sample(lambda head: not labelled and _is_enough(head))
    lines = [line for line in sample if line.strip()]
    format = options.format or _guess_format(source, lines, options, expected, labelled)
    if format == "text" and labelled:
        raise source.fault(None, f"plain text has no labels: choose another {option('format')}")
    nothing_to_go_by = Layout("tsv", "\t", width=2, input_columns=[1], label_columns=[0])
    if format == "text" or not lines:
        return nothing_to_go_by if labelled else Layout("text")
    first_line = sample.index(lines[0]) + 1
    if format == "jsonl":
        keys, rows = _json_rows(source, sample, labelled)
        layout = Layout(format, width=len(keys), names=keys)
        return _assign_columns(source, layout, rows, options, expected, labelled)

    separator = "\t" if format == "tsv" else _csv_separator(lines)
    rows = [line.split("\t") for line in lines] if format == "tsv" else _csv_rows(lines, separator)
    rows = [[cell.strip() for cell in row] for row in rows if "".join(row).strip()]
    if not rows:
        return nothing_to_go_by if labelled else Layout("text")
    if options.header is None and not _is_header(rows[0]) and any(map(_is_header, rows[1:5])):
        cure = "delete the lines above the header" + ("" if labelled else _OR_TEXT)
        raise source.fault(first_line, f"this comes before the header: {cure}")
    names = without_empty_end(rows[0]) if _has_header(rows, options, expected) else []
    if names:
        width = len(names)
    elif format == "csv":
        width = max(len(without_empty_end(row)) for row in rows if len(row) == len(rows[0]))
    else:  # A further tab belongs to the text, unless the options or the training file had more columns.
        has_more = options.column is not None or options.inputs is not None
        fewest = max(2, min(len(without_empty_end(row)) for row in rows))
        width = fewest if has_more or _unnamed(expected).width == fewest else 2
    layout = Layout(format, separator, quoted=format == "csv", width=width, names=names)
    return _assign_columns(source, layout, rows[bool(names) :], options, expected, labelled)


def _is_enough(head: bytes) -> bool:
    """Whether a pipe has shown a document. A header alone does not say what its columns hold."""
    first, newline, rest = head.lstrip().partition(b"\n")
    return bool(newline) and (bool(rest) or not _is_header(re.split("[,;\t]", first.decode())))


def _unnamed(expected: Expected) -> Layout:
    """The training file's layout if it had columns but no header; else an empty one."""
    return expected.layout if expected.layout and not expected.layout.names else Layout("")


def _json_rows(source: Source, sample: list[str], labelled: bool) -> tuple[list[str], list[list[str]]]:
    """The keys, and each object's values under them. In labelled data the first has all that matter."""
    lines = ((number, line) for number, line in enumerate(sample, 1) if line.strip())
    objects = [json_object(source, number, line) for number, line in islice(lines, _EVIDENCE)]

    def cell(value: object) -> str:
        return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)

    keys = list(dict.fromkeys(key for fields in (objects[:1] if labelled else objects) for key in fields))
    return keys, [[cell(fields.get(key)) for key in keys] for fields in objects]


def _cells(rows: list[list[str]], index: int, width: int) -> list[str]:
    """One column. A text may hold tabs, so the last column is counted from the end."""
    filled = map(without_empty_end, rows)
    return [row[-1 if index == width - 1 else index] if index < len(row) else "" for row in filled]


def _guess_format(
    source: Source, lines: list[str], options: Options, expected: Expected, labelled: bool
) -> str:
    if not lines:
        return "tsv"
    if source.suffix in (".jsonl", ".ndjson", ".json") or re.fullmatch(r'\s*\{\s*".*":.*\}\s*', lines[0]):
        return "jsonl"
    rows = [line.split("\t") for line in lines]
    if all(len(row) > 1 for row in rows) and are_quoted(rows):
        return "csv"
    if source.suffix == ".csv" or any(_is_header(row) for mark in ",;" for row in _csv_rows(lines[:5], mark)):
        return "csv"
    if len(rows[0]) == 1 and any(_names_the_text(lines[0], mark, options, expected) for mark in ",;"):
        return "csv"
    if labelled or options.column is not None or options.inputs is not None:
        return "tsv"
    for i in (0, -1, *_unnamed(expected).label_columns):
        cells = [row[i].strip() for row in rows if len(row) > max(i, 1)]
        if 2 * sum(cell in expected.labels for cell in cells) > len(lines):
            return "tsv"
    names = [cell.strip() for cell in lines[0].split("\t")]
    return "tsv" if len(names) > 1 and _has_header([names], Options(), expected) else "text"


def _names_the_text(line: str, separator: str, options: Options, expected: Expected) -> bool:
    """Whether this is a header such as `id,text`. In prose, a space would follow the comma."""
    [names] = _csv_rows([line], separator)
    if len(names) < 2 or f"{separator} " in line:
        return False
    trained = expected.layout or Layout("")
    known = {trained.names[i] for i in trained.input_columns if trained.names}
    return options.names_any(names) or any(name in known or _TEXT_NAME.fullmatch(name) for name in names)


def _csv_rows(lines: list[str], separator: str) -> list[list[str]]:
    # The csv module refuses a stray CR, and before Python 3.11 a NUL. Neither bears on a guess.
    sample = (line.replace("\r", "").replace("\0", "") for line in lines[:_EVIDENCE])
    return list(csv_rows(sample, separator, strict=False))


def _csv_separator(lines: list[str]) -> str:
    def even_rows(separator: str) -> int:
        widths = [len(row) for row in _csv_rows(lines, separator)]
        return max((widths.count(width) for width in set(widths) if width > 1), default=0) * (widths[0] > 1)

    return max(",;\t", key=even_rows)


def _is_header(row: list[str]) -> bool:
    return all(any(pattern.fullmatch(cell.strip()) for cell in row) for pattern in (_TEXT_NAME, LABEL_NAME))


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
    classes = expected.labels.union(*rows[1:])
    is_familiar = any(
        _TEXT_NAME.fullmatch(cell) or LABEL_NAME.fullmatch(cell) or cell.lower() == "id" for cell in first
    )
    return is_familiar and all(cell.count(" ") < 2 and cell not in classes for cell in first if cell)


def _assign_columns(
    source: Source,
    layout: Layout,
    rows: list[list[str]],
    options: Options,
    expected: Expected,
    labelled: bool,
) -> Layout:
    """Take each role from the options, else the training data, a usual name or its position."""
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
        other = "" if labelled or names else _OR_TEXT
        return source.fault(None, f"{problem}: choose among {choices} with {option(option_name)}{other}")

    given = [] if options.column is None else [options.column]
    labels = [find_column(source, column, names, layout.width, "column") for column in given]
    inputs = [find_column(source, column, names, layout.width, "inputs") for column in options.input_list]
    inputs = inputs or by_name(list(trained.input_columns), _TEXT_NAME, labels)
    labels = labels or by_name(list(trained.label_columns), LABEL_NAME, inputs)
    if not names:
        labels = labels or _unnamed_labels(rows, layout.width, inputs, expected, labelled)
        alike = _unnamed(expected)
        if not inputs and alike.width == layout.width and labels == list(alike.label_columns):
            inputs = list(alike.input_columns)
    ids = [i for i, name in enumerate(names) if _ID_NAME.fullmatch(name)]
    free = [i for i in range(layout.width) if i not in (*ids, *inputs, *labels)]
    if not inputs:
        if len(free) != 1:
            raise ask("it is not clear where the text is", "inputs")
        inputs = [free.pop()]
    if not labels and labelled:
        if len(free) != 1:
            raise ask("it is not clear where the label is", "column")
        labels = free
    if not (labelled or given) and labels and not expected.may_replace(_cells(rows, labels[0], layout.width)):
        labels = []
    if not set(labels).isdisjoint(inputs):
        raise ask("one column cannot be both the text and the label", "column")
    return layout._replace(input_columns=tuple(inputs), label_columns=tuple(labels))


def _unnamed_labels(
    rows: list[list[str]], width: int, inputs: list[int], expected: Expected, labelled: bool
) -> list[int]:
    """The column that holds the model's labels, else the training file's, else the first of two."""
    trained = _unnamed(expected)
    usual = list(trained.label_columns) if trained.width == width else [0] if width == 2 else []
    choices = [i for i in dict.fromkeys([*usual, *range(min(width, MAX_COLUMNS))]) if i not in inputs]
    for i in choices if width > 1 else []:
        if expected.are_labels(_cells(rows, i, width)):
            return [i]
    return [i for i in usual if i in choices and (labelled or expected.may_replace(_cells(rows, i, width)))]
