"""How well spans at character offsets agree with the gold ones."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from pyseqlab.metrics import sum_matches
from pyseqlab.models.raw_text.annotations import exact_matches
from pyseqlab.reports.matches import matches_table, span_summary, spans_dict
from pyseqlab.reports.text import table
from pyseqlab.spans import Span

CONTEXT = 25
"""Characters shown on each side of a mistake."""


class Verdict(NamedTuple):
    kind: str
    """A predicted span is "right" or "wrong". A gold span that was not predicted is "missed"."""
    span: Span


class SpanEvaluation:
    """Predicted spans against gold ones, by exact match. `str` gives the report, `to_dict` its figures."""

    measure = "span F1"

    def __init__(
        self,
        texts: Sequence[str],
        gold: Sequence[Sequence[Span]],
        predicted: Sequence[Sequence[Span]],
        names: Sequence[str] | None = None,
    ) -> None:
        """`names` say where each text came from. By default the texts are numbered from 1."""
        if not texts:
            raise ValueError("there is nothing to evaluate: the gold data is empty")
        self.texts, self.gold, self.predicted = texts, gold, predicted
        self.names = names or [f"text {number}" for number in range(1, len(texts) + 1)]
        self.spans = exact_matches(gold, predicted)
        """The counts for each span type."""
        self.f1 = self.score = sum_matches(self.spans.values()).f1
        self.has_gold = any(gold)
        """Whether there was anything to find. Without a gold span, F1 is 0 whatever is predicted."""

    @classmethod
    def pooled(cls, parts: Sequence["SpanEvaluation"]) -> "SpanEvaluation":
        """The evaluation of all their data together."""
        rows = [row for part in parts for row in zip(part.texts, part.gold, part.predicted, strict=True)]
        return cls(*zip(*rows, strict=True))

    def verdicts(self) -> Iterator[list[Verdict]]:
        """For each text, its gold and its predicted spans in text order."""
        for gold, predicted in zip(self.gold, self.predicted, strict=True):
            expected, found = {span[:3] for span in gold}, {span[:3] for span in predicted}
            verdicts = [Verdict("right" if span[:3] in expected else "wrong", span) for span in predicted]
            verdicts += [Verdict("missed", span) for span in gold if span[:3] not in found]
            yield sorted(verdicts, key=lambda verdict: verdict.span[:2])

    def to_dict(self) -> dict[str, Any]:
        return spans_dict(self.spans)

    def summary(self) -> str:
        """The headline figures."""
        return table(span_summary(self.spans), "<>")

    def __str__(self) -> str:
        return f"{self.summary()}\n\n{matches_table('span', self.spans)}"

    def errors(self) -> str:
        """Each wrong or missed span, in brackets between the characters around it."""
        rows = [("place", "", "label", "span")]
        for name, text, verdicts in zip(self.names, self.texts, self.verdicts(), strict=True):
            for kind, (start, end, label, marked, _) in verdicts:
                if kind != "right":
                    around = f"{text[max(start - CONTEXT, 0) : start]}[{marked}]{text[end : end + CONTEXT]}"
                    rows.append((name, kind, label, " ".join(around.split())))
        return table(rows, "<<<<") if len(rows) > 1 else "No mistakes."
