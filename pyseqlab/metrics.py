"""Scores of predicted labels against gold ones: token accuracy, and precision and recall of spans."""

import operator
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Set
from itertools import chain
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from pyseqlab.spans import (
    Chunks,
    Span,
    TagRows,
    distinct_labels,
    infer_scheme,
    is_span_label,
    scheme_named,
    scheme_of_labels,
)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


class Tally(NamedTuple):
    """How many of some labels were right."""

    correct: int
    total: int

    @property
    def accuracy(self) -> float:
        return _share(self.correct, self.total)

    def __str__(self) -> str:
        return f"{self.correct:,}/{self.total:,} ({self.accuracy:.2%})"


class Matches(NamedTuple):
    """How many items were in the gold data, how many were predicted, and how many were in both."""

    gold: int
    predicted: int
    correct: int

    @property
    def precision(self) -> float:
        return _share(self.correct, self.predicted)

    @property
    def recall(self) -> float:
        return _share(self.correct, self.gold)

    @property
    def f1(self) -> float:
        return _share(2 * self.correct, self.gold + self.predicted)


def sum_tallies(tallies: Iterable[Tally]) -> Tally:
    return Tally(*map(sum, zip(*tallies, strict=True)))


def sum_matches(matches: Iterable[Matches]) -> Matches:
    return Matches(*map(sum, zip(Matches(0, 0, 0), *matches, strict=True)))


def check_aligned(gold: TagRows, predicted: TagRows) -> None:
    """Refuse anything but two lists of label lists with the same lengths."""
    if len(gold) != len(predicted):
        raise ValueError(f"there are {len(gold)} gold sentences but {len(predicted)} predicted ones")
    for index, (expected, found) in enumerate(zip(gold, predicted, strict=True)):
        if isinstance(expected, str) or isinstance(found, str):
            raise TypeError(f"sentence {index} is a string: give a list of labels for each sentence")
        if len(expected) != len(found):
            raise ValueError(f"sentence {index} has {len(expected)} gold labels but {len(found)} predicted")


def tally(gold: TagRows, predicted: TagRows) -> Tally:
    """Count the tokens whose predicted label is the gold one. A token whose gold tag is None is left out."""
    check_aligned(gold, predicted)
    correct = sum(map(operator.eq, chain.from_iterable(gold), chain.from_iterable(predicted)))
    return Tally(int(correct), sum(len(row) - operator.countOf(row, None) for row in gold))


class TagScores(NamedTuple):
    """How well predicted labels agree with gold ones. A document counts as a token."""

    tokens: Tally
    spans: dict[str, Matches] | None
    """The counts for each span type, if the labels mark spans."""

    @classmethod
    def of(
        cls, gold: TagRows, predicted: TagRows, scheme: str | None, *, strict: bool = False
    ) -> "TagScores":
        spans = span_matches(gold, predicted, strict=strict, scheme=scheme) if scheme else None
        return cls(tally(gold, predicted), spans)

    @property
    def f1(self) -> float | None:
        return None if self.spans is None else sum_matches(self.spans.values()).f1

    @property
    def score(self) -> float:
        """Span F1 if the labels mark spans, and otherwise accuracy."""
        return self.tokens.accuracy if self.f1 is None else self.f1

    def record(self) -> dict[str, Any]:
        """These scores on dev data, as a record of `history_` has them."""
        return {"dev": self.tokens} | ({} if self.f1 is None else {"dev_f1": self.f1})


def span_matches(
    gold: TagRows, predicted: TagRows, *, strict: bool = False, scheme: str = "auto"
) -> dict[str, Matches]:
    """Counts for each span type. A span is correct when its type and both its ends are."""
    _check_span_tags(gold)
    _check_span_tags(predicted)
    check_aligned(gold, predicted)
    gold_labels = distinct_labels(gold)
    scheme = _gold_scheme(gold, gold_labels, strict) if scheme == "auto" else scheme_named(scheme)
    labels = list(dict.fromkeys([*gold_labels, *distinct_labels(predicted)]))
    expected, found = Chunks.of(gold, labels), Chunks.of(predicted, labels)

    def stops_by_start(chunks: Chunks) -> NDArray[np.intp]:
        """For each token, where the chunk that starts there stops, or 0."""
        starts, stops = chunks.well_formed(scheme) if strict else (chunks.starts, chunks.stops)
        table = np.zeros(len(chunks.ids), np.intp)
        table[starts] = stops
        return table

    def count(chunks: Chunks, starts: NDArray[np.bool_]) -> list[int]:
        return list(np.bincount(chunks.types[starts], minlength=len(chunks.type_names)).tolist())

    gold_stops, found_stops = stops_by_start(expected), stops_by_start(found)
    # A predicted span that covers a token of unknown gold label cannot be judged.
    found_stops[found.starts[found.holding(expected.ids < 0)]] = 0
    correct = (gold_stops > 0) & (gold_stops == found_stops) & (expected.types == found.types)
    matches = map(
        Matches, count(expected, gold_stops > 0), count(found, found_stops > 0), count(found, correct)
    )
    return {name: match for name, match in zip(expected.type_names, matches, strict=True) if any(match)}


