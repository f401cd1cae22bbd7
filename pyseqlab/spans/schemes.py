"""The span schemes: the role and type that a label spells, and the sequences that each scheme allows."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Constraints = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]

SCHEMES = {
    "iob2": "BIIB",
    "iob1": "IIII",
    "bioes": "BIES",
    "bilou": "BIES",
    "bios": "BIIS",
    "ioe2": "IIEE",
    "ioe1": "IIII",
}
"""Each scheme gives these roles to a chunk's first, middle and last token, and to a token alone.

When one is inferred, ties go to the earlier. Where two chunks of one type touch, IOB1 begins the second with
B, and IOE1 ends the first with E.
"""

PARTING_ROLE = {"iob1": "B", "ioe1": "E"}
_ALIASES = {
    "iob2": "bio bio2 iob",
    "iob1": "bio1 io",
    "bioes": "iobes bieos bies bmes bmeso bmoes bmeos",
    "bilou": "biluo bioul",
    "bios": "iobs biso",
    "ioe2": "ioe",
}
_ROLE_OF_LETTER = dict(zip("BIMELSU", "BIIEESS", strict=True))
_ROLE_FIRST = re.compile(r"(?P<letter>[BIMELSUbimelsu])(?:[-_](?P<type>.+))?", re.DOTALL)
_ROLE_LAST = re.compile(r"(?P<type>.+)[-_](?P<letter>[BIMELSUbimelsu])", re.DOTALL)
A_FEW = 5
"""Up to this many foreign labels, or chunks that cannot be mended, are taken as slips in the data."""


def scheme_named(name: str) -> str:
    """Return the key in `SCHEMES` for a scheme's name or usual alias, in any case."""
    key = re.sub(r"[-_ ]", "", name.lower()) if isinstance(name, str) else None
    for scheme in SCHEMES:
        if key in (scheme, *_ALIASES.get(scheme, "").split()):
            return scheme
    raise ValueError(f"unknown scheme {name!r}: choose from {', '.join(SCHEMES)}")


class ParsedLabel(NamedTuple):
    role: str
    type: str
    letter: str = ""
    """This is the role as it is spelled, in upper case. It is empty for a foreign label."""


@functools.lru_cache(maxsize=2**14)
def _parse(label: str, *, role_last: bool = False) -> ParsedLabel:
    if label in ("O", "o"):
        return ParsedLabel("O", "", "O")
    for pattern in (_ROLE_LAST, _ROLE_FIRST) if role_last else (_ROLE_FIRST, _ROLE_LAST):
        if match := pattern.fullmatch(label):
            letter = match["letter"].upper()
            return ParsedLabel(_ROLE_OF_LETTER[letter], match["type"] or "", letter)
    return ParsedLabel("S" if len(label) > 1 and label[:2].isalpha() else "O", str(label))


def are_bare(labels: Sequence[str]) -> bool:
    """Tell whether labels are types without roles, as `PERSON` is in the IO scheme. Each then counts as I."""
    parsed = list(map(_parse, labels))
    return all(x.letter in ("", "O") for x in parsed) and any(x.role != "O" for x in parsed)


def parse_labels(labels: Sequence[str]) -> list[ParsedLabel]:
    """Parse labels. One that can be read from either end, such as `E-MAIL-B`, is read like most others."""
    if are_bare(labels):
        return [x if x.role == "O" else ParsedLabel("I", x.type, "I") for x in map(_parse, labels)]
    last, first = (sum(map(bool, map(pattern.fullmatch, labels))) for pattern in (_ROLE_LAST, _ROLE_FIRST))
    return [_parse(label, role_last=last > first) for label in labels]


def role_and_type(label: str) -> tuple[str, str]:
    """Return a label's role, one of "BIESO", and its type. Only the outside label gives ("O", "").

    A foreign label is its own type. A word such as `MISC` is a chunk of one token, and `0` or `X` is in none.
    """
    return _parse(label)[:2]


def roles_and_types(labels: Sequence[str]) -> list[tuple[str, str]]:
    """Give `role_and_type` of a model's labels, which together settle whether the role comes first."""
    return [label[:2] for label in parse_labels(labels)]


