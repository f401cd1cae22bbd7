"""Span labels such as `B-PER`: their schemes, the spans they mark and the sequences they allow.

A label has a role (Begin, Inside, End, Single or Outside) and a type. A chunk is a span of tokens, as
conlleval reads it from the labels. A stray is a label whose role is not the one that the scheme gives to its
place in its chunk. A foreign label, such as `0` or `X`, is no span label at all. A tag that is not a string
is a partial label: it is unknown, so it is neither evidence nor a fault.
"""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Tags = Sequence[Sequence[Any]]
Place = tuple[int, int]
"""A sentence and a position in it, counted from 0."""
Indices = NDArray[np.intp]

SCHEMES = {
    "iob2": "BIIB",
    "iob1": "IIII",
    "bioes": "BIES",
    "bilou": "BIES",
    "bios": "BIIS",
    "ioe2": "IIEE",
    "ioe1": "IIII",
}
"""The roles of a chunk's first, middle and last token, and of a token alone. Ties go to the earlier scheme.

Where two chunks of one type touch, IOB1 begins the second with B, and IOE1 ends the first with E.
"""

_PARTING_ROLE = {"iob1": "B", "ioe1": "E"}
_ALIASES = {
    "iob2": "bio bio2 iob",
    "iob1": "bio1 io",
    "bioes": "iobes bieos bies bmes bmeso bmoes bmeos",
    "bilou": "biluo bioul",
    "bios": "iobs biso",
    "ioe2": "ioe",
}
_ROLE_OF_LETTER = dict(zip("BIMELSU", "BIIEESS", strict=True))
_ROLES = "BIESO?"
_B, _I, _E, _S, _O, _UNKNOWN = range(len(_ROLES))
_ROLE_FIRST = re.compile(r"(?P<letter>[BIMELSUbimelsu])(?:[-_](?P<type>.+))?", re.DOTALL)
_ROLE_LAST = re.compile(r"(?P<type>.+)[-_](?P<letter>[BIMELSUbimelsu])", re.DOTALL)
_A_FEW = 5
_PLACES_SHOWN = 5


class Span(NamedTuple):
    """A labelled stretch of a text. `text` is the characters `start` to `end - 1` of the text as given."""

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


def scheme_named(name: str) -> str:
    """The key in `SCHEMES` for a scheme's name or usual alias, in any case."""
    key = re.sub(r"[-_ ]", "", name.lower()) if isinstance(name, str) else None
    for scheme in SCHEMES:
        if key in (scheme, *_ALIASES.get(scheme, "").split()):
            return scheme
    raise ValueError(f"unknown scheme {name!r}: choose from {', '.join(SCHEMES)}")


class _Label(NamedTuple):
    role: str
    type: str
    letter: str = ""
    """The role as it is spelled, in upper case. Empty for a foreign label."""


@functools.lru_cache(maxsize=2**14)
def _parse(label: str, role_last: bool = False) -> _Label:
    if label in ("O", "o"):
        return _Label("O", "", "O")
    for pattern in (_ROLE_LAST, _ROLE_FIRST) if role_last else (_ROLE_FIRST, _ROLE_LAST):
        if match := pattern.fullmatch(label):
            letter = match["letter"].upper()
            return _Label(_ROLE_OF_LETTER[letter], match["type"] or "", letter)
    return _Label("S" if len(label) > 1 and label[:2].isalpha() else "O", str(label))


def _parse_all(labels: Sequence[str]) -> list[_Label]:
    """Labels that can be read from either end, such as `E-MAIL-B`, are read like most of the others."""
    last, first = (sum(map(bool, map(pattern.fullmatch, labels))) for pattern in (_ROLE_LAST, _ROLE_FIRST))
    return [_parse(label, last > first) for label in labels]


def role_and_type(label: str) -> tuple[str, str]:
    """A label's role, one of "BIESO", and its type. Only the outside label gives ("O", "").

    A foreign label is its own type. A word such as `MISC` is a chunk of one token, and `0` or `X` is in none.
    """
    return _parse(label)[:2]


