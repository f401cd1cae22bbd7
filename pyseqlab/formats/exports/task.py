"""The reader of each tool's export gives these types."""

from collections import Counter
from typing import NamedTuple

LeftOut = Counter[tuple[str, str]]
"""This counts what was passed over. A key is a noun, and the words that follow it in a message."""

UNANNOTATED = "text", "that nobody annotated"


class RawSpan(NamedTuple):
    """A raw span is a span as its tool wrote it."""

    offsets: tuple[int, ...]
    """These are a start and an end for each of the span's fragments, in the tool's units."""
    label: str
    quote: str | None = None
    """This is the span's own text, if the export has it."""
    place: str = ""
    """This names the span's file and line, if it has a line of its own."""


class Task(NamedTuple):
    """A task is one annotated text."""

    place: str
    """This names the task's file, with its line or its number there."""
    tool: str
    text: str
    spans: list[RawSpan]
    group: str = ""
