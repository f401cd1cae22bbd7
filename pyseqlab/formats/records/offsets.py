"""Turn a tool's offsets into offsets of Python characters.

Tools count in different ways, and an export does not say which. So each way is tried. The spans' own texts
rule some out, and of the rest, the right one puts the spans' edges at the edges of words.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations, compress, islice, pairwise
from typing import NamedTuple
from unicodedata import category, normalize

import numpy as np

from pyseqlab.formats.layout import Request
from pyseqlab.formats.records.record import RawSpan, Task
from pyseqlab.formats.text_input import option
from pyseqlab.text._scanner import scan
from pyseqlab.text.characters import blank_marks

UNITS = ("characters", "utf-16", "graphemes")

SAMPLE_TEXTS, SAMPLE_SPANS = 100, 10
"""A way of reading offsets is tried on this many texts that have spans, and on so many spans of each."""


class _Quirk(NamedTuple):
    """A tool with a quirk counts the last character of each match as `width`, and not as one."""

    characters: re.Pattern[str]
    width: int


_UTF16 = _Quirk(re.compile("[\U00010000-\U0010ffff]"), 2)
_QUIRKS = (
    _UTF16,
    _Quirk(re.compile("\r\n"), 0),
    _Quirk(re.compile("\\A\ufeff"), 0),
    _Quirk(re.compile("[\u0300-\u036f\u3099\u309a]"), 0),  # Accents may be split off after annotation.
)
_MARKS = "".join(c for c in map(chr, range(0x300, 0x2100)) if category(c)[0] == "M")
_JOINING = re.compile(
    f"[{_MARKS}\u0e33\u0eb3\u1160-\u11ff\u200c\u200d\u3099\u309a\ufe00-\ufe0f"
    "\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f\U0001f1e6-\U0001f1ff]"
)
"""These join the character before them in one grapheme. The last range has the halves of flags."""

_FLAG, _JOINED_EMOJI = "[\U0001f1e6-\U0001f1ff]{2}", "(?<=\u200d)[\u2600-\u2b55\U0001f300-\U0001faff]"
_GRAPHEMES = _Quirk(re.compile(f"{_FLAG}|{_JOINING.pattern}|{_JOINED_EMOJI}|\r\n"), 0)
_CONJUNCTS = _Quirk(re.compile("(?<=[\u094d\u09cd\u0acd\u0b4d\u0c4d\u0d4d])\\w"), 0)
"""Since Unicode 15.1, a consonant after a virama is part of the same grapheme."""

Counting = frozenset[_Quirk]
"""A way of counting is a set of quirks. Python's way has none."""


def sample_of(tasks: Iterable[Task]) -> list[Task]:
    marked = (task._replace(spans=task.spans[:SAMPLE_SPANS]) for task in tasks if task.spans)
    return list(islice(marked, SAMPLE_TEXTS))


def misfit(tasks: list[Task], units: str | None = None) -> float:
    """Give the share of the spans' edges that are wrong, when each text is counted as suits it best."""
    misses = (min(_misses(task, spans) for _, spans in _countings(task, units)) for task in tasks)
    return sum(misses) / max(2 * sum(len(task.spans) for task in tasks), 1)


def _misses(task: Task, spans: list[RawSpan]) -> int:
    """Count the edges that lie outside the text, disagree with a quote, or else cut a word."""
    text, misses = task.text, 0
    for span in spans:
        start, end = span.offsets[0], span.offsets[-1]
        if _fault(task, span) or start == end:
            misses += 2
        elif span.quote is None:
            marked, first = text[start:end], max(start - 4, 0)
            starts, ends, _ = scan(blank_marks(text[first : end + 4]))
            # White space at an edge is a common slip, and shows nothing.
            misses += end - len(marked.lstrip()) - first not in starts.tolist()
            misses += start + len(marked.rstrip()) - first not in ends.tolist()
    return misses


