"""The compiled rules that split text into words, against a plain twin."""

import random
import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from itertools import accumulate

import pytest

from pyseqlab.models.raw_text._runs import Break, Ending, Runs
from pyseqlab.models.raw_text.splitting import FEWEST_INITIALS, TWO_WORDS, learn_rules
from pyseqlab.text.characters import runs as class_of
from pyseqlab.text.punctuation import ABBREVIATION, HABIT, LINK, Punctuation, closes, is_stop, places_of_signs

LONGEST_WORD = 12
WORD, SENTENCE, SENTENCE_UNLESS_LOWER_CASE = map(int, list(Ending)[1:])


class PlainRules:
    """The same rules, on strings and with a regular expression over the kinds of the runs."""

    def __init__(self, vocabulary, punctuation):
        self._punctuation = punctuation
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

    def by_rules(self, text):
        """Each run's ending and inner cut, for one line."""
        starts, ends, _ = (array.tolist() for array in Runs(text).to_arrays())
        found, first = [[0, 0] for _ in starts], 0
        for stop in [i for i in range(1, len(starts) + 1) if starts[i : i + 1] != ends[i - 1 : i]]:
            runs, end = tuple(text[starts[i] : ends[i]] for i in range(first, stop)), starts[first]
            words = runs if len(runs) == 1 and runs[0][0].isalnum() else list(self._words(runs))
            endings = self._endings(words) if self._punctuation.stops_end_sentences else [WORD] * len(words)
            for word, ending in zip(words, endings, strict=True):
                i = bisect_left(ends, end := end + len(word))
                if ending == SENTENCE_UNLESS_LOWER_CASE:
                    ending = WORD if text[end:].lstrip()[:1].islower() else SENTENCE
                found[i][end < ends[i]] = end if end < ends[i] else ending
            first = stop
        found[-1][0] = SENTENCE
        return list(map(tuple, found))

    def _words(self, runs):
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

    def _without_clitic(self, word):
        """Cut a word beside its last apostrophe, if the vocabulary has the part with the apostrophe."""
        place = max(word.rfind("'"), word.rfind("’"))
        if 0 < place < len(word) - 1 and not (self._keeps_clitics and _key(word) in self._known):
            for cut in place - 1, place, place + 1:
                if cut and _key(word[cut:] if cut <= place else word[:cut]) in self._known:
                    return word[:cut], word[cut:]
        return (word,)

    def _endings(self, words):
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


def _key(word):
    return unicodedata.normalize("NFC", word).lower().replace("’", "'")


def _kind(character):
    """The kind of a run of just this character."""
    if not character.isalnum():
        return "'" if character == "’" else character
    if class_of(character) == "alone":
        # The scanner parts the syllables of Korean, but it is written with spaces.
        return "w" if unicodedata.name(character, "").startswith("HANGUL") else "c"
    return "a" if character.isalpha() else "d"


WORDS = "a J n t s do We Mr www http com 1 23 é e\u0301 İ ΟΣ я 한 \u1112\u1161 北 京 ２ ² 😀 👍🏽 ://"
PIECES = [*WORDS.split(), *"....,,''’’--__#@@!?:/()\"»…。！।$\x00", *" " * 8]
VOCABULARIES = [
    ["cat"],
    ["n't", "'s", "Mr.", "a.", "é-é", "...", ":)", "j'", "οσ.", "ος.", "i̇.", "하.", "#a", "1/23", "?!", "do"],
    [*(f"{letter}." for letter in "bcdefghij"), "don't", "we's", "北", "京", "北京", "@a", "a/n", "a»n"],
]
HABITS = [
    Punctuation(),
    Punctuation(exceptions=("a.", "(a", "a-a", "a'")),
    Punctuation(keeps_signs=True, exceptions=(",", "a!")),
    Punctuation(stops_end_sentences=False),
]


@pytest.mark.parametrize("punctuation", HABITS)
@pytest.mark.parametrize("vocabulary", VOCABULARIES)
def test_the_rules_agree_with_their_twin(vocabulary, punctuation):
    rules, twin = learn_rules(vocabulary, punctuation), PlainRules(vocabulary, punctuation)
    chance = random.Random(0)
    for _ in range(1500):
        text = "a" * chance.randrange(2) + "".join(
            chance.choices(PIECES + vocabulary, k=chance.randint(1, 12))
        )
        if text.strip(" \x00"):
            assert rules.read(text, Break.NEW_LINE).by_rules() == twin.by_rules(text), text
