"""Decide which columns of a tagged file hold its words, its labels and its sentence ids."""

import re
from collections.abc import Sequence
from itertools import groupby, islice, pairwise

from pyseqlab.formats.layout import (
    LABEL_JOINER,
    NEW_COLUMN,
    PLACEHOLDERS,
    Column,
    Expected,
    Layout,
    Options,
    find_column,
    without_empty_end,
)
from pyseqlab.formats.source import Source, option
from pyseqlab.spans import is_span_label

_WORD_NAME = re.compile(r"(word|token|form|word_?form|text)s?", re.IGNORECASE)
_LABEL_NAME = re.compile(r"(tag|label)s?", re.IGNORECASE)
_OTHER_NAME = re.compile(
    rf"id|index|lemma|{NEW_COLUMN}|([ux]?pos|ner?|chunk|entity|bio|iob)([ _-]?(tag|label)s?)?", re.IGNORECASE
)
_SENTENCE_NAME = re.compile(r"sent(ence)?[ _.-]*(#|id|idx|index|no|nr|num|number)?\.?", re.IGNORECASE)

_CONLLU_LABELS = (["upos"], ["xpos"], ["feats"], ["upos", "feats"])
_UNIVERSAL_TAGS = frozenset(
    "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()  # noqa: SIM905
)


def is_header(row: Sequence[str]) -> bool:
    """Whether these cells are column names. One name is too few, since `word` and `POS` occur as data."""
    patterns = (_WORD_NAME, _LABEL_NAME, _OTHER_NAME, _SENTENCE_NAME)
    names = {cell for cell in row if any(pattern.fullmatch(cell) for pattern in patterns)}
    return len(names) > 1 and 2 * len(names) >= sum(map(bool, row))


class Table:
    """The first rows of a file, by line number, with what is known of its layout so far."""

    def __init__(
        self, source: Source, layout: Layout, rows: dict[int, list[str]], lines: list[str], has_breaks: bool
    ) -> None:
        self.source, self.layout, self.rows, self.lines, self.has_breaks = (
            source,
            layout,
            rows,
            lines,
            has_breaks,
        )

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows.values() if len(row) >= self.layout.width]

    def labels(self, columns: Sequence[int]) -> list[str]:
        return [LABEL_JOINER.join(parts) for parts in zip(*map(self.column, columns), strict=True)]

    def named(self, pattern: re.Pattern[str]) -> list[int]:
        return [i for i, name in enumerate(self.layout.names) if pattern.fullmatch(name)]

    def find(self, column: Column, option_name: str) -> int:
        return find_column(self.source, column, self.layout.names, self.layout.width, option_name)

    def ask(self, problem: str, option_name: str) -> ValueError:
        """The error for a choice that is the user's to make, with an example from each column."""
        line, row = next(iter(self.rows.items()), (None, []))
        cells = ", ".join(f"{i} is {cell[:20]!r}" for i, cell in enumerate(row[:12], 1))
        return self.source.fault(line, f"{problem}: choose with {option(option_name)}. Here column {cells}")


def assign_columns(table: Table, options: Options, expected: Expected, *, labelled: bool) -> Layout:
    """Complete the table's layout from the options, then from the training data, then from its cells."""
    ids = [0]
    if table.layout.format != "conllu":
        _take_header(table, options, expected)
        is_as_trained = expected.layout and tuple(expected.layout.names) == table.layout.names != ()
        if options.inputs is None and not is_as_trained:
            _check_not_documents(table, labelled)
        ids = _id_columns(table)
        table.layout = table.layout._replace(numbered=0 in ids, sentence_column=_sentence_column(table, ids))
    labels = _given_labels(table, options.column)
    inputs = [table.find(column, "inputs") for column in options.input_list]
    if not inputs:
        inputs = _input_columns(table, expected, [*ids, *labels])
    elif 0 in inputs and table.layout.format != "conllu":
        ids, table.layout = [], table.layout._replace(numbered=False, sentence_column=-1)
    if expected.labels and len(inputs) != expected.n_inputs:
        raise table.ask(f"the model reads {expected.n_inputs} input columns, not {len(inputs)}", "inputs")
    if not set(labels).isdisjoint(inputs):
        raise table.ask("one column cannot be both an input and the label", "column")
    if any(_counts_up(table.column(i)) for i in labels if i in ids):
        raise table.ask("that column numbers the tokens, and holds no labels", "column")
    free = [i for i in range(table.layout.width) if i not in (*ids, *inputs, table.layout.sentence_column)]
    if options.inputs is None and expected.labels and table.layout.format != "conllu":
        _check_words(table, inputs[0], [*free, *labels], expected)
    labels = labels or _expected_labels(table, expected, free, labelled)
    if not labels and labelled:
        labels = [_label_column(table, free, inputs[0])]
    return table.layout._replace(input_columns=tuple(inputs), label_columns=tuple(labels))


