"""Word clusters in the `paths` format, and word lists."""

import gzip
import os


def _lines(path: str | os.PathLike[str], encoding: str) -> list[str]:
    opener = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    with opener(path, "rt", encoding=encoding) as file:
        return file.read().split("\n")


def read_clusters(path: str | os.PathLike[str], *, encoding: str = "utf-8-sig") -> dict[str, str]:
    """{word: bits} from lines of `bits<TAB>word<TAB>count`."""
    return {row[1]: row[0] for line in _lines(path, encoding) if len(row := line.split("\t")) > 1}


def read_word_list(path: str | os.PathLike[str], *, encoding: str = "utf-8-sig") -> list[str]:
    """The entries of a file that has one on each line."""
    return [word for line in _lines(path, encoding) if (word := line.strip(" \t"))]
