"""The features of whole texts, by id and by name."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.features._ngrams import Ngrams
from pyseqlab.features._texts import TextBatch
from pyseqlab.storage.model_file import Archive
from pyseqlab.storage.strings import get_strings, put_strings
from pyseqlab.text._strings import Strings, strings_from_arrays
from pyseqlab.text.characters import RULES

PRESETS = {"basic": ("words",), "default": ("words", "stems", "pairs", "triples")}

BIAS = "<BIAS>"
"""Feature 0, which every text has. Words are in lower case, so none can take a name in capitals."""

MOST_RUNS = 250_000
"""Pairs, and triples, that a model keeps. A small corpus needs its rare ones, and a large one does not."""


def check_preset(features: object) -> str:
    if not isinstance(features, str) or features not in PRESETS:
        raise ValueError(f"a classifier's features must be 'default' or 'basic', not {features!r}")
    return features


class Tables(list[Strings]):
    """A table for each kind of feature, and the name of the scanner's rules that gave the words in them."""

    def __init__(self, tables: Iterable[Strings], rules: str) -> None:
        super().__init__(tables)
        self.rules = rules

    def reader(self) -> Ngrams:
        return Ngrams(self, self.rules)


class TextFeatures(NamedTuple):
    """A table for each kind of feature in a preset."""

    preset: str
    tables: Tables

    @classmethod
    def learn(cls, preset: str, texts: TextBatch) -> tuple["TextFeatures", FeatureBatch]:
        rules = "between spaces" if preset == "basic" else "words"
        reader = Ngrams([Strings([BIAS] if kind == "words" else []) for kind in PRESETS[preset]], rules)
        batch = reader.learn(texts, MOST_RUNS)
        return cls(preset, Tables(reader.tables, rules)), batch

    @property
    def size(self) -> int:
        return sum(map(len, self.tables))

    def encode(self, texts: TextBatch) -> FeatureBatch:
        return self.tables.reader().encode(texts)

    def prune(self, used: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Forget the stems and runs that nothing uses. Returns the old id of each feature left."""
        if self.preset == "basic":
            return np.arange(len(used))
        words, stems, pairs, triples = np.split(used.copy(), np.cumsum([*map(len, self.tables[:-1])]))
        halves = self.tables[3].to_arrays()[0].view(np.int32).reshape(-1, 2)[triples]
        words[:] = pairs[halves] = True
        halves = (pairs.cumsum(dtype=np.int32) - 1)[halves]
        self.tables[1:] = [
            self.tables[1].take(np.flatnonzero(stems)),
            self.tables[2].take(np.flatnonzero(pairs)),
            strings_from_arrays(halves.ravel().view(np.uint8), np.full(len(halves), 8, np.int64)),
        ]
        return np.flatnonzero(np.concatenate([words, stems, pairs, triples]))

    def names(self, ids: Iterable[int]) -> list[str]:
        """Such as `good`, `exce-`, `not good` and `<START> not bad`."""
        firsts = np.cumsum([0, *map(len, self.tables)]).tolist()
        return [self._name(feature, firsts) for feature in ids]

    def _name(self, feature: int, firsts: list[int]) -> str:
        words = self.tables[0]
        if feature < firsts[1]:
            return words[feature]
        if feature < firsts[2]:
            return self.tables[1][feature - firsts[1]] + "-"
        if feature < firsts[3]:
            run = self._halves(2, feature - firsts[2])
        else:
            left, right = self._halves(3, feature - firsts[3])
            run = [*self._halves(2, left), self._halves(2, right)[1]]
        return " ".join([words[word] if word else "<END>" if i else "<START>" for i, word in enumerate(run)])

    def _halves(self, kind: int, number: int) -> list[int]:
        return memoryview(self.tables[kind].raw(number)).cast("i").tolist()

    def store(self, archive: Archive) -> None:
        archive.header["features"] = self.preset
        archive.header["word_rules"] = self.tables.rules
        for kind, table in zip(PRESETS[self.preset], self.tables, strict=True):
            put_strings(archive, kind, table)

    @classmethod
    def restore(cls, archive: Archive) -> "TextFeatures":
        preset = check_preset(archive.header["features"])
        # Format 1 does not name its rules.
        rules = archive.header.get("word_rules", "between spaces" if preset == "basic" else "format 1 words")
        if not isinstance(rules, str) or rules not in RULES:
            raise ValueError("its rules for splitting words are unknown")
        tables = Tables((get_strings(archive, kind) for kind in PRESETS[preset]), rules)
        if not tables[0] or tables[0][0] != BIAS:
            raise ValueError("the words do not start with the bias")
        for table in tables[:2]:
            _check_text(*table.to_arrays())
        for runs, parts in zip(tables[2:], tables[::2], strict=False):
            keys, sizes = runs.to_arrays()
            if (sizes != 8).any() or (keys.view(np.uint32) >= len(parts)).any():
                raise ValueError("a run of words names a part that is not there")
        return cls(preset, tables)


def _check_text(texts: NDArray[np.uint8], sizes: NDArray[np.int64]) -> None:
    """Raise a ValueError unless each string is UTF-8."""
    np.insert(texts, sizes.cumsum(), 0).tobytes().decode(errors="surrogatepass")
