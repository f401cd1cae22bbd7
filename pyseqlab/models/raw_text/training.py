"""Training an extractor: its spans become BIOES labels of runs, which the perceptron learns."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from pyseqlab.features.knowledge import given_lexicons, lexicon_settings
from pyseqlab.models.estimator import OnPass, PassRecord, train_beside
from pyseqlab.models.examples import Indices
from pyseqlab.models.fitted import FittedModel, Scores, Tagged
from pyseqlab.models.folds import Folds
from pyseqlab.models.linear.perceptron_trainer import PerceptronSettings, Stopping, train_perceptron
from pyseqlab.models.linear.problem import Problem, Recipe
from pyseqlab.models.raw_text._columns import tokens_of
from pyseqlab.models.raw_text._runs import Segment, evidence_of
from pyseqlab.models.raw_text.confidence import Calibration, Trial, held_out_f1
from pyseqlab.models.raw_text.coverage import Coverage
from pyseqlab.models.raw_text.emissions import SpanEmissions, SpanModel, labels_for
from pyseqlab.models.raw_text.reader import Annotated, RunSpan, TextReader
from pyseqlab.spans import Span

TEMPLATES = [
    *("column2", "column3", "shape[-2]", "shape[2]", "shape[-1]+shape+shape[1]", "lower[3]"),
    *("lower[-2]+lower[-1]", "lower[1]+lower[2]"),
]
"""These are added to the chosen features. Column 2 is the gaps around a run, and 3 its spaced word."""

SETTINGS = PerceptronSettings(margin=120, dropout=0.4)
"""These are larger than a tagger's. Rare spans need many passes, in which common ones would be overfitted."""

FEWEST_PASSES, MOST_PASSES, FITTED = 20, 50, 0.25
"""Between these limits, passes go on until the updates in one are at most this share of the runs in spans."""

ENOUGH_HELD_OUT = 1500
"""One fold after another is held out, until they have had this many spans."""

STRAY_WORDS = 0.01
"""If at most this share of the words is outside the spans, every word is meant to have a field."""


class Example(NamedTuple):
    """A segment of the text with the number `text`, as tokens and tags. Its spans count its own runs."""

    segment: Segment
    tokens: list[Any]
    tags: list[str]
    spans: list[RunSpan]
    text: int
    unplaced: frozenset[int] = frozenset()
    """These types have a value that was not found in the text, so any run outside the spans may be in one."""


class Judged(NamedTuple):
    """This says how a model did on some held-out examples, with each run's chance of being in a span."""

    trial: Trial
    examples: list[Example]
    chances: list[Scores]


def examples_of(annotated: list[Annotated], reader: TextReader, types: list[str]) -> list[Example]:
    """The texts in segments, as they will be cut to predict. A cut that would part a span is not made."""
    numbers, examples = {label: i for i, label in enumerate(types)}, []
    for text, (runs, spans) in enumerate(annotated):
        first = done = 0
        for stop in (segment.stop for segment in runs.segments(reader.least_break)):
            upto = bisect_left(spans, (stop,), done)
            if upto > done and spans[upto - 1].stop > stop:
                continue
            own = [x._replace(first=x.first - first, stop=x.stop - first) for x in spans[done:upto]]
            segment, tags = Segment(runs, first, stop), ["O"] * (stop - first)
            for a, b, label, _ in own:
                number = numbers.setdefault(label, len(numbers))
                tags[a:b] = [f"{role}-{number}" for role in ("S" if b == a + 1 else f"B{'I' * (b - a - 2)}E")]
            examples.append(Example(segment, tokens_of(segment, reader.notes), tags, own, text))
            first, done = stop, upto
    return examples


