"""A fitted model of any kind, and the questions that it answers."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyseqlab._core._forward import Potentials
from pyseqlab.decoder import Decoder
from pyseqlab.errors import NoPathError
from pyseqlab.features._batch import as_list
from pyseqlab.models._labeller import Labeller, Scorer
from pyseqlab.models._labels import LabelSets
from pyseqlab.models.checks import as_sentences, check_integer
from pyseqlab.models.labels import Labels, Tag, read_allowed, read_tags
from pyseqlab.models.lemmas import Lemmatiser
from pyseqlab.spans import Chunks, check_span_labels, roles_and_types, scheme_named, scheme_tables
from pyseqlab.storage.model_file import Archive
from pyseqlab.storage.pickles import keep_archive
from pyseqlab.text._strings import Strings
from pyseqlab.text.punctuation import Punctuation
from pyseqlab.threads import map_slices

Scores = NDArray[np.float64]
Tokens = Iterable[Any]
"""One sentence: words, tuples of a word and extra columns, or hand-made features."""

Tags = Iterable[Iterable[Tag]]
Tagged = tuple[Iterable[Tokens], Tags]
"""Sentences and their tags."""

Allowed = Iterable[Sequence[Tag] | None] | None
"""For each sentence, None, or the labels that each token may take."""

Constraints = Callable[[list[Any]], LabelSets] | None
"""This gives the labels that each token of some sentences may take."""

Result = TypeVar("Result")
Emissions_co = TypeVar("Emissions_co", bound="Emissions", covariant=True)


class Emissions(Protocol):
    """What a model has learned about tokens: all that it takes to fill the decoder's table B."""

    name: ClassVar[str]
    """What a model file calls this class."""

    @property
    def token_kind(self) -> str:
        """What the model reads: "words", "columns", "features", "runs", or for a classifier, "texts"."""

    @property
    def n_weights(self) -> int: ...

    def scorer(self) -> Scorer:
        """The compiled object that fills B."""

    def store(self, archive: Archive) -> None: ...

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "Emissions":
        """The inverse of `store`. It checks everything that a compiled loop will read."""


class TokenEmissions(Emissions, Protocol):
    """The emissions of a tagger, which also know which words they were trained on."""

    @property
    def words(self) -> Strings:
        """The vocabulary, if the tokens are words."""

    def known(self, tokens: Tokens) -> list[bool]:
        """Whether training saw each token's word."""


class NoTaggingError(NoPathError):
    """A sentence has no possible tagging. `token` is the one at `position`."""

    token: Any

    def __str__(self) -> str:
        where = f"sentence {self.sequence}, token {self.position} ({self.token!r:.60})"
        if self.greedy:
            return f"{where}: greedy decoding reached a dead end; a path may exist, so try Viterbi"
        return f"{where}: no path exists, since every label there is forbidden or cannot be reached"


class FoundChunks(NamedTuple):
    """The chunks of some best paths, in order. A chunk's label is that of its first token."""

    rows: NDArray[np.int32]
    """Each chunk has a row with its sentence, its first token, its stop and its label."""
    probabilities: Scores


