"""Three formats have rows of cells: `columns`, `csv` and `tsv`.

They share how a layout is found, how rows are read and how labels are written, which come first here. They
differ in their separators, and in the evidence by which each is recognised.
"""

import json
import re
from collections.abc import Iterable
from itertools import islice

from pyseqlab.formats._rows import ColumnParser
from pyseqlab.formats.layout import LABEL_JOINER, UNCLOSED_QUOTE, Layout, Request
from pyseqlab.formats.roles import choose_columns, has_usual_names, starts_with_header
from pyseqlab.formats.rows import ParsedRow, read_example, row_parser
from pyseqlab.formats.sample import TIGHT_SEPARATOR, Format, Parser, Sample, filled_width, usual_width
from pyseqlab.formats.text_input import TextStream
from pyseqlab.limits import MAX_COLUMNS
from pyseqlab.spans import scheme_of_labels

_QUOTED_CELL = re.compile(r'"[^"]*(""[^"]*)*"')

# A spreadsheet would execute `=1+1`, `+A1*2` or `@SUM(A1)`, but not `-LRB-`, `+1` or `@`.
_FORMULA = re.compile(r"\s*(=.|[-+@]\S*([(!]|\w[-+*/^&]\w))", re.DOTALL)


def _complete_layout(sample: Sample, layout: Layout) -> Layout:
    """Complete a layout of which only the separator is known: its header, its width, then its columns."""
    request, rows = sample.request, dict(sample.rows(layout.separator, quoted=layout.quoted, every=True))
    if not rows:
        if any(line.count('"') % 2 for line in sample.lines.values()):
            raise sample.fault(min(sample.lines), UNCLOSED_QUOTE)
        return layout._replace(width=1, input_columns=(0,))
    names, line = [], min(rows)
    if request.header is None and not has_usual_names(rows[line], request):
        for later in islice(rows, 1, 5):
            rest = {n: row for n, row in rows.items() if n >= later}
            if has_usual_names(rows[later], request) and starts_with_header(rest, request):
                raise sample.fault(line, f"this comes before the header on line {later}: delete it")
    if starts_with_header(rows, request, quoted=layout.quoted):
        names = rows.pop(line)
        rows = {n: row for n, row in rows.items() if row != names}
        layout = layout._replace(header=sample.lines[line].strip(" \t"), header_line=line)
    usual = len(names) if names and request.documents else usual_width(rows.values())[0]
    usual_rows = (row for row in rows.values() if len(row) == usual)
    width = filled_width(["".join(cells) for cells in zip(*usual_rows, strict=True)])
    if names:
        width = max(filled_width(names), 0 if request.documents else width)
    if request.documents and not (names or layout.quoted):
        # A further tab belongs to the text, unless the options or the training file speak of more columns.
        width = max(2, min(map(filled_width, rows.values())))
        if not request.names_columns and not (request.trained and request.trained.width == width):
            width = 2
    if width > MAX_COLUMNS and not request.documents:
        raise sample.fault(None, f"there are {width:,} columns, and the limit is {MAX_COLUMNS:,}")
    padding = min((n - width for n in {len(names), *map(len, rows.values())} if n >= width), default=0)
    names = names and (names + [""] * width)[:width]
    return choose_columns(sample, layout._replace(width=width, padding=padding, names=tuple(names)), rows)


def _table_parser(stream: TextStream, layout: Layout, request: Request) -> Parser:
    if not (request.documents or layout.lists):
        return ColumnParser(stream, layout, request)
    width, names, text_column = layout.width, list(layout.names), layout.input_columns[-1]
    # Later tabs belong to the text. In CSV, only text that has spilled into unnamed columns does.
    may_spill = (request.documents and text_column == width - 1) or not request.labelled
    most_cells = width + layout.padding * may_spill if layout.quoted or layout.lists else float("inf")

    label_column = layout.label_columns[0] if layout.label_columns else -1
    fewest_cells, inputs, header_line = max(width, label_column + 1), layout.input_columns, layout.header_line
    if layout.label_columns[1:]:
        raise stream.fault(None, "the labels of a row must stand in one cell: name one column with --column")

    def read(line: int, cells: list[str], ends: list[int]) -> ParsedRow | None:
        end = ends[-1]
        if len(cells) != fewest_cells or not cells[-1].strip(" "):
            if not (filled := filled_width(cells)):
                return None
            end = ends[min(len(cells), max(filled, width + layout.padding))]
            fit(cells, ends, filled)
        if line == header_line or (width > 1 and cells[:width] == names):
            return None, None, end, end
        start, label = end, ""
        if label_column >= 0:
            start, end = ends[label_column] + (label_column > 0), ends[label_column + 1]
            label = cells[label_column]
        text, label = read_example([cells[i] for i in inputs], [label], request)
        return text, label, start, end

    def fit(cells: list[str], ends: list[int], filled: int) -> None:
        """Join surplus cells to the text, or refuse a row that has too few or too many."""
        if len(cells) < fewest_cells:
            what = "a cell" if layout.quoted or names else "the tab between the label and the text"
            other = "csv if a quoted cell spans lines" if request.labelled else "text"
            remedy = "add it" if layout.quoted else f"add it, or say --format {other}"
            raise ValueError(f"{what} is missing: {remedy}")
        if filled > most_cells:
            raise ValueError(
                f"there are {filled} cells, not {width}: quote any that holds {layout.separator!r}"
            )
        if filled > fewest_cells and request.documents and (text_column == width - 1 or not layout.quoted):
            stop = text_column + filled - fewest_cells + 1
            cells[text_column:stop] = [layout.separator.join(cells[text_column:stop])]
            del ends[text_column + 1 : stop]

    return row_parser(stream, layout, request, read)


