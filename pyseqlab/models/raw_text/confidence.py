"""The probability that a predicted span is right, and the cut-off under which it is left out.

The probabilities that follow from a perceptron's scores rank spans well, but are not calibrated. A logistic
regression on held-out spans corrects them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.metrics import Matches, sum_matches
from pyseqlab.models.calibration import fit_weights, softmax
from pyseqlab.models.fitted import Scores
from pyseqlab.storage.model_file import Archive

USUAL_WEIGHTS = 0.5, 0, 0, -0.5
"""Most corpora give about these to a span's log odds, to 1, to its being one run, and to its log length."""

N_SHARED = len(USUAL_WEIGHTS)

SURE_GAIN = 1
"""Types that gain by a cut-off get one, if on all held-out spans it gains this many standard errors."""


class Trial(NamedTuple):
    """The spans that a model of `n_passes` found in held-out text, which has `n_gold` true ones."""

    evidence: Scores
    types: NDArray[np.intp]
    right: NDArray[np.bool_]
    n_gold: int
    n_passes: int


def held_out_f1(trials: list[Trial]) -> float:
    return sum_matches(Matches(x.n_gold, len(x.right), int(x.right.sum())) for x in trials).f1


class Calibration(NamedTuple):
    """The regression's weights, with a last one for each type, and each type's cut-off."""

    weights: Scores
    cut_offs: Scores

    @classmethod
    def fit(cls, trials: list[Trial], log_lengths: Scores) -> "Calibration":
        """Fit the spans of some trials. With few of them, the weights stay near the usual ones.

        A span's length counts against the mean of its type in `log_lengths`, so that a rare long type is
        not doubted for that. A confidence under half the F1 lowers the expected F1 (Lipton et al., 2014).
        """
        n_types = len(log_lengths)
        nothing = np.empty((0, N_SHARED)), np.empty(0, np.intp), np.empty(0, bool)
        shared, types, right = map(np.concatenate, zip(nothing, *(x[:3] for x in trials), strict=True))
        evidence = np.zeros((len(right), 2, N_SHARED + n_types))
        evidence[:, 1, :N_SHARED] = shared
        evidence[:, 1, N_SHARED - 1] -= log_lengths[types]
        evidence[np.arange(len(right)), 1, N_SHARED + types] = 1
        weights = fit_weights(evidence, right.astype(np.intp), [*USUAL_WEIGHTS, *[0] * n_types], strength=1)
        sure = softmax(evidence @ weights)[:, 1]
        weights[N_SHARED:] -= (weights[N_SHARED - 1] * log_lengths).astype(np.float32)
        half_f1 = held_out_f1(trials) / 2
        dropped = sure < half_f1
        gains = np.bincount(types[dropped], half_f1 - right[dropped], n_types)
        helps = gains.sum() > SURE_GAIN * np.sqrt(dropped.sum() * half_f1 * (1 - half_f1))
        return cls(weights, half_f1 * (helps & (gains > 0)))

    def store(self, archive: Archive) -> None:
        archive.put("confidence_weights", self.weights)
        archive.put("cut_offs", self.cut_offs)

    @classmethod
    def restore(cls, archive: Archive, n_types: int) -> "Calibration":
        weights = archive.get("confidence_weights", np.float64, N_SHARED + n_types)
        cut_offs = archive.get("cut_offs", np.float64, n_types)
        if not np.isfinite(weights).all() or not np.all((cut_offs >= 0) & (cut_offs <= 0.5)):
            raise ValueError("a number of the confidence is out of range")
        return cls(weights, cut_offs)
