"""What a corpus does with punctuation: which signs stay on their words, and whether a stop ends a sentence.

A sign's place is spelled with `a` for the letters or digits around it, as in `(a`, `a-a` and `a,`.
"""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyseqlab.text._strings import Strings

LINK = re.compile(r"(?:\b[a-z]{2,9}://|\bwww\.|\b\w[\w.+-]{0,63}@\b)[!#-;=?-~]*[\w/]", re.ASCII | re.I)
STOP_NAME = re.compile(r"(?!INVERTED).*(FULL STOP|QUESTION MARK|EXCLAMATION MARK|DANDA|ELLIPSIS)")
SIGN = re.compile(r"[\W_]")

SAMPLE_TOKENS = 5000
"""This many tokens, from all over a corpus, are enough to show its habits."""

FEWEST_WORDS, HABIT = 3, 0.01
"""It takes this many distinct words, and this share of them, to show a habit such as keeping hyphens."""

ABBREVIATION = re.compile(r"\w{1,3}\.|.*\..*\.")
"""Even a treebank keeps the period of a word such as `Mrs.` or `U.S.`"""


class Punctuation(NamedTuple):
    """The default is a treebank's way: every sign is a token, and a stop ends a sentence."""

    keeps_signs: bool = False
    """Whether signs usually stay on their words, as they do in text that was split at spaces."""
    exceptions: tuple[str, ...] = ()
    """The places of the signs that do the opposite."""
    stops_end_sentences: bool = True

    @classmethod
    def learn(
        cls, vocabulary: Strings, words: NDArray[np.int32], lengths: NDArray[np.int64]
    ) -> "Punctuation":
        """The habits of some sentences, whose words stand end to end as ids in the vocabulary.

        A sign stays in a place if more distinct words have it there than it has contexts as a token. Stops
        end sentences unless more of them stand inside one than at its end.
        """
        contexts, n_words = _contexts_with_signs(vocabulary, words, lengths)
        least = max(FEWEST_WORDS, HABIT * n_words)
        counts: Counter[str] = Counter()
        for word, n_contexts in Counter(word for _, word, _ in set(contexts)).items():
            for place in {place for _, place in places_of_signs(word)}:
                counts[place] += n_contexts if len(place) == 1 else not ABBREVIATION.fullmatch(word)
        signs = sorted({place.strip("a") for place in counts})
        keeps_signs = sum(counts[f"a{sign}"] - counts[sign] for sign in signs) >= least

        def stays(sign: str, place: str) -> bool:
            if keeps_signs:  # A sign that is ever on a word was not split off: it was typed between spaces.
                on_words = counts[place] + counts[f"{sign}a"] + counts[f"a{sign}"]
                return on_words > 0 or counts[sign] < FEWEST_WORDS
            return counts[place] - counts[sign] >= least

        places = [(sign, place) for sign in signs for place in (f"{sign}a", f"a{sign}a", f"a{sign}")]
        found = cls(keeps_signs, tuple(place for sign, place in places if stays(sign, place) != keeps_signs))
        following = [after for _, word, after in contexts if found.ends_in_stop(word)]
        n_inside = sum(not closes(after[0]) for after in following if after)
        return found._replace(stops_end_sentences=n_inside <= following.count(""))

    def keeps(self, place: str) -> bool:
        """Whether a sign in this place stays on its word."""
        return self.keeps_signs != (place in self.exceptions)

    def ends_in_stop(self, word: str) -> bool:
        """Whether a word is a stop, or ends in one that words usually keep."""
        return is_stop(word[-1]) and (is_stop(word[0]) or self.keeps(f"a{word[-1]}"))


def _contexts_with_signs(
    vocabulary: Strings, words: NDArray[np.int32], lengths: NDArray[np.int64]
) -> tuple[list[tuple[str, str, str]], int]:
    """From a sample of tokens, those that may have signs, and the number of distinct words.

    Each stands between its neighbours, with "" for a sentence's edge.
    """
    padded = np.insert(words, np.append(0, lengths.cumsum()), -1)
    positions = np.flatnonzero(padded >= 0)
    if len(positions) > SAMPLE_TOKENS:
        positions = np.random.RandomState(0).choice(positions, SAMPLE_TOKENS)
    spelled = {i: vocabulary[i] for i in set(padded[positions].tolist())}
    with_signs = [i for i, word in spelled.items() if word and not word.isalnum() and not LINK.match(word)]
    positions = positions[np.isin(padded[positions], with_signs)]
    contexts = zip(*(padded[positions + shift].tolist() for shift in (-1, 0, 1)), strict=True)
    return [
        (vocabulary[a] if a >= 0 else "", spelled[b], vocabulary[c] if c >= 0 else "") for a, b, c in contexts
    ], len(spelled)


def places_of_signs(word: str) -> Iterator[tuple[int, str]]:
    """The index and the place of each punctuation mark or symbol in a word."""
    letters = [i for i, character in enumerate(word) if character.isalnum()] or [len(word), -1]
    for match in SIGN.finditer(word):
        if unicodedata.category(sign := match[0].replace("’", "'"))[0] in "PS":
            index = match.start()
            yield index, "a" * (letters[0] < index) + sign + "a" * (letters[-1] > index)


@functools.cache
def is_stop(sign: str) -> bool:
    """Whether a character is a full stop, a question mark or an exclamation mark, in any script."""
    return unicodedata.category(sign) == "Po" and bool(STOP_NAME.match(unicodedata.name(sign, "")))


def find_stops(vocabulary: Strings) -> list[int]:
    """The ids of the words that are a single stop."""
    short = np.flatnonzero(vocabulary.to_arrays()[1] <= 4).tolist()  # A character has at most four bytes.
    return [i for i in short if len(word := vocabulary[i]) == 1 and is_stop(word)]


def closes(sign: str) -> bool:
    """Whether a character after a stop still belongs to that sentence."""
    return sign in "\"'" or unicodedata.category(sign) in ("Pe", "Pf") or is_stop(sign)
