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
