"""Find the spans that were given as quotes, with no offsets."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate, cycle
from unicodedata import category

from pyseqlab.text._scanner import scan
from pyseqlab.text.characters import blank_marks, single_spaced
from pyseqlab.text.printing import ways_to_spell

_INSIDE_A_NUMBER = re.compile(r"(?<=\d)[.,]\d|(?<=\d[.,])\d")


def locate_quotes(
    text: str, quotes: Iterable[tuple[str, str]]
) -> tuple[list[tuple[int, int, str]], list[tuple[str, str]]]:
    """Find each (quote, label) wherever it stands in a text, and list those that stand nowhere.

    A quote that is part of a longer one counts there only if it stands nowhere else. One that is listed with
    several labels takes them in turn.
    """
    labels_of: dict[str, list[str]] = {}
    for quote, label in quotes:
        labels_of.setdefault(single_spaced(quote), []).append(label)
    finder, taken = QuoteFinder(text), bytearray(len(text))
    spans, missing = [], []
    for quote in sorted(labels_of, key=len, reverse=True):
        places, labels = finder.find(quote), labels_of[quote]
        places = [(a, b) for a, b in places if taken.find(0, a, b) >= 0] or places
        missing += [] if places else [(quote, label) for label in dict.fromkeys(labels)]
        for _, (a, b), label in zip(range(max(len(places), len(labels))), cycle(places), cycle(labels)):
            taken[a:b] = b"\1" * (b - a)
            spans.append((a, b, label))
    return sorted(set(spans)), missing


class QuoteFinder:
    """This searches one text for whole words, whatever their spacing and case."""

    def __init__(self, text: str) -> None:
        words = (text := blank_marks(text)).split()
        self.text, self.squeezed = text, _folded("".join(words))
        self.squeezed_starts = [0, *accumulate(map(len, words))]
        self.starts = [found.start() for found in re.finditer(r"\S+", text)]

    def _offset(self, at: int) -> int:
        word = bisect_right(self.squeezed_starts, at) - 1
        return self.starts[word] + at - self.squeezed_starts[word]

    def find(self, quote: str) -> list[tuple[int, int]]:
        """List the places where a quote stands most exactly."""
        text, quote, found = self.text, blank_marks(quote), {}
        for spelling in sorted(ways_to_spell(quote)) if quote.strip() else ():
            words, wanted = spelling.split(), _folded(squeezed := "".join(spelling.split()))
            at = self.squeezed.find(wanted)
            while at >= 0:
                start, end = self._offset(at), self._offset(at + len(wanted) - 1) + 1
                if is_whole := not (_cuts_a_word(text, start) or _cuts_a_word(text, end)):
                    there = text[start:end].split()
                    is_part = any(_parts_a_token(text, edge) for edge in (start, end))
                    found[start, end] = is_part, "".join(there) != squeezed, there != words
                at = self.squeezed.find(wanted, at + (len(wanted) if is_whole else 1))
        if not found and re.fullmatch(r"-?\d+\.\d", quote):  # A number has lost the last 0 of a price.
            return self.find(quote + "0")
        least = min(found.values(), default=None)
        return sorted(place for place, differences in found.items() if differences == least)


def _folded(text: str) -> str:
    """Lower the case, and keep every offset."""
    return text.replace("İ", "i").lower().replace("ς", "σ")


def _parts_a_token(text: str, at: int) -> bool:
    """Say whether an offset lies inside a number such as `1.5`, or inside one of the scanner's runs."""
    if not 0 < at < len(text) or text[at - 1].isspace() or text[at].isspace():
        return False
    before = text[max(at - 4, 0) : at]
    return bool(_INSIDE_A_NUMBER.match(text, at)) or len(before) not in scan(before + text[at])[0].tolist()


def _cuts_a_word(text: str, at: int) -> bool:
    """Say whether an offset parts digits or letters with case. In other scripts a name may take an affix."""
    if not 0 < at < len(text):
        return False
    before, after = category(text[at - 1]), category(text[at])
    return after[0] == "M" or before == after == "Nd" or (before in ("Lu", "Ll") and after in ("Lu", "Ll"))
