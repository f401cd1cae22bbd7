"""The chunks that rows of labels spell."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.spans.schemes import SCHEMES, parse_labels

TagRows = Sequence[Sequence[Any]]
Place = tuple[int, int]
"""A place is a sentence and a position in it, counted from 0."""

Offsets = NDArray[np.int32]
"""These have a row for each word, with its start and its end in a text."""

_ROLES = "BIESO?"
_B, _I, _E, _S, _O, _UNKNOWN = range(len(_ROLES))


class Span(NamedTuple):
    """A labelled part of a text. `text` is the characters `start` to `end - 1` of the text as given."""

    start: int
    end: int
    label: str
    text: str
    confidence: float | None


class Chunk(NamedTuple):
    """The tokens `start` to `stop - 1` of a sentence. `type` is empty for bare `B` and `I` labels."""

    type: str
    start: int
    stop: int

    def span(self, text: str, offsets: Sequence[Sequence[Any]], confidence: float | None = None) -> Span:
        """Place this chunk in a text, given a row that begins with a start and an end for each token."""
        start, end = offsets[self.start][0], offsets[self.stop - 1][1]
        return Span(start, end, self.type, text[start:end], confidence)


def distinct_labels(tags: TagRows) -> list[str]:
    """Return the labels in order of appearance, without the partial ones."""
    try:
        found = dict.fromkeys(chain.from_iterable(tags))
    except TypeError:  # A set of labels cannot be a key.
        found = dict.fromkeys(tag for row in tags for tag in row if isinstance(tag, str))
    return [str(tag) for tag in found if isinstance(tag, str)]


class Chunks:
    """The chunks of many sentences, as arrays. Tokens are counted through all the sentences.

    `ids` has each token's index in `labels`, or -1 if it is unknown. Chunk `i` is the tokens `starts[i]` to
    `stops[i] - 1`, and its type is `type_names[types[starts[i]]]`.
    """

    def __init__(self, ids: NDArray[np.integer[Any]], lengths: Iterable[int], labels: Sequence[str]) -> None:
        self.ids, self.labels, self.parsed = ids, labels, parse_labels(labels)
        self.offsets = np.cumsum([0, *lengths])
        self.type_names = sorted({label.type for label in self.parsed})
        number = {name: i for i, name in enumerate(self.type_names)}
        self.roles = np.array([*(_ROLES.index(label.role) for label in self.parsed), _UNKNOWN], np.int8)[ids]
        self.types = np.array([*(number[label.type] for label in self.parsed), 0], np.int32)[ids]
        self.foreign = np.array([*(not label.letter for label in self.parsed), False])[ids]
        self.inside = inside = self.roles < _O

        # These have an entry for the gap before each token, and one for the gap after the last.
        def across(left: NDArray[np.bool_], right: NDArray[np.bool_]) -> NDArray[np.bool_]:
            gaps = np.zeros(len(ids) + 1, bool)
            gaps[1:-1] = left[:-1] & right[1:]
            gaps[self.offsets] = False
            return gaps

        unknown = self.roles == _UNKNOWN
        self._goes_on = goes_on = self.roles <= _I
        self._carries_on = carries_on = (self.roles == _I) | (self.roles == _E)
        self._same_type = across(inside & ~self.foreign, inside & ~self.foreign)
        self._same_type[1:-1] &= self.types[:-1] == self.types[1:]
        self._beside_unknown = across(unknown, inside) | across(inside, unknown)
        joined = across(goes_on, carries_on) & self._same_type
        self.starts = np.flatnonzero(inside & ~joined[:-1])
        self.stops = np.flatnonzero(inside & ~joined[1:]) + 1
        # Beside an unknown tag, a label's own role says whether its chunk reaches that far.
        self._joined = joined | across(unknown, carries_on) | across(goes_on, unknown)

    @classmethod
    def of(cls, tags: TagRows, labels: Sequence[str] | None = None) -> "Chunks":
        """Return the chunks of lists of tags. `labels`, if given, holds every label that they use."""
        labels = distinct_labels(tags) if labels is None else labels
        number = {label: i for i, label in enumerate(labels)}
        try:
            ids = np.fromiter(map(number.__getitem__, chain.from_iterable(tags)), np.intp)
        except (KeyError, TypeError):
            numbers = (number[tag] if isinstance(tag, str) else -1 for tag in chain.from_iterable(tags))
            ids = np.fromiter(numbers, np.intp)
        return cls(ids, map(len, tags), labels)

    def links(self) -> NDArray[np.int32]:
        """Three rows, with a number for each token: what it leads, what it follows, and whether it is inside.

        Two neighbours are in one chunk if the first leads what the second follows.
        """
        leads = np.where(self._goes_on & ~self.foreign, self.types, -1)
        follows = np.where(self._carries_on & ~self.foreign, self.types, -2)
        return np.array([leads, follows, self.inside], np.int32)

    def by_sentence(self, *, strict_in: str | None = None) -> list[list[Chunk]]:
        """List each sentence's chunks: all of them, or those that are well formed in a scheme."""
        starts, stops = self.well_formed(strict_in) if strict_in else (self.starts, self.stops)
        sentences = np.searchsorted(self.offsets, starts, "right") - 1
        firsts, rows = self.offsets[sentences], [list[Chunk]() for _ in self.offsets[1:]]
        columns = sentences, self.types[starts], starts - firsts, stops - firsts
        for sentence, type, start, stop in zip(*(column.tolist() for column in columns), strict=True):
            rows[sentence].append(Chunk(self.type_names[type], start, stop))
        return rows

    def places(self, tokens: NDArray[np.bool_]) -> list[Place]:
        """List the places of the tokens for which `tokens` is true."""
        indices = np.flatnonzero(tokens)
        sentences = np.searchsorted(self.offsets, indices, side="right") - 1
        return list(zip(sentences.tolist(), (indices - self.offsets[sentences]).tolist(), strict=True))

    def holding(self, tokens: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Tell which chunks hold a token for which `tokens` is true."""
        before = np.concatenate([[0], np.cumsum(tokens)])
        held: NDArray[np.bool_] = before[self.stops] > before[self.starts]
        return held

    def proper_roles(self, scheme: str) -> NDArray[np.int8]:
        """Return the role that the scheme gives to each token."""
        first, middle, last, single = map(_ROLES.index, SCHEMES[scheme])
        before, after = self._joined[:-1], self._joined[1:]
        roles = np.array([single, first, last, middle], np.int8)[2 * before + after]
        parted = (self._same_type | self._beside_unknown) & ~self._joined
        if scheme == "iob1":
            roles[parted[:-1]] = _B
        elif scheme == "ioe1":
            roles[parted[1:]] = _E
        return np.where(self.inside & ~self.foreign, roles, self.roles)

    def strays(self, scheme: str) -> NDArray[np.bool_]:
        """Tell which tokens have another role than the scheme gives them."""
        strays: NDArray[np.bool_] = self.proper_roles(scheme) != self.roles
        return strays

    def mended(self, scheme: str) -> NDArray[np.intp]:
        """Return well-formed ids for the same chunks, with -1 throughout one that the labels cannot spell."""
        label_for = np.full((len(_ROLES), len(self.type_names) + 1), -1)
        counts = np.bincount(self.ids + 1, minlength=len(self.labels) + 1)[1:]
        for i in np.argsort(counts, kind="stable"):  # Of two spellings, the commoner is written last.
            role, name, letter = self.parsed[i]
            if letter:
                label_for[_ROLES.index(role), self.type_names.index(name)] = i
        roles = self.proper_roles(scheme)
        ids = np.where(roles == self.roles, self.ids, label_for[roles, self.types])
        # A label that cannot stand alone is of use only if its type has a first label and a last one.
        first, _, last, single = map(_ROLES.index, SCHEMES[scheme])
        can_be_long = (label_for[first] >= 0) & (label_for[last] >= 0)
        lost = self.holding((ids < 0) | ((roles != single) & ~self.foreign & ~can_be_long[self.types]))
        ids[np.flatnonzero(self.inside)[np.repeat(lost, self.stops - self.starts)]] = -1
        return ids

    def well_formed(self, scheme: str) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the starts and stops of the chunks that are spelled as the scheme demands."""
        strays = self.strays(scheme)
        if scheme != "iob1":
            kept = ~self.holding(strays)
            return self.starts[kept], self.stops[kept]
        # As in seqeval, a B that parts no two chunks is void, and an I after it opens the chunk. Nor does a
        # lone B count before a B of another type.
        void_begin = np.append(strays & (self.roles == _B), False)
        starts = self.starts + void_begin[self.starts]
        before_void = void_begin[self.stops] & ~np.isin(self.stops, self.offsets)
        kept = (starts < self.stops) & ~((self.roles[self.stops - 1] == _B) & before_void)
        kept &= ~self.holding(strays & (self.roles != _B))
        return starts[kept], self.stops[kept]


def find_spans(labels: Sequence[str]) -> Iterator[Chunk]:
    """Find one sentence's chunks by conlleval's rules, under which a stray `I-X` opens a chunk."""
    return iter(Chunks.of([labels]).by_sentence()[0])
