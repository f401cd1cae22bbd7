"""Every estimator inside scikit-learn's tools, and with labels that are not strings."""

import pickle
import subprocess
import sys
from itertools import compress, product

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer

import pyseqlab as sl
from pyseqlab import demo
from tests.models.classifier.made_up import topics

TEXTS, LABELS = topics(150, 3)

SENTENCES, TAGS = (rows[:24] for rows in sl.read_tagged(demo.SENTENCES_TRAIN))
MESSAGES = [
    f"call {name} {when}" for name in ("Ada", "Bo Li", "Cy", "Di") for when in ("now", "at two", "soon")
]
SPANS = [[(5, message.index(" ", 8 if "Li" in message else 5), "NAME")] for message in MESSAGES]

CLASSIFIERS = [sl.PerceptronClassifier, sl.NaiveBayesClassifier]
TAGGERS = [sl.BaselineTagger, sl.HMMTagger, sl.PerceptronTagger, sl.CRFTagger]
DATA = (
    dict.fromkeys(CLASSIFIERS, (TEXTS, LABELS))
    | dict.fromkeys(TAGGERS, (SENTENCES, TAGS))
    | {sl.SpanExtractor: (MESSAGES, SPANS)}
)


@pytest.fixture(params=CLASSIFIERS)
def classifier(request):
    return request.param()


@pytest.mark.parametrize("kind", DATA)
def test_the_data_goes_by_either_name(kind):
    X, y = DATA[kind]
    first = "sentences" if kind in TAGGERS else "texts"
    second = "tags" if kind in TAGGERS else "labels" if kind in CLASSIFIERS else "spans"
    plain = kind().fit(X, y)
    for x_name, y_name in (first, second), ("X", "y"):
        model = kind().fit(**{x_name: X, y_name: y})
        assert model.predict(**{x_name: X}) == plain.predict(X)
        assert model.score(X, **{y_name: y}) == plain.score(X, y)
    with pytest.raises(TypeError, match=f"both X and {first}"):
        plain.predict(**{"X": X, first: X})


@pytest.mark.parametrize("kind", DATA)
def test_cross_val_predict_gives_each_folds_predictions(kind):
    X, y = DATA[kind]
    folds, expected = KFold(3, shuffle=True, random_state=0), {}
    for train, test in folds.split(X):
        model = kind().fit([X[i] for i in train], [y[i] for i in train])
        expected |= zip(test, model.predict([X[i] for i in test]), strict=True)
    assert cross_val_predict(kind(), X, y, cv=folds).tolist() == [expected[i] for i in range(len(X))]


def test_cross_val_predict_with_one_sentence_in_a_fold():
    sentences, tags = [["a"], ["a", "b"], ["b", "a"], ["b"]], [["A"], ["A", "B"], ["B", "A"], ["B"]]
    assert cross_val_predict(sl.BaselineTagger(), sentences, tags, cv=4).tolist() == tags


@pytest.mark.parametrize("kind", DATA)
def test_predictions_are_still_lists(kind):
    X, y = DATA[kind]
    assert type(kind().fit(X, y).predict(X)) is list
    assert type(make_pipeline(kind()).fit(X, y).predict(X)) is list


def test_cross_val_predict_through_a_pipeline():
    found = cross_val_predict(make_pipeline(sl.BaselineTagger()), SENTENCES, TAGS, cv=3)
    assert found.tolist() == cross_val_predict(sl.BaselineTagger(), SENTENCES, TAGS, cv=3).tolist()


@pytest.mark.parametrize("kind", DATA)
def test_a_pipeline_scores_under_metadata_routing(kind):
    X, y = DATA[kind]
    with sklearn.config_context(enable_metadata_routing=True):
        assert make_pipeline(FunctionTransformer(), kind()).fit(X, y).score(X, y) == kind().fit(X, y).score(
            X, y
        )


def test_weights_are_routed_when_they_are_asked_for(classifier):
    weights = np.where(np.array(LABELS) == LABELS[0], 20.0, 1.0)
    direct = clone(classifier).fit(TEXTS, LABELS, weights)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(ValueError, match="not explicitly set"):
            make_pipeline(classifier).fit(TEXTS, LABELS, sample_weight=weights)
        classifier.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        search = GridSearchCV(classifier, {"calibrate": [classifier.calibrate]}, cv=2, error_score="raise")
        assert search.fit(TEXTS, LABELS, sample_weight=weights).best_estimator_.weights() == direct.weights()
        with pytest.raises(TypeError, match="colour"):
            classifier.set_fit_request(colour=True)
    right = np.array(direct.predict(TEXTS)) == LABELS
    assert direct.score(TEXTS, LABELS, weights) == pytest.approx(np.average(right, weights=weights))


