"""Score a model on each fold of some data, after training it on the other folds."""

import statistics
import zlib
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from pyseqlab.models.checks import as_sentences, as_texts, check_integer
from pyseqlab.models.classifier.base import Classifier
from pyseqlab.models.examples import Indices
from pyseqlab.models.folds import Folds, Groups, number_groups
from pyseqlab.models.labels import read_tags
from pyseqlab.models.lemmas import UNKNOWN
from pyseqlab.models.raw_text.annotations import check_spans
from pyseqlab.models.raw_text.extractor import SpanExtractor
from pyseqlab.reports.evaluation import Evaluation, SpanEvaluation
from pyseqlab.reports.scoring import evaluate
from pyseqlab.spans import infer_scheme
from pyseqlab.text.printing import Report, counted
from pyseqlab.threads import Threads


class CrossValidation(NamedTuple):
    """The evaluation of each fold. `str` gives the report."""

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

    def _repr_html_(self) -> str:
        return self.__str__().html

    def __str__(self) -> Report:
        scores, pooled = self.scores, self.pooled
        heading = f"{pooled.measure} over {counted(len(scores), 'fold')}"
        heading += " with spans to find" * (len(scores) < len(self.folds))
        heading += f": mean {statistics.mean(scores):.2%}" if scores else ""
        heading += f", standard deviation {statistics.stdev(scores):.2%}" if scores[1:] else ""
        details = pooled.__str__() if isinstance(pooled, SpanEvaluation) else pooled.summary()
        return Report.of(heading, Report.of("On all the folds together:", details, gap="\n"))

    def __repr__(self) -> str:
        return self.__str__()


def cross_validate(
    model: Any,
    inputs: Iterable[Any],
    gold: Iterable[Any] | None,
    *,
    folds: int = 5,
    seed: int = 0,
    groups: Groups = None,
    lemmas: Iterable[Any] | None = None,
    on_fold: Callable[[int, Evaluation | SpanEvaluation], object] | None = None,
    n_jobs: int | None = 1,
) -> CrossValidation:
    """Cross-validate copies of a tagger, classifier or extractor, which itself stays as it is.

    The folds are drawn at random. Near-copies share a fold, as do examples with the same entry in `groups`,
    and classes and span types are spread evenly. `on_fold` is called with the number of each fold, from 1,
    and its evaluation. `n_jobs` threads train a fold each.
    """
    inputs = list(inputs)
    if gold is None and lemmas is None:
        raise TypeError("give the gold labels, or for a tagger its lemmas")
    gold = [[UNKNOWN] * len(tokens) for tokens in inputs] if gold is None else list(gold)
    if len(inputs) != len(gold):
        raise ValueError(f"there are {len(inputs):,} examples, but labels for {len(gold):,}")
    numbers = number_groups(groups, len(inputs))
    fold_of = assign_folds(model, inputs, gold, folds, seed, numbers)
    # If one fold holds all the spans, the model that is trained without it sees no span labels.
    scheme = infer_scheme(gold) if getattr(model, "scheme", None) == "auto" else None

    optional = {} if lemmas is None else {"lemmas": list(lemmas)}

    def some(columns: Iterable[list[Any]], fold: int, *, held_out: bool) -> list[list[Any]]:
        chosen = np.flatnonzero((fold_of == fold) == held_out).tolist()
        return [[column[i] for i in chosen] for column in columns]

    def fit(fold: int) -> tuple[int, Any]:
        rest = some([inputs, gold, *optional.values()], fold, held_out=False)
        options: Any = {} if numbers is None else {"groups": numbers[fold_of != fold]}
        options |= dict(zip(optional, rest[2:], strict=True))
        with _naming(fold, folds):
            fitted = type(model)(**model.get_params()).fit(*rest[:2], **options)
        fitted.metadata_ = vars(model).get("metadata_", {})  # It may say which columns count.
        return fold, fitted

    def judge(trained: tuple[int, Any]) -> Any:
        fold, fitted = trained
        held = some([inputs, gold, *optional.values()], fold, held_out=True)
        with _naming(fold, folds):
            found = evaluate(fitted, held[0], held[1], lemmas=held[2] if optional else None)
        if scheme and not found.scheme:
            found = Evaluation(
                found.sentences, found.gold, found.predicted, known=found.is_known, scheme=scheme
            )
        if on_fold:
            on_fold(fold + 1, found)
        return found

    with Threads(n_jobs) as threads:
        return CrossValidation(list(map(judge, threads.stream(fit, range(folds), ahead=folds))))


@contextmanager
def _naming(fold: int, folds: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in fold {fold + 1} of {folds}: {error}") from error


def assign_folds(
    model: Any, inputs: list[Any], gold: list[Any], folds: int, seed: int, groups: Indices | None = None
) -> Indices:
    """Each example's fold. Its kinds are its class, the types of its spans, or its tags."""
    check_integer("folds", folds, at_least=2)
    if isinstance(model, Classifier):
        kinds = [[label] for label in gold]
    elif isinstance(model, SpanExtractor):
        kinds = [[span.label for span in row.spans] for row in check_spans(as_texts(inputs), gold)]
    else:
        sentences = as_sentences(inputs)
        kinds = read_tags(gold, list(map(len, sentences)), partial=True)
        inputs = [" ".join(map(_as_word, tokens)) for tokens in sentences]
    owners = np.arange(len(kinds)).repeat(list(map(len, kinds)))
    numbers = np.unique(np.array([str(kind) for row in kinds for kind in row], str), return_inverse=True)[1]
    fold_of = Folds.deal(
        list(map(str, inputs)),
        owners,
        numbers,
        groups=groups,
        n_folds=folds,
        seed=seed,
        for_calibration=False,
    ).numbers
    if (n_filled := len(np.unique(fold_of))) < folds:
        unit = "different text" if groups is None else "group"
        raise ValueError(f"{folds} folds are too many for {counted(n_filled, unit)}")
    return fold_of


def _as_word(token: Any) -> str:
    """A token as one word, for comparing sentences. Hand-made features become their checksum."""
    if isinstance(token, str):
        return token
    return str(zlib.crc32(ascii(sorted(map(str, token)) if isinstance(token, Set) else token).encode()))
