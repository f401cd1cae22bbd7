"""Read word vectors from a text file of GloVe, word2vec or fastText, or from words and an array."""

import codecs
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from pyseqlab.formats.text_input import TextStream, suffix_of

MAX_FILE_WORDS = 200_000
"""Only this many words are read. Files of vectors have frequent words first, then millions of rare ones."""

CUT_WORD_BYTES = 98
"""The word2vec tool cuts longer words to this size, even in the middle of a character."""

NOT_UTF8 = "this is not UTF-8 text: save the vectors in that encoding, and not in word2vec's binary format"


class WordVectors(NamedTuple):
    """`table` has a vector for each of `pieces`, which are whole words unless `subwords` is true."""

    pieces: list[bytes]
    """The pieces are in UTF-8. Among subwords, one that begins a word has a space before it."""
    table: NDArray[Any]
    subwords: bool = False
    replacements: Mapping[str, str] = {}
    """These characters are replaced before a word is split into pieces. A space begins a new word."""


def check_finite(vectors: WordVectors, source: str) -> WordVectors:
    faulty = np.flatnonzero(~np.isfinite(vectors.table).all(axis=1))
    if len(faulty):
        word = vectors.pieces[faulty[0]].decode(errors="replace").strip()
        raise ValueError(f"{source}: the vector of {word!r} holds NaN or an infinite number")
    return vectors


def _utf8(word: str) -> bytes:
    return normalize("NFC", word).encode(errors="surrogatepass")


def vectors_from_pair(pair: Any) -> WordVectors:
    """Check and convert a pair of words and an array that has a row for each."""
    if not isinstance(pair, tuple | list) or len(pair) != 2 or not isinstance(pair[0], Iterable):
        raise TypeError(f"vectors must be a path, 'hf://NAME' or (words, array), not {type(pair).__name__}")
    words = list(pair[0])
    if isinstance(pair[0], str | set | frozenset) or not all(isinstance(word, str) for word in words):
        raise TypeError("vectors must be (words, array), where the words are a list of str")
    try:
        with np.errstate(over="ignore"):
            table = np.ascontiguousarray(pair[1], np.float32)
    except (TypeError, ValueError):
        raise ValueError("vectors: the array must hold numbers, in rows of one length") from None
    if table.ndim != 2 or len(table) != len(words) or not table.size:
        raise ValueError(
            f"vectors: the array must have a row of numbers for each of the {len(words):,} words, "
            f"but its shape is {table.shape}"
        )
    return check_finite(WordVectors(list(map(_utf8, words)), table), "vectors")


class _VectorStream(TextStream):
    """`vectors` has no setting for the encoding, so the usual advice to name one does not apply."""

    def _misencoded(self, line: int) -> ValueError:
        return self.fault(line, NOT_UTF8)


def read_vectors(path: str) -> WordVectors:
    """Read lines of a word and its numbers. A first line of two integers gives the table's shape."""
    if suffix_of(path) in (".bin", ".zip", ".safetensors"):
        raise ValueError(
            f"{path}: vectors are read from a text file such as .txt or .vec, which may be gzipped, "
            "or from the folder of a Hugging Face model"
        )
    words: list[bytes] = []
    rows: list[NDArray[np.float32]] = []
    n_words = width = 0
    with open(path, "rb") as file, np.errstate(over="ignore"):
        # Latin-1 passes the bytes on as they are. A word may be cut short, or hold Unicode's white space.
        stream = _VectorStream(file, path, "latin-1")
        lines = (line.encode("latin-1").removeprefix(codecs.BOM_UTF8).split() for line in stream.lines())
        filled = ((number, fields) for number, fields in enumerate(lines, 1) if fields)
        for number, fields in itertools.takewhile(lambda _: len(words) < MAX_FILE_WORDS, filled):
            if not width and len(fields) == 2 and all(map(bytes.isdigit, fields)):
                n_words, width = map(int, fields)
                continue
            width = width or _count_numbers(fields)
            try:
                word, row = _word_and_vector(fields, width)
            except UnicodeError:
                raise stream.fault(number, NOT_UTF8) from None
            except ValueError as error:
                raise stream.fault(number, str(error)) from None
            words.append(word)
            rows.append(row)
        if not words:
            raise stream.fault(None, "there are no vectors in the file")
        if len(words) < min(n_words, MAX_FILE_WORDS):
            raise stream.fault(None, f"the file is cut short: it has {len(words):,} of {n_words:,} words")
    return WordVectors(words, np.stack(rows))


def _word_and_vector(fields: list[bytes], width: int) -> tuple[bytes, NDArray[np.float32]]:
    """Read one line's fields. A few of GloVe's words hold spaces, so the numbers are counted from the end."""
    if not width:
        raise ValueError("expected a word and its numbers, with spaces between them")
    word = fields[:-width]
    try:
        row = np.array(fields[-width:], np.float32)
    except ValueError:
        word = []
    if not word or _count_numbers(word):
        b"".join(fields).decode()  # Binary data is the likelier cause, if this fails.
        raise ValueError(f"expected a word and {width} numbers, but found {_count_numbers(fields)} numbers")
    if not np.isfinite(row).all():
        raise ValueError("the vector holds NaN or an infinite number")
    text = b" ".join(word)
    return _utf8(text.decode(errors="replace" if len(text) >= CUT_WORD_BYTES else "strict")), row


def _count_numbers(fields: list[bytes]) -> int:
    """Count the numbers that end a line. Its first field is a word, even if it is a numeral."""
    for count, field in enumerate(reversed(fields[1:])):
        try:
            float(field)
        except ValueError:
            return count
    return len(fields) - 1
