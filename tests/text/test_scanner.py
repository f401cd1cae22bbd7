"""The compiled scanner, against a naive twin and on text as users have it."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from unicodedata import category, normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyseqlab import limits
from pyseqlab.text._scanner import Gap, scan
from pyseqlab.text.characters import CHARACTER_CLASSES

AWKWARD = "aZ09.'’ \t\r\n\0é\u0301\u200c\u200d\ufe0f\ufeff\u2028\xa0\xad名한\u1112\u1161ดี👩🏽🇱🇹𐐀\ud800"
TEXTS = st.one_of(
    st.text(),
    st.lists(st.sampled_from(AWKWARD), max_size=30).map("".join),
    st.lists(st.sampled_from([*AWKWARD, "Eight ch", "word 2024, and\nmore"]), max_size=30).map("".join),
)

# The twin writes a letter for each character's class, and finds the tokens in those by a regular expression.
CODES = {"space": " ", "line break": " ", "apostrophe": "'", "symbol": "s", "flag half": "f"}
TOKEN = re.compile(r"l(?:[lmj]|'l)*|d[dmj]*|(?:ff|js|\S)(?:js|[mj])*")


def naive_scan(text, rules):
    classes = "".join(CODES.get(kind, kind[0]) for kind in map(CHARACTER_CLASSES[rules], text))
    found, end = [], 0
    for match in TOKEN.finditer(classes):
        between = text[end : match.start()]
        breaks = not found or len(f"a{between}a".splitlines()) > 1
        found.append((*match.span(), Gap.LINE_BREAK if breaks else Gap.SPACE if between else Gap.NO_GAP))
        end = match.end()
    return found


def scanned(text, rules="runs"):
    return list(zip(*(array.tolist() for array in scan(text, rules=rules)), strict=True))


def tokens(text, rules="runs"):
    return [text[start:end] for start, end, _ in scanned(text, rules)]


@pytest.mark.parametrize("rules", CHARACTER_CLASSES)
@given(text=TEXTS)
def test_the_twin_agrees(rules, text):
    assert scanned(text, rules) == naive_scan(text, rules)


@given(TEXTS)
def test_tokens_cover_each_character_that_is_not_white_space_in_order(text):
    assert "".join(tokens(text)) == "".join(text.split())
    assert all(tokens(text))
    assert tokens(text, "between spaces") == text.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("Al2O3 at 1,200°C, don't", "Al 2 O 3 at 1 , 200 ° C , don ' t"),
        ("\ufeffZ\u030cmogus co\xadoperate 5m²", "\ufeff Z\u030cmogus co\xadoperate 5 m ²"),
        ("ᏣᎳᎩ ꮳꮃꭹ हिन्दी। می\u200cروم", "ᏣᎳᎩ ꮳꮃꭹ हिन्दी । می\u200cروم"),
        ("東京のiPhone１５は ｶﾞｽ", "東 京 の iPhone １５ は ｶﾞ ｽ"),
        ("น้ำดี๒๕", "น้ำ ดี ๒๕"),
        ("ok👩🏽\u200d🔬👍🇱🇹🇬🇧1\ufe0f\u20e3", "ok 👩🏽\u200d🔬 👍 🇱🇹 🇬🇧 1\ufe0f\u20e3"),
        ("a\ud83d\ude00 \u0301b", "a \ud83d \ude00 \u0301 b"),
    ],
)
def test_runs(text, expected):
    assert tokens(text) == expected.split()


def test_gaps():
    assert scanned(" a.\r\n\r\né\xa0b ") == [
        (1, 2, Gap.LINE_BREAK),
        (2, 3, Gap.NO_GAP),
        (7, 8, Gap.LINE_BREAK),
        (9, 10, Gap.SPACE),
    ]


def test_every_mark_stays_with_its_letter():
    words = [f"a{mark}b" for mark in map(chr, range(sys.maxunicode)) if category(mark)[0] == "M"]
    assert tokens(" ".join(words)) == tokens(" ".join(words), "words") == words


def test_decomposed_text_splits_as_composed_text_does():
    characters = map(chr, [*range(0xC0, 0x3400), *range(0xAC00, 0xAD00), *range(0x11000, 0x12000)])
    text = normalize("NFC", " ".join(f"a{c}{c}1" for c in characters if normalize("NFD", c) != c))
    assert [normalize("NFC", token) for token in tokens(normalize("NFD", text))] == tokens(text)


def test_threads_may_meet_new_characters_together():
    text = "".join(map(chr, range(0x1D000, 0x1F000)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(scanned, [text] * 4)) == [naive_scan(text, "runs")] * 4


def test_bad_arguments_are_named(monkeypatch):
    with pytest.raises(TypeError, match="not bytes"):
        scan(b"a")
    with pytest.raises(ValueError, match="no rules named 'lines'"):
        scan("a", rules="lines")
    monkeypatch.setattr(limits, "MAX_TEXT_LENGTH", 2)
    with pytest.raises(ValueError, match="3 characters, and the limit is 2"):
        scan("abc")
