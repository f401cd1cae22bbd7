"""The commands that take labelled data all read it here."""

import os
import warnings

from pyseqlab.cli.console import say
from pyseqlab.formats.corpus import Corpus, read_corpus
from pyseqlab.formats.layout import Request
from pyseqlab.formats.roles import is_named
from pyseqlab.models.gold import SpanLabelWarning
from pyseqlab.models.raw_text.annotations import SpanWarning
from pyseqlab.reports.remarks import describe_corpus


def read_labelled(
    paths: list[str],
    request: Request,
    scheme: str | None,
    *,
    with_texts: bool = False,
    nested: bool | str = "auto",
) -> Corpus:
    """Read a corpus, and say on standard error what it holds."""
    if "-" in paths:
        raise ValueError("only predict takes '-' for standard input: save the data, and name the file")
    if request.unknown is not None and request.unit != "sentence":
        raise ValueError("--unknown marks the tags of tokens, and this model is no tagger: leave it out")
    name = paths[0] + (f" and {len(paths) - 1:,} more" if paths[1:] else "")
    parts = str(request.column).split("+") if request.unit == "sentence" else []
    lemma_column = next((part for part in parts if is_named(part, "lemmas?")), None)
    if lemma_column:
        data = _read_with_lemmas(
            paths, request, lemma_column, [x for x in parts if x != lemma_column], with_texts
        )
    else:
        data = read_corpus(paths, request, with_texts=with_texts)
        names = data.layout.label_column_names if data.layout.format == "conllu" else []
        if request.column is not None and "lemma" in names:  # The column was given by its number.
            return read_labelled(
                paths, request._replace(column="+".join(names)), scheme, with_texts=with_texts
            )
    if not data.inputs:
        kind = "folder" if os.path.isdir(paths[0]) else "file"
        problem = f"no text has {'spans' if request.unit == 'text' else 'labels'}"
        reasons = [f"{problem}; {line}" for line in data.notes.lines()]
        raise ValueError(f"{name}: {(reasons or [f'the {kind} is empty: give one with labelled data'])[0]}")
    for remark in describe_corpus(data, request, scheme, nested):
        say(f"{name}: {remark}")
    for index, values in data.values.items():  # A value that is not in its text still counts in a record.
        data.labels[index] = values
    for category in SpanLabelWarning, SpanWarning:  # Training would say the same, without files and lines.
        warnings.simplefilter("ignore", category)
    return data


def _read_with_lemmas(
    paths: list[str], request: Request, column: str, others: list[str], with_texts: bool
) -> Corpus:
    """Read the lemmas, and the tags of the `others`. Lemmas alone still gain by a treebank's tags."""
    lemmas = read_corpus(paths, request._replace(column=column), with_texts=with_texts and not others)
    data = lemmas
    if others:
        data = read_corpus(paths, request._replace(column="+".join(others)), with_texts=with_texts)
    elif lemmas.layout.format == "conllu" and not request.labels:
        try:
            tags = request._replace(column="upos+xpos+feats", unknown="_")
            tagged = read_corpus(paths, tags, with_texts=with_texts)
            data = tagged if any(map(any, tagged.labels)) else lemmas
        except ValueError as error:
            say(f"The lemmas are learned without the tags, which cannot be read: {error}")
    data.lemmas = lemmas.labels
    if data is lemmas:
        data.labels, data.distinct = [["_"] * len(row) for row in lemmas.labels], set()
    return data
