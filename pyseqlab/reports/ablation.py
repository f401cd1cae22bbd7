"""What each feature group is worth."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from pyseqlab.models.linear.perceptron import PerceptronTagger
from pyseqlab.models.linear.tagger import LinearTagger
from pyseqlab.reports.text import table
from pyseqlab.threads import map_threads

Tagged = tuple[Sequence[Sequence[Any]], Sequence[Sequence[str]]]


class Trial(NamedTuple):
    name: str
    score: float
    n_weights: int


class Ablation(NamedTuple):
    """The basic system first, then basic plus each group, then all together. `str` gives the table."""

    trials: list[Trial]
    measure: str

    def __str__(self) -> str:
        basic = self.trials[0]
        rows = [
            (trial.name, f"{trial.score:.2%}", f"{100 * (trial.score - basic.score):+.2f}", trial.n_weights)
            for trial in self.trials
        ]
        return table([("features", self.measure, "gain", "weights"), *rows], "<>>>")


def ablate(
    tagger: LinearTagger,
    sentences: Iterable[Sequence[Any]],
    tags: Iterable[Sequence[str]],
    *,
    dev: Tagged,
    n_jobs: int | None = 1,
    on_trial: Callable[[Trial], object] | None = None,
) -> Ablation:
    """Train copies of `tagger` that differ only in their features, and score each on `dev`.

    The groups and templates tried are those of its `features` setting. The tagger itself is left alone.
    """
    if not isinstance(tagger, LinearTagger):
        raise TypeError(f"ablate takes a PerceptronTagger or a CRFTagger, not a {type(tagger).__name__}")
    sentences, tags = list(sentences), list(tags)

    def run(name: str, features: list[str]) -> tuple[Trial, LinearTagger]:
        copy = type(tagger)(**tagger.get_params()).set_params(features=["basic", *features])
        if isinstance(tagger, PerceptronTagger):
            copy.set_params(refine=tagger.refined)  # Otherwise the basic row would also train differently.
        copy.fit(sentences, tags)
        trial = Trial(name, copy.score(*dev), copy.n_weights_)
        if on_trial:
            on_trial(trial)
        return trial, copy

    chosen = [tagger.features] if isinstance(tagger.features, str) else list(tagger.features)
    together, fitted = run("all", chosen)
    groups = [
        name for name in dict.fromkeys(fitted.feature_groups_ + chosen) if name not in ("basic", "default")
    ]
    plans: list[tuple[str, list[str]]] = [("basic", []), *((f"basic + {name}", [name]) for name in groups)]
    trials = map_threads(lambda plan: run(*plan)[0], plans, n_jobs)
    return Ablation([*trials, together], "span F1" if fitted.scheme_ else "accuracy")
