"""The usual names of columns, and whether a table starts with a row of names."""

import re
from collections.abc import Sequence
from itertools import islice

from pyseqlab.formats.layout import Layout, Request
from pyseqlab.formats.sample import FORMAT_LINES, Rows

# The usual names of columns. Where there are several patterns, an earlier one wins.
INPUT_NAMES = {
    "sentence": ["(word|token|form|word_?form)s?", "texts?"],
    "document": ["text", "(text|sentence|document|review|content|body|message|tweet|utterance)s?"],
}
LABEL_NAMES = {
    "sentence": ["(tag|label)s?"],
    "document": ["label", "labels?|class|category|sentiment|target|intent|topic|tag"],
}
ID_NAME = "(.*[ _])?(id|idx|index)"
SENTENCE_NAME = r"sent(ence)?[ _.-]*(#|id|idx|index|no|nr|num|number)?\.?"
TAG_NAME = r"lemma|predicted(_\d+)?|[ux]?pos|ner?|chunk|entity|bio|iob|(\w+[ _-]|pos|ner)(tag|label)s?"


def is_named(name: str, *patterns: str) -> bool:
    return re.fullmatch("|".join(patterns), name, re.IGNORECASE) is not None


def has_usual_names(row: Sequence[str], request: Request) -> bool:
    """Whether these cells are column names. One name is too few, since `word` and `POS` occur as data."""
    inputs, labels = INPUT_NAMES[request.unit], LABEL_NAMES[request.unit]
    if request.documents:
        return all(any(is_named(cell, *names) for cell in row) for names in (inputs, [*labels, ID_NAME]))
    names = {cell for cell in row if is_named(cell, *inputs, *labels, "id|index", SENTENCE_NAME, TAG_NAME)}
    return len(names) > 1 and 2 * len(names) >= sum(map(bool, row))


def starts_with_header(rows: Rows, request: Request, *, quoted: bool = False) -> bool:
    if request.header is not None or not rows:
        return bool(request.header)
    first, *others = islice(rows.values(), FORMAT_LINES)
    others = [row for row in others if row != first]
    given = {name.casefold() for name in (request.column, *request.input_list) if isinstance(name, str)}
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
        for name, *cells in zip(first, *others, strict=False):  # A heading over a column of numbers.
            if len(cells) > 1 and all(map(str.isdecimal, cells)) and not any(map(str.isdigit, name)):
                return len(first) > 1
    inputs, labels = INPUT_NAMES[request.unit], LABEL_NAMES[request.unit]
    if request.documents:
        if not quoted and not any(first[1:]):  # A title.
            return False
        is_familiar = any(
            is_named(cell, *inputs, *labels, "id") or cell in trained.names for cell in first if cell
        )
        return is_familiar and set(filter(None, first)).isdisjoint(cell for row in others for cell in row)
    return is_named(first[-1], *labels) if len(first) > 1 else quoted and is_named(first[0], *inputs)
