"""What is fitted on texts that the weights never saw, by a second model that is then thrown away.

The temperature (Guo et al., 2017) turns scores into probabilities. A score is a sum over words, so its spread
grows as the root of their number:

    P(label | text) = softmax(scores / (temperature * sqrt(the text's length)))

Offsets make class weights count. A perceptron soon gets every training text right, whatever the text weighs,
and still gives new texts to the common classes. So each class's score is raised in proportion to the log of
the class's weight, as in logit adjustment (Menon et al., 2021), by the factor that is most likely.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.classifier.problem import DocumentProblem, Examples
from pyseqlab.models.classifier.weights import DocumentEmissions
from pyseqlab.models.fitted import Scores

N_FOLDS = 5
ENOUGH_HELD_OUT = 200
"""Texts. A small training set gives up one fold after another until there are this many."""
MOST_HELD_OUT = 3000
MOST_SCORES = 1_000_000


def fit_held_out(
    problem: DocumentProblem,
    train: Callable[[DocumentProblem, Examples], DocumentEmissions],
    log_weights: Scores,
) -> tuple[Scores | None, float | None]:
    """The offsets, which are a multiple of `log_weights`, and the temperature, where there are any."""
    # Texts of unequal weight tell less than their number suggests (Kish's effective sample size).
    unequal = np.exp(log_weights - log_weights.max())[problem.examples.gold]
    enough = ENOUGH_HELD_OUT * np.mean(unequal**2) / np.mean(unequal) ** 2
    folds = []
    for rest, held in _splits(problem):
        model, texts = train(problem, rest), [problem.texts[i] for i in held.texts.tolist()]
        scores = moved = model.scores_per_root_length(texts)
        if log_weights.any():
            moved = replace(model, weights=offset(model.weights, log_weights)).scores_per_root_length(texts)
        folds.append((scores, moved - scores, held.gold, held.weights))
        if sum(len(fold[0]) for fold in folds) >= enough:
            break
    if not folds:
        return None, None
    scores, changes, gold, weights = map(np.concatenate, zip(*folds, strict=True))
    if not changes.any():
        return None, best_temperature(scores, gold, weights)

    def is_too_small(factor: float) -> bool:
        """Whether the likelihood still rises with the factor: the gold labels gain more than is expected."""
        moved = scores + factor * changes
        expected = (softmax(moved / best_temperature(moved, gold, weights)) * changes).sum(axis=1)
        return bool(weights @ (changes[np.arange(len(gold)), gold] - expected) > 0)

    factor = _bisect(is_too_small, 0, 1)
    return factor * log_weights, best_temperature(scores + factor * changes, gold, weights)


def offset(weights: SparseMatrix, offsets: Scores) -> SparseMatrix:
    """Each weight rises by its size times its class's offset, so a text with more features moves further."""
    return weights._replace(values=weights.values + offsets[weights.columns] * np.abs(weights.values))


def _splits(problem: DocumentProblem) -> Iterator[tuple[Examples, Examples]]:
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

    def is_too_sure(log_temperature: float) -> bool:
        return bool(weights @ (softmax(scores / np.exp(log_temperature)) * scores).sum(axis=1) > target)

    temperature = np.exp(_bisect(is_too_sure, np.log(spread / 1000), np.log(spread * 10)))
    return float(np.float32(temperature))  # Rounded, since the last bits vary by CPU.


def _bisect(is_below: Callable[[float], bool], low: float, high: float) -> float:
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if is_below(middle) else (low, middle)
    return (low + high) / 2


def softmax(logits: Scores) -> Scores:
    """Each row's exponentials, divided by their sum."""
    with np.errstate(under="ignore"):
        odds: Scores = np.exp(logits - logits.max(axis=1, keepdims=True))
        odds /= odds.sum(axis=1, keepdims=True)
    return odds
