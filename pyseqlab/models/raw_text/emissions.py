"""A linear model that reads segments of raw text in place of lists of tokens."""

import dataclasses
from typing import ClassVar

from pyseqlab.models._labeller import Scorer
from pyseqlab.models.fitted import FittedModel
from pyseqlab.models.labels import Labels
from pyseqlab.models.linear.emissions import LinearEmissions
from pyseqlab.models.raw_text._columns import SegmentScorer
from pyseqlab.models.raw_text._runs import Runs
from pyseqlab.storage.model_file import Archive

Segment = tuple[Runs, int, int]
"""The runs of a text, and the first and the stop of those that are tagged as one sequence."""


@dataclasses.dataclass(frozen=True, eq=False)
class RunEmissions:
    """Scores a segment as `linear` scores `tokens_of(segment)`, without making those tokens."""

    linear: LinearEmissions

    name: ClassVar[str] = "runs"

    @property
    def token_kind(self) -> str:
        return "runs"

    @property
    def n_weights(self) -> int:
        return self.linear.n_weights

    def scorer(self) -> Scorer:
        return SegmentScorer(self.linear.scorer())

    def store(self, archive: Archive) -> None:
        self.linear.store(archive)

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "RunEmissions":
        linear = LinearEmissions.restore(archive, labels)
        if linear.features.n_columns not in (4, 5):
            raise ValueError("the model does not read the columns of runs")
        return RunEmissions(linear)


def reading_segments(model: FittedModel[LinearEmissions]) -> FittedModel[RunEmissions]:
    """A model that was trained on the tokens of segments, made to read the segments themselves."""
    return dataclasses.replace(model, emissions=RunEmissions(model.emissions))  # type: ignore
