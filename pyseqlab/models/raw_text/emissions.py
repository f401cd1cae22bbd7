"""Linear models that read segments of raw text in place of lists of tokens."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models._labeller import Scorer
from pyseqlab.models.checks import check_number
from pyseqlab.models.fitted import FittedModel, Scores
from pyseqlab.models.labels import Labels
from pyseqlab.models.linear.emissions import LinearEmissions
from pyseqlab.models.raw_text._columns import SegmentScorer, tokens_of
from pyseqlab.models.raw_text.confidence import Calibration
from pyseqlab.models.raw_text.reader import TextReader
from pyseqlab.storage.model_file import Archive


@dataclass(frozen=True, eq=False)
class RunEmissions:
    """Scores a segment as `linear` scores `tokens_of(segment, notes)`, without making those tokens."""

    linear: LinearEmissions

    token_kind = "runs"

    @property
    def notes(self) -> Sequence[str]:
        """What each note of a run stands for."""
        raise NotImplementedError

    @property
    def n_weights(self) -> int:
        return self.linear.n_weights

    def scorer(self) -> Scorer:
        return SegmentScorer(self.linear.scorer(), self.notes)


@dataclass(frozen=True, eq=False)
class SpanEmissions(RunEmissions):
    """All that an extractor has learned, but for its transitions."""

    reader: TextReader
    types: list[str]
    has_outside: bool
    """Whether a run may lie outside every span, and so have the label O."""
    calibration: Calibration
    posterior_temperature: float = 100
    """The scores are divided by this to give probabilities. It is near the margin, which sets their scale."""

    name: ClassVar[str] = "runs"

    @property
    def notes(self) -> Sequence[str]:
        return self.reader.notes

    @functools.cached_property
    def label_types(self) -> NDArray[np.intp]:
        """The number of each label's type, or -1 for O."""
        return np.array([int(label[2:] or -1) for label in labels_for(len(self.types), self.has_outside)])

    def store(self, archive: Archive) -> None:
        for part in self.linear, self.reader, self.calibration:
            part.store(archive)
        archive.header |= {"types": self.types, "temperature": self.posterior_temperature}

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "SpanEmissions":
        types, linear = archive.strings("types"), LinearEmissions.restore(archive, labels)
        if list(labels) != labels_for(len(types), "O" in labels):
            raise ValueError("the tagger does not match the labels of the spans")
        calibration = Calibration.restore(archive, len(types))
        temperature = check_number("temperature", archive.header["temperature"], at_least=1)
        return cls(linear, TextReader.restore(archive), types, "O" in labels, calibration, temperature)


SpanModel = FittedModel[SpanEmissions]


def span_evidence(model: SpanModel, text: str) -> Iterator[dict[str, Scores]]:
    """For each span of the best path, what each feature adds to each type for those runs, and to O."""
    emissions, A = model.emissions, np.asarray(model.transitions)
    for segment in emissions.reader.read(text).segments(emissions.reader.least_break):
        tokens, found = tokens_of(segment, emissions.notes), model.find_chunks([segment])
        [tags] = model.predict([segment])
        path = list(map(model.labels.index, tags))
        for first, stop in zip(found.firsts.tolist(), found.stops.tolist(), strict=True):
            choices = np.tile(path, (len(emissions.types) + emissions.has_outside, 1))
            for k, row in enumerate(choices):
                names = [f"{tag[0]}-{k}" if k < len(emissions.types) else "O" for tag in tags[first:stop]]
                row[first:stop] = list(map(model.labels.index, names))
            evidence = {"(transitions)": A[choices[:, :-1], choices[:, 1:]].sum(axis=1)}
            for t in range(first, stop):
                for name, scores in emissions.linear.feature_scores(tokens, t).items():
                    evidence[name] = evidence.get(name, 0) + scores[choices[:, t]]
            yield evidence


def labels_for(n_types: int, has_outside: bool) -> list[str]:
    """An extractor's BIOES labels. Types go by number, so that a user's may be any string.

    In this order the steps between spans form one rectangle of A, which forward-backward takes quickly.
    """
    B, S, E, I = ([f"{role}-{number}" for number in range(n_types)] for role in "BSEI")  # noqa: E741
    return [*B, *["O"] * has_outside, *S, *E, *I]
