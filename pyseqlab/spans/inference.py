"""Infer the scheme that some labels follow, and find and mend the labels that break it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyseqlab.spans.chunks import Chunks, Place, TagRows, distinct_labels
from pyseqlab.spans.schemes import (
    A_FEW,
    SCHEMES,
    are_bare,
    are_unmistakable,
    mostly_foreign,
    parse_labels,
    scheme_named,
)

_PLACES_SHOWN = 5


def _may_be_span_labels(labels: Sequence[str]) -> bool:
    """Rule out plain tags, among which a letter such as `S`, or the end of `N-M`, only looks like a role."""
    parsed = parse_labels(labels)
    if mostly_foreign(labels) or are_bare(labels):
        return False
    letters = {label.letter for label in parsed}
    spelled = {(label.letter, label.type) for label in parsed}
    has_both_ends = any(
        (later, name) in spelled
        for letter, name in spelled
        for later in {"B": "IMEL", "I": "EL"}.get(letter, "")
    )
    if are_unmistakable(labels) or has_both_ends or {"O", "B"} <= letters:
        return True
    # Labels such as `PER-I` and `S-PER` are weak evidence. They need an O, and no foreign word beside them.
    if "O" not in letters or any(not label.letter and label.role != "O" for label in parsed):
        return False
    return "I" in letters or {bool(label.type) for label in parsed if label.role != "O"} == {True}


def _bioes_or_bilou(letters: Counter[str]) -> str:
    return "bilou" if letters["L"] + letters["U"] > letters["E"] + letters["S"] else "bioes"


def scheme_of_labels(labels: Iterable[str]) -> str | None:
    """Return the scheme that a list of labels suggests, for a model whose training data is not at hand."""
    labels = list(labels)
    if not _may_be_span_labels(labels):
        return None
    parsed = [label for label in parse_labels(labels) if label.letter and label.role != "O"]
    roles = Counter(label.role for label in parsed)
    usual = {role for role, count in roles.items() if 2 * count >= max(roles.values())}
    if {"B", "E"} <= usual or usual in ({"S"}, {"S", "E"}):
        return _bioes_or_bilou(Counter(label.letter for label in parsed))
    for role, scheme in ("S", "bios"), ("B", "iob2"), ("E", "ioe2"):
        if role in usual:
            return scheme
    return "ioe1" if roles["E"] > roles["B"] else "iob1"


def infer_scheme(tags: TagRows, labels: Sequence[str] | None = None) -> str | None:
    """Return the scheme that most chunks in these rows follow, or None if the labels are plain tags.

    A caller that knows the distinct `labels` saves time by giving them.
    """
    labels = distinct_labels(tags) if labels is None else labels
    if not _may_be_span_labels(labels):
        return None
    chunks = Chunks.of(tags, labels)
    counts = np.bincount(chunks.ids + 1, minlength=len(labels) + 1)[1:].tolist()
    letters: Counter[str] = Counter()
    for label, count in zip(chunks.parsed, counts, strict=True):
        # A foreign sign such as `0` or `_` may be the data's way to write O, however often it occurs.
        letters[label.letter or ("foreign" if label.type[:1].isalpha() else "O")] += count
    if 3 * letters["foreign"] > letters.total():
        return None

    n_chunks = np.count_nonzero(~chunks.foreign[chunks.starts])
    faults = {
        name: np.count_nonzero(chunks.holding(chunks.strays(name))) for name in SCHEMES if name != "bilou"
    }
    unmistakable = are_unmistakable(labels)
    if 2 * min(faults.values()) > n_chunks:
        return None
    for scheme in sorted(faults, key=faults.__getitem__):
        if not unmistakable and 3 * faults[scheme] > n_chunks:
            break
        # More than a few chunks that cannot be mended are a habit of the data, which the scheme would erase.
        lost = np.count_nonzero(chunks.mended(scheme)[chunks.starts] < 0) if faults[scheme] else 0
        if lost <= max(A_FEW, n_chunks / 10):
            return _bioes_or_bilou(letters) if scheme == "bioes" else scheme
    return None


def _chunks_among(tags: TagRows, labels: Iterable[str]) -> Chunks:
    return Chunks.of(tags, list(dict.fromkeys([*distinct_labels(tags), *labels])))


def repair(tags: TagRows, scheme: str, labels: Iterable[str] = ()) -> list[list[Any]]:
    """Spell the same chunks in well-formed labels, using only those in `tags` and `labels`.

    A chunk that these cannot spell becomes None throughout. Partial and foreign labels stay as they are.
    """
    chunks = _chunks_among(tags, labels)
    ids = chunks.mended(scheme_named(scheme))
    changed = ids != chunks.ids
    repaired = [list(row) for row in tags]
    for (sentence, position), i in zip(chunks.places(changed), ids[changed].tolist(), strict=True):
        repaired[sentence][position] = chunks.labels[i] if i >= 0 else None
    return repaired


class Faults(NamedTuple):
    """The labels that do not follow a scheme, by their places."""

    scheme: str
    strays: dict[Place, str]
    foreign: dict[Place, str]

    def message(self, name_place: Callable[[int, int], str] = "sentence {}, token {}".format) -> str:
        """Count the faults in one line, and name the first few. The line is empty if there are none."""
        scheme = f"the {self.scheme} scheme"
        parts = []
        for found, one, several in (
            (self.strays, f"stray label breaks {scheme}", f"stray labels break {scheme}"),
            (self.foreign, "label is not a span label", "labels are not span labels"),
        ):
            # Each label's first place comes before any label's second, so that a rare one is named too.
            firsts = {label: place for place, label in reversed(found.items())}
            places = sorted(list(dict.fromkeys([*sorted(firsts.values()), *found]))[:_PLACES_SHOWN])
            shown = [f"{found[place]!r} at {name_place(*place)}" for place in places]
            if found:
                listed = "; ".join(shown + ["..."] * (len(found) > len(shown)))
                parts.append(f"{len(found):,} {one if len(found) == 1 else several} ({listed})")
        return ", and ".join(parts)


def find_faults(tags: TagRows, scheme: str, labels: Iterable[str] = ()) -> Faults:
    """Find the stray and the foreign labels. The model's other `labels` help to tell which are foreign."""
    chunks, scheme = _chunks_among(tags, labels), scheme_named(scheme)
    strays, foreign = (
        dict(zip(chunks.places(faulty), map(chunks.labels.__getitem__, chunks.ids[faulty]), strict=True))
        for faulty in (chunks.strays(scheme), chunks.foreign)
    )
    return Faults(scheme, strays, foreign)
