"""Spans as users give them: checked, fitted to the runs of their texts, and compared with predictions."""

import operator
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

from pyseqlab.features._batch import as_list
from pyseqlab.models.checks import as_texts, check_text
from pyseqlab.models.raw_text._runs import Runs
from pyseqlab.models.raw_text.reader import Annotated, RunSpan, TextReader, learn_reader
from pyseqlab.spans import Span

Spans = Iterable[Iterable[Sequence[Any] | Mapping[str, Any]]]
"""For each text, its spans. Each begins with a start, an end and a label, or has those as keys."""

_BY_NAME, _BY_PLACE = operator.itemgetter("start", "end", "label"), operator.itemgetter(0, 1, 2)
_PLACES_SHOWN = 3
_CHANGES = {
    "widened": "widened to whole tokens",
    "repeated": "left out as repeats",
    "overlapping": "left out for overlapping a longer span",
    "blank": "left out for holding no text",
    "trimmed": "trimmed of white space",
}


class SpanWarning(UserWarning):
    """Some training spans were widened or left out."""


class Adjustment(NamedTuple):
    """What was done to one span, as it was given, of text number `text`."""

    change: str
    """One of "trimmed", "widened", "blank", "repeated" and "overlapping". The last three are left out."""
    text: int
    span: Span


class SpanReport(tuple[Adjustment, ...]):
    """The spans that could not be learned just as they were given."""

    @property
    def counts(self) -> Counter[str]:
        return Counter(adjustment.change for adjustment in self)

    def message(self, name_text: Callable[[int], str] = "text {}".format) -> str:
        """One line that counts the changes and names the first few of each. It is empty if there are none."""
        parts = []
        for change, words in _CHANGES.items():
            if found := [adjustment for adjustment in self if adjustment.change == change]:
                shown = [
                    f"{span.text[:40]!r} at {span.start}-{span.end} of {name_text(text)}"
                    for _, text, span in found[:_PLACES_SHOWN]
                ]
                listed = "; ".join(shown + ["..."] * (len(found) > len(shown)))
                parts.append(f"{len(found):,} {'span' if len(found) == 1 else 'spans'} {words} ({listed})")
        return ", ".join(parts)


def check_spans(texts: list[str], spans: Spans) -> list[list[Span]]:
    """The spans of each text, with their offsets checked and their labels in NFC."""
    rows = as_list(spans, "spans")
    if len(rows) != len(texts):
        raise ValueError(f"there are {len(texts):,} texts but {len(rows):,} lists of spans")
    checked = []
    for index, (text, row) in enumerate(zip(texts, rows, strict=True)):
        check_text(text, index)
        checked.append([_checked(span, text, index) for span in as_list(row, f"the spans of text {index}")])
    return checked


def _checked(span: Any, text: str, index: int) -> Span:
    try:
        is_mapping = type(span) is not tuple and isinstance(span, Mapping)
        start, end, label = _BY_NAME(span) if is_mapping else _BY_PLACE(span)
        start, end = operator.index(start), operator.index(end)
    except (TypeError, LookupError):
        raise TypeError(
            f"text {index}: a span is (start, end, label) or a dict of those, with whole numbers as offsets, "
            f"not {span!r:.80}"
        ) from None
    if not isinstance(label, str):
        raise TypeError(f"text {index}: a span's label must be str, not {label!r:.40}")
    if not 0 <= start <= end <= len(text):
        fault = "is reversed" if start > end else f"lies outside the text, which has {len(text):,} characters"
        raise ValueError(f"text {index}: the span {(start, end, label)} {fault}")
    return Span(start, end, normalize("NFC", label), text[start:end], None)


def _trimmed(span: Span) -> tuple[int, int]:
    """A span's offsets without the white space at its edges."""
    text = span.text.replace("\ufeff", " ")
    start = span.end - len(text.lstrip())
    return start, start + len(text.strip())


def _fit_to_runs(runs: Runs, spans: list[Span]) -> tuple[list[RunSpan], dict[int, str]]:
    """The spans that can be learned, and the changes by the spans' numbers.

    Of spans that share a run the longest is kept, then the earliest, then the one that was given first.
    """
    starts, ends = (edges.data for edges in runs.to_arrays()[:2])
    offsets = [_trimmed(span) for span in spans]
    kept, changes, taken = {}, {}, bytearray(len(runs))
    for i in sorted(range(len(spans)), key=lambda i: (offsets[i][0] - offsets[i][1], offsets[i][0])):
        (start, end), span = offsets[i], spans[i]
        first, stop = bisect_right(ends, start), bisect_left(starts, end)
        if start == end:
            changes[i] = "blank"
        elif (start, end, span.label) in kept:
            changes[i] = "repeated"
        elif taken.find(1, first, stop) >= 0:
            changes[i] = "overlapping"
        else:
            taken[first:stop] = b"\1" * (stop - first)
            is_exact = starts[first] == start and ends[stop - 1] == end
            kept[start, end, span.label] = RunSpan(first, stop, span.label, is_exact)
            if not is_exact:
                changes[i] = "widened"
            elif (start, end) != span[:2]:
                changes[i] = "trimmed"
    return sorted(kept.values()), changes


def annotate(
    texts: Iterable[str], spans: Spans, reader: TextReader | None = None
) -> tuple[list[Annotated], SpanReport, TextReader]:
    """The texts with the spans that can be learned, a report of what was changed, and the texts' reader.

    Unless it is given, that reader is one that cuts the runs where the spans usually do.
    """
    texts, annotated, changes = as_texts(texts), [], []
    rows = check_spans(texts, spans)
    reader = reader or learn_reader(texts, ([*map(_trimmed, row)] for row in rows))
    for index, (text, row) in enumerate(zip(texts, rows, strict=True)):
        kept, changed = _fit_to_runs(runs := reader.read(text), row)
        annotated.append((runs, kept))
        changes += [Adjustment(changed[i], index, row[i]) for i in sorted(changed)]
    return annotated, SpanReport(changes), reader


def report_spans(texts: Iterable[str], spans: Spans) -> SpanReport:
    """What `SpanExtractor.fit` would trim, widen or leave out."""
    return annotate(texts, spans)[1]


def gold_spans(texts: Iterable[str], spans: Spans) -> list[list[Span]]:
    """The spans that scores count, in text order: trimmed of white space, and without blanks or repeats."""
    texts = as_texts(texts)
    gold = []
    for text, row in zip(texts, check_spans(texts, spans), strict=True):
        distinct = sorted({(*_trimmed(span), span.label) for span in row})
        gold.append(
            [Span(start, end, label, text[start:end], None) for start, end, label in distinct if start < end]
        )
    return gold
