"""Every container gives these types."""

from typing import Any, NamedTuple

Fields = dict[str, Any]


class Record(NamedTuple):
    """A record is one example as its container holds it."""

    origin: str
    """This names the file and what `number` counts, as in `notes.json, line`."""
    number: int
    """This counts from 1. It is 0 if the record is a whole file."""
    fields: Fields
    source: str = ""
    """This is a JSON object as its file spells it."""
    tool: str = ""
    is_checked: bool = False
    """This is true if the tool says that somebody annotated the record."""
    gold_keys: tuple[str, ...] = ()
    """These keys hold the annotation, if the tool says which."""

    @property
    def place(self) -> str:
        return f"{self.origin} {self.number}" if self.number else self.origin


class RawSpan(NamedTuple):
    """A raw span is a span as its tool wrote it."""

    offsets: tuple[int, ...]
    """These are a start and an end for each fragment, in the tool's units. A mere quote has none."""
    label: str
    quote: str | None = None
    """This is the span's own text, if the record has it."""
    place: str = ""
    """This names the span's file and line, if it has a line of its own."""


class Task(NamedTuple):
    """A task is a record's text with its spans."""

    record: Record
    text: str
    spans: list[RawSpan]
    quotes: list[RawSpan] | None = None
    """These are all the quotes, if the spans had to be found by them."""
