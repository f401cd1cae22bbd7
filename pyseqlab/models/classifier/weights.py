"""What a classifier knows about texts: a weight for each feature and label."""

import functools
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar, final

import numpy as np

from pyseqlab import limits
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labeller import Labeller, Scorer
from pyseqlab.models.checks import check_number
from pyseqlab.models.classifier._documents import DocumentBatch, DocumentScorer
from pyseqlab.models.classifier.ngrams import NgramFeatures
from pyseqlab.models.fitted import Scores
from pyseqlab.models.labels import Labels
from pyseqlab.models.linear._feature_scorer import Parts
from pyseqlab.storage.model_file import Archive
from pyseqlab.threads import map_slices


@final
@dataclass(frozen=True, eq=False)
class DocumentEmissions:
    """A classifier's features and weights, and what turns their sums into probabilities."""

    features: NgramFeatures
    n_labels: int
    weights: SparseMatrix
    floor: Scores | None = None
    """What every feature but the bias adds to each label, on top of its weights."""
    temperature: float | None = None
    """What divides the scores, as in calibration.py. It is None if they are logs of probabilities already."""
    is_calibrated: bool = False
    """Whether the temperature was fitted on held-out texts, and is not merely a usual one."""

    name: ClassVar[str] = "texts"
    token_kind = "texts"

    @property
    def n_weights(self) -> int:
        return len(self.weights.values)

    def scorer(self) -> Scorer:
        return self._scorer

    @functools.cached_property
    def _scorer(self) -> Scorer:
        return DocumentScorer(self.features, self.weights, no_parts(self.n_labels), self.floor)

    @functools.cached_property
    def _with_lengths(self) -> Labeller:
        """A labeller that reads one more column than there are labels, which has the text's length."""
        return Labeller(self._scorer, None, range(self.n_labels + 1))

    def scores_per_root_length(self, texts: list[str], n_jobs: int | None = 1) -> Scores:
        """Each text's class scores, divided by the square root of its length in words."""

        def work(part: slice) -> list[Scores]:
            blocks = self._with_lengths.emissions(texts[part], None, part.start)
            return [B[:, :-1] / np.sqrt(B[:, -1:]) for _, B, _ in blocks]

        return np.concatenate([np.empty((0, self.n_labels)), *map_slices(work, len(texts), n_jobs)])

    def feature_scores(self, text: str) -> dict[str, Scores]:
        counts = Counter(self.features.encode(DocumentBatch().read([text])).to_arrays()[1].tolist())
        table = self.weights.take(np.array(list(counts))).to_dense(self.n_labels)
        if self.floor is not None:
            table[1:] += self.floor
        table *= np.array(list(counts.values()))[:, None]
        return dict(zip(self.features.names(counts), table, strict=True))

    def store(self, archive: Archive) -> None:
        self.features.store(archive)
        self.weights.store(archive)
        archive.header |= {"temperature": self.temperature, "calibrated": self.is_calibrated}
        if self.floor is not None:
            archive.put("floor", self.floor)

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "DocumentEmissions":
        features = NgramFeatures.restore(archive)
        weights = SparseMatrix.restore(archive, features.size, len(labels))
        floor = archive.get("floor", np.float64, len(labels)) if "floor" in archive.arrays else None
        for values in weights.values, () if floor is None else floor:
            if np.abs(values).max(initial=0) > limits.MAX_MAGNITUDE:
                raise ValueError("a weight is far too large")
        if (temperature := archive.header["temperature"]) is not None:
            check_number("the temperature", temperature, at_least=1e-100)
        return cls(features, len(labels), weights, floor, temperature, bool(archive.header["calibrated"]))


def no_parts(n_labels: int) -> Parts:
    return Parts([[]] * n_labels, 0)
