"""Labelled spans of raw text, such as named entities."""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np

from pyseqlab.errors import warn
from pyseqlab.features._batch import as_list
from pyseqlab.features.templates import PREVIOUS
from pyseqlab.metrics import Matches, exact_matches, sum_matches
from pyseqlab.models.checks import as_texts, check_integer, check_number, check_seed, check_text
from pyseqlab.models.estimator import Estimator, OnPass
from pyseqlab.models.fitted import FittedModel, Scores
from pyseqlab.models.folds import Groups, number_groups
from pyseqlab.models.linear.perceptron import PerceptronTagger
from pyseqlab.models.linear.problem import Clusters, Recipe, VectorSource, WordLists
from pyseqlab.models.raw_text._runs import Runs, Segment, add_spans
from pyseqlab.models.raw_text.annotations import (
    Adjustment,
    SpanReport,
    Spans,
    SpanWarning,
    annotate,
    gold_spans,
)
from pyseqlab.models.raw_text.confidence import evidence_of
from pyseqlab.models.raw_text.emissions import SpanEmissions, SpanModel
from pyseqlab.models.raw_text.training import SETTINGS, Trainer
from pyseqlab.spans import Span
from pyseqlab.storage.model_file import Archive
from pyseqlab.threads import thread_count

BLOCK_RUNS, RUNS_PER_SEGMENT = 20_000, 20
"""Each thread gets about this many runs at a time. A segment takes the memory of so many more."""


