"""fastText's lines: a document with `__label__NAME` among its words."""

import re

from pyseqlab.formats import lines
from pyseqlab.formats.layout import Layout, Request
from pyseqlab.formats.records import Record, record_scanner
from pyseqlab.formats.sample import Format, Sample, Scanner
from pyseqlab.formats.stream import TextStream

_LABEL = re.compile(r"__label__(?<!\S__label__)(\S+)\s*")


def recognise(sample: Sample) -> bool:
    if b"__label__" not in sample.data:
        return False
    return 2 * sum(bool(_LABEL.search(line)) for line in sample.lines.values()) > len(sample.lines)


def scanner(stream: TextStream, layout: Layout, request: Request) -> Scanner:
    def read(line: int, cells: list[str], ends: list[int]) -> Record | None:
        parts = _LABEL.split(cells[0])
        document, labels = "".join(parts[::2]).strip(" \t"), list(dict.fromkeys(parts[1::2]))
        if not document and not labels:
            return None
        if request.labelled and not labels:
            raise ValueError("the label is missing: start the line with __label__NAME, or delete it")
        if request.labelled and labels[1:]:
            raise ValueError(
                f"there are {len(labels)} labels, and a document has one class: keep one of them"
            )
        return document, "".join(labels[:1]), ends[0], ends[0]

    return record_scanner(stream, layout, read)


FORMAT = Format(
    recognise, lambda sample: lines.layout(sample)._replace(format="fasttext"), scanner, lines.spell
)
