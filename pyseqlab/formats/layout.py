"""What goes into a reader (Request), what it finds out about a file (Layout), and what comes out (Block)."""

import re
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Any, Literal, NamedTuple

LABEL_JOINER = "|"
"""Stands between the parts of a label that is made of several columns, as in `NOUN|Number=Sing`."""

COMMENT = re.compile(r"# (.*=|id \S|sent_id|newdoc|newpar)")
"""A line before a sentence that is a comment, even if it has as many cells as a token's line."""

UNCLOSED_QUOTE = 'a quote is never closed: put quotes around the cell and double those in it, as in """"'

FOR_DOCUMENTS = "for documents, train --model classifier (in Python, read_documents)"

FOR_PROSE = "--format raw for prose (--format text if spaces part all its words)"

Column = int | str
"""A column's name, or its number from 1."""


def spellings(label: object) -> set[str]:
    """How a file may spell a model's label: with accents composed or apart, or as Python or JSON would."""
    if isinstance(label, str):
        return {label, unicodedata.normalize("NFC", label), unicodedata.normalize("NFD", label)}
    return {str(label), str(label).lower()}


def unused_name(names: Iterable[str], *preferred: str) -> str:
    """A name for a new column, unlike any of these."""
    taken = {name.casefold() for name in names}
    choices = chain(preferred, ["predicted"], (f"predicted_{i}" for i in count(2)))
    return next(name for name in choices if name not in taken)


class Layout(NamedTuple):
    """How to read one file. Columns count from 0. A model keeps that of its training file."""

    format: str
    separator: str = " "
    """What parts the cells. A space stands for any run of spaces and tabs."""
    quoted: bool = False
    width: int = 0
    padding: int = 0
    """How many columns follow the `width` that have no name, and are empty in the first rows."""
    header: str = ""
    header_line: int = 0
    names: Sequence[str] = ()
    numbered: bool = False
    """Whether lines begin with an id, so that one which begins with `#` is a comment."""
    sentence_column: int = -1
    group_column: int = -1
    input_columns: Sequence[int] = ()
    label_columns: Sequence[int] = ()
    """Empty where `predict` adds a column."""
    lists: Literal["", "spaces", "brackets"] = ""
    """How a cell lists the words of a whole sentence, if it does."""
    joiner: str = "/"
    """What stands between a word and its tag in a line of text."""
    new_name: str = ""
    """The name of the column that `predict` adds."""

    @classmethod
    def saved_in(cls, metadata: Mapping[str, Any]) -> "Layout | None":
        """The layout in a model's metadata. That is open to anyone, so anything else there is ignored."""
        try:
            layout = cls(**metadata["layout"])
            columns = [*layout.input_columns, *layout.label_columns]
            are_in_range = all(type(column) is int and 0 <= column < layout.width for column in columns)
            are_named = len(layout.names) in (0, layout.width) and all(type(n) is str for n in layout.names)
        except (KeyError, TypeError):
            return None
        return layout if are_in_range and are_named else None

    def name_columns(self, columns: Sequence[int]) -> str:
        return ", ".join(f"{i + 1} ({self.names[i]})" if self.names else str(i + 1) for i in columns)

    def __str__(self) -> str:
        if not self.width:
            return self.format
        inputs, labels = self.name_columns(self.input_columns), self.name_columns(self.label_columns)
        return f"{self.format}, input from column {inputs}, labels from column {labels}"


class Request(NamedTuple):
    """What is to be read from a file, and all that is known before it is opened."""

    unit: Literal["sentence", "document", "text"]
    """What has labels: the tokens of a sentence, a document as a whole, or spans of a text."""

    # The user's options. None leaves a choice to the reader.
    format: str | None = None
    column: Column | None = None
    inputs: Sequence[Column] | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    unknown: str | None = None
    offsets: str | None = None
    groups: str | None = None

    labelled: bool = True
    """Whether the labels are to be read. Otherwise the file is read so that labels can be written into it."""

    # What is known of the training data, if there has been any.
    labels: frozenset[str] = frozenset()
    n_inputs: int = 1
    trained: Layout | None = None
    count_words: Callable[[str], int] = lambda text: 1
    """How many words the model finds in some text without spaces."""

    @property
    def documents(self) -> bool:
        return self.unit == "document"

    @property
    def input_list(self) -> list[Column]:
        return [self.inputs] if isinstance(self.inputs, int | str) else list(self.inputs or ())

    @property
    def names_columns(self) -> bool:
        return any(option is not None for option in (self.column, self.inputs, self.groups))

    def with_training(self, labels: Iterable[object], n_inputs: int, layout: Layout | None) -> "Request":
        """The request for another file of the kind that had these labels and this layout."""
        forms = frozenset(chain.from_iterable(map(spellings, labels)))
        return self._replace(labels=forms, n_inputs=max(n_inputs, 1), trained=layout)

    def are_phrases(self, cells: Sequence[str]) -> bool:
        """Whether the model splits half of these or more, as it does `Hello!` or a line of Chinese."""
        return 2 * sum(self.count_words(cell[:200]) > 1 for cell in cells) >= len(cells)

    def are_labels(self, cells: Sequence[str], *, surely: bool = False) -> bool:
        """Whether most cells are the model's labels. Marks such as `.` prove nothing, being words too.

        `surely` also rules out what prose can hold: single letters (`Vitamin A`), or one short word (`in`).
        """
        known = [cell for cell in cells if cell in self.labels]
        sizes = [len(label) for label in set(known) if any(map(str.isalnum, label))]
        if 2 * len(known) <= len(cells) or not sizes:
            return False
        return not surely or sum(size for size in sizes if size > 1) > 2


class Block(NamedTuple):
    """Some sentences or documents, with the text that they came from."""

    text: bytes
    inputs: list[Any]
    labels: list[Any]
    """For JSON Lines that are to be labelled, the key that each record's label will have."""
    lines: "array[int]"
    """The line of each token, or of each document."""
    slots: "array[int]"
    """The start and the end in `text` of each place where a label stands, or would stand."""
    headers: list[int]
    """The end in `text` of each header row."""
    following: list[Any]
    """If the last sentence is only a piece of a very long one, the tokens that come next."""
