"""Decide whether a table has a header, and which columns hold the input, the labels and the ids.

Each role goes to the column that the user names; else to the one that had it in training; else to the one
with a usual name; else by position. Where that leaves a doubt, the user is asked.
"""

import numbers
import re
from collections.abc import Iterable, Sequence
from itertools import groupby, islice, pairwise
from typing import Protocol

from pyseqlab.formats.layout import FOR_DOCUMENTS, LABEL_JOINER, Column, Layout, Request, unused_name
from pyseqlab.formats.rows import is_bracketed, list_items
from pyseqlab.formats.sample import FORMAT_LINES, RowsByLine, filled_width
from pyseqlab.formats.text_input import option
from pyseqlab.spans import scheme_of_labels

# These are the usual names of columns. Where there are several patterns, an earlier one wins.
INPUT_NAMES = {
    "sentence": ["(word|token|form|word_?form)s?", "texts?"],
    "document": ["text", "(text|sentence|document|review|content|body|message|tweet|utterance)s?"],
}
LABEL_NAMES = {
    "sentence": ["(tag|label)s?"],
    "document": ["label", "labels?|class|category|cats|sentiment|target|intent|topic|tag"],
}
ID_NAME = "(.*[ _])?(id|idx|index)"
SENTENCE_NAME = r"sent(ence)?[ _.-]*(#|id|idx|index|no|nr|num|number)?\.?"
TAG_NAME = r"lemma|predicted(_\d+)?|[ux]?pos|ner?|chunk|entity|bio|iob|(\w+[ _-]|pos|ner)(tag|label)s?"


def is_named(name: str, *patterns: str) -> bool:
    return re.fullmatch("|".join(patterns), name, re.IGNORECASE) is not None


def has_usual_names(row: Sequence[str], request: Request) -> bool:
    """Say whether cells are column names. One name is too few, since `word` and `POS` occur as data."""
    inputs, labels = INPUT_NAMES[request.unit], LABEL_NAMES[request.unit]
    if request.documents:
        return all(any(is_named(cell, *names) for cell in row) for names in (inputs, [*labels, ID_NAME]))
    names = {cell for cell in row if is_named(cell, *inputs, *labels, "id|index", SENTENCE_NAME, TAG_NAME)}
    return len(names) > 1 and 2 * len(names) >= sum(map(bool, row))


def starts_with_header(rows: RowsByLine, request: Request, *, quoted: bool = False) -> bool:
    if request.header is not None or not rows:
        return bool(request.header)
    first, *others = islice(rows.values(), FORMAT_LINES)
    others = [row for row in others if row != first]
    options = request.column, request.groups, *request.input_list
    given = {name.casefold() for name in options if isinstance(name, str)}
    trained = request.trained if request.trained and request.trained.names else Layout("")
    if any(cell.casefold() in given and not cell.isdecimal() for cell in first):
        return True
    if trained.names and first[: trained.width] == list(trained.names):
        return True
    if has_usual_names(first, request):  # A token's row, such as `words word NOUN`, ends in a common label.
        return request.documents or not first[-1] or all(row[-1] != first[-1] for row in others)
    if any(cell in request.labels or cell.count(" ") > 1 for cell in first):
        return False
    if request.documents or quoted or len(first) > 1 + request.labelled:
        for name, *cells in zip(first, *others, strict=False):  # Look for a word that heads numbers.
            if len(cells) > 1 and all(map(str.isdecimal, cells)) and not any(map(str.isdigit, name)):
                return len(first) > 1
    inputs, labels = INPUT_NAMES[request.unit], LABEL_NAMES[request.unit]
    if request.documents:
        if not quoted and not any(first[1:]):  # One cell alone is a title.
            return False
        is_familiar = any(
            is_named(cell, *inputs, *labels, "id") or cell in trained.names for cell in first if cell
        )
        return is_familiar and set(filter(None, first)).isdisjoint(cell for row in others for cell in row)
    return is_named(first[-1], *labels) if len(first) > 1 else quoted and is_named(first[0], *inputs)


class Source(Protocol):
    """A source is the sample of a file, or of some records, that rows were taken from."""

    @property
    def request(self) -> Request: ...
    def fault(self, line: int | None, problem: str) -> ValueError: ...
    def has_breaks(self, lines: Iterable[int]) -> bool: ...


