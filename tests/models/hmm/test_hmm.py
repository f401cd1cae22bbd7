"""The baseline and the textbook HMM, against their definitions and the reference results."""

import math
from unicodedata import normalize

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from benchmarks.corpora import tagged
from tests.plain_hmm import Textbook, corpora, log, most_frequent_tag

WORDS = ["a", "A", "b", "", "<UNK>", r"\<UNK>", "名"]
SMOOTHING = st.sampled_from([0, 0.001, 0.5, 1, 7])
SENTENCES = st.lists(st.sampled_from([*WORDS, "new", None]), max_size=4)

INITIAL = {"V": -3, "N": -3, "P": -4}
TRANSITION = {
    "V": {"V": -4, "N": -2, "P": -2},
    "N": {"V": -3, "N": -2, "P": -1},
    "P": {"V": -5, "N": -2, "P": -4},
}
EMISSION = {"V": {"ski": -6, "snow": -5}, "N": {"ski": -5, "snow": -3}, "P": {"on": -1}}


@given(corpora(WORDS))
def test_baseline_follows_its_definition(corpus):
    words = [*WORDS, "new"]
    assert sl.BaselineTagger().fit(*corpus).predict_one(words) == [
        most_frequent_tag(*corpus, w) for w in words
    ]


def test_baseline_takes_the_most_frequent_tag_that_is_allowed():
    tagger = sl.BaselineTagger().fit([list("xxxxxxyyyy")], [list("CCCBBADDDD")])
    assert tagger.predict_one(["x", "x", "y"], allowed=[["A", "B"], ["A", "D"], ["A", "B"]]) == [
        "B",
        "A",
        "B",
    ]


@given(corpora(WORDS), SMOOTHING, SMOOTHING, SENTENCES)
def test_every_query_agrees_with_enumeration(corpus, k_transition, k_emission, words):
    tagger = sl.HMMTagger(k_transition=k_transition, k_emission=k_emission).fit(*corpus)
    joint = Textbook(*corpus, k_transition, k_emission).taggings(words)
    total = sum(joint.values())
    assert tagger.log_probability(words) == pytest.approx(log(total))
    for tags, probability in joint.items():
        assert tagger.log_probability(words, tags) == pytest.approx(log(probability))
    if not total:
        for query in tagger.predict, tagger.predict_marginals:
            with pytest.raises(sl.NoPathError):
                query([words])
        return

    best = tuple(tagger.predict_one(words))
    assert joint[best] == pytest.approx(max(joint.values()))
    assert tagger.conditional_log_probability(words, best) == pytest.approx(
        log(joint[best] / total), abs=1e-9
    )
    ranked = tagger.predict_nbest(words, 5)
    assert [score for _, score in ranked] == pytest.approx(
        sorted(map(log, filter(None, joint.values())))[::-1][:5]
    )
    assert all(score == pytest.approx(log(joint[tuple(tags)])) for tags, score in ranked)
    marginals = np.zeros((len(words), len(tagger.labels_)))
    for tags, probability in joint.items():
        marginals[range(len(words)), [tagger.labels_.index(tag) for tag in tags]] += probability / total
    np.testing.assert_allclose(tagger.predict_marginals([words])[0], marginals, atol=1e-12)


@given(corpora(WORDS), st.floats(1e-9, 100), st.floats(1e-9, 100))
def test_smoothed_tables_sum_to_one(corpus, k_transition, k_emission):
    tagger = sl.HMMTagger(k_transition=k_transition, k_emission=k_emission).fit(*corpus)
    initial, transition, emission = tagger.tables()
    for row in initial, *transition.values(), *emission.values():
        assert sum(map(math.exp, row.values())) == pytest.approx(1)


@given(corpora(WORDS), SMOOTHING, SMOOTHING)
def test_tables_rebuild_the_tagger(corpus, k_transition, k_emission):
    tagger = sl.HMMTagger(k_transition=k_transition, k_emission=k_emission).fit(*corpus)
    rebuilt = sl.HMMTagger.from_tables(*tagger.tables())
    np.testing.assert_equal(rebuilt.factor_scores([*WORDS, "new"]), tagger.factor_scores([*WORDS, "new"]))


def test_tables_and_weights_name_their_entries():
    tagger = sl.HMMTagger(k_transition=1, k_emission=1).fit([["a", "b", "b"]], [["X", "Y", "Y"]])
    tables, weights = tagger.tables(), tagger.weights()
    assert tables.initial["X"] == weights["<start>", "X"] == pytest.approx(log(2 / 3))
    assert tables.transition["Y"]["X"] == weights["<prev>=Y", "X"] == pytest.approx(log(1 / 3))
    assert tables.emission["Y"]["b"] == weights["word=b", "Y"] == pytest.approx(log(3 / 4))
    assert tables.emission["Y"]["<UNK>"] == weights["<UNK>", "Y"] == pytest.approx(log(1 / 4))
    assert len(weights) == tagger.n_weights_ == 10


def test_worked_case(tmp_path):
    built = sl.HMMTagger.from_tables(INITIAL, TRANSITION, EMISSION)
    built.save(tmp_path / "ski.model")
    for tagger in built, sl.load(tmp_path / "ski.model"):
        assert tagger.predict_nbest(["ski", "on", "snow"], 1) == [(["N", "P", "N"], -15)]
        assert tagger.log_probability(["ski", "on", "snow"], ["N", "V", "N"]) == -math.inf


