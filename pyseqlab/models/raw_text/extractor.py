"""Labelled spans of raw text, such as named entities."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, NamedTuple

from pyseqlab.errors import warn
from pyseqlab.features.knowledge import lexicon_settings
from pyseqlab.features.templates import PREVIOUS
from pyseqlab.metrics import Matches, exact_matches, sum_matches
from pyseqlab.models.checks import as_texts
from pyseqlab.models.estimator import Estimator, NotFittedError, OnPass
from pyseqlab.models.folds import Groups, number_groups
from pyseqlab.models.linear.perceptron import PerceptronTagger
from pyseqlab.models.linear.problem import Clusters, Recipe, VectorSource, WordLists
from pyseqlab.models.raw_text._runs import Break, Runs, spans_of_segments
from pyseqlab.models.raw_text.annotations import (
    Adjustment,
    SpanReport,
    Spans,
    SpanWarning,
    annotate,
    gold_spans,
)
from pyseqlab.models.raw_text.chunks import (
    ChunkFinder,
    examples_of,
    labels_for,
    least_break,
    tagged,
)
from pyseqlab.models.raw_text.confidence import Calibration, calibrate
from pyseqlab.models.raw_text.emissions import RunEmissions, Segment, reading_segments
from pyseqlab.spans import Span
from pyseqlab.storage.model_file import Archive
from pyseqlab.threads import map_threads

TEMPLATES = ["column2", "column3", "shape[-2]", "shape[2]", "shape[-1]+shape+shape[1]", "lower[3]"]
"""Added to the chosen features. Column 2 is the gaps around a run, and column 3 its spaced word."""

MARGIN, DROPOUT = 120, 0.4
"""Larger than usual. Rare spans need many passes, in which common ones would be overfitted."""

PASSES, SMALL_CORPUS = 20, 10_000
"""For a corpus of fewer tokens than this, the perceptron decides how many passes it needs."""

BLOCK_TOKENS = 4000


class Reading(NamedTuple):
    """All that a fitted extractor reads a text with."""

    finder: ChunkFinder
    types: list[str]
    least_break: int
    """A text is cut into segments at each `Break` of this kind or a firmer one."""
    calibration: Calibration


class _RunTagger(PerceptronTagger):
    """Reads the chosen features from a run as from a word, and the TEMPLATES from its other columns."""

    def _recipe(self) -> Recipe:
        return super()._recipe()._replace(column_templates=TEMPLATES)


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

    _emission_kinds = (RunEmissions,)
    report_: SpanReport

    def __init__(
        self,
        *,
        features: str | Iterable[str] = "default",
        clusters: Clusters | None = None,
        word_lists: WordLists | None = None,
        vectors: VectorSource | None = None,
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
        groups: Groups = None,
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
        groups : iterable, optional
            For each text, a name such as its document or template. Calibration holds out whole groups.
        on_pass : callable, optional
            Called with each record of `history_`: the number of the "pass", the tokens tagged right in
            "train", and with `dev`, "dev_f1". That is the tagger's own, on the spans as training would learn
            them and before unlikely ones are dropped, so `score` may differ a little.
        """
        history = self._start_fit(dev, on_pass)
        annotated, changes = annotate(texts, spans)
        numbers = number_groups(groups, len(annotated))
        types = sorted({label for _, found in annotated for _, _, label in found})
        if not types:
            raise ValueError("there is nothing to train on: no text has a span")
        if message := SpanReport(each for each in changes if each.change != "trimmed").message():
            warn(f"in training, {message}", SpanWarning)
        least = least_break(annotated)
        examples = examples_of(annotated, types, least)
        held_out = None
        if dev is not None:
            dev_annotated = annotate(*dev)[0]
            others = {label for _, found in dev_annotated for _, _, label in found}.difference(types)
            held_out = tagged(examples_of(dev_annotated, [*types, *sorted(others)], least))
        sentences, tags = tagged(examples)
        tagger = _RunTagger(
            labels=labels_for(len(types)),
            scheme="bioes",
            margin=MARGIN,
            dropout=DROPOUT,
            passes=None if sum(map(len, tags)) < SMALL_CORPUS else PASSES,
            **self.get_params(),
        )
        model = reading_segments(tagger.fit(sentences, tags, dev=held_out, on_pass=history.report)._model)
        tagger.set_params(**tagger._settings_in_model(), passes=len(tagger.history_))
        numbers = None if numbers is None else numbers[[example.text for example in examples]]
        calibration = calibrate(tagger, examples, sentences, tags, numbers)
        self._reading, self.report_ = Reading(ChunkFinder(model), types, least, calibration), changes
        return self._finish_fit(model, history)

    @functools.cached_property
    def _reading(self) -> Reading:
        """Fitting or loading puts an attribute in this one's place."""
        raise NotFittedError("this SpanExtractor is not fitted: call fit, or load a saved model")

    @property
    def labels_(self) -> list[str]:
        return list(self._reading.types)

    def predict(self, texts: Iterable[str], n_jobs: int | None = 1) -> list[list[Span]]:
        """The spans of each text, in text order. `n_jobs` is a number of threads, or -1 for one on each core.

        A span's confidence is the probability that exactly this span, with this label, is right. Spans so
        unlikely that they would lower the F1 score are left out.
        """
        finder, types, least, calibration = self._reading
        texts = as_texts(texts)

        def work(block: tuple[list[int], list[Segment]]) -> Iterable[tuple[int, list[Span]]]:
            owners, segments = block
            found = finder.find(segments)
            sure = calibration.confidences(found.probabilities, found.stops - found.firsts)
            kept = sure >= calibration.least_confidence
            labels = [types[number] for number in found.types[kept].tolist()]
            rows = spans_of_segments(segments, found.firsts[kept], found.stops[kept], labels, sure[kept])
            return zip(owners, rows, strict=True)

        spans: list[list[Span]] = [[] for _ in texts]
        for index, some in chain.from_iterable(map_threads(work, list(_blocks(texts, least)), n_jobs)):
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
        texts = as_texts(texts)
        return exact_matches(gold_spans(texts, spans), self.predict(texts))

    def score(self, texts: Iterable[str], spans: Spans) -> float:
        """Exact-match F1 over all labels, from 0 to 1."""
        return sum_matches(self.matches(texts, spans).values()).f1

    def weights(self) -> dict[tuple[str, str], float]:
        """Every weight that is not 0, by (feature, label), with labels such as `B-PER`."""
        types, model = self._reading.types, self._model
        tagger = PerceptronTagger._holding(dataclasses.replace(model, emissions=model.emissions.linear))

        def named(label: str) -> str:
            return label[:2] + types[int(label[2:])] if label[2:].isdigit() else label

        return {
            (
                PREVIOUS + named(name.removeprefix(PREVIOUS)) if name.startswith(PREVIOUS) else name,
                named(label),
            ): weight
            for (name, label), weight in tagger.weights().items()
        }

    def _settings_in_model(self) -> Mapping[str, Any]:
        return lexicon_settings(self._model.emissions.linear.features.lexicons)

    def _to_archive(self) -> Archive:
        archive = super()._to_archive()
        archive.header |= {"types": self._reading.types, "least_break": self._reading.least_break}
        self._reading.calibration.store(archive)
        return archive

    def _restore(self, archive: Archive) -> None:
        super()._restore(archive)
        types, least = archive.strings("types"), Break(archive.header["least_break"])
        if list(self._model.labels) != labels_for(len(types)):
            raise ValueError("the tagger does not match the labels of the spans")
        self._reading = Reading(ChunkFinder(self._model), types, least, Calibration.restore(archive))
        self.predict_one("a")  # It raises unless the tagger reads runs.

    def _attributes_to_pickle(self) -> dict[str, Any]:
        attributes = super()._attributes_to_pickle()
        attributes.pop("_reading", None)
        if "report_" in attributes:
            attributes["report_"] = [(change, text, *span) for change, text, span in self.report_]
        return attributes

    def _unpickle(self, archive: Archive | None, attributes: dict[str, Any]) -> None:
        super()._unpickle(archive, attributes)
        if isinstance(rows := attributes.get("report_"), list):
            self.report_ = SpanReport(Adjustment(change, text, Span(*span)) for change, text, *span in rows)


def _blocks(texts: list[str], least: int) -> Iterator[tuple[list[int], list[Segment]]]:
    """The segments of all the texts in lists of a useful size, with the number of each segment's text."""
    owners, segments, size = [], [], 0
    for index, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"text {index} must be str, not {type(text).__name__}")
        for segment in Runs(text, skip_bom=True).segments(least):
            owners.append(index)
            segments.append(segment)
            size += segment[2] - segment[1]
            if size >= BLOCK_TOKENS:
                yield owners, segments
                owners, segments, size = [], [], 0
    if segments:
        yield owners, segments
