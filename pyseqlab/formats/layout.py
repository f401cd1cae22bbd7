"""Where a tagged file keeps its words and labels, and what a reader is told about that in advance."""

import numbers
from collections.abc import Sequence
from itertools import chain, count
from typing import NamedTuple

from pyseqlab.formats.source import Source, option

FORMATS = ("conllu", "columns", "csv", "slash", "text")

CONLLU_NAMES = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")

LABEL_JOINER = "|"
"""Stands between the parts of a label that is made of several columns, as in `NOUN|Number=Sing`."""

NEW_COLUMN = "predicted"
"""The name of a column that `predict` adds."""

PLACEHOLDERS = frozenset(["", "_", "-", "?"])
"""What stands in a cell that awaits its label."""

Column = int | str
"""A column's name, or its number from 1."""


class Layout(NamedTuple):
    """How to read one file. Columns count from 0."""

    format: str
    separator: str = " "
    """A space stands for any run of spaces and tabs."""
    quoted: bool = False
    width: int = 0
    header: str = ""
    names: Sequence[str] = ()
    numbered: bool = False
    """Whether lines begin with an id, so that one which begins with `#` is a comment."""
    sentence_column: int = -1
    input_columns: Sequence[int] = ()
    label_columns: Sequence[int] = ()
    """Empty where the file has no place for labels, and `predict` adds one."""

    def name_columns(self, columns: Sequence[int]) -> str:
        return ", ".join(f"{i + 1} ({self.names[i]})" if self.names else str(i + 1) for i in columns)

    def unused_name(self, *preferred: str) -> str:
        """A name for a new column, unlike that of any other."""
        taken = {name.casefold() for name in self.names}
        choices = chain(preferred, [NEW_COLUMN], (f"{NEW_COLUMN}_{i}" for i in count(2)))
        return next(name for name in choices if name not in taken)

    def __str__(self) -> str:
        if not self.width:
            return self.format
        inputs, labels = self.name_columns(self.input_columns), self.name_columns(self.label_columns)
        return f"{self.format}, input from column {inputs}, labels from column {labels}"


class Options(NamedTuple):
    """What the user said about a file. None leaves a choice to the reader."""

    format: str | None = None
    column: Column | None = None
    inputs: Sequence[Column] | None = None
    header: bool | None = None

    @property
    def input_list(self) -> list[Column]:
        if self.inputs is None:
            return []
        return [self.inputs] if isinstance(self.inputs, int | str) else list(self.inputs)

    def names_any(self, cells: Sequence[str]) -> bool:
        """Whether a column was asked for by a name among these cells, which makes them a header."""
        given = {name.casefold() for name in (self.column, *self.input_list) if isinstance(name, str)}
        return any(cell.casefold() in given and not cell.isdecimal() for cell in cells)

    def check_format(self, formats: Sequence[str]) -> None:
        if self.format is not None and self.format not in formats:
            raise ValueError(f"unknown format {self.format!r}: choose from {', '.join(formats)}")


class Expected(NamedTuple):
    """What a model knows of its training data, which settles much that a file leaves open."""

    labels: frozenset[str] = frozenset()
    n_inputs: int = 1
    layout: Layout | None = None

    def are_labels(self, cells: Sequence[str]) -> bool:
        """Whether most are the model's labels. Labels such as `.` prove nothing, since they are words too."""
        known = [cell for cell in cells if cell in self.labels]
        return 2 * len(known) > len(cells) and any(char.isalnum() for cell in set(known) for char in cell)

    def may_replace(self, cells: Sequence[str]) -> bool:
        """Whether a column surely holds the model's labels, or awaits them.

        A rare label may be new to the model, but not the first, which could be a heading.
        One common label, such as `O`, does not make two label sets the same.
        """
        ours, distinct = self.labels | PLACEHOLDERS, set(cells)
        if not cells or cells[0] not in ours:
            return False
        are_most_cells = sum(cell in ours for cell in cells) >= 0.9 * len(cells)
        return are_most_cells and 2 * len(distinct & ours) > len(distinct)


def without_empty_end(cells: list[str]) -> list[str]:
    """The cells up to the last one that holds text."""
    filled = len(cells)
    while filled and not cells[filled - 1].strip(" "):
        filled -= 1
    return cells[:filled]


def find_column(source: Source, column: Column, names: Sequence[str], width: int, option_name: str) -> int:
    """The index of the column that the user gave by name or by number."""
    if isinstance(column, bool) or not isinstance(column, str | numbers.Integral):
        raise TypeError(f"{option_name} takes names, or numbers from 1, not {type(column).__name__}")
    wanted, folded = str(column).strip().casefold(), [name.casefold() for name in names]
    if isinstance(column, str) and folded.count(wanted) == 1:
        return folded.index(wanted)
    if wanted.isdecimal() and 1 <= int(wanted) <= width:
        return int(wanted) - 1
    choices = f"a number from 1 to {width}" + (f" or one of {', '.join(map(repr, names))}" if names else "")
    raise source.fault(None, f"there is no single column {column!r}: give {option(option_name)} {choices}")
