"""Models imported from CRFsuite. PYSEQLAB_FUZZ sets the number of damaged files to try."""

import os
import struct
from decimal import Decimal

import numpy as np
import pycrfsuite
import pytest
import usaddress

import pyseqlab as sl
from benchmarks.peers import open_crfsuite, train_crfsuite
from tests.made_up import corpus

ROUNDS = int(os.environ.get("PYSEQLAB_FUZZ", "400"))
SENTENCES, TAGS = corpus(60)
ADDRESSES = [
    "123 Main St. Suite 100 Chicago, IL",
    "PO Box 77, Nowhere Springs, NM 87000-1234",
    "corner of W 5th Ave and Élan Blvd",
    "Ada Example, 9 1/2 North Old Mill Road #4B, Springfield",
    "42",
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("crfsuite") / "mödel.crfsuite"
    train_crfsuite(SENTENCES, TAGS, path.with_name("model"), c1=0.1, c2=0.01)
    return path.with_name("model").rename(path)


def assert_agree(path, sentences):
    ours, theirs = sl.load(path), open_crfsuite(path)
    assert ours.labels_ == theirs.labels()
    for tokens, marginals in zip(sentences, ours.predict_marginals(sentences), strict=True):
        tags = theirs.tag(tokens)
        assert ours.predict_one(tokens) == tags
        expected = [[theirs.marginal(label, t) for label in ours.labels_] for t in range(len(tokens))]
        assert np.abs(marginals - expected).max() < 1e-9
        assert np.exp(ours.conditional_log_probability(tokens, tags)) == pytest.approx(
            theirs.probability(tags)
        )


@pytest.mark.parametrize("algorithm", ["lbfgs", "l2sgd", "ap", "pa", "arow"])
def test_labels_and_marginals_are_crfsuites(tmp_path, algorithm):
    train_crfsuite(SENTENCES, TAGS, tmp_path / "model", algorithm, max_iterations=5)
    assert_agree(tmp_path / "model", corpus(100, seed=1)[0])


def test_ties_and_near_ties_fall_as_in_crfsuite(tmp_path):
    """A perceptron's weights on a little data are simple fractions, so many paths tie but for rounding."""
    random = np.random.RandomState(0)

    def draw(count):
        return [
            [random.choice(list("abcdefgh"), random.randint(5)).tolist() for _ in range(3)]
            for _ in range(count)
        ]

    tags = random.choice(list("ZYXWVUTSR"), (6, 3)).tolist()
    train_crfsuite(draw(6), tags, tmp_path / "model", "ap", max_iterations=1)
    assert_agree(tmp_path / "model", [*draw(500), [[], []]])


def test_the_usaddress_model():
    sentences = [usaddress.tokens2features(usaddress.tokenize(address)) for address in ADDRESSES]
    assert_agree(usaddress.MODEL_PATH, sentences)


def test_a_model_trained_on_latin_1(tmp_path):
    train_crfsuite([[[b"w=caf\xe9"]], [["w=x"]]], [["N?M"], ["X"]], tmp_path / "model", c2=0.01)
    (tmp_path / "model").write_bytes((tmp_path / "model").read_bytes().replace(b"N?M\0", b"N\xd3M\0"))
    assert sl.load(tmp_path / "model").predict([[["w=x"]], [["w=café"]]]) == [["X"], ["NÓM"]]


def test_names_match_as_in_crfsuite(tmp_path):
    sentences = [[[name]] for name in ["x", "é", "e\u0301", "a\0b", b"\xff"]]
    train_crfsuite(sentences, [["O"], ["A"], ["B"], ["C"], ["D"]], tmp_path / "model", c2=0.01)
    assert_agree(tmp_path / "model", [*sentences, [["a"]], [["a\0c"]], [["É"]]])
    sl.load(tmp_path / "model").save(tmp_path / "ours")
    assert sl.load(tmp_path / "ours").predict_one([["a\0c"]]) == ["C"]


@pytest.mark.parametrize(("tags", "c1"), [(["A", "B"], 100), (["A", "A"], 0)])
def test_a_model_without_weights(tmp_path, tags, c1):
    train_crfsuite([[["a"], ["b"]]], [tags], tmp_path / "model", c1=c1)
    assert sl.load(tmp_path / "model").predict_one([["a"], ["b"]]) == ["A", "A"]


def test_span_labels_are_scored_as_spans_but_not_constrained(tmp_path):
    train_crfsuite([[["b"], ["i"], ["o"]]] * 5, [["B-X", "I-X", "O"]] * 5, tmp_path / "model", c2=0.1)
    tagger = sl.load(tmp_path / "model")
    assert tagger.score([[["b"], ["i"], ["o"]]], [["B-X", "O", "O"]]) == 0
    assert tagger.predict_one([["i"]]) == ["I-X"]


def test_an_imported_model_does_what_any_other_does(path, tmp_path):
    tagger, tokens = sl.load(path), SENTENCES[0]
    best = tagger.predict_nbest(tokens, 3)
    assert best[0][0] == tagger.predict_one(tokens)
    assert tagger.predict_one(tokens, allowed=[[tag] for tag in best[2][0]]) == best[2][0]
    tagger.save(tmp_path / "ours")
    loaded = sl.load(tmp_path / "ours")
    assert (loaded.labels_, loaded.weights()) == (tagger.labels_, tagger.weights())

    loaded.partial_fit([[{"word": "new"}]] * 3, [["Z"]] * 3)
    assert loaded.predict_one([{"word": "new"}]) == ["Z"]
    assert loaded.predict(SENTENCES) == tagger.predict(SENTENCES)
    assert tagger.fit([["a", "b"]], [["X", "Y"]]).predict_one(["a", "b"]) == ["X", "Y"]


def test_a_file_cut_short_is_refused(path, tmp_path):
    content = path.read_bytes()
    for size in [*range(60), *range(60, len(content), 97), len(content) - 1]:
        (tmp_path / "cut").write_bytes(content[:size])
        with pytest.raises(sl.ModelFileError, match="cut"):
            sl.load(tmp_path / "cut")


def test_another_version_is_refused(path, tmp_path):
    (tmp_path / "newer").write_bytes(path.read_bytes().replace(b"FOMCd", b"FOMCe"))
    with pytest.raises(sl.ModelFileError, match="version 101"):
        sl.load(tmp_path / "newer")


def test_fuzzed_files_load_or_are_refused(path, tmp_path):
    """Without a checksum, damage to a weight or a name goes unseen. The model must then be usable."""
    content, random, refused = path.read_bytes(), np.random.RandomState(0), 0
    chunks = [0, *struct.unpack_from("<3I", content, 28)]
    for _ in range(ROUNDS):
        damaged = bytearray(content)
        for _ in range(random.randint(1, 4)):
            place = random.choice(
                [random.choice(chunks) + 4 * random.randint(12), random.randint(len(content))]
            )
            number = random.choice([0, 1, 2**31, 2**32 - 1, random.randint(64), random.randint(len(content))])
            patch = struct.pack("<I", number) if random.rand() < 0.6 else random.bytes(1)
            damaged[place : place + len(patch)] = patch
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            tagger = sl.load(tmp_path / "damaged")
        except sl.ModelFileError:
            refused += 1
        else:
            assert len(tagger.predict_one(SENTENCES[0])) == len(SENTENCES[0])
            assert tagger.predict_marginals(SENTENCES[:1])[0].sum(axis=1) == pytest.approx(1)
            assert len(tagger.weights()) <= tagger.n_weights_
    assert 0 < refused < ROUNDS


def test_every_form_of_token_that_crfsuite_takes(tmp_path):
    tokens = [("a", "b"), {"x": Decimal("1.5"), "y": np.array(2.0), "n": {"z": np.array(True)}}, ("a",)]
    plain = pycrfsuite.ItemSequence(tokens).items()
    train_crfsuite([plain], [["A", "B", "C"]], tmp_path / "model")
    assert sl.load(tmp_path / "model").token_features(tokens) == plain
    assert_agree(tmp_path / "model", [tokens])


def test_item_sequences_train_and_tag_as_their_features_do():
    wrapped = list(map(pycrfsuite.ItemSequence, SENTENCES))
    tagger = sl.CRFTagger().fit(wrapped, TAGS)
    assert tagger.predict(wrapped) == tagger.predict(SENTENCES) == list(map(tagger.predict_one, wrapped))
    assert tagger.score(wrapped, TAGS) == pytest.approx(
        sl.CRFTagger().fit(SENTENCES, TAGS).score(wrapped, TAGS), abs=0.02
    )


def test_tuples_of_several_lengths_are_feature_names():
    tuples, tags = [[("w=a", "BOS"), ("w=b",), ("w=c", "EOS")]] * 3, [["A", "B", "C"]] * 3
    lists = [list(map(list, tokens)) for tokens in tuples]
    assert sl.CRFTagger().fit(tuples, tags).weights() == sl.CRFTagger().fit(lists, tags).weights()


@pytest.mark.parametrize("token", ["w={} up=no", "word:{} up:no", "bias {}"])
def test_tuples_of_one_length_get_a_warning_if_they_look_like_names(token):
    with pytest.warns(UserWarning, match="make each token a list") as caught:
        sl.CRFTagger().fit([[tuple(token.format(word).split()) for word in "abcdefgh"]], [list("XYXYXYXY")])
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("error")
def test_columns_stay_columns():
    tokens = [("at", "Case=Loc"), ("10:30", "Num=Card"), ("http://a.b", "Foreign=Yes")]
    assert sl.CRFTagger().fit([tokens], [["X", "Y", "Z"]]).token_kind_ == "columns"
    with pytest.raises((TypeError, ValueError), match="token 3"):
        sl.CRFTagger().fit([[*tokens, ("short",)]], [["X", "Y", "Z", "X"]])


def test_settings_as_sklearn_crfsuite_takes_them():
    given = sl.CRFTagger(min_freq=2.0, c1=None, c2=None, max_iterations=None, all_possible_states=None)
    assert given.fit(SENTENCES, TAGS).weights() == sl.CRFTagger(min_freq=2).fit(SENTENCES, TAGS).weights()
