"""Span labels such as `B-PER`: their schemes, the spans they mark and the sequences they allow."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Tags = Sequence[Sequence[str]]

SCHEMES = {"iob1": "BI", "iob2": "BI", "bioes": "BIES", "bilou": "BILU"}
"""Each scheme's prefixes, in the order begin, inside, end, single."""

# What a prefix means, whichever scheme spells it.
_ROLES = {"B": "B", "I": "I", "E": "E", "L": "E", "S": "S", "U": "S"}


class Span(NamedTuple):
    """The tokens `start` to `stop - 1` of a sentence. `type` is empty for bare `B` and `I` labels."""

    type: str
    start: int
    stop: int


def is_span_label(label: object, scheme: str | None = None) -> bool:
    """Whether this is `O`, or a prefix with an optional `-type`: one of `scheme`, or by default of any."""
    if not isinstance(label, str):
        return False
    prefix, hyphen, span_type = label.partition("-")
    is_prefix = prefix in _ROLES and (scheme is None or prefix in SCHEMES[scheme])
    return label == "O" or (is_prefix and bool(hyphen) == bool(span_type))


@functools.lru_cache(maxsize=2**14)
def _parse(label: str) -> tuple[str, str]:
    """(role, type). A label that is no span label counts as a one-token span of its own type."""
    if label == "O":
        return "O", ""
    return (_ROLES[label[0]], label[2:]) if is_span_label(label) else ("S", label)


def check_scheme(scheme: str) -> None:
    if scheme not in SCHEMES:
        raise ValueError(f"unknown scheme {scheme!r}: choose from {', '.join(SCHEMES)}")


def check_span_labels(labels: Iterable[str], scheme: str) -> None:
    for label in labels:
        if not isinstance(label, str):
            raise TypeError(f"span labels must be strings, not {type(label).__name__}")
        if not is_span_label(label, scheme):
            raise ValueError(
                f"{label!r} is not a label of the {scheme} scheme, which has O and the prefixes "
                f"{', '.join(SCHEMES[scheme])}, each with an optional -type"
            )


def infer_scheme(tags: Tags) -> str | None:
    """The scheme that these label sequences follow, or None where they do not mark spans in any."""
    labels = set(chain.from_iterable(tags))
    if not all(map(is_span_label, labels)):
        return None
    prefixes = {label[0] for label in labels} - {"O"}
    if prefixes and prefixes <= {"B", "I"}:
        # IOB1 opens a free-standing span with I and IOB2 with B. A majority outvotes stray labels.
        openers = Counter(
            label[0]
            for row in tags
            if row.count("O") < len(row)
            for previous, label in zip(("O", *row), row, strict=False)
            if label != "O" and (previous == "O" or previous[2:] != label[2:])
        )
        return "iob1" if openers["I"] > openers["B"] else "iob2"
    if "B" not in prefixes:
        return None
    return next((scheme for scheme in ("bioes", "bilou") if prefixes <= set(SCHEMES[scheme])), None)


def find_spans(labels: Sequence[str]) -> Iterator[Span]:
    """One sentence's spans by conlleval's rules, under which a stray `I-X` opens a span."""
    start, open_type = 0, None
    for position, label in enumerate(labels):
        role, span_type = _parse(label)
        if open_type is not None and (role not in "IE" or span_type != open_type):
            yield Span(open_type, start, position)
            open_type = None
        if open_type is None and role != "O":
            start, open_type = position, span_type
        if role in "ES":
            yield Span(span_type, start, position + 1)
            open_type = None
    if open_type is not None:
        yield Span(open_type, start, len(labels))


def find_strict_spans(labels: Sequence[str], scheme: str) -> Iterator[Span]:
    """One sentence's spans that are spelled as the scheme demands, by seqeval's strict rules."""
    for span in find_spans(labels):
        span_type, start, stop = span
        if scheme != "iob1":
            if not is_span_label(labels[start]) or list(labels[start:stop]) == _spell(span, scheme):
                yield span
        elif labels[start][0] != "B":
            yield span
        elif start == 0 or labels[start - 1] == "O" or labels[start - 1][2:] != span_type:
            # The B parts no two spans, so it is void, and any I after it opens the span.
            if stop > start + 1:
                yield Span(span_type, start + 1, stop)
        elif (
            stop > start + 1 or stop == len(labels) or labels[stop][0] != "B" or labels[stop] == labels[start]
        ):
            yield span


def _spell(span: Span, scheme: str, *, touches_same_type: bool = False) -> list[str]:
    """The labels of one span."""
    length = span.stop - span.start
    begin, inside, *closers = list(SCHEMES[scheme])
    if closers:
        prefixes = closers[1] if length == 1 else begin + inside * (length - 2) + closers[0]
    else:
        prefixes = (begin if scheme == "iob2" or touches_same_type else inside) + inside * (length - 1)
    return [f"{prefix}-{span.type}" if span.type else prefix for prefix in prefixes]


def _allowed(labels: Iterable[str], scheme: str) -> NDArray[np.bool_]:
    """Which label may follow which. The last row and column stand for the sentence's edges."""
    check_scheme(scheme)
    labels = [*labels, "O"]
    check_span_labels(labels, scheme)
    roles, types = map(np.array, zip(*map(_parse, labels), strict=True))
    is_open = np.isin(roles, ["B", "I"])[:, None]
    needs_open = np.isin(roles, ["B"] if scheme == "iob1" else ["I", "E"])
    type_ids = np.unique(types, return_inverse=True)[1]
    continues = is_open & (type_ids[:, None] == type_ids)
    may_start_afresh = True if scheme in ("iob1", "iob2") else ~is_open
    return np.where(needs_open, continues, may_start_afresh)


def span_constraints(
    labels: Iterable[str], scheme: str = "iob2"
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """(A, start, end) for a decoder: 0 where the scheme allows a step, and -inf where it does not."""
    if isinstance(labels, str):
        raise TypeError("labels must be a list of strings, not one string")
    scores = np.where(_allowed(labels, scheme), 0.0, -np.inf)
    return scores[:-1, :-1].copy(), scores[-1, :-1].copy(), scores[:-1, -1].copy()


def ill_formed(tags: Tags, scheme: str) -> list[tuple[int, int]]:
    """(sentence, position) of each label that may not stand where it does, counted from 0."""
    labels = list(dict.fromkeys(chain.from_iterable(tags)))
    allowed = _allowed(labels, scheme)
    ids = {label: i for i, label in enumerate(labels)}
    edge = len(labels)
    path = np.array([edge] + [i for row in tags for i in (*map(ids.__getitem__, row), edge)])
    steps = np.flatnonzero(~allowed[path[:-1], path[1:]]) + 1
    # A span left open at the end of a sentence is the fault of its last label.
    faults = np.unique(steps - (path[steps] == edge))
    edges = np.flatnonzero(path == edge)
    sentences = np.searchsorted(edges, faults) - 1
    return list(zip(sentences.tolist(), (faults - edges[sentences] - 1).tolist(), strict=True))


def repair(tags: Tags, scheme: str) -> list[list[str]]:
    """The same spans, as conlleval reads them, in well-formed labels."""
    repaired = [list(row) for row in tags]
    for sentence in {sentence for sentence, _ in ill_formed(tags, scheme)}:
        previous = None
        for span in find_spans(tags[sentence]):
            touches = previous == (span.type, span.start)
            repaired[sentence][span.start : span.stop] = _spell(span, scheme, touches_same_type=touches)
            previous = span.type, span.stop
    return repaired
