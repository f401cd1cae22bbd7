"""A reader takes a Request, works out the file's Layout, and yields ParsedBlocks."""

import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any, Literal, NamedTuple

from pyseqlab.formats.records.record import Record
from pyseqlab.formats.text_input import option
from pyseqlab.text.printing import counted, ways_to_spell

LABEL_JOINER = "|"
"""This stands between the parts of a label that is made of several columns, as in `NOUN|Number=Sing`."""

COMMENT = re.compile(r"# (.*=|id \S|sent_id|newdoc|newpar)")
"""Before a sentence, such a line is a comment even if it has as many cells as a token's line."""

UNCLOSED_QUOTE = 'a quote is never closed: put quotes around the cell and double those in it, as in """"'

NESTED_TAGS = (
    "{!r} are the tags of nested spans, and a tagger gives a token one: keep only the first, or give the "
    "spans by their offsets to an extractor"
)

FOR_DOCUMENTS = "for documents, train --model classifier (in Python, read_documents)"

FOR_PROSE = "--format raw for prose (--format text if spaces part all its words)"

Column = int | str
"""A user gives a column by its name, or by its number from 1."""


def unused_name(names: Iterable[str], *preferred: str) -> str:
    """Choose a name for a new column that is not among `names`."""
    taken = {name.casefold() for name in names}
    choices = chain(preferred, ["predicted"], (f"predicted_{i}" for i in count(2)))
    return next(name for name in choices if name.casefold() not in taken)


class Layout(NamedTuple):
    """A layout says how to read one file. Columns count from 0. A model keeps its training file's layout."""

    format: str
    separator: str = " "
    """This character separates the cells. A space stands for any number of spaces and tabs."""
    quoted: bool = False
    width: int = 0
    padding: int = 0
    """This many more columns follow, which have no name and are empty in the first rows."""
    header: str = ""
    header_line: int = 0
    names: Sequence[str] = ()
    numbered: bool = False
    """If lines begin with an id, one that begins with `#` is a comment."""
    sentence_column: int = -1
    group_column: int = -1
    input_columns: Sequence[int] = ()
    label_columns: Sequence[int] = ()
    """There are no label columns where `predict` is to add one."""
    lists: Literal["", "spaces", "brackets"] = ""
    """If one cell holds a whole sentence, this says how it lists the words."""
    joiner: str = "/"
    """This character stands between a word and its tag in a line of text."""
    new_name: str = ""
    """A column that `predict` adds gets this name."""

    @classmethod
    def saved_in(cls, metadata: Mapping[str, Any]) -> "Layout | None":
        """Read the layout in a model's metadata. Users may write there too, so a faulty one is ignored."""
        try:
            layout = cls(**metadata["layout"])
            columns = [*layout.input_columns, *layout.label_columns]
            are_in_range = all(type(column) is int and 0 <= column < layout.width for column in columns)
            are_named = len(layout.names) in (0, layout.width) and all(type(n) is str for n in layout.names)
        except (KeyError, TypeError):
            return None
        return layout if are_in_range and are_named else None

    @property
    def label_column_names(self) -> list[str]:
        return [self.names[i] for i in self.label_columns] if self.names else []

    def name_columns(self, columns: Sequence[int]) -> str:
        return ", ".join(f"{i + 1} ({self.names[i]})" if self.names else str(i + 1) for i in columns)

    def __str__(self) -> str:
        if not self.width:
            return self.format
        inputs, labels = self.name_columns(self.input_columns), self.name_columns(self.label_columns)
        return f"{self.format}, input from column {inputs}, labels from column {labels}"


@dataclass
class Notes:
    """Notes say what reading a corpus has left out or assumed."""

    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)
    """A key is a noun, and the words that follow it in a message."""
    missing: list[str] = field(default_factory=list)
    """These are the quotes that are not in their texts, each with its place."""
    remarks: list[str] = field(default_factory=list)
    keys: str = ""
    """This says which keys of the records hold the texts and the spans."""

    def lines(self) -> list[str]:
        parts = [f"{counted(n, noun)} {which}" for (noun, which), n in (+self.left_out).items()]
        if self.missing:
            shown = "; ".join(self.missing[:3]) + "; ..." * (len(self.missing) > 3)
            parts.append(f"{counted(len(self.missing), 'quote')} not found in the text ({shown})")
        return [f"left out: {', '.join(parts)}"] * bool(parts) + list(dict.fromkeys(self.remarks))


