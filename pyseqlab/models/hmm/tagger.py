"""The first-order hidden Markov model."""

from collections.abc import Iterable, Mapping
from itertools import product

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyseqlab.errors import NoPathError
from pyseqlab.features._batch import as_list
from pyseqlab.metrics import tally
from pyseqlab.models.checks import check_flag, check_number
from pyseqlab.models.estimator import OnPass
from pyseqlab.models.hmm.backoff import BackoffTable, smoothed_steps
from pyseqlab.models.hmm.counting import Corpus, CountingTagger, read_dev
from pyseqlab.models.hmm.named_tables import Tables, by_name, from_names
from pyseqlab.models.hmm.word_table import WordTable
from pyseqlab.models.linear.model import PREVIOUS
from pyseqlab.models.probabilistic import ProbabilisticTagger
from pyseqlab.models.tagger import Table, Tagged, Tokens
from pyseqlab.spans import infer_scheme
from pyseqlab.storage.model_file import Archive

START = "<start>"
"""The initial probability of a tag is named as this feature of it."""


class HMMTagger(CountingTagger, ProbabilisticTagger):
    """A hidden Markov model with add-k smoothing. docs/hmm.md defines it and its `extension`."""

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

    def _read(self, sentences: Iterable[Tokens], tags: Iterable[Iterable[str]]) -> Corpus:
        return Corpus.read(sentences, tags, self.scheme, mend=check_flag("extension", self.extension))

    def _learn(self, sentences: Iterable[Tokens], tags: Iterable[Iterable[str]]) -> None:
        smoothing = (
            check_number("k_transition", self.k_transition),
            check_number("k_emission", self.k_emission),
        )
        self._estimate(self._read(sentences, tags), *smoothing)

    def _estimate(self, corpus: Corpus, k_transition: float, k_emission: float) -> None:
        labels, scheme, tags = corpus.gold
        counts = corpus.step_counts(corpus.before(tags, len(labels)))
        if self.extension:
            steps = np.log(smoothed_steps(counts, corpus.tag_frequencies(), k_transition))
            self._adopt(labels, scheme, steps, BackoffTable.estimate(corpus, k_emission))
        else:
            totals = counts.sum(axis=1, keepdims=True) + k_transition * len(labels)
            self._adopt(
                labels, scheme, _log_share(counts + k_transition, totals), _emissions(corpus, k_emission)
            )

    def _adopt(
        self, labels: list[str], scheme: str | None, steps: Table, emissions: WordTable | BackoffTable
    ) -> None:
        """`steps` has a row of transitions for each tag, and a last one for the start."""
        extended = isinstance(emissions, BackoffTable)
        self._set_tables(labels, scheme, emissions.scorer(), steps[:-1], steps[-1], constrained=extended)
        self._steps, self._emissions, self._vocabulary = steps, emissions, emissions.words
        self.n_weights_ = steps.size + len(emissions.cells.values) + len(labels)

    def tune(
        self,
        sentences: Iterable[Tokens],
        tags: Iterable[Iterable[str]],
        dev: Tagged,
        *,
        k_transition: Iterable[float] = (0.001, 0.01, 0.1, 1.0),
        k_emission: Iterable[float] = (1e-6, 1e-5, 0.0001, 0.001, 0.01, 0.1, 1.0),
        on_pass: OnPass | None = None,
    ) -> dict[tuple[float, float], float]:
        """The token accuracy on `dev` of each (k_transition, k_emission). The best pair is set and fit."""
        pairs = list(product(_grid("k_transition", k_transition), _grid("k_emission", k_emission)))
        held_out, gold = read_dev(dev)
        if not any(gold):
            raise ValueError("there is nothing to tune on: no dev sentence has a token")
        corpus, draft = self._read(sentences, tags), self._unfitted()
        accuracies = {}
        for pair in pairs:
            draft._estimate(corpus, *pair)
            accuracies[pair] = tally(gold, draft.predict(held_out)).accuracy
        draft.k_transition, draft.k_emission = best = max(accuracies, key=accuracies.__getitem__)
        draft._estimate(corpus, *best)
        self._become(draft, (held_out, gold), on_pass)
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
        tagger = cls()
        tagger._adopt(labels, infer_scheme([labels]), steps, emissions)
        tagger.history_ = []
        return tagger

    def tables(self) -> Tables:
        """The initial, transition and emission log probabilities, as `from_tables` takes them."""
        return by_name(self.labels_, self._steps, self._probabilities())

    def log_probability(self, tokens: Tokens, tags: Iterable[str] | None = None) -> float:
        """log P(tokens), or with `tags`, log P(tokens, tags). A token of None stands for any word."""
        self._probabilities()
        tokens = as_list(tokens, "tokens")
        if tags is not None:
            return self._tagging_score(tokens, tags)
        try:
            return self._ask(self._decoder.log_partition, tokens)
        except NoPathError:
            return -np.inf

    def _probabilities(self) -> WordTable:
        self._check_fitted()
        if isinstance(self._emissions, BackoffTable):
            raise ValueError(
                "the extension's emission scores are not probabilities; fit with extension=False for those, "
                "or see factor_scores and weights"
            )
        return self._emissions

    def weights(self) -> dict[tuple[str, str], float]:
        """Every score by (feature, tag). docs/hmm.md lists the features."""
        self._check_fitted()
        weights = {
            (feature, label): score for feature, label, score in self._emissions.named_cells(self.labels_)
        }
        steps = product([*(PREVIOUS + label for label in self.labels_), START], self.labels_)
        return weights | dict(zip(steps, self._steps.ravel().tolist(), strict=True))

    def _store(self, archive: Archive) -> None:
        super()._store(archive)
        archive.header["extension"] = isinstance(self._emissions, BackoffTable)
        archive.put("steps", self._steps)
        self._emissions.store(archive)

    def _restore(self, archive: Archive, labels: list[str]) -> None:
        K = len(labels)
        steps = archive.get("steps", np.float64, K + 1, K)
        kind = BackoffTable if archive.header["extension"] else WordTable
        self._adopt(labels, self._saved_scheme(archive), steps, kind.restore(archive, K))


def _grid(name: str, values: Iterable[float]) -> list[float]:
    if grid := [check_number(name, value) for value in as_list(values, name)]:
        return grid
    raise ValueError(f"{name} must list at least one value to try")


def _log_share(part: ArrayLike, whole: NDArray[np.number]) -> Table:
    """log(part / whole), where a part of 0 gives -inf even of a whole of 0."""
    with np.errstate(divide="ignore"):
        return np.log(part / np.where(whole > 0, whole, 1), dtype=np.float64)


def _emissions(corpus: Corpus, k: float) -> WordTable:
    counts = corpus.word_counts()
    totals = np.bincount(counts.columns, counts.values) + k * (np.bincount(counts.columns) + 1)
    seen = _log_share(counts.values + k, totals[counts.columns])
    return WordTable(corpus.vocabulary, counts._replace(values=seen), _log_share(k, totals))
