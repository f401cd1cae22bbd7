"""What redaction covers and hides on held-out data, and so the threshold that reaches a recall."""

import math
from typing import NamedTuple

import numpy as np

from pyseqlab.models.fitted import Scores
from pyseqlab.storage.model_file import Archive

RECALL = 0.98

THRESHOLDS = 1 / (1 + 2 ** (np.arange(240, -41, -1) / 4))
"""Held-out data is scored at each of these chances of being inside a span, which ascend from 1e-18."""

MARGIN = 1.5
"""A threshold must reach the recall on held-out data by this many standard errors."""

MOST_PER_MISS = 5
"""New text may be harder than held-out text, so a threshold falls to this many times `1 - recall`."""

SMALL_PRICE = 0.01
"""It stops falling where it would hide more than this share of the other text."""

MOST_WITHOUT_PROMISE = 0.1
"""If too few spans were held out to promise the recall, at most this share of the other text is hidden."""

WITHOUT_DATA = 0.25
"""If no span was held out, this is the threshold."""


class Coverage(NamedTuple):
    """This holds, for each of the `THRESHOLDS`, the shares of held-out spans and other text that it hides."""

    covered: Scores = np.zeros(len(THRESHOLDS))
    hidden: Scores = np.zeros(len(THRESHOLDS))
    n_names: int = 0
    """The held-out spans had this many different texts. Mentions of one name are mostly missed together."""

    @classmethod
    def of(cls, least_inside: Scores, n_names: int, others: Scores, sizes: Scores) -> "Coverage":
        """Count by each span's least chance of being inside, and by the chance and size of each other run."""

        def shares(chances: Scores, weights: Scores) -> Scores:
            counts = np.bincount(THRESHOLDS.searchsorted(chances, "right"), weights, len(THRESHOLDS) + 1)
            return np.asarray(counts[:0:-1].cumsum()[::-1] / max(counts.sum(), 1))

        return cls(shares(least_inside, np.ones(len(least_inside))), shares(others, sizes), n_names)

    def choose(self, recall: float) -> tuple[int, bool]:
        """Give the number of the threshold for a recall, and say whether held-out data bears it out."""
        if not 0 < recall < 1:
            raise ValueError(f"recall must be over 0 and under 1, as no model finds everything; not {recall}")
        needed = recall + MARGIN * math.sqrt(recall * (1 - recall) / max(self.n_names, 1))
        is_shown = bool(self.covered[0] >= needed)
        if not self.n_names:
            return int(THRESHOLDS.searchsorted(WITHOUT_DATA)), False
        number = np.count_nonzero(self.covered >= min(needed, self.covered[0])) - 1
        wary = THRESHOLDS.searchsorted(MOST_PER_MISS * (1 - recall))
        number = min(number, max(wary, np.count_nonzero(self.hidden > SMALL_PRICE)))
        if not is_shown:
            number = max(number, np.count_nonzero(self.hidden > MOST_WITHOUT_PROMISE))
        return min(int(number), len(THRESHOLDS) - 1), is_shown

    def describe(self, recall: float = RECALL) -> str:
        number, is_shown = self.choose(recall)
        if not is_shown:
            held = f"{self.n_names:,} different spans were held out"
            return f"there is too little data to promise that redaction has a recall of {recall:g}: {held}"
        return (
            f"at recall {recall:g}, redaction covers {self.covered[number]:.1%} of the held-out spans "
            f"wholly, and hides {self.hidden[number]:.1%} of the other text"
        )

    def store(self, archive: Archive) -> None:
        archive.put("coverage", np.array(self[:2]))
        archive.header["n_names"] = self.n_names

    @classmethod
    def restore(cls, archive: Archive) -> "Coverage":
        if "coverage" not in archive.arrays:
            return cls()
        covered, hidden = archive.get("coverage", np.float64, 2, len(THRESHOLDS))
        return cls(covered, hidden, int(archive.header["n_names"]))
