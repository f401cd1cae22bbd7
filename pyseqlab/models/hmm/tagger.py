"""The first-order hidden Markov model."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, product

import numpy as np

from pyseqlab import limits
from pyseqlab.features._batch import as_list
from pyseqlab.features.templates import PREVIOUS
from pyseqlab.models.checks import check_flag, check_integer, check_number, check_pair, check_seed
from pyseqlab.models.estimator import OnPass
from pyseqlab.models.fitted import Allowed, AnyModel, FittedModel, Scores, Tagged, Tags, Tokens
from pyseqlab.models.folds import Groups
from pyseqlab.models.hmm import baum_welch
from pyseqlab.models.hmm.backoff import BackoffTable
from pyseqlab.models.hmm.counting import WordCorpus, dev_record, reusable
from pyseqlab.models.hmm.extension import train_extension
from pyseqlab.models.hmm.textbook import (
    Counts,
    Estimates,
    Smoothing,
    Tables,
    TextbookTable,
    by_name,
    estimate,
    from_names,
)
from pyseqlab.models.labels import Label, Labels, Tag
from pyseqlab.models.tagger import Tagger, Training
from pyseqlab.spans import scheme_of_labels
from pyseqlab.text._strings import Strings

ITERATIONS_WITH_LABELS = 2
ITERATIONS_WITHOUT = 50

START = "<start>"
"""The initial probability of a tag is named as this feature of it."""


@dataclass(kw_only=True, eq=False, repr=False)
class HMMTagger(Tagger):
    """A first-order hidden Markov model of words and tags, with no end state.

    With a label for every token, `fit` counts, in one pass. Where some tags are None or sets of labels, or
    with `n_states` and no tags at all, the textbook model runs Baum-Welch. `reestimate` runs it on more text.

    Parameters
    ----------
    k_transition : float, default 0.1
        Added to the count of every pair of tags. It may be 0.
    k_emission : float, default 1e-6
        Added to the count of each word under each tag that it was seen with. Any other word has this count.
    extension : bool, default False
        False gives the textbook model, whose scores are log probabilities. True also scores a word's spelling
        and its two neighbours, keeps spans well formed, and calibrates its confidences. It tags far better.
    scheme : str or None, default "auto"
        The span scheme of the labels, such as "iob2". None treats them as plain tags.
    n_states : int, optional
        For `fit(sentences, None)`: the number of hidden states, which are labelled 0, 1 and so on.
    iterations : int, optional
        The number of Baum-Welch iterations in `fit`. The default is 2 with partial labels, and 50 with none.
    seed : int, default 0
        Decides the random tables that `n_states` starts from, and the extension's first pick from each set.

    Attributes
    ----------
    labels_ : list
        The sorted labels, in the order of every table's columns.
    scheme_ : str or None
        Their span scheme.
    temperature_ : float
        What the extension divided its scores by, to calibrate them. It is 1 for the textbook model.
    history_ : list of dict
        One record of counting, or one for each iteration of Baum-Welch. Those have the "log_likelihood" of
        the training data under the tables that the iteration began with.
    n_weights_ : int
        How many scores the model holds.
    metadata_ : dict
        Your own, saved with the model.

    References
    ----------
    L. Rabiner, "A tutorial on hidden Markov models and selected applications in speech recognition", 1989.
    T. Brants, "TnT: a statistical part-of-speech tagger", 2000.

    Examples
    --------
    >>> tagger = HMMTagger(extension=True).fit([["the", "dog"], ["a", "cat"]], [["DET", "NOUN"]] * 2)
    >>> tagger.predict_one(["the", "fox"])
    ['DET', 'NOUN']
    """

    _emission_kinds = (TextbookTable, BackoffTable)
    _model: AnyModel = field(init=False)

    k_transition: float = 0.1
    k_emission: float = 1e-6
    extension: bool = False
    scheme: str | None = "auto"
    n_states: int | None = None
    iterations: int | None = None
    seed: int = 0

    @property
    def temperature_(self) -> float:
        """What the extension divided its scores by, to calibrate them. It is 1 for the textbook model."""
        emissions = self._model.emissions
        return emissions.temperature if isinstance(emissions, BackoffTable) else 1.0

    def _smoothing(self) -> Smoothing:
        return Smoothing(*(check_number(name, getattr(self, name)) for name in Smoothing._fields))

    def _read(self, sentences: Iterable[Tokens], tags: Tags | None) -> WordCorpus:
        extension = check_flag("extension", self.extension)
        if (tags is None) == (self.n_states is None):
            raise ValueError("give either tags, or n_states to learn that many states from unlabelled text")
        if tags is not None:
            return WordCorpus.read(sentences, tags, self.scheme, mend=extension)
        if extension:
            raise ValueError("the extension needs labels; with n_states, use the textbook model")
        n_states = check_integer("n_states", self.n_states, at_least=1)
        if n_states > limits.MAX_LABELS:
            raise ValueError(f"n_states must be at most {limits.MAX_LABELS:,}, not {n_states:,}")
        return WordCorpus.read_for(Labels(range(n_states)), None, Strings(), sentences, None)

    def _learn(self, training: Training) -> AnyModel:
        smoothing, (sentences, tags, dev, report, groups, _) = self._smoothing(), training
        return self._train(self._read(sentences, tags), smoothing, dev, report, groups)

    def _train(
        self, corpus: WordCorpus, k: Smoothing, dev: Tagged | None, report: OnPass, groups: Groups = None
    ) -> AnyModel:
        usual = ITERATIONS_WITH_LABELS if self.n_states is None else ITERATIONS_WITHOUT
        iterations = check_integer(
            "iterations", usual if self.iterations is None else self.iterations, at_least=1
        )
        seed, (labels, scheme, _) = check_seed(self.seed), corpus.gold

        def model_of(tables: Estimates) -> AnyModel:
            return FittedModel(labels, *tables, scheme, constrained=False, punctuation=corpus.punctuation())

        if self.extension:
            model = train_extension(corpus, k, seed, groups)
        elif self.n_states is None and corpus.tags.min() >= 0:
            counts = Counts.of(corpus)
            model = model_of(estimate(counts, corpus.vocabulary, k, counts))
        else:
            if self.n_states is None:
                start = baum_welch.start_from_labels(corpus)
            else:
                start = baum_welch.start_at_random(corpus, seed)
            return _run(baum_welch.iterate(model_of(start), corpus, k), iterations, dev, report)
        report(dev_record(model, dev))
        return model

    def reestimate(
        self,
        sentences: Iterable[Tokens],
        tags: Tags | None = None,
        iterations: int = 10,
        *,
        keep_counts: bool | None = None,
        dev: Tagged | None = None,
        on_pass: OnPass | None = None,
    ) -> "HMMTagger":
        """Run Baum-Welch from the present tables of a textbook model, and return the tagger.

        Each iteration's counts are smoothed by the two k. New words join the vocabulary, and `history_`
        starts anew. If this fails, the tagger stays as it was.

        Parameters
        ----------
        sentences : iterable of lists of words
            A word of None is unobserved.
        tags : iterable, optional
            For each sentence None, or for each token None, one of the model's labels or a set of them.
        iterations : int, default 10
        keep_counts : bool, optional
            Whether the counts of the labelled tokens that `fit` saw are added in every iteration, so that the
            model learns from both. By default they are, unless both k are 0, which asks for the maximum
            likelihood of `sentences` alone. If `tags` holds all those tokens again, they count only once.
        dev, on_pass
            As for `fit`.
        """
        model, emissions, k = self._model, self._probabilities(), self._smoothing()
        iterations = check_integer("iterations", iterations, at_least=1)
        keep = any(k) if keep_counts is None else check_flag("keep_counts", keep_counts)
        was_counted = self.history_ and "log_likelihood" not in self.history_[-1]
        if keep and was_counted and emissions.labelled is None:
            raise ValueError(
                "this model was saved in format 1, which has no counts of its training data to keep: fit it "
                "again, or give keep_counts=False to learn from these sentences alone"
            )
        scheme = None if tags is None else model.scheme
        corpus = WordCorpus.read_for(model.labels, scheme, emissions.words, sentences, tags)
        prior = emissions.labelled if keep else None
        if prior is not None and tags is not None and Counts.of(corpus).includes(prior):
            prior = None
        models = baum_welch.iterate(model, corpus, k, prior)
        history = self._start_fit(dev, on_pass)
        return self._finish_fit(_run(models, iterations, dev, history.report), history)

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
        held_out = reusable(dev)
        if not any(held_out[0]):
            raise ValueError("there is nothing to tune on: no dev sentence has a token")
        corpus = self._read(sentences, tags)

        def accuracy(pair: tuple[float, float]) -> float:
            model = self._train(corpus, Smoothing(*pair), None, lambda record: None)
            return float(dev_record(model, held_out)["dev"].accuracy)

        accuracies = {pair: accuracy(pair) for pair in pairs}
        best = Smoothing(*max(pairs, key=accuracies.__getitem__))
        history = self._start_fit(held_out, on_pass)
        self._finish_fit(self._train(corpus, best, held_out, history.report), history)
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
        labels, transitions, emissions = from_names(initial, transition, emission)
        scheme = scheme_of_labels(labels.names)
        return cls._holding(
            FittedModel(labels, emissions, transitions[:-1], transitions[-1], scheme, constrained=False)
        )

    def tables(self) -> Tables:
        """The initial, transition and emission log probabilities, as `from_tables` takes them."""
        return by_name(self._model.labels, self._transitions(), self._probabilities())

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

    def _probabilities(self) -> TextbookTable:
        if not isinstance(self._model.emissions, TextbookTable):
            raise ValueError(
                "the extension's emission scores are not probabilities; fit with extension=False for those, "
                "or see factor_scores and weights"
            )
        return self._model.emissions

    def _transitions(self) -> Scores:
        return np.vstack([np.asarray(self._model.transitions), np.asarray(self._model.start)])

    def weights(self) -> dict[tuple[str, Label], float]:
        """Every score by (feature, tag): "<start>", "<prev>=DET", "word=dog" and so on."""
        labels = self._model.labels
        transitions = product([*(f"{PREVIOUS}{label}" for label in labels), START], labels)
        weights: dict[tuple[str, Label], float] = self._model.emissions.named_cells(labels)
        return weights | dict(zip(transitions, self._transitions().ravel().tolist(), strict=True))


def _run(
    models: Iterator[tuple[float, AnyModel]], iterations: int, dev: Tagged | None, report: OnPass
) -> AnyModel:
    """Take and report this many iterations of Baum-Welch."""
    dev = dev and reusable(dev)
    for log_likelihood, model in islice(models, iterations):
        report({"log_likelihood": log_likelihood, **dev_record(model, dev)})
    return model


def _grid(name: str, values: Iterable[float]) -> list[float]:
    if grid := [check_number(name, value) for value in as_list(values, name)]:
        return grid
    raise ValueError(f"{name} must list at least one value to try")
