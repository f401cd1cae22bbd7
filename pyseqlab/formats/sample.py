"""The first lines of a file, from which its format and its columns are decided."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from pyseqlab.formats._rows import split_rows
from pyseqlab.formats.layout import COMMENT, FOR_PROSE, Block, Layout, Request
from pyseqlab.formats.text_input import JSON_LINE, SAMPLE_BYTES, TextStream

RowsByLine = dict[int, list[str]]
"""Each row's cells, by its line."""

Parser = Callable[[bytes, bool], Block]
"""Reads the sentences or documents that some text finishes. The flag says that no more text will come."""

FORMAT_LINES = 200

TIGHT_SEPARATOR = re.compile(r"[,;|](?! |$|\d{3}\b)")
"""A separator as prose has none: with text right after it, and not inside a number."""

_EDGE_OF_CELL = re.compile(rb'\t|[,;|]?"+[,;|]?')


class Format(NamedTuple):
    """One entry of the table of formats."""

    recognise: Callable[["Sample"], bool]
    """Whether a file is in this format. Where it may be, but that is in doubt, this raises a ValueError."""
    layout: Callable[["Sample"], Layout]
    parser: Callable[[TextStream, Layout, Request], Parser]
    spell: Callable[[Any, Layout], list[str]]
    """What goes into a label's slots. Where cells hold lists, the label is a tuple of a sentence's tags."""
    suffixes: tuple[str, ...] = ()


class Sample:
    """The start of a stream, with the request that it is read for."""

    def __init__(self, stream: TextStream, request: Request) -> None:
        self.stream, self.request, self.fault = stream, request, stream.fault
        self.data = _shortened(stream.head(self._is_enough), stream.newline)
        self.lines = {line: cells[0] for line, cells, _ in self._split("\n", False) if cells[0].strip(" \t")}
        """The lines that are not blank, by number."""
        self.first = next(iter(self.lines.values()), "")
        self.rows = cache(self._rows)

    def _split(
        self, separator: str, quoted: bool, n_lines: int = -1
    ) -> list[tuple[int, list[str], list[int]]]:
        *_, rest = parts = self.data.split(self.stream.newline, max(n_lines, 0))
        data = self.data[: len(self.data) - len(rest)] if len(parts) > n_lines > 0 else self.data
        return split_rows(data, separator, quoted, self.stream.newline, 1)[0]

    def _rows(self, separator: str, quoted: bool = False, *, every: bool = False) -> RowsByLine:
        """The rows that hold text, less those that may be comments or document breaks.

        The first few show the format, and are much quicker to split than `every` row of the sample.
        """
        lines = self.lines
        last = -1 if every else next(islice(lines, FORMAT_LINES, None), -1)
        rows = {
            line: [cell.strip(" ") for cell in cells] if " " in lines[line] else cells
            for line, cells, _ in self._split(separator, quoted, last)
            if line in lines and any(cells)
        }
        if self.request.documents:
            return rows

        def is_data(line: int, cells: list[str]) -> bool:
            if cells[0][:1] != "#":
                return not cells[0].startswith("-DOCSTART-")
            return len(cells) > 1 and cells[0] != "#" and not COMMENT.match(lines[line])

        return {
            n: cells for n, cells in rows.items() if cells[0][:1] not in "#-" or is_data(n, cells)
        } or rows

    def has_tabs(self) -> bool:
        """Whether most lines have a tab between two cells. One line of prose may have a tab by chance."""
        lines = [self.lines[line].strip(" \t") for line in self.rows("\t")]
        return 2 * sum("\t" in line for line in lines) >= len(lines)

    def has_breaks(self, lines: Iterable[int]) -> bool:
        """Whether an empty row stands between two of these lines."""
        gaps = (line for a, b in pairwise(lines) for line in range(a + 1, b))
        return any(not self.lines.get(line, "").strip(' \t,;|"') for line in gaps)

    def unclear(self, other: str) -> ValueError:
        """The error for a file that could be prose, or in this other format."""
        return self.fault(None, f"the format is not clear: say --format {other}, or {FOR_PROSE}")

    def _is_enough(self, head: bytes) -> bool:
        """Whether a pipe has shown its format, so that its writer is not kept waiting for an answer."""
        request = self.request
        first, newline, rest = head.decode().lstrip().partition("\n")
        if request.labelled or not newline:
            return False
        if request.format in ("raw", "text", "slash", "jsonl") or re.fullmatch(r'\{\s*".*\}\s*', first):
            return True
        may_be_header = "\t" in first or TIGHT_SEPARATOR.search(first.rstrip("\r")) is not None
        if request.documents:
            return bool(rest) or not may_be_header
        if re.search(rb"(?m)^(?!-DOCSTART-)[ \t]*\S.*\n[ \t\r]*\n", head):  # A whole sentence of columns.
            return True
        *words, last = first.split()
        is_one_word = not words and not request.are_phrases([last])
        may_be_row = (
            is_one_word or last in request.labels or last.isupper() or first.split()[0] in ("#", "-DOCSTART-")
        )
        return not (request.format or request.n_inputs > 1 or may_be_header or may_be_row)


def _shortened(head: bytes, newline: bytes) -> bytes:
    """The sample without the words in the middle of a huge last line, which say nothing of the format."""
    line = head.rfind(newline, 0, SAMPLE_BYTES) + 1
    if len(head) - line < 8 * SAMPLE_BYTES or JSON_LINE.match(head, line):
        return head
    start, stop = head.find(b" ", line + SAMPLE_BYTES), head.rfind(b" ", line, -SAMPLE_BYTES)
    if not 0 <= start < stop:
        return head
    return b" ".join([head[:start], *_EDGE_OF_CELL.findall(head, start, stop), head[stop + 1 :]])


def usual_width(rows: Collection[list[str]]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    counts = Counter(map(len, rows))
    width = max(counts, key=lambda n: (counts[n], n), default=0)
    return width, counts[width] / max(len(rows), 1)


def filled_width(cells: list[str]) -> int:
    """The number of cells up to the last one that holds text."""
    filled = len(cells)
    while filled and not cells[filled - 1].strip(" "):
        filled -= 1
    return filled