def roles_and_types(labels: Sequence[str]) -> list[tuple[str, str]]:
    """`role_and_type` for a model's labels, which together settle whether the role comes first or last."""
    return [label[:2] for label in _parse_all(labels)]


def _roles_of(scheme: str) -> str:
    return SCHEMES[scheme] + _PARTING_ROLE.get(scheme, "") + "O"


def is_span_label(label: object, scheme: str | None = None) -> bool:
    """Whether this is `O`, or a role with an optional type: a role of `scheme`, or by default of any."""
    if not isinstance(label, str) or not _parse(label).letter:
        return False
    return scheme is None or _parse(label).role in _roles_of(scheme_named(scheme))


def _mostly_foreign(labels: Sequence[str]) -> bool:
    """Whether the foreign labels outnumber the others. A few never do beside a label such as `B-PER`."""
    foreign = sum(not _parse(label).letter for label in labels)
    return 2 * foreign > len(labels) and (foreign > _A_FEW or not _are_unmistakable(labels))


def check_span_labels(labels: Iterable[str], scheme: str) -> None:
    """Refuse labels that are mostly foreign, or that have a role which the scheme lacks."""
    labels, roles = list(labels), _roles_of(scheme_named(scheme))
    for label in labels:
        if not isinstance(label, str):
            raise TypeError(f"span labels must be strings, not {type(label).__name__}")
    parsed = _parse_all(labels)
    plain = _mostly_foreign(labels)
    for label, (role, _, letter) in zip(labels, parsed, strict=True):
        if role not in roles if letter else plain:
            raise ValueError(
                f"{label!r} is not a label of the {scheme} scheme, whose roles are "
                f"{', '.join(sorted(set(roles)))}, as in O or I-PER"
            )


