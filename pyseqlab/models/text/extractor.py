"""Labelled spans of raw text, such as named entities."""

import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features.templates import parse
from pyseqlab.features.words import WordFeatures
from pyseqlab.metrics import Matches, sum_matches
from pyseqlab.models.estimator import Estimator, OnPass
from pyseqlab.models.fitted import AnyModel, Scores
from pyseqlab.models.linear.emissions import Features, LinearEmissions
from pyseqlab.models.linear.perceptron import PerceptronTagger
from pyseqlab.models.linear.tagger import Clusters, WordLists
from pyseqlab.models.text._chunks import add_spans, find_chunks
from pyseqlab.models.text._runs import Break, Runs
from pyseqlab.models.text.annotations import (
    SpanReport,
    Spans,
    SpanWarning,
    check_spans,
    check_texts,
    exact_matches,
    fit_to_runs,
    gold_spans,
    runs_of,
)
from pyseqlab.models.text.confidence import N_WEIGHTS, confidences, fit_weights
from pyseqlab.spans import Span
from pyseqlab.storage.model_file import Archive
from pyseqlab.threads import map_threads

TEMPLATES = ["column2", "column2+shape", "column2+lower", "column3", "column2[-1]", "column2[1]", "column4"]
"""Added to the chosen features. Column 2 is the gaps around a run, 3 its chunk, and 4 its place in that."""
SETTINGS: dict[str, Any] = {}

RARELY = 0.005
"""The share of spans that may cross a kind of break, for texts still to be cut at each such break."""

FOLDS = 5
ENOUGH_HELD_OUT = 1500
"""Spans. Confidences are fitted on one fold after another, until those had this many."""

BLOCK_TOKENS = 2048

Chunk = tuple[int, int, int]
"""A span as its first run, its stop and the number of its type."""


class Example(NamedTuple):
    """A piece of an annotated text."""

    tokens: list[Any]
    chunks: list[Chunk]


@dataclass(frozen=True)
class Reading:
    """What an extractor knows besides its tagger."""

    types: list[str]
    least_break: int
    """A text is cut into pieces at each `Break` of this kind or a firmer one."""
    confidence_weights: Scores


class _RunTagger(PerceptronTagger):
    """Reads the chosen features from a run as from a word, and the TEMPLATES from its other columns."""

    def _features(self, token: Any) -> tuple[list[str], Features]:
        groups, of_words = super()._features("")
        assert isinstance(of_words, WordFeatures)
        return groups, WordFeatures(
            [*of_words.templates, *map(parse, TEMPLATES)], len(token), of_words.lexicons
        )


