"""The perceptron's trainer: what it learns from, how fast, and for how long."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.metrics import Tally
from pyseqlab.models.checks import check_flag, check_integer, check_number, check_seed
from pyseqlab.models.estimator import OnPass, Record
from pyseqlab.models.examples import segment_starts, visits_by_token, without_repeats
from pyseqlab.models.fitted import Scores, constraints
from pyseqlab.models.linear._perceptron import AveragedTable, PerceptronPasses
from pyseqlab.models.linear._statistics import drop_features, measure_features
from pyseqlab.models.linear.emissions import SAMPLE, round_perceptron
from pyseqlab.models.linear.problem import Problem, Solution, recall_cost_for

# The settings that the perceptron for sentences and the one for documents share. The CRF shares `refine`.

FEWEST_PASSES = 10
"""Unless `passes` is given."""


def is_refined(estimator: Any) -> bool:
    """A perceptron's or a CRF's `refine`. None means yes, unless other settings ask for the textbook."""
    if estimator.refine is not None:
        return check_flag("refine", estimator.refine)
    features = [estimator.features] if isinstance(estimator.features, str) else estimator.features
    return set(features) != {"basic"} and getattr(estimator, "margin", None) != 0


class PerceptronSettings(NamedTuple):
    passes: int | None
    average: bool
    margin: float
    refine: bool
    dropout: float
    shuffle: bool
    seed: int

    @classmethod
    def of(cls, estimator: Any, usual_dropout: float) -> "PerceptronSettings":
        """An estimator's settings, checked, and with a value in place of each None."""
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

    def orders(
        self, examples: NDArray[np.int64], random: "np.random.RandomState"
    ) -> Iterator[NDArray[np.int64]]:
        """For each pass, without end, the order in which to take the examples."""
        order = examples.copy()
        while True:
            if self.shuffle:
                random.shuffle(order)
            yield order


USUAL = PerceptronSettings(
    passes=None, average=True, margin=45.0, refine=True, dropout=0.25, shuffle=True, seed=0
)
"""A tagger's defaults."""

WELL_FITTED = 0.9
"""Unless `passes` is given, training goes on until this share of the tokens needs no update."""

MOST_PASSES, MOST_TOKENS = 100, 1_000_000
"""But no longer than this."""

MOST_SINGLETONS = 400_000

RAREST_RATE, COMMONEST_RATE = 8, 1 / 10
"""How fast the weights of an earlier fit go on learning."""


