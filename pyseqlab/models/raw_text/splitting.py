"""Splitting text into words by rules that know no language, guided by a tagger's training data.

The rules read the kinds of a spaced word's runs, with one character for each run: `d` for digits, `a` for one
letter, `w` for more, `c` for a character of a script without spaces, and any other sign as itself.
A sign that the corpus keeps on its words counts as letters.
"""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from weakref import WeakKeyDictionary

from pyseqlab.models.fitted import AnyModel
from pyseqlab.models.raw_text._runs import Ending, Runs
from pyseqlab.text.characters import runs as class_of
from pyseqlab.text.punctuation import ABBREVIATION, HABIT, LINK, Punctuation, closes, is_stop, places_of_signs

TWO_WORDS = re.compile(r"[^\W\d_]+([^\w\s])[^\W\d_]+")

FEWEST_INITIALS = 8
"""A letter keeps its period if the vocabulary has at least this many words such as `J.`"""

LONGEST_WORD = 12
"""A word of up to this many runs is looked up."""

WORD, SENTENCE, SENTENCE_UNLESS_LOWER_CASE = map(int, list(Ending)[1:])


class RuleSplitter:
    """Splits each spaced word, the text between two white spaces, from left to right.

    The next word is a link, or else the longest of: a word of the vocabulary, an abbreviation, a repeated
    sign, and letters and digits with the inner signs that the vocabulary keeps. Then its clitic comes off.
    """

    def __init__(self, vocabulary: Iterable[str], punctuation: Punctuation) -> None:
        self._punctuation = punctuation
        self._cut_signs = [sign for sign in ",." if not punctuation.keeps(f"a{sign}")]
        self._after_stop = SENTENCE if punctuation.stops_end_sentences else WORD
        self._known = known = set(map(_key, vocabulary)) - {""}
        usual = HABIT * len(known)
        inner = Counter(match[1] for word in known if (match := TWO_WORDS.fullmatch(word)))
        joining = re.escape("".join(sign for sign, count in inner.items() if count > usual))
        self._keeps_clitics = inner["'"] > usual
        has_hashtags = sum(word[0] in "#@" for word in known) > usual
        has_initials = sum(word[1:] == "." and word[0].isalpha() for word in known) >= FEWEST_INITIALS
        # If the vocabulary is not of a script without spaces, it cannot say where the words of one end.
        alone = 10 * sum(_kind(word[0]) == "c" for word in known) > len(known)
        letters = "[awd]+" if alone else "[awdc]+"
        joiner = rf"[{joining}'_]|(?<=d)[.,:/](?=d)|(?<=[aw])\.(?=[aw])"
        self._unknown_word = re.compile(
            rf"(?:a\.){{{1 if has_initials else 2},}}(?![awd])"
            rf"|{'[#@]?' if has_hashtags else ''}{letters}(?:(?:{joiner}){letters})*"
            r"|c|[.!?]+|(.)\1*"
        )
        self._remembered: dict[str, tuple[tuple[int, int], ...]] = {}

    def read(self, text: str, least: int) -> Runs:
        """The runs of a text, with the rules applied. A break of `least` or more ends a sentence."""
        runs = Runs(text)
        runs.apply_rules(least, self._split, self._remembered)
        return runs

    def _split(self, runs: tuple[str, ...]) -> tuple[tuple[int, int], ...]:
        """The length of each word of a spaced word, and what ends with it."""
        # Most spaced words of several runs are a word and a comma or a period, and these need no search.
        is_simple = len(runs) == 2 and runs[1] in self._cut_signs and len(runs[0]) > 1
        if is_simple and _key("".join(runs)) not in self._known:
            return (len(runs[0]), WORD), (1, WORD if runs[1] == "," else self._after_stop)
        words = list(self._words(runs))
        endings = self._endings(words) if self._punctuation.stops_end_sentences else [WORD] * len(words)
        return tuple(zip(map(len, words), endings, strict=True))

    def _words(self, runs: tuple[str, ...]) -> Iterator[str]:
        spaced, starts = "".join(runs), [0, *accumulate(map(len, runs))]
        kinds = "".join(["w" if (kind := _kind(run[0])) == "a" and len(run) > 1 else kind for run in runs])
        kept = {i for i, place in places_of_signs(kinds) if self._punctuation.keeps(place)}
        kinds = "".join(["w" if i in kept else kind for i, kind in enumerate(kinds)])
        may_have_links = len(runs) > 2 and not kinds.isalpha()
        links = dict(link.span() for link in LINK.finditer(spaced)) if may_have_links else {}
        first = 0
        while first < len(runs):
            start = starts[first]
            if start in links and links[start] in starts:
                first = starts.index(links[start])
                yield spaced[start : starts[first]]
                continue
            match = self._unknown_word.match(kinds, first)
            stop = match.end() if match else first + 1
            for longer in range(min(first + LONGEST_WORD, len(runs)), stop, -1):
                cuts_a_word = longer < len(runs) and kinds[longer - 1] in "awd" and kinds[longer] in "awd"
                if not cuts_a_word and _key(spaced[start : starts[longer]]) in self._known:
                    stop = longer
                    break
            yield from self._without_clitic(spaced[start : starts[stop]])
            first = stop

    def _without_clitic(self, word: str) -> tuple[str, ...]:
        """Cut a word beside its last apostrophe, if the vocabulary has the part with the apostrophe."""
        place = max(word.rfind("'"), word.rfind("’"))
        if 0 < place < len(word) - 1 and not (self._keeps_clitics and _key(word) in self._known):
            for cut in place - 1, place, place + 1:
                if cut and _key(word[cut:] if cut <= place else word[:cut]) in self._known:
                    return word[:cut], word[cut:]
        return (word,)

    def _endings(self, words: list[str]) -> list[int]:
        """A sentence ends after a stop and the closing signs that follow it, if white space comes next.

        The stops of scripts without spaces need no space after them, and that of an initial ends nothing.
        """
        endings, last = [WORD] * len(words), -1
        for i, word in enumerate(words):
            if i > last and all(map(is_stop, word)):
                last = i
                while last + 1 < len(words) and closes(words[last + 1][0]):
                    last += 1
                after_initial = i and word == "." and len(words[i - 1]) == 1 and _kind(words[i - 1]) == "a"
                if unicodedata.east_asian_width(word[0]) in "WFH":
                    endings[last] = SENTENCE
                elif last == len(words) - 1 and not after_initial:
                    is_sure = last == i and ".." not in word and "…" not in word
                    endings[last] = SENTENCE if is_sure else SENTENCE_UNLESS_LOWER_CASE
            elif (
                i + 1 == len(words)
                and self._punctuation.ends_in_stop(word)
                and not ABBREVIATION.fullmatch(word)
            ):
                endings[i] = SENTENCE_UNLESS_LOWER_CASE
        return endings


_SPLITTERS: WeakKeyDictionary[AnyModel, RuleSplitter] = WeakKeyDictionary()


def rules_for(model: AnyModel) -> RuleSplitter:
    """The splitter for a model of words. It is made on first use, and lasts as long as the model."""
    splitter = _SPLITTERS.get(model)
    if splitter is None:
        emissions = model.emissions
        if emissions.token_kind != "words":
            raise ValueError(f"this model reads {emissions.token_kind}, which raw text does not have")
        splitter = _SPLITTERS[model] = RuleSplitter(emissions.words, model.punctuation)
    return splitter


def _key(word: str) -> str:
    return unicodedata.normalize("NFC", word).lower().replace("’", "'")


@functools.cache
def _kind(character: str) -> str:
    """The kind of a run of just this character."""
    if not character.isalnum():
        return "'" if character == "’" else character
    if class_of(character) == "alone":
        # The scanner parts the syllables of Korean, but it is written with spaces.
        return "w" if unicodedata.name(character, "").startswith("HANGUL") else "c"
    return "a" if character.isalpha() else "d"
