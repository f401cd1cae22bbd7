"""Compiled features against plain Python, and the fast scorer against the sum of named weights."""

import functools
import math
import random
import re
from collections import Counter, defaultdict
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab import demo
from pyseqlab._core import _simd
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.features.templates import select
from pyseqlab.features.words import WordFeatures
from pyseqlab.models._labeller import Labeller
from pyseqlab.models.linear._word_scorer import WordScorer
from pyseqlab.text._strings import Strings, strings_from_arrays

SENTENCES, TAGS = sl.read_tagged(demo.SENTENCES_TRAIN)
WORDS = st.text("aAbB-07é́Ж .#", max_size=14)


def fit(features, sentences=SENTENCES, tags=TAGS, passes=2, **options):
    return sl.PerceptronTagger(features=features, passes=passes, **options).fit(sentences, tags)


def values_of(tagger, attribute, words):
    found = [
        {name.partition("=")[0]: name.partition("=")[2] for name in f} for f in tagger.token_features(words)
    ]
    return [token[attribute] for token in found]


def runs_collapsed(text):
    return re.sub(r"(.)\1+", r"\1", text)


def sign(character):
    if character.isupper():
        return "X"
    return "x" if character.isalpha() or character == "\u0301" else "d" if character.isdigit() else character


def shape(word):
    return runs_collapsed("".join(map(sign, word)))


def kinds(word):
    signs = {mark if mark in "Xxd" else "." for mark in shape(word)}
    return "".join(mark if mark in signs else "_" for mark in "Xxd.")


PLAIN = {
    "word": lambda word: word,
    "lower": str.lower,
    "squeezed": lambda word: runs_collapsed(re.sub(r"\d", "0", re.sub("[-. #]", "", word.lower()))),
    "shape": shape,
    "initial": lambda word: shape(word)[:1],
    "final": lambda word: shape(word)[-1:],
    "kinds": kinds,
    "length": lambda word: str(min(len(word), 12)),
    "prefix2": lambda word: word.lower()[:2],
    "suffix3": lambda word: word.lower()[-3:],
    "suffix11": lambda word: word.lower()[-11:],
}


@pytest.fixture(scope="module")
def spelling():
    return fit([*(f"{name}[0]" for name in PLAIN), "lower[-2]", "suffix3[-1]+shape[1]"])


@given(st.lists(WORDS, max_size=40))
def test_features_are_those_of_plain_python(spelling, words):
    composed = [normalize("NFC", word) for word in words]

    def at(position, attribute):
        inside = 0 <= position < len(words)
        return PLAIN[attribute](composed[position]) if inside else "<s>" if position < 0 else "</s>"

    assert [set(token) for token in spelling.token_features(words)] == [
        {f"{name}={at(t, name)}" for name in PLAIN}
        | {
            f"lower[-2]={at(t - 2, 'lower')}",
            f"suffix3[-1]+shape[1]={at(t - 1, 'suffix3')}|{at(t + 1, 'shape')}",
        }
        for t in range(len(words))
    ]


def test_shapes_in_other_scripts(spelling):
    words = ["Ελλάδα", "東京タワーへ", "한국어", "हिन्दी", "٣٤", "😀👍", "\ud800"]
    assert values_of(spelling, "shape", words) == ["Xx", "ckh", "a", "a", "d", "e", "\ud800"]
    assert values_of(spelling, "lower", ["ΟΔΟΣ"]) == values_of(spelling, "lower", ["οδος"])


def test_ambiguity_classes_are_the_frequent_training_tags():
    counts = defaultdict(Counter)
    for words, tags in zip(SENTENCES, TAGS, strict=True):
        for word, tag in zip(words, tags, strict=True):
            counts[word.lower()][tag] += 1
    ranked = [sorted(found, key=lambda tag, found=found: (-found[tag], tag)) for found in counts.values()]
    frequent = [
        " ".join(sorted(tag for tag in tags[:3] if found[tag] >= 0.1 * found.total()))
        for tags, found in zip(ranked, counts.values(), strict=True)
    ]
    tagger = fit(["tag", "tags"])
    assert any(" " in name for name in frequent)
    assert values_of(tagger, "tags", [*counts, "zzyzx"]) == [*frequent, ""]
    assert values_of(tagger, "tag", [word.upper() for word in counts]) == [tags[0] for tags in ranked]


def test_a_class_seen_in_training_never_comes_from_the_sentence_itself():
    sentences = [[f"word{'abcdefghij'[i // 10]}x{'klmnopqrst'[i % 10]}"] for i in range(100)]
    tagger = fit(["tags"], sentences, [["AB"[i % 2]] for i in range(100)])
    assert {feature for feature, _ in tagger.weights()} == {"tags="}


