"""The calls that every tagger must handle, on the baseline and both HMMs."""

import _thread
import functools
import pickle
import random
from unicodedata import normalize

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import pyseqlab as sl
from pyseqlab.storage.model_file import read_model, write_model

SENTENCES = [
    ["the", "café", "opens"],
    [],
    ["the", "dog\n\0", "barks"],
    ["a", "dog\n\0", "opens", "the", "café"],
]
TAGS = [["D", "名", "é"], [], ["D", "名", "é"], ["D", "名", "é", "D", "名"]]
PROBE = ["the", "Dog", "barks", "", "café"]

MAKERS = {
    "baseline": sl.BaselineTagger,
    "textbook": sl.HMMTagger,
    "extension": functools.partial(sl.HMMTagger, extension=True),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


@pytest.fixture
def tagger(make):
    return make().fit(SENTENCES, TAGS)


def random_sentences(count):
    rng = random.Random(0)
    return [rng.choices([*PROBE, "opens", "new"], k=rng.randrange(9)) for _ in range(count)]


@pytest.mark.parametrize(
    ("sentences", "tags", "error", "message"),
    [
        ([], [], ValueError, "nothing to train on"),
        ([[]], [[]], ValueError, "nothing to train on"),
        ([["a"], ["b"]], [["X"]], ValueError, "sentence 1 has no partner"),
        ([["a"], ["b"]], [["X"], ["X", "X"]], ValueError, "sentence 1 has 1 tokens but 2 tags"),
        (["ab"], [["X", "X"]], TypeError, "sentence 0 must be a list, not str"),
        ([["a", "b"]], ["XY"], TypeError, "tags of sentence 0 must be a list, not str"),
        ([["a"]], [[0.5]], TypeError, "sentence 0, token 0 has the tag 0.5"),
        ([["a", None]], [["X", "X"]], TypeError, "sentence 0, token 1 is NoneType"),
        ([[("a", "b")]], [["X"]], TypeError, "is tuple, but this model reads words"),
    ],
)
def test_bad_training_data_is_refused_and_changes_nothing(tagger, sentences, tags, error, message):
    with pytest.raises(error, match=message):
        tagger.fit(sentences, tags)
    assert tagger.predict(SENTENCES) == TAGS


def test_misuse_gives_a_clear_error(make, tagger):
    for call in make().predict, make().predict_one, make().known, make().factor_scores, make().save:
        with pytest.raises(sl.NotFittedError):
            call([])
    for call in tagger.predict, tagger.predict_one, tagger.known, lambda text: tagger.predict([text]):
        with pytest.raises(TypeError, match="split it first"):
            call("the dog")


def test_only_an_hmm_takes_unobserved_tokens(tagger):
    if isinstance(tagger, sl.HMMTagger):
        assert tagger.predict_one([None, "café", None]) == ["D", "名", "é"]
    else:
        with pytest.raises(TypeError, match="NoneType"):
            tagger.predict_one([None])


def test_odd_sentences_are_tagged(tagger):
    predicted = tagger.predict([[], ["the"], [""], ["\ud800"], ("the", normalize("NFD", "café"))])
    assert list(map(len, predicted)) == [0, 1, 1, 1, 2]
    assert predicted[-1] == ["D", "名"]
    assert tagger.known(["the", "The", normalize("NFD", "café")]) == [True, False, True]
    assert tagger.predict([]) == []


def test_any_iterable_of_any_str_trains(make):
    tagger = make().fit((np.array(row[:1]) for row in SENTENCES), (np.array(row[:1]) for row in TAGS))
    assert tagger.labels_ == ["D"]
    assert type(tagger.labels_[0]) is str


def test_words_after_an_unknown_one_are_tagged_well(tagger):
    assert tagger.predict_one(["the", "qux", "opens", "the", "café"])[2:] == ["é", "D", "名"]


def test_an_unseen_gold_label_counts_as_an_error(tagger):
    assert tagger.score([["the", "café"]], [["D", "new"]]) == 0.5


def test_one_pass_is_recorded(make):
    records = []
    dev = [["a", "b", "c"]], [["B-X", "O", "B-X"]]
    tagger = make().fit([["a", "b", "c"]] * 5, [["B-X", "O", "O"]] * 5, dev=dev, on_pass=records.append)
    assert records == tagger.history_ == [{"pass": 1, "dev": (2, 3), "dev_f1": pytest.approx(2 / 3)}]


def test_copies_are_the_same_model(make, tagger, tmp_path):
    tagger.metadata_["column"] = "upos"
    tagger.save(tmp_path / "first")
    for twin in (
        sl.load(tmp_path / "first"),
        pickle.loads(pickle.dumps(tagger)),
        clone(tagger).fit(SENTENCES, TAGS),
    ):
        np.testing.assert_equal(twin.factor_scores(PROBE), tagger.factor_scores(PROBE))
        assert twin.weights() == tagger.weights()
        assert twin.n_weights_ == tagger.n_weights_
        twin.metadata_.setdefault("column", "upos")
        twin.save(tmp_path / "second")
        assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_scikit_learn_can_cross_validate(make):
    assert cross_val_score(make(), SENTENCES * 2, TAGS * 2, cv=2).tolist() == [1, 1]


def test_a_model_file_with_wrong_arrays_is_refused(tagger, tmp_path):
    path = tmp_path / "model"
    tagger.save(path)
    for name, array in read_model(path).arrays.items():
        damaged = [np.full(array.shape, np.nan), array[None]]
        if not name.endswith("/sizes"):
            damaged.append(array[:-1])
        if array.dtype.kind != "f" and name not in ("weights/values", "unseen"):  # Ranks are whole numbers.
            damaged += [np.full(array.shape, 2**31 - 1), np.full(array.shape, -1)]
        for replacement in damaged:
            archive = read_model(path)
            archive.arrays[name] = replacement
            write_model(tmp_path / "damaged", archive)
            with pytest.raises(sl.ModelFileError):
                sl.load(tmp_path / "damaged")


def test_batches_and_threads_change_nothing(tagger):
    sentences = random_sentences(3000)
    allowed = [[None if t % 3 else ["D", "é"] for t in range(len(words))] for words in sentences]
    one_by_one = [
        tagger.predict_one(w, allowed=choices) for w, choices in zip(sentences, allowed, strict=True)
    ]
    assert all(tag != "名" for tags in one_by_one for tag in tags[::3])
    for n_jobs in 1, 3:
        assert tagger.predict(sentences, allowed=allowed, n_jobs=n_jobs) == one_by_one


@pytest.mark.parametrize("kind", ["textbook", "extension"])
def test_batched_marginals_are_those_of_each_sentence(kind):
    tagger, sentences = MAKERS[kind]().fit(SENTENCES, TAGS), random_sentences(1200)
    decoder = sl.Decoder(tagger.factor_scores([])[0])
    expected = [decoder.marginals(tagger.factor_scores(words)[1]) for words in sentences]
    for n_jobs in 1, 3:
        marginals = tagger.predict_marginals(sentences, n_jobs=n_jobs)
        assert [table.shape for table in marginals] == [table.shape for table in expected]
        np.testing.assert_allclose(np.concatenate(marginals), np.concatenate(expected), atol=1e-12)


def test_a_million_tokens_in_one_sentence(tagger):
    assert tagger.predict_one(["the", "café", "opens"] * 333_334) == ["D", "名", "é"] * 333_334


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_batch(n_jobs):
    tagger, reached = sl.HMMTagger().fit(SENTENCES, TAGS), []
    # Iterators that run no Python code, so that only the compiled loop can notice the interrupt.
    interrupting = filter(None, map(_thread.interrupt_main, [2]))
    last = filter(None, map(reached.append, ["the end"]))
    with pytest.raises(KeyboardInterrupt):
        tagger.predict([interrupting, *[PROBE * 2000] * 10_000, last], n_jobs=n_jobs)
    assert not reached
    assert tagger.predict(SENTENCES) == TAGS


def test_the_baseline_does_not_blame_its_greedy_search():
    tagger = sl.BaselineTagger().fit([["a", "b"]], [["X", "Y"]])
    with pytest.raises(sl.NoPathError, match=r"token 1 .* no path exists"):
        tagger.predict_one(["a", "b"], allowed=[None, []])
