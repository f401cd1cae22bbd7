"""Splitting text into words by rules that know no language, guided by a tagger's vocabulary."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from weakref import WeakKeyDictionary

from pyseqlab.models.fitted import AnyModel
from pyseqlab.models.text._runs import Runs
from pyseqlab.models.text._words import Ending, Words
from pyseqlab.text._scanner import scan

LINK = re.compile(
    r"(?:\b[a-z]{2,9}://|\bwww\.|(?<![\w.+-])\w[\w.+-]{0,63}@\b)[!#-;=?-~]*[\w/]", re.ASCII | re.I
)
APOSTROPHES = "'’"
LONGEST_WORD = 12
"""In runs, for a word that is looked up."""

USUAL_SHARE = 0.01
"""Of the vocabulary, for words with an inner sign such as a hyphen to be the corpus's habit."""

CACHED_CHUNKS = 2**16
LONGEST_CACHED = 100


class RuleSplitter:
    """Splits each chunk, the text between two white spaces, from left to right.

    The next word is a link, or else the longest of: a word of the vocabulary, a number, a repeated sign, and
    letters and digits with the inner signs that the vocabulary keeps. Clitics are then taken off it.
    """

    def __init__(self, vocabulary: Iterable[str]) -> None:
        self._known = set(map(_key, vocabulary))
        inner = Counter(re.findall(r"(?<=[^\W\d_])[^\w\s](?=[^\W\d_])", " ".join(self._known)))
        usual = "".join(sign for sign, count in inner.items() if count > USUAL_SHARE * len(self._known))
        marks = (
            "[#@]?" if sum(word[:1] in "#@" for word in self._known) > USUAL_SHARE * len(self._known) else ""
        )
        self._unknown_word = re.compile(
            rf"a(?:\.a)+\.|(?:A|a)\.(?=$)|{marks}[Aawd]+(?:(?:[{re.escape(usual)}'_]|(?<=d)[.,:/](?=d)|(?<=[aw])\.(?=[aw]))[Aawd]+)*"
            r"|[.!?]+|([^c])\1*|c"
        )
        self._split_cached = functools.lru_cache(CACHED_CHUNKS)(self._split)

    def split(self, text: str, least: int) -> Words:
        """The words of a text. A break of `least` or more ends a sentence."""
        words = Words(Runs(text))
        words.add_by_rules(least, self._split_cached)
        return words

    def _split(self, chunk: str) -> tuple[tuple[int, int], ...]:
        """The length of each word of a chunk, and what ends with it."""
        words = list(self._words(chunk))
        return tuple(zip(map(len, words), _endings(words), strict=True))

    def _words(self, chunk: str) -> Iterator[str]:
        starts = [*scan(chunk)[0].tolist(), len(chunk)]
        kinds = "".join(_kind(chunk[start:end]) for start, end in pairwise(starts))
        run_at = {start: i for i, start in enumerate(starts)}
        links = {link.start(): run_at.get(link.end()) for link in LINK.finditer(chunk)}
        first = 0
        while first < len(kinds):
            start = starts[first]
            if stop := links.get(start):
                yield chunk[start : starts[stop]]
            else:
                stop = self._unknown_word.match(kinds, first).end()
                for longer in range(min(first + LONGEST_WORD, len(kinds)), stop, -1):
                    within_word = kinds[longer - 1 : longer + 1].isalpha() and longer < len(kinds)
                    if _key(chunk[start : starts[longer]]) in self._known and (
                        not within_word or "c" in kinds[longer - 1 : longer + 1]
                    ):
                        stop = longer
                        break
                yield from self._without_clitics(chunk[start : starts[stop]])
            first = stop

    def _without_clitics(self, word: str) -> list[str]:
        """Cut an unknown word near its last apostrophe, if the part with the apostrophe is known."""
        place = max(map(word.rfind, APOSTROPHES))
        if 0 < place < len(word) - 1 and _key(word) not in self._known:
            for cut in place - 1, place, place + 1:
                clitic = word[cut:] if cut <= place else word[:cut]
                if cut and _key(clitic) in self._known:
                    return [word[:cut], word[cut:]]
        return [word]


_SPLITTERS: "WeakKeyDictionary[AnyModel, RuleSplitter]" = WeakKeyDictionary()


def rules_for(model: AnyModel) -> RuleSplitter:
    """The splitter for a model of words. It is made on first use, and lasts as long as the model."""
    splitter = _SPLITTERS.get(model)
    if splitter is None:
        emissions = model.emissions
        vocabulary = emissions.features.vocabulary if emissions.name == "linear" else emissions.words
        splitter = _SPLITTERS[model] = RuleSplitter(vocabulary)
    return splitter


def _key(word: str) -> str:
    return unicodedata.normalize("NFC", word).lower().replace("’", "'")


def _kind(run: str) -> str:
    """One character for a run: `d` for digits, `w` for letters, `a` or `A` for one letter, `c` for a
    character of a script without spaces, and otherwise the sign itself."""
    first = run[0]
    if first.isdigit():
        return "d"
    if not first.isalnum():
        return "'" if first in APOSTROPHES else first
    if len(scan(first * 2)[0]) > 1:
        return "w" if unicodedata.name(first, "").startswith("HANGUL") else "c"
    return "w" if len(run) > 1 else "a"


@functools.cache
def _is_terminal(sign: str) -> bool:
    return (
        bool(re.search("FULL STOP|QUESTION MARK|EXCLAMATION MARK|DANDA|ELLIPSIS", unicodedata.name(sign, "")))
        and not unicodedata.name(sign).startswith("INVERTED")
        and unicodedata.category(sign) == "Po"
    )


def _endings(words: list[str]) -> list[int]:
    """A sentence ends after a full stop and the closing signs that follow it, if the chunk ends there too.

    The full stops of scripts without spaces need no space after them.
    """
    endings = [Ending.WORD] * len(words)
    for i, word in enumerate(words):
        if all(map(_is_terminal, word)):
            last = i
            while last + 1 < len(words) and _closes(words[last + 1][0]):
                last += 1
            if unicodedata.east_asian_width(word[0]) in "WFH":
                endings[last] = Ending.SENTENCE
            elif last == len(words) - 1:
                sure = last == i and ".." not in word and "…" not in word
                endings[last] = Ending.SENTENCE if sure else Ending.SENTENCE_UNLESS_LOWER_CASE
    return list(map(int, endings))


def _closes(sign: str) -> bool:
    return sign in "\"'" or unicodedata.category(sign) in ("Pe", "Pf") or _is_terminal(sign)
