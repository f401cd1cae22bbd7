"""Hand-made features, in both linear taggers."""

import collections
import math
import types
import weakref

import numpy as np
import pycrfsuite
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from tests.made_up import corpus

SENTENCES, TAGS = corpus(60)
NAMES = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)  # CRFsuite cuts at NUL.
VALUES = st.recursive(
    NAMES | st.booleans() | st.integers(-9, 9) | st.floats(-1e9, 1e9) | st.lists(NAMES) | st.sets(NAMES),
    lambda inner: st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=5,
)
TOKENS = st.lists(NAMES, max_size=4) | st.dictionaries(NAMES, VALUES, max_size=4)


@pytest.fixture(scope="module", params=[sl.PerceptronTagger, sl.CRFTagger])
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def tagger(kind):
    return kind().fit(SENTENCES, TAGS)


@given(tokens=st.lists(TOKENS, max_size=3))
def test_names_are_python_crfsuites(tagger, tokens):
    ours, theirs = tagger.token_features(tokens), pycrfsuite.ItemSequence(tokens).items()
    assert [set(token) for token in ours] == [set(token) for token in theirs]


def test_values(tagger):
    token = {
        "text": "v",
        b"bytes": b"v",
        "yes": True,
        "no": np.False_,
        "number": np.float32(-2.5),
        "inner": types.MappingProxyType({"a": 3, "b": {"c": "d"}}),
        "list": ["a", "b", "a"],
        "block": np.array([9, 0, 7, 0])[::2],
        "strings": np.array(["a"]),
    }
    assert tagger.token_features([token, np.array([0.5]), {"a", "b"}]) == [
        {"text:v": 1, "bytes:v": 1, "yes": 1, "no": 0, "number": -2.5, "inner:a": 3, "inner:b:c:d": 1}
        | {"list:a": 2, "list:b": 1, "block:0": 9, "block:1": 7, "strings:a": 1},
        {"0": 0.5},
        {"a": 1, "b": 1},
    ]


def test_emissions_are_the_weighted_sums(tagger):
    """The sentence is long enough to be looked up in parts, and its first real value comes late."""
    tokens = [["bias", "word:w3", "unseen"]] * 400 + [[], *SENTENCES[0], {"unseen": 2}] * 100
    weights = tagger.weights()
    expected = [
        [
            sum(weights.get((name, label), 0) * value for name, value in token.items())
            for label in tagger.labels_
        ]
        for token in pycrfsuite.ItemSequence(tokens).items()
    ]
    assert tagger.factor_scores(tokens)[1] == pytest.approx(np.array(expected))
    assert sum(tagger.feature_scores(tokens, 401).values()) == pytest.approx(expected[401])


def test_an_array_is_a_dict_of_its_elements(kind):
    arrays = np.random.RandomState(0).randn(20, 3, 5)
    tags = [["ab"[int(row[0] > 0)] for row in rows] for rows in arrays]
    blocks = kind().fit([[{"e": row} for row in rows] for rows in arrays], tags)
    dicts = kind().fit(
        [[{"e": dict(zip("01234", row, strict=True))} for row in rows] for rows in arrays], tags
    )
    assert blocks.weights() == dicts.weights()
    with pytest.raises(ValueError, match=r"'e:\*' has 4 values, but in training it has 5"):
        blocks.predict_one([{"e": np.ones(4)}])


def test_names_match_byte_for_byte_and_survive_saving(kind, tmp_path):
    names = ["é", "e\u0301", "a\nb", "a\0b", "a\0c", "\ud800", "", b"\xff"]
    sentences, tags = [[[name]] for name in names], [[f"名{i}"] for i in range(len(names))]
    fitted = kind().fit(sentences * 3, tags * 3)
    fitted.save(tmp_path / "model")
    loaded = sl.load(tmp_path / "model")
    assert loaded.predict(sentences) == tags
    assert loaded.weights() == fitted.weights()
    assert {name for name, _ in loaded.weights()} == {*names[:-1], "\udcff"}


