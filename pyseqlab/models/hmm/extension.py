"""Training the extended HMM: choose from sets of labels, count, and calibrate."""

from collections.abc import Callable

import numpy as np

from pyseqlab.models.fitted import AnyModel, FittedModel, Scores
from pyseqlab.models.hmm.backoff import BackoffTable, Spellings, smoothed_steps
from pyseqlab.models.hmm.baum_welch import best_tags
from pyseqlab.models.hmm.calibration import find_temperature
from pyseqlab.models.hmm.counting import Corpus, Ids
from pyseqlab.models.hmm.textbook import Smoothing

ROUNDS = 3
"""Of choosing from the sets. More gain little."""

RUN = 8
"""The text is dealt into two halves in runs of this many tokens."""


def train_extension(corpus: Corpus, k: Smoothing, seed: int) -> FittedModel[BackoffTable]:
    """Tokens whose tag is None are not counted."""
    labels, scheme, _ = corpus.gold
    spellings, punctuation = Spellings.of(corpus.vocabulary), corpus.punctuation()

    def estimate(corpus: Corpus) -> tuple[Scores, BackoffTable]:
        steps = corpus.step_counts()
        emissions = BackoffTable.estimate(corpus, steps, spellings, k.k_emission)
        return np.log(smoothed_steps(steps, emissions.frequencies, k.k_transition)), emissions

    def model_of(corpus: Corpus, temperature: float = 1.0) -> FittedModel[BackoffTable]:
        steps, emissions = estimate(corpus)
        steps /= temperature
        emissions = emissions.at_temperature(temperature)
        return FittedModel(labels, emissions, steps[:-1], steps[-1], scheme, punctuation=punctuation)

    if corpus.tags.min() < 0:
        corpus = corpus._replace(tags=_choose_from_sets(corpus, model_of, seed))
    return model_of(corpus, find_temperature(corpus, estimate))


def _choose_from_sets(corpus: Corpus, model_of: Callable[[Corpus], AnyModel], seed: int) -> Ids:
    """The corpus's tags, with one label for each token that has a set of them.

    The first choice is random. Then each half of the text chooses again by a model that has not counted that
    half's choices, since a rare word would otherwise always confirm its own.
    """
    set_ids, marks = corpus.gold.sets.table()
    sizes = marks.sum(axis=1)
    has_set = ((sizes > 1) & (sizes < corpus.n_labels))[set_ids]
    if not has_set.any():
        return corpus.tags
    tags, sets = corpus.tags.copy(), set_ids[has_set]
    picks = np.random.default_rng(seed).integers(sizes[sets])
    tags[has_set] = np.nonzero(marks)[1][(sizes.cumsum() - sizes)[sets] + picks]
    halves = np.arange(len(tags)) // RUN % 2
    for half in [0, 1] * ROUNDS:
        redone = has_set & (halves == half)
        model = model_of(corpus._replace(tags=np.where(redone, np.int32(-1), tags)))
        tags[redone] = best_tags(model, corpus)[redone]
    return tags