def distinct_labels(tags: Tags) -> list[str]:
    """The labels in order of appearance, without the partial ones."""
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
        self.ids, self.labels, self.parsed = ids, labels, _parse_all(labels)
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
        goes_on, carries_on = self.roles <= _I, (self.roles == _I) | (self.roles == _E)
        self._same_type = across(inside & ~self.foreign, inside & ~self.foreign)
        self._same_type[1:-1] &= self.types[:-1] == self.types[1:]
        self._beside_unknown = across(unknown, inside) | across(inside, unknown)
        joined = across(goes_on, carries_on) & self._same_type
        self.starts, self.stops = (
            np.flatnonzero(inside & ~joined[:-1]),
            np.flatnonzero(inside & ~joined[1:]) + 1,
        )
        # Beside an unknown tag, a label's own role says whether its chunk reaches that far.
        self._joined = joined | across(unknown, carries_on) | across(goes_on, unknown)

    @classmethod
    def of(cls, tags: Tags, labels: Sequence[str] | None = None) -> "Chunks":
        """The chunks of lists of tags. `labels`, if given, holds every label that they use."""
        labels = distinct_labels(tags) if labels is None else labels
        number = {label: i for i, label in enumerate(labels)}
        try:
            ids = np.fromiter(map(number.__getitem__, chain.from_iterable(tags)), np.intp)
        except (KeyError, TypeError):
            ids = np.array(
                [number[tag] if isinstance(tag, str) else -1 for row in tags for tag in row], np.intp
            )
        return cls(ids, map(len, tags), labels)

    def places(self, tokens: NDArray[np.bool_]) -> list[Place]:
        """Where the marked tokens are."""
        indices = np.flatnonzero(tokens)
        sentences = np.searchsorted(self.offsets, indices, side="right") - 1
        return list(zip(sentences.tolist(), (indices - self.offsets[sentences]).tolist(), strict=True))

    def holding(self, tokens: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Which chunks hold a marked token."""
        before = np.concatenate([[0], np.cumsum(tokens)])
        held: NDArray[np.bool_] = before[self.stops] > before[self.starts]
        return held

    def proper_roles(self, scheme: str) -> NDArray[np.int8]:
        """The role that the scheme gives to each token."""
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
        strays: NDArray[np.bool_] = self.proper_roles(scheme) != self.roles
        return strays

    def mended(self, scheme: str) -> Indices:
        """Well-formed ids for the same chunks, with -1 throughout a chunk that the labels cannot spell."""
        spelling = np.full((len(_ROLES), len(self.type_names) + 1), -1)
        counts = np.bincount(self.ids + 1, minlength=len(self.labels) + 1)[1:]
        for i in np.argsort(counts, kind="stable"):  # Of two spellings, the commoner is written last.
            role, name, letter = self.parsed[i]
            if letter:
                spelling[_ROLES.index(role), self.type_names.index(name)] = i
        roles = self.proper_roles(scheme)
        ids = np.where(roles == self.roles, self.ids, spelling[roles, self.types])
        # A label that cannot stand alone is of use only if its type has a first label and a last one.
        first, _, last, single = map(_ROLES.index, SCHEMES[scheme])
        can_be_long = (spelling[first] >= 0) & (spelling[last] >= 0)
        lost = self.holding((ids < 0) | ((roles != single) & ~self.foreign & ~can_be_long[self.types]))
        ids[np.flatnonzero(self.inside)[np.repeat(lost, self.stops - self.starts)]] = -1
        return ids

    def well_formed(self, scheme: str) -> tuple[Indices, Indices]:
        """The starts and stops of the chunks that are spelled as the scheme demands."""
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
    """One sentence's chunks by conlleval's rules, under which a stray `I-X` opens a chunk."""
    chunks = Chunks.of([labels])
    for start, stop in zip(chunks.starts.tolist(), chunks.stops.tolist(), strict=True):
        yield Chunk(chunks.type_names[chunks.types[start]], start, stop)


def _are_unmistakable(labels: Sequence[str]) -> bool:
    """Whether some label is spelled as no plain tag is: B or I, and then a type."""
    return any(label[:2].upper() in ("B-", "B_", "I-", "I_") and len(label) > 2 for label in labels)


def _may_mark_spans(labels: Sequence[str]) -> bool:
    """Rule out plain tags, among which a letter such as `S`, or the end of `N-M`, only looks like a role."""
    parsed = _parse_all(labels)
    if _mostly_foreign(labels):
        return False
    letters = {label.letter for label in parsed}
    spelled = {(label.letter, label.type) for label in parsed}
    has_both_ends = any(
        (later, name) in spelled
        for letter, name in spelled
        for later in {"B": "IMEL", "I": "EL"}.get(letter, "")
    )
    if _are_unmistakable(labels) or has_both_ends or {"O", "B"} <= letters:
        return True
    # Labels such as `PER-I` and `S-PER` are weak evidence. They need an O, and no foreign word beside them.
    if "O" not in letters or any(not label.letter and label.role != "O" for label in parsed):
        return False
    return "I" in letters or {bool(label.type) for label in parsed if label.role != "O"} == {True}


def _bioes_or_bilou(letters: Counter[str]) -> str:
    return "bilou" if letters["L"] + letters["U"] > letters["E"] + letters["S"] else "bioes"


def scheme_of_labels(labels: Iterable[str]) -> str | None:
    """The scheme that a list of labels suggests, for a model whose training data is not at hand."""
    labels = list(labels)
    if not _may_mark_spans(labels):
        return None
    parsed = [label for label in _parse_all(labels) if label.letter and label.role != "O"]
    roles = Counter(label.role for label in parsed)
    usual = {role for role, count in roles.items() if 2 * count >= max(roles.values())}
    if {"B", "E"} <= usual or usual in ({"S"}, {"S", "E"}):
        return _bioes_or_bilou(Counter(label.letter for label in parsed))
    for role, scheme in ("S", "bios"), ("B", "iob2"), ("E", "ioe2"):
        if role in usual:
            return scheme
    return "ioe1" if roles["E"] > roles["B"] else "iob1"


def infer_scheme(tags: Tags, labels: Sequence[str] | None = None) -> str | None:
    """The scheme that most chunks in these label sequences follow, or None if the labels are plain tags.

    A caller that knows the distinct `labels` saves time by giving them.
    """
    labels = distinct_labels(tags) if labels is None else labels
    if not _may_mark_spans(labels):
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
    unmistakable = _are_unmistakable(labels)
    if 2 * min(faults.values()) > n_chunks:
        return None
    for scheme in sorted(faults, key=faults.__getitem__):
        if not unmistakable and 3 * faults[scheme] > n_chunks:
            break
        # More than a few chunks that cannot be mended are a habit of the data, which the scheme would erase.
        lost = np.count_nonzero(chunks.mended(scheme)[chunks.starts] < 0) if faults[scheme] else 0
        if lost <= max(_A_FEW, n_chunks / 10):
            return _bioes_or_bilou(letters) if scheme == "bioes" else scheme
    return None


def span_constraints(
    labels: Iterable[str] | Mapping[Any, str], scheme: str = "iob2", *, any_length: bool = True
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """(A, start, end) for a decoder: 0 where the scheme allows a step, and -inf where it does not.

    `labels` is a list, or a dict from index to label such as a Hugging Face model's `id2label`. A foreign
    label, such as `[PAD]`, may stand wherever `O` may. Where no label can stand alone, as with only `B` and
    `E`, `any_length` lets `B` do so, which leaves a path for a sentence of any length.
    """
    labels = _listed(labels)
    scheme = scheme_named(scheme)
    check_span_labels(labels, scheme)
    parsed = _parse_all(labels)
    roles = [label.role if label.letter else "O" for label in parsed]
    first, middle, last, single = list(SCHEMES[scheme])
    parting = _PARTING_ROLE.get(scheme, "")

    def among(wanted: str) -> NDArray[np.bool_]:
        return np.array([role in wanted for role in roles], bool)

    may_start = among(first + single + "O" + ("E" if scheme == "ioe1" else ""))
    may_end = among(last + single + "O" + ("B" if scheme == "iob1" else ""))
    if any_length and not (may_start & may_end).any():
        alone = among("B" if "B" in roles else "IE")
        may_start, may_end = may_start | alone, may_end | alone
    types = np.unique([label.type for label in parsed], return_inverse=True)[1]
    continues = np.outer(among(first + middle + parting), among(middle + last + parting))
    steps = np.outer(may_end, may_start) | (continues & (types[:, None] == types))
    return np.where(steps, 0.0, -np.inf), np.where(may_start, 0.0, -np.inf), np.where(may_end, 0.0, -np.inf)


def _listed(labels: Iterable[str] | Mapping[Any, str]) -> list[str]:
    if isinstance(labels, str):
        raise TypeError("labels must be a list of strings, not one string")
    if not isinstance(labels, Mapping):
        return list(labels)
    if all(isinstance(value, int | np.integer) for value in labels.values()):  # A label2id dict.
        by_index = {str(index): label for label, index in labels.items()}
    else:  # The keys are strings if the dict was read from JSON.
        by_index = {str(index): label for index, label in labels.items()}
    if by_index.keys() != set(map(str, range(len(labels)))):
        raise ValueError(f"a dict of labels must number them from 0 to {len(labels) - 1}")
    return [by_index[str(index)] for index in range(len(labels))]


def ill_formed(tags: Tags, scheme: str) -> list[Place]:
    """The place of each stray label."""
    chunks = Chunks.of(tags)
    return chunks.places(chunks.strays(scheme_named(scheme)))


def repair(tags: Tags, scheme: str, labels: Iterable[str] = ()) -> list[list[Any]]:
    """The same chunks in well-formed labels, using only those in `tags` and `labels`.

    A chunk that these cannot spell becomes None throughout. Partial and foreign labels stay as they are.
    """
    chunks = Chunks.of(tags, list(dict.fromkeys([*distinct_labels(tags), *labels])))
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
        """One line that counts the faults and names the first few. It is empty if there are none."""
        parts = []
        for found, one, several in (
            (
                self.strays,
                f"stray label breaks the {self.scheme} scheme",
                f"stray labels break the {self.scheme} scheme",
            ),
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


def find_faults(tags: Tags, scheme: str) -> Faults:
    """The stray and the foreign labels."""
    chunks, scheme = Chunks.of(tags), scheme_named(scheme)
    strays, foreign = (
        dict(zip(chunks.places(marked), map(chunks.labels.__getitem__, chunks.ids[marked]), strict=True))
        for marked in (chunks.strays(scheme), chunks.foreign)
    )
    return Faults(scheme, strays, foreign)
