"""The rules by which the scanner splits a text. Each is a function that gives a character's class.

    space, line break   It is no part of any token.
    letter, digit       It joins its neighbours of the same class.
    alone               It is a token of its own.
    mark                It stays with the character before it, or else stands alone.
    joiner              It is a mark that also joins the next symbol to what stands alone, as in emoji.
    symbol              It stands alone, unless it follows such a joiner.
    flag half           It stands alone, but two of them make one token.
    apostrophe          It is a letter between two letters, and otherwise stands alone.

Saved models name their rules, so a change to a rule needs a new name.
"""

import unicodedata
from collections.abc import Callable

BYTE_ORDER_MARK = "\ufeff"
ZERO_WIDTH_JOINER = "\u200d"
ZERO_WIDTH_NON_JOINER = "\u200c"

# Python has no table of scripts or of grapheme clusters, so these are told by how their names begin.
# With `_lacks_spaces`, this is the list of scripts without spaces for all new code. Two older lists stay as
# saved models need them: `_FORMAT_1_ALONE` below, and kana and Han in _spelling.pxd.
_WITHOUT_SPACES = (
    "BALINESE", "BUGINESE", "HANGUL", "JAVANESE", "KHMER", "LAO", "MYANMAR", "NEW TAI LUE", "TAI ",
    "THAI", "TIBETAN",
)  # fmt: skip
_LIKE_MARKS = (
    "HANGUL JUNGSEONG", "HANGUL JONGSEONG",  # These are the later letters of a syllable in NFD.
    "HALFWIDTH KATAKANA VOICED", "HALFWIDTH KATAKANA SEMI-VOICED",
    "THAI CHARACTER SARA AM", "LAO VOWEL SIGN AM",
    "EMOJI MODIFIER", "TAG ", "CANCEL TAG",
    "SOFT HYPHEN", "WORD JOINER", "ZERO WIDTH NON-JOINER", "MONGOLIAN VOWEL SEPARATOR",
)  # fmt: skip


def _lacks_spaces(character: str) -> bool:
    """Tell whether a character's script has no spaces between words or, as Korean, before their endings."""
    is_wide = unicodedata.east_asian_width(character) in ("W", "H")
    return is_wide or unicodedata.name(character, "").startswith(_WITHOUT_SPACES)


def runs(character: str) -> str:
    """Split a text into runs of letters, runs of digits, and each other character, all with their marks."""
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    if character.isspace():
        return "space" if character.splitlines() == [character] else "line break"
    if character == ZERO_WIDTH_JOINER:
        return "joiner"
    if category[0] == "M" or name.startswith(_LIKE_MARKS):
        return "mark"
    if name.startswith("REGIONAL INDICATOR"):
        return "flag half"
    if character.isdecimal():
        return "digit"
    if character.isalnum() and not _lacks_spaces(character):
        return "letter" if character.isalpha() else "digit"
    # A character that this Python does not know yet is most often a new emoji.
    return "symbol" if category in ("So", "Sm", "Cn") and not character.isascii() else "alone"


def blank_marks(text: str) -> str:
    """Put a space for each byte-order mark, which is no part of a word. The offsets stay as they are."""
    return text.replace(BYTE_ORDER_MARK, " ")


def single_spaced(text: str) -> str:
    """Put one space between the words of a text, and none at its ends."""
    return " ".join(blank_marks(text).split())


def graphemes(character: str) -> str:
    """Split as `runs` does, but keep a stack of Khmer or Myanmar consonants together."""
    kind, name = runs(character), unicodedata.name(character, "")
    if name in ("KHMER SIGN COENG", "MYANMAR SIGN VIRAMA"):
        return "joiner"
    return "symbol" if character.isalpha() and name.startswith(("KHMER", "MYANMAR")) else kind


def words(character: str) -> str:
    """Split as `runs` does, but keep letters, digits and inner apostrophes together, and skip a BOM."""
    if character in "'’":
        return "apostrophe"
    kind = "space" if character == BYTE_ORDER_MARK else runs(character)
    return "letter" if kind == "digit" else kind


def between_spaces(character: str) -> str:
    """Split a text as `str.split` does."""
    return runs(character) if character.isspace() else "letter"


_FORMAT_1_ALONE = (
    range(0xE00, 0x10A0), range(0x1780, 0x1800), range(0x2E80, 0xA4D0), range(0xA980, 0xD7B0),
    range(0xF900, 0xFB00), range(0xFF66, 0xFFE0), range(0x20000, 0x110000),
)  # fmt: skip


def format_1_words(character: str) -> str:
    """Split a text as a classifier that was saved in format 1 did."""
    if character.isspace() or character in "'’":
        return words(character)
    if any(ord(character) in block for block in _FORMAT_1_ALONE):
        return "alone"
    is_mark = unicodedata.category(character)[0] == "M" and ord(character) < 0x2100
    is_joiner = character in (ZERO_WIDTH_JOINER, ZERO_WIDTH_NON_JOINER)
    return "letter" if character.isalnum() or is_mark or is_joiner else "alone"


CHARACTER_CLASSES: dict[str, Callable[[str], str]] = {
    "runs": runs,
    "graphemes": graphemes,
    "words": words,
    "between spaces": between_spaces,
    "format 1 words": format_1_words,
}


def is_stable(character: str) -> bool:
    """Tell whether NFC leaves a character as it is, whatever precedes it.

    Only marks, and the letters that Korean syllables are made of, combine with the character before them.
    """
    combines = unicodedata.category(character)[0] == "M" or "\u1100" <= character <= "\u11ff"
    return not combines and unicodedata.is_normalized("NFC", character)
