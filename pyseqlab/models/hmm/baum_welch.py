"""Baum-Welch: expectation maximisation for the textbook HMM, on text with some labels or none.

Each iteration finds how often the present model expects each transition and each (word, tag), given the
words and what is known of their tags. It then estimates the tables from those counts, as if they were seen.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyseqlab import limits
from pyseqlab.decoder import Decoder
from pyseqlab.errors import NoPathError
from pyseqlab.features.sparse import SparseMatrix, count_pairs
from pyseqlab.models.fitted import AnyModel, FittedModel, Scores, constraints
from pyseqlab.models.hmm._scorers import add_rows
from pyseqlab.models.hmm.counting import Ids, WordCorpus
from pyseqlab.models.hmm.textbook import Counts, Estimates, Smoothing, TextbookTable, estimate

Textbook = FittedModel[TextbookTable]

FORBIDDEN_TRANSITION = -100.0
"""A transition that the span scheme forbids has this score. It is finite, as given labels may force one."""


def iterate(
    model: Textbook, corpus: WordCorpus, k: Smoothing, prior: Counts | None = None
) -> Iterator[tuple[float, Textbook]]:
    """Yield, for each iteration, the corpus's log likelihood under the model and the next model.

    The `prior` counts are added to those of the corpus in every iteration.
    """
    # A sentence in which every token has one label is counted once. Only the others need forward-backward.
    is_open = _has_unknown_tags(corpus)
    partial, labelled = corpus.select(is_open), corpus.select(~is_open)
    seen = Counts.of(labelled)
    fixed = seen if prior is None else seen.plus(prior)
    words, rows = _renumbered(partial)
    while True:
        try:
            log_likelihood, expected = _expected_counts(model, partial, words, rows)
        except NoPathError as error:
            error.sequence = int(np.flatnonzero(is_open)[error.sequence])
            raise model.naming_token(error, corpus.sentences) from None
        log_likelihood += _log_likelihood(model, seen)
        tables = estimate(expected.plus(fixed), corpus.vocabulary, k, model.emissions.labelled)
        model = replace(model, **tables._asdict())
        yield log_likelihood, model


def start_at_random(corpus: WordCorpus, seed: int) -> Estimates:
    """Tables in which each state emits each word about as often as the corpus does, times a random factor."""
    rng, K, vocabulary = np.random.default_rng(seed), corpus.n_labels, corpus.vocabulary
    _check_size(len(vocabulary), K)
    frequencies = np.bincount(corpus.words[corpus.words >= 0], minlength=len(vocabulary))
    words = frequencies[:, None] * rng.exponential(size=(len(vocabulary), K))
    return estimate(
        Counts(SparseMatrix.from_dense(1 + rng.random((K + 1, K))), SparseMatrix.from_dense(words)),
        vocabulary,
        Smoothing(0, 0),
    )


def start_from_labels(corpus: WordCorpus) -> Estimates:
    """Tables from the partial labels alone, in which nothing that these allow is impossible.

    A token with a set of labels counts equally for each. A word with a token of unknown tag gets one more
    count, which the tags share as they share the vocabulary, since open classes are likeliest for new words.
    """
    K, vocabulary, labelled = corpus.n_labels, corpus.vocabulary, Counts.of(corpus)
    set_ids, members = corpus.gold.sets.table()
    words, rows = _renumbered(corpus, corpus.tags < 0)
    variety = np.bincount(labelled.words.columns, minlength=K) + 1
    shares = members[K:] / members[K:].sum(axis=1, keepdims=True).clip(1)

    by_set = count_pairs(rows, (set_ids - K).clip(-1), len(words), len(shares))
    unknown = members[K + by_set.columns].all(axis=1)
    guesses = np.zeros((len(words), K))
    guesses[by_set.rows[unknown]] = variety / variety.sum()
    spread = by_set.values[~unknown, None] * shares[by_set.columns[~unknown]]
    add_rows(guesses, by_set.rows[~unknown].astype(np.int32), spread)
    counts = Counts(
        SparseMatrix.from_dense(np.ones((K + 1, K))), _placed(guesses, words, len(vocabulary))
    ).plus(labelled)
    return estimate(counts, vocabulary, Smoothing(0, 0), labelled)


def best_tags(model: AnyModel, corpus: WordCorpus) -> Ids:
    """The corpus's tags, where each that is not known is the one that the model finds best."""
    is_open, tags = _has_unknown_tags(corpus), corpus.tags.copy()
    partial, decoder = corpus.select(is_open), _decoder(model, corpus)
    blocks = model.labeller.emissions(partial.sentences, partial.gold.sets, 0)
    paths = [decoder.viterbi_batch(B, np.diff(starts))[0] for _, B, starts in blocks]
    tags[is_open.repeat(corpus.lengths)] = np.concatenate([tags[:0], *paths])
    return np.where(corpus.tags < 0, tags, corpus.tags)


