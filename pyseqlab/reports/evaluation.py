"""How well a model did on gold data, and where it went wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, compress
from typing import Any, NamedTuple

from pyseqlab.metrics import Matches, TagScores, Tally, exact_matches, sum_matches, tally
from pyseqlab.models.classifier.base import Classifier
from pyseqlab.models.raw_text.annotations import gold_spans
from pyseqlab.models.raw_text.extractor import SpanExtractor
from pyseqlab.models.tagger import Tagger
from pyseqlab.reports.printing import table
from pyseqlab.spans import Chunks, Span, TagRows

# Precision, recall and F1, as rows of a table or as JSON can hold them.


def matches_dict(matches: Matches) -> dict[str, Any]:
    return {"precision": matches.precision, "recall": matches.recall, "f1": matches.f1, **matches._asdict()}


def spans_dict(by_type: Mapping[str, Matches]) -> dict[str, Any]:
    total, spans = sum_matches(by_type.values()), {name: matches_dict(x) for name, x in by_type.items()}
    return {"precision": total.precision, "recall": total.recall, "f1": total.f1, "spans": spans}


def span_summary(by_type: Mapping[str, Matches], kind: str = "span") -> list[tuple[str, object]]:
    total = sum_matches(by_type.values())
    return [
        (f"{kind} precision", Tally(total.correct, total.predicted)),
        (f"{kind} recall", Tally(total.correct, total.gold)),
        (f"{kind} F1", f"{total.f1:.2%}"),
    ]


def matches_rows(heading: str, by_name: Mapping[str, Matches]) -> list[tuple[object, ...]]:
    rows: list[tuple[object, ...]] = [(heading, "gold", "predicted", "correct", "precision", "recall", "F1")]
    for name, matches in by_name.items():
        shares = (f"{share:.2%}" for share in (matches.precision, matches.recall, matches.f1))
        rows.append((str(name) or "(no type)", *matches, *shares))
    return rows


def matches_table(heading: str, by_name: Mapping[str, Matches]) -> str:
    return table(matches_rows(heading, by_name), "<>>>>>>")


# How well spans at character offsets agree with the gold ones.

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


CONFUSIONS_SHOWN = 10


class Evaluation:
    """Predicted labels against gold ones. `str` gives the report, and `to_dict` the same figures."""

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
        """How often each (gold, predicted) pair occurs. A token whose gold label is None is not scored."""
        self.overall, self.accuracy, self.score = scores.tokens, scores.tokens.accuracy, scores.score
        self.f1 = scores.f1
        """Span F1, or None where the labels mark no spans."""
        if not self.overall.total:
            raise ValueError("there is nothing to evaluate: the gold data is empty")
        if strict and not scheme:
            raise ValueError("strict scoring is for span labels, and this model has none")
        self.labels = _label_matches(self.counts)
        """The counts for each label, commonest first."""
        self.spans = scores.spans
        """The counts for each span type, or None."""
        self.known: Tally | None = None
        self.unknown: Tally | None = None
        if self.is_known is not None:
            self.known = tally(*([list(compress(chain(*rows), self.is_known))] for rows in (gold, predicted)))
            self.unknown = Tally(
                self.overall.correct - self.known.correct, self.overall.total - self.known.total
            )

    @classmethod
    def pooled(cls, parts: Sequence["Evaluation"]) -> "Evaluation":
        """The evaluation of all their data together."""
        sentences, gold, predicted = (_joined(parts, name) for name in ("sentences", "gold", "predicted"))
        known = None if parts[0].is_known is None else _joined(parts, "is_known")
        return cls(sentences, gold, predicted, known=known, scheme=parts[0].scheme, strict=parts[0].strict)

    def of_spans(self, names: Sequence[str] | None = None) -> "SpanEvaluation":
        """The same spans at character offsets, in sentences whose words are joined by spaces."""
        if not self.scheme:
            raise ValueError("this model's labels mark no spans")
        words = [
            [token[0] if isinstance(token, tuple) else str(token) for token in row] for row in self.sentences
        ]
        texts = list(map(" ".join, words))
        ends = [accumulate(len(word) + 1 for word in row) for row in words]
        offsets = [
            [(end - len(word) - 1, end - 1) for word, end in zip(*rows, strict=True)]
            for rows in zip(words, ends, strict=True)
        ]

        def at_offsets(tags: TagRows) -> list[list[Span]]:
            chunks = Chunks.of(tags).by_sentence(strict_in=self.scheme if self.strict else None)
            return [
                [chunk.span(text, places) for chunk in row if None not in gold[chunk.start : chunk.stop]]
                for text, places, row, gold in zip(texts, offsets, chunks, self.gold, strict=True)
            ]

        return SpanEvaluation(texts, at_offsets(self.gold), at_offsets(self.predicted), names)

    @property
    def measure(self) -> str:
        """What `score` is."""
        return "accuracy" if self.f1 is None else "span F1"

    @property
    def has_gold(self) -> bool:
        """Whether there was anything to find. Without a gold span, F1 is 0 whatever is predicted."""
        return self.spans is None or any(matches.gold for matches in self.spans.values())

    @property
    def most_common(self) -> tuple[str, Tally]:
        """The commonest gold label, and the score of always guessing it."""
        label, matches = next(iter(self.labels.items()))
        return label, Tally(matches.gold, self.overall.total)

    @property
    def confusions(self) -> list[tuple[str, str, int]]:
        """(gold, predicted, count) for each kind of mistake, commonest first."""
        return [(gold, found, count) for (gold, found), count in self.counts.most_common() if gold != found]

    def to_dict(self) -> dict[str, Any]:
        label, share = self.most_common
        result = _tally_dict(self.overall)
        if self.spans is not None:
            result |= spans_dict(self.spans)
        result["most_common"] = {"label": label, "count": share.correct, "share": share.accuracy}
        if self.known is not None and self.unknown is not None:
            result |= {"known": _tally_dict(self.known), "unknown": _tally_dict(self.unknown)}
        result["labels"] = {name: matches_dict(matches) for name, matches in self.labels.items()}
        result["confusions"] = [{"gold": g, "predicted": p, "count": n} for g, p, n in self.confusions]
        return result

    def summary(self) -> str:
        """The headline figures."""
        label, share = self.most_common
        rows: list[tuple[str, object]] = [("accuracy", self.overall), (f"most common label, {label}", share)]
        for name, part in ("known words", self.known), ("unknown words", self.unknown):
            if part is not None and part.total:
                rows.append((name, part))
        if self.spans is not None:
            rows += span_summary(self.spans, "strict span" if self.strict else "span")
        return table(rows, "<>")

    def __str__(self) -> str:
        sections = [self.summary()]
        if self.spans:
            sections.append(matches_table("span", self.spans))
        sections.append(matches_table("label", self.labels))
        if confusions := self.confusions[:CONFUSIONS_SHOWN]:
            sections.append(table([("gold", "mistaken for", "times"), *confusions], "<<>"))
        return "\n\n".join(sections)

    def errors(self) -> str:
        """Each sentence that has a mistake: word, gold and predicted side by side, with mistakes marked."""
        rows = [("", "word" if self.known else "input", "gold", "predicted", "")]
        for number, row in enumerate(zip(self.sentences, self.gold, self.predicted, strict=True), 1):
            if any(gold not in (None, found) for gold, found in zip(row[1], row[2], strict=True)):
                rows += [("",) * 5] if len(rows) > 1 and len(row[1]) > 1 else []
                for position, (token, gold, found) in enumerate(zip(*row, strict=True)):
                    mark = "" if gold in (None, found) else "<-- wrong"
                    rows.append(("" if position else str(number), _shorten(token), gold, found, mark))
        return table(rows, "><<<<") if len(rows) > 1 else "No mistakes."


def evaluate(
    model: Tagger | Classifier | SpanExtractor,
    inputs: Iterable[Any],
    gold: Iterable[Any],
    *,
    strict: bool = False,
    n_jobs: int | None = 1,
) -> Any:
    """Score a tagger on sentences and tags, or a classifier on texts and labels, as an Evaluation; or an
    extractor on texts and spans, as a SpanEvaluation."""
    if isinstance(inputs, str) or isinstance(gold, str):
        raise TypeError("give a list of sentences or texts, and a list of their labels; not one string")
    inputs = list(inputs)
    if isinstance(model, SpanExtractor):
        return SpanEvaluation(inputs, gold_spans(inputs, gold), model.predict(inputs, n_jobs=n_jobs))
    labels, predicted = model._model.labels, model.predict(inputs, n_jobs=n_jobs)
    if isinstance(model, Classifier):
        texts, expected, found = ([[item] for item in items] for items in (inputs, gold, predicted))
        return Evaluation(texts, labels.resolve(expected, found), found, strict=strict)
    known = None if model.token_kind_ == "features" else _known(model, inputs)
    return Evaluation(
        inputs, labels.resolve(gold, predicted), predicted, known=known, scheme=model.scheme_, strict=strict
    )


def _known(tagger: Tagger, sentences: list[Any]) -> Iterator[bool]:
    """Whether a word is known does not depend on its sentence, so ask about many at a time."""
    tokens = list(chain.from_iterable(sentences))
    for start in range(0, len(tokens), 10_000):
        yield from tagger.known(tokens[start : start + 10_000])


def _shorten(token: object) -> str:
    text = " ".join(map(str, token)) if isinstance(token, tuple) else str(token)
    return text if len(text) <= 48 else text[:45] + "..."


def _joined(parts: Iterable[object], name: str) -> list[Any]:
    return [item for part in parts for item in getattr(part, name)]


def _label_matches(counts: Counter[tuple[str, str]]) -> dict[str, Matches]:
    gold: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    for (expected, found), count in counts.items():
        gold[expected] += count
        predicted[found] += count
    labels = sorted(gold | predicted, key=lambda label: (-gold[label], str(label)))
    return {label: Matches(gold[label], predicted[label], counts[label, label]) for label in labels}


def _tally_dict(part: Tally) -> dict[str, Any]:
    return {"accuracy": part.accuracy, **part._asdict()}