def _take_header(table: Table, options: Options, expected: Expected) -> None:
    """Move the header row, if there is one, from the table to its layout."""
    if options.header is False or not table.rows:
        return
    first = min(table.rows)
    trained = list(expected.layout.names) if expected.layout else []

    def qualifies(number: int, row: list[str]) -> bool:
        if is_header(row) or row[: len(trained)] == trained != []:
            return True
        if number != first:
            return False
        if len(row) == 1:
            return table.layout.format == "csv" and bool(_WORD_NAME.fullmatch(row[0]))
        return options.names_any(row) or any(map(_LABEL_NAME.fullmatch, row[1:][-1:]))

    found = (number for number, row in islice(table.rows.items(), 5) if qualifies(number, row))
    line = first if options.header else next(found, None)
    if line is None:
        return
    if line != first:
        cure = "delete the lines above it, or say --no-header (in Python, header=False)"
        raise table.source.fault(first, f"this comes before what looks like a header on line {line}: {cure}")
    names = without_empty_end(table.rows.pop(line))
    width = max(len(names), table.layout.width) if table.rows else len(names)
    names += [""] * (width - len(names))
    table.layout = table.layout._replace(
        header=table.lines[line - 1].strip(" \t"), names=tuple(names), width=width
    )
    table.has_breaks = any(b > a + 1 for a, b in pairwise(table.rows)) and table.has_breaks


def _check_not_documents(table: Table, labelled: bool) -> None:
    for i in table.named(_WORD_NAME) or range(min(table.layout.width, 2)):
        cells = table.column(i)
        if 2 * sum(cell.count(" ") > 1 for cell in cells) > len(cells):
            problem = f"column {i + 1} holds running text, and a tagger reads tokens"
            cure = "for documents, train --model classifier (in Python, read_documents)"
            if not labelled:
                cure = "for sentences, give one on each line with nothing beside it, and --format text"
            raise table.source.fault(None, f"{problem}: {cure}; for tokens, give {option('inputs')}")


def _check_words(table: Table, word: int, others: list[int], expected: Expected) -> None:
    """Catch labels where the words were looked for, as in `TAG<TAB>word`."""
    cells = table.column(word)
    kinds = len(set(cells))
    for i in others:
        are_few = 5 * kinds < len(cells) and len(set(table.column(i))) > 10 + 2 * kinds
        if are_few or (expected.are_labels(cells) and not expected.are_labels(table.column(i))):
            raise table.ask(f"column {word + 1} seems to hold labels, not words", "inputs")


