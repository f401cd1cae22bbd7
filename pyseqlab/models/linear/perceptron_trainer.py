"""The perceptron's training: what it learns from, how fast, and for how long.

The tagger and the classifier share the settings and `run_passes`. The updates are in `_perceptron.pyx`.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.metrics import Tally
from pyseqlab.models.checks import check_flag, check_integer, check_number, check_seed
from pyseqlab.models.estimator import OnPass, PassRecord
from pyseqlab.models.examples import segment_starts, visits_by_token, without_repeats
from pyseqlab.models.fitted import Scores, constraints
from pyseqlab.models.linear._feature_scorer import measure_features
from pyseqlab.models.linear._perceptron import Perceptron, drop_features
from pyseqlab.models.linear.emissions import fine_unit
from pyseqlab.models.linear.problem import Problem, Solution

MOST_PASSES, MOST_TOKENS = 100, 1_000_000
"""To fit a small corpus, training may make this many passes, as long as it reads only this many tokens."""

MOST_SINGLETONS = 400_000
"""If more features than this occur only once, they are left out."""

RAREST_RATE, COMMONEST_RATE = 8, 1 / 10
"""In `partial_fit`, the rarest and the commonest features learn at these multiples of the learning rate."""

FEWEST_UNITS, LEAST_UNITS = 24, 2
"""After rounding, the largest weight has at least 24 units, and a feature with no weight of 2 is dropped."""

CORRECTION_UNIT = 1 / 16
"""The updates of `partial_fit` are small, so its weights are rounded to this share of the learning rate."""

SAMPLED_FEATURES = 4096
"""The first features to occur include the common ones, so this many show how large the weights get."""


def is_refined(estimator: Any) -> bool:
    """Resolve a perceptron's or a CRF's `refine`. None is yes, unless other settings ask for the textbook."""
    if estimator.refine is not None:
        return check_flag("refine", estimator.refine)
    features = [estimator.features] if isinstance(estimator.features, str) else estimator.features
    return set(features) != {"basic"} and getattr(estimator, "margin", None) != 0


class PerceptronSettings(NamedTuple):
    """Checked settings, with a tagger's defaults. `PerceptronTagger` explains them."""

    passes: int | None = None
    average: bool = True
    margin: float = 45.0
    refine: bool = True
    dropout: float = 0.25
    shuffle: bool = True
    seed: int = 0
    learning_rate: float = 1
    greedy: bool = False

    @classmethod
    def of(cls, estimator: Any, *, usual_dropout: float) -> "PerceptronSettings":
        """Check the settings that the tagger and the classifier share, and resolve `refine` and `dropout`."""
        margin, refine = check_number("margin", estimator.margin), is_refined(estimator)
        dropout = usual_dropout * refine if estimator.dropout is None else estimator.dropout
        return cls(
            None if estimator.passes is None else check_integer("passes", estimator.passes, at_least=1),
            check_flag("average", estimator.average),
            margin,
            refine,
            check_number("dropout", dropout, below=0.95),
            check_flag("shuffle", estimator.shuffle),
            check_seed(estimator.seed),
        )


class Stopping(NamedTuple):
    """When training ends, unless the settings give the number of passes.

    It makes the `fewest` passes, and more until the share `enough` of the tokens needs no update. The
    `most` passes are a limit for a large corpus.
    """

    fewest: int = 10
    enough: float = 0
    most: int = 10


USUAL, UNTIL_FITTED = PerceptronSettings(), Stopping(enough=0.9)


def train_perceptron(
    problem: Problem,
    *,
    settings: PerceptronSettings = USUAL,
    report: OnPass | None = None,
    stopping: Stopping = UNTIL_FITTED,
) -> Solution:
    """Find a tagger's weights, and call `report` with a record of each pass."""
    batch, gold, start = problem.batch, problem.gold, problem.start
    if settings.refine:
        starts = segment_starts(batch.lengths, gold, cut_spans=True)
        examples = without_repeats(batch, gold, starts)
        visits = visits_by_token(starts, examples)
        (outside, recall_cost), n_tokens = problem.recall_cost(visits), int(visits.sum())
        _drop_singletons(problem, visits)
    else:
        starts, examples = np.concatenate([[0], batch.lengths.cumsum()]), np.arange(batch.n_sentences)
        outside, recall_cost, n_tokens = None, 0, batch.n_tokens
    parts = problem.parts
    if settings.refine and not start:
        counts = np.bincount(gold.sets.ids + 1, visits, len(gold.labels) + 1)[1:]
        parts = problem.label_parts.compile(problem.label_parts.without_rare(counts))
    perceptron = Perceptron(
        batch,
        gold.sets,
        starts,
        problem.n_features,
        parts,
        settings,
        weights=start.weights if start else None,
        transitions=start.transitions if start else np.zeros((len(gold.labels), len(gold.labels))),
        constraints=constraints(gold.labels, gold.scheme) if gold.scheme else None,
        recall_cost=recall_cost * settings.margin,
        outside=outside or 0,
        rates=_rates(problem) if settings.refine else (None, None, None),
    )

    def export(features: NDArray[np.int64], *, average: bool) -> tuple[SparseMatrix, Scores]:
        weights = perceptron.export_weights(features, average=average)
        if settings.refine and problem.of_words:
            sampled = np.arange(min(problem.n_features, SAMPLED_FEATURES))
            sample = perceptron.export_weights(sampled, average=average)
            weights = _rounded(weights, sample, settings.learning_rate, is_correction=bool(start))
        return weights, perceptron.export_transitions(average=average)

    if start or not settings.refine:  # A correction goes on until it is wholly learned.
        stopping = Stopping(enough=settings.refine)
    for right in run_passes(perceptron, examples, settings, n_tokens=n_tokens, stopping=stopping):
        record: PassRecord = {"train": right}
        if problem.has_dev:
            plain, averaged = (
                problem.score_dev(*export(problem.dev_features, average=average), greedy=settings.greedy)
                for average in (False, True)
            )
            record |= {"dev_plain": plain.tokens, "dev_averaged": averaged.tokens}
            if gold.scheme:
                record["dev_f1"] = (averaged if settings.average else plain).f1
        if report:
            report(record)
    # Weights that have a correction right are kept as they are, since their average might not have.
    is_corrected = start and settings.refine and right.accuracy == 1
    found = export(np.arange(problem.n_features), average=settings.average and not is_corrected)
    return Solution(*found, perceptron.n_examples)


