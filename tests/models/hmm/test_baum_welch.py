"""Baum-Welch and partial labels, against enumeration and hmmlearn."""

import itertools
import math
import pickle
import random
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from benchmarks.corpora import tagged
from benchmarks.hmm_trials import hmmlearn_twin
from pyseqlab import limits
from pyseqlab.spans import find_faults
from tests.plain_hmm import corpora, log, most_frequent_tag, share
from tests.released import FOLDER

WORDS = ["a", "b", "c"]
TAGS = st.sampled_from([None, None, "A", "B", {"A", "B"}, {"B", "C"}])
TRAIN = [["a", "b", "c"], ["c", "a"], ["b"]], [["A", "B", "C"], ["C", "B"], ["A"]]


def joint(tables, words, tags):
    initial, transition, emission = tables
    steps = [initial[tags[0]], *(transition[a][b] for a, b in itertools.pairwise(tags))]
    emitted = [emission[t].get(w, emission[t]["<UNK>"]) for w, t in zip(words, tags, strict=True) if w]
    return math.exp(sum(steps + emitted))


def add_counts(counts, words, tags, amount):
    for previous, tag, word in zip([None, *tags], tags, words, strict=False):
        counts["step", previous, tag] += amount
        counts["word", tag, word] += amount if word else 0


def one_iteration(tagger, sentences, partial, counts, is_allowed=lambda tags: True):
    """The log likelihood and the next tables, by enumeration. `counts` are added to the expected ones."""
    tables, labels, log_likelihood = tagger.tables(), tagger.labels_, 0
    for words, row in filter(all, zip(sentences, partial, strict=True)):
        choices = [labels if tag is None else tag if isinstance(tag, set) else [tag] for tag in row]
        paths = {tags: joint(tables, words, tags) for tags in itertools.product(*choices) if is_allowed(tags)}
        log_likelihood += log(sum(paths.values()))
        for tags, probability in paths.items():
            add_counts(counts, words, tags, probability / sum(paths.values()))

    def row_of(own, k, outcomes):
        return {key: log(share(n + k, sum(own.values()) + k * outcomes)) for key, n in own.items()}

    steps = {
        previous: row_of(
            {tag: counts["step", previous, tag] for tag in labels}, tagger.k_transition, len(labels)
        )
        for previous in [None, *labels]
    }
    emission = {}
    for tag in labels:
        own = {key[2]: n for key, n in counts.items() if key[:2] == ("word", tag) and n} | {"<UNK>": 0}
        emission[tag] = row_of(own, tagger.k_emission, len(own))
    return log_likelihood, (steps.pop(None), steps, emission)


def assert_same_tables(ours, theirs):
    assert ours[0] == pytest.approx(theirs[0])
    for mine, other in zip(ours[1:], theirs[1:], strict=True):
        assert mine == {tag: pytest.approx(row) for tag, row in other.items()}


@given(corpora([*WORDS, "new", None], TAGS), st.sampled_from([0, 0.3]), st.booleans())
def test_an_iteration_agrees_with_enumeration(corpus, k, keep_counts):
    tagger = sl.HMMTagger(k_emission=0.5).fit(*TRAIN).set_params(k_transition=k, k_emission=k / 2)
    counts = Counter()
    for words, tags in zip(*TRAIN, strict=True):
        add_counts(counts, words, tags, keep_counts)
    log_likelihood, tables = one_iteration(tagger, *corpus, counts)
    tagger.reestimate(*corpus, iterations=1, keep_counts=keep_counts)
    assert tagger.history_ == [{"pass": 1, "log_likelihood": pytest.approx(log_likelihood)}]
    assert_same_tables(tagger.tables(), tables)


def test_hidden_span_labels_are_only_ever_well_formed():
    sentences = [["a", "b", "c"], ["c", "a", "b", "b"], ["b", "a"]]
    partial = [["B-X", "I-X", "O"], ["O", None, "I-X", None], [None, {"I-X", "O"}]]
    first, second = (sl.HMMTagger(iterations=n, k_emission=0.1).fit(sentences, partial) for n in (1, 2))
    log_likelihood, (initial, transition, _) = one_iteration(
        first, sentences, partial, Counter(), lambda tags: not find_faults([tags], "iob2").strays
    )
    assert second.history_[1]["log_likelihood"] == pytest.approx(log_likelihood)
    assert_same_tables(second.tables()[:2], (initial, transition))


