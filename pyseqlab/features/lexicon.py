"""Lexicons give words a class: a cluster, membership of a list, or the labels they took in training."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features.templates import LIST_NAME
from pyseqlab.formats.clusters import read_clusters, read_word_list
from pyseqlab.storage.atomic import Path
from pyseqlab.storage.model_file import Archive
from pyseqlab.storage.strings import get_strings, put_strings
from pyseqlab.text._spelling import lower_forms
from pyseqlab.text._strings import Strings


class Lexicon(Mapping[str, str]):
    """A read-only mapping from lower-cased words to classes, in the form that the extractor reads."""

    def __init__(self, words: Strings, entries: NDArray[np.integer], classes: Strings) -> None:
        self.words, self.entries, self.classes = words, np.ascontiguousarray(entries, np.int32), classes

    @classmethod
    def from_mapping(cls, mapping: Mapping[str, str]) -> "Lexicon":
        """Where words differ only in case, the first gives the class."""
        if isinstance(mapping, Lexicon):
            return mapping
        for word, name in mapping.items():
            if not isinstance(word, str) or not isinstance(name, str):
                raise TypeError(f"words and their classes must be str, not {word!r} and {name!r}")
        by_form = {normalize("NFC", word): name for word, name in mapping.items()}
        words, lower_ids = lower_forms(Strings(by_form))
        classes = Strings()
        entries = np.array([classes.find(name, True) for name in by_form.values()], np.int32)
        return cls(words, entries[np.unique(lower_ids, return_index=True)[1]], classes)

    def store(self, archive: Archive, name: str) -> None:
        put_strings(archive, f"{name}/words", self.words)
        put_strings(archive, f"{name}/classes", self.classes)
        archive.put(f"{name}/entries", self.entries)

    @classmethod
    def restore(cls, archive: Archive, name: str) -> "Lexicon":
        words, classes = get_strings(archive, f"{name}/words"), get_strings(archive, f"{name}/classes")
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


def given_lexicons(
    clusters: Path | Mapping[str, str] | None, word_lists: Mapping[str, Path | Iterable[str]] | None
) -> dict[str, Lexicon]:
    """The user's clusters and word lists, by the name that templates know them by."""
    lexicons = {}
    if isinstance(clusters, str | os.PathLike):
        clusters = read_clusters(clusters)
    if not isinstance(clusters, Mapping | None) or not isinstance(word_lists, Mapping | None):
        raise TypeError(
            "clusters must be a path or a dict, and word_lists a dict from names to paths or words"
        )
    if clusters is not None:
        lexicons["cluster"] = Lexicon.from_mapping(clusters)
    for name, words in (word_lists or {}).items():
        if not re.fullmatch(LIST_NAME, f"list:{name}"):
            raise ValueError(f"a word list's name takes letters, digits, '.', '-' and '_' only, not {name!r}")
        listed = read_word_list(words) if isinstance(words, str | os.PathLike) else words
        lexicons[f"list:{name}"] = (
            listed if isinstance(listed, Lexicon) else Lexicon.from_mapping(_places(listed))
        )
    return lexicons


def _places(entries: Iterable[str]) -> dict[str, str]:
    """Where each word stands in a list's entries, which may be phrases: alone, first, inside or last."""
    places = defaultdict(set)
    for entry in entries:
        if not isinstance(entry, str):
            raise TypeError(f"a word list must hold str, not {type(entry).__name__}")
        words = normalize("NFC", entry).lower().split()
        if words:
            places[" ".join(words)].add("alone")
        for i, word in enumerate(words if len(words) > 1 else []):
            places[word].add("first" if i == 0 else "last" if i == len(words) - 1 else "inside")
    return {word: " ".join(sorted(found)) for word, found in places.items()}
