"""Spans as users give them: checked, fitted to the runs of their texts, and compared with predictions."""

import operator
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from pyseqlab.features._batch import as_list
from pyseqlab.models.checks import as_texts, check_text
from pyseqlab.models.raw_text._runs import Runs
from pyseqlab.models.raw_text.reader import Annotated, RunSpan, TextReader, learn_reader
from pyseqlab.spans import Span
from pyseqlab.text.characters import blank_marks
from pyseqlab.text.quotes import locate_quotes

Spans = Iterable[Iterable[Sequence[Any] | Mapping[str, Any]] | Mapping[str, Any]]
"""For each text, its spans or a dict of its values. A span begins with a start, an end and a label, or has
those as keys."""

FEWEST_NESTED, RARELY_NESTED = 3, 0.03
"""Spans really nest if at least this many lie inside others, and more than this share. Fewer are slips."""

_BY_NAME, _BY_PLACE = operator.itemgetter("start", "end", "label"), operator.itemgetter(0, 1, 2)
_PLACES_SHOWN = 3
_CHANGES = {
    "widened": "widened to whole tokens",
    "repeated": "left out as repeats",
    "overlapping": "left out for overlapping a longer span",
    "blank": "left out for holding no text",
    "trimmed": "trimmed of white space",
    "missing": "left out as values that are not in their text",
}


class SpanWarning(UserWarning):
    """Some training spans were widened or left out."""


class Adjustment(NamedTuple):
    """What was done to one span, as it was given, of text number `text`."""

    change: str
    """One of "trimmed" and "widened"; or for one that is left out, "blank", "repeated", "overlapping" or
    "missing". A value that is missing from its text has the offsets 0."""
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
                    f"{span.text[:40]!r}"
                    + f" at {span.start}-{span.end}" * (change != "missing")
                    + f" of {name_text(text)}"
                    for _, text, span in found[:_PLACES_SHOWN]
                ]
                listed = "; ".join(shown + ["..."] * (len(found) > len(shown)))
                parts.append(f"{len(found):,} {'span' if len(found) == 1 else 'spans'} {words} ({listed})")
        return ", ".join(parts)


