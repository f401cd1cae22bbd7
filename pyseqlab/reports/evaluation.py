"""How well a model did on gold data, and where it went wrong."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, compress
from typing import Any

from pyseqlab.formats.layout import spellings
from pyseqlab.metrics import Matches, Tally, span_matches, sum_matches, tally
from pyseqlab.models.classifier.base import Classifier
from pyseqlab.models.labels import read_tags
from pyseqlab.models.tagger import Tagger
from pyseqlab.reports.text import table
from pyseqlab.spans import Tags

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
        self.overall = tally(gold, predicted)
        if not self.overall.total:
            raise ValueError("there is nothing to evaluate: the gold data is empty")
        if strict and not scheme:
            raise ValueError("strict scoring is for span labels, and this model has none")
        pairs = list(zip(chain.from_iterable(gold), chain.from_iterable(predicted), strict=True))
        self.counts = Counter(pairs)
        """How often each (gold, predicted) pair occurs."""
        self.labels = _label_matches(self.counts)
        """The counts for each label, commonest first."""
        self.spans = span_matches(gold, predicted, strict=strict, scheme=scheme) if scheme else None
        """The counts for each span type, or None."""
        self.known: Tally | None = None
        self.unknown: Tally | None = None
        if known is not None:
            right = [expected == found for expected, found in compress(pairs, known)]
            self.known = Tally(sum(right), len(right))
            self.unknown = Tally(self.overall.correct - sum(right), len(pairs) - len(right))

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
            total = sum_matches(self.spans.values())
            result |= {"precision": total.precision, "recall": total.recall, "f1": total.f1}
            result["spans"] = {name: _matches_dict(matches) for name, matches in self.spans.items()}
        result["most_common"] = {"label": label, "count": share.correct, "share": share.accuracy}
        if self.known is not None and self.unknown is not None:
            result |= {"known": _tally_dict(self.known), "unknown": _tally_dict(self.unknown)}
        result["labels"] = {name: _matches_dict(matches) for name, matches in self.labels.items()}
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
            total, kind = sum_matches(self.spans.values()), "strict span" if self.strict else "span"
            rows.append((f"{kind} precision", Tally(total.correct, total.predicted)))
            rows.append((f"{kind} recall", Tally(total.correct, total.gold)))
            rows.append((f"{kind} F1", f"{total.f1:.2%}"))
        return table(rows, "<>")

    def __str__(self) -> str:
        sections = [self.summary()]
        if self.spans:
            sections.append(_matches_table("span", self.spans))
        sections.append(_matches_table("label", self.labels))
        if confusions := self.confusions[:CONFUSIONS_SHOWN]:
            sections.append(table([("gold", "mistaken for", "times"), *confusions], "<<>"))
        return "\n\n".join(sections)

    def errors(self) -> str:
        """Each sentence that has a mistake: word, gold and predicted side by side, with mistakes marked."""
        rows = [("", "word" if self.known else "input", "gold", "predicted", "")]
        for number, row in enumerate(zip(self.sentences, self.gold, self.predicted, strict=True), 1):
            if list(row[1]) != list(row[2]):
                rows += [("",) * 5] if len(rows) > 1 and len(row[1]) > 1 else []
                for position, (token, gold, found) in enumerate(zip(*row, strict=True)):
                    mark = "" if gold == found else "<-- wrong"
                    rows.append(("" if position else str(number), _shorten(token), gold, found, mark))
        return table(rows, "><<<<") if len(rows) > 1 else "No mistakes."


def evaluate(
    model: Tagger | Classifier,
    inputs: Iterable[Any],
    gold: Iterable[Any],
    *,
    strict: bool = False,
    n_jobs: int | None = 1,
) -> Evaluation:
    """Score a tagger on sentences and tags, or a classifier on texts and labels."""
    if isinstance(inputs, str) or isinstance(gold, str):
        raise TypeError("give a list of sentences or texts, and a list of their labels; not one string")
    inputs = list(inputs)
    if isinstance(model, Classifier):
        labels = model.predict(inputs, n_jobs=n_jobs)
        texts, expected, found = ([[item] for item in items] for items in (inputs, gold, labels))
        return Evaluation(texts, _spelled_as(model.labels_, expected), found, strict=strict)
    predicted = model.predict(inputs, n_jobs=n_jobs)
    tags = read_tags(gold, [len(labels) for labels in predicted])
    known = None if model.token_kind_ == "features" else _known(model, inputs)
    return Evaluation(
        inputs, _spelled_as(model.labels_, tags), predicted, known=known, scheme=model.scheme_, strict=strict
    )


def _spelled_as(labels: list[Any], rows: list[Any]) -> list[Any]:
    """Rows of gold labels, in which any other spelling of one of the model's labels is replaced by it."""
    own = set(labels)
    others = {form: label for label in labels for form in spellings(label) - own}
    if not others:
        return rows
    return [[others.get(tag, tag) if isinstance(tag, str) else tag for tag in row] for row in rows]


def _known(tagger: Tagger, sentences: list[Any]) -> Iterator[bool]:
    """Whether a word is known does not depend on its sentence, so ask about many at a time."""
    tokens = list(chain.from_iterable(sentences))
    for start in range(0, len(tokens), 10_000):
        yield from tagger.known(tokens[start : start + 10_000])


def _shorten(token: object) -> str:
    text = " ".join(token) if isinstance(token, tuple) else str(token)
    return text if len(text) <= 48 else text[:45] + "..."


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


def _matches_dict(matches: Matches) -> dict[str, Any]:
    return {"precision": matches.precision, "recall": matches.recall, "f1": matches.f1, **matches._asdict()}


def _matches_table(heading: str, by_name: Mapping[str, Matches]) -> str:
    rows = [
        (
            str(name) or "(no type)",
            *matches,
            *(f"{x:.2%}" for x in (matches.precision, matches.recall, matches.f1)),
        )
        for name, matches in by_name.items()
    ]
    return table([(heading, "gold", "predicted", "correct", "precision", "recall", "F1"), *rows], "<>>>>>>")
