"""The compiled tokeniser and its n-grams, against plain Python."""

import re
import sys
from collections import Counter
from itertools import pairwise
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyseqlab.models.classifier import ngrams as texts
from pyseqlab.models.classifier._documents import DocumentBatch
from pyseqlab.models.classifier.ngrams import BIAS, NgramFeatures
from pyseqlab.storage.model_file import Archive


@pytest.fixture(autouse=True, scope="module")
def room_for_all_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(texts, "WORDS_AND_PIECES", 10_000)
        yield


def named(features, batch):
    ends, ids, _ = batch.to_arrays()
    names = features.names(ids.tolist())
    return [Counter(names[ends[i] : ends[i + 1]]) for i in range(len(ends) - 1)]


def extract(preset, documents):
    """Each text's features. Learning and predicting must agree on them."""
    read = DocumentBatch().read(documents)
    features, batch = NgramFeatures.learn(preset, read)
    assert named(features, features.encode(read)) == named(features, batch)
    return named(features, batch)


def basic(text):
    return Counter([BIAS, *normalize("NFC", text).lower().split()])


def default(words):
    padded = ["<START>", *words, "<END>"]
    runs = [" ".join(padded[i : i + n]) for n in (2, 3) for i in range(len(padded) - n + 1)]
    return Counter({BIAS, *words, *runs}) + Counter(piece for word in set(words) for piece in pieces(word))


def pieces(word):
    padded = f" {word} "
    found = [padded[i : i + n] for n in (3, 4, 5) if n < len(padded) for i in range(len(padded) - n + 1)]
    named = [("-" * (piece[0] != " ") + piece + "-" * (piece[-1] != " ")).strip() for piece in found]
    return named if len(word.encode(errors="surrogatepass")) <= 96 else []


@given(st.lists(st.text("aAeΣσİI\u0301\u0307 \t\x1c\x85\xa0\u2028\u3000\0.'’名𐐀") | st.text(), max_size=4))
def test_basic_counts_what_python_splits(documents):
    assert extract("basic", documents) == list(map(basic, documents))


def test_basic_reads_every_character_as_python_does():
    codes = [*range(0x3400), *range(0xA000, 0xAC10), *range(0xD7F0, 0x1F000), sys.maxunicode]
    documents = [" ".join(f"A{chr(code)}b" for code in codes[i : i + 16]) for i in range(0, len(codes), 16)]
    assert extract("basic", documents) == list(map(basic, documents))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ""),
        ("Wonderful, WONDERFUL!!", "wonderful , wonderful ! !"),
        ("Don’t 'quote' Al's dogs'", "don't ' quote ' al's dogs ' "),
        ("Z\u030cmogus\xa010x", "žmogus 10x"),
        ("東京のiPhoneは\u3000高い。", "東 京 の iphone は 高 い 。"),
        ("맛이 좋다", "맛 이 좋 다"),
        ("ดีมาก", "ดี ม า ก"),
        ("हिन्दी है।", "हिन्दी है ।"),
        ("\ufeffᏣᎳᎩ ꮳꮃꭹ ⴰ\u2d7fⴱ", "ꮳꮃꭹ ꮳꮃꭹ ⴰ\u2d7fⴱ"),
        ("a" * 96 + " " + "b" * 97, "a" * 96 + " " + "b" * 97),
        ("ok😀😀 \ud800", "ok 😀 😀 \ud800"),
    ],
)
def test_default_words(text, words):
    assert extract("default", [text]) == [default(words.split())]


@given(
    st.lists(st.lists(st.sampled_from(["a", "b", "c", "longer", "longest", "!"]), max_size=200), max_size=4)
)
def test_default_features(documents):
    assert extract("default", list(map(" ".join, documents))) == list(map(default, documents))


@given(st.text("aZ9 @[`{.'é\t", max_size=150) | st.text("Az  !", max_size=300))
def test_default_words_are_those_of_a_regular_expression(text):
    assert extract("default", [text]) == [default(re.findall(r"\w+(?:'\w+)*|\S", text.lower()))]


def test_pruning_keeps_the_used_features_and_their_parts():
    read = DocumentBatch().read(["a longer b c", "c longest a"])
    features, _ = NgramFeatures.learn("default", read)
    names = features.names(range(features.size))
    features, old_ids = features.pruned(np.isin(names, ["longer b c", "c longest"]))
    left = [BIAS, "a", "longer", "b", "c", "longest", "longer b", "b c", "c longest", "longer b c"]
    assert features.names(range(features.size)) == [names[i] for i in old_ids] == left
    assert set(named(features, features.encode(read))[0]) == {*left} - {"longest", "c longest"}


def test_a_new_word_has_its_known_pieces_once_and_breaks_runs():
    features, _ = NgramFeatures.learn("default", DocumentBatch().read(["a wonderful x"]))
    [found] = named(features, features.encode(DocumentBatch().read(["a wondrous wondrous won x"])))
    known = ["wo-", "won-", "wond-", "-won-", "-ond-", "-wond-", "wo-", "won-", "-won-"]
    assert found == Counter([BIAS, "a", "x", "<START> a", "x <END>", *known])


@pytest.mark.parametrize(("room", "cut"), [(4, []), (8, ["rare"]), (20, ["often", "rare"])])
def test_the_rarest_words_are_cut_while_there_is_room(monkeypatch, room, cut):
    monkeypatch.setattr(texts, "WORDS_AND_PIECES", room)
    first, *_ = extract("default", ["often rare", "often", "often"])
    assert {name for name in first if "-" in name} == {piece for word in cut for piece in pieces(word)}


@given(st.lists(st.text("abcdefg", max_size=60), max_size=6), st.integers(1, 40))
def test_the_pairs_that_are_kept_are_the_commonest(letters, most):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(texts, "MOST_NGRAMS", most)
        found = extract("default", list(map(" ".join, letters)))
    counts = Counter(" ".join(pair) for text in letters for pair in pairwise(["<START>", *text, "<END>"]))
    too_rare = sorted([*counts.values(), *[0] * (most + 1)], reverse=True)[most]
    kept = {name for text in found for name in text if name.count(" ") == 1}
    assert kept == {pair for pair, count in counts.items() if count > too_rare}


def test_the_rarest_runs_go_when_there_are_too_many(monkeypatch):
    monkeypatch.setattr(texts, "MOST_NGRAMS", 4)
    first, _, last = extract("default", ["a b", "a b", "a c d"])
    assert first == default(["a", "b"])
    assert set(last) == {BIAS, "a", "c", "d", "<START> a"}


def test_features_from_format_1_split_words_as_they_did_also_once_saved_again():
    features, _ = NgramFeatures.learn("default", DocumentBatch().read(["ꮳꮃ ꮳ ꮃ ดี ด a\u2d7fb a b"]))
    read = DocumentBatch().read(["ꮳꮃ ดี a\u2d7fb"])

    def words_after_saving(features, *, as_format_1=False):
        features.store(archive := Archive({}, {}))
        if as_format_1:
            archive.header["word_rules"] = "format 1 words"
        features = NgramFeatures.restore(archive)
        return features, {
            name for name in named(features, features.encode(read))[0] if not {" ", "-"} & {*name}
        }

    assert words_after_saving(features)[1] == {BIAS, "ꮳꮃ", "ดี", "a\u2d7fb"}
    old, words = words_after_saving(features, as_format_1=True)
    assert words == words_after_saving(old)[1] == {BIAS, "ꮳ", "ꮃ", "ด", "a", "b"}
