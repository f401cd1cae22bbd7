"""Read a tagged corpus."""

import os
from collections.abc import Sequence
from typing import Any

from pyseqlab.formats.clusters import _lines


def read_tagged(
    path: str | os.PathLike[str],
    *,
    column: int | str | None = None,
    inputs: Sequence[int] | None = None,
    encoding: str = "utf-8-sig",
) -> tuple[list[list[Any]], list[list[str]]]:
    """(sentences, tags) of a CoNLL-U, column or word/TAG file."""
    lines = _lines(path, encoding)
    conllu = ".conllu" in os.fspath(path)
    if "/" in lines[0] and "\t" not in lines[0] and not conllu:
        pairs = [[item.rpartition("/") for item in line.split(" ")] for line in lines if line]
        return [[p[0] for p in row] for row in pairs], [[p[2] for p in row] for row in pairs]
    separator = "\t" if conllu or "\t" in lines[0] else " "
    names: dict[Any, int] = {"upos": 4, "xpos": 5, "feats": 6, None: 4 if conllu else 0}
    label = int(names.get(column, column or 0)) - 1
    kept = [number - 1 for number in inputs or [2 if conllu else 1]]
    sentences: list[list[Any]] = [[]]
    tags: list[list[str]] = [[]]
    for line in lines:
        row = line.split(separator)
        if not line.strip(" \t"):
            sentences.append([])
            tags.append([])
        elif not conllu or row[0].isdigit():
            sentences[-1].append(row[kept[0]] if len(kept) == 1 else tuple(row[i] for i in kept))
            tags[-1].append(row[label])
    return [row for row in sentences if row], [row for row in tags if row]