def test_five_iterations_are_those_of_hmmlearn():
    pytest.importorskip("hmmlearn")
    rng = random.Random(0)
    sentences = [rng.choices("abcdefgh", range(1, 9), k=rng.randrange(1, 30)) for _ in range(600)]
    tagger = sl.HMMTagger(n_states=4, iterations=1, k_transition=0, k_emission=0).fit(sentences, None)
    peer = hmmlearn_twin(tagger, sentences, 5)()
    tagger.reestimate(sentences, iterations=5)
    assert [r["log_likelihood"] for r in tagger.history_] == pytest.approx(list(peer.monitor_.history), 1e-10)
    np.testing.assert_allclose(np.exp(tagger.factor_scores([])[0]), peer.transmat_)
    np.testing.assert_allclose(np.exp(tagger.factor_scores([None, *"abcdefgh"])[1][1:].T), peer.emissionprob_)


def test_a_random_start_tells_vowels_from_consonants(tmp_path):
    rng = random.Random(0)
    words = [[c for _ in range(5) for c in (rng.choice("ptkmn"), rng.choice("aeiou"))] for _ in range(99)]
    tagger = sl.HMMTagger(n_states=2, k_transition=0, k_emission=0).fit(map(iter, words), None)
    assert tagger.predict_one(list("pinota")) in ([0, 1] * 3, [1, 0] * 3)
    assert np.diff([record["log_likelihood"] for record in tagger.history_]).min() > -1e-8
    assert tagger.tables() == sl.HMMTagger(**tagger.get_params()).fit(words, None).tables()
    assert tagger.history_ != sl.HMMTagger(**tagger.get_params() | {"seed": 1}).fit(words, None).history_
    tagger.save(tmp_path / "m")
    for twin in sl.load(tmp_path / "m"), sl.HMMTagger.from_tables(*tagger.tables()):
        assert twin.tables() == tagger.tables()


def test_labelled_counts_outlast_saving_and_reestimating(tmp_path):
    text = [["a", "new"], ["new", "newer", "a"]]
    sl.HMMTagger().fit(*TRAIN).reestimate(text, iterations=2).save(tmp_path / "m")
    resumed = pickle.loads(pickle.dumps(sl.load(tmp_path / "m"))).reestimate(text, iterations=3)
    assert_same_tables(resumed.tables(), sl.HMMTagger().fit(*TRAIN).reestimate(text, iterations=5).tables())
    assert resumed.tables().emission["C"]["c"] > math.log(0.2)
    assert resumed.known(["c", "newer", "newest"]) == [True, True, False]


def test_without_smoothing_only_the_new_text_counts():
    tagger = sl.HMMTagger(k_transition=0, k_emission=0).fit(*TRAIN).reestimate([["b"]])
    assert tagger.log_probability(["b"]) == pytest.approx(0)


def test_the_training_data_given_again_counts_once():
    tagger = sl.HMMTagger().fit(*TRAIN)
    before = tagger.tables()
    assert_same_tables(tagger.reestimate(*TRAIN).tables(), before)


def test_dev_is_scored_after_each_iteration():
    records = []
    tagger = sl.HMMTagger().fit(*TRAIN)
    tagger.reestimate(TRAIN[0], iterations=2, dev=tuple(map(iter, TRAIN)), on_pass=records.append)
    assert records == tagger.history_
    assert records[1]["dev"].accuracy == tagger.score(*TRAIN)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (
            ([["a"]] * 5000 + [["a", "zebra"]], [["A"], *[None] * 5000]),
            sl.NoPathError,
            "5000, token 1 .'zebra",
        ),
        (([["a"]], [["Z"]]), ValueError, "no label 'Z'"),
        (([["a"]], [["A", "A"]]), ValueError, "sentence 0 has 1 tokens but 2 tags"),
        (([["a"]], []), ValueError, "1 sentences, but 0"),
        (([[]],), ValueError, "nothing to train on"),
        ((["a b"],), TypeError, "must be a list"),
        (([["a"]], None, 0), ValueError, "iterations must be at least 1"),
    ],
)
def test_a_refused_call_changes_nothing(arguments, error, message):
    tagger = sl.HMMTagger(k_emission=0).fit(*TRAIN)
    before = tagger.tables()
    with pytest.raises(error, match=message):
        tagger.reestimate(*arguments)
    assert tagger.tables() == before
    assert tagger.known(["zebra"]) == [False]


