"""The one way to hold examples out, for cross-validation and for every model's calibration.

An example is given as its text and its kinds, which are its class, its labels or the types of its spans.
Repeats, near-copies and the user's own groups stay in one fold, or the held-out examples would not be new.
Each kind is spread over the folds, or they would be unlike the rest.
"""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.errors import warn
from pyseqlab.features._batch import as_list
from pyseqlab.models._examples import compare_texts
from pyseqlab.models.examples import Indices, first_copies

Groups = Iterable[Hashable] | None
"""For each example, the name of something that must not be parted, such as its document or its template."""

N_FOLDS = 5

NEAR_COPY = 0.35
"""Two texts are near-copies if they have this share of their words and pairs of words in common."""

FEW_COPIES = 5
"""Up to this many near-copies always share a fold. A larger set, such as the texts of one template, is parted
if it would fill a fold or be over half of the examples of its kind."""

STRETCHES = 3
"""Without a seed, each kind's examples are cut into this many stretches for each fold. Neighbours then
mostly share a fold, so that held-out text is about as new as a new document."""

MOSTLY, NOTICEABLE = 0.8, 10
"""Calibration parts a group that has over this share of a kind, and warns if that is so many examples."""


def number_groups(groups: Groups, n_examples: int) -> Indices | None:
    """The groups as numbers from 0, after checking that each example has one."""
    if groups is None:
        return None
    names, numbers = as_list(groups, "groups"), dict[Hashable, int]()
    if len(names) != n_examples:
        raise ValueError(f"there are {n_examples:,} examples, but groups has {len(names):,} entries")
    for index, name in enumerate(names):
        is_missing = not isinstance(name, str) and str(name) in ("None", "nan", "<NA>", "NaT")
        if is_missing or not isinstance(name, Hashable):
            raise ValueError(f"example {index} has the group {name!r:.60}, but each needs a name or a number")
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.int64)


class Folds(NamedTuple):
    """Some examples, dealt into folds. Example `owners[i]` has the kind `kinds[i]`."""

    owners: Indices
    kinds: NDArray[np.integer]
    groups: Indices
    """Each example's group, which also has its near-copies."""
    numbers: Indices
    """Each example's fold, from 0."""
    is_repeat: NDArray[np.bool_]
    """Whether an earlier example has the same words and the same rarest kind."""

    @classmethod
    def deal(
        cls,
        texts: list[str],
        owners: Indices,
        kinds: NDArray[np.integer],
        *,
        groups: Indices | None = None,
        n_folds: int = N_FOLDS,
        seed: int | None = None,
        for_calibration: bool = True,
    ) -> "Folds":
        """Deal out each kind's groups in the corpus's order, or with a seed, in a random one.

        A group counts as its rarest kind. If there are fewer groups than folds, the last folds are empty.
        """
        hashes, nearest = compare_texts(texts, NEAR_COPY)
        originals = first_copies(hashes)
        counted = originals[owners] == owners
        counts = np.bincount(kinds[counted], minlength=kinds.max(initial=0) + 1)
        by_rarity = np.argsort(np.argsort(counts, kind="stable"))
        rarest = np.full(len(texts), len(counts))
        np.minimum.at(rarest, owners, by_rarity[kinds])

        if groups is not None and for_calibration:
            groups = _with_kinds_spread(groups, rarest)
        joined = _join_copies(originals, nearest, rarest, groups, n_folds)
        _, firsts, group_of = np.unique(joined, return_index=True, return_inverse=True)
        strata = np.full(len(firsts), len(counts))
        np.minimum.at(strata, group_of, rarest)
        order = np.lexsort(
            (firsts if seed is None else np.random.RandomState(seed).permutation(firsts), strata)
        )
        numbers, n_dealt = np.empty(len(firsts), np.int64), 0
        for some in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
            n_stretches = min(len(some), STRETCHES * n_folds) if seed is None else len(some)
            numbers[some] = (n_dealt + np.arange(len(some)) * n_stretches // max(len(some), 1)) % n_folds
            n_dealt += n_stretches
        is_repeat = first_copies(originals * (len(counts) + 1) + rarest) != np.arange(len(texts))
        return cls(owners, kinds, group_of, numbers[group_of], is_repeat)

    def splits(self) -> Iterator[tuple[Indices, Indices]]:
        """For calibration: the examples to train on and those to score, for one fold after another.

        A repeat is not scored again. Nor is a group with a kind that the rest lack: it is trained on.
        """
        for fold in range(self.numbers.max(initial=-1) + 1):
            is_held = self.numbers == fold
            is_learned = np.bincount(self.kinds, ~is_held[self.owners]) > 0
            is_held &= ~np.isin(self.groups, self.groups[self.owners[~is_learned[self.kinds]]])
            if (is_held & ~self.is_repeat).any() and not is_held.all():
                yield np.flatnonzero(~is_held), np.flatnonzero(is_held & ~self.is_repeat)


def _with_kinds_spread(groups: Indices, rarest: Indices) -> Indices:
    """The groups, less the examples of any kind that lies mostly in one, and so could never be held out."""
    pairs = first_copies(groups * (rarest.max(initial=0) + 1) + rarest)
    sizes = np.bincount(pairs)[pairs]
    is_freed = sizes > MOSTLY * np.bincount(rarest)[rarest]
    if (sizes[is_freed] >= NOTICEABLE).any():
        warn(
            f"one group has nearly all the examples of a label, so calibration parts {is_freed.sum():,} "
            "examples from their groups, and its confidences may run high on a new group"
        )
    return np.where(is_freed, -1 - np.arange(len(groups)), groups)


def _join_copies(
    originals: Indices, nearest: NDArray[np.int32], rarest: Indices, groups: Indices | None, n_folds: int
) -> Indices:
    """Each example's group, once it has joined the earlier example that it repeats or is most like."""
    is_first = originals == np.arange(len(originals))
    given = originals if groups is None else first_copies(groups)
    parents, sizes = list(range(len(given))), np.bincount(given, is_first, len(given)).tolist()
    most = np.minimum(np.bincount(rarest, is_first)[rarest] / 2, is_first.sum() / n_folds).clip(FEW_COPIES)

    def root(group: int) -> int:
        while parents[group] != group:
            parents[group] = parents[parents[group]]
            group = parents[group]
        return group

    partners = np.where(is_first, nearest, originals)
    linked = np.flatnonzero((partners >= 0) & (given != given[partners]))
    for a, b, limit in zip(
        *(x.tolist() for x in (given[linked], given[partners[linked]], most[linked])), strict=True
    ):
        if (a := root(a)) != (b := root(b)) and sizes[a] + sizes[b] <= limit:
            parents[a], sizes[b] = b, sizes[a] + sizes[b]
    return np.array(list(map(root, given.tolist())), np.int64)
