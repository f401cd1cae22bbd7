"""A lemma is an edit of its word, chosen with the word's tag in view.

A word that training saw with its tag gets the commonest lemma that it had. For any other, the training words
with the same endings vote for their edits: the longer the shared ending, the more a vote counts (Witten-Bell
smoothing). An edit gains if it leads to a lemma or keeps a stem that training saw. Case is chosen last.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from pyseqlab.models._lemmas import Guesser, Votes, case_of, in_case, look_up, lower_case
from pyseqlab.models.labels import Label, Labels, read_tags
from pyseqlab.storage.model_file import Archive, get_strings, put_strings
from pyseqlab.text._strings import Strings

Edit = tuple[str, str, str, str]
"""An edit is a word's start, the start that its lemma has instead, and the same two for the end."""

UNKNOWN = "_"

LONGEST_SEARCHED = 100
"""A word and its lemma are searched for this many shared characters at most."""


class Lemmatiser:
    """This holds each different (word, tag, lemma) of training, the commonest first."""

    def __init__(self, entries: list[tuple[str, Label, str]]) -> None:
        self.entries = entries
        self._known: dict[Label, dict[str, str]] = {}
        for word, tag, lemma in reversed(entries):
            self._known.setdefault(tag, {})[word] = lemma

    @classmethod
    def learn(
        cls,
        sentences: list[list[Any]],
        tags: Sequence[Sequence[Label]],
        lemmas: Iterable[Iterable[str | None]],
    ) -> "Lemmatiser":
        """Count the lemmas that are known. None is unknown, and so is `_` unless it is the word."""
        counts = Counter(
            entry for row in zip(sentences, tags, lemmas, strict=True) for entry in zip(*row, strict=True)
        )
        merged: Counter[tuple[str, Label, str]] = Counter()
        for (token, tag, lemma), count in counts.items():
            word = token if isinstance(token, str) else token[0]
            if lemma and (lemma != UNKNOWN or word == UNKNOWN):
                merged[normalize("NFC", word), tag, normalize("NFC", lemma)] += count
        if all(lemma == UNKNOWN for _, _, lemma in merged):
            raise ValueError("there is nothing to train on: no lemma is known")
        return cls([entry for entry, _ in merged.most_common()])

    def predict(self, sentences: list[list[Any]], tags: list[list[Label]]) -> list[list[str]]:
        return look_up(sentences, tags, self._known, vars(self).get("_guesser") or self._guess)

    def _guess(self, word: str, tag: Label) -> str:
        return self._guesser(word, tag)

    @functools.cached_property
    def _guesser(self) -> Guesser:
        """Counting the votes takes a moment, so it waits for the first new word."""
        return _count_votes(self.entries)

    def store(self, archive: Archive, labels: Labels) -> None:
        strings = Strings()
        rows = [
            (strings.find(a, grow=True), labels.find(tag), strings.find(b, grow=True))
            for a, tag, b in self.entries
        ]
        put_strings(archive, "lemmas", strings)
        archive.put("lemmas/entries", np.array(rows, np.int64))

    @classmethod
    def restore(cls, archive: Archive, labels: Labels) -> "Lemmatiser | None":
        if "lemmas/entries" not in archive.arrays:
            return None
        strings, rows = list(get_strings(archive, "lemmas")), archive.get("lemmas/entries", np.int64, None, 3)
        return (
            cls([(strings[a], labels[tag], strings[b]) for a, tag, b in rows.tolist()]) if len(rows) else None
        )


def check_lemmas(sentences: Sequence[Sequence[Any]], lemmas: Iterable[Iterable[Any]]) -> list[list[Any]]:
    try:
        rows = read_tags(lemmas, list(map(len, sentences)), partial=True)
    except (TypeError, ValueError) as error:
        raise type(error)(f"in lemmas, {error}".replace(" tags", " lemmas")) from None
    if not {type(lemma) for row in rows for lemma in row} <= {str, type(None)}:
        raise TypeError("a lemma must be a str, or None if it is unknown")
    return rows


def _count_votes(entries: list[tuple[str, Label, str]]) -> Guesser:
    coarse = {tag: str(tag).partition("|")[0] for _, tag, _ in entries}
    spellings: dict[str, dict[str, list[str]]] = defaultdict(dict)
    fits: dict[str, list[list[int]]] = defaultdict(lambda: [[0] * 4 for _ in range(3)])
    lowered: dict[tuple[str, Label, str], None] = {}
    for word, tag, lemma in entries:
        lowered[lower_case(word), tag, (lower := lower_case(lemma))] = None
        spellings[coarse[tag]].setdefault(lower, []).append(lemma)
        counts = fits[coarse[tag]][case_of(word)]
        for case in range(4):
            counts[case] += in_case(case, word, lower) == lemma
    numbers = {name: i for i, name in enumerate(fits, len(coarse) + 1)}
    cases = {name: [max((3, 0, 1, 2), key=counts.__getitem__) for counts in fits[name]] for name in fits}
    groups = {tag: (i, numbers[x], cases[x], spellings[x]) for i, (tag, x) in enumerate(coarse.items(), 1)}

    backwards = sum((word[:1] != lemma[:1]) - (word[-1:] != lemma[-1:]) for word, _, lemma in lowered) > 0
    words, lemmas = ([entry[i][:: -1 if backwards else 1] for entry in lowered] for i in (0, 2))
    edits = list(map(_edit, words, lemmas))
    stems = {word[len(edit[0]) : len(word) - len(edit[2])] for word, edit in zip(words, edits, strict=True)}
    distinct = {edit: i for i, edit in enumerate(dict.fromkeys(edits))}
    chosen = np.array([distinct[edit] for edit in edits], np.int64)
    voters = np.array([(*groups[tag][:2], 0) for _, tag, _ in lowered], np.int64)
    return Guesser(Votes(words, list(distinct), chosen, voters, set(lemmas), stems), groups, backwards)


def _edit(word: str, lemma: str) -> Edit:
    """Find the edit that keeps the start that a word shares with its lemma, or else their longest part."""
    a, b, size = 0, 0, min(len(word), len(lemma), LONGEST_SEARCHED if word != lemma else len(word))
    while word[:size] != lemma[:size]:
        size -= 1
    if size < min(2, len(word), len(lemma)) and len(word) + len(lemma) < 2 * LONGEST_SEARCHED:
        from difflib import SequenceMatcher  # Every model imports this module, and few need that one.

        a, b, size = SequenceMatcher(None, word, lemma, autojunk=False).find_longest_match()
    return word[:a], lemma[:b], word[a + size :], lemma[b + size :]
