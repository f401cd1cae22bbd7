"""Both linear taggers, on words and on hand-made features: copies, files and scikit-learn."""

import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score

import pyseqlab as sl
from tests.damage import save_changed
from tests.made_up import corpus

FEATURES, TAGS = corpus(45, labels=["B-X", "I-X", "O", "B-Y", "I-Y"])
WORDS = [[token["word"] for token in tokens] for tokens in FEATURES]


@pytest.fixture(params=[sl.PerceptronTagger(passes=3), sl.CRFTagger(max_iterations=6)], ids=repr)
def tagger(request):
    return clone(request.param)


@pytest.fixture(params=[WORDS, FEATURES], ids=["words", "features"])
def sentences(request):
    return request.param


def test_copies_are_the_same_model(tagger, sentences, tmp_path):
    assert pickle.loads(pickle.dumps(tagger)).get_params() == tagger.get_params()
    tagger.fit(sentences, TAGS, dev=(sentences, TAGS)).save(tmp_path / "model")
    copies = pickle.loads(pickle.dumps(tagger)), copy.deepcopy(tagger), sl.load(tmp_path / "model")
    for twin in copies:
        assert (twin.get_params(), twin.history_) == (tagger.get_params(), tagger.history_)
        assert twin.predict_nbest(sentences[0], 5) == tagger.predict_nbest(sentences[0], 5)

    news = [[{"word": "new"} if sentences is FEATURES else "new"]] * 9, [["B-Z"]] * 9
    tagger.partial_fit(*news)
    assert tagger.predict(news[0]) == news[1]
    for twin in copies:
        assert twin.partial_fit(*news).weights() == tagger.weights()
        assert twin.fit(sentences, TAGS).weights() == clone(tagger).fit(sentences, TAGS).weights()


def test_a_failed_partial_fit_changes_nothing(tagger, sentences):
    def interrupt(record):
        raise KeyboardInterrupt

    before = pickle.dumps(tagger.fit(sentences[:5], TAGS[:5]))
    with pytest.raises(KeyboardInterrupt):
        tagger.partial_fit(sentences, TAGS, on_pass=interrupt)
    assert pickle.dumps(tagger) == before


def test_model_selection(tagger, sentences):
    assert not is_classifier(tagger)
    first_fold = clone(tagger).fit(sentences[15:], TAGS[15:]).score(sentences[:15], TAGS[:15])
    assert cross_val_score(tagger, sentences, TAGS, cv=3, error_score="raise")[0] == first_fold
    search = GridSearchCV(
        tagger, {"seed": np.arange(2)}, cv=3, scoring=make_scorer(sl.span_f1), error_score="raise"
    )
    search.fit(sentences, TAGS)
    assert search.cv_results_["split0_test_score"][0] == first_fold
    assert search.predict(sentences) == tagger.set_params(**search.best_params_).fit(sentences, TAGS).predict(
        sentences
    )


def test_a_model_is_needed_first(tagger, sentences):
    for call in tagger.predict, tagger.predict_one, tagger.token_features:
        with pytest.raises(sl.NotFittedError):
            call(sentences)
    with pytest.raises(ValueError, match="nothing to train on"):
        tagger.fit([], [])
    with pytest.raises(ValueError, match="sentence 1 has"):
        tagger.fit(sentences[:2], [TAGS[0], []])


def test_two_processes_write_the_same_bytes(tmp_path):
    program = """if True:
        import sys, pyseqlab as sl
        sets = [[{"letters": set(word)} for word in ("abcdefg", "efghijk")]] * 2
        for kind in sl.PerceptronTagger, sl.CRFTagger:
            for sentences in sets, [["one", "two"]] * 2:
                kind().fit(sentences, [["B-X", "B-Y"], ["B-X", "I-X"]]).save(sys.argv[1])
                print(open(sys.argv[1], "rb").read())
        assert "sklearn" not in sys.modules
    """
    command, root = [sys.executable, "-c", program, tmp_path / "model"], Path(sl.__file__).parents[1]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, cwd=root) for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("features/sizes", lambda sizes: sizes[:-1]),
        ("features/sizes", lambda sizes: sizes + 1),
        ("features/texts", np.zeros_like),
        ("weights/counts", lambda counts: counts + 1),
        ("weights/columns", lambda columns: columns + 50),
        ("weights/values", lambda values: values[1:]),
        ("weights/values", lambda values: values - np.inf),
        ("transitions", lambda transitions: transitions[1:]),
        ("transitions", lambda transitions: transitions * np.nan),
        ("tokens", lambda _: "words"),
        ("tokens", lambda _: "pictures"),
        ("blocks", lambda _: {"e:": "many"}),
        ("labels", lambda labels: labels[1:]),
    ],
)
def test_a_file_that_does_not_add_up_is_refused(tagger, tmp_path, name, change):
    save_changed(tagger.fit(FEATURES, TAGS), tmp_path / "model", name, change)
    with pytest.raises(sl.ModelFileError, match="damaged"):
        sl.load(tmp_path / "model")


