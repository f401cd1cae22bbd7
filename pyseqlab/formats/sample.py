"""A file's format and its columns are decided from a sample of its first lines."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from functools import cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from pyseqlab.formats._rows import split_rows
from pyseqlab.formats.layout import COMMENT, FOR_PROSE, Layout, ParsedBlock, Request
from pyseqlab.formats.text_input import SAMPLE_BYTES, TextStream

RowsByLine = dict[int, list[str]]
"""This maps the number of each row's line to the row's cells."""

Parser = Callable[[bytes, bool], ParsedBlock]
"""A parser reads the sentences or documents that some text finishes. Its flag says that no more will come."""

FORMAT_LINES = 200
"""This many lines are enough to recognise a format."""

TIGHT_SEPARATOR = re.compile(r"[,;|](?! |$|\d{3}\b)")
"""Prose has no such separator: text follows it at once, and it is not inside a number."""

_EDGE_OF_CELL = re.compile(rb'\t|[,;|]?"+[,;|]?')


class Format(NamedTuple):
    """A format is four functions, and the suffixes of its files. `registry.py` lists the formats."""

    recognise: Callable[["Sample"], bool]
    """This says whether a file is in the format, and raises a ValueError where that is in doubt."""
    layout: Callable[["Sample"], Layout]
    parser: Callable[[TextStream, Layout, Request], Parser]
    spell: Callable[[Any, Layout], list[str]]
    """This gives the text for each of a label's slots. A cell with a list gets a tuple of all its tags."""
    suffixes: tuple[str, ...] = ()


class Sample:
    """A sample holds the start of a stream, with the request that it is read for."""

    def __init__(self, stream: TextStream, request: Request) -> None:
        self.stream, self.request, self.fault = stream, request, stream.fault
        self.data = _shortened(stream.head(self._is_enough), stream.newline)
        self.lines = {line: cells[0] for line, cells, _ in self._split("\n") if cells[0].strip(" \t")}
        """This maps the number of each line that is not blank to its text."""
        self.first = next(iter(self.lines.values()), "")
        self.rows = cache(self._rows)

    def _split(self, separator: str, *, quoted: bool = False, n_lines: int = -1) -> list[Any]:
        *_, rest = lines = self.data.split(self.stream.newline, max(n_lines, 0))
        data = self.data[: len(self.data) - len(rest)] if len(lines) > n_lines > 0 else self.data
        return split_rows(data, separator, self.stream.newline, 1, quoted=quoted)[0]

    def _rows(self, separator: str, *, quoted: bool = False, every: bool = False) -> RowsByLine:
        """Split the rows that hold text, and leave out those that may be comments or document breaks.

        The first few show the format, and are much quicker to split than `every` row of the sample.
        """
        lines = self.lines
        last = -1 if every else next(islice(lines, FORMAT_LINES, None), -1)
        rows = {
            line: [cell.strip(" ") for cell in cells] if " " in lines[line] else cells
            for line, cells, _ in self._split(separator, quoted=quoted, n_lines=last)
            if line in lines and any(cells)
        }
        if self.request.documents:
            return rows

        def is_data(line: int, cells: list[str]) -> bool:
            if cells[0][:1] != "#":
                return not cells[0].startswith("-DOCSTART-")
            return len(cells) > 1 and cells[0] != "#" and not COMMENT.match(lines[line])

        data = {n: cells for n, cells in rows.items() if cells[0][:1] not in "#-" or is_data(n, cells)}
        return data or rows

    def has_tabs(self) -> bool:
        """Say whether most lines have a tab between two cells. A line of prose may have one by chance."""
        lines = [self.lines[line].strip(" \t") for line in self.rows("\t")]
        return 2 * sum("\t" in line for line in lines) >= len(lines)

    def has_breaks(self, lines: Iterable[int]) -> bool:
        """Say whether an empty row stands between two of these lines."""
        gaps = (line for a, b in pairwise(lines) for line in range(a + 1, b))
        return any(not self.lines.get(line, "").strip(' \t,;|"') for line in gaps)

    def unclear(self, other: str) -> ValueError:
        """Make the error for a file that could be prose, or could be in the `other` format."""
        return self.fault(None, f"the format is not clear: say --format {other}, or {FOR_PROSE}")

    def _is_enough(self, head: bytes) -> bool:
        """Say whether a pipe has shown its format, so that its writer need not wait for an answer."""
        request = self.request
        first, newline, rest = head.decode().lstrip().partition("\n")
        if request.labelled or not newline:
            return False
        if request.format in ("raw", "text", "slash"):
            return True
        may_be_header = "\t" in first or TIGHT_SEPARATOR.search(first.rstrip("\r")) is not None
        if request.documents:
            return bool(rest) or not may_be_header
        if re.search(rb"(?m)^(?!-DOCSTART-)[ \t]*\S.*\n[ \t\r]*\n", head):  # A whole sentence has arrived.
            return True
        *words, last = first.split()
        is_one_word = not words and not request.are_phrases([last])
        ends_in_tag = last in request.labels or last.isupper()
        may_be_row = is_one_word or ends_in_tag or first.split()[0] in ("#", "-DOCSTART-")
        return not (request.format or request.n_inputs > 1 or may_be_header or may_be_row)


def _shortened(head: bytes, newline: bytes) -> bytes:
    """Drop the words in the middle of a huge last line, since they say nothing of the format."""
    line = head.rfind(newline, 0, SAMPLE_BYTES) + 1
    if len(head) - line < 8 * SAMPLE_BYTES:
        return head
    start, stop = head.find(b" ", line + SAMPLE_BYTES), head.rfind(b" ", line, -SAMPLE_BYTES)
    if not 0 <= start < stop:
        return head
    return b" ".join([head[:start], *_EDGE_OF_CELL.findall(head, start, stop), head[stop + 1 :]])


def usual_width(rows: Collection[list[str]]) -> tuple[int, float]:
    """Find the commonest number of cells, and the share of rows that have it."""
    counts = Counter(map(len, rows))
    width = max(counts, key=lambda n: (counts[n], n), default=0)
    return width, counts[width] / max(len(rows), 1)


def filled_width(cells: list[str]) -> int:
    """Count the cells up to the last one that holds text."""
    filled = len(cells)
    while filled and not cells[filled - 1].strip(" "):
        filled -= 1
    return filled
