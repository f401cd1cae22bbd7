"""Lexicons give words a class: a cluster, or the labels that they took in training."""

from collections.abc import Iterator, Mapping
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from pyseqlab.storage.model_file import (
    Archive,
    get_shared_strings,
    get_strings,
    put_shared_strings,
    put_strings,
)
from pyseqlab.text._spelling import lower_forms
from pyseqlab.text._strings import Strings


class Lexicon(Mapping[str, str]):
    """A read-only mapping from words to classes, in the form that the featurizer reads."""

    def __init__(self, words: Strings, entries: NDArray[np.integer], classes: Strings) -> None:
        self.words, self.entries, self.classes = words, np.ascontiguousarray(entries, np.int32), classes

    @classmethod
    def exact(cls, mapping: Mapping[str, str]) -> "Lexicon":
        """Make a lexicon of just the words in a mapping."""
        classes = Strings()
        entries = np.array([classes.find(name, grow=True) for name in mapping.values()], np.int32)
        return cls(Strings(mapping), entries, classes)

    @classmethod
    def from_mapping(cls, mapping: Mapping[str, str]) -> "Lexicon":
        """Make a lexicon that also has each word's lower case, by default in the first such word's class."""
        if isinstance(mapping, Lexicon):
            return mapping
        for word, name in mapping.items():
            if not isinstance(word, str) or not isinstance(name, str):
                raise TypeError(f"words and their classes must be str, not {word!r} and {name!r}")
        composed = {normalize("NFC", word): name for word, name in mapping.items()}
        forms, form_ids = lower_forms(Strings(composed))
        names = list(composed.values())
        for form, first in zip(forms, np.unique(form_ids, return_index=True)[1].tolist(), strict=True):
            composed.setdefault(form, names[first])
        return cls.exact(composed)

    def store(self, archive: Archive, name: str) -> None:
        put_shared_strings(archive, f"{name}/words", self.words)
        put_strings(archive, f"{name}/classes", self.classes)
        archive.put(f"{name}/entries", self.entries)

    @classmethod
    def restore(cls, archive: Archive, name: str) -> "Lexicon":
        words, classes = get_shared_strings(archive, f"{name}/words"), get_strings(archive, f"{name}/classes")
        entries = archive.get(f"{name}/entries", np.int32, len(words), within=range(-1, len(classes)))
        return cls(words, entries, classes)

    def __getitem__(self, word: str) -> str:
        number = self.words.find(word)
        if number < 0 or self.entries[number] < 0:
            raise KeyError(word)
        return self.classes[self.entries[number]]

    def __iter__(self) -> Iterator[str]:
        return (self.words[number] for number in np.flatnonzero(self.entries >= 0))

    def __len__(self) -> int:
        return int(np.count_nonzero(self.entries >= 0))

    def __repr__(self) -> str:
        return f"<lexicon of {len(self):,} words>"