def _counts_up(cells: list[str]) -> bool:
    """Whether these are token numbers: each is the last plus one, or starts again."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return False
    steps = [b == a + 1 for a, b in pairwise(map(int, cells)) if b > 1]
    return len(steps) > 0 and sum(steps) >= 0.9 * len(steps)


def _id_columns(table: Table) -> list[int]:
    """The columns in front of the word that number tokens, sentences or documents."""
    ids: list[int] = []
    words = table.named(_WORD_NAME)
    for i in range(words[0] if words else table.layout.width - 1):
        cells = [cell for cell in table.column(i) if cell]
        if words or i < table.layout.width - 2:
            is_id = bool(cells) and all(any(map(str.isdigit, cell)) for cell in cells)
        else:  # The words themselves may be numbers.
            is_id = len(cells) >= 5 and _counts_up(cells)
        if is_id or not cells:
            ids.append(i)
        elif not words:
            break
    return ids


def _sentence_column(table: Table, ids: list[int]) -> int:
    """The column whose value changes between sentences, where empty lines do not part them; else -1."""
    if named := table.named(_SENTENCE_NAME):
        return named[0]
    if table.has_breaks:
        return -1
    words = table.named(_WORD_NAME)
    for i in reversed(range(words[0]) if words else ids):
        runs = [cell for cell, _ in groupby(filter(None, table.column(i)))]
        if 0 < len(runs) == len(set(runs)) < 0.7 * len(table.rows) and not _LABEL_NAME.fullmatch(
            table.layout.names[i] if words else ""
        ):
            return i
    if table.layout.format == "csv" and len(table.rows) > 500:
        cure = "add a column called 'sentence', or an empty row after each sentence"
        raise table.source.fault(None, f"nothing shows where sentences end: {cure}")
    return -1


def _given_labels(table: Table, column: Column | None) -> list[int]:
    if column is None:
        return []
    is_sum = isinstance(column, str) and column not in table.layout.names
    return sorted({table.find(part, "column") for part in (str(column).split("+") if is_sum else [column])})


def _as_trained(table: Table, trained: Layout, columns: Sequence[int]) -> list[int]:
    """Where this file has these columns of the training file, or nothing if the two are not alike."""
    layout = table.layout
    if trained.names and layout.names:
        names = [trained.names[i] for i in columns]
        return [list(layout.names).index(name) for name in names] if set(names) <= set(layout.names) else []
    fits = layout.width == trained.width or (len(columns) > 1 and max(columns) < layout.width)
    return list(columns) if fits and layout.numbered == trained.numbered else []


def _input_columns(table: Table, expected: Expected, taken: list[int]) -> list[int]:
    trained = _as_trained(table, expected.layout, expected.layout.input_columns) if expected.layout else []
    if trained and set(trained).isdisjoint(taken):
        return trained
    free = [i for i in range(table.layout.width) if i not in (*taken, table.layout.sentence_column)]
    words = [i for i in table.named(_WORD_NAME) if i in free]
    words = words or [i for i in free if i not in table.named(_LABEL_NAME)]
    if not words:
        raise table.ask("no column is left for the words", "inputs")
    if expected.n_inputs == 1:
        return words[:1]
    if table.layout.format == "conllu" or len(free) not in (expected.n_inputs, expected.n_inputs + 1):
        raise table.ask(f"the model reads {expected.n_inputs} input columns", "inputs")
    return free[: expected.n_inputs]


def _expected_labels(table: Table, expected: Expected, free: list[int], labelled: bool) -> list[int]:
    """The columns that hold labels of the model's kind, or stand empty for them."""
    conllu = table.layout.format == "conllu"
    index = {name: i for i, name in enumerate(table.layout.names) if i in free}
    upos = [index["upos"]] if conllu and "upos" in index else []
    if not expected.labels:
        return upos

    labels = expected.labels - PLACEHOLDERS

    def share(columns: list[int]) -> float:
        cells = table.labels(columns)
        return sum(cell in labels for cell in cells) / max(len(cells), 1)

    trained = _as_trained(table, expected.layout, expected.layout.label_columns) if expected.layout else []
    if trained and set(trained) <= set(free):
        is_certain = labelled or conllu
        if is_certain or expected.may_replace(table.labels(trained)):
            return sorted(trained)
    choices = [[i] for i in reversed(free)]
    if conllu:
        choices = [
            sorted(index[name] for name in names) for names in _CONLLU_LABELS if set(names) <= set(index)
        ]
    best = max(choices, key=share, default=[])
    if best and share(best) >= 0.5 and (labelled or conllu or expected.may_replace(table.labels(best))):
        return best
    for i in table.named(_LABEL_NAME) if not (labelled or conllu) else []:
        if i in free and set(table.column(i)) <= PLACEHOLDERS:
            return [i]
    if upos and labels <= _UNIVERSAL_TAGS:
        return upos
    if conllu and labelled:
        raise table.ask("the model does not say which column its labels belong in", "column")
    return []


def _label_column(table: Table, free: list[int], word: int) -> int:
    """The label column of a file that nothing else is known about."""
    if not free:
        cure = "put a label after each word, or name the columns"
        raise table.source.fault(min(table.rows, default=None), f"there are no labels: {cure} with --inputs")
    if len(named := [i for i in table.named(_LABEL_NAME) if i in free]) == 1:
        return named[0]
    values = {i: set(table.column(i)) for i in free}
    spans = [i for i in free if all(map(is_span_label, values[i] - {""})) and values[i] - {""}]
    varied = [i for i in free if len(values[i] - {""}) > 1 or i in spans] or free
    if len(varied) == 1:
        label = varied[0]
    elif len(spans) == 1 or (free[-1] in spans and not table.layout.numbered):
        label = spans[-1]  # The CoNLL shared tasks put the label last.
    else:
        raise table.ask("several columns could be the label", "column")
    cells = table.column(label)
    if len(values[label]) > 10 + 2 * len(set(table.column(word))) or (len(cells) > 4 and _counts_up(cells)):
        raise table.ask(f"column {label + 1} has too many different values to be the label", "column")
    return label
