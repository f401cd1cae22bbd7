"""Run a model on gold data, and score its answers."""

import re
import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from typing import Any
from unicodedata import normalize

from pyseqlab.formats.conllu import Columns
from pyseqlab.metrics import (
    Redaction,
    Tally,
    tally,
)
from pyseqlab.models.classifier.base import Classifier
from pyseqlab.models.lemmas import check_lemmas
from pyseqlab.models.raw_text.annotations import check_spans, gold_spans
from pyseqlab.models.raw_text.coverage import RECALL
from pyseqlab.models.raw_text.extractor import SpanExtractor
from pyseqlab.models.raw_text.redaction import RedactionWarning
from pyseqlab.models.tagger import Tagger
from pyseqlab.reports.evaluation import Evaluation, SpanEvaluation

UNIVERSAL_FEATURES = re.compile(
    "(PronType|NumType|Poss|Reflex|Foreign|Abbr|Gender|Animacy|Number|Case|Definite|Degree|VerbForm|Mood|Tense"
    "|Aspect|Voice|Evident|Polarity|Person|Polite)="
)
"""The scorer of Universal Dependencies compares only these features."""


def evaluate(
    model: Tagger | Classifier | SpanExtractor,
    inputs: Iterable[Any],
    gold: Iterable[Any] | None,
    *,
    lemmas: Iterable[Any] | None = None,
    strict: bool = False,
    recall: float | None = None,
    n_jobs: int | None = 1,
) -> Any:
    """Score a model. A tagger or a classifier gives an Evaluation, and an extractor a SpanEvaluation.

    A tagger's `lemmas` are scored if they are given, and so is each treebank column that its labels join.
    With `gold` None, only the lemmas are.
    An extractor's redaction is scored at `recall`, and its records if most of its labels have one value.
    """
    if isinstance(inputs, str) or isinstance(gold, str):
        raise TypeError("give a list of sentences or texts, and a list of their labels; not one string")
    if gold is None and lemmas is None:
        raise TypeError("give the gold labels, or for a tagger its lemmas")
    only_lemmas = gold is None or (lemmas is not None and Columns.of(model).filled == ["lemma"])
    inputs, gold = list(inputs), () if gold is None else gold
    if isinstance(model, SpanExtractor):
        return _evaluate_extractor(model, inputs, list(gold), RECALL if recall is None else recall, n_jobs)
    if recall is not None:
        raise ValueError("recall is that of an extractor's redaction: leave it out")
    labels, predicted = model._model.labels, model.predict(inputs, n_jobs=n_jobs)
    if isinstance(model, Classifier):
        texts, expected, classes = ([[item] for item in items] for items in (inputs, gold, predicted))
        return Evaluation(texts, labels.resolve(expected, classes), classes, strict=strict)
    known = None if model.token_kind_ == "features" else _known(model, inputs)
    found: list[Any] = predicted
    columns = {}
    if lemmas is not None:
        # As in the scorer of Universal Dependencies, any lemma is right where the gold one is `_`.
        found = model.predict_lemmas(inputs, tags=predicted)
        given = check_lemmas(found, lemmas)
        is_scored = any(lemma not in ("_", None) for row in given for lemma in row)
        if only_lemmas and not is_scored:
            raise ValueError("there is nothing to score: no gold lemma is known")
        lemmas = [
            [
                x if true is not None and normalize("NFC", true) in ("_", x) else true
                for true, x in zip(*pair, strict=True)
            ]
            for pair in zip(given, found, strict=True)
        ]
        columns = {"lemma": tally(lemmas, found)} if is_scored else {}
    if lemmas is not None and only_lemmas:
        evaluation = Evaluation(inputs, lemmas, found, known=known)
    else:
        gold = labels.resolve(gold, predicted)
        evaluation = Evaluation(inputs, gold, predicted, known=known, scheme=model.scheme_, strict=strict)
    evaluation.columns = columns if only_lemmas else columns | _column_tallies(model, evaluation)
    return evaluation


def _evaluate_extractor(
    model: SpanExtractor, texts: list[str], gold: list[Any], recall: float, n_jobs: int | None
) -> SpanEvaluation:
    rows = check_spans(texts, gold)
    spans = gold_spans(texts, [row.spans for row in rows])
    evaluation, layers = (
        SpanEvaluation(texts, spans, model.predict(texts, n_jobs=n_jobs)),
        model._finder.layers,
    )
    if all(layer.emissions.has_outside for layer in layers):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RedactionWarning)  # These figures are measured, and no promise.
            hidden = model.predict(texts, n_jobs, recall=recall)
        evaluation.redaction = Redaction.of(recall, texts, evaluation.gold, hidden)
    n_single = len(layers[0].emissions.fields.single) if layers else 0
    if 2 * n_single > len(model.labels_) or any(row.given for row in rows):
        evaluation.records = list(
            zip((row.values for row in rows), model.parse(texts, n_jobs=n_jobs), strict=True)
        )
    return evaluation


def _column_tallies(tagger: Tagger, evaluation: Evaluation) -> dict[str, Tally]:
    """Score each of a label's columns by itself."""
    columns = Columns.of(tagger)

    @cache
    def cells(label: Any) -> dict[str, Any]:
        found: dict[str, Any] = dict(columns.cells(label))
        return found | {"feats": sorted(filter(UNIVERSAL_FEATURES.match, found.get("feats", "").split("|")))}

    counts, total = evaluation.counts.items(), evaluation.overall.total
    names = [name for name in columns.parts if name in columns.filled and len(columns.filled) > 1]
    return {x: Tally(sum(n for (a, b), n in counts if cells(a)[x] == cells(b)[x]), total) for x in names}


def _known(tagger: Tagger, sentences: list[Any]) -> Iterator[bool]:
    """Say of each token whether training saw it. Sentences do not matter to that, so ask in blocks."""
    tokens = list(chain.from_iterable(sentences))
    for start in range(0, len(tokens), 10_000):
        yield from tagger.known(tokens[start : start + 10_000])