def _check_span_tags(tags: TagRows) -> None:
    """Refuse any tag but a string, or None or a set for an unknown one."""
    kinds = set(map(type, chain.from_iterable(tags)))
    if others := {kind for kind in kinds if not issubclass(kind, str | Set | None)}:
        sentence, position, tag = next(
            (i, t, tag) for i, row in enumerate(tags) for t, tag in enumerate(row) if type(tag) in others
        )
        raise TypeError(
            f"sentence {sentence}, token {position}: span labels are strings, not {tag!r:.60}"
            + ("; for spans at offsets, use SpanExtractor.score" if isinstance(tag, Collection) else "")
        )


def _gold_scheme(gold: TagRows, labels: list[str], strict: bool) -> str:
    foreign = [label for label in labels if not is_span_label(label)]
    if foreign and not scheme_of_labels([*labels, "O"]):
        raise ValueError(f"the gold label {foreign[0]!r} is not a span label such as B-PER or O")
    if not strict:
        return "iob2"  # Lenient matching is the same in every scheme.
    scheme = infer_scheme(gold)
    if scheme is None and set(labels) - {"O", "o"}:
        raise ValueError("the gold labels do not show which scheme they follow: name it with scheme=")
    return scheme or "iob2"


def span_f1(gold: TagRows, predicted: TagRows, *, strict: bool = False, scheme: str = "auto") -> float:
    """Micro-averaged F1 over spans, from 0 to 1, as conlleval computes it.

    With `strict`, only spans that are well formed in `scheme` count. "auto" infers it from `gold` alone.
    """
    return sum_matches(span_matches(gold, predicted, strict=strict, scheme=scheme).values()).f1


def exact_matches(gold: Iterable[Iterable[Span]], predicted: Iterable[Iterable[Span]]) -> dict[str, Matches]:
    """Counts for each label of spans at offsets. A span is correct when its label and offsets are."""
    expected, found = (
        {(index, *span[:3]) for index, row in enumerate(rows) for span in row} for rows in (gold, predicted)
    )
    counts = [Counter(span[3] for span in spans) for spans in (expected, found, expected & found)]
    return {label: Matches(*(count[label] for count in counts)) for label in sorted(counts[0] | counts[1])}


class Redaction(NamedTuple):
    """How many gold spans a redaction covers wholly, and how many of the other characters it hides."""

    recall: float
    covered: Tally
    hidden: Tally

    @classmethod
    def of(
        cls,
        recall: float,
        texts: Iterable[str],
        gold: Iterable[Iterable[Span]],
        hidden: Iterable[Iterable[Span]],
    ) -> "Redaction":
        """Count in some texts. White space is neither covered nor hidden."""
        covered, n_others, n_hidden = [], 0, 0
        for text, true, found in zip(texts, gold, hidden, strict=True):
            shown, others = list(text), list(text)
            for start, end, *_ in found:
                shown[start:end] = " " * (end - start)
            covered += [not "".join(shown[start:end]).strip() for start, end, *_ in true]
            for start, end, *_ in true:
                shown[start:end] = others[start:end] = " " * (end - start)
            n_shown, n_all = (sum(map(len, "".join(x).split())) for x in (shown, others))
            n_others, n_hidden = n_others + n_all, n_hidden + n_all - n_shown
        return cls(recall, Tally(sum(covered), len(covered)), Tally(n_hidden, n_others))


def value_key(value: str) -> str:
    """What two spellings of a value share. They may differ in spacing, or as 1.5 and 1.50 do."""
    squeezed = normalize("NFC", "".join(value.replace("\ufeff", "").split()))
    return (
        squeezed[:-1]
        if squeezed[-3:-2] == "." and squeezed[-1] == "0" and squeezed[:-3].isdecimal()
        else squeezed
    )


def field_tallies(
    pairs: Iterable[tuple[Mapping[str, Any], Mapping[str, Any]]],
) -> tuple[Tally, dict[str, Tally]]:
    """How many (gold, predicted) records agree wholly, and in each field that either of the two has."""
    whole, by_label = [], defaultdict(list)
    for pair in pairs:
        gold, found = (
            {k: set(map(value_key, [x] if isinstance(x, str) else x)) for k, x in one.items() if x}
            for one in pair
        )
        whole.append(gold == found)
        for label in gold.keys() | found.keys():
            by_label[label].append(gold.get(label) == found.get(label))
    return Tally(sum(whole), len(whole)), {k: Tally(sum(x), len(x)) for k, x in sorted(by_label.items())}
