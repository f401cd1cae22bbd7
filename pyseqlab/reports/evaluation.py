"""How well a model did on gold data, and where it went wrong."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, compress
from typing import Any

from pyseqlab.metrics import Matches, Tally, check_aligned, span_matches, sum_matches
from pyseqlab.models.classifier.base import Classifier
from pyseqlab.models.labels import Labels, read_tags
from pyseqlab.models.raw_text.annotations import gold_spans
from pyseqlab.models.raw_text.extractor import SpanExtractor
from pyseqlab.models.tagger import Tagger
from pyseqlab.reports.matches import matches_dict, matches_table, span_summary, spans_dict
from pyseqlab.reports.predictions import sentence_chunks
from pyseqlab.reports.span_evaluation import SpanEvaluation
from pyseqlab.reports.text import table
from pyseqlab.spans import Span, Tags

CONFUSIONS_SHOWN = 10


class Evaluation:
    """Predicted labels against gold ones. `str` gives the report, and `to_dict` the same figures."""

    def __init__(
        self,
        sentences: Sequence[Sequence[Any]],
        gold: Tags,
        predicted: Tags,
        *,
        known: Iterable[bool] | None = None,
        scheme: str | None = None,
        strict: bool = False,
    ) -> None:
        """`known` says of each token whether training saw it. With a `scheme`, spans are scored too."""
        self.sentences, self.gold, self.predicted, self.strict = sentences, gold, predicted, strict
        self.scheme, self.is_known = scheme, None if known is None else list(known)
        check_aligned(gold, predicted)
        pairs = list(zip(chain.from_iterable(gold), chain.from_iterable(predicted), strict=True))
        self.counts = Counter({pair: n for pair, n in Counter(pairs).items() if pair[0] is not None})
        """How often each (gold, predicted) pair occurs. A token whose gold label is None is not scored."""
        self.overall = _tally_of(self.counts)
        if not self.overall.total:
            raise ValueError("there is nothing to evaluate: the gold data is empty")
        if strict and not scheme:
            raise ValueError("strict scoring is for span labels, and this model has none")
        self.labels = _label_matches(self.counts)
        """The counts for each label, commonest first."""
        self.spans = span_matches(gold, predicted, strict=strict, scheme=scheme) if scheme else None
        """The counts for each span type, or None."""
        self.known: Tally | None = None
        self.unknown: Tally | None = None
        if self.is_known is not None:
            self.known = _tally_of(Counter(compress(pairs, self.is_known)))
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
        starts = [[0, *accumulate(len(word) + 1 for word in row)] for row in words]

        def at_offsets(tags: Tags) -> list[list[Span]]:
            chunks = sentence_chunks(tags, self.scheme if self.strict else None)
            return [
                [
                    Span(at[i], at[j] - 1, label, text[at[i] : at[j] - 1], None)
                    for i, j, label in row
                    if None not in gold[i:j]
                ]
                for text, at, row, gold in zip(texts, starts, chunks, self.gold, strict=True)
            ]

        return SpanEvaluation(texts, at_offsets(self.gold), at_offsets(self.predicted), names)

    @property
    def measure(self) -> str:
        """What `score` is."""
        return "accuracy" if self.f1 is None else "span F1"

    @property
    def score(self) -> float:
        return self.accuracy if self.f1 is None else self.f1

    @property
    def has_gold(self) -> bool:
        """Whether there was anything to find. Without a gold span, F1 is 0 whatever is predicted."""
        return self.spans is None or any(matches.gold for matches in self.spans.values())

    @property
    def accuracy(self) -> float:
        return self.overall.accuracy

    @property
    def f1(self) -> float | None:
        """Span F1, or None where the labels mark no spans."""
        return None if self.spans is None else sum_matches(self.spans.values()).f1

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
    if isinstance(model, Classifier):
        labels = model.predict(inputs, n_jobs=n_jobs)
        texts, expected, found = ([[item] for item in items] for items in (inputs, gold, labels))
        return Evaluation(texts, _spelled_as(model.labels_, expected), found, strict=strict)
    predicted = model.predict(inputs, n_jobs=n_jobs)
    tags = read_tags(gold, [len(labels) for labels in predicted], partial=True)
    if any(isinstance(tag, frozenset) for tag in set(chain.from_iterable(tags))):
        raise ValueError("a gold tag is a label or None here; only `score` takes sets of labels")
    known = None if model.token_kind_ == "features" else _known(model, inputs)
    return Evaluation(
        inputs, _spelled_as(model.labels_, tags), predicted, known=known, scheme=model.scheme_, strict=strict
    )


def _spelled_as(labels: list[Any], rows: list[Any]) -> list[Any]:
    """Rows of gold labels, in which any other spelling of one of the model's labels is replaced by it."""
    respelled = functools.cache(Labels(labels).respelled)
    return [list(map(respelled, row)) for row in rows]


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


def _tally_of(counts: Counter[tuple[str, str]]) -> Tally:
    scored = {pair: count for pair, count in counts.items() if pair[0] is not None}
    return Tally(sum(count for (gold, found), count in scored.items() if gold == found), sum(scored.values()))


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
