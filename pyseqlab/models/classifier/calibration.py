"""What is fitted on texts that the weights never saw, by a second model that is then thrown away.

The temperature turns scores into probabilities. A score is a sum over words, so its spread
grows as the root of their number:

    P(label | text) = softmax(scores / (temperature * sqrt(the text's length)))

Offsets make class weights count. A perceptron soon gets every training text right, whatever the text weighs,
and still gives new texts to the common classes. So each class's score is raised in proportion to the log of
the class's weight, as in logit adjustment (Menon et al., 2021), by the factor that is most likely.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.calibration import fit_weights
from pyseqlab.models.classifier.problem import DocumentProblem, Examples
from pyseqlab.models.classifier.weights import DocumentEmissions
from pyseqlab.models.fitted import Scores
from pyseqlab.models.folds import Folds

ENOUGH_HELD_OUT = 200
"""A small training set gives up one fold after another, until this many texts have been scored."""

MOST_HELD_OUT, MOST_SCORES = 3000, 1_000_000
"""A fold is scored on at most this many texts, and with many labels on few enough for this many scores."""

WEAK_PRIOR = 1e-3
"""The prior only keeps the weights finite, since the scale of the scores depends on the settings."""


def fit_held_out(
    problem: DocumentProblem,
    train: Callable[[DocumentProblem, Examples], DocumentEmissions],
    log_weights: Scores,
) -> tuple[Scores | None, float | None]:
    """The offsets, which are a multiple of `log_weights`, and the temperature, where there are any."""
    examples, n_labels = problem.examples, len(problem.labels)
    texts = [problem.texts[i] for i in examples.texts.tolist()]
    groups = None if problem.groups is None else problem.groups[examples.texts]
    # Texts of unequal weight tell less than their number suggests (Kish's effective sample size).
    unequal = np.exp(log_weights - log_weights.max())[examples.gold]
    enough = ENOUGH_HELD_OUT * np.mean(unequal**2) / np.mean(unequal) ** 2
    most, folds = min(MOST_HELD_OUT, max(ENOUGH_HELD_OUT, MOST_SCORES // n_labels)), []
    for rest, held in Folds.deal(texts, np.arange(len(texts)), examples.gold, groups=groups, seed=0).splits():
        held = np.random.RandomState(0).permutation(held)[:most]
        model, some = train(problem, examples.take(rest)), [texts[i] for i in held.tolist()]
        scores = moved = model.scores_per_root_length(some)
        if log_weights.any():
            moved = replace(model, weights=offset(model.weights, log_weights)).scores_per_root_length(some)
        folds.append((scores, moved - scores, examples.gold[held], examples.weights[held]))
        if sum(len(fold[0]) for fold in folds) >= enough:
            break
    if not folds:
        return None, None
    scores, changes, gold, weights = map(np.concatenate, zip(*folds, strict=True))
    scores -= scores.max(axis=1, keepdims=True)
    spread, factor = -scores.mean() or 1.0, 0.0
    if changes.any():
        both = fit_weights(np.stack([scores, changes], axis=2) / spread, gold, [1, 0], WEAK_PRIOR, weights)
        factor = np.clip(both[1] / both[0], 0, 1)
    [sharpness] = fit_weights(
        (scores + factor * changes)[:, :, None] / spread, gold, [1], WEAK_PRIOR, weights
    )
    return factor * log_weights if factor else None, float(np.float32(spread / sharpness))


def offset(weights: SparseMatrix, offsets: Scores) -> SparseMatrix:
    """Each weight rises by its size times its class's offset, so a text with more features moves further."""
    return weights._replace(values=weights.values + offsets[weights.columns] * np.abs(weights.values))