def test_fit_reads_generators_and_keeps_no_token(kind, tagger):
    alive, most = weakref.WeakValueDictionary(), []

    def copies():
        for i, tokens in enumerate(SENTENCES):
            tokens = [collections.OrderedDict(token) for token in tokens]
            alive[i] = tokens[0]
            most.append(len(alive))
            yield iter(tokens)

    streamed = kind().fit(copies(), map(iter, TAGS))
    assert streamed.weights() == tagger.weights()
    assert max(most) <= 3
    assert not alive


def test_the_largest_values_survive_saving(kind, tmp_path):
    sentences, tags = [[{"a": 1e100}], [{"a": -1e100}], [{"a": 1e100}]] * 3, [["X"], ["Y"], ["X"]] * 3
    kind().fit(sentences, tags).save(tmp_path / "model")
    assert sl.load(tmp_path / "model").predict(sentences) == tags


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize(
    ("token", "error", "message"),
    [
        ({"a": {"b": None}}, TypeError, "'a:b' is None"),
        ({"a": math.nan}, ValueError, "'a' is nan"),
        ({"a": -math.inf}, ValueError, "'a' is -inf"),
        ({"a": 10**400}, ValueError, "'a' is"),
        ({"a": 1j}, TypeError, "'a' is complex"),
        ({"a": np.array([1, math.nan])}, ValueError, "'a:1' is nan"),
        ({"a": np.ones((2, 2))}, TypeError, "1-D array"),
        ({"a": [0.5, 0.1]}, TypeError, "numpy array"),
        ({7: 1}, TypeError, "'7' must be named by a str"),
        (["a", None], TypeError, "'None' must be named by a str"),
        (nested(40), ValueError, "nested"),
        ("word", TypeError, "is str, but this model reads hand-made features"),
        ({"z": 1j}, TypeError, "'z' is complex"),
        (None, TypeError, "is NoneType"),
    ],
)
def test_a_bad_token_is_named(kind, tagger, token, error, message):
    sentences = [SENTENCES[0], [["bias"], token]]
    for call in (lambda: tagger.predict(sentences)), (lambda: kind().fit(sentences, [TAGS[0], ["N", "N"]])):
        with pytest.raises(error, match=f"sentence 1, token 1.*{message}"):
            call()
    assert tagger.score(SENTENCES, TAGS) > 0.8


def test_one_sentence_is_not_taken_for_many(tagger):
    for sentence in SENTENCES[0], [["bias", "word:w1"]], ["bias", "word:w1"]:
        with pytest.raises(TypeError, match="sentence 0"):
            tagger.predict(sentence)


def test_a_model_keeps_to_its_kind_of_token(kind, tagger):
    words = kind().fit([["a"]], [["X"]])
    assert (tagger.token_kind_, words.token_kind_) == ("features", "words")
    with pytest.raises(TypeError, match="reads words"):
        words.predict(SENTENCES)
    with pytest.raises(TypeError, match="reads words"):
        words.partial_fit(SENTENCES, TAGS)
    with pytest.raises(TypeError, match="reads hand-made"):
        tagger.partial_fit([["a"]], [["X"]])
    with pytest.raises(ValueError, match="no words"):
        tagger.known(SENTENCES[0])


@pytest.mark.parametrize("settings", [{"features": ["suffix3"]}, {"clusters": {"a": "01"}}])
def test_settings_about_words_are_refused(kind, settings):
    with pytest.raises(ValueError, match="hand-made"):
        kind(**settings).fit(SENTENCES, TAGS)


def test_empty_sentences_and_tokens(tagger):
    assert [len(tags) for tags in tagger.predict([[], [{}], [[], {"": ""}]])] == [0, 1, 2]


def test_threads_give_the_same_labels(tagger):
    assert tagger.predict(SENTENCES * 20, n_jobs=3) == list(map(tagger.predict_one, SENTENCES)) * 20
