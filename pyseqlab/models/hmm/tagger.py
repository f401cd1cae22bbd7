"""The first-order hidden Markov model."""

from collections.abc import Iterable, Mapping
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab.features._batch import as_list
from pyseqlab.features.names import PREVIOUS
from pyseqlab.models.checks import check_flag, check_number, check_pair
from pyseqlab.models.estimator import OnPass
from pyseqlab.models.fitted import Allowed, AnyModel, FittedModel, Scores, Tokens
from pyseqlab.models.hmm.backoff import BackoffTable, smoothed_steps
from pyseqlab.models.hmm.counting import Corpus, one_pass
from pyseqlab.models.hmm.named_tables import Tables, by_name, from_names
from pyseqlab.models.hmm.word_table import WordTable
from pyseqlab.models.labels import Label, Labels, Tag, read_tags
from pyseqlab.models.tagger import Tagged, Tagger, Tags
from pyseqlab.spans import scheme_of_labels

START = "<start>"
"""The initial probability of a tag is named as this feature of it."""


class HMMTagger(Tagger):
    """A hidden Markov model with add-k smoothing. docs/hmm.md defines it and its `extension`."""

    _emission_kinds = (WordTable, BackoffTable)

    def __init__(
        self,
        *,
        k_transition: float = 0.1,
        k_emission: float = 1e-6,
        extension: bool = False,
        scheme: str | None = "auto",
    ) -> None:
        self.k_transition = k_transition
        self.k_emission = k_emission
        self.extension = extension
        self.scheme = scheme

    def _read(self, sentences: Iterable[Tokens], tags: Tags) -> Corpus:
        return Corpus.read(sentences, tags, self.scheme, mend=check_flag("extension", self.extension))

    def _learn(self, sentences: Iterable[Tokens], tags: Tags, dev: Tagged | None, report: OnPass) -> AnyModel:
        smoothing = (
            check_number("k_transition", self.k_transition),
            check_number("k_emission", self.k_emission),
        )
        model = self._estimate(self._read(sentences, tags), *smoothing)
        report(one_pass(model, dev))
        return model

    def _estimate(self, corpus: Corpus, k_transition: float, k_emission: float) -> AnyModel:
        labels, scheme, sets = corpus.gold
        counts = corpus.step_counts(corpus.before(sets.ids, len(labels)))
        if self.extension:
            steps = np.log(smoothed_steps(counts, corpus.tag_frequencies(), k_transition))
            return _hmm(labels, scheme, steps, BackoffTable.estimate(corpus, k_emission))
        totals = counts.sum(axis=1, keepdims=True) + k_transition * len(labels)
        return _hmm(labels, scheme, _log_share(counts + k_transition, totals), _emissions(corpus, k_emission))

    def tune(
        self,
        sentences: Iterable[Tokens],
        tags: Tags,
        dev: Tagged,
        *,
        k_transition: Iterable[float] = (0.001, 0.01, 0.1, 1.0),
        k_emission: Iterable[float] = (1e-6, 1e-5, 0.0001, 0.001, 0.01, 0.1, 1.0),
        on_pass: OnPass | None = None,
    ) -> dict[tuple[float, float], float]:
        """The token accuracy on `dev` of each (k_transition, k_emission). The best pair is set and fit."""
        pairs = list(product(_grid("k_transition", k_transition), _grid("k_emission", k_emission)))
        check_pair("dev", dev)
        held_out = [as_list(tokens, f"sentence {i}") for i, tokens in enumerate(as_list(dev[0], "sentences"))]
        dev = held_out, read_tags(dev[1], [len(tokens) for tokens in held_out], partial=True)
        if not any(held_out):
            raise ValueError("there is nothing to tune on: no dev sentence has a token")
        corpus = self._read(sentences, tags)
        accuracies = {pair: one_pass(self._estimate(corpus, *pair), dev)["dev"].accuracy for pair in pairs}
        best = max(accuracies, key=accuracies.__getitem__)

        def learn(report: OnPass) -> AnyModel:
            model = self._estimate(corpus, *best)
            report(one_pass(model, dev))
            return model

        self._fit(learn, dev, on_pass)
        self.k_transition, self.k_emission = best
        return accuracies

    @classmethod
    def from_tables(
        cls,
        initial: Mapping[str, float],
        transition: Mapping[str, Mapping[str, float]],
        emission: Mapping[str, Mapping[str, float]],
    ) -> "HMMTagger":
        """A tagger with these log probabilities: initial[tag], transition[tag][next] and emission[tag][word].

        A missing word takes its tag's "<UNK>" entry if there is one. Anything else that is missing is -inf.
        """
        labels, steps, emissions = from_names(initial, transition, emission)
        return cls._holding(_hmm(labels, scheme_of_labels(labels.names), steps, emissions))

    def tables(self) -> Tables:
        """The initial, transition and emission log probabilities, as `from_tables` takes them."""
        return by_name(self._model.labels, self._steps(), self._probabilities())

    def log_probability(self, tokens: Tokens, tags: Iterable[Tag] | None = None) -> float:
        """log P(tokens), or with `tags`, log P(tokens, tags). A token of None stands for any word."""
        self._probabilities()
        return self._model.log_partition(tokens, tags)

    def predict_marginals(
        self, sentences: Iterable[Tokens], *, allowed: Allowed = None, n_jobs: int | None = 1
    ) -> list[Scores]:
        """A (T, K) array per sentence of each label's probability at each token, in `labels_` order."""
        return self._model.marginals(sentences, allowed, n_jobs)

    def conditional_log_probability(self, tokens: Tokens, tags: Iterable[Tag]) -> float:
        """log P(tags | tokens). It is -inf for a tagging that the model forbids."""
        return self._model.conditional_log_probability(tokens, tags)

    def _probabilities(self) -> WordTable:
        if not isinstance(self._model.emissions, WordTable):
            raise ValueError(
                "the extension's emission scores are not probabilities; fit with extension=False for those, "
                "or see factor_scores and weights"
            )
        return self._model.emissions

    def _steps(self) -> Scores:
        return np.vstack([np.asarray(self._model.transitions), np.asarray(self._model.start)])

    def weights(self) -> dict[tuple[str, Label], float]:
        """Every score by (feature, tag): "<start>", "<prev>=DET", "word=dog" and so on."""
        labels = self._model.labels
        steps = product([*(f"{PREVIOUS}{label}" for label in labels), START], labels)
        weights = dict(self._model.emissions.named_cells(labels))
        return weights | dict(zip(steps, self._steps().ravel().tolist(), strict=True))


def _hmm(labels: Labels, scheme: str | None, steps: Scores, emissions: WordTable | BackoffTable) -> AnyModel:
    """`steps` has a row of transitions for each tag, and a last one for the start."""
    return FittedModel(
        labels, emissions, steps[:-1], steps[-1], scheme, constrained=isinstance(emissions, BackoffTable)
    )


def _grid(name: str, values: Iterable[float]) -> list[float]:
    if grid := [check_number(name, value) for value in as_list(values, name)]:
        return grid
    raise ValueError(f"{name} must list at least one value to try")


def _log_share(part: ArrayLike, whole: NDArray[np.number]) -> Scores:
    """log(part / whole), where a part of 0 gives -inf even of a whole of 0."""
    with np.errstate(divide="ignore"):
        return np.log(part / np.where(whole > 0, whole, 1), dtype=np.float64)


def _emissions(corpus: Corpus, k: float) -> WordTable:
    counts = corpus.word_counts()
    totals = np.bincount(counts.columns, counts.values) + k * (np.bincount(counts.columns) + 1)
    seen = _log_share(counts.values + k, totals[counts.columns])
    return WordTable(corpus.vocabulary, counts._replace(values=seen), _log_share(k, totals))
