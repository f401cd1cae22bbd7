"""Training the extended HMM: choose from sets of labels, count, and calibrate.

The extension counts each word for itself and for both neighbours, so its scores are too far apart. Dividing
them all by one temperature mends that, and leaves every best path as it is.
"""

from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np

from pyseqlab.decoder import Decoder
from pyseqlab.models._labeller import Labeller
from pyseqlab.models.calibration import fit_weights
from pyseqlab.models.examples import Indices, segment_starts
from pyseqlab.models.fitted import FittedModel, Scores, constraints
from pyseqlab.models.folds import Folds, Groups, number_groups
from pyseqlab.models.hmm._scorers import BackoffScorer
from pyseqlab.models.hmm.backoff import BackoffTable, Spellings, smoothed_transitions
from pyseqlab.models.hmm.baum_welch import FORBIDDEN_TRANSITION, best_tags
from pyseqlab.models.hmm.counting import Ids, WordCorpus
from pyseqlab.models.hmm.textbook import Smoothing

ROUNDS = 3
"""Each token chooses from its set of labels this many times. More rounds gain little."""

USUAL_TEMPERATURE, PRIOR_STRENGTH = 1.4, 20
"""Calibration starts from the temperature that most corpora need, with a prior of this precision."""

MOST_HELD_OUT, MOST_SCORES = 4000, 500_000
"""At most this many tokens are scored, and with many labels few enough for this many scores."""

CANDIDATES = 48
"""A held-out token keeps only this many of its best labels, which spares forward-backward the others."""

LEAST_MARGINAL = 1e-12
"""No marginal counts as less than this, so that its log is finite."""


def train_extension(corpus: WordCorpus, k: Smoothing, seed: int, groups: Groups) -> FittedModel[BackoffTable]:
    """The calibrated model of a corpus. Tokens whose tag is None are not counted."""
    spellings, numbers = Spellings.of(corpus.vocabulary), number_groups(groups, len(corpus.lengths))
    starts, segments = segment_starts(corpus.lengths, corpus.gold), corpus.sentences
    if len(starts) != len(segments) + 1 or not corpus.lengths.all():
        words = list(chain.from_iterable(segments))
        segments = [words[start:stop] for start, stop in pairwise(starts.tolist())]
    lengths, known = np.diff(starts), corpus.tags >= 0
    owners = np.arange(len(segments)).repeat(lengths)
    numbers = None if numbers is None else numbers.repeat(corpus.lengths)[starts[:-1]]
    folds = Folds.deal(
        list(map(" ".join, segments)), owners[known], corpus.tags[known], groups=numbers, seed=0
    )
    if not known.all():
        halves = folds.numbers[owners] % 2
        corpus = corpus._replace(tags=_choose_from_sets(corpus, spellings, k, halves, seed))

    temperature = USUAL_TEMPERATURE
    for rest, held in islice(folds.splits(), 1):
        held, most = (
            np.random.RandomState(0).permutation(held),
            min(MOST_HELD_OUT, MOST_SCORES / corpus.n_labels),
        )
        held = np.sort(held[: lengths[held].cumsum().searchsorted(most) + 1])
        is_counted, is_scored = (
            np.isin(np.arange(len(lengths)), some).repeat(lengths) for some in (rest, held)
        )
        hidden = corpus._replace(tags=np.where(is_counted, corpus.tags, np.int32(-1)))
        sentences, gold = [segments[i] for i in held], corpus.gold.sets.ids[is_scored]
        temperature = _temperature(hidden, spellings, k, sentences, gold)
    return _model_of(corpus, spellings, k, temperature)


def _estimate(corpus: WordCorpus, spellings: Spellings, k: Smoothing) -> tuple[Scores, BackoffTable]:
    """The log of each transition's probability, with the start as the last row, and the emissions."""
    counts = corpus.transition_counts()
    emissions = BackoffTable.estimate(corpus, counts, spellings, k.k_emission)
    return np.log(smoothed_transitions(counts, emissions.frequencies, k.k_transition)), emissions


def _model_of(
    corpus: WordCorpus, spellings: Spellings, k: Smoothing, temperature: float
) -> FittedModel[BackoffTable]:
    (labels, scheme, _), (transitions, emissions) = corpus.gold, _estimate(corpus, spellings, k)
    transitions, emissions = transitions / temperature, replace(emissions, temperature=temperature)
    return FittedModel(
        labels, emissions, transitions[:-1], transitions[-1], scheme, punctuation=corpus.punctuation()
    )


def _temperature(
    corpus: WordCorpus, spellings: Spellings, k: Smoothing, sentences: list[list[str]], gold: Ids
) -> float:
    """The temperature that suits a corpus's model on some new sentences, whose gold labels are end to end.

    The marginals are taken at the usual temperature. Multiplying all scores by some factor raises them to
    about that power, so their logs are the evidence.
    """
    (labels, scheme, _), (transitions, emissions) = corpus.gold, _estimate(corpus, spellings, k)
    blocks = Labeller(BackoffScorer(emissions, 0), None, labels).emissions(sentences, None, 0)
    B, scored = np.concatenate([B for _, B, _ in blocks]), np.flatnonzero(gold >= 0)
    if len(labels) > CANDIDATES:
        likelihoods = B + np.log(emissions.frequencies)
        likelihoods[scored, gold[scored]] = np.inf
        B[likelihoods < np.partition(likelihoods, -CANDIDATES)[:, -CANDIDATES, None]] = -np.inf
    # A segment may begin or end inside a span, so only the transitions within it are constrained.
    A = (transitions[:-1] + constraints(labels, scheme)[0]).clip(FORBIDDEN_TRANSITION)
    decoder = Decoder(A / USUAL_TEMPERATURE, start=transitions[-1] / USUAL_TEMPERATURE)
    marginals = decoder.marginals_batch(B / USUAL_TEMPERATURE, list(map(len, sentences)))[scored]
    likeliest = np.argsort(-marginals)[:, :CANDIDATES]
    evidence = np.log(np.take_along_axis(marginals, likeliest, axis=1) + LEAST_MARGINAL)[:, :, None]
    [factor] = fit_weights(evidence, (likeliest == gold[scored, None]).argmax(axis=1), [1], PRIOR_STRENGTH)
    return USUAL_TEMPERATURE / float(factor)


def _choose_from_sets(
    corpus: WordCorpus, spellings: Spellings, k: Smoothing, halves: Indices, seed: int
) -> Ids:
    """The corpus's tags, with one label for each token that has a set of them.

    The first choice is random. Then each half of the tokens chooses again by a model that has not counted
    that half's choices, since a rare word would otherwise always confirm its own.
    """
    set_ids, members = corpus.gold.sets.table()
    sizes = members.sum(axis=1)
    has_set = ((sizes > 1) & (sizes < corpus.n_labels))[set_ids]
    if not has_set.any():
        return corpus.tags
    tags, sets = corpus.tags.copy(), set_ids[has_set]
    picks = np.random.default_rng(seed).integers(sizes[sets])
    tags[has_set] = np.nonzero(members)[1][(sizes.cumsum() - sizes)[sets] + picks]
    for half in [0, 1] * ROUNDS:
        redone = has_set & (halves == half)
        model = _model_of(corpus._replace(tags=np.where(redone, np.int32(-1), tags)), spellings, k, 1)
        tags[redone] = best_tags(model, corpus)[redone]
    return tags
