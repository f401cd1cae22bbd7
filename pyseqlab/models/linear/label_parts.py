"""The parts of compound labels, through which rare labels borrow evidence from common ones.

A part is named by the pattern of the labels that have it: `NNG*` begins with that field, `*JX` ends with it,
`*Case=Gen*` holds it, and `N???g*` is a positional tag with those characters in those places.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from pyseqlab.models.labels import Label, Labels
from pyseqlab.models.linear._feature_scorer import Parts
from pyseqlab.spans import is_span_label, role_and_type
from pyseqlab.storage.model_file import Archive

FEWEST_LABELS = 64
"""Fewer labels than this get no parts, unless they mark spans."""

RARE_SHARE = 0.05
"""The rarest labels, with this share of the tokens between them, count as rare."""

LONGEST_POSITIONAL = 20
"""Only this many characters of a positional tag give parts."""


def _fields(label: str) -> list[str]:
    return [field for field in re.split(r"[|+.:;_\s-]+", label) if field]


def _by_fields(label: str) -> list[str]:
    fields = _fields(label)
    return [f"{fields[0]}*", f"*{fields[-1]}", *(f"*{field}*" for field in fields)] if fields else []


def _by_position(label: str) -> list[str]:
    places = enumerate(label[1:LONGEST_POSITIONAL])
    return [f"{label[:1]}*", *(f"{label[0]}{'?' * gap}{character}*" for gap, character in places)]


def _by_span(label: str) -> list[str]:
    role, span_type = role_and_type(label)
    letter = label[0] if label[1:] == f"-{span_type}" else role  # BILOU's L and U keep their own letters.
    return [f"{letter}-*", f"*-{span_type}"] if span_type and is_span_label(label) else []


def _any_parts(label: str) -> set[str]:
    return {*_by_span(label), *_by_fields(label), *_by_position(label)}


class LabelParts:
    """The columns of a weight table: the labels, then the parts, each with the labels that have it."""

    def __init__(self, labels: Labels, owners: Mapping[str, list[int]] | None = None) -> None:
        self.labels, self._owners = labels, dict(owners or {})
        self.columns = [*labels, *self._owners]

    @classmethod
    def find(cls, labels: Labels, scheme: str | None) -> "LabelParts":
        """Find the parts that some labels share. Of those shared by the same labels, the first is kept."""
        if scheme:
            patterns = _by_span
        elif len(labels) < FEWEST_LABELS:
            return cls(labels)
        elif len({field for label in labels.names for field in _fields(label)}) < len(labels) / 2:
            patterns = _by_fields
        else:
            patterns = _by_position
        owners = defaultdict(list)
        for i, label in enumerate(labels.names):
            for name in dict.fromkeys(patterns(label)):
                owners[name].append(i)
        names: dict[tuple[int, ...], str] = {}
        for name, ids in owners.items():
            if 1 < len(ids) < len(labels) and name not in labels:
                names.setdefault(tuple(ids), name)
        return cls(labels, {name: owners[name] for name in names.values()})

    @staticmethod
    def among(names: list[str]) -> list[str]:
        """Pick the names that are parts of at least two of the others."""
        counts = Counter(part for name in names for part in _any_parts(name) - {name})
        return [name for name in names if counts[name] > 1]

    def extended(self, labels: Labels) -> "LabelParts":
        """Keep the same parts for more labels. Each new label gets the parts that it matches."""
        index = {label: i for i, label in enumerate(labels)}
        if dropped := set(self.labels).difference(labels):
            raise ValueError(f"labels leaves out {min(dropped)!r}, which the model has learned; use fit")
        owners = {name: [index[self.labels[i]] for i in ids] for name, ids in self._owners.items()}
        for label in sorted(set(labels).difference(self.labels)):
            for name in owners.keys() & _any_parts(str(label)):
                owners[name].append(index[label])
        return LabelParts(labels, owners)

    def columns_of(self, label: Label) -> list[Label]:
        """List a label and its parts."""
        i = self.labels.index(label) if label in self.labels else -1
        return [label, *(name for name, ids in self._owners.items() if i in ids)]

    def spread(self, table: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn scores by column into scores by label, by adding each part's score to its labels'."""
        scores = table[:, : len(self.labels)].copy()
        for column, ids in enumerate(self._owners.values(), len(self.labels)):
            scores[:, ids] += table[:, [column]]
        return scores

    def without_rare(self, counts: NDArray[np.integer]) -> NDArray[np.intp] | None:
        """List the columns that are worth weights of their own, given how often each label occurs.

        A rare label that is made of fields is told as well by those alone. Other parts, such as the digits
        that two numbers share, may mean nothing, and then every column is needed.
        """
        if not any(name[0] == name[-1] == "*" for name in self._owners):
            return None
        rarest = np.argsort(counts, kind="stable")
        rare = rarest[counts[rarest].cumsum() < RARE_SHARE * counts.sum()]
        told_apart = Counter(map(tuple, members := self._members()))
        rare = [k for k in rare if len(members[k]) > 1 and told_apart[tuple(members[k])] == 1]
        return np.setdiff1d(np.arange(len(self.columns)), rare)

    def compile(self, held: NDArray[np.intp] | None = None) -> Parts:
        return Parts(self._members(), len(self._owners), held)

    def _members(self) -> list[list[int]]:
        members: list[list[int]] = [[] for _ in self.labels]
        for part, ids in enumerate(self._owners.values()):
            for i in ids:
                members[i].append(part)
        return members

    def store(self, archive: Archive) -> None:
        archive.header["parts"] = self._owners

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "LabelParts":
        owners = archive.header["parts"]
        if not all(type(i) is int and 0 <= i < len(labels) for ids in owners.values() for i in ids):
            raise ValueError("a label part belongs to no label")
        return cls(labels, owners)
