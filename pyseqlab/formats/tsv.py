"""`label<TAB>text` lines, or other columns of documents under a header."""

from pyseqlab.formats import delimited
from pyseqlab.formats.header import starts_with_header
from pyseqlab.formats.layout import Layout
from pyseqlab.formats.sample import Format, Sample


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


def layout(sample: Sample) -> Layout:
    return delimited.complete_layout(sample, Layout("tsv", "\t"))


FORMAT = Format(recognise, layout, delimited.scanner, delimited.spell)
