"""What the reader of each tool's export gives."""

from collections import Counter
from typing import NamedTuple

LeftOut = Counter[tuple[str, str]]
"""How many things were passed over, by a noun and the words that say which."""

UNANNOTATED = "text", "that nobody annotated"


class Mark(NamedTuple):
    """A span as its tool wrote it."""

    offsets: tuple[int, ...]
    """Its start and its end, in the tool's units. A span in several pieces has those of each."""
    label: str
    quote: str | None = None
    """The span's own text, if the export has it."""
    place: str = ""
    """Its file and line, if it has a line of its own."""


class Task(NamedTuple):
    """An annotated text."""

    place: str
    """Its file, with its line or its number there."""
    tool: str
    text: str
    marks: list[Mark]
    group: str = ""
