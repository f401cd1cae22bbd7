"""The default classifier: its scores beside peers', its probabilities, and changes that should not matter."""

import functools
import random
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight

import pyseqlab as sl
from benchmarks.calibration import calibration_error
from pyseqlab.models.classifier import ngrams as text_features
from pyseqlab.models.classifier import perceptron
from tests.models.classifier.made_up import topics

TRAIN, TEST = topics(1000, 6), topics(3000, 6, seed=1)
KINDS = [sl.PerceptronClassifier, functools.partial(sl.NaiveBayesClassifier, calibrate=True)]


@pytest.mark.parametrize("n_labels", [2, 3, 6])
def test_it_is_about_as_accurate_as_an_svm_on_words_and_pieces(n_labels):
    train, test = topics(1000, n_labels), topics(3000, n_labels, seed=1)
    accuracy = sl.PerceptronClassifier().fit(*train).score(*test)
    words, pieces = (
        TfidfVectorizer(ngram_range=(1, 2)),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5)),
    )
    peer = make_pipeline(make_union(words, pieces), LinearSVC(random_state=0))
    assert accuracy > peer.fit(*train).score(*test) - 0.03


def test_a_feature_weighs_more_the_more_unevenly_it_falls_among_two_classes():
    """Each word occurs 40 times. The last two mirror the first two, so that the classes are alike."""
    shares = {"always": (40, 0), "mostly": (35, 5), "evenly": (20, 20), "seldom": (5, 35), "absent": (0, 40)}
    chance, texts = random.Random(0), [[chr(0x4E00 + i)] for i in range(200)]
    for word, (first, second) in shares.items():
        for i in chance.sample(range(100), first) + chance.sample(range(100, 200), second):
            texts[i].append(word)
    model = sl.PerceptronClassifier().fit(map(" ".join, texts), ["a"] * 100 + ["b"] * 100)
    always, mostly, evenly, *_ = (model.weights().get((word, "a"), 0) for word in shares)
    assert always > mostly > evenly == 0


def test_dropout_makes_it_learn_a_weaker_cue_beside_a_perfect_one():
    texts, labels = topics(400, 2)
    with_cue = [
        f"{text} {'xxxxx' if label == 'topic 0' else 'yyyyy'}"
        for text, label in zip(texts, labels, strict=True)
    ]
    without, with_dropout = (
        sl.PerceptronClassifier(dropout=share).fit(with_cue, labels).score(*topics(3000, 2, seed=1))
        for share in (0, 0.8)
    )
    assert with_dropout > without + 0.02


def measure(model, texts=TEST[0], labels=TEST[1]):
    """Accuracy, and calibration error in ten bins."""
    probabilities = model.predict_proba(texts)
    right, confidence = model.classes_[probabilities.argmax(axis=1)] == labels, probabilities.max(axis=1)
    return right.mean(), calibration_error(confidence, right)


