"""The probability that a predicted span is right.

The probabilities that follow from a perceptron's scores rank spans well, but are not calibrated. A logistic
regression on held-out spans corrects them (Platt, 1999).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.fitted import Scores
from pyseqlab.models.linear.perceptron import PerceptronTagger
from pyseqlab.models.raw_text.chunks import ChunkFinder, Example, chunks_end_to_end
from pyseqlab.models.raw_text.emissions import reading_segments
from pyseqlab.storage.model_file import Archive

PRIOR = np.array([0.0, 1.0, 0.0, 0.0])
"""The weights that leave a probability as it is. With few held-out spans, the fitted ones stay near these."""

FOLDS = 5
STRETCHES = 3
"""Of the corpus, in each fold. They are long, so that a fold is as new to the others as a new document is."""

ENOUGH_HELD_OUT = 1500
"""Spans. One fold after another is held out, until those had this many."""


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


def fit_weights(evidence: Scores, right: NDArray[np.bool_]) -> Scores:
    """The likeliest weights, under a standard normal prior around PRIOR.

    Each step maximises a quadratic lower bound (Jaakkola and Jordan, 2000), so none can overshoot.
    """
    weights, pull = PRIOR, evidence.T @ (right - 0.5) + PRIOR
    for _ in range(100):
        size = np.abs(evidence @ weights) + 1e-9
        curvature = (evidence.T * np.tanh(size / 2) / (2 * size)) @ evidence
        weights = np.linalg.solve(curvature + np.eye(len(PRIOR)), pull)
    return weights


def calibrate(
    tagger: PerceptronTagger, examples: list[Example], sentences: list[list[Any]], tags: list[list[str]]
) -> Calibration:
    """Fit the tagger anew on parts of the examples, and see how it does on the rest. Repeats count once."""
    distinct = {(*tokens, *row): i for i, (tokens, row) in enumerate(zip(sentences, tags, strict=True))}
    numbers = np.array(list(distinct.values()))
    folds = np.arange(len(numbers)) * FOLDS * STRETCHES // len(numbers) % FOLDS
    evidence, right, n_gold = [np.empty((0, len(PRIOR)))], [], 0
    for fold in range(FOLDS):
        held_out, rest = [examples[i] for i in numbers[folds == fold]], numbers[folds != fold]
        if held_out and len(rest) and n_gold < ENOUGH_HELD_OUT:
            tagger.fit([sentences[i] for i in rest], [tags[i] for i in rest])
            found = ChunkFinder(reading_segments(tagger._model)).find(
                [example.segment for example in held_out]
            )
            gold = set(chunks_end_to_end(held_out))
            evidence.append(evidence_of(found.probabilities, found.stops - found.firsts))
            right += [chunk in gold for chunk in zip(*(column.tolist() for column in found[:3]), strict=True)]
            n_gold += len(gold)
    weights = fit_weights(np.concatenate(evidence), np.array(right, bool))
    return Calibration(weights, sum(right) / max(n_gold + len(right), 1))