@dataclass(kw_only=True, eq=False, repr=False)
class SpanExtractor(Estimator):
    """Finds labelled spans, such as named entities, in raw text of any length and script.

    A text is split into runs of letters, runs of digits and single other characters, which a structured
    perceptron tags. Offsets count Python characters of the text exactly as it was given.

    Parameters
    ----------
    features, clusters, word_lists, vectors
        As for `PerceptronTagger`. Features of the spacing around each token are always added.
    passes : int, optional
        By default training makes 20, and more until the data is fitted, unless held-out data suffers by them.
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

    _emission_kinds = (SpanEmissions,)
    _model: SpanModel = field(init=False)
    report_: SpanReport = field(init=False)

    features: str | Iterable[str] = "default"
    clusters: Clusters | None = None
    word_lists: WordLists | None = None
    vectors: VectorSource | None = None
    passes: int | None = None
    seed: int = 0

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

        A span is trimmed of white space. One that cuts a word is widened, unless several leave out the same
        prefix or suffix. Of spans that overlap, the longest is learned, or of equal ones the earliest. A
        `SpanWarning` counts those widened or left out.

        Parameters
        ----------
        texts : iterable of str
            A text without spans is a negative example.
        spans : for each text, an iterable of (start, end, label), or of mappings with those keys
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
        passes = None if self.passes is None else check_integer("passes", self.passes, at_least=1)
        settings = SETTINGS._replace(passes=passes, seed=check_seed(self.seed))
        recipe = Recipe(self.features, None, "bioes", self.clusters, self.word_lists, self.vectors)
        annotated, changes, reader = annotate(texts, spans)
        numbers = number_groups(groups, len(annotated))
        if not any(found for _, found in annotated):
            raise ValueError("there is nothing to train on: no text has a span")
        if message := SpanReport(each for each in changes if each.change != "trimmed").message():
            warn(f"in training, {message}", SpanWarning)
        reader = reader.fitted_to(annotated)
        held_out = None if dev is None else annotate(*dev, reader)[0]
        model = Trainer(annotated, reader, recipe).train(
            settings, dev=held_out, groups=numbers, report=history.report
        )
        self.report_ = changes
        return self._finish_fit(model, history)

    @property
    def labels_(self) -> list[str]:
        return list(self._model.emissions.types)

    def predict(
        self,
        texts: Iterable[str],
        n_jobs: int | None = 1,
        *,
        min_confidence: float | None = None,
        labels: Iterable[str] | None = None,
    ) -> list[list[Span]]:
        """The spans of each text, in text order.

        A span's confidence is the probability that exactly this span, with this label, is right.

        Parameters
        ----------
        texts : iterable of str
        n_jobs : int, default 1
            The number of threads, or -1 for one on each core.
        min_confidence : float, optional
            Spans with less are left out, so 0 keeps all. By default only those go that would lower the F1.
        labels : iterable of str, optional
            The only labels that these texts can have. Decoding and the confidences take that as known, so to
            leave out the spans of other labels, filter the answer instead.
        """
        texts = as_texts(texts)
        return self._find(self._read(texts), len(texts), n_jobs, min_confidence=min_confidence, labels=labels)

    def predict_one(
        self, text: str, *, min_confidence: float | None = None, labels: Iterable[str] | None = None
    ) -> list[Span]:
        """The spans of one text, in text order. The options are those of `predict`."""
        return self.predict([text], min_confidence=min_confidence, labels=labels)[0]

    def doubt(self, texts: Iterable[str], *, n_jobs: int | None = 1) -> Scores:
        """For each text, a number from 0 to 1 that is the higher, the likelier its answer has a mistake.

        It is the model's own chance that its least sure decision is wrong: to find a span, or to leave a word
        out of every span. So it also ranks the texts in which nothing was found.
        """
        texts = as_texts(texts)
        least = np.ones(len(texts))
        for owners, segments in self._blocks(self._read(texts), n_jobs):
            found = self._model.find_chunks(segments, n_jobs=n_jobs, outside=True)
            np.minimum.at(least, np.array(owners, np.intp)[found.sentences], found.probabilities)
        return 1 - least

    def _read(self, texts: list[str]) -> Iterator[Runs]:
        read = self._model.emissions.reader.read
        return (read(check_text(text, index)) for index, text in enumerate(texts))

    def _blocks(self, texts: Iterable[Runs], n_jobs: int | None) -> Iterator[tuple[list[int], list[Segment]]]:
        """The texts' segments in lists of a useful size, with the number of each segment's text."""
        least, most = self._model.emissions.reader.least_break, BLOCK_RUNS * thread_count(n_jobs)
        owners, segments, size = [], [], 0
        for index, runs in enumerate(texts):
            for segment in runs.segments(least):
                owners.append(index)
                segments.append(segment)
                if (size := size + len(segment) + RUNS_PER_SEGMENT) >= most:
                    yield owners, segments
                    owners, segments, size = [], [], 0
        yield owners, segments

    def _find(
        self,
        texts: Iterable[Runs],
        n_texts: int,
        n_jobs: int | None,
        *,
        min_confidence: float | None,
        labels: Iterable[str] | None,
    ) -> list[list[Span]]:
        """The spans of texts that have been read."""
        emissions, allowed = self._model.emissions, self._label_ids(labels)
        cut_offs, names = emissions.calibration.cut_offs, emissions.types
        if min_confidence is not None:
            if not 0 <= check_number("min_confidence", min_confidence, at_least=-np.inf) <= 1:
                raise ValueError(f"min_confidence must be from 0 to 1, not {min_confidence}")
            cut_offs = np.full_like(cut_offs, min_confidence)
        spans: list[list[Span]] = [[] for _ in range(n_texts)]
        for owners, segments in self._blocks(texts, n_jobs):
            found = self._model.find_chunks(segments, labels=allowed, n_jobs=n_jobs)
            types = emissions.label_types[found.labels]
            sure = emissions.calibration.confidences(evidence_of(found), types)
            add_spans(
                spans,
                owners,
                segments,
                found._replace(labels=types),
                names,
                np.where(sure >= cut_offs[types], sure, np.nan),
            )
        return spans

    def _label_ids(self, labels: Iterable[str] | None) -> list[int] | None:
        """The ids of O and of the tagger's labels for these types."""
        if labels is None:
            return None
        types = self._model.emissions.types
        listed = labels if isinstance(labels, Set) else as_list(labels, "labels")
        wanted = [normalize("NFC", label) if isinstance(label, str) else label for label in listed]
        if unknown := [label for label in wanted if label not in types]:
            raise ValueError(f"the model has no label {unknown[0]!r}; it has {', '.join(types[:50])}")
        if not wanted and not self._model.emissions.has_outside:
            raise ValueError("this model gives every word a label, so labels must name at least one")
        numbers = [-1, *map(types.index, wanted)]
        return list(np.flatnonzero(np.isin(self._model.emissions.label_types, numbers)).tolist())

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
        types, model = self._model.emissions.types, self._model
        linear = FittedModel(model.labels, model.emissions.linear, model.transitions)

        def named(label: str) -> str:
            return label[:2] + types[int(label[2:])] if label[2:].isdigit() else label

        return {
            (
                PREVIOUS + named(name.removeprefix(PREVIOUS)) if name.startswith(PREVIOUS) else name,
                named(label),
            ): weight
            for (name, label), weight in PerceptronTagger._holding(linear).weights().items()
        }

    def _settings_in_model(self) -> Mapping[str, Any]:
        return self._model.emissions.linear.knowledge()

    def _attributes_to_pickle(self) -> dict[str, Any]:
        attributes = super()._attributes_to_pickle()
        if "report_" in attributes:
            attributes["report_"] = [(change, text, *span) for change, text, span in self.report_]
        return attributes

    def _unpickle(self, archive: Archive | None, attributes: dict[str, Any]) -> None:
        super()._unpickle(archive, attributes)
        if isinstance(rows := attributes.get("report_"), list):
            self.report_ = SpanReport(Adjustment(change, text, Span(*span)) for change, text, *span in rows)