class Request(NamedTuple):
    """A request says what to read from a file, with all that is known before the file is opened."""

    unit: Literal["sentence", "document", "text"]
    """Labels belong to the tokens of a sentence, to a document as a whole, or to spans of a text."""

    # These are the user's options. None leaves a choice to the reader.
    format: str | None = None
    column: Column | None = None
    inputs: Sequence[Column] | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    unknown: str | None = None
    offsets: str | None = None
    groups: str | None = None
    label_names: Sequence[str] | None = None
    empty: str | None = None
    approved: bool = False
    skip_faulty: bool = False

    notes: Notes = Notes()
    """`read_corpus` gives each corpus its own."""

    labelled: bool = True
    """If this is false, no labels are read: the file is read so that labels can be written into it."""

    # These describe the training data, if there has been any.
    labels: frozenset[str] = frozenset()
    n_inputs: int = 1
    trained: Layout | None = None
    count_words: Callable[[str], int] = lambda text: 1
    """This counts the words that the model finds in some text without spaces."""

    @property
    def documents(self) -> bool:
        return self.unit == "document"

    @property
    def input_list(self) -> list[Column]:
        return [self.inputs] if isinstance(self.inputs, int | str) else list(self.inputs or ())

    @property
    def names_columns(self) -> bool:
        return any(option is not None for option in (self.column, self.inputs, self.groups))

    def refuse(self, place: str, problem: str) -> None:
        """Raise the error for a faulty record, or with `skip_faulty`, note that it is left out."""
        if not self.skip_faulty:
            remedy = f"; {option('skip_faulty')} leaves out such records" * self.labelled
            raise ValueError(f"{place}: {problem}{remedy}") from None
        self.notes.left_out["record", "with a fault"] += 1
        self.notes.remarks.append(f"left out {place}: {problem}")

    def with_training(self, labels: Iterable[object], n_inputs: int, layout: Layout | None) -> "Request":
        """Note the training data's labels and layout, so that another file is read in the same way."""
        forms = frozenset(chain.from_iterable(map(ways_to_spell, labels)))
        return self._replace(labels=forms, n_inputs=max(n_inputs, 1), trained=layout)

    def are_phrases(self, cells: Sequence[str]) -> bool:
        """Say whether the model splits half the cells or more, as it does `Hello!` or a line of Chinese."""
        return 2 * sum(self.count_words(cell[:200]) > 1 for cell in cells) >= len(cells)

    def are_labels(self, cells: Sequence[str], *, surely: bool = False) -> bool:
        """Say whether most cells are the model's labels. Signs such as `.` prove nothing, being words too.

        `surely` also rules out what prose can hold: single letters (`Vitamin A`), or one short word (`in`).
        """
        known = [cell for cell in cells if cell in self.labels]
        sizes = [len(label) for label in set(known) if any(map(str.isalnum, label))]
        if 2 * len(known) <= len(cells) or not sizes:
            return False
        return not surely or sum(size for size in sizes if size > 1) > 2


class ParsedBlock(NamedTuple):
    """A block holds some sentences or documents, with the text that they came from."""

    text: bytes
    inputs: list[Any]
    labels: list[Any]
    lines: "array[int]"
    """Each token, or each document, has the number of its line here."""
    slots: "array[int]"
    """A slot is the start and the end of a place in `text` where a label stands, or would stand."""
    headers: list[int]
    """The header rows end at these offsets in `text`."""
    following: list[Any]
    """If the last sentence is only a segment of a very long one, these tokens come next."""
    records: Sequence[Record] = ()
    """If the inputs came from records, these stand in place of `text` and its slots."""
