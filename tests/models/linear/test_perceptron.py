"""The perceptron tagger against the textbook's algorithm, run naively."""

import itertools
from collections import Counter
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyseqlab as sl
from benchmarks.corpora import tagged
from pyseqlab import demo, limits
from pyseqlab.models.linear import _perceptron, perceptron_trainer

TRAIN, DEV = sl.read_tagged(demo.SENTENCES_TRAIN), sl.read_tagged(demo.SENTENCES_DEV)
TEXTBOOK = {"features": "basic", "margin": 0, "shuffle": False}


@pytest.fixture(scope="module")
def tagger():
    return sl.PerceptronTagger().fit(*TRAIN)


def counts(words, tags):
    pairs = [(name, tag) for word, tag in zip(words, tags, strict=True) for name in ("bias", f"word={word}")]
    return Counter(pairs + [(f"<prev>={a}", b) for a, b in itertools.pairwise(tags)])


def naive_weights(data, passes, margin, step):
    """Every weight vector in turn. Decoding is by enumeration, with ties settled from the end."""
    labels = sorted({tag for pairs in data for _, tag in pairs})
    weights, history = Counter(), []
    for pairs in data * passes:
        words, gold = [word for word, _ in pairs], [tag for _, tag in pairs]

        def score(tags, words=words, gold=gold):
            right = sum(a == b for a, b in zip(tags, gold, strict=True))
            return sum(weights[key] * n for key, n in counts(words, tags).items()) - margin * right

        best = max((tags[::-1] for tags in itertools.product(labels, repeat=len(words))), key=score)
        weights.update({key: step * n for key, n in counts(words, gold).items()})
        weights.subtract({key: step * n for key, n in counts(words, best).items()})
        history.append(weights.copy())
    return history


PAIRS = st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("XYZ")), max_size=4)


@settings(max_examples=60)
@given(
    st.lists(PAIRS, max_size=5).filter(any),
    st.integers(1, 3),
    st.sampled_from([0, 2.5]),
    st.sampled_from([1, 0.5]),
    st.booleans(),
)
def test_weights_are_the_last_or_the_mean_of_the_naive_ones(data, passes, margin, step, average):
    sentences, tags = ([[pair[i] for pair in pairs] for pairs in data] for i in (0, 1))
    options = TEXTBOOK | {"passes": passes, "margin": margin, "step": step, "average": average}
    found = sl.PerceptronTagger(**options).fit(sentences, tags).weights()
    history = naive_weights(data, passes, margin, step)[0 if average else -1 :]
    for key in {*found, *history[-1]}:
        assert found.get(key, 0) == pytest.approx(np.mean([weights[key] for weights in history]), abs=1e-12)


def test_the_published_counts_on_oct27():
    labels = "! # $ & , A @ E D G M L O N P S R U T V Y X Z ^"
    tagger, dev = sl.PerceptronTagger(labels=labels.split(), **TEXTBOOK), tagged("oct27", "dev")
    with pytest.warns(UserWarning, match="'~'"):
        tagger.fit(*tagged("oct27", "train"), dev=dev)
    found = [tagger.history_[i][key] for i in (0, 9) for key in ("dev_plain", "dev_averaged")]
    assert found == [(2556, 4823), (2986, 4823), (3232, 4823), (3341, 4823)]
    assert tagger.score(*dev) == 3341 / 4823


def compound(kind):
    """The demo corpus with many compound labels."""
    spell = {"pieces": "{}|Length={}|Place={}", "positional": "{:.1}{}{}"}[kind].format
    sentences, tags = TRAIN
    return sentences, [
        [spell(tag, min(len(word), 6), t % 3) for t, (word, tag) in enumerate(zip(*pair, strict=True))]
        for pair in zip(sentences, tags, strict=True)
    ]


@pytest.mark.parametrize("kind", ["plain", "pieces", "positional"])
def test_weights_times_features_is_the_path_score(kind):
    tagger = sl.PerceptronTagger(passes=2).fit(*(TRAIN if kind == "plain" else compound(kind)))
    weights, random = tagger.weights(), np.random.RandomState(0)
    assert any(label not in tagger.labels_ for _, label in weights) == (kind != "plain")
    for words in DEV[0][:10]:
        path = random.randint(len(tagger.labels_), size=len(words))
        vector = tagger.feature_vector(words, [tagger.labels_[i] for i in path])
        A, B = tagger.factor_scores(words)
        assert sum(weights.get(key, 0) * n for key, n in vector.items()) == pytest.approx(
            sl.path_score(A, B, path)
        )
        assert tagger.predict_one(words) == [tagger.labels_[i] for i in sl.viterbi(A, B)[0]]
        np.testing.assert_allclose(sum(tagger.feature_scores(words, -1).values()), B[-1], atol=1e-9)


