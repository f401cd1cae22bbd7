"""Lines without labels: a sentence of bare tokens, or a document, on each. See also raw.py."""

from pyseqlab.formats import delimited
from pyseqlab.formats._scan import LineScanner
from pyseqlab.formats.layout import Layout, Request
from pyseqlab.formats.records import Record, record_scanner
from pyseqlab.formats.sample import Format, Sample, Scanner
from pyseqlab.formats.stream import TextStream


def layout(sample: Sample) -> Layout:
    request = sample.request
    if sample.lines and request.n_inputs > 1 and not request.documents:
        problem = f"the model reads {request.n_inputs} columns, and this looks like lines of text"
        raise sample.fault(None, f"{problem}: put a token on each line, with its columns parted by tabs")
    if sample.lines and request.names_columns:
        raise sample.fault(None, "lines of text have no columns: leave out --column and --inputs")
    return Layout("text", "\n" if request.documents else " ")


def scanner(stream: TextStream, layout: Layout, request: Request) -> Scanner:
    def read(line: int, cells: list[str], ends: list[int]) -> Record | None:
        return None if request.labelled else (cells[0], "", ends[0], ends[0])

    return record_scanner(stream, layout, read) if request.documents else LineScanner(stream, layout, request)


def spell(label: str, layout: Layout) -> list[str]:
    """`word/TAG` in a sentence, and `label<TAB>` before a document."""
    [label] = delimited.spell(label, layout._replace(label_columns=[0]))
    return [label + "\t" if layout.separator == "\n" else layout.joiner + label]


FORMAT = Format(lambda sample: True, layout, scanner, spell)
