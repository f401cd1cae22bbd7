"""Finding a sentence's words in its raw text."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyseqlab.text._scanner import scan

SPACE = re.compile(r"\s*")

MOST_WORDS = 8
"""One token of a text may stand for at most this many words."""

MOST_RUNS = 4
"""A token that does not spell its words may have at most this many runs."""

MOST_IN_A_ROW = 3
"""At most this many tokens in a row may fail to spell their words."""


class SurfaceToken(NamedTuple):
    """A stretch of text and its words: one, or several for a token such as `zum`."""

    start: int
    end: int
    words: Sequence[str]


def align(words: Sequence[str], text: str) -> list[SurfaceToken] | None:
    """The tokens of a text, which cover all but its white space. None if the words are not this text's.

    Where the text stops spelling the words, the least of both is skipped after which it spells them again.
    """
    tokens: list[SurfaceToken] = []
    i = position = n_spelled = n_settled = 0
    while True:
        while i < len(words) and (found := _find(words[i], text, position)):
            tokens.append(SurfaceToken(*found, words[i : i + 1]))
            i, position, n_spelled = i + 1, found[1], n_spelled + 1
        if i == len(words) and not text[position:].strip():
            return tokens if 5 * n_spelled >= len(words) else None
        # The `zu` of `zum` may have been found, but the token is the whole run.
        while len(tokens) > n_settled and _is_inside_run(text, position):
            i, position, n_spelled = i - 1, tokens.pop().start, n_spelled - 1
        skipped = _skip(words, i, text, _after_space(text, position))
        if not skipped:
            return None
        tokens += skipped
        n_settled = len(tokens)
        i, position = i + sum(len(token.words) for token in skipped), skipped[-1].end


def _is_inside_run(text: str, position: int) -> bool:
    if not 0 < position < len(text) or not text[position - 1 : position + 1].isalpha():
        return False
    return len(scan(text[position - 1 : position + 1])[0]) == 1


def _after_space(text: str, position: int) -> int:
    space = SPACE.match(text, position)
    return space.end() if space else position


def _find(word: str, text: str, position: int) -> tuple[int, int] | None:
    """The offsets of a word, if it comes next."""
    start = position if text[position : position + 1].strip() else _after_space(text, position)
    return (start, start + len(word)) if word and text.startswith(word, start) else None


def _skip(words: Sequence[str], first: int, text: str, start: int) -> list[SurfaceToken] | None:
    """The fewest words and runs from here, as tokens, after which the words and the text agree again."""
    starts, ends = ((offsets[:MOST_RUNS] + start).tolist() for offsets in scan(text[start : start + 200])[:2])
    counts = range(1, min(MOST_WORDS, len(words) - first) + 1)
    for _, count, n_runs in sorted((n + 2 * j, n, j + 1) for n in counts for j in range(len(ends))):
        if _agree(words[first + count : first + count + 2], text, ends[n_runs - 1]):
            runs = list(zip(starts[:n_runs], ends, strict=False))
            if tokens := list(_share_out(words[first : first + count], runs)):
                return tokens
    return None


def _share_out(words: Sequence[str], runs: list[tuple[int, int]]) -> Iterator[SurfaceToken]:
    """Give each of some neighbouring tokens an equal share of the words, or yield nothing if that fails."""
    # Signs that are respelled one for one, such as `("` as `-LRB-` and two backquotes, stay apart.
    are_signs = len(words) == len(runs) and all(end == start + 1 for start, end in runs)
    stretches = runs[:1]
    for start, end in runs[1:]:
        if start == stretches[-1][1] and not are_signs:
            stretches[-1] = stretches[-1][0], end
        else:
            stretches.append((start, end))
    share, left_over = divmod(len(words), len(stretches))
    if not left_over and len(stretches) <= MOST_IN_A_ROW:
        for i, (start, end) in enumerate(stretches):
            yield SurfaceToken(start, end, words[i * share : (i + 1) * share])


def _agree(words: Sequence[str], text: str, position: int) -> bool:
    """Whether the text goes on with the first of these words as a whole, or with both. None match its end."""
    for word in words:
        found = _find(word, text, position)
        if not found:
            return False
        position = found[1]
        if not _is_inside_run(text, position):
            return True
    return len(words) == 2 or not text[position:].strip()
