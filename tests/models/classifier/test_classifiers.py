"""The classifiers: their arithmetic against independent versions, then their interface."""

import copy
import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import MultinomialNB

import pyseqlab as sl
from pyseqlab import demo, limits
from tests.damage import save_changed

TEXTS, LABELS = sl.read_documents(demo.DOCUMENTS_TRAIN)
DEV = sl.read_documents(demo.DOCUMENTS_DEV)


def noisy(count, n_labels, seed=0):
    """Texts that hint at their labels, with repeated words and some that are empty."""
    chance = random.Random(seed)
    labels = [chance.randrange(n_labels) for _ in range(count)]
    words = [[label + chance.randrange(-3, 4) for _ in range(chance.randrange(8))] for label in labels]
    return [" ".join(f"W{word}" for word in text) for text in words], [f"{label:03}" for label in labels]


@pytest.fixture(
    params=[
        sl.PerceptronClassifier(),
        sl.PerceptronClassifier(features="basic", margin=0),
        sl.NaiveBayesClassifier(),
        sl.NaiveBayesClassifier(features="default", alpha=0.1),
    ],
    ids=repr,
)
def model(request):
    return clone(request.param)


@pytest.mark.parametrize("n_labels", [2, 5, 40])
@pytest.mark.parametrize(("average", "margin"), [(True, 0), (False, 0), (True, 3)])
def test_the_textbook_perceptron(n_labels, average, margin):
    texts, labels = noisy(200, n_labels)
    classes, counter = sorted(set(labels)), CountVectorizer(tokenizer=str.split, token_pattern=None)
    counts = counter.fit_transform(texts).toarray()
    w, snapshots = np.zeros((counts.shape[1], len(classes))), []
    for x, label in list(zip(counts, map(classes.index, labels), strict=True)) * 3:
        guess = np.argmax(x @ w - margin * (np.arange(len(classes)) == label))
        w[:, label] += x
        w[:, guess] -= x
        snapshots.append(w.copy())
    expected = np.mean(snapshots, axis=0) if average else w

    model = sl.PerceptronClassifier(features="basic", margin=margin, passes=3, average=average, shuffle=False)
    weights = model.fit(texts, labels).weights()
    found = [[weights.pop((word, label), 0) for label in classes] for word in counter.get_feature_names_out()]
    assert not weights
    np.testing.assert_allclose(found, expected, atol=1e-12)
    np.testing.assert_allclose(model.class_scores(texts), counts @ expected, atol=1e-11)


@pytest.mark.parametrize("n_labels", [2, 40])
@pytest.mark.parametrize("alpha", [1, 0.01])
def test_naive_bayes_is_scikit_learns(n_labels, alpha):
    texts, labels = noisy(300, n_labels)
    new = [f"{text} unknown" for text in noisy(50, n_labels, seed=1)[0]]
    counter = CountVectorizer(tokenizer=str.split, token_pattern=None)
    peer = MultinomialNB(alpha=alpha).fit(counter.fit_transform(texts), labels)
    model = sl.NaiveBayesClassifier(alpha=alpha).fit(texts, labels)
    np.testing.assert_allclose(model.predict_proba(new), peer.predict_proba(counter.transform(new)))
    weights, ratios, table = model.weights(), model.log_ratios(), peer.feature_log_prob_
    for k, label in enumerate(model.labels_):
        assert weights["<BIAS>", label] == pytest.approx(peer.class_log_prior_[k])
        for word, i in counter.vocabulary_.items():
            assert weights.get((word, label), weights["<UNSEEN>", label]) == pytest.approx(table[k, i])
            if (word, label) in weights:
                assert ratios[word, label] == pytest.approx(table[k, i] - np.delete(table[:, i], k).mean())


@pytest.mark.parametrize("features", ["default", "basic"])
def test_each_pass_is_measured_with_the_weights_after_it(features):
    train, dev, told = noisy(300, 5), noisy(100, 6, seed=1), []
    model = sl.PerceptronClassifier(features=features, passes=3).fit(*train, dev=dev, on_pass=told.append)
    assert told == model.history_
    assert [record["pass"] for record in told] == [1, 2, 3]
    for record in told:
        averaged = clone(model).set_params(passes=record["pass"]).fit(*train)
        plain = clone(averaged).set_params(average=False).fit(*train)
        assert record["train"].accuracy == plain.score(*train)
        assert record["dev_plain"].accuracy == plain.score(*dev)
        assert record["dev_averaged"].accuracy == averaged.score(*dev)


