"""The features of whole texts, by id and by name."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.features._batch import FeatureBatch
from pyseqlab.models.classifier._documents import DocumentBatch, Ngrams
from pyseqlab.storage.model_file import Archive, get_strings, put_strings
from pyseqlab.text._strings import Strings, strings_from_arrays
from pyseqlab.text.characters import CHARACTER_CLASSES

PRESETS = {"basic": ("words",), "default": ("words", "pieces", "pairs", "triples")}

BIAS = "<BIAS>"
"""Every text has this feature, whose id is 0. Words are in lower case, so none can take its name."""

MOST_NGRAMS = 250_000
"""A model keeps this many pairs, and as many triples. Only a small corpus needs its rare ones."""

WORDS_AND_PIECES = 250
"""Pieces fill the average training text up to this size. Long texts have enough evidence without them."""


def check_preset(features: object) -> str:
    if not isinstance(features, str) or features not in PRESETS:
        raise ValueError(f"a classifier's features must be 'default' or 'basic', not {features!r}")
    return features


class NgramFeatures(NamedTuple):
    """A table for each kind of feature in a preset. Ids count on from one table to the next."""

    preset: str
    tables: list[Strings]
    rules: str
    """The scanner splits texts into words by the rules of this name."""
    is_cut: NDArray[np.bool_]
    """This says for each word whether its pieces are features too. Those of an unknown word always are."""
    stems: bool = False
    """If this is set, a word's only piece is its first four characters, as in format 1."""

    @classmethod
    def learn(cls, preset: str, texts: DocumentBatch) -> tuple["NgramFeatures", FeatureBatch]:
        rules = "between spaces" if preset == "basic" else "words"
        reader = Ngrams([Strings([BIAS] if kind == "words" else []) for kind in PRESETS[preset]], rules)
        batch, is_cut = reader.learn(texts, most_ngrams=MOST_NGRAMS, room=WORDS_AND_PIECES)
        return cls(preset, reader.tables, rules, is_cut), batch

    @property
    def size(self) -> int:
        return sum(map(len, self.tables))

    def by_kind(self, values: Mapping[str, float]) -> NDArray[np.float64]:
        """Give each feature the value of its kind."""
        return np.repeat([values[kind] for kind in PRESETS[self.preset]], list(map(len, self.tables)))

    def reader(self) -> Ngrams:
        return Ngrams(self.tables, self.rules, is_cut=self.is_cut, stems=self.stems)

    def encode(self, texts: DocumentBatch) -> FeatureBatch:
        return self.reader().encode(texts)

    def pruned(self, used: NDArray[np.bool_]) -> tuple["NgramFeatures", NDArray[np.int64]]:
        """Drop the pieces and n-grams that nothing uses. Return what is left, with its old ids."""
        if self.preset == "basic":
            return self, np.arange(len(used))
        words, pieces, pairs, triples = np.split(used.copy(), np.cumsum([*map(len, self.tables[:-1])]))
        halves = self.tables[3].to_arrays()[0].view(np.int32).reshape(-1, 2)[triples]
        words[:] = pairs[halves] = True
        halves = (pairs.cumsum(dtype=np.int32) - 1)[halves]
        tables = [
            self.tables[0],
            self.tables[1].take(np.flatnonzero(pieces)),
            self.tables[2].take(np.flatnonzero(pairs)),
            strings_from_arrays(halves.ravel().view(np.uint8), np.full(len(halves), 8, np.int64)),
        ]
        return self._replace(tables=tables), np.flatnonzero(np.concatenate([words, pieces, pairs, triples]))

    def names(self, ids: Iterable[int]) -> list[str]:
        """Name features, as in `good`, `exce-`, `-ell-`, `not good` and `<START> not bad`."""
        firsts = np.cumsum([0, *map(len, self.tables)]).tolist()
        return [self._name(feature, firsts) for feature in ids]

    def _name(self, feature: int, firsts: list[int]) -> str:
        words = self.tables[0]
        if feature < firsts[1]:
            return words[feature]
        if feature < firsts[2]:
            piece = self.tables[1][feature - firsts[1]]
            return f"{piece}-" if self.stems else f"-{piece}-".replace("- ", "").replace(" -", "")
        if feature < firsts[3]:
            ngram = self._halves(2, feature - firsts[2])
        else:
            left, right = self._halves(3, feature - firsts[3])
            ngram = [*self._halves(2, left), self._halves(2, right)[1]]
        return " ".join(words[word] if word else "<END>" if i else "<START>" for i, word in enumerate(ngram))

    def _halves(self, kind: int, number: int) -> list[int]:
        return memoryview(self.tables[kind].raw(number)).cast("i").tolist()

    def store(self, archive: Archive) -> None:
        archive.header |= {"features": self.preset, "word_rules": self.rules, "stems": self.stems}
        archive.put("is_cut", self.is_cut.view(np.uint8))
        for kind, table in zip(PRESETS[self.preset], self.tables, strict=True):
            put_strings(archive, kind, table)

    @classmethod
    def restore(cls, archive: Archive) -> "NgramFeatures":
        preset = check_preset(archive.header["features"])
        rules = archive.header["word_rules"]
        if not isinstance(rules, str) or rules not in CHARACTER_CLASSES:
            raise ValueError("its rules for splitting words are unknown")
        tables = [get_strings(archive, kind) for kind in PRESETS[preset]]
        if not tables[0] or tables[0][0] != BIAS:
            raise ValueError("the words do not start with the bias")
        for table in tables[:2]:
            _check_text(*table.to_arrays())
        for ngrams, parts in zip(tables[2:], tables[::2], strict=False):
            keys, sizes = ngrams.to_arrays()
            if (sizes != 8).any() or (keys.view(np.uint32) >= len(parts)).any():
                raise ValueError("an n-gram names a part that is not there")
        is_cut = archive.get("is_cut", np.uint8, len(tables[0]), within=range(2)).astype(bool)
        return cls(preset, tables, rules, is_cut, bool(archive.header["stems"]))


def _check_text(texts: NDArray[np.uint8], sizes: NDArray[np.int64]) -> None:
    """Raise a ValueError unless each string is UTF-8."""
    np.insert(texts, sizes.cumsum(), 0).tobytes().decode(errors="surrogatepass")
