"""Recognise a tagged file's format from its name and its first lines."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from pyseqlab.formats._scan import split_cells
from pyseqlab.formats.columns import Table, assign_columns, is_header
from pyseqlab.formats.layout import CONLLU_NAMES, FORMATS, Expected, Layout, Options, without_empty_end
from pyseqlab.formats.source import Source, option
from pyseqlab.limits import MAX_COLUMNS

_EVIDENCE = 500
"""Lines that settle the format. Choosing among columns takes the whole sample."""

_CONLLU_LINE = re.compile(r"[\d.-]+(\t[^\t]*){5}\t[\d_]+(\t[^\t]*){3}\s*")
_QUOTED_CELL = re.compile(r'"[^"]*(""[^"]*)*"')
_SENTENCE_END = re.compile(rb"^(?!-DOCSTART-)[ \t]*\S.*\n[ \t\r]*\n", re.MULTILINE)
_CONLLU_PLUS = "# global.columns = "


def guess_layout(source: Source, options: Options, expected: Expected, *, labelled: bool) -> Layout:
    """How to read `source`. Unless it must be `labelled`, plain text and bare tokens will do."""
    options.check_format(FORMATS)
    sample = source.sample(lambda head: not labelled and _is_enough(head, options, expected))
    lines = _token_lines(sample)
    plus = sample[0].removeprefix(_CONLLU_PLUS).lower().split() if sample[0].startswith(_CONLLU_PLUS) else []
    is_plus = plus[:1] == ["id"] and len(plus) <= MAX_COLUMNS
    format = options.format or ("conllu" if is_plus else _guess_format(source, lines, expected, labelled))
    if format == "text" and labelled:
        raise source.fault(
            min(lines, default=None),
            "this looks like plain text, with no labels: write word/TAG items or a word and its label "
            f"on each line, or name the format with {option('format')}",
        )
    if format in ("slash", "text") or not lines:
        if lines and expected.n_inputs > 1:
            raise source.fault(None, f"the model reads {expected.n_inputs} columns, and this has only words")
        if lines and (options.column is not None or options.inputs is not None):
            raise source.fault(None, f"the {format} format has no columns: leave out --column and --inputs")
        return Layout("slash" if format == "slash" or labelled else "text")

    if format == "conllu":
        names = tuple(plus) if is_plus else CONLLU_NAMES
        layout = Layout(format, "\t", width=len(names), names=names, numbered=True)
    else:
        texts = list(lines.values())[:_EVIDENCE]
        separator = _separator(texts, ",;\t|") if format == "csv" else "\t" if _has_tabs(texts) else " "
        layout = Layout(format, separator, quoted=format == "csv")
    rows = {number: split_cells(text, layout.separator, layout.quoted) for number, text in lines.items()}
    rows = {number: row for number, row in rows.items() if any(row)}
    if not layout.width:
        width = _width(list(rows.values()))
        if width > MAX_COLUMNS:
            raise source.fault(None, f"there are {width:,} columns, and the limit is {MAX_COLUMNS:,}")
        # With one column, a line is a token even if it holds a space.
        alone = width == 1 and format == "columns"
        layout = layout._replace(width=width, separator="\t" if alone else layout.separator)
    table = Table(source, layout, rows, sample, _has_breaks(rows, sample))
    return assign_columns(table, options, expected, labelled=labelled)


def _is_enough(head: bytes, options: Options, expected: Expected) -> bool:
    """Whether a pipe has shown its format, so that its writer is not kept waiting for an answer."""
    first, newline, _ = head.lstrip().partition(b"\n")
    if not newline:
        return False
    if options.format in ("text", "slash") or _SENTENCE_END.search(head):
        return True
    words = first.decode(errors="ignore").split()
    return (
        options.format is None
        and expected.n_inputs == 1
        and len(words) > 1
        and b"\t" not in first
        and not first.startswith((b"# ", b"-DOCSTART-"))
        and not _are_labels(words[-1:], expected)
    )


def _token_lines(sample: list[str]) -> dict[int, str]:
    """The lines that are evidence of the format, by number: no blank ones and no likely comments."""
    lines = {
        number: line
        for number, line in enumerate(sample, 1)
        if line.strip(" \t") and not line.startswith("-DOCSTART-")
    }
    plain = {n: line for n, line in lines.items() if line[0] != "#" or ("\t" in line and "=" not in line)}
    return plain or lines


def _has_breaks(numbers: Iterable[int], sample: list[str]) -> bool:
    """Whether there is an empty line between the first of these lines and the last."""
    numbers = list(numbers)
    return bool(numbers) and any(not line.strip(' \t,;|"') for line in sample[numbers[0] : numbers[-1] - 1])


def _guess_format(source: Source, by_number: dict[int, str], expected: Expected, labelled: bool) -> str:
    lines = list(by_number.values())[:_EVIDENCE]
    if not lines:
        return "columns"
    if source.suffix == ".conllu" or _share(map(_CONLLU_LINE.fullmatch, lines)) > 0.5:
        return "conllu"
    items = [split_cells(line, " ", False) for line in lines]
    if source.suffix != ".csv" and _is_slashed([item for row in items for item in row], expected, labelled):
        return "slash"
    if _has_tabs(lines):
        rows = [line.split("\t") for line in lines]
        if are_quoted(rows):
            return "csv"
        return "columns" if labelled or _regularity(rows) >= 0.5 else "text"
    separator = _separator(lines, ",;|")
    rows = [split_cells(line, separator, True) for line in lines]
    if source.suffix == ".csv" or any(map(is_header, rows[:5])):
        return "csv"
    if _width(items) == 1 and _width(rows) > 1 and _regularity(rows) >= 0.9 and len(rows) > 1:
        return "csv"
    if labelled:
        return "columns" if _regularity(items) >= 0.5 else "text"
    if expected.n_inputs > 1:
        return "columns"
    # A few sentences of plain text may be equally long by chance, so ask for more than even columns.
    if len(items) > 1 and _regularity(items) >= 0.9:
        width = _width(items)
        columns = list(zip(*(row for row in items if len(row) == width), strict=True))
        gaps = sum(after > before + 1 for before, after in pairwise(by_number))
        in_sentences = len(items) >= 20 and 0 < gaps < len(by_number) / 2 and width <= 4
        if width == 1 or in_sentences or any(_are_labels(cells, expected) for cells in columns[1:]):
            return "columns"
    return "text"


def _is_slashed(items: list[str], expected: Expected, labelled: bool) -> bool:
    tags = [item.rpartition("/")[2] for item in items if "/" in item[1:]]
    if 2 * len(tags) <= len(items):
        return False
    return labelled or _are_labels(tags, expected) or len(tags) > 10 + 2 * len(set(tags))


def _are_labels(cells: Sequence[str], expected: Expected) -> bool:
    """Labels such as `.` prove nothing, since they are words too."""
    known = [cell for cell in cells if cell in expected.labels]
    return 2 * len(known) > len(cells) and any(char.isalnum() for cell in set(known) for char in cell)


def _has_tabs(lines: list[str]) -> bool:
    return _share("\t" in line.strip(" \t") for line in lines) >= 0.5


def are_quoted(rows: list[list[str]]) -> bool:
    """Whether a spreadsheet wrote these tab-separated rows. In any other file a quote is only text."""
    cells = {cell for row in rows for cell in row if '"' in cell}
    if not cells or not all(map(_QUOTED_CELL.fullmatch, cells)):
        return False
    in_every_row = len(rows) > 1 and all(row[0] in cells for row in rows if any(row))
    return in_every_row or any('""' in cell[1:-1] for cell in cells)


def _separator(lines: list[str], choices: str) -> str:
    return max(choices, key=lambda mark: sum(len(split_cells(line, mark, True)) > 1 for line in lines))


def _width(rows: list[list[str]]) -> int:
    """The usual number of cells, less any columns at the end that are always empty."""
    counts = Counter(map(len, rows))
    usual = max(counts, key=lambda count: (counts[count], count), default=1)
    return max((len(without_empty_end(row)) for row in rows if len(row) == usual), default=1)


def _regularity(rows: list[list[str]]) -> float:
    return max(Counter(map(len, rows)).values()) / len(rows)


def _share(flags: Iterable[object]) -> float:
    counts = Counter(map(bool, flags))
    return counts[True] / counts.total()
