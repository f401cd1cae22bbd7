"""A textbook HMM's tables as nested dicts of log probabilities."""

import math
import numbers
import re
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models.fitted import Scores
from pyseqlab.models.hmm.textbook import TextbookTable
from pyseqlab.models.hmm.word_table import UNKNOWN, WordTable, name_cells
from pyseqlab.models.labels import Label, Labels
from pyseqlab.text._strings import Strings

# A corpus may hold <UNK> as a word. Its key gains a backslash, as does any word that looks like that key.
_LIKE_UNKNOWN = re.compile(rf"\\*{UNKNOWN}")

_ROUNDING = 1e-9
"""How far above 0 the log of a probability that should be 1 may lie."""


class Tables(NamedTuple):
    initial: dict[Label, float]
    """initial[tag]"""
    transition: dict[Label, dict[Label, float]]
    """transition[tag][next tag]"""
    emission: dict[Label, dict[str, float]]
    """emission[tag][word], and emission[tag]["<UNK>"] for every word not listed."""


def by_name(labels: Labels, steps: Scores, emissions: WordTable) -> Tables:
    *rows, initial = (dict(zip(labels, row, strict=True)) for row in steps.tolist())
    emission = {
        label: {UNKNOWN: score} for label, score in zip(labels, emissions.unseen.tolist(), strict=True)
    }
    keys = ["\\" + word if _LIKE_UNKNOWN.fullmatch(word) else word for word in emissions.words]
    for (key, label), score in name_cells(emissions.cells, keys, labels):
        emission[label][key] = score
    return Tables(initial, dict(zip(labels, rows, strict=True)), emission)


def from_names(initial: Any, transition: Any, emission: Any) -> tuple[Labels, Scores, TextbookTable]:
    """The inverse of `by_name`, which checks its input."""
    initial = _checked_row("initial", initial)
    transition, emission = _checked_rows("transition", transition), _checked_rows("emission", emission)
    for tag, row in emission.items():
        _checked_keys(f"emission[{tag!r}]", row, str)
    labels = Labels.sorted_from(chain(initial, transition, *transition.values(), emission))
    index = {label: i for i, label in enumerate(labels)}
    steps = np.full((len(labels) + 1, len(labels)), -np.inf)
    for previous, row in chain(((index[label], row) for label, row in transition.items()), [(-1, initial)]):
        steps[previous, [index[label] for label in row]] = list(row.values())
    return labels, steps, _word_table([emission.get(label, {}) for label in labels])


def _word_table(rows: list[dict[str, float]]) -> TextbookTable:
    words, unseen = Strings(), np.array([row.pop(UNKNOWN, -np.inf) for row in rows])
    cells: dict[tuple[int, int], float] = {}
    for tag, row in enumerate(rows):
        for key, score in row.items():
            word = words.find(normalize("NFC", key[1:] if _LIKE_UNKNOWN.fullmatch(key) else key), True)
            if cells.setdefault((word, tag), score) != score:
                raise ValueError(
                    f"emission has the word {key!r} in two Unicode forms with different values; keep one"
                )
    ids, tags = np.array(list(cells), np.int64).reshape(-1, 2).T
    return TextbookTable(words, SparseMatrix.from_cells(len(words), ids, tags, list(cells.values())), unseen)


def _checked_keys(name: str, table: Any, kinds: Any = (str, numbers.Integral)) -> Mapping[Any, Any]:
    if not isinstance(table, Mapping):
        raise TypeError(f"{name} must be a dict, not {type(table).__name__}")
    for key in table:
        if not isinstance(key, kinds):
            raise TypeError(f"{name} has the key {key!r:.60}, but words must be str, and tags str or int")
    return table


def _checked_rows(name: str, table: Any) -> dict[Label, dict[Any, float]]:
    return {tag: _checked_row(f"{name}[{tag!r}]", row) for tag, row in _checked_keys(name, table).items()}


def _checked_row(name: str, row: Any) -> dict[Any, float]:
    for key, value in _checked_keys(name, row).items():
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name}[{key!r}] must be a number, not {type(value).__name__}")
        if math.isnan(value) or float(value) > _ROUNDING:
            raise ValueError(
                f"{name}[{key!r}] is {value}, but the tables hold log probabilities, from -inf to 0"
            )
    return {key: float(value) for key, value in row.items()}
