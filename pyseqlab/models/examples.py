"""Preparing training examples: cutting long sentences, finding repeats and adding other cases."""

import zlib
from collections.abc import Callable, Collection
from itertools import chain, pairwise
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.models._examples import fingerprints
from pyseqlab.models._labels import LabelSets
from pyseqlab.models.fitted import constraints
from pyseqlab.models.gold import Gold
from pyseqlab.spans import roles_and_types

Indices = NDArray[np.int64]

SEGMENT = 32
"""A long sentence is learned in segments of about this many tokens. One update for many more would
overshoot, since all its mistakes push the same way."""

LONGEST_WHOLE = 3 * SEGMENT
"""A sentence of up to this many tokens is not cut."""

RECASED = 0.15
"""This share of the segments is learned again in lower case, and as many in capitals."""


def with_other_cases(
    sentences: list[list[Any]], gold: Gold, columns: Collection[int]
) -> tuple[list[list[Any]], Gold]:
    """The sentences and their gold labels, followed by copies of some segments in another case.

    Without those, a tagger of names relies on capitals, and finds few in text that lacks them or is all
    capitals. A segment's own words choose whether it is copied, so repeats and order make no difference.
    Tokens are words, or tuples whose `columns` are recased.
    """
    tokens, copies = list(chain.from_iterable(sentences)), []
    words = [token[0] for token in tokens] if isinstance(tokens[0], tuple) else tokens
    taken = list(range(len(tokens)))
    for start, stop in pairwise(segment_starts(np.array(list(map(len, sentences))), gold).tolist()):
        text = " ".join(words[start:stop])
        choice = zlib.crc32(normalize("NFC", text).encode(errors="replace")) / 2**32
        recase = str.lower if choice < RECASED else str.upper
        if choice < 2 * RECASED and recase(text) != text:
            copies.append([_recased(token, recase, columns) for token in tokens[start:stop]])
            taken += range(start, stop)
    return sentences + copies, gold._replace(sets=gold.sets.take(np.array(taken)))


def _recased(token: Any, recase: Callable[[str], str], columns: Collection[int]) -> Any:
    if isinstance(token, str):
        return recase(token)
    return tuple([recase(cell) if i in columns else cell for i, cell in enumerate(token)])


def segment_starts(
    lengths: Indices, gold: Gold, after_stop: NDArray[np.bool_] | None = None, *, cut_spans: bool = False
) -> Indices:
    """Where each segment starts, and where the last ends. A segment is a sentence, or part of a long one.

    A cut moves forward, by less than a segment, to the best place there. That is where `after_stop` is True;
    or else clear of all spans, so that their edges are learned; or else between two. Half a span breaks the
    scheme, so a cut that finds no such place is made only with `cut_spans`.
    """
    starts = np.concatenate([[0], lengths.cumsum()])
    long = np.flatnonzero(lengths > LONGEST_WHOLE)
    if not len(long):
        return np.unique(starts)
    evenly = np.concatenate(
        [np.arange(starts[i] + SEGMENT, starts[i + 1] - SEGMENT // 2, SEGMENT) for i in long]
    )
    ids, (_, start, end) = gold.sets.ids, constraints(gold.labels, gold.scheme)
    between_spans = np.append(start, 0)[ids] + np.append(end, 0)[np.roll(ids, 1)] == 0
    roles = [role for role, _ in roles_and_types(gold.labels.names)]
    outside = np.array([not gold.scheme or role == "O" for role in [*roles, "O"]])[ids]
    choices = [between_spans, outside & np.roll(outside, 1)]
    if after_stop is not None:
        choices.append(between_spans & after_stop)
    cuts, limits = evenly * cut_spans, np.minimum(evenly + SEGMENT, starts[starts.searchsorted(evenly)])
    for better in choices:
        places = np.append(np.flatnonzero(better), len(ids))
        moved = places[places.searchsorted(evenly)]
        cuts = np.where(moved < limits, moved, cuts)
    return np.union1d(starts, cuts)


def visits_by_token(starts: Indices, segments: Indices) -> Indices:
    """How often each token is learned from in one pass over these segments."""
    return np.bincount(segments, minlength=len(starts) - 1).repeat(np.diff(starts))


def first_copies(keys: NDArray[np.integer]) -> Indices:
    """For each key, the index of the first that equals it."""
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[inverse].astype(np.int64)


def find_repeats(batch: FeatureBatch, gold: LabelSets, starts: Indices) -> tuple[Indices, Indices]:
    """For each example, the first with the same features, and the first that has the same tags too."""
    inputs, versions = map(first_copies, fingerprints(batch, gold, starts))
    return inputs, versions


def without_repeats(batch: FeatureBatch, gold: Gold, starts: Indices) -> Indices:
    """The segments to train on, in order, when repeating one is not to change the model.

    Copies that agree count once. Where they disagree on the tags, each version keeps its share: 40 of one and
    20 of another become 2 and 1.
    """
    inputs, versions = find_repeats(batch, gold.sets, starts)
    firsts, counts = np.unique(versions, return_counts=True)
    common_factor = np.zeros(len(inputs), np.int64)
    np.gcd.at(common_factor, inputs[firsts], counts)
    return firsts.repeat(counts // common_factor[inputs[firsts]])