def _label_cells(label: str | tuple[str, ...], layout: Layout) -> list[str]:
    """Split a label into the cells that it fills, or join a sentence's tags into one cell."""
    if isinstance(label, tuple):
        needs_list = layout.lists == "brackets" or any(" " in str(tag) for tag in label)
        return [json.dumps(label, ensure_ascii=False) if needs_list else " ".join(map(str, label))]
    n = max(len(layout.label_columns), 1)
    if len(cells := str(label).split(LABEL_JOINER, n - 1)) < n:
        raise ValueError(f"the label {label!r} does not fill {n} columns: ask for --json")
    return cells


def spell_cells(label: str | tuple[str, ...], layout: Layout) -> list[str]:
    cells = _label_cells(label, layout)
    if any(char in cell for cell in cells for char in "\t\r\n" + layout.separator):
        raise ValueError(f"the label {label!r} holds a separator of this format: ask for --json")
    return cells if layout.label_columns else [layout.separator + cells[0]]


def _is_columns(sample: Sample) -> bool:
    """Recognise a token on each line, with tabs or spaces between its cells, as in the CoNLL shared tasks."""
    request, has_tabs = sample.request, sample.has_tabs()
    rows = sample.rows("\t" if has_tabs else " ")
    width, share = usual_width(rows.values())
    if request.labelled or request.names_columns:
        return has_tabs or share >= 0.5
    if any(line.startswith("-DOCSTART-") for line in sample.lines.values()) and share >= 0.5:
        return True
    if share < (0.5 if has_tabs else 0.9):
        return False
    if request.n_inputs > 1:
        return len(rows) > 1 or has_tabs or width <= request.n_inputs + 1
    first_cells = [row[0] for row in rows.values()]
    if not has_tabs and (len(rows) == 1 or (width == 1 and request.are_phrases(first_cells))):
        return False

    # Lines of prose can be equally long too. As columns, only their first words would get a label.
    words, *others = columns = list(zip(*(row for row in rows.values() if len(row) == width), strict=True))
    unclear = sample.unclear("columns if each line is one token")
    if not others:
        if share < 1:
            raise unclear
        return True
    if any(request.are_labels(cells, surely=True) or _are_span_labels(cells) for cells in columns):
        return True
    has_labels = any(map(request.are_labels, others))
    if has_tabs:
        looks_spoken = any(" " in cell for row in rows.values() for cell in row) or words[0][1:].endswith(":")
        if looks_spoken and not (has_labels or starts_with_header(rows, request)):
            raise unclear
        return True
    if all(word[:1].isupper() for word in words) and not "".join(words).isupper():
        return False
    in_sentences = sample.has_breaks(rows) and any(line + 1 in rows for line in rows)
    if has_labels and in_sentences and request.trained and request.trained.width == width:
        return True
    has_tags = not has_labels and "".join(others[-1]).isupper() and not "".join(words).isupper()
    if in_sentences or has_tags or has_usual_names(rows[min(rows)], request):
        raise unclear
    return False


def _are_span_labels(cells: tuple[str, ...]) -> bool:
    return "O" in cells and any(len(cell) > 2 for cell in cells) and scheme_of_labels(set(cells)) is not None


def _columns_layout(sample: Sample) -> Layout:
    # A list of words is given tabs, so that a token in it may hold a space.
    is_list = usual_width(sample.rows(" ").values())[0] == 1
    return _complete_layout(sample, Layout("columns", "\t" if is_list or sample.has_tabs() else " "))


COLUMNS = Format(_is_columns, _columns_layout, _table_parser, spell_cells)


