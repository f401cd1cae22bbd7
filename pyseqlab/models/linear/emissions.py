"""What a linear model knows about tokens: a weight for each feature and each label or part of one."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, final

import numpy as np
from numpy.typing import NDArray

from pyseqlab import limits
from pyseqlab.features.hand_made import HandMadeFeatures
from pyseqlab.features.knowledge import lexicon_settings
from pyseqlab.features.sparse import PackedMatrix, SparseMatrix
from pyseqlab.features.words import WordFeatures
from pyseqlab.models._labeller import Scorer
from pyseqlab.models.fitted import Scores, Tokens
from pyseqlab.models.labels import Labels
from pyseqlab.models.linear._feature_scorer import FeatureScorer
from pyseqlab.models.linear._word_scorer import WordScorer
from pyseqlab.models.linear.label_parts import FEWEST_LABELS, LabelParts
from pyseqlab.storage.model_file import Archive
from pyseqlab.text._strings import Strings

Features = WordFeatures | HandMadeFeatures


@final
@dataclass(frozen=True, eq=False)
class LinearEmissions:
    features: Features
    groups: list[str]
    """These feature groups were chosen."""
    parts: LabelParts
    packed: PackedMatrix
    """The weights have a row for each feature and a column for each of `parts.columns`."""

    name: ClassVar[str] = "linear"

    @property
    def token_kind(self) -> str:
        return self.features.kind

    @property
    def n_weights(self) -> int:
        return len(self.packed.values)

    @functools.cached_property
    def weights(self) -> SparseMatrix:
        """The unpacked weights, for looking at the model or building on it. Tagging does without them."""
        return self.packed.unpacked()

    def scorer(self) -> Scorer:
        return self._scorer

    @functools.cached_property
    def _scorer(self) -> Scorer:
        if isinstance(self.features, WordFeatures):
            return WordScorer(self.packed, self.parts.compile(self._used_columns()), self.features)
        return FeatureScorer(self.packed.unpacked(), self.parts.compile(), self.features.reader)

    def _used_columns(self) -> NDArray[np.intp] | None:
        """The columns that have a weight, if a third have none. Leaving those out copies each sum."""
        if len(self.parts.labels) < FEWEST_LABELS:
            return None
        used = np.flatnonzero(np.bincount(self.packed.columns))
        return used if 0 < 3 * len(used) < 2 * len(self.parts.columns) else None

    @property
    def words(self) -> Strings:
        return self._word_features().vocabulary

    def knowledge(self) -> Mapping[str, Any]:
        """The model's clusters, word lists and vectors, as the settings that would give them."""
        return lexicon_settings(self.features.lexicons) if isinstance(self.features, WordFeatures) else {}

    def known(self, tokens: Tokens) -> list[bool]:
        return list((self._word_features().reader().read([tokens]).words >= 0).tolist())

    def _word_features(self) -> WordFeatures:
        if isinstance(self.features, HandMadeFeatures):
            raise ValueError("this model reads hand-made features, so it knows no words")
        return self.features

    def feature_scores(self, tokens: Tokens, position: int) -> dict[str, Scores]:
        ends, ids, values = self.features.encode([tokens]).to_arrays()
        position = range(len(ends) - 1)[position]
        token = slice(ends[position], ends[position + 1])
        table = self.weights.take(ids[token]).to_dense(len(self.parts.columns)) * values[token, None]
        scores: dict[str, Scores] = {}
        for name, row in zip(self.features.names(ids[token]), self.parts.spread(table), strict=True):
            scores[name] = scores.get(name, 0) + row
        return scores

    def store(self, archive: Archive) -> None:
        archive.header |= {"tokens": self.token_kind, "groups": self.groups}
        self.features.store(archive)
        self.parts.store(archive)
        self.packed.store(archive)

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "LinearEmissions":
        kind = HandMadeFeatures if archive.header["tokens"] == HandMadeFeatures.kind else WordFeatures
        features, parts = kind.restore(archive), LabelParts.restore(archive, labels)
        weights = PackedMatrix.restore(archive, sum(features.sizes()), len(parts.columns))
        if (
            kind is HandMadeFeatures
            and np.abs(weights.unpacked().values).max(initial=0) > limits.MAX_MAGNITUDE**2
        ):
            raise ValueError("a weight is far too large")
        return cls(features, archive.strings("groups"), parts, weights)


def fine_unit(unit: float, weights: SparseMatrix, *, fewest_units: int) -> float:
    """Halve `unit` until the largest weight has `fewest_units` of it, as is needed after a short training.

    The trainers round the weights of words to multiples of such a unit. Then a weight takes a byte or two in
    a model file, and the word scorer adds them as 16-bit integers.
    """
    largest = np.abs(weights.values).max(initial=0)
    while 1e-30 < largest < fewest_units * unit:
        unit /= 2
    return unit
