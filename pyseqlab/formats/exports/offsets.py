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

from pyseqlab.formats.exports.task import RawSpan, Task
from pyseqlab.formats.text_input import option
from pyseqlab.text._scanner import scan

UNITS = ("characters", "utf-16")


class _Quirk(NamedTuple):
    """A tool with a quirk counts each of some characters as `width`, and not as one."""

    characters: re.Pattern[str]
    width: int


_UTF16 = _Quirk(re.compile("[\U00010000-\U0010ffff]"), 2)
_QUIRKS = (
    _UTF16,
    _Quirk(re.compile("(?<=\r)\n"), 0),
    _Quirk(re.compile("\\A\ufeff"), 0),
    _Quirk(re.compile("[\u0300-\u036f\u3099\u309a]"), 0),  # Accents may be split off after annotation.
)

Counting = frozenset[_Quirk]
"""A way of counting is a set of quirks. Python's way has none."""


def in_characters(tasks: list[Task], units: str | None) -> list[list[RawSpan]]:
    """Convert the offsets in some tasks that one tool wrote, and check the spans against their texts."""
    if units not in (None, *UNITS):
        raise ValueError(f"offsets must be {' or '.join(map(repr, UNITS))}, not {units!r}")
    candidates = [_best_countings(task, units) for task in tasks]
    votes: Counter[tuple[_Quirk, bool]] = Counter()
    for task, fitting in zip(tasks, candidates, strict=True):
        for quirk in _quirks_of(task):
            if len(verdicts := {quirk in counting for counting in fitting}) == 1:
                votes[quirk, verdicts.pop()] += 1

    # Where a text allows several ways, the other texts decide.
    chosen = []
    for task, fitting in zip(tasks, candidates, strict=True):
        best = max(fitting, key=lambda counting: sum(votes[q, True] - votes[q, False] for q in counting))
        rival = fitting.get(best ^ {_UTF16}, fitting[best])
        is_python = task.tool in ("spaCy", "Prodigy") or all(span.quote for span in task.spans)
        if rival != fitting[best] and votes[_UTF16, True] == votes[_UTF16, False] and not is_python:
            problem = (
                "nothing shows whether the offsets count an emoji as one character or as two UTF-16 units"
            )
            raise ValueError(f"{task.place}: {problem}: say characters or utf-16 with {option('offsets')}")
        chosen.append(fitting[best])
    return chosen


def _quirks_of(task: Task) -> list[_Quirk]:
    if not task.spans or (task.text.isascii() and "\r" not in task.text):
        return []
    return [quirk for quirk in _QUIRKS if quirk.characters.search(task.text)]


def _best_countings(task: Task, units: str | None) -> dict[Counting, list[RawSpan]]:
    """Find the ways of counting that suit a text best, simplest first, with the spans that each gives."""
    quirks, candidates, faults = _quirks_of(task), {}, []
    for counting in (frozenset(some) for n in range(len(quirks) + 1) for some in combinations(quirks, n)):
        if units and _UTF16 in quirks and (_UTF16 in counting) != (units == "utf-16"):
            continue
        spans = _recounted(task, counting) if counting else task.spans
        if found := [fault for span in spans if (fault := _fault(task, span))]:
            faults.append(found)
        else:
            candidates[counting] = spans
    if not candidates:
        raise ValueError(min(faults, key=len)[0])
    if len(candidates) == 1:
        return candidates
    starts, ends = (set(edges.tolist()) for edges in scan(task.text.replace("\ufeff", " "))[:2])

    def count_misses(start: int, end: int) -> int:
        marked = task.text[start:end]  # White space at an edge is a common slip, and shows nothing.
        return (end - len(marked.lstrip()) not in starts) + (start + len(marked.rstrip()) not in ends)

    misses = [sum(count_misses(m.offsets[0], m.offsets[-1]) for m in spans) for spans in candidates.values()]
    # A span may well cut a word, so a slight lead shows nothing.
    return dict(compress(candidates.items(), (n <= 2 * min(misses) for n in misses)))


def _recounted(task: Task, counting: Counting) -> list[RawSpan]:
    """Convert a task's offsets. One that falls inside a character or outside the text ends up outside it."""
    widths = np.ones(len(task.text) + 1, np.int64)
    widths[0] = 0
    for quirk in counting:
        widths[[found.end() for found in quirk.characters.finditer(task.text)]] = quirk.width
    counts = widths.cumsum().data

    def recount(offset: int) -> int:
        at = bisect_right(counts, offset) - 1
        return at if at >= 0 and counts[at] == offset else max(offset, len(counts))

    return [span._replace(offsets=tuple(map(recount, span.offsets))) for span in task.spans]


def _fault(task: Task, span: RawSpan) -> str | None:
    text, offsets = task.text, span.offsets
    if min(offsets) < 0 or max(offsets) > len(text):
        problem = f"lies outside the text, which has {len(text):,} characters"
    elif any(start > end for start, end in fragments(span)):
        problem = "is reversed"
    elif span.quote is None:
        return None
    else:
        found = " ".join(text[start:end] for start, end in fragments(span))
        if found == span.quote or _bare(found) == _bare(span.quote):
            return None
        problem = f"is said to be {span.quote[:60]!r}, but the text there is {found[:60]!r}"
    which = f"the {span.label} span at {offsets[0]}-{offsets[-1]}"
    return f"{span.place or task.place}: {which} {problem}: correct or delete it"


def fragments(span: RawSpan) -> list[tuple[int, int]]:
    return list(pairwise(span.offsets))[::2]


def _bare(text: str) -> list[str]:
    """Drop a span's white space, which tools respell. Label Studio writes a line break as `\\n`."""
    return normalize("NFC", text).replace("\\n", " ").replace("\ufeff", " ").split()