class _Columns:
    """This holds a sample's cells by column, and searches the columns for each role."""

    def __init__(self, sample: Source, layout: Layout, rows: RowsByLine) -> None:
        self.sample, self.request, self.layout, self.rows = sample, sample.request, layout, rows
        whole_rows = [row for row in rows.values() if len(row) >= layout.width]
        columns = list(islice(zip(*whole_rows, strict=False), layout.width))
        self.cells: list[Sequence[str]] = [*columns] or [()] * layout.width
        if layout.format == "tsv":  # A text may hold tabs, so the last column is counted from the end.
            self.cells[-1] = [row[max(layout.width, filled_width(row)) - 1] for row in whole_rows]

    def named(self, among: Sequence[int], *patterns: str) -> list[int]:
        """Find the columns whose names match a pattern. The first pattern that matches any is used."""
        names = self.layout.names
        found = ([i for i in among if names and is_named(names[i], pattern)] for pattern in patterns)
        return next(filter(None, found), [])

    def find(self, column: Column, option_name: str) -> int:
        """Find the index of a column that the user gave by name or by number."""
        if isinstance(column, bool) or not isinstance(column, str | numbers.Integral):
            raise TypeError(f"{option_name} takes names, or numbers from 1, not {type(column).__name__}")
        wanted, names = str(column).strip().casefold(), [name.casefold() for name in self.layout.names]
        if isinstance(column, str) and names.count(wanted) == 1:
            return names.index(wanted)
        may_be_empty = option_name == "column" and not self.request.labelled
        width = self.layout.width + self.layout.padding * may_be_empty
        if wanted.isdecimal() and 1 <= int(wanted) <= width:
            return int(wanted) - 1
        raise self.ask(f"there is no single column {column!r}, only a number from 1 to {width}", option_name)

    def find_groups(self) -> list[int]:
        """Find the column that --groups names. Token rows without a header may have a comment instead."""
        name, layout = self.request.groups, self.layout
        may_be_comment = layout.format == "conllu" or (layout.format == "columns" and not layout.names)
        return (
            [] if name is None or (may_be_comment and not name.isdecimal()) else [self.find(name, "groups")]
        )

    def ask(self, problem: str, option_name: str) -> ValueError:
        """Make the error that asks the user to choose, and shows each column's name or first cell."""
        row = self.layout.names or next(iter(self.rows.values()), [])
        cells = ", ".join(f"{i} is {cell[:20]!r}" for i, cell in enumerate(row[:12], 1))
        return self.sample.fault(None, f"{problem}: choose with {option(option_name)}. Here column {cells}")

    def as_trained(self, role: str) -> list[int]:
        """Find the columns that had a role in the training file, or none if the files differ in shape."""
        layout, trained = self.layout, self.request.trained or Layout("")
        columns = list(getattr(trained, role))
        if trained.names and layout.names:
            names = [trained.names[i] for i in columns]
            return [list(layout.names).index(n) for n in names] if set(names) <= set(layout.names) else []
        fits = layout.width == trained.width or (len(columns) > 1 and max(columns) < layout.width)
        return columns if fits and layout.numbered == trained.numbered and not layout.names else []

    def values(self, columns: Sequence[int]) -> list[str]:
        """List each token's or document's value in some columns, joined as the parts of a label are."""
        cells = [self.cells[i] for i in columns]
        if self.layout.lists:
            cells = [[item for cell in column for item in list_items(cell)] for column in cells]
        return list(map(LABEL_JOINER.join, zip(*cells, strict=False)))

    def holding_labels(self, among: Sequence[int]) -> list[int]:
        """Find the first column that holds the model's labels, if any does. One that varies is preferred."""
        if not self.request.labels:
            return []
        choices = [[i] for i in among]
        if len(morphology := self.named(among, "upos|feats")) == 2:
            choices.insert(0, morphology)
        # In first place, where the words usually are, a column must be more than a list of letters.
        first = [] if self.request.documents else [list(among[:1])]
        found = [x for x in choices if self.request.are_labels(self.values(x), surely=x in first)]
        return max(found, key=lambda choice: len(set(self.values(choice))) > 1, default=[])

    def ids(self, groups: list[int]) -> list[int]:
        """Find the columns that number tokens, sentences or documents."""
        everything = range(self.layout.width)
        if self.layout.format == "conllu":
            return self.named(everything, "id|head")
        if self.request.documents or self.layout.format == "jsonl":
            return self.named(everything, ID_NAME + "|")
        words = self.named(everything, *INPUT_NAMES["sentence"])
        ids: list[int] = []
        for i in range(words[0] if words else self.layout.width - 1):
            cells = [cell for cell in self.cells[i] if cell]
            is_id = all(any(map(str.isdigit, cell)) for cell in set(cells)) and not _is_running_text(cells)
            if not words and i == self.layout.width - 2:  # With one column after it, these may be the words.
                last = self.cells[-1]
                if self.request.labelled:
                    is_id = len(cells) >= 5 and _counts_up(cells)
                elif self.request.are_labels(last, surely=True) or not any(map(str.isalpha, "".join(last))):
                    is_id = False
            if is_id:
                ids.append(i)
            elif not words and i not in groups:
                break
        return ids

    def sentence_column(self, before_words: Sequence[int]) -> int:
        """Find the column whose value changes between sentences. Give -1 if empty rows part them instead."""
        if self.sample.has_breaks(self.rows):
            return -1
        for i in reversed(before_words):
            changes = [cell for cell, _ in groupby(filter(None, self.cells[i]))]
            if 0 < len(changes) == len(set(changes)) < 0.7 * len(self.rows):
                return i
        if self.layout.quoted and self.request.labelled and len(self.rows) > 500:
            remedy = "add a column called 'sentence', or an empty row after each sentence"
            raise self.sample.fault(None, f"nothing shows where sentences end: {remedy}")
        return -1