def test_given_tables_fall_back_on_unk_or_forbid():
    emission = {"X": {normalize("NFD", "é"): -1, "<UNK>": -7}, "Y": {"y": -2}}
    tagger = sl.HMMTagger.from_tables({"X": 0}, {"X": {"Y": -1, "Z": -2}}, emission)
    A, B = tagger.factor_scores([None, "é", "y", "new"])
    no = -math.inf
    assert A.tolist() == [[no, -1, -2], [no, no, no], [no, no, no]]
    assert B.tolist() == [[0, no, no], [-1, no, no], [-7, -2, no], [-7, no, no]]
    assert "<UNK>" in emission["X"]


@pytest.mark.parametrize(
    ("tables", "error", "message"),
    [
        (({"X": 0.5}, {}, {}), ValueError, r"initial\['X'\] is 0.5, but the tables hold log probabilities"),
        (({}, {"X": {"X": math.nan}}, {}), ValueError, r"transition\['X'\]\['X'\] is nan"),
        (({}, {}, {"X": {"a": "-1"}}), TypeError, r"emission\['X'\]\['a'\] must be a number"),
        (({}, {("X", "Y"): -1}, {}), TypeError, "must be str"),
        (({}, {"X": -1}, {}), TypeError, r"transition\['X'\] must be a dict"),
        (({}, {}, {"X": {"\xe9": -1, "e\u0301": -2}}), ValueError, "two Unicode forms"),
        (({}, {}, {}), ValueError, "0 distinct labels"),
    ],
)
def test_bad_tables_are_refused(tables, error, message):
    with pytest.raises(error, match=message):
        sl.HMMTagger.from_tables(*tables)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("query", ["predict", "predict_marginals"])
def test_no_path_names_the_sentence_and_the_word(query, n_jobs):
    tagger = sl.HMMTagger(k_transition=0, k_emission=0).fit([["a", "b", "a"]], [["X", "Y", "X"]])
    sentences = [["a", "b"]] * 5000 + [["a", "zebra", "a"]]
    with pytest.raises(sl.NoPathError, match=r"sentence 5000, token 1 \('zebra'\): no path exists"):
        getattr(tagger, query)(sentences, n_jobs=n_jobs)
    with pytest.raises(sl.NoPathError, match="'zebra'"):
        tagger.predict_one(iter(sentences[-1]))


@pytest.mark.filterwarnings("ignore:in the training tags")
def test_textbook_model_keeps_stray_span_labels():
    sentences, tags = [["a", "b"], ["c", "b"], ["c"]], [["O", "I-X"], ["B-X", "I-X"], ["B-X"]]
    tagger = sl.HMMTagger().fit(sentences, tags)
    assert tagger.predict(sentences) == tags
    assert (
        tagger.score([["c", "b", "a"]], [["B-X", "O", "O"]]) == 0
    )  # Span F1; two of the three tokens are right.


@pytest.mark.parametrize("extension", [False, True])
def test_tune_tries_every_pair_and_keeps_the_best(extension):
    train = [["a", "b"]] * 20 + [["a", "c"]], [["X", "Y"]] * 20 + [["X", "Z"]]
    dev = [["a", "c"], ["a", "b"]], [["X", "Z"], ["X", "Y"]]
    tagger = sl.HMMTagger(extension=extension)
    grid = tagger.tune(
        *map(iter, train), tuple(map(iter, dev)), k_transition=[0.1, 0.2], k_emission=[9, 0.01]
    )
    assert grid == {
        (kt, ke): sl.HMMTagger(k_transition=kt, k_emission=ke, extension=extension).fit(*train).score(*dev)
        for kt in (0.1, 0.2)
        for ke in (9, 0.01)
    }
    assert extension or min(grid.values()) < max(grid.values())
    assert (
        grid[tagger.k_transition, tagger.k_emission]
        == max(grid.values())
        == tagger.history_[0]["dev"].accuracy
    )
    assert tagger.weights() == sl.HMMTagger(**tagger.get_params()).fit(*train).weights()


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"k_transition": -1}, ValueError),
        ({"k_emission": math.nan}, ValueError),
        ({"k_emission": "1"}, TypeError),
        ({"extension": "no"}, TypeError),
        ({"scheme": "biox"}, ValueError),
    ],
)
def test_bad_settings_are_refused(settings, error):
    with pytest.raises(error, match=next(iter(settings))):
        sl.HMMTagger(**settings).fit([["a"]], [["X"]])


def test_reference_results():
    train, dev = tagged("gum", "train"), tagged("gum", "dev")
    assert round(100 * sl.BaselineTagger().fit(*train).score(*dev), 2) == 88.71
    grid = sl.HMMTagger().tune(*train, dev, k_transition=[0.1], k_emission=[1, 0.1, 0.01, 0.001, 0.0001])
    assert [round(100 * accuracy, 2) for accuracy in grid.values()] == [73.77, 87.51, 89.53, 89.72, 89.74]


@pytest.mark.parametrize("corpus", ["gum", "ewt-upos", "oct27"])
def test_default_smoothing_beats_the_baseline(corpus):
    train, dev = tagged(corpus, "train"), tagged(corpus, "dev")
    assert sl.HMMTagger().fit(*train).score(*dev) > sl.BaselineTagger().fit(*train).score(*dev)
