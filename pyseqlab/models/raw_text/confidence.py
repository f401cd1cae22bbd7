"""The probability that a predicted span is right.

The probabilities that follow from a perceptron's scores rank spans well, but are not calibrated. A logistic
regression on held-out spans corrects them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.calibration import fit_weights
from pyseqlab.models.examples import Indices
from pyseqlab.models.fitted import Scores
from pyseqlab.models.folds import Folds
from pyseqlab.models.linear.perceptron import PerceptronTagger
from pyseqlab.models.raw_text.chunks import ChunkFinder, Example, chunks_end_to_end
from pyseqlab.models.raw_text.emissions import reading_segments
from pyseqlab.storage.model_file import Archive

PRIOR = 0, 1, 0, 0
"""The weights that leave a probability as it is. With few held-out spans, the fitted ones stay near these."""

ENOUGH_HELD_OUT = 1500
"""One fold after another is held out, until they have had this many spans."""


class Calibration(NamedTuple):
    weights: Scores
    least_confidence: float
    """Half the held-out F1 score. A span that is less likely lowers the expected F1 (Lipton et al., 2014)."""

    def confidences(self, probabilities: Scores, lengths: NDArray[np.intp]) -> Scores:
        log_odds = (evidence_of(probabilities, lengths) * self.weights).sum(axis=1)
        sure: Scores = np.exp(-np.logaddexp(0, -log_odds))
        return sure

    def store(self, archive: Archive) -> None:
        archive.put("confidence_weights", self.weights)
        archive.header["least_confidence"] = self.least_confidence

    @classmethod
    def restore(cls, archive: Archive) -> "Calibration":
        weights = archive.get("confidence_weights", np.float64, len(PRIOR))
        least = float(archive.header["least_confidence"])
        if not np.isfinite(weights).all() or not 0 <= least <= 0.5:
            raise ValueError("a number of the confidence is out of range")
        return cls(weights, least)


def evidence_of(probabilities: Scores, lengths: NDArray[np.intp]) -> Scores:
    """The regression's inputs for each span: 1, its log odds, whether it is one token, and its log length."""
    p = probabilities.clip(1e-6, 1 - 1e-4)
    return np.array([np.ones(len(p)), np.log(p / (1 - p)), lengths == 1, np.log(lengths)]).T


def calibrate(
    tagger: PerceptronTagger,
    examples: list[Example],
    sentences: list[list[Any]],
    tags: list[list[str]],
    groups: Indices | None,
) -> Calibration:
    """Fit the tagger anew on parts of the examples, and see how it does on the rest."""
    texts = [" ".join([token[0] for token in tokens]) for tokens in sentences]
    owners = np.arange(len(examples)).repeat([len(example.chunks) for example in examples])
    types = np.array([number for example in examples for *_, number in example.chunks])
    evidence, right, n_gold = [np.empty((0, len(PRIOR)))], [], 0
    for rest, held in Folds.deal(texts, owners, types, groups=groups).splits():
        held_out = [examples[i] for i in held]
        tagger.fit([sentences[i] for i in rest], [tags[i] for i in rest])
        found = ChunkFinder(reading_segments(tagger._model)).find([example.segment for example in held_out])
        gold = set(chunks_end_to_end(held_out))
        evidence.append(evidence_of(found.probabilities, found.stops - found.firsts))
        right += [chunk in gold for chunk in zip(*(column.tolist() for column in found[:3]), strict=True)]
        n_gold += len(gold)
        if n_gold >= ENOUGH_HELD_OUT:
            break
    for_being_right = np.concatenate(evidence)
    choices = np.stack([np.zeros_like(for_being_right), for_being_right], axis=1)
    weights = fit_weights(choices, np.array(right, np.int64), PRIOR, strength=1)
    return Calibration(weights, sum(right) / max(n_gold + len(right), 1))
