"""Temperature scaling (Guo et al., 2017): one number that turns a classifier's scores into probabilities.

    P(label | text) = softmax(scores / (temperature * sqrt(the text's length)))

A score is a sum over words, so its spread grows as the root of their number. The temperature must be fitted
on texts that the weights never saw. So a second model is trained without some texts, and then thrown away.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.classifier.emissions import TextEmissions
from pyseqlab.models.classifier.problem import Examples, TextProblem
from pyseqlab.models.fitted import Scores

N_FOLDS = 5
ENOUGH_HELD_OUT = 200
"""Texts. A small training set gives up one fold after another until there are this many."""
MOST_HELD_OUT = 3000
MOST_SCORES = 1_000_000


def find_temperature(problem: TextProblem, train: Callable[[Examples], TextEmissions]) -> float | None:
    """The temperature for the model that `train` makes of all the examples. None if none can be held out."""
    scores, held_out = [], []
    for rest, held in _splits(problem):
        scores.append(train(rest).scores_per_root_length([problem.texts[i] for i in held.texts.tolist()]))
        held_out.append(held)
        if sum(map(len, scores)) >= ENOUGH_HELD_OUT:
            break
    if not scores:
        return None
    _, gold, weights = map(np.concatenate, zip(*held_out, strict=True))
    return best_temperature(np.concatenate(scores), gold, weights)


def _splits(problem: TextProblem) -> Iterator[tuple[Examples, Examples]]:
    """Examples to train on, and examples to hold out. Each class is spread evenly over the folds.

    The copies of a text share a fold. A class is never held out whole.
    """
    examples, n_labels = problem.examples, len(problem.labels)
    _, firsts, inverse = np.unique(problem.originals[examples.texts], return_index=True, return_inverse=True)
    ranks = np.random.RandomState(0).permutation(len(firsts))
    folds = np.empty(len(firsts), np.int64)
    folds[np.lexsort((ranks, examples.gold[firsts]))] = np.arange(len(firsts)) % N_FOLDS
    for fold in range(N_FOLDS):
        is_learned = np.bincount(examples.gold[folds[inverse] != fold], minlength=n_labels) > 0
        is_needed = np.bincount(inverse, ~is_learned[examples.gold]) > 0
        is_held = ((folds == fold) & ~is_needed)[inverse]
        if is_held.any():
            rest, held = examples.take(~is_held), np.flatnonzero(is_held)
            most = min(MOST_HELD_OUT, max(ENOUGH_HELD_OUT, MOST_SCORES // n_labels))
            yield rest, examples.take(held[np.argsort(ranks[inverse[held]], kind="stable")[:most]])


def best_temperature(scores: Scores, gold: NDArray[np.int32], weights: NDArray[np.float64]) -> float:
    """The temperature under which the gold labels are most likely.

    As in Platt (1999), a share of 1 / (N + 2) of each target is spread over the other labels, so that a few
    texts that are all right do not give certainty. The loss is convex in 1 / temperature, and it is least
    where the expected score equals the target's score, which bisection finds.
    """
    scores = scores - scores.max(axis=1, keepdims=True)
    right = scores[np.arange(len(gold)), gold]
    wrong = (scores.sum(axis=1) - right) / (scores.shape[1] - 1)
    target = weights @ (right + (wrong - right) / (len(gold) + 2))
    spread = -scores.mean() or 1.0
    low, high = np.log(spread / 1000), np.log(spread * 10)
    for _ in range(12):
        middle = (low + high) / 2
        expected = weights @ (softmax(scores / np.exp(middle)) * scores).sum(axis=1)
        low, high = (middle, high) if expected > target else (low, middle)
    return float(np.float32(np.exp((low + high) / 2)))  # Rounded, since the last bits vary by CPU.


def softmax(logits: Scores) -> Scores:
    """Each row's exponentials, divided by their sum."""
    with np.errstate(under="ignore"):
        odds: Scores = np.exp(logits - logits.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
    return odds