def test_naive_bayes_measures_itself():
    model = sl.NaiveBayesClassifier().fit(TEXTS, LABELS, dev=DEV)
    [record] = model.history_
    assert (record["train"].accuracy, record["dev"].accuracy) == (
        model.score(TEXTS, LABELS),
        model.score(*DEV),
    )


def test_every_way_to_ask_agrees(model):
    model.fit(iter(TEXTS), iter(LABELS))
    texts = [*DEV[0], "", " ", "\ud800", DEV[0][0] * 5000] * 2 + TEXTS * 40
    scores, predicted = model.class_scores(texts), model.predict(texts)
    assert predicted == [model.labels_[k] for k in scores.argmax(axis=1)]
    assert (
        predicted == list(map(model.predict_one, texts)) == model.predict(np.array(texts, object), n_jobs=2)
    )
    np.testing.assert_array_equal(model.class_scores(texts, n_jobs=2), scores)
    for text, row in zip(texts[:16], scores, strict=False):
        np.testing.assert_allclose(sum(model.feature_scores(text).values()), row, atol=1e-9)
    assert model.predict([]) == []
    assert model.class_scores([]).shape == (0, 3)


def test_predicting_changes_nothing(model):
    before = pickle.dumps(model.fit(TEXTS, LABELS))
    expected = model.predict(DEV[0] * 200)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.predict, [DEV[0] * 200] * 8)) == [expected] * 8
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("kind", [sl.PerceptronClassifier, sl.NaiveBayesClassifier])
def test_a_text_without_evidence_gets_the_usual_label(kind):
    texts, labels = [f"w{i}" for i in range(40)], ["rare"] * 4 + ["usual"] * 36
    assert kind().fit(texts, labels).predict(["", "new"]) == ["usual", "usual"]
    assert kind().fit([""] * 40, labels).predict(["", "new"]) == ["usual", "usual"]


def test_text_without_spaces():
    texts = ["这部电影很好看", "演员非常出色", "这部电影很难看", "剧情非常无聊"]
    model = sl.PerceptronClassifier().fit(texts, ["好", "好", "坏", "坏"])
    assert model.predict(["真是出色又好看", "真是无聊又难看"]) == ["好", "坏"]


def test_weights_follow_the_data_when_there_are_many_classes(model):
    texts, labels = [f"a{i} b{i}" for i in range(3000)], list(map(str, range(3000)))
    assert model.fit(texts, labels).score(texts, labels) == 1
    assert model.n_weights_ < 100 * len(texts)


def test_copies_are_the_same_model(model, tmp_path):
    model.fit([*TEXTS, "a\0b é"], [*LABELS, "名\n"], dev=DEV).save(tmp_path / "model")
    for twin in pickle.loads(pickle.dumps(model)), copy.deepcopy(model), sl.load(tmp_path / "model"):
        assert (repr(twin), twin.history_, twin.weights()) == (repr(model), model.history_, model.weights())
        np.testing.assert_array_equal(twin.class_scores(DEV[0]), model.class_scores(DEV[0]))