def test_known_words_inside_unknown_ones():
    tagger = fit(["morphology"], [["walk", "house"]], [["V", "N"]])
    words = ["walked", "walkinghouse", "other"]
    assert values_of(tagger, "stem", words) == ["V+ed", "", ""]
    assert values_of(tagger, "root", words) == ["V", "V", ""]
    assert values_of(tagger, "head", words) == ["", "N", ""]


def test_clusters_and_word_lists_reach_unseen_words_and_are_saved(tmp_path):
    paths, cities = tmp_path / "paths", tmp_path / "cities"
    paths.write_text("0011\tcat\t5\n0010\tdog\t4\n1100\truns\t3\n1101\tsits\t2\n")
    cities.write_text("Oslo\nNew York\n")
    features = ["cluster3", "list:city"]
    tagger = fit(features, [["cat"], ["runs"], ["Oslo"]] * 9, [["N"], ["V"], ["P"]] * 9, clusters=paths,
                 word_lists={"city": cities}, passes=None)  # fmt: skip
    tagger.save(tmp_path / "model")
    paths.unlink(), cities.unlink()
    loaded = sl.load(tmp_path / "model")
    assert loaded.predict([["Dog"], ["sits"], ["new york"]]) == [["N"], ["V"], ["P"]]
    assert values_of(loaded, "list:city", ["New", "York", "cat"]) == ["first", "last", ""]
    assert loaded.clusters["dog"] == "0010"
    assert str(tmp_path) not in repr(loaded.get_params())


def test_extra_columns_are_read_and_required():
    columns = ["xy", "yx", "xx", "yy", "xxy", "yyx", "x", "y"]
    tagger = fit("default", [[("a", c) for c in row] for row in columns], [[*row.upper()] for row in columns])
    assert tagger.predict_one([("new", "y"), ("new", "x")]) == ["Y", "X"]
    with pytest.raises(TypeError, match="tuples of 2"):
        tagger.predict_one(["a"])
    with pytest.raises(ValueError, match="token 0 has 3 columns"):
        tagger.predict_one([("a", "x", "z")])


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("fancy", "unknown feature 'fancy'"),
        (["word[x]"], "cannot read"),
        (["word[9]"], "too wide"),
        (["word+word[1]+word[2]+word[3]+word[4]"], "too wide"),
        (["column2"], "tokens do not have"),
        (["cluster4"], "no such clusters"),
        (["clusters"], "nothing to read"),
        ([], "no template"),
    ],
)
def test_bad_features_are_refused(features, message):
    with pytest.raises(ValueError, match=message):
        fit(features)


WIDE = [
    "word[8]",
    "lower[-8]+lower[8]",
    "shape[3]+length[4]",
    "length[-2]+suffix1[-2]",
    "word+kinds+length+final[1]",
]


@pytest.fixture(scope="module", params=["default", WIDE, "many labels"], ids=str)
def tagger(request):
    if request.param != "many labels":
        return fit(request.param)
    pairs = zip(SENTENCES, TAGS, strict=True)
    tags = [[f"{tag}|{word[-2:]}" for word, tag in zip(*pair, strict=True)] for pair in pairs]
    return fit(["basic", "affixes", "context", "pairs"], tags=tags)


@pytest.fixture(scope="module")
def named_sums(tagger):
    """Some sentences, of which one spans several strips, and their emissions by the names of the features."""
    words = [word for sentence in sl.read_tagged(demo.SENTENCES_DEV)[0] for word in sentence]
    new = [word + "s" for word in words[:150]]
    sentences = [[*words, "", "名", *new], words[:1], [], words[-3:], new[:1], new[5:9]]
    weights = tagger.weights()
    return sentences, np.array(
        [
            [sum(weights.get((name, label), 0) for name in token) for label in tagger.labels_]
            for sentence in sentences
            for token in tagger.token_features(sentence)
        ]
    )


@pytest.mark.parametrize("target", _simd.target_names())
@pytest.mark.parametrize("cells", ["int16", "sums too large for int16", "no unit"])
@pytest.mark.parametrize("block_bytes", [0, 40_000, 2**25])
def test_emissions_are_sums_of_named_weights_whatever_is_presummed(
    tagger, named_sums, block_bytes, cells, target, request
):
    request.addfinalizer(functools.partial(_simd.use_target, _simd.cpu_target()))
    _simd.use_target(target)
    (sentences, expected), emissions = named_sums, tagger._model.emissions
    packed, scale = emissions.packed, 1
    if cells == "no unit":
        packed, scale = emissions.weights._replace(values=emissions.weights.values / 3).packed(), 1 / 3
    elif cells != "int16":
        scale = 32767 // int(np.abs(packed.values).max())
        packed = packed._replace(values=packed.values.astype(np.int16) * np.int16(scale))
    scorer = WordScorer(packed, emissions.parts.compile(), emissions.features, block_bytes=block_bytes)
    assert bool(scorer.unit) == (cells == "int16")
    labeller = Labeller(scorer, tagger._model.decoder.transitions, tagger.labels_)
    [(_, found, _)] = labeller.emissions(sentences, None, 0)
    np.testing.assert_allclose(found, scale * expected, 0, 1e-9 if cells == "no unit" else 0)


