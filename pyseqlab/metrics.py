"""Scores of predicted labels against gold ones: token accuracy, and precision and recall of spans."""

import operator
from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from pyseqlab.spans import Tags, check_scheme, find_spans, find_strict_spans, infer_scheme, is_span_label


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


def sum_matches(matches: Iterable[Matches]) -> Matches:
    return Matches(*map(sum, zip(Matches(0, 0, 0), *matches, strict=True)))


def check_aligned(gold: Tags, predicted: Tags) -> None:
    """Refuse anything but two lists of label lists with the same lengths."""
    if len(gold) != len(predicted):
        raise ValueError(f"there are {len(gold)} gold sentences but {len(predicted)} predicted ones")
    for index, (expected, found) in enumerate(zip(gold, predicted, strict=True)):
        if isinstance(expected, str) or isinstance(found, str):
            raise TypeError(f"sentence {index} is a string: give a list of labels for each sentence")
        if len(expected) != len(found):
            raise ValueError(f"sentence {index} has {len(expected)} gold labels but {len(found)} predicted")


def tally(gold: Tags, predicted: Tags) -> Tally:
    """Count the tokens whose predicted label is the gold one."""
    check_aligned(gold, predicted)
    correct = sum(map(operator.eq, chain.from_iterable(gold), chain.from_iterable(predicted)))
    return Tally(int(correct), sum(map(len, gold)))


def span_matches(
    gold: Tags, predicted: Tags, *, strict: bool = False, scheme: str = "auto"
) -> dict[str, Matches]:
    """Counts for each span type. A span is correct when its type and both its ends are."""
    check_aligned(gold, predicted)
    if scheme == "auto":
        scheme = _gold_scheme(gold, strict)
    check_scheme(scheme)
    in_gold: Counter[str] = Counter()
    in_predicted: Counter[str] = Counter()
    in_both: Counter[str] = Counter()
    for rows in zip(gold, predicted, strict=True):
        expected, found = (set(find_strict_spans(row, scheme) if strict else find_spans(row)) for row in rows)
        for counts, spans in (in_gold, expected), (in_predicted, found), (in_both, expected & found):
            for span in spans:
                counts[span.type] += 1
    return {
        name: Matches(in_gold[name], in_predicted[name], in_both[name])
        for name in sorted(in_gold | in_predicted)
    }


def _gold_scheme(gold: Tags, strict: bool) -> str:
    labels = dict.fromkeys(chain.from_iterable(gold))
    for label in labels:
        if not is_span_label(label):
            raise ValueError(f"the gold label {label!r} is not a span label such as B-PER or O")
    scheme = infer_scheme(gold)
    if scheme is None and strict and set(labels) - {"O"}:
        raise ValueError("the gold labels do not show which scheme they follow: name it with scheme=")
    return scheme or "iob2"  # Lenient matching is the same in every scheme.


def span_f1(gold: Tags, predicted: Tags, *, strict: bool = False, scheme: str = "auto") -> float:
    """Micro-averaged F1 over spans, from 0 to 1, as conlleval computes it.

    With `strict`, only spans that are well formed in `scheme` count. "auto" infers it from `gold` alone.
    """
    return sum_matches(span_matches(gold, predicted, strict=strict, scheme=scheme).values()).f1