class SpanExtractor(Estimator):
    """Finds labelled spans, such as named entities, in raw text of any length and script.

    A text is split into runs of letters, runs of digits and single other characters, which a structured
    perceptron tags. Offsets count Python characters of the text exactly as it was given.

    Parameters
    ----------
    features, clusters, word_lists, vectors
        As for `PerceptronTagger`. Features of the spacing around each token are always added.
    seed : int, default 0

    Attributes
    ----------
    labels_ : list of str
        The labels of the spans, sorted.
    report_ : SpanReport
        The training spans that were trimmed, widened or left out. It is not saved with the model.
    n_weights_, history_, metadata_
        The size of the model, a record of each pass, and a dict of your own that is saved with the model.
    """

    _emission_kinds = (LinearEmissions,)
    _reading: Reading
    report_: SpanReport

    def __init__(
        self,
        *,
        features: str | Iterable[str] = "default",
        clusters: Clusters | None = None,
        word_lists: WordLists | None = None,
        vectors: Any = None,
        seed: int = 0,
    ) -> None:
        self.features = features
        self.clusters = clusters
        self.word_lists = word_lists
        self.vectors = vectors
        self.seed = seed

    def fit(
        self,
        texts: Iterable[str],
        spans: Spans,
        dev: tuple[Iterable[str], Spans] | None = None,
        *,
        on_pass: OnPass | None = None,
    ) -> "SpanExtractor":
        """Learn from scratch, and return the extractor. If this fails, the extractor stays as it was.

        A span is trimmed of white space and widened to whole tokens. Of spans that then overlap, the longest
        is learned, or of equal ones the earliest. A `SpanWarning` counts those widened or left out.

        Parameters
        ----------
        texts : iterable of str
            A text without spans is a negative example.
        spans : for each text, an iterable of (start, end, label)
        dev : (texts, spans), optional
            Held-out data, which is scored after each pass. It never changes the model.
        on_pass : callable, optional
            Called with each record of `history_`: the number of the "pass", the tokens tagged right in
            "train", and with `dev`, "dev_f1". That counts the spans as training would learn them.
        """
        learned: dict[str, Any] = {}

        def learn(report: OnPass) -> AnyModel:
            annotated, changes = _annotate(texts, spans)
            types = sorted({label for _, found in annotated for _, _, label in found})
            if not types:
                raise ValueError("there is nothing to train on: no text has a span")
            if message := SpanReport(each for each in changes if each.change != "trimmed").message():
                warnings.warn(f"in training, {message}", SpanWarning, stacklevel=4)
            least = _least_break(annotated)
            examples = _examples(annotated, types, least)
            held_out = None
            if dev is not None:
                dev_annotated = _annotate(*dev)[0]
                others = {label for _, found in dev_annotated for _, _, label in found}.difference(types)
                held_out = _tagged(_examples(dev_annotated, [*types, *sorted(others)], least))
            tagger = _RunTagger(labels=_labels(len(types)), scheme="bioes", **self.get_params(), **SETTINGS)
            model = tagger.fit(*_tagged(examples), dev=held_out, on_pass=report)._model
            weights = _calibrate(tagger.set_params(**tagger._settings_in_model()), examples)
            learned.update(_reading=Reading(types, least, weights), report_=changes)
            return model

        vars(self._fit(learn, dev, on_pass)).update(learned)
        return self

    @property
    def labels_(self) -> list[str]:
        self._model  # noqa: B018 (it raises unless the model is fitted)
        return list(self._reading.types)

    def predict(self, texts: Iterable[str], n_jobs: int | None = 1) -> list[list[Span]]:
        """The spans of each text, in text order. `n_jobs` is a number of threads, or -1 for one on each core.

        A span's confidence is the probability that exactly this span, with this label, is right.
        """
        model, reading, texts = self._model, self._reading, check_texts(texts)

        def work(block: list[tuple[int, Runs, int, int]]) -> list[tuple[int, list[Span]]]:
            found, margins = _decode(model, [runs.tokens(first, stop) for _, runs, first, stop in block])
            sure = iter(confidences(margins, reading.confidence_weights).tolist())
            done = []
            for (index, runs, first, _), chunks in zip(block, found, strict=True):
                if chunks:
                    done.append((index, []))
                    add_spans(done[-1][1], texts[index], runs, first, chunks, reading.types, sure)
            return done

        spans: list[list[Span]] = [[] for _ in texts]
        for done in map_threads(work, list(_blocks(texts, reading.least_break)), n_jobs):
            for index, some in done:
                spans[index] += some
        return spans

    def predict_one(self, text: str) -> list[Span]:
        """The spans of one text, in text order."""
        return self.predict([text])[0]

    def matches(self, texts: Iterable[str], spans: Spans) -> dict[str, Matches]:
        """For each label, how many spans were given, how many were predicted, and how many agree exactly.

        Every distinct span counts with its own offsets, less white space at its edges, even one that
        training would widen or leave out.
        """
        texts = check_texts(texts)
        return exact_matches(gold_spans(texts, spans), self.predict(texts))

    def score(self, texts: Iterable[str], spans: Spans) -> float:
        """Exact-match F1 over all labels, from 0 to 1."""
        return sum_matches(self.matches(texts, spans).values()).f1

    def _settings_in_model(self) -> Mapping[str, Any]:
        return _RunTagger._holding(self._model)._settings_in_model()

    def _to_archive(self) -> Archive:
        archive = super()._to_archive()
        archive.header |= {"types": self._reading.types, "least_break": self._reading.least_break}
        archive.put("confidence_weights", self._reading.confidence_weights)
        return archive

    @classmethod
    def _from_archive(cls, archive: Archive) -> "SpanExtractor":
        extractor = super()._from_archive(archive)
        types, weights = archive.strings("types"), archive.get("confidence_weights", np.float64, N_WEIGHTS)
        if list(extractor._model.labels) != _labels(len(types)) or not np.isfinite(weights).all():
            raise ValueError("the tagger does not match the labels of the spans")
        extractor._reading = Reading(types, int(archive.header["least_break"]), weights)
        extractor.predict_one("a")  # It raises unless the tagger reads runs.
        return extractor