@dataclass(frozen=True, eq=False)
class FittedModel(Generic[Emissions_co]):
    """Labels, transitions and emissions. It never changes, so threads share it without a lock."""

    labels: Labels
    emissions: Emissions_co
    transitions: Scores | None = None
    """The K x K learned scores of label pairs, or None if labels do not depend on their neighbours."""
    start: Scores | None = None
    scheme: str | None = None
    """The span scheme, if the labels mark spans."""
    constrained: bool = True
    """Whether the steps that the scheme forbids score -inf."""
    any_length: bool = True
    """Whether a type may have spans of any length, even if it lacks some roles. Format 1 had False."""
    n_trained: int = 0
    """How much the weights were learned from, in the trainer's own unit, for `partial_fit` to build on."""
    segmenter: "FittedModel[Any] | None" = None
    """A model of its own that splits raw text into this one's words, if `fit` was given texts."""
    lemmatiser: Lemmatiser | None = None
    punctuation: Punctuation = Punctuation()  # noqa: RUF009 (it is immutable)
    """What the training sentences do with punctuation, which the rules for raw text follow."""

    decoder: Decoder = field(init=False, repr=False)
    labeller: Labeller = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.transitions is not None:
            self.transitions.setflags(write=False)
        if self.emissions.token_kind != "texts":
            A, start, end = self._chain()
            vars(self)["decoder"] = Decoder(A, start=start, end=end)
        transitions = self.decoder.transitions if "decoder" in vars(self) else None
        vars(self)["labeller"] = Labeller(self.emissions.scorer(), transitions, self.labels)

    def _chain(self) -> tuple[Scores, Scores, Scores]:
        """The transition, start and end scores as the decoder sees them, with the scheme's constraints."""
        A, start, end = constraints(self.labels, self.scheme if self.constrained else None, self.any_length)
        return (
            A if self.transitions is None else A + self.transitions,
            start if self.start is None else start + self.start,
            end,
        )

    @property
    def n_weights(self) -> int:
        tables = [table for table in (self.transitions, self.start) if table is not None]
        return self.emissions.n_weights + int(sum(map(np.count_nonzero, tables)))

    def predict(
        self,
        sentences: Iterable[Any],
        allowed: Allowed = None,
        n_jobs: int | None = 1,
        *,
        greedy: bool = False,
    ) -> list[Any]:
        """The best labels of each sentence, or the best label of each text."""
        # The usual case goes straight to the labeller, which spares a short call half its time.
        if type(n_jobs) is int and n_jobs == 1 and allowed is None and type(sentences) is list:
            try:
                return self.labeller.tag(sentences, None, greedy, 0)
            except NoPathError as error:
                raise self.naming_token(error, sentences) from None
        return self._in_parts(
            lambda part, sets, first: self.labeller.tag(part, sets, greedy, first), sentences, allowed, n_jobs
        )

    def map_emissions(
        self,
        query: Callable[[Scores, list[int]], Iterable[Result]],
        sentences: Iterable[Any],
        allowed: Allowed = None,
        n_jobs: int | None = 1,
    ) -> list[Result]:
        """Join the results of `query(B, starts)` for each block of sentences.

        B has the block's sentences end to end, and sentence i is `B[starts[i] : starts[i + 1]]`.
        """

        def work(part: list[Any], sets: LabelSets | None, first: int) -> list[Result]:
            results: list[Result] = []
            for done, B, starts in self.labeller.emissions(part, sets, first):
                try:
                    results.extend(query(B, starts))
                except NoPathError as error:
                    raise NoPathError(error.position, first + done + (error.sequence or 0)) from None
            return results

        return self._in_parts(work, sentences, allowed, n_jobs)

    def ask(
        self, query: Callable[[Scores], Result], tokens: Tokens, allowed: Sequence[Tag] | None = None
    ) -> Result:
        """The result of `query(B)`, where B has the emissions of one sentence."""
        sentences = [as_list(tokens, "sentence 0")]
        sets = None if allowed is None else read_allowed([allowed], sentences, self.labels, 0)
        [(_, B, _)] = self.labeller.emissions(sentences, sets, 0)
        try:
            return query(B)
        except NoPathError as error:
            raise self.naming_token(error, sentences) from None

    def _in_parts(
        self,
        work: Callable[[list[Any], LabelSets | None, int], list[Result]],
        sentences: Iterable[Any],
        allowed: Allowed,
        n_jobs: int | None,
    ) -> list[Result]:
        """Share out `work(some sentences, their allowed labels, the index of the first)` among threads."""
        sentences = as_list(sentences, "sentences")
        if allowed is not None:
            sentences, allowed = as_sentences(sentences), as_list(allowed, "allowed")
            if len(allowed) != len(sentences):
                raise ValueError(
                    f"there are {len(sentences)} sentences, but allowed has {len(allowed)} entries"
                )

        def work_on(part: slice) -> list[Result]:
            some = sentences[part]
            sets = read_allowed(allowed[part], some, self.labels, part.start) if allowed else None
            return work(some, sets, part.start)

        return self._map_slices(work_on, sentences, n_jobs)

    def _map_slices(
        self, work: Callable[[slice], list[Result]], sentences: list[Any], n_jobs: int | None
    ) -> list[Result]:
        try:
            return map_slices(work, len(sentences), n_jobs)
        except NoPathError as error:
            raise self.naming_token(error, sentences) from None

    def naming_token(self, error: NoPathError, sentences: Sequence[Tokens]) -> NoTaggingError:
        """The decoder's error, with the token at which the sentence has no path."""
        # Without transition scores a greedy search is exact, so its dead end means that there is no path.
        index = error.sequence or 0
        named = NoTaggingError(error.position, index, error.greedy and bool(self._chain()[0].any()))
        named.token = next(iter(list(sentences[index])[error.position :]), None)
        return named

    def factor_scores(self, tokens: Tokens) -> tuple[Scores, Scores]:
        A, start, end = self._chain()
        B = self.ask(np.asarray, tokens)
        B[:1] += start
        B[-1:] += end
        return A, B

    def marginals(self, sentences: Iterable[Tokens], allowed: Allowed, n_jobs: int | None) -> list[Scores]:
        def work(some: list[Any], sets: LabelSets | None, first: int) -> list[Scores]:
            return [
                rows[a:b]
                for _, rows, starts in self._marginals(some, sets, first)
                for a, b in pairwise(starts)
            ]

        return self._in_parts(work, sentences, allowed, n_jobs)

    def _marginals(
        self, sentences: list[Any], sets: LabelSets | None, first: int
    ) -> Iterator[tuple[int, Scores, list[int]]]:
        temperature, potentials = self._posterior
        return self.labeller.emissions(sentences, sets, first, potentials, temperature)

    def find_chunks(
        self,
        sentences: list[Any],
        *,
        allowed: Constraints = None,
        n_jobs: int | None = 1,
        greedy: bool = False,
        outside: bool = False,
        probabilities: bool = True,
    ) -> FoundChunks:
        """The chunks of the best paths that keep to some constraints, each with its exact probability.

        With `outside`, each token in no chunk counts as a chunk too. Without `probabilities`, those are 0.
        """
        temperature, potentials = self._posterior if probabilities else (1.0, None)

        def work(part: slice) -> list[tuple[NDArray[np.int32], Scores]]:
            some = sentences[part]
            sets = allowed(some) if allowed else None
            return self.labeller.chunks(
                some, sets, part.start, self._links, potentials, temperature, greedy, outside
            )

        blocks = self._map_slices(work, sentences, n_jobs) or [(np.empty((0, 4), np.int32), np.empty(0))]
        return FoundChunks._make(
            blocks[0] if len(blocks) == 1 else map(np.concatenate, zip(*blocks, strict=True))
        )

    def map_posteriors(
        self,
        query: Callable[[Scores, int, list[int]], Result],
        sentences: list[Any],
        *,
        allowed: Constraints = None,
        n_jobs: int | None = 1,
    ) -> list[Result]:
        """The result of `query(marginals, index of the first sentence, starts)` for each block."""

        def work(part: slice) -> list[Result]:
            some = sentences[part]
            blocks = self._marginals(some, allowed(some) if allowed else None, part.start)
            return [query(marginals, part.start + done, starts) for done, marginals, starts in blocks]

        return map_slices(work, len(sentences), n_jobs)

    @functools.cached_property
    def _posterior(self) -> tuple[float, Potentials]:
        """What the scores are divided by to give probabilities, and the transitions' potentials then."""
        temperature = getattr(self.emissions, "posterior_temperature", 1.0)
        A, start, end = (table / temperature for table in self._chain())
        return temperature, Decoder(A, start=start, end=end).potentials

    @functools.cached_property
    def _links(self) -> NDArray[np.int32]:
        return Chunks(np.arange(len(self.labels)), [len(self.labels)], self.labels.names).links()

    @functools.cached_property
    def label_types(self) -> list[str]:
        """The span type of each label."""
        return [span_type for _, span_type in roles_and_types(self.labels.names)]

    def log_partition(self, tokens: Tokens, tags: Iterable[Tag] | None = None) -> float:
        """The log of the sum of exp(score) over all taggings, or over those that agree with `tags`."""
        tokens = as_list(tokens, "tokens")
        row = None if tags is None else read_tags([tags], [len(tokens)], partial=True)[0]
        with contextlib.suppress(NoPathError):
            if row is None or any(tag is None or isinstance(tag, frozenset) for tag in row):
                return self.ask(self.decoder.log_partition, tokens, row)
            return self.ask(self.decoder.viterbi, tokens, row)[1]  # There is one tagging, and this is exact.
        return -np.inf

    def conditional_log_probability(self, tokens: Tokens, tags: Iterable[Tag]) -> float:
        tokens = as_list(tokens, "tokens")
        return min(self.log_partition(tokens, tags) - self.ask(self.decoder.log_partition, tokens), 0.0)

    def store(self, archive: Archive) -> None:
        archive.header |= {"labels": list(self.labels), "emissions": self.emissions.name}
        archive.header |= {
            name: getattr(self, name)
            for name in ("scheme", "constrained", "any_length", "n_trained", "punctuation")
        }
        self.emissions.store(archive)
        for name in "transitions", "start":
            if (table := getattr(self, name)) is not None:
                archive.put(name, table)
        if self.lemmatiser:
            self.lemmatiser.store(archive, self.labels)
        if self.segmenter:
            archive.put_model("segmenter", self.segmenter.store)

    @staticmethod
    def from_archive(
        archive: Archive, kinds: Iterable[type[Emissions]], segmenter_kinds: Iterable[type[Emissions]] = ()
    ) -> "FittedModel[Any]":
        """The inverse of `store`, for a model whose emissions, and its segmenter's, are of these kinds."""
        header, labels = archive.header, Labels(archive.header["labels"])
        K, saved = len(labels), archive.get_model("segmenter")
        segmenter = FittedModel.from_archive(saved, segmenter_kinds) if saved else None
        keeps_signs, exceptions, stops_end_sentences = header["punctuation"]
        return FittedModel(
            labels,
            {kind.name: kind for kind in kinds}[header["emissions"]].restore(archive, labels),
            archive.get("transitions", np.float64, K, K) if "transitions" in archive.arrays else None,
            archive.get("start", np.float64, K) if "start" in archive.arrays else None,
            None if header["scheme"] is None else scheme_named(header["scheme"]),
            bool(header["constrained"]),
            bool(header["any_length"]),
            check_integer("n_trained", header["n_trained"]),
            segmenter,
            Lemmatiser.restore(archive, labels),
            Punctuation(bool(keeps_signs), tuple(map(str, exceptions)), bool(stops_end_sentences)),
        )

    restore = staticmethod(keep_archive)  # Pickles of 0.2.0 call this.


AnyModel = FittedModel[Any]


def constraints(labels: Labels, scheme: str | None, any_length: bool = True) -> tuple[Scores, Scores, Scores]:
    """(A, start, end) with -inf for each step that the scheme forbids, and 0 for every other."""
    if scheme:
        check_span_labels(labels.names, scheme, any_role=True)
        return scheme_tables(labels.names, scheme_named(scheme), any_length=any_length)
    return np.zeros((len(labels), len(labels))), np.zeros(len(labels)), np.zeros(len(labels))
