"""How an extractor reads a text as segments of runs, and how it learns that from the training spans."""

import functools
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from pyseqlab.models.raw_text._runs import Break, Runs
from pyseqlab.storage.model_file import Archive, get_strings, put_strings
from pyseqlab.text._scanner import scan
from pyseqlab.text._strings import Strings
from pyseqlab.text._wrapping import unwrap
from pyseqlab.text.characters import blank_marks
from pyseqlab.text.punctuation import is_stop

SCANNING = "graphemes"
"""A new extractor scans its texts with these classes of characters. A saved one keeps its own."""

FEWEST_CUTS, USUALLY_CUT = 2, 0.25
"""An affix is cut off if this many spans leave it out, and this share of those whose words have it."""

LONGEST_RECORD, MOSTLY = 100, 0.9
"""Texts are records if this share of their lines have at most so many characters, and no stop at the end."""

RARELY = 0.005
"""Texts are cut at each break of one kind unless more than this share of spans cross such a break."""

LONG_SPAN = 10
"""In a span of more runs than this, most are too far from the first for any template to see it."""

FEWEST_CUED, OFTEN_CUES = 3, 0.2
"""A word is a cue if it begins this many long spans, and does so in this share of its occurrences."""

FORM_LINES, FORM_LINE_RUNS, CAPTIONED = 5, 12, 0.05
"""Texts are forms if they average this many lines of at most so many runs. There, a word is also a cue if it
begins a line in this share of the texts."""


class RunSpan(NamedTuple):
    """A span as the runs from `first` to `stop`. It is not exact if it had to be widened to whole runs."""

    first: int
    stop: int
    label: str
    is_exact: bool


Annotated = tuple[Runs, list[RunSpan]]
"""A text with its spans in order. No two of them overlap."""


@dataclass(frozen=True)
class TextReader:
    """What an extractor has learned about the make-up of its texts."""

    prefixes: Strings = field(default_factory=Strings)
    """A run is cut after these, as a Hebrew name is from its preposition."""
    suffixes: Strings = field(default_factory=Strings)
    """A run is cut before these, as a Turkish name is from its case ending."""
    cues: Strings = field(default_factory=Strings)
    """These words begin long spans, or the lines of forms. Each later run of the clause knows of the cue."""
    least_break: int = Break.FULL_STOP
    """A text is cut into segments at each `Break` of this kind or a firmer one."""
    rules: str = SCANNING
    """The scanner's rules."""
    unwraps: bool = True

    def read(self, text: str, unwrapped: str | None = None) -> Runs:
        """The runs of a text. The caller gives it `unwrapped` if that depends on the lines before it."""
        if unwrapped is None:
            unwrapped = unwrap(text) if self.unwraps else text
        runs = Runs(blank_marks(unwrapped), self.rules, self.prefixes, self.suffixes, text)
        if self.notes:
            runs.note_cues(self.cues, self.least_break)
        return runs

    def fitted_to(self, annotated: list[Annotated]) -> "TextReader":
        """This reader with the cues and the breaks that some texts call for. Their runs get the notes too."""
        reader = replace(self, cues=_find_cues(annotated), least_break=_find_least_break(annotated))
        if reader.notes:
            for runs, _ in annotated:
                runs.note_cues(reader.cues, reader.least_break)
        return reader

    @functools.cached_property
    def notes(self) -> list[str]:
        """What each note of a run stands for. A cue is the same in every case."""
        return ["", *map(str.lower, self.cues)] if len(self.cues) else []

    def store(self, archive: Archive) -> None:
        archive.header |= {"least_break": self.least_break, "scanner": self.rules, "unwraps": self.unwraps}
        for name in "prefixes", "suffixes", "cues":
            put_strings(archive, name, getattr(self, name))

    @classmethod
    def restore(cls, archive: Archive) -> "TextReader":
        prefixes, suffixes, cues = (get_strings(archive, name) for name in ("prefixes", "suffixes", "cues"))
        least, rules, unwraps = (archive.header[name] for name in ("least_break", "scanner", "unwraps"))
        if least not in range(Break.FULL_STOP, Break.BLANK_LINE + 2) or rules not in (SCANNING, "runs"):
            raise ValueError("the way to read a text is not known")
        return cls(prefixes, suffixes, cues, int(least), rules, bool(unwraps))