CHANGES = {
    "nothing": lambda pairs: pairs,
    "sorted": lambda pairs: sorted(pairs, key=lambda pair: pair[::-1]),
    "twice": lambda pairs: pairs * 2,
    "copies in other case and spacing": lambda pairs: pairs + [(f" {t.upper()}\n", y) for t, y in pairs],
    "a third five times": lambda pairs: pairs + pairs[::3] * 4,
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", CHANGES)
def test_changes_that_should_not_matter(kind, change):
    model = kind().fit(*zip(*CHANGES[change](list(zip(*TRAIN, strict=True))), strict=True))
    accuracy, error = measure(model)
    assert accuracy == pytest.approx(measure(kind().fit(*TRAIN))[0], abs=0.03)
    assert error < 0.06


@pytest.mark.parametrize("kind", KINDS)
def test_respelled_labels_do_not_matter(kind):
    def respelled(texts, labels):
        return texts, [-int(label[-1]) for label in labels]

    after = measure(kind().fit(*respelled(*TRAIN)), *respelled(*TEST))
    assert after == pytest.approx(measure(kind().fit(*TRAIN)), abs=0.03)


def test_repeats_give_the_very_same_model():
    texts, labels = topics(200, 3)
    once, again = (
        sl.PerceptronClassifier().fit(texts + texts[:n] * 3, labels + labels[:n] * 3) for n in (0, 20)
    )
    assert (once.weights(), once.temperature_) == (again.weights(), again.temperature_)


@pytest.mark.parametrize("kind", KINDS)
def test_copies_of_noise_give_no_confidence(kind):
    texts, labels = topics(300, 2)
    random.Random(0).shuffle(labels)
    assert kind().fit(texts * 4, labels * 4).predict_proba(TEST[0]).max(axis=1).mean() < 0.58


@pytest.mark.parametrize("usual", ["topic 0", "topic 1"])
def test_a_text_with_two_labels_gets_its_usual_one(usual):
    texts, labels = topics(100, 2)
    model = sl.PerceptronClassifier().fit(
        texts + ["so so"] * 20, [*labels, "topic 0", "topic 1", *[usual] * 18]
    )
    assert model.predict_one("so so") == usual


def test_a_large_set_is_calibrated_from_a_part_of_it(monkeypatch):
    monkeypatch.setattr(perceptron, "CALIBRATION_FEATURES", 1)
    assert measure(sl.PerceptronClassifier().fit(*topics(4000, 6)))[1] < 0.06


def test_long_texts_need_no_pieces(monkeypatch):
    monkeypatch.setattr(text_features, "WORDS_AND_PIECES", 10)
    model = sl.PerceptronClassifier().fit(*TRAIN)
    assert not any("-" in feature for feature, _ in model.weights())
    assert measure(model)[1] < 0.06


def test_pieces_carry_over_to_new_forms_of_a_word():
    model = sl.PerceptronClassifier().fit(["my refund", "my delivery"], ["money", "post"])
    assert model.predict(["unrefunded", "redelivered"]) == ["money", "post"]


@pytest.mark.parametrize("kind", [*KINDS, sl.NaiveBayesClassifier])
@pytest.mark.parametrize("n_labels", [2, 3, 4])
def test_every_kind_of_score_agrees(kind, n_labels, tmp_path):
    model, texts = kind().fit(*topics(90, n_labels)), [*TEST[0][:300], "", "unheard of"]
    probabilities, decisions = model.predict_proba(texts), model.decision_function(texts)
    assert decisions.shape == ((302,) if n_labels == 2 else (302, n_labels))
    logits = np.c_[np.zeros(302), decisions] if n_labels == 2 else decisions
    np.testing.assert_allclose(probabilities, softmax(logits, axis=1))
    np.testing.assert_allclose(np.exp(model.predict_log_proba(texts)), probabilities)
    assert model.classes_[probabilities.argmax(axis=1)].tolist() == model.predict(texts)
    ranked = sorted(zip(model.labels_, probabilities[0], strict=True), key=lambda pair: -pair[1])
    assert model.predict_nbest(texts[0], 2) == ranked[:2]
    assert model.predict_proba([]).shape == (0, n_labels)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(sl.load(tmp_path / "model").predict_proba(texts, n_jobs=2), probabilities)


def test_without_calibration_the_probabilities_say_so():
    fitted = sl.PerceptronClassifier(calibrate=False).fit(*TRAIN)
    assert fitted.weights() == sl.PerceptronClassifier().fit(*TRAIN).weights()
    released = sl.load(Path(__file__).parents[2] / "released/format-1/classifier.model")
    for model in fitted, released, sl.PerceptronClassifier().fit(["a", "b"], [0, 1]):
        with pytest.warns(UserWarning, match="not calibrated") as caught:
            probabilities = model.predict_proba(TEST[0])
        assert caught[0].filename == __file__
        assert model.classes_[probabilities.argmax(axis=1)].tolist() == model.predict(TEST[0])
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model.decision_function(TEST[0])


def test_balancing_finds_the_rare_classes():
    seen = Counter()
    kept = [(t, y) for t, y in zip(*TRAIN, strict=True) if seen.update([y]) or y < "topic 3" or seen[y] <= 12]
    plain, balanced = (
        f1_score(TEST[1], model.fit(*zip(*kept, strict=True)).predict(TEST[0]), average="macro")
        for model in (sl.PerceptronClassifier(), sl.PerceptronClassifier(class_weight="balanced"))
    )
    assert balanced > plain + 0.02


def rare_topic(count, seed):
    """One text in twenty is on the rare topic. Many words of no topic make the texts easy to separate."""
    chance, labels = np.random.RandomState(seed), np.arange(count) % 20 == 0
    own = chance.randint(60, size=(count, 8)) + 20 * labels[:, None]
    words = np.c_[own, chance.randint(100, 3000, (count, 40))]
    return [" ".join(f"w{word}" for word in row) for row in words], labels.tolist()


@pytest.mark.parametrize("class_weight", ["balanced", {True: 19}, {True: 60}])
def test_weights_count_as_in_logistic_regression_where_the_texts_are_separable(class_weight):
    train, (texts, gold) = rare_topic(1000, 0), rare_topic(4000, 1)
    ours = sl.PerceptronClassifier(class_weight=class_weight).fit(*train, dev=(texts, gold))
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression(class_weight=class_weight)).fit(*train)
    weights = compute_sample_weight(class_weight, gold)
    found, least = (
        accuracy_score(gold, model.predict(texts), sample_weight=weights) for model in (ours, peer)
    )
    assert found >= max(least, 0.7)
    probabilities = ours.predict_proba(texts)
    assert ours.classes_[probabilities.argmax(axis=1)].tolist() == ours.predict(texts)
    assert np.average(probabilities[:, 1], weights=weights) == pytest.approx(
        np.average(gold, weights=weights), abs=0.07
    )
    assert ours.history_[-1]["dev_averaged"].accuracy == pytest.approx(ours.score(texts, gold))
    plain = sl.PerceptronClassifier(class_weight=class_weight, calibrate=False).fit(*train)
    assert (plain.weights(), plain.temperature_) == (ours.weights(), None)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"topic 1": 3}])