def test_two_processes_write_the_same_bytes(tmp_path):
    program = """if True:
        import sys, pyseqlab as sl, pyseqlab.demo
        for kind in sl.PerceptronClassifier, sl.NaiveBayesClassifier:
            kind().fit(*sl.read_documents(sl.demo.DOCUMENTS_TRAIN)).save(sys.argv[1])
            print(open(sys.argv[1], "rb").read())
    """
    command, root = [sys.executable, "-c", program, tmp_path / "model"], Path(sl.__file__).parents[1]
    runs = [subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": s}, cwd=root) for s in "12"]
    assert runs[0] == runs[1]


def test_model_selection(model):
    assert is_classifier(model)
    texts, labels = np.array(TEXTS), np.array(LABELS)
    train, test = next(StratifiedKFold(3).split(texts, labels))
    first_fold = clone(model).fit(texts[train], labels[train]).score(texts[test], labels[test])
    for scoring in None, "accuracy":
        assert cross_val_score(model, TEXTS, LABELS, cv=3, scoring=scoring)[0] == first_fold
    search = GridSearchCV(model, {"features": ["basic", "default"]}, cv=3, error_score="raise")
    search.fit(TEXTS, LABELS)
    assert search.predict(DEV[0]) == model.set_params(**search.best_params_).fit(TEXTS, LABELS).predict(
        DEV[0]
    )


@pytest.mark.parametrize(
    ("texts", "labels", "error", "message"),
    [
        ([], [], ValueError, "nothing to train on"),
        (["a", "b"], ["x", "x"], ValueError, "only one class .* 'x'"),
        (["a", "b"], ["x"], ValueError, "2 texts but 1 labels"),
        ("ab", ["x", "y"], TypeError, "texts must be a list"),
        (["a", "b"], "xy", TypeError, "labels must be a list"),
        (np.array([["a"], ["b"]]), ["x", "y"], TypeError, "text 0 is ndarray"),
        (["a", None], ["x", "y"], TypeError, "text 1 is NoneType"),
        (["a", ["b"]], ["x", "y"], TypeError, "text 1 is list"),
        (["a", "b"], ["x", 0.5], TypeError, "text 1 has the label 0.5"),
        (["a", "b"], ["x", 1], TypeError, "all str, all int or all bool"),
    ],
)
def test_bad_data_is_refused_and_changes_nothing(model, texts, labels, error, message):
    before = pickle.dumps(model.fit(TEXTS, LABELS))
    with pytest.raises(error, match=message):
        model.fit(texts, labels)
    assert pickle.dumps(model) == before


def test_bad_calls(model):
    for call in model.predict, model.predict_one, model.class_scores, model.feature_scores:
        with pytest.raises(sl.NotFittedError):
            call(TEXTS)
    with pytest.raises(TypeError, match="dev must be a pair"):
        model.fit(TEXTS, LABELS, dev=TEXTS)
    model.fit(TEXTS, LABELS)
    with pytest.raises(TypeError, match="predict_one"):
        model.predict("one text")
    with pytest.raises(TypeError, match="text 480 is bytes"):
        model.predict([*TEXTS * 10, b"raw"], n_jobs=2)
    assert model.score(["rain"], ["never seen"]) == 0


def test_a_text_past_the_limit():
    with pytest.raises(ValueError, match="the limit is"):
        sl.NaiveBayesClassifier().fit(["a" * (limits.MAX_TEXT_LENGTH + 1), "b"], ["x", "y"])


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (sl.PerceptronClassifier, "features", ["basic"]),
        (sl.PerceptronClassifier, "passes", 0),
        (sl.PerceptronClassifier, "margin", np.nan),
        (sl.PerceptronClassifier, "dropout", 1),
        (sl.NaiveBayesClassifier, "alpha", 0),
    ],
)
def test_bad_settings(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).fit(TEXTS, LABELS)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("features", lambda _: "basic"),
        ("features", lambda _: "pictures"),
        ("labels", lambda labels: labels[1:]),
        ("words/texts", lambda texts: texts ^ 1),
        ("pieces/texts", lambda texts: texts | 0x80),
        ("is_cut", lambda flags: flags[1:]),
        ("temperature", lambda _: 0),
        ("pairs/texts", lambda texts: texts ^ 0x40),
        ("triples/sizes", lambda sizes: np.r_[7, 9, sizes[2:]]),
        ("weights/columns", lambda columns: columns + 1),
        ("weights/values", lambda values: values - np.inf),
        ("floor", lambda floor: floor[1:]),
        ("floor", lambda floor: floor * 1e200),
    ],
)
def test_a_file_that_does_not_add_up_is_refused(tmp_path, name, change):
    save_changed(
        sl.NaiveBayesClassifier(features="default").fit(TEXTS, LABELS), tmp_path / "model", name, change
    )
    with pytest.raises(sl.ModelFileError, match="damaged"):
        sl.load(tmp_path / "model")