def learn_reader(texts: list[str], offsets: Iterable[list[tuple[int, int]]]) -> TextReader:
    """A reader that cuts off the parts of runs that spans with these offsets usually leave out.

    It unwraps lines unless the texts are short records, such as commands or titles, which end in no stop.
    """
    lines = [line for text in texts for line in map(str.rstrip, unwrap(text).splitlines()) if line]
    n_records = sum(len(line) <= LONGEST_RECORD and not is_stop(line[-1]) for line in lines)
    heads, tails = [], []  # The runs at the spans' edges, each with the part that its span leaves out.
    for text, row in zip(texts, offsets, strict=True):
        if row := sorted({(start, end) for start, end in row if start < end}):
            starts, ends = (edges.data for edges in scan(text, rules=SCANNING)[:2])
            for start, end in row:
                first, last = bisect_right(ends, start), bisect_left(starts, end) - 1
                a, b, c, d = starts[first], ends[first], starts[last], ends[last]
                heads.append((text[a:b], text[a:start]))
                tails.append((text[c:d][::-1], text[end:d][::-1]))
    prefixes, suffixes = _usually_cut(heads), [suffix[::-1] for suffix in _usually_cut(tails)]
    return TextReader(
        _in_every_case(prefixes), _in_every_case(suffixes), unwraps=n_records < MOSTLY * len(lines)
    )


def _usually_cut(edges: list[tuple[str, str]]) -> list[str]:
    """The beginnings of runs that are usually left out, given each run with what was left out of it."""
    cuts = Counter(cut.lower() for _, cut in edges if cut)
    lengths = set(map(len, cuts))
    begun = Counter(run[:n].lower() for n in lengths for run, _ in edges if len(run) > n)
    return [cut for cut, count in cuts.items() if count >= max(FEWEST_CUTS, USUALLY_CUT * begun[cut])]


def _find_cues(annotated: list[Annotated]) -> Strings:
    """The words that often begin a long span. A semicolon joins them if it usually ends such spans."""
    long = [(runs, x) for runs, spans in annotated for x in spans if x.stop - x.first > LONG_SPAN]
    cued = Counter(runs.word(span.first) for runs, span in long)
    cues = [word for word, count in cued.items() if count >= FEWEST_CUED]
    seen = Counter(runs.word(i) for runs, _ in annotated if cues for i in range(len(runs)))
    cues = [word for word in cues if cued[word] >= OFTEN_CUES * seen[word]]
    n_inside = sum(runs.word(i) == ";" for runs, span in long for i in range(span.first, span.stop - 1))
    n_ends = sum(
        runs.word(i) == ";" for runs, x in long for i in range(x.stop - 1, min(x.stop + 1, len(runs)))
    )
    return _in_every_case(cues + [";"] * (bool(cues) and n_inside <= n_ends) + _find_captions(annotated))


def _find_captions(annotated: list[Annotated]) -> list[str]:
    """If the texts are forms, such as receipts, the words that often begin a line, such as `total`."""
    firsts = [(runs, (runs.to_arrays()[2] >= Break.NEW_LINE).nonzero()[0].tolist()) for runs, _ in annotated]
    n_lines, n_runs = sum(len(lines) for _, lines in firsts), sum(len(runs) for runs, _ in firsts)
    if n_lines < FORM_LINES * len(annotated) or n_runs > FORM_LINE_RUNS * n_lines:
        return []
    counts = Counter(word for runs, lines in firsts for word in dict.fromkeys(map(runs.word, lines)))
    return [
        word
        for word, n in counts.items()
        if word.isalpha() and n >= max(FEWEST_CUED, CAPTIONED * len(annotated))
    ]


def _find_least_break(annotated: list[Annotated]) -> int:
    """The weakest kind of break that hardly any spans cross: neither of all spans, nor of one type."""
    crossed: list[tuple[str, int]] = []
    for runs, spans in annotated:
        breaks = runs.to_arrays()[2].tobytes()
        crossed += [(label, max(breaks[first + 1 : stop], default=0)) for first, stop, label, _ in spans]
    totals, least = Counter(label for label, _ in crossed), int(Break.FULL_STOP)
    while True:
        crossing = Counter(label for label, firmest in crossed if firmest >= least)
        # A single span of a type may be a slip.
        is_rare = all(count <= 1 + RARELY * totals[label] for label, count in crossing.items())
        if is_rare and crossing.total() <= RARELY * len(crossed):
            return least
        least += 1


def _in_every_case(words: Iterable[str]) -> Strings:
    """Some lower-case words, also with a capital and in capitals, which may be Turkish ones."""
    return Strings(
        dict.fromkeys(
            form
            for word in words
            for form in (word, word.title(), word.upper(), word.replace("i", "İ").upper())
        )
    )
