"""Turn a tool's offsets into offsets of Python characters.

Tools count in different ways, and an export does not say which. So each way is tried. The spans' own texts
rule some out, and of the rest, the right one puts the spans' edges at the edges of words.
"""

import re
from bisect import bisect_right
from collections import Counter
from itertools import combinations, compress, pairwise
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from pyseqlab.formats.exports.task import Mark, Task
from pyseqlab.formats.text_input import option
from pyseqlab.text._scanner import scan

UNITS = ("characters", "utf-16")


class _Quirk(NamedTuple):
    """Some characters that a tool may count as `width`, and not as one."""

    characters: re.Pattern[str]
    width: int


_UTF16 = _Quirk(re.compile("[\U00010000-\U0010ffff]"), 2)
_QUIRKS = (
    _UTF16,
    _Quirk(re.compile("(?<=\r)\n"), 0),
    _Quirk(re.compile("\\A\ufeff"), 0),
    _Quirk(re.compile("[\u0300-\u036f\u3099\u309a]"), 0),  # Accents that were split off after annotation.
)

Counting = frozenset[_Quirk]
"""A way to count. With no quirk, it is Python's."""


def in_characters(tasks: list[Task], units: str | None) -> list[list[Mark]]:
    """The marks of some tasks that one tool wrote, checked against their texts."""
    if units not in (None, *UNITS):
        raise ValueError(f"offsets must be {' or '.join(map(repr, UNITS))}, not {units!r}")
    readings = [_readings(task, units) for task in tasks]
    votes: Counter[tuple[_Quirk, bool]] = Counter()
    for task, fitting in zip(tasks, readings, strict=True):
        for quirk in _quirks_of(task):
            if len(verdicts := {quirk in counting for counting in fitting}) == 1:
                votes[quirk, verdicts.pop()] += 1

    # Where a text allows several ways, the other texts decide.
    chosen = []
    for task, fitting in zip(tasks, readings, strict=True):
        best = max(fitting, key=lambda counting: sum(votes[q, True] - votes[q, False] for q in counting))
        rival = fitting.get(best ^ {_UTF16}, fitting[best])
        is_python = task.tool in ("spaCy", "Prodigy") or all(mark.quote for mark in task.marks)
        if rival != fitting[best] and votes[_UTF16, True] == votes[_UTF16, False] and not is_python:
            problem = (
                "nothing shows whether the offsets count an emoji as one character or as two UTF-16 units"
            )
            raise ValueError(f"{task.place}: {problem}: say characters or utf-16 with {option('offsets')}")
        chosen.append(fitting[best])
    return chosen


def _quirks_of(task: Task) -> list[_Quirk]:
    if not task.marks or (task.text.isascii() and "\r" not in task.text):
        return []
    return [quirk for quirk in _QUIRKS if quirk.characters.search(task.text)]


def _readings(task: Task, units: str | None) -> dict[Counting, list[Mark]]:
    """The marks by each way of counting that suits this text best, simplest first."""
    quirks, readings, faults = _quirks_of(task), {}, []
    for counting in (frozenset(some) for n in range(len(quirks) + 1) for some in combinations(quirks, n)):
        if units and _UTF16 in quirks and (_UTF16 in counting) != (units == "utf-16"):
            continue
        marks = _recounted(task, counting) if counting else task.marks
        if found := [fault for mark in marks if (fault := _fault(task, mark))]:
            faults.append(found)
        else:
            readings[counting] = marks
    if not readings:
        raise ValueError(min(faults, key=len)[0])
    if len(readings) == 1:
        return readings
    starts, ends = (set(edges.tolist()) for edges in scan(task.text.replace("\ufeff", " "))[:2])

    def count_misses(start: int, end: int) -> int:
        marked = task.text[start:end]  # White space at an edge is a common slip, and shows nothing.
        return (end - len(marked.lstrip()) not in starts) + (start + len(marked.rstrip()) not in ends)

    misses = [sum(count_misses(m.offsets[0], m.offsets[-1]) for m in marks) for marks in readings.values()]
    # A span may well cut a word, so a slight lead shows nothing.
    return dict(compress(readings.items(), (n <= 2 * min(misses) for n in misses)))


def _recounted(task: Task, counting: Counting) -> list[Mark]:
    """An offset that falls inside a character, or outside the text, becomes one that lies outside it."""
    widths = np.ones(len(task.text) + 1, np.int64)
    widths[0] = 0
    for quirk in counting:
        widths[[found.end() for found in quirk.characters.finditer(task.text)]] = quirk.width
    counts = widths.cumsum().data

    def recount(offset: int) -> int:
        at = bisect_right(counts, offset) - 1
        return at if at >= 0 and counts[at] == offset else max(offset, len(counts))

    return [mark._replace(offsets=tuple(map(recount, mark.offsets))) for mark in task.marks]


def _fault(task: Task, mark: Mark) -> str | None:
    text, offsets = task.text, mark.offsets
    if min(offsets) < 0 or max(offsets) > len(text):
        problem = f"lies outside the text, which has {len(text):,} characters"
    elif any(start > end for start, end in pieces(mark)):
        problem = "is reversed"
    elif mark.quote is None:
        return None
    else:
        found = " ".join(text[start:end] for start, end in pieces(mark))
        if found == mark.quote or _bare(found) == _bare(mark.quote):
            return None
        problem = f"is said to be {mark.quote[:60]!r}, but the text there is {found[:60]!r}"
    span = f"the {mark.label} span at {offsets[0]}-{offsets[-1]}"
    return f"{mark.place or task.place}: {span} {problem}: correct or delete it"


def pieces(mark: Mark) -> list[tuple[int, int]]:
    return list(pairwise(mark.offsets))[::2]


def _bare(text: str) -> list[str]:
    """Tools respell the white space of a span's text. Label Studio writes a line break as `\\n`."""
    return normalize("NFC", text).replace("\\n", " ").replace("\ufeff", " ").split()
