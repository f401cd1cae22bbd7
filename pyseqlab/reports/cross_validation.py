"""Score a model on each part of some data, after training it on the other parts."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from pyseqlab.models.checks import check_integer
from pyseqlab.models.classifier.base import Classifier
from pyseqlab.reports.evaluation import Evaluation, SpanEvaluation, evaluate
from pyseqlab.reports.printing import counted


class CrossValidation(NamedTuple):
    """`str` gives the report."""

    folds: list[Evaluation | SpanEvaluation]

    @property
    def pooled(self) -> Evaluation | SpanEvaluation:
        """The evaluation of all the folds' predictions together."""
        parts: list[Any] = self.folds
        return type(self.folds[0]).pooled(parts)

    @property
    def scores(self) -> list[float]:
        """The score of each fold that has something to find."""
        return [fold.score for fold in self.folds if fold.has_gold]

    def __str__(self) -> str:
        scores, pooled = self.scores, self.pooled
        heading = f"{pooled.measure} over {counted(len(scores), 'fold')}"
        heading += " with spans to find" * (len(scores) < len(self.folds))
        heading += f": mean {statistics.mean(scores):.2%}" if scores else ""
        heading += f", standard deviation {statistics.stdev(scores):.2%}" if scores[1:] else ""
        details = pooled if isinstance(pooled, SpanEvaluation) else pooled.summary()
        return f"{heading}\n\nOn all the folds together:\n{details}"


def cross_validate(
    model: Any,
    inputs: Iterable[Any],
    gold: Iterable[Any],
    *,
    folds: int = 5,
    seed: int = 0,
    on_fold: Callable[[int, Evaluation | SpanEvaluation], object] | None = None,
) -> CrossValidation:
    """Cross-validate copies of a tagger, classifier or extractor, which itself stays as it is.

    The folds are drawn at random. Repeats of a text share a fold, and classes are spread evenly over the
    folds. `on_fold` is called with the number of each fold, from 1, and its evaluation.
    """
    inputs, gold = list(inputs), list(gold)
    if len(inputs) != len(gold):
        raise ValueError(f"there are {len(inputs):,} examples, but labels for {len(gold):,}")
    fold_of = assign_folds(inputs, folds, seed, classes=gold if isinstance(model, Classifier) else None)

    def part(fold: int, held_out: bool) -> tuple[list[Any], list[Any]]:
        chosen = np.flatnonzero((fold_of == fold) == held_out).tolist()
        return [inputs[i] for i in chosen], [gold[i] for i in chosen]

    evaluations = []
    for fold in range(folds):
        try:
            fitted = type(model)(**model.get_params()).fit(*part(fold, False))
            evaluations.append(evaluate(fitted, *part(fold, True)))
        except ValueError as error:
            raise ValueError(f"in fold {fold + 1} of {folds}: {error}") from error
        if on_fold:
            on_fold(fold + 1, evaluations[-1])
    # If one fold holds all the spans, the model that was trained without it saw no span labels.
    if scheme := next((fold.scheme for fold in evaluations if getattr(fold, "scheme", None)), None):
        evaluations = [
            x if x.scheme else Evaluation(x.sentences, x.gold, x.predicted, known=x.is_known, scheme=scheme)
            for x in evaluations
        ]
    return CrossValidation(evaluations)


def assign_folds(inputs: Sequence[Any], folds: int, seed: int, classes: Sequence[Any] | None = None) -> Any:
    """Each example's fold. Texts that differ only in case, spacing or Unicode form count as repeats."""
    check_integer("folds", folds, at_least=2)
    repeats: dict[str, list[int]] = {}
    for i, example in enumerate(inputs):
        text = example if isinstance(example, str) else " ".join(map(str, example))
        repeats.setdefault(" ".join(normalize("NFC", text).casefold().split()), []).append(i)
    if len(repeats) < folds:
        raise ValueError(f"{folds} folds are too many for {counted(len(repeats), 'different text')}")
    groups = list(repeats.values())
    groups = [groups[i] for i in np.random.RandomState(seed).permutation(len(groups))]
    groups.sort(key=lambda group: ("" if classes is None else str(classes[group[0]]), -len(group)))
    fold_of = np.empty(len(inputs), np.intp)
    for number, group in enumerate(groups):
        fold_of[group] = number % folds
    return fold_of
