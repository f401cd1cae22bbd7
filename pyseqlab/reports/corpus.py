"""What a labelled corpus holds, and what in it deserves a second look."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from pyseqlab.features._numerals import parse_numbers
from pyseqlab.features.bins import Bins
from pyseqlab.features.words import WordFeatures
from pyseqlab.formats.corpus import Corpus
from pyseqlab.formats.exports.corpus import Export
from pyseqlab.formats.layout import Request
from pyseqlab.models.raw_text.annotations import report_spans
from pyseqlab.reports.text import counted
from pyseqlab.spans import find_faults, infer_scheme
from pyseqlab.text._strings import Strings


def describe_corpus(corpus: Corpus, request: Request, scheme: str | None) -> Iterator[str]:
    """Remarks of one line each. `scheme` is that of the span labels, or "auto", or None."""
    labels = {unicodedata.normalize("NFC", label) for label in corpus.distinct}
    sizes = [counted(len(corpus.files), "file")] if len(corpus.files) > 1 else []
    sizes += [counted(len(corpus.inputs), request.unit)]
    sizes += [] if request.documents else [counted(len(corpus.lines), "token")]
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
    """A line for each column after the word, on how these features read its cells."""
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
    """Remarks of one line each."""
    labels = {unicodedata.normalize("NFC", span[2]) for row in export.labels for span in row}
    sizes = counted(len(export.inputs), "text"), counted(sum(map(len, export.labels)), "span")
    yield f"{' and '.join(sorted(export.tools))}; {', '.join(sizes)}, {counted(len(labels), 'label')}"
    yield from _label_remarks(labels, request)
    yield from export_changes(export, for_training=not request.labels)


def export_changes(export: Export, *, for_training: bool = True) -> Iterator[str]:
    """What reading has left out, and what training will change."""
    if export.left_out:
        yield "left out: " + ", ".join(
            f"{counted(n, noun)} {which}" for (noun, which), n in export.left_out.items()
        )
    if for_training and (
        changes := report_spans(export.inputs, export.labels).message(export.places.__getitem__)
    ):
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