class Trainer:
    """Trains models on the examples of some annotated texts: first on folds of them, and then on all."""

    def __init__(
        self, annotated: list[Annotated], reader: TextReader, recipe: Recipe, missing: list[list[Span]]
    ) -> None:
        self.reader, self.types = reader, sorted({span.label for _, spans in annotated for span in spans})
        unplaced = [
            frozenset(self.types.index(x.label) for x in row if x.label in self.types) for row in missing
        ]
        self.examples = examples = [
            x._replace(unplaced=unplaced[x.text]) for x in examples_of(annotated, reader, self.types)
        ]
        self.inside = np.array([tag != "O" for example in examples for tag in example.tags])
        lexicons = given_lexicons(
            recipe.clusters, recipe.word_lists, recipe.vectors
        )  # They are read only once.
        self.recipe = recipe._replace(
            **lexicon_settings(lexicons),
            labels=labels_for(len(self.types), not self.inside.all()),
            column_templates=TEMPLATES + ["column5"] * bool(reader.notes),
            cased_columns=(0, 2),
        )
        spans = [(i, int(x.tags[a][2:]), b - a) for i, x in enumerate(examples) for a, b, *_ in x.spans]
        self.owners, self.span_types, lengths = np.array(spans).T
        self.log_lengths = np.bincount(self.span_types, np.log(lengths)) / np.bincount(self.span_types)

    def train(
        self,
        settings: PerceptronSettings,
        *,
        groups: Indices | None,
        dev: list[Annotated] | None = None,
        report: OnPass = lambda record: None,
        n_jobs: int | None = 1,
    ) -> SpanModel:
        """Train until the data is fitted, unless the fewest passes do better on held-out folds."""
        texts = [" ".join([token[0] for token in example.tokens]) for example in self.examples]
        groups = None if groups is None else groups[[example.text for example in self.examples]]
        folds = Folds.deal(texts, self.owners, self.span_types, groups=groups)
        splits, is_enough = self._enough_splits(folds)
        held_out = None if dev is None else _tagged(examples_of(dev, self.reader, self.types))

        def attempt(settings: PerceptronSettings) -> tuple[Callable[[OnPass], SpanModel], list[Judged]]:
            on_folds: list[Any] = [partial(self._try, *split, settings) for split in splits]
            return train_beside(partial(self._fit, self.examples, settings, dev=held_out), on_folds, n_jobs)

        finish, judged = attempt(settings)
        if not settings.passes and is_enough and judged[0].trial.n_passes > FEWEST_PASSES:
            shorter = attempt(settings._replace(passes=FEWEST_PASSES))
            if held_out_f1([x.trial for x in shorter[1]]) >= held_out_f1([x.trial for x in judged]):
                finish, judged = shorter
        calibration = Calibration.fit([x.trial for x in judged], self.log_lengths)
        is_word = np.array([token[0][0].isalnum() for example in self.examples for token in example.tokens])
        if (is_word & ~self.inside).sum() <= STRAY_WORDS * is_word.sum():
            calibration = calibration._replace(cut_offs=np.zeros(len(self.types)))
        return with_emissions(finish(report), calibration=calibration, coverage=_coverage(judged))

    def _enough_splits(self, folds: Folds) -> tuple[list[tuple[Indices, Indices]], bool]:
        """Hold out one fold after another until they have enough spans, and say whether they do."""
        splits, n_spans = [], 0
        for rest, held in folds.splits():
            splits.append((rest, held))
            if (n_spans := n_spans + sum(len(self.examples[i].spans) for i in held)) >= ENOUGH_HELD_OUT:
                break
        return splits, n_spans >= ENOUGH_HELD_OUT

    def _try(self, rest: Indices, held: Indices, settings: PerceptronSettings) -> Judged:
        """Train without a fold, and judge on it."""
        records, examples = list[PassRecord](), [self.examples[i] for i in held]
        model = self._fit([self.examples[i] for i in rest], settings, records.append)
        return Judged(
            _judge(model, examples, n_passes=len(records)), examples, _chances_inside(model, examples)
        )

    def _fit(
        self,
        examples: list[Example],
        settings: PerceptronSettings,
        report: OnPass,
        *,
        dev: Tagged | None = None,
    ) -> SpanModel:
        problem = Problem(self.recipe, *_tagged(examples), dev=dev)
        stopping = Stopping(FEWEST_PASSES, 1 - FITTED * self.inside.mean(), MOST_PASSES)
        linear = problem.model(train_perceptron(problem, settings=settings, report=report, stopping=stopping))
        calibration = Calibration.fit([], self.log_lengths)
        emissions = SpanEmissions(
            linear.emissions, self.reader, self.types, "O" in linear.labels, calibration
        )
        return FittedModel(linear.labels, emissions, linear.transitions, scheme=linear.scheme)


def with_emissions(model: SpanModel, **changes: Any) -> SpanModel:
    return replace(model, emissions=replace(model.emissions, **changes))


def _chances_inside(model: SpanModel, examples: list[Example]) -> list[Scores]:
    is_inside = model.emissions.label_types >= 0
    return model.map_posteriors(lambda marginals, *_: marginals @ is_inside, [x.segment for x in examples])


def _coverage(judged: list[Judged]) -> Coverage:
    """What each threshold would hide of the held-out examples."""
    examples = [example for fold in judged for example in fold.examples]
    chances = np.concatenate([np.empty(0), *(row for fold in judged for row in fold.chances)])
    offsets = accumulate((len(example.tags) for example in examples), initial=0)
    spans = [(x, at, span) for x, at in zip(examples, offsets, strict=False) for span in x.spans]
    least = np.array([chances[at + span.first : at + span.stop].min() for _, at, span in spans])
    names = {x.segment.text(span.first, span.stop) for x, _, span in spans}
    sizes = [
        len(token[0]) * (tag == "O") for x in examples for token, tag in zip(x.tokens, x.tags, strict=True)
    ]
    return Coverage.of(least, len(names), chances, np.array(sizes, float))


def _tagged(examples: list[Example]) -> Tagged:
    rows: list[Any] = [example.tags for example in examples]
    for i, example in enumerate(examples):
        if example.unplaced:
            unknown = {"O", *(f"{role}-{number}" for number in example.unplaced for role in "BIES")}
            rows[i] = [unknown if tag == "O" else tag for tag in example.tags]
    return [example.tokens for example in examples], rows


def _judge(model: SpanModel, examples: list[Example], *, n_passes: int) -> Trial:
    """Find the spans of some held-out examples, and tell which are right. One that was widened is not."""
    found, types = model.find_chunks([example.segment for example in examples]), model.emissions.types
    numbers = model.emissions.label_types[found.rows[:, 3]]
    gold = {(i, *span) for i, example in enumerate(examples) for span in example.spans}
    rows = list(zip(found.rows[:, :3].tolist(), numbers.tolist(), strict=True))
    right = np.array([(*place, types[k], True) in gold for place, k in rows], bool)
    is_known = right | np.array([k not in examples[place[0]].unplaced for place, k in rows], bool)
    return Trial(evidence_of(found)[is_known], numbers[is_known], right[is_known], len(gold), n_passes)
