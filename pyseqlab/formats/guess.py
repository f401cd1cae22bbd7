"""Recognise a tagged file's format from its name and its first lines."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from pyseqlab.formats._scan import split_cells
from pyseqlab.formats.columns import Table, assign_columns, is_header
from pyseqlab.formats.layout import (
    CONLLU_NAMES,
    FORMATS,
    PLACEHOLDERS,
    Expected,
    Layout,
    Options,
    without_empty_end,
)
from pyseqlab.formats.source import Source, option
from pyseqlab.limits import MAX_COLUMNS
from pyseqlab.spans import is_span_label

_EVIDENCE = 500
"""Lines that settle the format. Choosing among columns takes the whole sample."""

_USUAL_WIDTH = 4
"""The most columns that a file parted by spaces commonly has."""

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
    format = options.format or (
        "conllu" if is_plus else _guess_format(source, sample, lines, expected, labelled)
    )
    if format == "text" and labelled:
        raise source.fault(
            min(lines, default=None),
            "this looks like plain text, with no labels: write word/TAG items or a word and its label "
            f"on each line, or name the format with {option('format')}",
        )
    if format in ("slash", "text") or not lines:
        if lines and expected.n_inputs > 1:
            problem = f"the model reads {expected.n_inputs} columns, and this looks like lines of text"
            cure = "put a token on each line, with its columns parted by tabs, or say --format columns"
            raise source.fault(None, f"{problem}: {cure}")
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
        rows = dict(sorted((rows | _rows_like_comments(sample, layout)).items()))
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
        and not expected.are_labels(words[-1:])
        and not (len(words) <= _USUAL_WIDTH and _look_like_tags(words[-1:], words[:1]))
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


def _rows_like_comments(sample: list[str], layout: Layout) -> dict[int, list[str]]:
    """The lines that start with `#` and yet have all their cells."""
    lines = ((n, line) for n, line in enumerate(sample, 1) if line.startswith("#") and line[1:2] != " ")
    rows = ((n, split_cells(line, layout.separator, layout.quoted)) for n, line in lines)
    return {n: row for n, row in rows if len(without_empty_end(row)) <= layout.width <= len(row)}


def _has_breaks(numbers: Iterable[int], sample: list[str]) -> bool:
    """Whether there is an empty line between the first of these lines and the last."""
    numbers = list(numbers)
    return bool(numbers) and any(not line.strip(' \t,;|"') for line in sample[numbers[0] : numbers[-1] - 1])


def _guess_format(
    source: Source, sample: list[str], by_number: dict[int, str], expected: Expected, labelled: bool
) -> str:
    lines = list(by_number.values())[:_EVIDENCE]
    if not lines:
        return "columns"
    if source.suffix == ".conllu" or _share(map(_CONLLU_LINE.fullmatch, lines)) > 0.5:
        return "conllu"
    items = [split_cells(line, " ", False) for line in lines]
    words = [item for row in items for item in row]
    if source.suffix != ".csv" and _is_slashed(source, words, expected, labelled):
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
        if labelled or expected.n_inputs > 1 or any(map(expected.are_labels, _columns(rows))):
            return "csv"
        if any(char.isalpha() for line in lines for char in line):  # Else they are numbers, such as 1,000.
            raise _unclear(source, "CSV or a token on each line", "csv or --format columns")
    if labelled:
        return "columns" if _regularity(items) >= 0.5 else "text"
    if any(line.startswith("-DOCSTART-") for line in sample) and _regularity(items) >= 0.9:
        return "columns"
    return _text_or_columns(source, items, list(by_number)[:_EVIDENCE], expected)


def _text_or_columns(source: Source, rows: list[list[str]], numbers: list[int], expected: Expected) -> str:
    """Sentences of plain text may be equally long by chance, so columns must be more than even."""
    if _regularity(rows) < 0.9 or (len(rows) == 1 and expected.n_inputs == 1):
        return "text"
    words, *others = columns = _columns(rows)
    gaps = sum(after > before + 1 for before, after in pairwise(numbers))
    # Sentences and headlines each start with a capital, and the words of a column seldom all do.
    are_capitalised = all(word[:1].isupper() for word in words) and not "".join(words).isupper()
    in_sentences = 0 < gaps < len(rows) - 1 and not are_capitalised
    is_long = in_sentences and len(rows) >= 20 and 2 * gaps < len(rows)
    if not others:
        is_sure, is_possible = _regularity(rows) == 1, True
    else:
        is_sure = any(_surely_tags(cells, expected) for cells in columns)
        is_sure |= is_long and (len(columns) <= _USUAL_WIDTH or expected.n_inputs > 1)
        is_possible = in_sentences or any(map(expected.are_labels, others))
        is_possible |= not are_capitalised and any(_look_like_tags(cells, words) for cells in others)
    if expected.n_inputs > 1:  # Plain text is of no use to this model, so less will do.
        widths = (expected.n_inputs, expected.layout.width - 1 if expected.layout else 0)
        is_sure |= is_possible or (len(rows) > 1 and len(columns) in widths)
    if is_possible and not is_sure:
        raise _unclear(source, "a sentence or a token on each line", "text or --format columns")
    return "columns" if is_sure else "text"


def _unclear(source: Source, readings: str, formats: str) -> ValueError:
    return source.fault(None, f"this could be {readings}: say --format {formats}")


def _surely_tags(cells: Sequence[str], expected: Expected) -> bool:
    """Whether these are the model's labels or span labels. One short label, such as `IN`, is a word too."""
    distinct = set(cells)
    if expected.are_labels(cells):
        known = [label for label in distinct & expected.labels if any(map(str.isalnum, label))]
        return len(known) > 1 or len(known[0]) > 2
    return "O" in distinct and any("-" in cell for cell in distinct) and all(map(is_span_label, distinct))


def _look_like_tags(cells: Sequence[str], words: Sequence[str]) -> bool:
    """Whether these are in capitals while the words are not."""
    return "".join(cells).isupper() and not "".join(words).isupper()


def _is_slashed(source: Source, items: list[str], expected: Expected, labelled: bool) -> bool:
    tags = [item.rpartition("/")[2] for item in items if "/" in item[1:]]
    if 2 * len(tags) <= len(items):
        return False
    if labelled or expected.are_labels(tags) or set(tags) <= PLACEHOLDERS - {""} or expected.n_inputs > 1:
        return True
    if len(tags) > 10 + 2 * len(set(tags)):
        raise _unclear(
            source, "word/TAG with another model's tags", "slash to replace them, or --format text"
        )
    return False


def _columns(rows: list[list[str]]) -> list[tuple[str, ...]]:
    """The columns of the rows of the usual length."""
    usual = Counter(map(len, rows)).most_common(1)[0][0]
    return list(zip(*(row for row in rows if len(row) == usual), strict=True))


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
