"""The recall cost, which the perceptron adds to the score of O inside a span, and the CRF at its start.

Where spans are rare, a learner that weighs all mistakes alike gets its training spans right by their words,
and misses most of those that it has not seen. Making O lose by more there forces it to use the context too.
"""

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.gold import Gold
from pyseqlab.spans import roles_and_types

LARGEST = 5


def recall_cost_for(gold: Gold, visits: NDArray[np.int64]) -> tuple[int | None, float]:
    """The id of the label O, if there is one, and the log2 of its odds, from 0 to 5.

    Token t counts `visits[t]` times.
    """
    roles = roles_and_types(gold.labels.names) if gold.scheme else []
    if ("O", "") not in roles:
        return None, 0
    outside, counts = roles.index(("O", "")), np.bincount(gold.sets.ids + 1, visits, len(roles) + 1)[1:]
    odds = (counts[outside] + 1) / (counts.sum() - counts[outside] + 1)
    return outside, float(np.clip(np.log2(odds), 0, LARGEST))