class Annotation(NamedTuple):
    """What was given for one text."""

    spans: list[Span]
    missing: list[Span]
    """These are the values that are not in the text."""
    given: dict[str, list[str]] | None
    """These are the values of each label, if they were given in place of offsets."""

    @property
    def values(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for span in sorted(self.spans) if self.given is None else ():
            found.setdefault(span.label, []).extend([span.text] * bool(span.text.strip()))
        return self.given or found


def check_spans(texts: list[str], spans: Spans) -> list[Annotation]:
    """The spans of each text, with their offsets checked or found, and their labels in NFC."""
    if isinstance(spans, Mapping) or hasattr(spans, "columns"):
        raise TypeError(
            "give a list with the spans or a dict of the values for each text, such as to_dict('records')"
        )
    rows = as_list(spans, "spans")
    if len(rows) != len(texts):
        raise ValueError(f"there are {len(texts):,} texts but {len(rows):,} lists of spans")
    checked = []
    for index, (text, row) in enumerate(zip(texts, rows, strict=True)):
        check_text(text, index)
        if type(row) is not list and isinstance(row, Mapping):
            checked.append(_located(row, text, index))
        else:
            own = [_checked(span, text, index) for span in as_list(row, f"the spans of text {index}")]
            checked.append(Annotation(own, [], None))
    return checked


def _located(record: Mapping[Any, Any], text: str, index: int) -> Annotation:
    """Find each of a record's values in its text. None, NaN and a blank string stand for no value."""
    if record.keys() >= {"start", "end", "label"} and isinstance(record["start"], int):
        raise TypeError(f"text {index}: give a list of spans, not one span")
    values: dict[str, list[str]] = {}
    for label, given in record.items():
        listed = (
            given
            if isinstance(given, Collection) and not isinstance(given, str | bytes | Mapping)
            else [given]
        )
        if not isinstance(label, str) or any(
            isinstance(x, Collection) and not isinstance(x, str) for x in listed
        ):
            raise TypeError(f"text {index}: a label is a str, with values; not {label!r:.40}: {given!r:.60}")
        spelled = [
            str(x) for x in listed if isinstance(x, str) or str(x) not in ("None", "nan", "<NA>", "NaT")
        ]
        values[normalize("NFC", label)] = list(filter(str.strip, spelled))
    found, missing = locate_quotes(text, [(value, label) for label in values for value in values[label]])
    spans = [Span(start, end, label, text[start:end], None) for start, end, label in found]
    return Annotation(spans, [Span(0, 0, label, value, None) for value, label in missing], values)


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
    text = blank_marks(span.text)
    start = span.end - len(text.lstrip())
    return start, start + len(text.strip())


def _fit_to_runs(
    runs: Runs, spans: list[Span], *, innermost: bool = False
) -> tuple[list[RunSpan], dict[int, str]]:
    """The spans that can be learned, and the changes by the spans' numbers.

    Of spans that share a run the longest is kept, then the earliest, then the one that was given first. For
    the `innermost` layer, the shortest is kept.
    """
    starts, ends = (edges.data for edges in runs.to_arrays()[:2])
    offsets = [_trimmed(span) for span in spans]
    kept, changes, taken = {}, {}, bytearray(len(runs))
    sign = -1 if innermost else 1
    for i in sorted(range(len(spans)), key=lambda i: (sign * (offsets[i][0] - offsets[i][1]), offsets[i][0])):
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


class Layers(NamedTuple):
    """Some texts with the spans that can be learned, a report of what was changed, and the texts' reader."""

    outer: list[Annotated]
    inner: list[Annotated] | None
    """If spans nest, the texts have their innermost spans here, and their outermost in `outer`."""
    report: SpanReport
    reader: TextReader


def annotate(
    texts: list[str], rows: list[Annotation], *, nested: bool | str = False, reader: TextReader | None = None
) -> Layers:
    """Fit spans to the runs of their texts. Unless it is given, the reader cuts runs where the spans do."""
    if not (nested == "auto" if isinstance(nested, str) else isinstance(nested, bool | np.bool_)):
        raise ValueError(f"nested must be 'auto', True or False, not {nested!r}")
    reader = reader or learn_reader(texts, ([*map(_trimmed, row.spans)] for row in rows))
    outer, inner, n_nested = [], [], 0
    flat_changes, nested_changes = list[Adjustment](), list[Adjustment]()
    for index, (text, (spans, missing, _)) in enumerate(zip(texts, rows, strict=True)):
        kept, changed = _fit_to_runs(runs := reader.read(text), spans)
        innermost, if_nested = kept, changed
        if nested and "overlapping" in changed.values():
            innermost, others = _fit_to_runs(runs, spans, innermost=True)
            inside = {i for i in changed if changed[i] == "overlapping" and others.get(i) != "overlapping"}
            if_nested = {i: others.get(i, "") if i in inside else changed[i] for i in changed}
            n_nested += sum(_lies_inside(span, kept) for span in innermost)
        outer.append((runs, kept))
        inner.append((runs, innermost))
        for report, own in (flat_changes, changed), (nested_changes, if_nested):
            report += [Adjustment(own[i], index, spans[i]) for i in sorted(own) if own[i]]
            report += [Adjustment("missing", index, span) for span in missing]
    n_spans = sum(len(row.spans) for row in rows)
    if n_nested and (nested != "auto" or (n_nested >= FEWEST_NESTED and n_nested > RARELY_NESTED * n_spans)):
        return Layers(outer, inner, SpanReport(nested_changes), reader)
    return Layers(outer, None, SpanReport(flat_changes), reader)


def _lies_inside(span: RunSpan, others: list[RunSpan]) -> bool:
    """Whether a span is a shorter part of one of some others, which are in order and do not overlap."""
    around = others[max(bisect_left(others, (span.first + 1,)) - 1, 0)]
    return around.first <= span.first and span.stop <= around.stop and span[:2] != around[:2]


def report_spans(texts: Iterable[str], spans: Spans, *, nested: bool | str = "auto") -> SpanReport:
    """What `SpanExtractor.fit` would trim, widen or leave out."""
    return annotate(texts := as_texts(texts), check_spans(texts, spans), nested=nested).report


def gold_spans(texts: Iterable[str], spans: Spans) -> list[list[Span]]:
    """The spans that scores count, in text order: trimmed of white space, and without blanks or repeats."""
    texts = as_texts(texts)
    gold = []
    for text, row in zip(texts, check_spans(texts, spans), strict=True):
        distinct = sorted({(*_trimmed(span), span.label) for span in row.spans})
        gold.append(
            [Span(start, end, label, text[start:end], None) for start, end, label in distinct if start < end]
        )
    return gold