def roles_of(scheme: str) -> str:
    return SCHEMES[scheme] + PARTING_ROLE.get(scheme, "") + "O"


def is_span_label(label: object, scheme: str | None = None) -> bool:
    """Tell whether a label is `O`, or a role with an optional type: one of `scheme`, or of any scheme."""
    if not isinstance(label, str) or not _parse(label).letter:
        return False
    return scheme is None or _parse(label).role in roles_of(scheme_named(scheme))


def are_unmistakable(labels: Sequence[str]) -> bool:
    """Tell whether some label is spelled as no plain tag is: B or I, and then a type."""
    return any(label[:2].upper() in ("B-", "B_", "I-", "I_") and len(label) > 2 for label in labels)


def mostly_foreign(labels: Sequence[str]) -> bool:
    """Tell whether foreign labels outnumber the others. A few never do beside a label such as `B-PER`."""
    foreign = sum(not _parse(label).letter for label in labels)
    return 2 * foreign > len(labels) and (foreign > A_FEW or not are_unmistakable(labels))


def check_span_labels(labels: Iterable[str], scheme: str, *, any_role: bool = False) -> None:
    """Refuse labels that are mostly foreign, and unless `any_role`, a role which the scheme lacks."""
    labels, roles = list(labels), roles_of(scheme_named(scheme))
    for label in labels:
        if not isinstance(label, str):
            raise TypeError(f"span labels must be strings, not {type(label).__name__}")
    if are_bare(labels) and scheme_named(scheme) == "iob1":
        return
    plain = mostly_foreign(labels)
    for label, (role, _, letter) in zip(labels, map(_parse, labels), strict=True):
        if not (any_role or role in roles) if letter else plain:
            raise ValueError(
                f"{label!r} is not a label of the {scheme} scheme, whose roles are "
                f"{', '.join(sorted(set(roles)))}, as in O or I-PER"
            )


def in_every_role(labels: Sequence[str], scheme: str) -> list[str]:
    """Spell the types of some labels in each role of a scheme, in the manner of those labels."""
    letters = "BILU" if scheme == "bilou" else roles_of(scheme).removesuffix("O")
    spelled = {}
    for label, (_, name, letter) in zip(labels, parse_labels(labels), strict=True):
        if letter not in ("", "O") and name != label:
            at = 0 if label[2:] == name and label[0].upper() == letter else len(label) - 1
            cased = letters.lower() if label[at].islower() else letters
            spelled[name] = [label[:at] + new + label[at + 1 :] for new in cased]
    return [label for group in spelled.values() for label in group]


def span_constraints(labels: Iterable[str] | Mapping[Any, str], scheme: str = "iob2") -> Constraints:
    """Return (A, start, end) for a decoder: 0 where the scheme allows a step, and -inf where it does not.

    `labels` is a list, or a dict from index to label such as a Hugging Face model's `id2label`. A foreign
    label, such as `[PAD]`, may stand wherever `O` may. Where no label can stand alone, as with only `B` and
    `E`, `B` may do so, which leaves a path for a sentence of any length.
    """
    labels = _listed(labels)
    scheme = scheme_named(scheme)
    check_span_labels(labels, scheme)
    return scheme_tables(labels, scheme)


def scheme_tables(labels: Sequence[str], scheme: str, *, any_length: bool = True) -> Constraints:
    """Give `span_constraints` without checking the labels. No path has one whose role the scheme lacks.

    `any_length` is false for models of format 1, which never let a label such as `B` stand alone.
    """
    parsed = parse_labels(labels)
    roles = [label.role if is_span_label(name) else "O" for name, label in zip(labels, parsed, strict=True)]
    first, middle, last, single = list(SCHEMES[scheme])
    parting = PARTING_ROLE.get(scheme, "")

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
    if all(isinstance(value, int | np.integer) for value in labels.values()):  # This is a label2id dict.
        by_index = {str(index): label for label, index in labels.items()}
    else:  # The keys are strings if the dict was read from JSON.
        by_index = {str(index): label for index, label in labels.items()}
    if by_index.keys() != set(map(str, range(len(labels)))):
        raise ValueError(f"a dict of labels must number them from 0 to {len(labels) - 1}")
    return [by_index[str(index)] for index in range(len(labels))]
