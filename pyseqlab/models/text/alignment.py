"""Finding a sentence's words in its raw text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pyseqlab.text._scanner import scan

SPACE = re.compile(r"\s*")
MOST_WORDS = 8
"""That a stretch of text may stand for without spelling them out."""

MOST_RUNS = 4
"""In such a stretch."""


class Token(NamedTuple):
    """A stretch of text and its words: one, or several for a token such as `zum`."""

    start: int
    end: int
    words: Sequence[str]


def align(words: Sequence[str], text: str) -> list[Token] | None:
    """The tokens of a text, which cover all but its white space. None if the words are not this text's."""
    tokens: list[Token] = []
    i = position = 0
    while True:
        while i < len(words) and (found := _find(words[i], text, position)):
            tokens.append(Token(*found, words[i : i + 1]))
            i, position = i + 1, found[1]
        if i == len(words) and not text[position:].strip():
            break
        # The `zu` of `zum` was found, but the token is all of the run.
        while tokens and len(tokens[-1].words) == 1 and text[position - 1 : position + 1].isalpha():
            if position == len(text):
                break
            i, position = i - 1, tokens.pop().start
        token = _unspelled(words, i, text, _skip_space(text, position))
        if token is None or (tokens and token.start < tokens[-1].end):
            return None
        tokens.append(token)
        i, position = i + len(token.words), token.end
    return tokens


def _skip_space(text: str, position: int) -> int:
    space = SPACE.match(text, position)
    return space.end() if space else position


def _find(word: str, text: str, position: int) -> tuple[int, int] | None:
    """The offsets of a word, if it comes next. Any white space matches a space inside it."""
    start = _skip_space(text, position)
    if text.startswith(word, start) and word == word.strip() and word:
        return start, start + len(word)
    if len(parts := word.split()) < 2:
        return None
    match = re.compile(r"\s+".join(map(re.escape, parts))).match(text, start)
    return match.span() if match else None


def _unspelled(words: Sequence[str], first: int, text: str, start: int) -> Token | None:
    """The fewest words and runs from here, after which the words and the text agree again."""
    ends = (scan(text[start : start + 200])[1][:MOST_RUNS] + start).tolist()
    counts = range(1, min(MOST_WORDS, len(words) - first) + 1)
    for _, count, end in sorted((n + 2 * j, n, end) for n in counts for j, end in enumerate(ends)):
        if _agree(words[first + count : first + count + 2], text, end, first + count + 2 > len(words)):
            return Token(start, end, words[first : first + count])
    return None


def _agree(words: Sequence[str], text: str, position: int, to_the_end: bool) -> bool:
    """Whether the first word is next and whole, or both are next."""
    for word in words:
        found = _find(word, text, position)
        if not found:
            return False
        position = found[1]
        if not text[position - 1 : position + 1].isalpha():
            return True
    return not to_the_end or not text[position:].strip()
