"""Tell the user what labelled data holds, what in it deserves a second look, and how training goes."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from pyseqlab.errors import warn
from pyseqlab.features._knowledge import parse_numbers
from pyseqlab.features.bins import Bins
from pyseqlab.features.words import WordFeatures
from pyseqlab.formats.corpus import Corpus, Paths
from pyseqlab.formats.exports import Export, read_export
from pyseqlab.formats.layout import Request
from pyseqlab.models.raw_text.annotations import SpanWarning, gold_spans, report_spans
from pyseqlab.spans import find_faults, infer_scheme
from pyseqlab.text._strings import Strings
from pyseqlab.text.printing import counted, table

_FIGURES = {
    "loss": "loss {:,.1f}",
    "log_likelihood": "log likelihood {:,.1f}",
    "updates": "updates {:,}",
    "train": "train {}",
    "dev": "dev {}",
    "dev_plain": "dev plain {}",
    "dev_averaged": "dev averaged {}",
    "dev_f1": "dev span F1 {:.2%}",
}


def read_spans(
    path: Paths,
    *,
    column: str | None = None,
    inputs: str | None = None,
    offsets: str | None = None,
    encoding: str = "utf-8",
) -> tuple[list[str], list[list[tuple[int, int, str]]]]:
    """Read (texts, spans) from an export of doccano, Prodigy, Label Studio, spaCy or brat.

    Each text has a list of (start, end, label) in text order, trimmed of white space and without repeats.
    Offsets count Python characters of that text, however the tool counted them. A `SpanWarning` says what
    was left out, and what `SpanExtractor.fit` will widen or leave out. A faulty record is a ValueError.

    `path` is a file, a folder of files, or a list of either.
    `column` is the JSON key of the spans, `inputs` that of the text, and `offsets` is "characters" or
    "utf-16". What is left as None is recognised from the data.
    """
    export = read_export(path, Request("text", None, column, inputs, encoding=encoding, offsets=offsets))
    if changes := "; ".join(export_changes(export)):
        warn(changes, SpanWarning)
    spans = gold_spans(export.inputs, export.labels)
    return export.inputs, [[(span.start, span.end, span.label) for span in row] for row in spans]


def describe_corpus(corpus: Corpus, request: Request, scheme: str | None) -> Iterator[str]:
    """Yield remarks of one line each on a corpus. `scheme` is that of the span labels, or "auto", or None."""
    labels = {unicodedata.normalize("NFC", label) for label in corpus.distinct}
    sizes = [counted(len(corpus.files), "file")] if len(corpus.files) > 1 else []
    sizes += [counted(len(corpus.inputs), request.unit)]
    sizes += [] if request.documents else [counted(len(corpus.lines), "token")]
    sizes += [counted(len(set(corpus.groups)), "group")] if request.groups is not None else []
    yield f"{corpus.layout}; {', '.join(sizes)}, {counted(len(labels), 'label')}"
    if request.unknown is not None:
        yield f"{counted(sum(row.count(None) for row in corpus.labels), 'token')} marked as unknown"
    yield from _label_remarks(labels, request)
    if not request.documents and (scheme := infer_scheme(corpus.labels) if scheme == "auto" else scheme):
        starts = [0, *accumulate(map(len, corpus.labels))]

        def name_place(sentence: int, position: int) -> str:
            file, line = corpus.place(starts[sentence] + position)
            return f"{file}, line {line}" if len(corpus.files) > 1 else f"line {line}"

        faults = find_faults(corpus.labels, scheme)
        yield "; ".join(filter(None, [f"spans in the {faults.scheme} scheme", faults.message(name_place)]))


def describe_columns(features: WordFeatures, sentences: Sequence[Sequence[Sequence[str]]]) -> Iterator[str]:
    """Yield a line for each column after the word, which says how the features read its cells."""
    read = {name for template in features.templates for _, name in template}
    for index in range(1, features.n_columns):
        column, line = f"column{index + 1}", f"Input {index + 1} is read as"
        if not isinstance(bins := features.lexicons.get(f"bins:{column}"), Bins):
            yield f"{line} categories" if column in read else f"Input {index + 1} is read by no feature"
            continue
        cells = Strings(dict.fromkeys(token[index] for tokens in sentences for token in tokens))
        numbers = parse_numbers(cells, bins.notation)
        ends = (f"{numbers[i]:.10g} ({cells[i]!r})" for i in (np.nanargmin(numbers), np.nanargmax(numbers)))
        line += f"{' categories and as' * (column in read)} numbers, from {' to '.join(ends)}"
        if others := [repr(cells[i]) for i in np.flatnonzero(np.isnan(numbers))]:
            line += f"; there is no number in {counted(len(others), 'value')}: {', '.join(others[:5])}"
        yield line + ", ..." * (len(others) > 5)


def describe_export(export: Export, request: Request) -> Iterator[str]:
    """Yield remarks of one line each on an export."""
    labels = {unicodedata.normalize("NFC", span[2]) for row in export.labels for span in row}
    sizes = [counted(len(export.inputs), "text"), counted(sum(map(len, export.labels)), "span")]
    sizes += [counted(len(set(export.groups)), "group")] if request.groups is not None else []
    yield f"{' and '.join(sorted(export.tools))}; {', '.join(sizes)}, {counted(len(labels), 'label')}"
    yield from _label_remarks(labels, request)
    yield from export_changes(export, for_training=not request.labels)


def export_changes(export: Export, *, for_training: bool = True) -> Iterator[str]:
    """Say what reading an export has left out, and what training will change."""
    if left_out := [f"{counted(n, noun)} {which}" for (noun, which), n in export.left_out.items()]:
        yield f"left out: {', '.join(left_out)}"
    name_place = export.places.__getitem__
    if for_training and (changes := report_spans(export.inputs, export.labels).message(name_place)):
        yield f"for training, {changes}"


def _label_remarks(labels: set[str], request: Request) -> Iterator[str]:
    known = len(labels & request.labels)
    if request.labels and 2 * known < len(labels):
        amount = f"only {known:,}" if known else "none"
        yield f"the model has {amount} of these labels; does --column need setting?"

    spellings: dict[str, list[str]] = {}
    for label in sorted(labels | {unicodedata.normalize("NFC", label) for label in request.labels}):
        spellings.setdefault(label.casefold(), []).append(label)
    # Where the model already tells them apart, that was said in training.
    alike = [group for group in spellings.values() if group[1:] and not request.labels.issuperset(group)]
    if alike:
        shown = "; ".join(" and ".join(map(repr, group)) for group in alike[:5]) + "; ..." * (len(alike) > 5)
        yield f"some labels differ only in case, and count as different classes: {shown}"


def describe_pass(record: Mapping[str, Any]) -> str:
    """Describe a pass record of `history_` on one line."""
    figures = [text.format(record[key]) for key, text in _FIGURES.items() if key in record]
    return "  ".join([f"pass {record['pass']:2}", *figures])


def smoothing_grid(accuracies: Mapping[tuple[float, float], float]) -> str:
    """Tabulate what `HMMTagger.tune` gives, with k_transition in the rows and k_emission in the columns."""
    transitions, emissions = (list(dict.fromkeys(values)) for values in zip(*accuracies, strict=True))
    rows = [[f"{kt:g}", *(f"{accuracies[kt, ke]:.2%}" for ke in emissions)] for kt in transitions]
    heading = ["k_transition \\ k_emission", *(f"{ke:g}" for ke in emissions)]
    return table([heading, *rows], "<" + ">" * len(emissions))