def test_the_defaults_beat_the_textbook_and_the_history_is_true(tagger):
    watched = sl.PerceptronTagger().fit(*TRAIN, dev=DEV)
    assert watched.weights() == tagger.weights()
    assert watched.history_[-1]["dev_averaged"].accuracy == tagger.score(*DEV)
    assert tagger.score(*DEV) > sl.PerceptronTagger(**TEXTBOOK).fit(*TRAIN).score(*DEV) + 0.03
    assert tagger.n_weights_ == len(tagger.weights())


def test_hand_set_weights_and_greedy_decoding():
    weights = {("<prev>=A", "A"): 3, ("<prev>=B", "B"): 3, ("word=b", "B"): 1, ("word=a", "A"): 30}
    tagger = sl.PerceptronTagger.from_weights(weights)
    assert tagger.weights() == weights
    assert tagger.predict_nbest(["b", "b", "a"], 2) == [(["A", "A", "A"], 36), (["B", "B", "A"], 35)]
    assert tagger.set_params(decoder="greedy").predict_one(["b", "b", "a"]) == ["B", "B", "A"]


def test_awkward_names_go_round_through_from_weights():
    sentences = [["<s>", "a|b", "\\", "x=y"], ["\0", "line\nbreak", "", "\\|"]]
    tags = [["é", "名", "é", "A"], ["A", "é", "名", "名"]]
    tagger = sl.PerceptronTagger(features=["basic", "pairs", "lower[-1]"]).fit(sentences, tags)
    rebuilt = sl.PerceptronTagger.from_weights(tagger.weights())
    assert rebuilt.weights() == tagger.weights()
    assert rebuilt.predict(sentences) == tags


def test_odd_sentences(tagger):
    assert [len(tags) for tags in tagger.predict([[], ["a"], [""], ["\udc80"], ("a", "b")])] == [
        0,
        1,
        1,
        1,
        2,
    ]
    words = ["Café", "한국", "naïve"]
    decomposed = [normalize("NFD", word) for word in words]
    np.testing.assert_array_equal(tagger.factor_scores(decomposed)[1], tagger.factor_scores(words)[1])
    assert tagger.score([["the"]], [["NEVER-SEEN"]]) == 0
    assert tagger.known(["the", "zzyzx"]) == [True, False]


def test_a_million_tokens_in_one_sentence(tagger):
    words = DEV[0][0] * 5
    repeats = 1_000_000 // len(words) + 1
    found = tagger.predict_one(words * repeats)
    assert len(found) == len(words) * repeats
    assert found[-len(DEV[0][0]) :] == tagger.predict_one(words)[-len(DEV[0][0]) :]


@pytest.mark.parametrize(
    ("sentences", "tags", "error", "message"),
    [
        ([], [], ValueError, "nothing to train on"),
        ([[]], [[]], ValueError, "nothing to train on"),
        ([["a"], ["b", "c"]], [["X"], ["Y"]], ValueError, "sentence 1 has 2 tokens but 1"),
        ([["a"], ["b"]], [["X"]], ValueError, "sentence 1"),
        (["a b"], [["X", "Y"]], TypeError, "split it first"),
        ([["a", "b"]], ["XY"], TypeError, "tags of sentence 0"),
        ([["a", 3]], [["X", "Y"]], TypeError, "sentence 0, token 1"),
        ([["a"]], [[0.5]], TypeError, "must be str"),
        ([["a" * (limits.MAX_TOKEN_LENGTH + 1)]], [["X"]], ValueError, "the limit"),
        ([["a"]] * 9000, [[str(i)] for i in range(9000)], ValueError, "swapped"),
    ],
)
def test_bad_training_data_is_refused(sentences, tags, error, message):
    with pytest.raises(error, match=message):
        sl.PerceptronTagger().fit(sentences, tags)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("passes", 0, ValueError),
        ("passes", 2.5, TypeError),
        ("margin", float("nan"), ValueError),
        ("dropout", 1, ValueError),
        ("step", 0, ValueError),
        ("seed", -1, ValueError),
        ("average", "no", TypeError),
        ("decoder", "beam", ValueError),
        ("scheme", "biox", ValueError),
        ("labels", ["X", "X"], ValueError),
    ],
)
def test_bad_settings_are_named(name, value, error):
    with pytest.raises(error, match=name):
        sl.PerceptronTagger(**{name: value}).fit([["a"]], [["X"]])