LINEAR = pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger])
ENTITIES = [["in", "new", "york"], ["york", "in"]], [["O", "B-P", "I-P"], ["B-P", "O"]]


@LINEAR
def test_the_caller_cannot_change_a_model_through_its_attributes(kind):
    tagger = kind(labels=["O", "I-P", "B-P"]).fit(*ENTITIES)
    tagger.labels_.sort()
    assert pickle.loads(pickle.dumps(tagger)).predict(ENTITIES[0]) == ENTITIES[1]
    with pytest.raises(ValueError, match="read-only"):
        tagger.transitions_[0, 0] = 1


@LINEAR
@pytest.mark.parametrize("labels", [None, ["O", "I-P", "B-P"]])
def test_the_scheme_is_found_when_the_first_span_comes(kind, labels):
    tagger = kind(labels=labels).partial_fit([["a", "b"]], [["O", "O"]]).partial_fit(*ENTITIES)
    assert tagger.scheme_ == "iob2"
    assert tagger.partial_fit([["a"]], [["O"]]).scheme_ == "iob2"


@LINEAR
def test_labels_outside_the_scheme_are_refused_before_training(kind):
    tagger, passes = kind().fit(*ENTITIES), []
    with pytest.raises(ValueError, match="'a' is not a label of the iob2"):
        tagger.set_params(labels=list("acdfgh"), scheme="iob2").fit(*ENTITIES, on_pass=passes.append)
    assert (passes, tagger.factor_scores(["in"])[1].shape) == ([], (1, 3))


@LINEAR
def test_weights_that_would_be_misread_are_refused(kind):
    with pytest.raises(ValueError, match="-inf"):
        kind.from_weights({("word=in", "B-P"): -np.inf, ("bias", "O"): 1}).partial_fit(*ENTITIES)
    with pytest.raises(ValueError, match="a part that labels share"):
        kind.from_weights(kind(features=["word", "label-parts"]).fit(*ENTITIES).weights())
    with pytest.raises(ValueError, match="same feature"):
        kind.from_weights({("word=\xe9", "A"): 1, ("word=e\u0301", "A"): 2})


def test_the_form_of_a_setting_does_not_change_the_model():
    forms = "basic", ["basic"], np.array(["basic", "basic"])
    first, *others = (sl.PerceptronTagger(features=form).fit(*ENTITIES).weights() for form in forms)
    assert others == [first, first]
    with pytest.raises(TypeError, match="read only once"):
        sl.PerceptronTagger(features=iter(["basic"])).fit(*ENTITIES)


def test_a_model_with_very_many_clusters_loads(tmp_path):
    clusters = {f"w{i}": f"{i:b}" for i in range(70_000)}
    sl.PerceptronTagger(clusters=clusters).fit(*ENTITIES).save(tmp_path / "model")
    assert sl.load(tmp_path / "model").clusters["w69999"] == clusters["w69999"]


class Frame(list):
    """Like a data frame, it gives the names of its columns when iterated."""

    columns = ("word", "pos")


def test_a_data_frame_is_not_read_as_its_column_names():
    tagger = sl.PerceptronTagger().fit([["a", "b"]], [["X", "Y"]])
    for call in (
        tagger.predict_one,
        tagger.predict,
        sl.NaiveBayesClassifier().fit(["a", "b"], ["X", "Y"]).predict,
    ):
        with pytest.raises(TypeError, match="whole table"):
            call(Frame(Frame.columns))