def _is_csv(sample: Sample) -> bool:
    """Recognise a spreadsheet's rows. Each holds a token, a sentence with its tags, or a document."""
    request, separator = sample.request, _csv_separator(sample)
    if separator == "\t":
        return _has_quoted_cells(sample)
    rows = sample.rows(separator, quoted=True)
    width, share = usual_width(rows.values())
    if width < 2 or sample.has_tabs():
        return False
    is_tight = all(TIGHT_SEPARATOR.search(sample.lines[line]) for line in rows)
    is_even = share >= 0.9 and len(rows) > 1
    if any(has_usual_names(row, request) for row in list(rows.values())[:5]):
        # Prose may list such names too, but it has other words between its commas.
        checked = list(rows.values())[: 1 if request.documents else None]
        is_plain = is_even and not any(" " in cell for row in checked for cell in row)
        if request.labelled or is_plain or is_tight:
            return True
    if not is_tight or share < 0.9:
        return False
    if starts_with_header(rows, request, quoted=True) or request.names_columns:
        return True
    if not is_even or not any(map(str.isalpha, sample.first)):
        return False
    has_labels = any(map(request.are_labels, zip(*rows.values(), strict=False)))
    if request.labelled or request.n_inputs > 1 or has_labels:
        return True
    raise sample.unclear(f"csv if {separator!r} parts the columns")


def _csv_separator(sample: Sample) -> str:
    def even_rows(separator: str) -> float:
        width, share = usual_width(sample.rows(separator, quoted=True).values())
        return share if width > 1 else 0

    present = [sign for sign in "\t,;|" if sign.encode() in sample.data]
    return max(present, key=even_rows) if any(map(even_rows, present)) else ","


def _has_quoted_cells(sample: Sample) -> bool:
    """Say whether a spreadsheet wrote these rows with tabs. In any other file a quote is only text."""
    rows, unquoted = sample.rows("\t").values(), sample.rows("\t", quoted=True).values()
    if usual_width(rows)[1] < usual_width(unquoted)[1] == 1:
        cells = [cell for row in unquoted for cell in row]
        if not any(
            cell.startswith("\t") for cell in cells
        ):  # Such a cell would show that its quote is a token.
            return True
    quoted = {cell for row in rows for cell in row if '"' in cell}
    if not quoted or not all(map(_QUOTED_CELL.fullmatch, quoted)):
        return False
    is_always_quoted = len(rows) > 1 and all(row[0] in quoted for row in rows)
    return is_always_quoted or any('""' in cell[1:-1] for cell in quoted)


def _csv_layout(sample: Sample) -> Layout:
    return _complete_layout(sample, Layout("csv", _csv_separator(sample), quoted=True))


def table_layout(stream: TextStream, request: Request) -> Layout:
    """Find the separator of a table, and give each column its own name: that in the header, or its number."""
    sample = Sample(stream, request._replace(unit="document", labelled=True))
    separator = _csv_separator(sample)
    quoted = separator != "\t" or _has_quoted_cells(sample)
    line, first = next(iter((rows := sample.rows(separator, quoted=quoted)).items()), (0, []))
    # Labels must have names, but a row of data that is taken for a header would not be redacted.
    looks_named = request.labelled and all(re.fullmatch(r"\W?[\w .#:-]{0,40}", cell) for cell in first)
    if not (
        starts_with_header(rows, sample.request, quoted=quoted) or (looks_named and request.header is None)
    ):
        return Layout("csv", separator, quoted, len(first), names=[str(i + 1) for i in range(len(first))])
    names = [name if first.count(name) == 1 else f"{name} ({i})" for i, name in enumerate(first, 1)]
    header = sample.lines[line].rstrip("\r\n")
    return Layout("csv", separator, quoted, filled_width(first), 0, header, line, names)


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a cell as a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def _quoted(cell: str, layout: Layout) -> str:
    needs_quotes = layout.quoted and not set(cell).isdisjoint([layout.separator, *'"\r\n'])
    return '"' + cell.replace('"', '""') + '"' if needs_quotes else cell


def spell_row(cells: Iterable[str], layout: Layout) -> str:
    return layout.separator.join(_quoted(cell, layout) for cell in cells) + "\n"


def _spell_csv(label: str | tuple[str, ...], layout: Layout) -> list[str]:
    lead = "" if layout.label_columns else layout.separator
    return [lead + _quoted(as_text(cell), layout) for cell in _label_cells(label, layout)]


CSV = Format(_is_csv, _csv_layout, _table_parser, _spell_csv, (".csv",))


def _is_tsv(sample: Sample) -> bool:
    """Recognise `label<TAB>text` lines, or other columns of documents under a header."""
    request, rows = sample.request, sample.rows("\t")
    if request.labelled or request.names_columns:
        return True
    if len(rows[min(rows)]) > 1 and starts_with_header(rows, request):
        return True
    for i in (0, -1, *(request.trained.label_columns if request.trained else ())):
        if request.are_labels([row[i] if len(row) > max(i, 1) else "" for row in rows.values()]):
            return True
    return False


def _tsv_layout(sample: Sample) -> Layout:
    return _complete_layout(sample, Layout("tsv", "\t"))


TSV = Format(_is_tsv, _tsv_layout, _table_parser, spell_cells)