def _expected_counts(model: Textbook, corpus: WordCorpus, words: Ids, rows: Ids) -> tuple[float, Counts]:
    """The E step. It takes a block of sentences at a time, so memory does not grow with their number."""
    K, decoder = corpus.n_labels, _decoder(model, corpus)
    transitions, emitted = np.zeros((K + 1, K)), np.zeros((len(words), K))
    log_likelihood, done = 0.0, 0
    for first, B, starts in model.labeller.emissions(corpus.sentences, corpus.gold.sets, 0):
        lengths = np.diff(starts)
        try:
            log_z, marginals, pairs = decoder.posteriors_batch(B, lengths)
        except NoPathError as error:
            raise NoPathError(error.position, first + (error.sequence or 0)) from None
        log_likelihood += float(log_z.sum())
        transitions[:K] += pairs
        transitions[K] += marginals[np.array(starts[:-1])[lengths > 0]].sum(axis=0)
        add_rows(emitted, rows[done : done + len(B)], marginals)
        done += len(B)
    return log_likelihood, Counts(
        SparseMatrix.from_dense(transitions), _placed(emitted, words, len(corpus.vocabulary))
    )


def _log_likelihood(model: Textbook, counts: Counts) -> float:
    """log P(words, tags) of the sentences that have these counts."""
    if not len(counts.transitions.values):
        return 0.0
    transitions = np.vstack([np.asarray(model.transitions), np.asarray(model.start)])
    emitted = model.emissions.scores_at(counts.words)
    return float(
        counts.transitions.values @ transitions[counts.transitions.rows, counts.transitions.columns]
        + counts.words.values @ emitted
    )


def _decoder(model: AnyModel, corpus: WordCorpus) -> Decoder:
    """The model's chain, under the span constraints of the corpus."""
    try:
        allowed = constraints(model.labels, corpus.gold.scheme, model.any_length)
    except ValueError:  # The textbook model also takes labels that its scheme has no place for.
        allowed = constraints(model.labels, None)
    A, start, end = (table.clip(FORBIDDEN_TRANSITION) for table in allowed)
    return Decoder(A + np.asarray(model.transitions), start=start + np.asarray(model.start), end=end)


def _has_unknown_tags(corpus: WordCorpus) -> NDArray[np.bool_]:
    """For each sentence, whether some token has no single label."""
    unknown = np.zeros(len(corpus.lengths), bool)
    unknown[corpus.lengths > 0] = np.minimum.reduceat(corpus.tags, corpus.firsts) < 0
    return unknown


def _renumbered(corpus: WordCorpus, tokens: NDArray[np.bool_] | bool = True) -> tuple[Ids, Ids]:
    """The distinct words of these tokens, and each token's place among them, or -1."""
    wanted = (corpus.words >= 0) & tokens
    present = np.bincount(corpus.words[wanted], minlength=1) > 0
    _check_size(int(present.sum()), corpus.n_labels)
    rows = np.full(len(wanted), -1, np.int32)
    rows[wanted] = (present.cumsum() - 1)[corpus.words[wanted]]
    return np.flatnonzero(present).astype(np.int32), rows


def _placed(table: Scores, words: Ids, n_words: int) -> SparseMatrix:
    """A table with a row for each of these words, as one with a row for every word."""
    cells, sizes = SparseMatrix.from_dense(table), np.zeros(n_words, np.int64)
    sizes[words] = cells.counts
    return SparseMatrix.from_counts(sizes, cells.columns, cells.values)


def _check_size(n_words: int, n_labels: int) -> None:
    if n_words * n_labels > limits.MAX_EXPECTED_COUNTS:
        raise ValueError(
            f"Baum-Welch would count {n_words:,} distinct words under each of {n_labels:,} labels, and the "
            f"limit is {limits.MAX_EXPECTED_COUNTS:,} counts; replace the rarest words by one placeholder"
        )