Annotated = tuple[Runs, list[tuple[int, int, str]]]
"""A text, with (first run, stop, label) for each of its spans."""


def _annotate(texts: Iterable[str], spans: Spans) -> tuple[list[Annotated], SpanReport]:
    texts, annotated, changes = check_texts(texts), [], []
    for index, (text, row) in enumerate(zip(texts, check_spans(texts, spans), strict=True)):
        runs = runs_of(text)
        kept, changed = fit_to_runs(runs, row, index)
        annotated.append((runs, kept))
        changes += changed
    return annotated, SpanReport(changes)


def _least_break(annotated: list[Annotated]) -> int:
    """The weakest kind of break that spans hardly ever cross."""
    crossed = []
    for runs, found in annotated:
        breaks = runs.to_arrays()[2].tobytes()
        crossed += [max(breaks[first + 1 : stop], default=0) for first, stop, _ in found]
    least = int(Break.FULL_STOP)
    while sum(firmest >= least for firmest in crossed) > RARELY * len(crossed):
        least += 1
    return least


def _examples(annotated: list[Annotated], types: list[str], least: int) -> list[Example]:
    """The texts in pieces, as they will be cut to predict. A cut that would part a span is not made."""
    number = {label: i for i, label in enumerate(types)}
    examples = []
    for runs, found in annotated:
        first = done = 0
        for _, stop in runs.pieces(least):
            upto = bisect_left(found, (stop,), done)
            if upto == done or found[upto - 1][1] <= stop:
                chunks = [(a - first, b - first, number[label]) for a, b, label in found[done:upto]]
                examples.append(Example(runs.tokens(first, stop), chunks))
                first, done = stop, upto
    return examples


def _labels(n_types: int) -> list[str]:
    """The tagger's labels. They name a type by its number, so a user's label may be any string."""
    return ["O", *(f"{role}-{number}" for number in range(n_types) for role in "BIES")]


def _tagged(examples: list[Example]) -> tuple[list[list[Any]], list[list[str]]]:
    tags = []
    for tokens, chunks in examples:
        row = ["O"] * len(tokens)
        for first, stop, number in chunks:
            roles = "S" if stop == first + 1 else f"B{'I' * (stop - first - 2)}E"
            row[first:stop] = [f"{role}-{number}" for role in roles]
        tags.append(row)
    return [example.tokens for example in examples], tags


def _blocks(texts: list[str], least: int) -> Iterator[list[tuple[int, Runs, int, int]]]:
    """The pieces of all the texts, as (text, its runs, first, stop), in lists of a useful size."""
    block, size = [], 0
    for index, text in enumerate(texts):
        runs = runs_of(text)
        for first, stop in runs.pieces(least):
            block.append((index, runs, first, stop))
            size += stop - first
            if size >= BLOCK_TOKENS:
                yield block
                block, size = [], 0
    if block:
        yield block


def _decode(model: AnyModel, sequences: list[list[Any]]) -> tuple[list[list[Chunk]], NDArray[np.float64]]:
    """The chunks of each sequence, and a row of margins for each chunk."""

    def query(B: Scores, starts: list[int]) -> list[tuple[list[list[Chunk]], Scores]]:
        return [find_chunks(B, model.decoder.viterbi_batch(B, np.diff(starts))[0], starts)]

    blocks = model.map_emissions(query, sequences)
    return [chunks for found, _ in blocks for chunks in found], np.concatenate([rows for _, rows in blocks])


def _calibrate(tagger: _RunTagger, examples: list[Example]) -> Scores:
    """The weights of the confidence, from what taggers like this one predict for text they have not seen."""
    margins, right, n_held_out = [], [], 0
    for fold in range(FOLDS):
        first, stop = len(examples) * fold // FOLDS, len(examples) * (fold + 1) // FOLDS
        held_out, rest = examples[first:stop], examples[:first] + examples[stop:]
        if held_out and rest and n_held_out < ENOUGH_HELD_OUT:
            found, rows = _decode(tagger.fit(*_tagged(rest))._model, [tokens for tokens, _ in held_out])
            margins.append(rows)
            for chunks, example in zip(found, held_out, strict=True):
                right += map(set(example.chunks).__contains__, chunks)
                n_held_out += len(example.chunks)
    return fit_weights(margins, right)
