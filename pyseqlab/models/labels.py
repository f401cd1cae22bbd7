"""Labels, and the tags that name them."""

import functools
from collections.abc import Collection, Iterable, Sequence, Sized
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from pyseqlab import limits
from pyseqlab.features._batch import as_list
from pyseqlab.metrics import TagScores
from pyseqlab.models._labels import LabelSets, as_label, number_tags
from pyseqlab.text.printing import ways_to_spell

Label: TypeAlias = Any
"""A str, an int or a bool. All the labels of one model have the same type."""

Tag: TypeAlias = Label | Iterable[Label] | None
"""What is said of one token: its label, the labels that it may take, or None for any."""


class Labels(tuple[Label, ...]):
    """A model's labels, in the order of its tables' columns."""

    def __new__(cls, labels: Iterable[Label]) -> "Labels":
        plain = list(map(as_label, as_list(labels, "labels")))
        if not 1 <= len(plain) <= limits.MAX_LABELS:
            raise ValueError(
                f"there are {len(plain):,} distinct labels, and a model takes 1 to {limits.MAX_LABELS:,}"
                + ("; are the words and the labels swapped?" if plain else "")
            )
        if None in plain or len(set(map(type, plain))) > 1:
            raise TypeError(f"labels must be all str, all int or all bool, not {labels!r:.80}")
        if len(set(plain)) < len(plain):
            raise ValueError("labels lists a label twice")
        return super().__new__(cls, plain)

    @classmethod
    def sorted_from(cls, labels: Iterable[Label]) -> "Labels":
        """The distinct labels in order. Of those that differ only in Unicode form, the first is kept."""
        distinct: dict[Label, Label] = {}
        for label in labels:
            distinct.setdefault(_composed(label), label)
        return cls(sorted(distinct.values(), key=lambda label: (isinstance(label, str), label)))

    @property
    def names(self) -> list[str]:
        return list(map(str, self))

    @functools.cached_property
    def _ids(self) -> dict[Label, int]:
        others = {form: i for i, label in enumerate(self) for form in ways_to_spell(label)}
        return others | {label: i for i, label in enumerate(self)}

    def find(self, label: Label) -> int | None:
        """A label's place, in whichever Unicode form it is given, and with "1" and 1 as the same label."""
        if label in self._ids or (plain := as_label(label)) is None:
            return self._ids.get(label)
        return self._ids.get(_composed(str(plain)))

    def respelled(self, label: Label) -> Label:
        """A label as it is spelled here, if it is here."""
        place = self.find(label)
        return label if place is None else self[place]

    def resolve(self, tags: Iterable[Iterable[Tag]], predicted: list[list[Label]]) -> list[list[Label]]:
        """Gold tags as these labels spell them. A set becomes the predicted label, if it has that one."""
        lengths = np.array([len(row) for row in predicted], np.int64)
        gold, distinct, _ = number_tags(as_list(tags, "tags"), lengths, partial=True)
        options = {tag: [*map(self.respelled, named_by([tag]))] or [None] for tag in distinct}
        if all(labels == [tag] for tag, labels in options.items()):
            return gold
        return [
            [found if found in options[tag] else options[tag][0] for tag, found in zip(*rows, strict=True)]
            for rows in zip(gold, predicted, strict=True)
        ]

    def score(
        self, tags: Iterable[Iterable[Tag]], predicted: list[list[Label]], scheme: str | None = None
    ) -> TagScores:
        """Score predictions. A token whose tag is None is left out, and any label of a set is right."""
        return TagScores.of(self.resolve(tags, predicted), predicted, scheme)

    def sets(self, distinct: Sequence[Tag], ids: NDArray[np.int32]) -> LabelSets:
        """The set of each token, whose tag is `distinct[ids[token]]`. It has only these labels."""
        numbers: list[int] = []
        sets: list[Collection[int]] = []
        for tag in distinct:
            found = {place for place in map(self.find, named_by([tag])) if place is not None}
            members = range(len(self)) if tag is None else found
            if len(members) == 1:
                numbers.extend(members)
            else:
                numbers.append(len(self) + len(sets))
                sets.append(members)
        return LabelSets(np.array(numbers, np.int32).take(ids), len(self), sets)


def _composed(label: Label) -> Label:
    return normalize("NFC", label) if isinstance(label, str) else label


def named_by(tags: Iterable[Tag]) -> list[Label]:
    """Every label that some checked tags name."""
    sets = (sorted(tag, key=repr) if isinstance(tag, frozenset) else [tag] for tag in tags if tag is not None)
    return [label for labels in sets for label in labels]


def read_tags(
    tags: Iterable[Iterable[Tag]], lengths: Sequence[int], *, partial: bool = False
) -> list[list[Any]]:
    """The tags as lists, which must have these lengths. Only `partial` ones may be None or sets."""
    return number_tags(as_list(tags, "tags"), np.array(lengths, np.int64), partial=partial)[0]


def read_allowed(allowed: list[Any], sentences: Sequence[Sized], labels: Labels, first: int) -> LabelSets:
    """The labels allowed in some sentences, of which the first is the caller's number `first`."""
    lengths = [len(tokens) for tokens in sentences]
    rows = [
        [None] * n if row is None else as_list(row, "allowed")
        for row, n in zip(allowed, lengths, strict=True)
    ]
    for index, (row, length) in enumerate(zip(rows, lengths, strict=True), first):
        if len(row) != length:
            raise ValueError(f"sentence {index} has {length} tokens, but allowed has {len(row)} entries")
    rows, distinct, ids = number_tags(rows, np.array(lengths, np.int64), partial=True, first=first)
    for tag in distinct:
        if missing := [label for label in named_by([tag]) if labels.find(label) is None]:
            index, row = next((index, row) for index, row in enumerate(rows, first) if tag in row)
            raise ValueError(
                f"sentence {index}, token {row.index(tag)}: the model has no label {missing[0]!r}"
            )
    return labels.sets(distinct, ids)