def test_partial_fit_resumes_from_the_average(tmp_path):
    sentences, tags = [["a"], ["a"], ["a"], ["a"]], [["X"], ["Y"], ["X"], ["Y"]]
    sl.PerceptronTagger(passes=1, **TEXTBOOK).fit(sentences, tags).save(tmp_path / "model")
    tagger = sl.load(tmp_path / "model")
    assert tagger.weights()["bias", "Y"] == 0.5  # The mean of 0, 1, 0 and 1.
    tagger.partial_fit([["a"]], [["X"]])
    assert tagger.weights()["bias", "Y"] == -0.5


@pytest.mark.parametrize(("corpus", "label"), [("ewt-upos", "NUM"), ("gum", "CCONJ")])
def test_partial_fit_learns_a_new_label_and_keeps_the_old(corpus, label):
    def having(split, wanted):
        pairs = zip(*tagged(corpus, split), strict=True)
        return list(zip(*[pair for pair in pairs if (label in pair[1]) == wanted], strict=True))

    tagger = sl.PerceptronTagger().fit(*having("train", False))
    before = tagger.score(*having("dev", False))
    tagger.partial_fit(*(column[:50] for column in having("train", True)))
    assert before - tagger.score(*having("dev", False)) <= 0.003
    sentences, tags = having("dev", True)
    assert np.mean(np.concatenate(tagger.predict(sentences))[np.concatenate(tags) == label] == label) > 0.7


def test_one_sentence_a_call_teaches_a_label_and_corrects_that_sentence():
    train, dev = (list(zip(*tagged("ewt-upos", split), strict=True)) for split in ("train", "dev"))
    old = [pair for pair in train if "NUM" not in pair[1]][::3]
    tagger = sl.PerceptronTagger().fit(*zip(*old, strict=True))
    sentences, gold = [words for words, _ in dev], np.concatenate([tags for _, tags in dev])
    before = np.concatenate(tagger.predict(sentences)) == gold
    for words, tags in [pair for pair in train if "NUM" in pair[1]][::30][:60]:
        assert tagger.partial_fit([words], [tags]).predict_one(words) == tags
    after = np.concatenate(tagger.predict(sentences)) == gold
    assert after[gold == "NUM"].mean() > 0.85
    assert after[gold != "NUM"].mean() > before[gold != "NUM"].mean() - 0.002


def test_a_small_corpus_gets_passes_until_it_is_fitted():
    sentences = [[[f"word={word}"] for word in words] for words in TRAIN[0]]
    fitted, hurried = (sl.PerceptronTagger(passes=passes).fit(sentences, TRAIN[1]) for passes in (None, 10))
    assert len(fitted.history_) > len(hurried.history_) == 10
    assert fitted.score(sentences, TRAIN[1]) > hurried.score(sentences, TRAIN[1])


@pytest.mark.parametrize("n_labels", [3, 12, 20, 50, 150])
@pytest.mark.parametrize("options", [{}, {"step": 0.25}, {"margin": 1e6, "passes": 40}])
def test_the_compact_copy_of_the_weights_changes_nothing(monkeypatch, n_labels, options):
    """A huge margin makes every token an update, so that the counts outgrow the copy midway."""
    tags = [[f"L{sum(word.encode()) % n_labels}" for word in words] for words in TRAIN[0]]
    with_copy = sl.PerceptronTagger(**options).fit(TRAIN[0], tags).weights()
    monkeypatch.setattr(_perceptron, "MOST_NET_UPDATES", 0)
    assert sl.PerceptronTagger(**options).fit(TRAIN[0], tags).weights() == with_copy


def test_very_many_singletons_are_left_out_but_for_the_words(monkeypatch):
    sentences, tags = [["alpha", "beta"], ["alpine", "gamma"]], [["X", "Y"], ["X", "Z"]]
    monkeypatch.setattr(perceptron_trainer, "MOST_SINGLETONS", 10)
    tagger = sl.PerceptronTagger().fit(sentences, tags)
    features = {feature for feature, _ in tagger.weights()}
    assert {"word=beta", "prefix3=alp"} <= features
    assert "prefix3=bet" not in features
    assert tagger.predict(sentences) == tags
