"""Report how well a model did on gold data, and where it went wrong."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress, islice
from typing import Any

from pyseqlab.formats.lines import word_offsets
from pyseqlab.metrics import (
    Matches,
    Redaction,
    TagScores,
    Tally,
    exact_matches,
    field_tallies,
    sum_matches,
    sum_tallies,
    tally,
)
from pyseqlab.reports.highlighting import STYLE, Verdict, highlighted
from pyseqlab.spans import Chunks, Span, TagRows
from pyseqlab.text.printing import Report, table

CONTEXT = 25
"""A list of errors shows this many characters on each side of a span."""

CONFUSIONS_SHOWN, TEXTS_SHOWN = 10, 10


class _Shown:
    """An evaluation shows its report at a prompt and in a notebook."""

    def __str__(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self.__str__()

    def _repr_html_(self) -> str:
        return self.__str__().html


class Evaluation(_Shown):
    """This compares predicted labels with gold ones. `str` gives the report, and `to_dict` its figures."""

    def __init__(
        self,
        sentences: Sequence[Sequence[Any]],
        gold: TagRows,
        predicted: TagRows,
        *,
        known: Iterable[bool] | None = None,
        scheme: str | None = None,
        strict: bool = False,
    ) -> None:
        """`known` says of each token whether training saw it. With a `scheme`, spans are scored too."""
        self.sentences, self.gold, self.predicted, self.strict = sentences, gold, predicted, strict
        self.scheme, self.is_known = scheme, None if known is None else list(known)
        scores = TagScores.of(gold, predicted, scheme, strict=strict)
        pairs = zip(chain.from_iterable(gold), chain.from_iterable(predicted), strict=True)
        self.counts = Counter({pair: n for pair, n in Counter(pairs).items() if pair[0] is not None})
        """This counts each (gold, predicted) pair. A token whose gold label is None is not scored."""
        self.overall, self.accuracy, self.score = scores.tokens, scores.tokens.accuracy, scores.score
        self.f1 = scores.f1
        """This is the span F1, or None where the labels mark no spans."""
        if not self.overall.total:
            raise ValueError("there is nothing to evaluate: the gold data is empty")
        if strict and not scheme:
            raise ValueError("strict scoring is for span labels, and this model has none")
        self.labels = _label_matches(self.counts)
        """Each label has its counts here, and the commonest comes first."""
        self.spans = scores.spans
        """Each span type has its counts here. It is None where the labels mark no spans."""
        self.columns: dict[str, Tally] = {}
        """If lemmas are scored, or the labels join several columns of a treebank, each has its score here."""
        self.known: Tally | None = None
        self.unknown: Tally | None = None
        if self.is_known is not None:
            self.known = tally(*([list(compress(chain(*rows), self.is_known))] for rows in (gold, predicted)))
            self.unknown = Tally(
                self.overall.correct - self.known.correct, self.overall.total - self.known.total
            )

    @classmethod
    def pooled(cls, folds: Sequence["Evaluation"]) -> "Evaluation":
        """Join several evaluations into one of all their data."""
        rows = [row for fold in folds for row in zip(fold.sentences, fold.gold, fold.predicted, strict=True)]
        sentences, gold, predicted = map(list, zip(*rows, strict=True))
        known = None if folds[0].is_known is None else chain(*(fold.is_known or () for fold in folds))
        whole = cls(sentences, gold, predicted, known=known, scheme=folds[0].scheme, strict=folds[0].strict)
        for name in [name for name in folds[0].columns if all(name in fold.columns for fold in folds)]:
            whole.columns[name] = sum_tallies(fold.columns[name] for fold in folds)
        return whole

    def of_spans(self, names: Sequence[str] | None = None) -> "SpanEvaluation":
        """Score the same spans at character offsets, in sentences whose words are joined by spaces."""
        if not self.scheme:
            raise ValueError("this model's labels mark no spans")
        words = [
            [token[0] if isinstance(token, tuple) else str(token) for token in row] for row in self.sentences
        ]
        texts = list(map(" ".join, words))
        offsets = list(map(word_offsets, texts, words))

        def at_offsets(tags: TagRows) -> list[list[Span]]:
            chunks = Chunks.of(tags).by_sentence(strict_in=self.scheme if self.strict else None)
            return [
                [chunk.span(text, places) for chunk in row if None not in gold[chunk.start : chunk.stop]]
                for text, places, row, gold in zip(texts, offsets, chunks, self.gold, strict=True)
            ]

        return SpanEvaluation(texts, at_offsets(self.gold), at_offsets(self.predicted), names)

    @property
    def measure(self) -> str:
        """Name the measure that `score` holds."""
        return "accuracy" if self.f1 is None else "span F1"

    @property
    def has_gold(self) -> bool:
        """Say whether there was anything to find. Without a gold span, F1 is 0 whatever is predicted."""
        return self.spans is None or any(matches.gold for matches in self.spans.values())

    @property
    def most_common(self) -> tuple[str, Tally]:
        """Give the commonest gold label, and the score of always guessing it."""
        label, matches = next(iter(self.labels.items()))
        return label, Tally(matches.gold, self.overall.total)

    @property
    def confusions(self) -> list[tuple[str, str, int]]:
        """List (gold, predicted, count) for each kind of mistake, commonest first."""
        return [(gold, found, count) for (gold, found), count in self.counts.most_common() if gold != found]

    def to_dict(self) -> dict[str, Any]:
        label, share = self.most_common
        result = _tally_dict(self.overall)
        if self.spans is not None:
            result |= _spans_dict(self.spans)
        if self.columns:
            result["columns"] = {name: _tally_dict(counted) for name, counted in self.columns.items()}
        result["most_common"] = {"label": label, "count": share.correct, "share": share.accuracy}
        if self.known is not None and self.unknown is not None:
            result |= {"known": _tally_dict(self.known), "unknown": _tally_dict(self.unknown)}
        result["labels"] = {name: _matches_dict(matches) for name, matches in self.labels.items()}
        result["confusions"] = [{"gold": g, "predicted": p, "count": n} for g, p, n in self.confusions]
        return result

    def summary(self) -> Report:
        """Give the headline figures as a table."""
        label, share = self.most_common
        rows: list[tuple[str, object]] = [("accuracy", self.overall), (f"most common label, {label}", share)]
        for name, counted in ("known words", self.known), ("unknown words", self.unknown):
            if counted is not None and counted.total:
                rows.append((name, counted))
        rows += self.columns.items()
        if self.spans is not None:
            rows += _span_summary(self.spans, kind="strict span" if self.strict else "span")
        return table(rows, "<>", heading=False)

    def __str__(self) -> Report:
        sections = [self.summary()]
        if self.spans:
            sections.append(matches_table("span", self.spans))
        if list(self.columns) != ["lemma"]:
            sections.append(matches_table("label", self.labels))
        if confusions := self.confusions[:CONFUSIONS_SHOWN]:
            sections.append(confusion_table(confusions))
        return Report.of(*sections)

    def mistakes(self) -> list[dict[str, Any]]:
        """Give a row for each wrong label, as a DataFrame takes them. Its numbers count from 0."""
        return [
            {"sentence": i, "position": t, "token": token, "gold": gold, "predicted": found}
            for i, row in enumerate(zip(self.sentences, self.gold, self.predicted, strict=True))
            for t, (token, gold, found) in enumerate(zip(*row, strict=True))
            if gold not in (None, found)
        ]

    def errors(self) -> Report:
        """List each sentence that has a mistake, with its words, gold and predicted labels side by side."""
        rows = [("", "word" if self.known else "input", "gold", "predicted", "")]
        for number, row in enumerate(zip(self.sentences, self.gold, self.predicted, strict=True), 1):
            if any(gold not in (None, found) for gold, found in zip(row[1], row[2], strict=True)):
                rows += [("",) * 5] if len(rows) > 1 and len(row[1]) > 1 else []
                for position, (token, gold, found) in enumerate(zip(*row, strict=True)):
                    flag = "" if gold in (None, found) else "<-- wrong"
                    rows.append(("" if position else str(number), _shorten(token), gold, found, flag))
        return table(rows, "><<<<") if len(rows) > 1 else Report.of("No mistakes.")


class SpanEvaluation(_Shown):
    """This matches predicted spans with gold ones exactly. `str` gives the report, `to_dict` its figures."""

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
        """Each span type has its counts here."""
        self.f1 = self.score = sum_matches(self.spans.values()).f1
        self.has_gold = any(gold)
        """This is false if there was no span to find, and then F1 is 0 whatever is predicted."""
        self.redaction: Redaction | None = None
        self.records: list[tuple[Mapping[str, Any], Mapping[str, Any]]] = []
        """If records are scored, each text has its gold values here, and those of `parse`."""

    @classmethod
    def pooled(cls, folds: Sequence["SpanEvaluation"]) -> "SpanEvaluation":
        """Join several evaluations into one of all their data."""
        rows = [row for fold in folds for row in zip(fold.texts, fold.gold, fold.predicted, strict=True)]
        whole = cls(*zip(*rows, strict=True))
        whole.records = [pair for fold in folds for pair in fold.records] * all(x.records for x in folds)
        if len(parts := [fold.redaction for fold in folds if fold.redaction]) == len(folds):
            covered, hidden = sum_tallies(x.covered for x in parts), sum_tallies(x.hidden for x in parts)
            whole.redaction = Redaction(parts[0].recall, covered, hidden)
        return whole

    def verdicts(self) -> Iterator[list[Verdict]]:
        """Yield a list for each text, of its gold and its predicted spans in text order."""
        for gold, predicted in zip(self.gold, self.predicted, strict=True):
            expected, found = {span[:3] for span in gold}, {span[:3] for span in predicted}
            verdicts = [Verdict("right" if span[:3] in expected else "wrong", span) for span in predicted]
            verdicts += [Verdict("missed", span) for span in gold if span[:3] not in found]
            yield sorted(verdicts, key=lambda verdict: verdict.span[:2])

    def to_dict(self) -> dict[str, Any]:
        result = _spans_dict(self.spans)
        if self.redaction:
            recall, covered, hidden = self.redaction
            result["redaction"] = {"recall": recall, "covered": covered.accuracy, "hidden": hidden.accuracy}
        if self.records:
            whole, fields = field_tallies(self.records)
            result |= {"records": _tally_dict(whole), "fields": {x: _tally_dict(fields[x]) for x in fields}}
        return result

    def summary(self) -> Report:
        """Give the headline figures as a table."""
        rows = _span_summary(self.spans)
        if self.records:
            rows.append(("whole records", field_tallies(self.records)[0]))
        if self.redaction:
            rows.append(
                (f"spans covered by redaction at recall {self.redaction.recall:g}", self.redaction.covered)
            )
            rows.append(("other characters hidden", self.redaction.hidden))
        return table(rows, "<>", heading=False)

    def __str__(self) -> Report:
        sections = [self.summary(), matches_table("span", self.spans)]
        if self.records:
            sections.append(table([("field", "accuracy"), *field_tallies(self.records)[1].items()], "<>"))
        return Report.of(*sections)

    def _repr_html_(self) -> str:
        """Add the first texts that have a mistake, with their spans marked."""
        rows = zip(self.texts, self.verdicts(), strict=True)
        faulty = (highlighted(*row) for row in rows if any(kind != "right" for kind, _ in row[1]))
        return Report.with_markup(
            "", STYLE + self.__str__().markup + "<hr>".join(islice(faulty, TEXTS_SHOWN))
        ).html

    @property
    def confusions(self) -> list[tuple[str, str, int]]:
        """List (gold label, what was predicted there, count) for each kind of mistake, commonest first."""
        counts: Counter[tuple[str, str]] = Counter()
        for verdicts in self.verdicts():
            wrong = [span for kind, span in verdicts if kind == "wrong"]
            starts, unpaired = [span.start for span in wrong], set(wrong)
            for gold in (span for kind, span in verdicts if kind == "missed"):
                stop = bisect_left(starts, gold.end)
                near = [span for span in wrong[max(stop - 5, 0) : stop] if span.end > gold.start]
                found = max(near, key=lambda x: (x[:2] == gold[:2], x.label == gold.label), default=None)
                unpaired.difference_update(near)
                counts[
                    gold.label,
                    found.label + ", other edges" * (found[:2] != gold[:2]) if found else "(nothing)",
                ] += 1
            counts.update(("(nothing)", span.label) for span in wrong if span in unpaired)
        return [(gold, found, count) for (gold, found), count in counts.most_common()]

    def mistakes(self) -> list[dict[str, Any]]:
        """Give a row for each wrong or missed span, as a DataFrame takes them."""
        rows = []
        for name, text, verdicts in zip(self.names, self.texts, self.verdicts(), strict=True):
            for kind, span in verdicts:
                if kind != "right":
                    before, after = (
                        text[max(span.start - CONTEXT, 0) : span.start],
                        text[span.end : span.end + CONTEXT],
                    )
                    context = " ".join(f"{before}[{span.text}]{after}".split())
                    rows.append({"place": name, "kind": kind, **span._asdict(), "context": context})
        return rows

    def errors(self) -> Report:
        """List each wrong or missed span, in brackets between the characters around it."""
        rows = [[row[key] for key in ("place", "kind", "label", "context")] for row in self.mistakes()]
        return table([("place", "", "label", "span"), *rows], "<<<<") if rows else Report.of("No mistakes.")


def _matches_dict(matches: Matches) -> dict[str, Any]:
    return {"precision": matches.precision, "recall": matches.recall, "f1": matches.f1, **matches._asdict()}


def _spans_dict(by_type: Mapping[str, Matches]) -> dict[str, Any]:
    total, spans = sum_matches(by_type.values()), {name: _matches_dict(x) for name, x in by_type.items()}
    return {"precision": total.precision, "recall": total.recall, "f1": total.f1, "spans": spans}


def _span_summary(by_type: Mapping[str, Matches], *, kind: str = "span") -> list[tuple[str, object]]:
    total = sum_matches(by_type.values())
    return [
        (f"{kind} precision", Tally(total.correct, total.predicted)),
        (f"{kind} recall", Tally(total.correct, total.gold)),
        (f"{kind} F1", f"{total.f1:.2%}"),
    ]


def confusion_table(confusions: Iterable[Sequence[object]]) -> Report:
    return table([("gold", "mistaken for", "times"), *confusions], "<<>")


def matches_table(heading: str, by_name: Mapping[str, Matches]) -> Report:
    rows: list[tuple[object, ...]] = [(heading, "gold", "predicted", "correct", "precision", "recall", "F1")]
    for name, matches in by_name.items():
        shares = (f"{share:.2%}" for share in (matches.precision, matches.recall, matches.f1))
        rows.append((str(name) or "(no type)", *matches, *shares))
    return table(rows, "<>>>>>>")


def _shorten(token: object) -> str:
    text = " ".join(map(str, token)) if isinstance(token, tuple) else str(token)
    return text if len(text) <= 48 else text[:45] + "..."


def _label_matches(counts: Counter[tuple[str, str]]) -> dict[str, Matches]:
    gold: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    for (expected, found), count in counts.items():
        gold[expected] += count
        predicted[found] += count
    labels = sorted(gold | predicted, key=lambda label: (-gold[label], str(label)))
    return {label: Matches(gold[label], predicted[label], counts[label, label]) for label in labels}


def _tally_dict(counted: Tally) -> dict[str, Any]:
    return {"accuracy": counted.accuracy, **counted._asdict()}