def choose_columns(
    sample: Source,
    layout: Layout,
    rows: RowsByLine,
    *,
    usual_labels: Sequence[int] = (),
    unfit: Sequence[int] = (),
) -> Layout:
    """Give a layout's columns their roles. `usual_labels` is where its format has the labels, if anywhere.

    An `unfit` column gets a role only if the user names it.
    """
    request, columns = sample.request, _Columns(sample, layout, rows)
    inputs = [columns.find(column, "inputs") for column in request.input_list]
    parts = [request.column] if request.column is not None else []
    if isinstance(request.column, str) and request.column not in layout.names and not request.documents:
        parts = [*request.column.split("+")]
    labels = given_labels = sorted({columns.find(part, "column") for part in parts})
    if not set(labels).isdisjoint(inputs):
        raise columns.ask("one column cannot be both an input and the label", "column")
    groups = columns.find_groups()
    if not set(groups).isdisjoint([*inputs, *labels]):
        raise columns.ask("the column of the groups cannot also be an input or the label", "groups")
    ids = [i for i in columns.ids(groups) if i not in inputs]
    if any(_counts_up(columns.cells[i]) for i in labels if i in ids and layout.format != "conllu"):
        raise columns.ask("that column numbers the tokens, and holds no labels", "column")
    columns.layout = layout._replace(
        numbered=0 in ids and not request.documents, group_column=(groups or [-1])[0]
    )

    free = [i for i in range(layout.width) if i not in (*ids, *groups, *labels, *unfit)]
    inputs = inputs or _input_columns(columns, free)
    if not request.documents and request.labels and len(inputs) != request.n_inputs:
        raise columns.ask(f"the model reads {request.n_inputs} input columns, not {len(inputs)}", "inputs")
    free = [i for i in free if i not in inputs]
    if not request.documents and layout.format != "conllu":
        _find_sentences(
            columns, inputs[0], ids=ids + groups if layout.names else ids, free=free, labels=labels
        )
        free = [i for i in free if i != columns.layout.sentence_column]

    # For prediction a column is added, unless the user names one or the format has no room for another.
    if not labels and (request.labelled or layout.format == "conllu"):
        trained = sorted(columns.as_trained("label_columns"))
        labels = trained if set(trained) <= set(free) else []
        labels = labels or columns.holding_labels(free) or [*usual_labels]
    if not labels and request.labelled:
        labels = [_label_column(columns, free)]
    if not (request.documents or request.inputs or given_labels or layout.names or columns.layout.lists):
        _check_not_swapped(columns, inputs[0], labels or free)
    new_name = unused_name(layout.names, *["label"] * request.documents)
    return columns.layout._replace(
        input_columns=tuple(inputs), label_columns=tuple(labels), new_name=new_name
    )


def _input_columns(columns: _Columns, free: list[int]) -> list[int]:
    request, layout = columns.request, columns.layout
    n = 1 if request.documents else request.n_inputs
    labels = columns.holding_labels(free) if len(free) > n else []
    # Only a header or the labels show which cell of a CSV is the text to be classified.
    is_blind = layout.quoted and not (request.labelled or layout.names or labels)
    if request.documents and is_blind and free[1:]:
        raise columns.ask("it is not clear where the text is", "inputs")
    trained = columns.as_trained("input_columns")
    if trained and set(trained) <= set(free) and (layout.names or set(trained).isdisjoint(labels)):
        return trained
    named = columns.named(free, *INPUT_NAMES[request.unit])
    if named and n == 1 and (len(named) == 1 or not request.documents):
        return named[:1]
    free = [i for i in free if i not in (*labels, *columns.named(free, LABEL_NAMES[request.unit][-1]))]
    if request.documents:
        if len(free) == 1 or (
            len(free) == layout.width - (layout.group_column >= 0) == 2 and not layout.names
        ):
            return free[-1:]
        raise columns.ask("it is not clear where the text is", "inputs")
    sentences = columns.named(free, SENTENCE_NAME)
    free = [i for i in free if i not in sentences]
    if sentences and free == columns.named(free, TAG_NAME) and _is_running_text(columns.cells[sentences[0]]):
        return sentences[:1]
    if not free:
        raise columns.ask("no column is left for the words", "inputs")
    is_in_order = layout.format != "conllu" and len(free) <= n + 1
    if not is_in_order and (n > 1 or layout.format == "jsonl"):
        raise columns.ask("it is not clear where the words are", "inputs")
    return free[:n]


