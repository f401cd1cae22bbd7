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
from pyseqlab.formats.corpus import Corpus, Source, pausing_collection, read_corpus
from pyseqlab.formats.layout import Request
from pyseqlab.models.raw_text.annotations import SpanWarning, gold_spans, report_spans
from pyseqlab.spans import are_bare, find_faults, infer_scheme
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


@pausing_collection()
def read_spans(
    path: Source,
    *,
    column: str | None = None,
    inputs: str | None = None,
    offsets: str | None = None,
    encoding: str = "utf-8",
    empty: str | None = None,
    approved: bool = False,
    skip_faulty: bool = False,
) -> tuple[list[str], list[list[tuple[int, int, str]]]]:
    """Read (texts, spans) from an annotation tool's export, a language model's answers, or marked-up text.

    Each text has a list of (start, end, label) in text order, trimmed of white space and without repeats.
    Offsets count Python characters of that text, however the tool counted them. A `SpanWarning` says what
    was left out, and what `SpanExtractor.fit` will widen or leave out.

    Parameters
    ----------
    path : a file, a folder of files, a list of either, or records: dicts, a DataFrame or a Dataset
    column, inputs : str, optional
        The keys of the spans and of the text. By default they are recognised from the data.
    offsets : "characters", "utf-16" or "graphemes", optional
    empty : "negative" or "skip", optional
        Whether texts without spans are examples. By default they are, but a long stretch of them is an error.
    approved : bool, default False
        Take the answers that `predict` wrote as gold, even where nobody has changed them.
    skip_faulty : bool, default False
        Leave out a faulty record and list it, in place of raising a ValueError.
    """
    request = Request("text", None, column, inputs, encoding=encoding, offsets=offsets, empty=empty)
    corpus = read_corpus(path, request._replace(approved=approved, skip_faulty=skip_faulty))
    if not corpus.inputs and corpus.notes.lines():
        raise ValueError(f"no text has spans; {corpus.notes.lines()[0]}")
    if changes := "; ".join([*corpus.notes.lines(), *_training_changes(corpus)]):
        warn(changes, SpanWarning)
    spans = gold_spans(corpus.inputs, corpus.labels)
    return corpus.inputs, [[(span.start, span.end, span.label) for span in row] for row in spans]


def _training_changes(corpus: Corpus, nested: bool | str = "auto") -> list[str]:
    changes = report_spans(corpus.inputs, corpus.labels, nested=nested).message(corpus.place)
    return [f"for training, {changes}"] if changes else []


def describe_corpus(
    corpus: Corpus, request: Request, scheme: str | None, nested: bool | str = "auto"
) -> Iterator[str]:
    """Yield remarks of one line each on a corpus. `scheme` is that of the span labels, or "auto", or None."""
    labels = {unicodedata.normalize("NFC", label) for label in corpus.distinct}
    n_files = len({origin.split(", ")[0] for _, origin in corpus.origins})
    sizes = [counted(n_files, "file")] * (n_files > 1) + [counted(len(corpus.inputs), request.unit)]
    sizes += [counted(len(corpus.lines), "token")] if request.unit == "sentence" else []
    sizes += [counted(sum(map(len, corpus.labels)), "span")] if request.unit == "text" else []
    sizes += [counted(len(set(corpus.groups)), "group")] if request.groups is not None else []
    blank = f"; {counted(corpus.labels.count([]), 'text')} without spans" if request.unit == "text" else ""
    yield (
        f"{corpus.layout}; {', '.join(sizes)}, {counted(len(labels), 'label')}{blank}"
        + ", and lemmas" * bool(corpus.lemmas)
    )
    if request.unknown is not None:
        yield f"{counted(sum(row.count(None) for row in corpus.labels), 'token')} marked as unknown"
    yield from _label_remarks(labels, request)
    yield from corpus.notes.lines()
    if request.unit == "text" and not request.labels:
        yield from _training_changes(corpus, nested)
    if request.unit != "sentence" or not labels:
        return
    if found := infer_scheme(corpus.labels) if scheme == "auto" else scheme:
        starts = [0, *accumulate(map(len, corpus.labels))]

        def name_place(sentence: int, position: int) -> str:
            place = corpus.place(starts[sentence] + position)
            return place if n_files > 1 else place.rpartition(", ")[2]

        faults = find_faults(corpus.labels, found)
        yield "; ".join(filter(None, [f"spans in the {faults.scheme} scheme", faults.message(name_place)]))
    elif all(label.isdecimal() for label in labels):
        yield "the tags are numbers, so no spans can be seen: if they stand for some, give --label-names"
    elif (
        scheme and are_bare(list(labels)) and 2 * sum(x.count("O") for x in corpus.labels) > len(corpus.lines)
    ):
        yield "most tags are O, and the others have no B or I: to find and score spans, say --scheme io"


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
