"""`label<TAB>text` lines, or other columns under a header. The other tables are read and written alike."""

import json

from pyseqlab.formats._scan import ColumnScanner
from pyseqlab.formats.layout import LABEL_JOINER, Layout, Request
from pyseqlab.formats.records import Record, read_example, record_scanner
from pyseqlab.formats.roles import starts_with_header, table_layout
from pyseqlab.formats.sample import Format, Sample, Scanner, filled_width
from pyseqlab.formats.stream import TextStream


def recognise(sample: Sample) -> bool:
    request, rows = sample.request, sample.rows("\t")
    if request.labelled or request.names_columns:
        return True
    if len(rows[min(rows)]) > 1 and starts_with_header(rows, request):
        return True
    for i in (0, -1, *(request.trained.label_columns if request.trained else ())):
        if request.are_labels([row[i] if len(row) > max(i, 1) else "" for row in rows.values()]):
            return True
    return False


def scanner(stream: TextStream, layout: Layout, request: Request) -> Scanner:
    if not (request.documents or layout.lists):
        return ColumnScanner(stream, layout, request)
    width, names, text_column = layout.width, list(layout.names), layout.input_columns[-1]
    # Later tabs belong to the text. In CSV, only text that has spilled into unnamed columns does.
    may_spill = request.documents and text_column == width - 1
    most_cells = width + layout.padding * may_spill if layout.quoted or layout.lists else float("inf")

    def read(line: int, cells: list[str], ends: list[int]) -> Record | None:
        filled = filled_width(cells)
        if not filled:
            return None
        end = ends[min(len(cells), max(filled, width + layout.padding))]
        if line == layout.header_line or (filled == len(names) > 1 and cells[:filled] == names):
            return None, None, end, end
        if len(cells) < max([width, *(i + 1 for i in layout.label_columns)]):
            what = "a cell" if layout.quoted or names else "the tab between the label and the text"
            cure = "" if layout.quoted else ", or say --format csv if a quoted cell spans lines"
            raise ValueError(
                f"{what} is missing: add it{cure if request.labelled else ', or say --format text'}"
            )
        if filled > most_cells:
            raise ValueError(
                f"there are {filled} cells, not {width}: quote any that holds {layout.separator!r}"
            )
        if (surplus := filled - width) > 0:
            stop = text_column + surplus + 1
            cells[text_column:stop] = [layout.separator.join(cells[text_column:stop])]
            del ends[text_column + 1 : stop]
        start, label = end, ""
        for i in layout.label_columns:
            if i >= len(cells) or len(layout.label_columns) > 1:
                raise ValueError("the label must be one cell of the row: choose another --column")
            start, end, label = ends[i] + (i > 0), ends[i + 1], cells[i]
        return *read_example([cells[i] for i in layout.input_columns], label, request), start, end

    return record_scanner(stream, layout, read)


def label_cells(label: str | tuple[str, ...], layout: Layout) -> list[str]:
    """The cells that a label, or a sentence's tags, fill."""
    if isinstance(label, tuple):
        has_spaces = layout.lists == "brackets" or any(" " in tag for tag in label)
        return [json.dumps(label, ensure_ascii=False) if has_spaces else " ".join(label)]
    n = max(len(layout.label_columns), 1)
    if len(cells := label.split(LABEL_JOINER, n - 1)) < n:
        raise ValueError(f"the label {label!r} does not fill {n} columns: ask for --json")
    return cells


def spell(label: str | tuple[str, ...], layout: Layout) -> list[str]:
    cells = label_cells(label, layout)
    if any(char in cell for cell in cells for char in "\t\r\n" + layout.separator):
        raise ValueError(f"the label {label!r} holds a separator of this format: ask for --json")
    return cells if layout.label_columns else [layout.separator + cells[0]]


FORMAT = Format(recognise, lambda sample: table_layout(sample, Layout("tsv", "\t")), scanner, spell)
