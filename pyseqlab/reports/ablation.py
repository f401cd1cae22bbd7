"""Measure what each feature group adds to a tagger."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from pyseqlab.features.knowledge import lexicon_settings
from pyseqlab.features.templates import expand, lexicons_read
from pyseqlab.features.words import WordFeatures
from pyseqlab.models.linear.perceptron import PerceptronTagger
from pyseqlab.models.linear.tagger import LinearTagger
from pyseqlab.text.printing import Report, table
from pyseqlab.threads import map_threads


class Trial(NamedTuple):
    name: str
    score: float
    n_weights: int


class Ablation(NamedTuple):
    """The trials are the basic features, basic plus each group, and all together. `str` gives the table."""

    trials: list[Trial]
    measure: str

    def _repr_html_(self) -> str:
        return self.__str__().html

    def __str__(self) -> Report:
        basic = self.trials[0]
        rows = [
            (trial.name, f"{trial.score:.2%}", f"{100 * (trial.score - basic.score):+.2f}", trial.n_weights)
            for trial in self.trials
        ]
        return table([("features", self.measure, "gain", "weights"), *rows], "<>>>")

    def __repr__(self) -> str:
        return self.__str__()


def ablate(
    tagger: LinearTagger,
    sentences: Iterable[Sequence[Any]],
    tags: Iterable[Sequence[str]],
    *,
    dev: tuple[Sequence[Sequence[Any]], Sequence[Sequence[str]]],
    n_jobs: int | None = 1,
    on_trial: Callable[[Trial], object] | None = None,
) -> Ablation:
    """Train copies of `tagger` that differ only in their features, and score each on `dev`.

    The groups and templates tried are those of its `features` setting. The tagger itself is left alone.
    """
    if not isinstance(tagger, LinearTagger):
        raise TypeError(f"ablate takes a PerceptronTagger or a CRFTagger, not a {type(tagger).__name__}")
    sentences, tags = list(sentences), list(tags)

    def train(name: str, **settings: Any) -> tuple[Trial, LinearTagger]:
        copy = type(tagger)(**tagger.get_params() | settings).fit(sentences, tags)
        trial = Trial(name, copy.score(*dev), copy.n_weights_)
        if on_trial:
            on_trial(trial)
        return trial, copy

    chosen = [tagger.features] if isinstance(tagger.features, str) else list(tagger.features)
    together, fitted = train("all", features=["basic", *chosen])
    groups = dict.fromkeys(fitted.feature_groups_ + chosen)
    rows = [["basic"], *(["basic", name] for name in groups if name not in ("basic", "default"))]
    trials = map_threads(lambda row: train(" + ".join(row), **_settings_for(row, fitted))[0], rows, n_jobs)
    return Ablation([*trials, together], "span F1" if fitted.scheme_ else "accuracy")


def _settings_for(features: list[str], fitted: LinearTagger) -> dict[str, Any]:
    """Find the settings that train as `fitted` did on fewer features, with only the knowledge those read."""
    every = fitted._model.emissions.features
    if not isinstance(every, WordFeatures):  # A CRF does not refine hand-made features unless it is told to.
        refine = fitted.refined if isinstance(fitted, PerceptronTagger) else fitted.refine
        return {"features": features, "refine": refine}
    read = lexicons_read(expand(features, every.n_columns, every.lexicons)[1])
    knowledge = lexicon_settings({name: lexicon for name, lexicon in every.lexicons.items() if name in read})
    return {"features": features, "refine": fitted.refined, **knowledge}
