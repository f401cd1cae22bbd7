"""What the formats share whose cells are parted by a separator: their layout, reading and writing."""

import json
from itertools import islice

from pyseqlab.formats._scan import ColumnScanner
from pyseqlab.formats.header import has_usual_names, starts_with_header
from pyseqlab.formats.layout import LABEL_JOINER, UNCLOSED_QUOTE, Layout, Request
from pyseqlab.formats.records import Record, read_example, record_scanner
from pyseqlab.formats.roles import choose_columns
from pyseqlab.formats.sample import Sample, Scanner, filled_width, usual_width
from pyseqlab.formats.stream import TextStream
from pyseqlab.limits import MAX_COLUMNS


def complete_layout(sample: Sample, layout: Layout) -> Layout:
    """Complete a layout of which only the separator is known: its header, its width, then its columns."""
    request, rows = sample.request, dict(sample.rows(layout.separator, layout.quoted, every=True))
    if not rows:
        if any(line.count('"') % 2 for line in sample.lines.values()):
            raise sample.fault(min(sample.lines), UNCLOSED_QUOTE)
        return layout._replace(width=1, input_columns=(0,))
    names, line = [], min(rows)
    if request.header is None and not has_usual_names(rows[line], request):
        for later in islice(rows, 1, 5):
            rest = (
                {n: row for n, row in rows.items() if n >= later}
                if has_usual_names(rows[later], request)
                else {}
            )
            if starts_with_header(rest, request):
                raise sample.fault(line, f"this comes before the header on line {later}: delete it")
    if starts_with_header(rows, request, quoted=layout.quoted):
        names = rows.pop(line)
        rows = {n: row for n, row in rows.items() if row != names}
        layout = layout._replace(header=sample.lines[line].strip(" \t"), header_line=line)
    usual = len(names) if names and request.documents else usual_width(rows.values())[0]
    width = filled_width(
        ["".join(cells) for cells in zip(*(r for r in rows.values() if len(r) == usual), strict=True)]
    )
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


def scanner(stream: TextStream, layout: Layout, request: Request) -> Scanner:
    if not (request.documents or layout.lists):
        return ColumnScanner(stream, layout, request)
    width, names, text_column = layout.width, list(layout.names), layout.input_columns[-1]
    # Later tabs belong to the text. In CSV, only text that has spilled into unnamed columns does.
    may_spill = (request.documents and text_column == width - 1) or not request.labelled
    most_cells = width + layout.padding * may_spill if layout.quoted or layout.lists else float("inf")

    label_column = layout.label_columns[0] if layout.label_columns else -1
    fewest_cells, inputs, header_line = max(width, label_column + 1), layout.input_columns, layout.header_line
    if layout.label_columns[1:]:
        raise stream.fault(None, "the labels of a row must stand in one cell: name one column with --column")

    def read(line: int, cells: list[str], ends: list[int]) -> Record | None:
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
            start, end, label = (
                ends[label_column] + (label_column > 0),
                ends[label_column + 1],
                cells[label_column],
            )
        text, label = read_example([cells[i] for i in inputs], label, request)
        return text, label, start, end

    def fit(cells: list[str], ends: list[int], filled: int) -> None:
        """Join surplus cells to the text, or refuse a row that has too few or too many."""
        if len(cells) < fewest_cells:
            what = "a cell" if layout.quoted or names else "the tab between the label and the text"
            cure = (
                ", or say --format csv if a quoted cell spans lines"
                if request.labelled
                else ", or say --format text"
            )
            raise ValueError(f"{what} is missing: add it{'' if layout.quoted else cure}")
        if filled > most_cells:
            raise ValueError(
                f"there are {filled} cells, not {width}: quote any that holds {layout.separator!r}"
            )
        if filled > fewest_cells and request.documents and (text_column == width - 1 or not layout.quoted):
            stop = text_column + filled - fewest_cells + 1
            cells[text_column:stop] = [layout.separator.join(cells[text_column:stop])]
            del ends[text_column + 1 : stop]

    return record_scanner(stream, layout, read)


def label_cells(label: str | tuple[str, ...], layout: Layout) -> list[str]:
    """The cells that a label, or a sentence's tags, fill."""
    if isinstance(label, tuple):
        needs_list = layout.lists == "brackets" or any(" " in str(tag) for tag in label)
        return [json.dumps(label, ensure_ascii=False) if needs_list else " ".join(map(str, label))]
    n = max(len(layout.label_columns), 1)
    if len(cells := str(label).split(LABEL_JOINER, n - 1)) < n:
        raise ValueError(f"the label {label!r} does not fill {n} columns: ask for --json")
    return cells


def spell(label: str | tuple[str, ...], layout: Layout) -> list[str]:
    cells = label_cells(label, layout)
    if any(char in cell for cell in cells for char in "\t\r\n" + layout.separator):
        raise ValueError(f"the label {label!r} holds a separator of this format: ask for --json")
    return cells if layout.label_columns else [layout.separator + cells[0]]