def train_perceptron(
    problem: Problem,
    report: OnPass,
    *,
    settings: PerceptronSettings = USUAL,
    learning_rate: float = 1,
    greedy: bool = False,
) -> Solution:
    batch, gold, n_features, parts, start, dev, _ = problem
    if settings.refine:
        starts = segment_starts(batch.lengths, gold, cut_spans=True)
        examples = without_repeats(batch, gold, starts)
    else:
        starts, examples = np.concatenate([[0], batch.lengths.cumsum()]), np.arange(batch.n_sentences)
    visits = visits_by_token(starts, examples)
    outside, recall_cost = recall_cost_for(gold, visits) if settings.refine else (0, 0)
    if settings.refine:
        _drop_singletons(problem, visits)
    table = AveragedTable(n_features, parts.n_columns)
    if start:
        table.start_from(start.weights)
    rates, column_rates, transition_rates = _rates(problem) if settings.refine else (None, None, None)
    random = np.random.RandomState(settings.seed)  # Unlike a Generator's, its stream never changes.
    # Dropout thins the emissions, so while it lasts the transitions shrink to match.
    thinning = 1 - settings.dropout
    passes = PerceptronPasses(
        batch,
        gold.sets,
        starts,
        table,
        parts,
        start.transitions * thinning if start else np.zeros((parts.n_labels, parts.n_labels)),
        margin=settings.margin,
        dropout=settings.dropout,
        seed=random.randint(2**31 - 1),
        favour_late=settings.refine,
        recall_cost=recall_cost * settings.margin,
        outside=outside or 0,
        learning_rate=learning_rate,
        rates=rates,
        column_rates=column_rates,
        transition_rates=transition_rates,
        constraints=constraints(gold.labels, gold.scheme) if gold.scheme else None,
        use_greedy=greedy,
    )

    def export(features: NDArray[np.int64], average: bool) -> tuple[SparseMatrix, Scores]:
        clock = passes.clock if average else np.inf
        weights = SparseMatrix(*table.export(features, clock))
        if settings.refine and problem.of_words:
            sample = SparseMatrix(*table.export(np.arange(min(n_features, SAMPLE)), clock))
            weights = round_perceptron(weights, sample, learning_rate, is_correction=bool(start))
        return weights, passes.export_transitions(clock) / thinning

    for number, order in enumerate(settings.orders(examples, random), 1):
        record: Record = {"train": Tally(passes.run(order), int(visits.sum()))}
        if dev:
            plain, averaged = (
                problem.score_dev(*export(dev.features, flag), greedy=greedy) for flag in (False, True)
            )
            record |= {"dev_plain": plain.tokens, "dev_averaged": averaged.tokens}
            if gold.scheme:
                record["dev_f1"] = (averaged if settings.average else plain).f1
        report(record)
        if _is_last(number, record["train"], settings, 1 if start else WELL_FITTED):
            break
    n_trained = passes.examples + (start.n_trained if start else 0)
    # Weights that have a correction right are kept as they are, since their average might not have.
    is_corrected = start and settings.refine and record["train"].accuracy == 1
    return Solution(*export(np.arange(n_features), settings.average and not is_corrected), n_trained)


def _is_last(number: int, right: Tally, settings: PerceptronSettings, enough: float) -> bool:
    """A small corpus with few or weak features gives too few updates in the usual passes."""
    if settings.passes or not settings.refine or number < FEWEST_PASSES:
        return number == (settings.passes or FEWEST_PASSES)
    return right.accuracy >= enough or number >= min(MOST_PASSES, MOST_TOKENS / right.total)


def _drop_singletons(problem: Problem, visits: NDArray[np.int64]) -> None:
    """Where they are very many, leave out the features that occur once, but for the words themselves.

    A word that occurs once brings some thirty of them, which all say the same. Among product codes they would
    take gigabytes, and a corpus this large is none the worse without them.
    """
    if problem.whole_words is not None and not problem.start and problem.n_features > MOST_SINGLETONS:
        occurrences, *_ = measure_features(problem.batch, problem.n_features, visits > 0)
        if np.count_nonzero(occurrences == 1) > MOST_SINGLETONS:
            drop_features(problem.batch, (occurrences == 1) & ~problem.whole_words)


def _rates(problem: Problem) -> tuple[Scores | None, Scores | None, Scores | None]:
    """How fast each feature, each label or part, and each transition learns. None stands for 1 throughout.

    Dividing by the square of a feature's largest value trains as if that value were 1, so that its unit does
    not matter.

    When building on an earlier fit, a few sentences must not undo many. A feature with weights for many
    labels is a common one, and moving it would change many tags, so a correction goes to the rare features.
    In the same way, a label with few weights is a new or a rare one, and learns faster.
    """
    rates, start = None, problem.start
    if not problem.of_words:
        _, peaks, _ = measure_features(problem.batch, problem.n_features)
        rates = 1 / np.where(peaks > 1e-50, peaks, 1) ** 2
    if not start:
        return rates, None, None
    by_feature = np.maximum(start.weights.counts, 1)
    commonness = np.log(by_feature) / np.log(by_feature.max(initial=2))
    care = RAREST_RATE * (COMMONEST_RATE / RAREST_RATE) ** commonness
    by_label = np.bincount(start.weights.columns, minlength=problem.parts.n_columns) + 1
    return (
        care if rates is None else care * rates,
        np.minimum(by_label.max() / by_label, RAREST_RATE),
        np.where(start.transitions != 0, COMMONEST_RATE, 1),
    )
