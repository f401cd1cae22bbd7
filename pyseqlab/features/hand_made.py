"""Features that the caller made: one table of names gives each an id."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyseqlab.errors import warn
from pyseqlab.features._batch import FeatureBatch, HandMadeBatch, as_list
from pyseqlab.storage.model_file import Archive, get_strings, put_strings
from pyseqlab.text._strings import Strings

TOKENS_SAMPLED = 200
"""This many tokens are looked at to tell whether tuples are columns or the names of features."""


def is_hand_made(token: Any) -> bool:
    return isinstance(token, list | Mapping | Set | np.ndarray)


def typical_token(sentences: Iterable[Any]) -> tuple[Any, Iterator[Any]]:
    """Return a token that shows what kind the sentences have, and the sentences, as if still unread.

    To python-crfsuite a tuple is a list of feature names, and here it is a word with columns. Tuples whose
    lengths vary cannot be columns, so they are taken as lists. Others get a warning if they look like names.
    """
    if isinstance(sentences, str | Mapping) or not isinstance(sentences, Iterable):
        as_list(sentences, "sentences")
    rest, seen, tokens = iter(sentences), list[list[Any]](), list[Any]()
    for sentence in rest:
        seen.append(as_list(sentence, f"sentence {len(seen)}"))
        tokens += seen[-1][:TOKENS_SAMPLED]
        if tokens and (len(tokens) >= TOKENS_SAMPLED or not isinstance(tokens[0], tuple)):
            break
    token = tokens[0] if tokens else ""
    if tokens and all(isinstance(other, tuple) for other in tokens):
        n_unusual = len(tokens) - max(Counter(map(len, tokens)).values())
        are_names = _look_like_names(tokens)
        # A few of another length are more likely a fault in a table, which the reader of columns will name.
        if n_unusual > (0 if are_names else max(2, len(tokens) // 10)):
            token = list(token)
        elif are_names:
            warn(
                f"a tuple such as {token!r:.80} is read as a word and its columns; "
                "if these are the names of features, as for CRFsuite, make each token a list",
            )
    return token, chain(seen, rest)


def _look_like_names(tokens: list[tuple[Any, ...]]) -> bool:
    """Tell whether nearly all the first cells are like `name=value` or `name:value`, or are one string."""
    words = [str(token[0]) for token in tokens if token]
    n_named = sum(bool(re.match(r"[^=:]+[=:](?!//).", word)) for word in words)
    return n_named > 0.9 * len(words) or (len(set(words)) == 1 and len(set(map(repr, tokens))) > 5)


class HandMadeFeatures:
    """Hand-made features, which a linear model uses like WordFeatures. Names match as bytes."""

    kind = "features"
    n_columns = 0

    def __init__(self, table: Strings | None = None, *, cut_at_nul: bool = False) -> None:
        self._table, self._cut_at_nul = table or Strings(), cut_at_nul
        self._block_sizes: dict[str, int] = {}

    def sizes(self) -> list[int]:
        return [len(self._table)]

    def reader(self, *, grow: bool = False) -> HandMadeBatch:
        return HandMadeBatch(self._table, self._block_sizes, grow=grow, cut_at_nul=self._cut_at_nul)

    def learn(self, batch: HandMadeBatch, gold: NDArray[np.int32], labels: Sequence[str]) -> FeatureBatch:
        """Return the batch as it is, since reading it gave its features their ids."""
        return batch

    def encode(self, sentences: Iterable[Any]) -> FeatureBatch:
        """Return the features of some sentences, leaving out those without an id."""
        return self.reader().read(sentences)

    def describe(self, tokens: Iterable[Any]) -> list[dict[str, float]]:
        """Name every feature of each token, including those that have no id here."""
        scratch = HandMadeFeatures(cut_at_nul=self._cut_at_nul)
        ends, ids, values = scratch.reader(grow=True).read([tokens]).to_arrays()
        mentions = list(zip(scratch.names(ids), values.tolist(), strict=True))
        described = [dict[str, float]() for _ in ends[1:]]
        for token, (start, stop) in zip(described, pairwise(ends), strict=True):
            for name, value in mentions[start:stop]:
                token[name] = token.get(name, 0) + value
        return described

    def prune(self, n_weights: NDArray[np.int64]) -> NDArray[np.int64]:
        """Forget the features without weights, and return the old id of each one left."""
        kept = np.flatnonzero(n_weights)
        if len(kept) < len(n_weights):
            self._table = self._table.take(kept)
        return kept

    def names(self, ids: NDArray[np.integer]) -> list[str]:
        return [_as_text(self._table.raw(number)) for number in ids.tolist()]

    def store(self, archive: Archive) -> None:
        archive.header |= {"blocks": self._block_sizes, "cut_at_nul": self._cut_at_nul}
        put_strings(archive, "features", self._table)

    @classmethod
    def restore(cls, archive: Archive) -> "HandMadeFeatures":
        features = cls(get_strings(archive, "features"), cut_at_nul=bool(archive.header["cut_at_nul"]))
        features._block_sizes = {name: int(size) for name, size in archive.header["blocks"].items()}
        return features


def _as_text(name: bytes) -> str:
    """Decode a name, which need not be UTF-8 if it was given as bytes."""
    try:
        return name.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return name.decode(errors="surrogateescape")