@given(st.lists(st.text("abé", max_size=15), max_size=150))
def test_known_ends_are_those_of_plain_python(known_words, words):
    tagger, tag_of = known_words

    def longest(word, lengths, cut):
        return next((n for n in sorted(lengths, reverse=True) if cut(word, n) in tag_of), None)

    def expected(word):
        lengths = range(4 if len(word.encode()) < 2 * len(word) else 2, min(len(word), 13))
        root, head = longest(word, lengths, lambda w, n: w[:n]), longest(word, lengths, lambda w, n: w[-n:])
        stem = longest(word, range(max(len(word) - 4, 2), len(word)), lambda w, n: w[:n])
        return {
            f"root={tag_of[word[:root]] if root else ''}",
            f"head={tag_of[word[-head:]] if head else ''}",
            f"stem={f'{tag_of[word[:stem]]}+{word[stem:]}' if stem else ''}",
        }

    assert list(map(set, tagger.token_features(words))) == list(map(expected, words))


@pytest.fixture(scope="module")
def known_words():
    dice = random.Random(0)
    tag_of = {"".join(dice.choices("abé", k=dice.randint(2, 6))): dice.choice("PQRS") for _ in range(200)}
    return fit(["morphology"], [[word] for word in tag_of], [[tag] for tag in tag_of.values()]), tag_of


@given(st.lists(st.integers(-32767, 32767)), st.sampled_from([1, 2**-20, 3, float(np.float32(0.1))]))
def test_multiples_of_a_unit_are_packed_as_integers(multiples, unit):
    multiples = [*multiples, 1] if unit % 2**-20 else multiples  # The common unit must fit a float32.
    values = np.array(multiples, float) * unit
    packed = SparseMatrix.from_counts(np.ones(len(values), int), np.zeros(len(values)), values).packed()
    assert packed.unit == (unit * math.gcd(*multiples) or 1)
    assert packed.values.itemsize <= 2
    assert packed.unpacked().values.tolist() == values.tolist()


@pytest.mark.parametrize(
    "values", [[1, 32768], [0.1], [1, 1 / 3], [1, -np.inf], [1e-300], [1e300], [1, 2**-16]]
)
def test_other_weights_are_packed_as_they_are(values):
    packed = SparseMatrix.from_counts(np.array([len(values)]), range(len(values)), values).packed()
    assert (packed.unit, packed.unpacked().values.tolist()) == (0, values)


def test_rounding_drops_zeros_and_weak_rows():
    table = SparseMatrix.from_counts(np.array([2, 0, 3]), [0, 1, 0, 1, 2], [0.7, -0.6, 0.2, -0.8, 0.4])
    assert table.rounded_to(0.5, least=2).to_dense(3).tolist() == [[0, 0, 0], [0, 0, 0], [0, -1, 0.5]]
    assert table.rounded_to(0.5).counts.tolist() == [2, 0, 2]


def test_pruning_keeps_each_feature_with_weights_under_its_name():
    features = WordFeatures(select(["basic", "shape", "context", "pairs"], 0, [])[1], 0, {})
    features.learn(features.reader(grow=True).read(SENTENCES), np.empty(0, np.int32), [])
    names = np.array(features.names(np.arange(sum(features.sizes()))))
    n_weights = np.random.RandomState(0).choice([0, 0, 0, 1, 5], len(names))
    old_ids = features.prune(n_weights)
    assert features.names(np.arange(len(old_ids))) == names[old_ids].tolist()
    assert set(np.flatnonzero(n_weights)) < set(old_ids)
    assert len(old_ids) < len(names)


@settings(max_examples=50)
@given(st.lists(st.text(st.characters(), max_size=20) | st.text("ab\0", max_size=20)))
@example(["a" * size + end for size in (7, 8, 15, 16, 253, 254, 300) for end in ("", "a", "b")])
def test_strings_get_the_ids_of_a_dict(texts):
    ids = {text: i for i, text in enumerate(dict.fromkeys(texts))}
    strings = strings_from_arrays(*Strings(texts).to_arrays())
    assert list(strings) == list(ids)
    assert [strings.find(text + tail) for text in texts for tail in ("", "\0")] == [
        ids.get(text + tail, -1) for text in texts for tail in ("", "\0")
    ]
