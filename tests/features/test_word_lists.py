"""Word lists against a naive search for phrases, and the case of clusters."""

import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from tests import released
from tests.features.test_features import values_of

ATTRIBUTES = ["list:a", "begins:a", "ends:a", "inside:a"]
PHRASES = st.lists(st.sampled_from(["a", "b", "ab", "É"]), min_size=1, max_size=4)


def fit(**word_lists):
    return sl.PerceptronTagger(features="word-lists", word_lists=word_lists, passes=1).fit([["a"]], [["A"]])


@given(st.lists(PHRASES, max_size=8), st.lists(st.sampled_from(["a", "A", "b", "ab", "é", ""]), max_size=12))
def test_matches_are_those_of_a_naive_search(entries, words):
    listed = {tuple(word.lower() for word in entry) for entry in entries}
    spans = [(i, j) for j in range(len(words)) for i in range(j + 1)]
    found = [(i, j) for i, j in spans if tuple(word.lower() for word in words[i : j + 1]) in listed]

    def expected(t):
        places = {
            "alone" if i == j else {i: "first", j: "last"}.get(t, "inside") for i, j in found if i <= t <= j
        }
        lengths = [[j - i + 1 for i, j in found if test(i, j)] for test in (
            lambda i, j: i == t, lambda i, j: j == t, lambda i, j: i < t < j
        )]  # fmt: skip
        return " ".join(sorted(places)), *(str(max(each, default=0)) for each in lengths)

    tagger = fit(a=[" ".join(entry) for entry in entries], other=["a b", "b"])
    values = zip(*(values_of(tagger, name, words) for name in ATTRIBUTES), strict=True)
    assert list(values) == [expected(t) for t in range(len(words))]


@pytest.mark.parametrize(
    ("words", "length"),
    [
        (["new", "YORK"], 2),
        (["New York"], 1),
        (["New", "Jose"], 0),
        (["St", ".", "Louis"], 3),
        (["St.", "Louis"], 2),
        (["is", "a"], 0),
        (["北", "京", "市"], 2),
        (["上", "海"], 2),
        (["Zu\u0308rich"], 1),
    ],
)
def test_a_phrase_is_found_however_it_is_split(tmp_path, words, length):
    fit(a=["New  York", "San Jose", "St. Louis", "Isa", "北京", "上 海", "Zürich", " "]).save(
        tmp_path / "model"
    )
    loaded = pickle.loads(pickle.dumps(sl.load(tmp_path / "model")))
    for tagger in loaded, fit(**loaded.word_lists):
        assert values_of(tagger, "begins:a", words)[0] == str(length)


def test_overlapping_entries_are_described_together_and_with_the_word():
    features = fit(a=["北京大学", "大学", "学生"]).token_features(list("北京大学生"))[3]
    assert "begins:a+ends:a+inside:a+lower=2|4|0|学" in features
    assert "begins:a[-1]+ends:a[-1]+begins:a+ends:a=2|0|2|4" in features


def test_a_whole_text_is_no_entry():
    with pytest.raises(ValueError, match="over the limit"):
        fit(a=["word " * 1000])


def test_a_list_of_format_1_matches_word_by_word_until_it_is_fitted_anew():
    tagger = sl.load(released.FOLDER / "format-1" / "perceptron-columns.model")
    [tokens] = released.with_column([["New", "Oslo", "New", "York"]])
    tagger.partial_fit([tokens], [["O"] * 4])
    assert values_of(tagger, "list:cities", tokens) == ["first", "alone", "first", "last"]
    tagger.fit([tokens], [["O"] * 4])
    assert values_of(tagger, "list:cities", tokens) == ["", "alone", "first", "last"]


def test_clusters_keep_their_case():
    clusters = {"Apple": "00", "apple": "01", "Oslo": "10", "so": "11"}
    tagger = sl.PerceptronTagger(clusters=clusters).fit([["a"]], [["A"]])
    words = ["Apple", "apple", "APPLE", "oslo", "Sooo", "pear"]
    assert values_of(tagger, "cluster", words) == ["00", "01", "01", "10", "11", ""]
