"""Linear models that read segments of raw text in place of lists of tokens."""

import functools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.metrics import value_key
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.checks import check_number
from pyseqlab.models.fitted import FittedModel, Scores
from pyseqlab.models.labels import Labels
from pyseqlab.models.linear.emissions import LinearEmissions
from pyseqlab.models.raw_text._columns import SegmentScorer, tokens_of
from pyseqlab.models.raw_text._runs import SpanMaker
from pyseqlab.models.raw_text.confidence import Calibration
from pyseqlab.models.raw_text.coverage import Coverage
from pyseqlab.models.raw_text.reader import TextReader
from pyseqlab.storage.model_file import Archive

NEARLY_ALL = 0.98
"""A label always has one value if it does so in this share of the texts. The rest are slips."""


class FieldKinds(NamedTuple):
    """What the training texts show of the number of values that each label has."""

    single: frozenset[str] = frozenset()
    """These labels have at most one value in a text."""
    required: frozenset[str] = frozenset()
    """These have exactly one."""
    has_lines: bool = False
    """This is true if most texts have several lines, so that a line alone is no record."""

    @classmethod
    def of(cls, texts: list[str], records: list[Mapping[str, list[str]]]) -> "FieldKinds":
        counts = [
            {label: len(set(map(value_key, x))) for label, x in record.items() if x} for record in records
        ]
        n_with = Counter(label for count in counts for label in count)
        n_one = Counter(label for count in counts for label in count if count[label] == 1)
        required = frozenset(label for label in n_with if n_one[label] >= NEARLY_ALL * len(records))
        single = required.union(label for label in n_with if n_one[label] == n_with[label])
        return cls(single, required, 2 * sum("\n" in text.strip() for text in texts) > len(texts))

    def store(self, archive: Archive) -> None:
        archive.header |= {
            "single": sorted(self.single),
            "required": sorted(self.required),
            "has_lines": self.has_lines,
        }

    @classmethod
    def restore(cls, archive: Archive) -> "FieldKinds":
        if "single" not in archive.header:
            return cls()
        single, required = (frozenset(archive.strings(name)) for name in ("single", "required"))
        return cls(single, required, bool(archive.header["has_lines"]))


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
    coverage: Coverage = field(default_factory=Coverage)
    fields: FieldKinds = field(default_factory=FieldKinds)
    inner: "SpanModel | None" = None
    """If spans nest, this model finds the outermost ones, and this other the innermost."""

    name: ClassVar[str] = "runs"

    @property
    def notes(self) -> Sequence[str]:
        return self.reader.notes

    @property
    def n_weights(self) -> int:
        return self.linear.n_weights + (self.inner.n_weights if self.inner else 0)

    @functools.cached_property
    def label_types(self) -> NDArray[np.intp]:
        """The number of each label's type, or -1 for O."""
        return np.array([int(label[2:] or -1) for label in labels_for(len(self.types), self.has_outside)])

    @functools.cached_property
    def label_begins(self) -> NDArray[np.bool_]:
        """Whether each label begins a span."""
        return np.array([label[0] in "BS" for label in labels_for(len(self.types), self.has_outside)])

    @functools.cached_property
    def span_maker(self) -> SpanMaker:
        return SpanMaker(self.types, self.label_types, *self.calibration)

    def store(self, archive: Archive) -> None:
        for member in self.linear, self.reader, self.calibration, self.coverage, self.fields:
            member.store(archive)
        if self.inner:
            archive.put_model("inner", self.inner.store)
        archive.header |= {"types": self.types, "temperature": self.posterior_temperature}

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "SpanEmissions":
        types, linear = archive.strings("types"), LinearEmissions.restore(archive, labels)
        if list(labels) != labels_for(len(types), "O" in labels):
            raise ValueError("the tagger does not match the labels of the spans")
        calibration = Calibration.restore(archive, len(types))
        temperature = check_number("temperature", archive.header["temperature"], at_least=1)
        reader, saved = TextReader.restore(archive), archive.get_model("inner")
        inner = FittedModel.from_archive(saved, [cls]) if saved else None
        if inner and (inner.emissions.notes != reader.notes or inner.emissions.inner):
            raise ValueError("the layers do not read a text in the same way")
        more = Coverage.restore(archive), FieldKinds.restore(archive), inner
        return cls(linear, reader, types, "O" in labels, calibration, temperature, *more)


SpanModel = FittedModel[SpanEmissions]


def span_evidence(model: SpanModel, text: str) -> Iterator[tuple[tuple[int, int, str], dict[str, Scores]]]:
    """Each span of the best path, with what each feature adds to each type for those runs, and to O."""
    emissions, A = model.emissions, np.asarray(model.transitions)
    starts, ends, _ = (runs := emissions.reader.read(text)).to_arrays()
    for segment in runs.segments(emissions.reader.least_break):
        tokens, found = tokens_of(segment, emissions.notes), model.find_chunks([segment])
        [tags] = model.predict([segment])
        path = list(map(model.labels.index, tags))
        for first, stop in found.rows[:, 1:3].tolist():
            choices = np.tile(path, (len(emissions.types) + emissions.has_outside, 1))
            for k, row in enumerate(choices):
                names = [f"{tag[0]}-{k}" if k < len(emissions.types) else "O" for tag in tags[first:stop]]
                row[first:stop] = list(map(model.labels.index, names))
            evidence = {"(transitions)": A[choices[:, :-1], choices[:, 1:]].sum(axis=1)}
            for t in range(first, stop):
                for name, scores in emissions.linear.feature_scores(tokens, t).items():
                    evidence[name] = evidence.get(name, 0) + scores[choices[:, t]]
            label = emissions.types[int(tags[first][2:])]
            yield (int(starts[segment.first + first]), int(ends[segment.first + stop - 1]), label), evidence


def labels_for(n_types: int, has_outside: bool) -> list[str]:
    """An extractor's BIOES labels. Types go by number, so that a user's may be any string.

    In this order the steps between spans form one rectangle of A, which forward-backward takes quickly.
    """
    B, S, E, I = ([f"{role}-{number}" for number in range(n_types)] for role in "BSEI")  # noqa: E741
    return [*B, *["O"] * has_outside, *S, *E, *I]
