"""Temperature scaling (Guo et al., 2017) for the extended HMM.

The extension counts each word for itself and for both neighbours, so its scores are too far apart. Dividing
them all by one temperature leaves every best path as it is. The temperature is the one that gives the right
labels of some held-out text the highest marginal probability, under a model estimated from the other text.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from pyseqlab.decoder import Decoder
from pyseqlab.models._labeller import Labeller
from pyseqlab.models.fitted import Scores, constraints
from pyseqlab.models.hmm._backoff_scorer import BackoffScorer
from pyseqlab.models.hmm.backoff import BackoffTable
from pyseqlab.models.hmm.baum_welch import FORBIDDEN_STEP
from pyseqlab.models.hmm.counting import Corpus

USUAL_TEMPERATURE = 1.4
"""What most corpora need. With little held-out text, the answer stays near it."""

HELD_OUT_SHARE = 0.2
MOST_HELD_OUT = 6000
"""Tokens. With many labels there are fewer, so that their scores number at most MOST_SCORES."""
MOST_SCORES = 500_000
CANDIDATES = 48
"""A held-out token keeps only this many of its best labels, which spares forward-backward the others."""

LONGEST_PIECE = 100
"""A longer sentence is cut into pieces of about PIECE tokens, which are held out one by one."""
PIECE = 32

Mask = NDArray[np.bool_]


def find_temperature(corpus: Corpus, estimate: Callable[[Corpus], tuple[Scores, BackoffTable]]) -> float:
    """`estimate` gives a corpus's log steps, whose last row is the start, and its emissions."""
    starts, lengths, hidden = held_out(corpus)
    tokens = np.arange(lengths.sum()) + (starts - (lengths.cumsum() - lengths)).repeat(lengths)
    tags, rest = corpus.gold.sets.ids[tokens], np.where(hidden, np.int32(-1), corpus.tags)
    # No temperature helps a label that only the held-out text has.
    is_learned = np.bincount(rest + 1, minlength=corpus.n_labels + 1)[1:] > 0
    scored = np.flatnonzero((tags >= 0) & is_learned[tags])
    if not len(scored):
        return USUAL_TEMPERATURE
    steps, emissions = estimate(corpus._replace(tags=rest))
    B = _scores(corpus, emissions, starts, lengths)
    if corpus.n_labels > CANDIDATES:
        likelihoods = B + np.log(emissions.frequencies)
        dropped = likelihoods < np.partition(likelihoods, -CANDIDATES)[:, -CANDIDATES, None]
        dropped[scored, tags[scored]] = False
        B[dropped] = -np.inf

    # A piece may begin or end inside a span, so only the steps within it are constrained.
    A = (steps[:-1] + constraints(corpus.gold.labels, corpus.gold.scheme)[0]).clip(FORBIDDEN_STEP)

    def loss(log_temperature: float) -> float:
        scale = np.exp(-log_temperature)
        decoder = Decoder(scale * A, start=scale * steps[-1])
        right = decoder.marginals_batch(scale * B, lengths)[scored, tags[scored]]
        # The prior weighs about as much as a hundred tokens.
        prior = 10 * (log_temperature - np.log(USUAL_TEMPERATURE)) ** 2
        return float(prior - np.log(right + 1e-12).sum())

    return float(np.exp(_minimum(loss, np.log(USUAL_TEMPERATURE))))


def held_out(corpus: Corpus) -> tuple[NDArray[np.int64], NDArray[np.int64], Mask]:
    """The starts and lengths of some distinct pieces of text, and the tokens that are in any copy of them.

    A copy that stayed in training would make the model look surer than it will be on new text. So hashes of
    the words, and not their places, decide where to cut and which pieces to take.
    """
    words = np.random.default_rng(0).integers(2**31, size=len(corpus.vocabulary), dtype=np.int32)[
        corpus.words
    ]
    trigrams = _mixed(corpus.before(words, 0), words, corpus.after(words, 0))
    cuts = (corpus.lengths > LONGEST_PIECE).repeat(corpus.lengths) & (trigrams < 2**32 // PIECE)
    cuts[corpus.firsts] = True
    starts = np.flatnonzero(cuts)
    lengths = np.diff(starts, append=len(cuts))
    hashes = np.add.reduceat(trigrams, starts, dtype=np.uint32)

    labelled = np.flatnonzero(np.maximum.reduceat(corpus.gold.sets.ids, starts) >= 0)
    pieces = labelled[np.unique(hashes[labelled], return_index=True)[1]]
    most = min(HELD_OUT_SHARE * lengths[pieces].sum(), MOST_HELD_OUT, MOST_SCORES / corpus.n_labels)
    pieces = pieces[lengths[pieces] <= most]
    pieces = pieces[lengths[pieces].cumsum() <= most]
    hidden = np.isin(hashes, hashes[pieces]).repeat(lengths)
    if len(starts) > len(corpus.firsts):
        hidden = _with_overlaps(hidden, trigrams)
    return starts[pieces], lengths[pieces], hidden


def _with_overlaps(hidden: Mask, trigrams: NDArray[np.uint32]) -> Mask:
    """Also hide each run of five words that hidden text has, since a copy may lie across two pieces.

    With a tiny vocabulary nearly every run recurs by chance, and then none is taken for a copy.
    """
    runs = _mixed(np.roll(trigrams, 1), trigrams, np.roll(trigrams, -1))
    centres = np.isin(runs, runs[hidden])
    wider: Mask = hidden | np.any([np.roll(centres, shift) for shift in range(-2, 3)], axis=0)
    return wider if wider.mean() < 0.75 else hidden


def _mixed(*parts: NDArray[np.int32] | NDArray[np.uint32]) -> NDArray[np.uint32]:
    """A hash of each place in some arrays."""
    hashes = np.zeros(len(parts[0]), np.uint32)
    for part in parts:
        hashes += part.view(np.uint32)
        hashes ^= hashes >> 15
        hashes *= np.uint32(0x9E3779B1)
    return hashes


def _scores(
    corpus: Corpus, emissions: BackoffTable, starts: NDArray[np.int64], lengths: NDArray[np.int64]
) -> Scores:
    """The emission scores of some pieces, end to end."""
    ends = corpus.lengths.cumsum()
    owners = ends.searchsorted(starts, side="right")
    offsets = starts - (ends - corpus.lengths)[owners]
    pieces = [
        corpus.sentences[owner][offset : offset + length]
        for owner, offset, length in zip(owners.tolist(), offsets.tolist(), lengths.tolist(), strict=True)
    ]
    labeller = Labeller(BackoffScorer(emissions, 0), None, corpus.gold.labels)
    return np.concatenate([B for _, B, _ in labeller.emissions(pieces, None, 0)])


def _minimum(loss: Callable[[float], float], start: float, step: float = 0.25) -> float:
    """Walk downhill, at most five steps, and then take the lowest point of a parabola through three."""
    left, middle, right = loss(start - step), loss(start), loss(start + step)
    if left < right:
        left, right, step = right, left, -step
    for _ in range(5):
        if middle <= right:
            return start + step * (left - right) / (2 * (left - 2 * middle + right) or 1)
        start += step
        left, middle, right = middle, right, loss(start + step)
    return start