def run_passes(
    perceptron: Perceptron,
    examples: NDArray[np.int64],
    settings: PerceptronSettings,
    *,
    n_tokens: int,
    stopping: Stopping,
) -> Iterator[Tally]:
    """Train, and yield after each pass how many of the examples' `n_tokens` tokens needed no update."""
    random = np.random.RandomState(settings.seed)  # Unlike a Generator's, its stream never changes.
    perceptron.random_state, order = random.randint(2**31 - 1), examples.copy()
    fewest = settings.passes or stopping.fewest
    last = settings.passes or max(stopping.most, min(MOST_PASSES, MOST_TOKENS / n_tokens))
    for number in itertools.count(1):
        if settings.shuffle:
            random.shuffle(order)
        right = Tally(perceptron.learn_pass(order), n_tokens)
        yield right
        if number >= fewest and (right.accuracy >= stopping.enough or number >= last):
            return


def _drop_singletons(problem: Problem, visits: NDArray[np.int64]) -> None:
    """Where they are very many, leave out the features that occur once, but for the words themselves.

    A word that occurs once brings some thirty of them, which all say the same. Among product codes they would
    take gigabytes, and a corpus this large is none the worse without them.
    """
    if problem.of_words and not problem.start and problem.n_features > MOST_SINGLETONS:
        occurrences, *_ = measure_features(problem.batch, problem.n_features, tokens=visits > 0)
        if np.count_nonzero(occurrences == 1) > MOST_SINGLETONS:
            drop_features(problem.batch, (occurrences == 1) & ~problem.whole_words())


def _rates(problem: Problem) -> tuple[Scores | None, Scores | None, Scores | None]:
    """Say how fast each feature, each label or part, and each transition learns. None stands for 1.

    Dividing by the square of a feature's largest value trains as if that value were 1, so that its unit does
    not matter.

    When building on an earlier fit, a few sentences must not undo many. A feature with weights for many
    labels is a common one, and moving it would change many tags, so a correction goes to the rare features.
    In the same way, a label with few weights is a new or a rare one, and learns faster.
    """
    rates, start = None, problem.start
    if not problem.of_words:
        _, largest_values, _ = measure_features(problem.batch, problem.n_features)
        rates = 1 / np.where(largest_values > 1e-50, largest_values, 1) ** 2
    if not start:
        return rates, None, None
    by_feature = np.maximum(start.weights.counts, 1)
    commonness = np.log(by_feature) / np.log(by_feature.max(initial=2))
    by_commonness = RAREST_RATE * (COMMONEST_RATE / RAREST_RATE) ** commonness
    by_label = np.bincount(start.weights.columns, minlength=problem.parts.n_columns) + 1
    return (
        by_commonness if rates is None else by_commonness * rates,
        np.minimum(by_label.max() / by_label, RAREST_RATE),
        np.where(start.transitions != 0, COMMONEST_RATE, 1),
    )


def _rounded(
    weights: SparseMatrix, sample: SparseMatrix, rate: float, *, is_correction: bool
) -> SparseMatrix:
    """Round weights to whole updates of the size `rate`, or more finely if those of `sample` are small."""
    mantissa, exponent = math.frexp(rate)
    update = math.ldexp(float(np.float32(mantissa)), exponent)  # With so few bits, its multiples are exact.
    if is_correction:
        return weights.rounded_to(update * CORRECTION_UNIT)
    return weights.rounded_to(fine_unit(update, sample, fewest_units=FEWEST_UNITS), least=LEAST_UNITS)