def test_naive_bayes_weighs_as_scikit_learn_does(class_weight):
    texts, labels = topics(100, 3)
    weights = None if class_weight == "balanced" else np.random.RandomState(0).random_sample(100)
    counter = CountVectorizer(tokenizer=str.split, token_pattern=None)
    both = compute_sample_weight(class_weight, labels) * (1 if weights is None else weights)
    peer = MultinomialNB().fit(counter.fit_transform(texts), labels, both)
    model = sl.NaiveBayesClassifier(class_weight=class_weight).fit(texts, labels, weights)
    np.testing.assert_allclose(model.predict_proba(TEST[0]), peer.predict_proba(counter.transform(TEST[0])))


def test_the_perceptrons_weights_are_relative_and_zero_leaves_a_text_out(tmp_path):
    texts, labels = topics(100, 3)[0], [int(label[-1]) for label in topics(100, 3)[1]]
    fit = sl.PerceptronClassifier().fit
    assert fit(texts, labels, [4] * 80 + [0] * 20).weights() == fit(texts[:80], labels[:80]).weights()
    by_class = sl.PerceptronClassifier(class_weight={1: 8}).fit(texts, labels)
    assert by_class.weights() == fit(texts, labels, [8 if label == 1 else 1 for label in labels]).weights()
    assert by_class.predict(TEST[0]).count(1) > fit(texts, labels).predict(TEST[0]).count(1)
    by_class.save(tmp_path / "model")
    assert sl.load(tmp_path / "model").class_weight == {1: 8}


@pytest.mark.parametrize(
    ("class_weight", "sample_weight", "message"),
    [
        ("auto", None, "'balanced' or a dict"),
        ({"c": 2}, None, "label 'c'"),
        ({"a": -1}, None, "class_weight of 'a'"),
        (None, [1], "each of the 2 texts"),
        (None, [1, -1], "text 1"),
        (None, [np.nan, 1], "text 0"),
        (None, [0, 0], "every sample_weight is zero"),
        (None, [0, 1], "only one class"),
    ],
)
def test_bad_weights(class_weight, sample_weight, message):
    with pytest.raises(ValueError, match=message):
        sl.PerceptronClassifier(class_weight=class_weight).fit(["x", "y"], ["a", "b"], sample_weight)


@pytest.mark.filterwarnings("ignore:this classifier is not calibrated")
@pytest.mark.parametrize("kind", [*KINDS, functools.partial(sl.NaiveBayesClassifier, features="default")])
@given(
    st.lists(
        st.tuples(st.text("abé名\ud800 ", max_size=40), st.integers(0, 4), st.sampled_from([1, 1e-30, 1e30])),
        max_size=12,
    ),
    st.sampled_from([None, "balanced"]),
)
def test_any_small_data_gives_probabilities(kind, rows, class_weight):
    texts, labels, weights = zip(*rows, ("", 0, 1), ("a", 1, 1), strict=True)
    model = kind(class_weight=class_weight).fit(texts, labels, weights)
    probabilities = model.predict_proba([*texts, "b" * 96, "é" * 48 + " " + "ab" * 49])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
