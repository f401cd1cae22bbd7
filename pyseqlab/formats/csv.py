"""Rows as a spreadsheet writes them. Each holds a token, a sentence with its tags, or a document."""

import re

from pyseqlab.formats import delimited
from pyseqlab.formats.header import has_usual_names, starts_with_header
from pyseqlab.formats.layout import Layout
from pyseqlab.formats.sample import TIGHT_SEPARATOR, Format, Sample, usual_width

_QUOTED_CELL = re.compile(r'"[^"]*(""[^"]*)*"')

# What a spreadsheet would run: `=1+1`, `+A1*2` or `@SUM(A1)`, but not `-LRB-`, `+1` or `@`.
_FORMULA = re.compile(r"\s*(=.|[-+@]\S*([(!]|\w[-+*/^&]\w))", re.DOTALL)


def recognise(sample: Sample) -> bool:
    request, separator = sample.request, _separator(sample)
    if separator == "\t":
        return _has_quoted_cells(sample)
    rows = sample.rows(separator, True)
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
    if (
        request.labelled
        or request.n_inputs > 1
        or any(map(request.are_labels, zip(*rows.values(), strict=False)))
    ):
        return True
    raise sample.unclear(f"csv if {separator!r} parts the columns")


def _separator(sample: Sample) -> str:
    def even_rows(separator: str) -> float:
        width, share = usual_width(sample.rows(separator, True).values())
        return share if width > 1 else 0

    present = [mark for mark in "\t,;|" if mark.encode() in sample.data]
    return max(present, key=even_rows) if any(map(even_rows, present)) else ","


def _has_quoted_cells(sample: Sample) -> bool:
    """Whether a spreadsheet wrote these tab-separated rows. In any other file a quote is only text."""
    rows = sample.rows("\t").values()
    if usual_width(rows)[1] < usual_width(sample.rows("\t", True).values())[1] == 1:
        cells = [cell for row in sample.rows("\t", True).values() for cell in row]
        if not any(cell.startswith("\t") for cell in cells):  # That would be a quote as a token.
            return True
    quoted = {cell for row in rows for cell in row if '"' in cell}
    if not quoted or not all(map(_QUOTED_CELL.fullmatch, quoted)):
        return False
    return any('""' in cell[1:-1] for cell in quoted) or (
        len(rows) > 1 and all(row[0] in quoted for row in rows)
    )


def layout(sample: Sample) -> Layout:
    return delimited.complete_layout(sample, Layout("csv", _separator(sample), quoted=True))


def spell(label: str | tuple[str, ...], layout: Layout) -> list[str]:
    def quote(cell: str) -> str:
        cell = "'" + cell if _FORMULA.match(cell) else cell
        return '"' + cell.replace('"', '""') + '"' if set(cell) & {layout.separator, *'"\r\n'} else cell

    lead = "" if layout.label_columns else layout.separator
    return [lead + quote(cell) for cell in delimited.label_cells(label, layout)]


FORMAT = Format(recognise, layout, delimited.scanner, spell, (".csv",))