@pytest.mark.parametrize("method", ["predict_proba", "predict_log_proba", "decision_function"])
def test_cross_val_predict_of_scores(classifier, method):
    scores = cross_val_predict(classifier, TEXTS, LABELS, cv=3, method=method)
    best = np.unique(LABELS)[scores.argmax(axis=1)]
    assert best.tolist() == cross_val_predict(classifier, TEXTS, LABELS, cv=3).tolist()


@pytest.mark.parametrize("spell", [str, int, bool])
def test_roc_auc(classifier, spell):
    labels = [spell(label == LABELS[0]) for label in LABELS]
    first_fold, _ = cross_val_score(classifier, TEXTS, labels, cv=KFold(2), scoring="roc_auc")
    probabilities = classifier.fit(TEXTS[75:], labels[75:]).predict_proba(TEXTS[:75])
    assert first_fold == pytest.approx(roc_auc_score(labels[:75], probabilities[:, 1]), abs=0.005)
    assert first_fold > 0.7


@pytest.mark.parametrize("n_labels", [2, 3])
@pytest.mark.parametrize(
    "wrap",
    [
        CalibratedClassifierCV,
        OneVsRestClassifier,
        lambda model: VotingClassifier([("a", model), ("b", sl.NaiveBayesClassifier())]),
        lambda model: VotingClassifier([("a", model), ("b", sl.NaiveBayesClassifier())], voting="soft"),
        lambda model: StackingClassifier([("a", model)]),
    ],
)
def test_meta_estimators_do_about_as_well(classifier, wrap, n_labels):
    train, test = topics(150, n_labels), topics(200, n_labels, seed=1)
    assert wrap(classifier).fit(*train).score(*test) > classifier.fit(*train).score(*test) - 0.08


def test_several_labels_for_a_text(classifier):
    wanted = [list(compress(("red", "big", "old"), has)) for has in product([0, 1], repeat=3)]
    texts = [f"a {' '.join(words)} {thing}" for thing in ("car", "hat", "box", "pen") for words in wanted]
    binarizer = MultiLabelBinarizer()
    model = OneVsRestClassifier(classifier).fit(texts, binarizer.fit_transform(wanted * 4))
    assert binarizer.inverse_transform(model.predict(["a red old cup", "a big cup"])) == [
        ("old", "red"),
        ("big",),
    ]


@pytest.mark.parametrize("kind", [*CLASSIFIERS, *TAGGERS])
@pytest.mark.parametrize(
    "pair", [(10, 9), (0, -1), (True, False), (np.int8(1), np.int8(0)), (np.True_, np.False_)]
)
def test_labels_come_back_as_they_were_given(kind, pair, tmp_path):
    X, y = ["yes", "no"] * 4, list(pair) * 4
    expected = np.array(y).tolist()
    if kind in TAGGERS:
        X, y, expected = [X], [y], [expected]
    fitted = kind().fit(X, y)
    fitted.save(tmp_path / "model")
    for model in fitted, sl.load(tmp_path / "model"), pickle.loads(pickle.dumps(fitted)):
        assert repr(model.predict(X)) == repr(expected)
        assert model.score(X, y) == 1
        if kind in CLASSIFIERS:
            assert model.classes_.tolist() == np.unique(y).tolist()
            assert model.classes_.dtype.kind == np.array(y).dtype.kind


def test_scikit_learn_is_never_loaded_first():
    program = """if True:
        import sys, pyseqlab as sl
        sl.PerceptronClassifier().fit(X=["a", "b"] * 3, y=[0, 1] * 3).decision_function(["a"])
        assert type(sl.BaselineTagger().fit(X=[["a"]], y=[["A"]]).predict([["a"]])) is list
        assert "sklearn" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("labels", [range(2, -1, -1), {"c": 2, "b": 1, "a": 0}.values(), np.array([2, 1, 0])])
def test_saving_keeps_the_order_of_a_setting(labels, tmp_path):
    sl.PerceptronTagger(labels=labels).fit([["a", "b", "c"]], [[0, 1, 2]]).save(tmp_path / "model")
    assert sl.load(tmp_path / "model").get_params()["labels"] == [2, 1, 0]


def test_partial_fit_matches_labels_as_score_does():
    tagger = sl.PerceptronTagger().fit([["a", "b"]], [[0, 1]]).partial_fit([["c", "d"]], [["1", "0"]])
    assert (tagger.labels_, tagger.predict_one(["c", "d"])) == ([0, 1], [1, 0])
