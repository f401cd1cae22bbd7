"""Word lists, such as gazetteers and dictionaries. An entry counts only where all of it occurs."""

from collections.abc import Iterable, Iterator
from typing import Any
from unicodedata import normalize

from pyseqlab.features._knowledge import PLACES, PhraseMatcher, joined_forms
from pyseqlab.features.lexicon import Lexicon
from pyseqlab.storage.model_file import Archive, get_strings, put_strings
from pyseqlab.text._strings import Strings


class WordList:
    """The entries of a list, in the lower-cased form in which they are matched."""

    classes = Strings(
        " ".join(place for bit, place in enumerate(PLACES) if places >> bit & 1)
        for places in range(2 ** len(PLACES))
    )
    """Each set of places is one value of the attribute `list:NAME`."""

    def __init__(self, phrases: Strings) -> None:
        self.matcher = PhraseMatcher(phrases)

    @classmethod
    def from_entries(cls, entries: Iterable[str]) -> "WordList":
        if isinstance(entries, WordList):
            return entries
        if isinstance(entries, Lexicon):  # In a list of format 1, each whole entry is "alone".
            entries = [word for word, places in entries.items() if "alone" in places]
        return cls(joined_forms(map(_composed, entries)))

    def store(self, archive: Archive, name: str) -> None:
        put_strings(archive, f"{name}/phrases", self.matcher.phrases)

    @classmethod
    def restore(cls, archive: Archive, name: str) -> "WordList | Lexicon":
        """Read a stored list. Format 1 has a lexicon, which gives a word its places in any context."""
        if f"{name}/entries" in archive.arrays:
            return Lexicon.restore(archive, name)
        return cls(get_strings(archive, f"{name}/phrases"))

    def __iter__(self) -> Iterator[str]:
        return iter(self.matcher.phrases)

    def __len__(self) -> int:
        return len(self.matcher.phrases)

    def __reduce__(self) -> tuple[Any, ...]:
        return WordList, (self.matcher.phrases,)

    def __repr__(self) -> str:
        return f"<word list of {len(self):,} entries>"


def _composed(entry: object) -> str:
    if not isinstance(entry, str):
        raise TypeError(f"a word list must hold str, not {type(entry).__name__}")
    return normalize("NFC", entry)