@pytest.mark.parametrize(
    ("settings", "tags", "message"),
    [
        ({}, None, "either tags, or n_states"),
        ({"n_states": 2}, TRAIN[1], "either tags, or n_states"),
        ({"n_states": 0}, None, "n_states must be at least 1"),
        ({"n_states": 10**12}, None, "n_states must be at most"),
        ({"n_states": 2, "extension": True}, None, "needs labels"),
        ({"n_states": 40}, None, "3 distinct words under each of 40 labels"),
    ],
)
def test_settings_that_do_not_fit_the_data_are_refused(settings, tags, message, monkeypatch):
    monkeypatch.setattr(limits, "MAX_EXPECTED_COUNTS", 100)
    with pytest.raises(ValueError, match=message):
        sl.HMMTagger(**settings).fit(TRAIN[0], tags)


def test_memory_does_not_grow_with_tokens_times_labels():
    tracemalloc.start()
    sl.HMMTagger(n_states=64, iterations=1).fit([WORDS * 10] * 5000, None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150_000 * 64 * 8 / 4


@given(corpora(WORDS, TAGS))
def test_the_baseline_counts_the_tokens_with_one_label(corpus):
    pairs = [pair for row in zip(*corpus, strict=True) for pair in zip(*row, strict=True)]
    words, tags = ([pair[side] for pair in pairs if isinstance(pair[1], str)] for side in (0, 1))
    if not words:
        with pytest.raises(ValueError, match="label"):
            sl.BaselineTagger().fit(*corpus)
        return
    expected = [most_frequent_tag([words], [tags], word) for word in WORDS]
    assert sl.BaselineTagger().fit(*corpus).predict_one(WORDS) == expected


@pytest.mark.filterwarnings("ignore:in the training tags")
@given(
    corpora(WORDS, st.sampled_from([None, "O", "B-X", "I-X", "E-X", {"B-X", "S-X"}])),
    st.sampled_from([(False, "auto"), (False, "iob2"), (False, "bioes"), (True, "bioes"), (True, None)]),
)
def test_any_partial_labels_give_a_sound_model(corpus, settings):
    sentences, tags = [*corpus[0], ["a"] * 3, ["b"]], [*corpus[1], [{"O", "S-X"}] * 2 + [None], None]
    tagger = sl.HMMTagger(extension=settings[0], scheme=settings[1]).fit(sentences, tags)
    tagger = pickle.loads(pickle.dumps(tagger))
    [marginals] = tagger.predict_marginals([[*WORDS, "new"]])
    np.testing.assert_allclose(marginals.sum(axis=1), 1)


@pytest.mark.parametrize(("extension", "loss"), [(False, 0.05), (True, 0.02)])
def test_sets_of_labels_teach_nearly_as_much_as_labels(extension, loss):
    (sentences, tags), dev, rng = tagged("oct27", "train"), tagged("oct27", "dev"), random.Random(0)
    full = sl.HMMTagger(extension=extension).fit(sentences, tags)
    sets = [[{tag, *rng.sample(full.labels_, 2)} for tag in row] for row in tags]
    assert sl.HMMTagger(extension=extension).fit(sentences, sets).score(*dev) > full.score(*dev) - loss


def test_a_fitted_model_of_format_1_has_no_counts_to_build_on(tmp_path):
    sl.load(FOLDER / "format-1" / "hmm.model").save(tmp_path / "again")
    for path in FOLDER / "format-1" / "hmm.model", tmp_path / "again":
        with pytest.raises(ValueError, match="no counts"):
            sl.load(path).reestimate([["The", "dog"]])
        assert len(sl.load(path).reestimate([["The", "dog"]], keep_counts=False).history_) == 10
    assert sl.load(FOLDER / "format-1" / "hmm-from-tables.model").reestimate([["walking"]]).history_
