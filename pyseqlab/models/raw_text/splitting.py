"""What a tagger's training data shows about splitting text into words. `_splitting.pyx` has the rules."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from pyseqlab.models.fitted import AnyModel
from pyseqlab.models.raw_text._splitting import RuleSplitter, Trait
from pyseqlab.text._strings import Strings
from pyseqlab.text.characters import is_stable
from pyseqlab.text.characters import runs as class_of
from pyseqlab.text.punctuation import HABIT, Punctuation, closes, is_stop

TWO_WORDS = re.compile(r"[^\W\d_]+([^\w\s])[^\W\d_]+")

FEWEST_INITIALS = 8
"""A letter keeps its period if the vocabulary has at least this many words such as `J.`"""


def learn_rules(vocabulary: Iterable[str], punctuation: Punctuation) -> RuleSplitter:
    known = set(map(_key, vocabulary)) - {""}
    usual = HABIT * len(known)
    inner = Counter(match[1] for word in known if (match := TWO_WORDS.fullmatch(word)))
    joining = {"'", "_", *(sign for sign, count in inner.items() if count > usual)}
    return RuleSplitter(
        Strings(known),
        _key,
        functools.partial(_traits, punctuation, joining),
        keeps_clitics=inner["'"] > usual,
        has_hashtags=sum(word[0] in "#@" for word in known) > usual,
        has_initials=sum(word[1:] == "." and word[0].isalpha() for word in known) >= FEWEST_INITIALS,
        # If the vocabulary is not of a script without spaces, it cannot say where the words of one end.
        joins_unspaced=10 * sum(_kind(word[0]) == Trait.UNSPACED for word in known) <= len(known),
        stops_end_sentences=punctuation.stops_end_sentences,
    )


_SPLITTERS: WeakKeyDictionary[AnyModel, RuleSplitter] = WeakKeyDictionary()


def rules_for(model: AnyModel) -> RuleSplitter:
    """The splitter for a model of words. It is made on first use, and lasts as long as the model."""
    splitter = _SPLITTERS.get(model)
    if splitter is None:
        emissions = model.emissions
        if emissions.token_kind != "words":
            raise ValueError(f"this model reads {emissions.token_kind}, which raw text does not have")
        splitter = _SPLITTERS[model] = learn_rules(emissions.words, model.punctuation)
    return splitter


def _key(word: str) -> str:
    return unicodedata.normalize("NFC", word).lower().replace("’", "'")


def _traits(punctuation: Punctuation, joining: set[str], character: str) -> int:
    sign, category = character.replace("’", "'"), unicodedata.category(character)
    places = [sign, f"a{sign}", f"{sign}a", f"a{sign}a"] if category[0] in "PS" else []
    traits: dict[int, bool] = {
        **{Trait.KEPT << i: punctuation.keeps(place) for i, place in enumerate(places)},
        Trait.JOINS: sign in joining,
        Trait.STOP: is_stop(character),
        Trait.CLOSES: closes(character),
        Trait.WIDE: unicodedata.east_asian_width(character) in ("W", "F", "H"),
        Trait.PLAIN: is_stable(character) and character not in "Σİ",  # Those two have special lower cases.
    }
    return _kind(character) + sum(trait for trait, holds in traits.items() if holds)


@functools.cache
def _kind(character: str) -> int:
    if not character.isalnum():
        return 0
    if class_of(character) == "alone":
        # The scanner parts the syllables of Korean, but it is written with spaces.
        return Trait.SYLLABLE if unicodedata.name(character, "").startswith("HANGUL") else Trait.UNSPACED
    return Trait.LETTER if character.isalpha() else Trait.DIGIT