def in_characters(tasks: list[Task], request: Request) -> Iterator[Task]:
    """Convert the offsets in some tasks that one tool wrote, and check the spans against their texts."""
    if (units := request.offsets) not in (None, *UNITS):
        raise ValueError(f"offsets must be {' or '.join(map(repr, UNITS))}, not {units!r}")
    if units is None:
        some = sample_of(x for x in tasks if not x.text.isascii() and _JOINING.search(x.text))
        units = "graphemes" if 3 * misfit(some, "graphemes") < misfit(some) else None
    candidates = [_best_countings(task, units, request) for task in tasks]
    votes: Counter[tuple[_Quirk, bool]] = Counter()
    for task, fitting in zip(tasks, candidates, strict=True):
        for quirk in [_CONJUNCTS] if units == "graphemes" else _quirks_of(task):
            if len(verdicts := {quirk in counting for counting in fitting}) == 1:
                votes[quirk, verdicts.pop()] += 1

    # Where a text allows several ways, the other texts decide.
    for task, fitting in zip(tasks, candidates, strict=True):
        if len(fitting) < 2:
            yield from (Task(task.record, task.text, spans) for spans in fitting.values())
            continue
        best = max(fitting, key=lambda counting: sum(votes[q, True] - votes[q, False] for q in counting))
        rival = fitting.get(best ^ {_UTF16}, fitting[best])
        tool, keys = task.record.tool, task.record.fields.keys()
        is_python = tool == "Prodigy" or (not tool and keys.isdisjoint(["id", "label", "labels"]))
        is_python = is_python or all(span.quote for span in task.spans)
        if rival != fitting[best] and votes[_UTF16, True] == votes[_UTF16, False] and not is_python:
            problem = "nothing shows whether the offsets count an emoji as one character or two UTF-16 units"
            remedy = f"say characters or utf-16 with {option('offsets')}"
            raise ValueError(f"{task.record.place}: {problem}: {remedy}")
        yield task._replace(spans=fitting[best])


def _quirks_of(task: Task) -> list[_Quirk]:
    if not task.spans or (task.text.isascii() and "\r" not in task.text):
        return []
    return [quirk for quirk in _QUIRKS if quirk.characters.search(task.text)]


def _countings(task: Task, units: str | None) -> Iterator[tuple[Counting, list[RawSpan]]]:
    """Yield each way of counting a text, simplest first, with the spans that it gives."""
    if units == "graphemes":
        for more in [(), (_CONJUNCTS,)][: 1 + bool(_CONJUNCTS.characters.search(task.text))]:
            yield frozenset(more), _recounted(task, frozenset([_GRAPHEMES, *more]))
        return
    quirks = _quirks_of(task)
    for counting in (frozenset(some) for n in range(len(quirks) + 1) for some in combinations(quirks, n)):
        if not units or _UTF16 not in quirks or (_UTF16 in counting) == (units == "utf-16"):
            yield counting, _recounted(task, counting) if counting else task.spans


def _best_countings(task: Task, units: str | None, request: Request) -> dict[Counting, list[RawSpan]]:
    """Find the ways of counting that suit a text best. There are none if its record is faulty."""
    if units != "graphemes" and not _quirks_of(task) and not any(_fault(task, x) for x in task.spans):
        return {frozenset(): task.spans}
    candidates, faults = {}, []
    for counting, spans in _countings(task, units):
        if found := [(span.place or task.record.place, x) for span in spans if (x := _fault(task, span))]:
            faults.append(found)
        else:
            candidates[counting] = spans
    if not candidates:
        request.refuse(*min(faults, key=len)[0])
    if len(candidates) < 2:
        return candidates
    misses = [_misses(task, spans) for spans in candidates.values()]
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
    start, end = offsets[0], offsets[-1]
    if len(offsets) == 2 and 0 <= start <= end <= len(text) and span.quote in (None, text[start:end]):
        return None
    if min(offsets) < 0 or max(offsets) > len(text):
        problem = f"lies outside the text, which has {len(text):,} characters"
    elif any(start > end for start, end in fragments(span)):
        problem = "is reversed"
    else:
        found = " ".join(text[start:end] for start, end in fragments(span))
        if span.quote is None or _bare(found) == _bare(span.quote):
            return None
        problem = f"is said to be {span.quote[:60]!r}, but the text there is {found[:60]!r}"
    return f"the {span.label} span at {start}-{end} {problem}: correct or delete it"


def fragments(span: RawSpan) -> list[tuple[int, int]]:
    return list(pairwise(span.offsets))[::2]


def _bare(text: str) -> list[str]:
    """Drop a span's white space, which tools respell. Label Studio writes a line break as `\\n`."""
    return blank_marks(normalize("NFC", text)).replace("\\n", " ").split()