def _find_sentences(
    columns: _Columns, word: int, *, ids: list[int], free: list[int], labels: list[int]
) -> None:
    """Note in the layout whether a row holds a whole sentence, or else which column marks the sentences."""
    request, layout, words = columns.request, columns.layout, columns.cells[word]
    others = labels or ([] if layout.names or not request.labelled else free[:1])
    is_text = any(_is_running_text(columns.cells[i]) for i in [word, *others] if i < layout.width)
    if words and not any(words) and request.labelled:
        raise columns.ask(f"column {word + 1} is empty, and the words were looked for there", "inputs")
    if words and all(map(is_bracketed, words)):
        columns.layout = layout._replace(lists="brackets")
    elif (layout.format == "jsonl" and not request.labelled) or (is_text and request.format != "columns"):
        columns.layout = layout._replace(lists="spaces")
    else:
        before = [i for i in sorted([*ids, *free]) if i < word] if layout.names else ids
        before = [i for i in before if not columns.named([i], *LABEL_NAMES["sentence"], TAG_NAME)]
        named = columns.named([*ids, *free], SENTENCE_NAME)
        found = named[0] if named else columns.sentence_column(before)
        if layout.format == "jsonl" and (found < 0 or is_text):
            columns.layout = layout._replace(lists="spaces")
            return
        columns.layout = layout._replace(sentence_column=found)
        is_unparted = found < 0 and request.labelled and not columns.sample.has_breaks(columns.rows)
        if is_unparted and not request.inputs and any(_is_running_text(columns.cells[i]) for i in free):
            problem = "a column holds running text, and a tagger reads tokens"
            raise columns.sample.fault(None, f"{problem}: {FOR_DOCUMENTS}")


def _label_column(columns: _Columns, free: list[int]) -> int:
    """Choose the label column of a file that nothing else is known about."""
    if not free:
        raise columns.sample.fault(
            min(columns.rows, default=None), "there are no labels: add a column of them"
        )
    if len(named := columns.named(free, *LABEL_NAMES[columns.request.unit])) == 1:
        return named[0]
    if columns.layout.lists == "brackets":
        free = [i for i in free if all(map(is_bracketed, columns.cells[i]))] or free
    values = {i: set(columns.values([i])) - {"", columns.request.unknown or ""} for i in free}
    spans = [i for i in free if values[i] == {"O"} or scheme_of_labels(values[i])]
    if columns.request.documents:
        choices = free
    else:
        choices = [i for i in free if len(values[i]) > 1 or i in spans] or free
        if len(spans) == 1 or (free[-1] in spans and not columns.layout.numbered):
            choices = spans[-1:]  # The CoNLL shared tasks put the label last.
    if len(choices) > 1:
        raise columns.ask("several columns could be the label", "column")
    return choices[0]


def _check_not_swapped(columns: _Columns, word: int, others: Sequence[int]) -> None:
    """Catch labels where the words were looked for, as in `TAG<TAB>word`."""
    labelled, words = columns.request.labelled, set(columns.cells[word])
    for i in others:
        values = set(columns.cells[i])
        are_tags = "".join(words).isupper() and not "".join(values).isupper()
        is_index = labelled and len(values) > 4 and _counts_up(columns.cells[i])
        if is_index or len(values) > (len(words) if are_tags else 10 + 2 * len(words)):
            problem = f"column {i + 1} has too many different values to be the label of column {word + 1}"
            raise columns.ask(problem, "column" if labelled else "inputs")


def _is_running_text(cells: Sequence[str]) -> bool:
    """Say whether most cells hold several words, and they average more than two."""
    spaces = [cell.count(" ") for cell in cells]
    return min(2 * sum(map(bool, spaces)), sum(spaces)) > len(cells)


def _counts_up(cells: Sequence[str]) -> bool:
    """Say whether cells are token numbers: each is the last plus one, or starts again."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return False
    steps = [b == a + 1 for a, b in pairwise(map(int, cells)) if b > 1]
    return len(steps) > 0 and sum(steps) >= 0.9 * len(steps)
