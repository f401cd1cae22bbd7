"""The extended HMM, against a plain version of its formulas and on words it has never seen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from benchmarks.corpora import tagged
from pyseqlab.models._labeller import Labeller
from pyseqlab.models.hmm._scorers import BackoffScorer
from pyseqlab.spans import find_faults
from tests.plain_hmm import Extension, corpora

WORDS = ["the", "The", "walking", "talking", "Walking", "x-42", "7", "", "Ėjo", "ėjome"]
NEW_WORDS = ["THE", "stalking", "walked", "y-9", "ėjote", "?"]
SMOOTHING = st.sampled_from([0, 0.1, 3])


def extension(sentences, tags, **settings):
    return sl.HMMTagger(extension=True, **settings).fit(sentences, tags)


@given(
    corpora(WORDS), SMOOTHING, SMOOTHING, st.lists(st.sampled_from(WORDS + NEW_WORDS), min_size=1, max_size=6)
)
def test_scores_follow_the_formulas(corpus, k_transition, k_emission, words):
    tagger = extension(*corpus, k_transition=k_transition, k_emission=k_emission)
    A, B = (table * tagger.temperature_ for table in tagger.factor_scores(words))
    plain_A, plain_B = Extension(*corpus, k_transition, k_emission).tables(words)
    np.testing.assert_allclose(A, plain_A, atol=1e-9)
    np.testing.assert_allclose(B - B[:, :1], plain_B - plain_B[:, :1], atol=1e-9)


@given(corpora(WORDS))
def test_scores_worked_out_in_advance_are_the_same_bits(corpus):
    tagger, sentences = extension(*corpus), [[*WORDS, None, *NEW_WORDS]]
    model = tagger._model
    on_the_spot = Labeller(BackoffScorer(model.emissions, 0), model.decoder.transitions, model.labels)
    np.testing.assert_equal(
        *(list(way.emissions(sentences, None, 0)) for way in (on_the_spot, model.labeller))
    )


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("walking singing jumping rowing", "kindness darkness fitness illness"),
        ("Anna Boris Carla Dmitri", "anna boris carla fig"),
        ("Москва Киев Рига Омск", "вода хлеб книга стол"),
        ("читать писать играть делать", "красный белый новый старый"),
        ("학교에서 집에서 공원에서 서울에서", "먹었다 읽었다 웃었다 잡았다"),
        ("カメラ テレビ パン ホテル", "これ ある など から"),
        ("الكتاب البيت الولد القلم", "يكتب يجلس يذهب يعلم"),
        ("1-2 3-4 5-6 7-8", "1.2 3.4 5.6 7.8"),
    ],
)
def test_unknown_words_are_told_apart_by_spelling(first, second):
    (*firsts, new_first), (*seconds, new_second) = first.split(), second.split()
    tagger = extension([[word] for word in firsts + seconds], [["1"]] * 3 + [["2"]] * 3)
    assert tagger.known([new_first, new_second]) == [False, False]
    assert tagger.predict([[new_first], [new_second]]) == [["1"], ["2"]]


def test_neighbours_decide_what_the_tags_cannot():
    tagger = extension([["to", "walk"], ["on", "walk"]] * 9, [["P", "V"], ["P", "N"]] * 9)
    assert tagger.predict([["To", "walk"], ["on", "walk"]]) == [["P", "V"], ["P", "N"]]
    weights = tagger.weights()
    before, after = tagger.factor_scores([None, "walk"])[1][1], tagger.factor_scores(["to", "walk"])[1][1]
    assert before[tagger.labels_.index("V")] == weights["word=walk", "V"]
    assert (after - before).tolist() == pytest.approx([0, 0, weights["lower[-1]=to", "V"]])


@pytest.mark.filterwarnings("ignore:in the training tags")
@given(
    corpora(WORDS, ["O", "B-X", "I-X", "B-Y", "I-Y"]),
    st.lists(st.sampled_from(WORDS + NEW_WORDS), max_size=6),
)
def test_spans_are_well_formed_even_if_the_training_ones_are_not(corpus, words):
    corpus = [*corpus[0], ["the"]], [*corpus[1], ["O"]]  # Mending invents no label, so one must be usable.
    taggings = extension(*corpus, scheme="iob2").predict_nbest(words, 20)
    assert not find_faults([tags for tags, _ in taggings], "iob2").strays


def test_scores_are_not_passed_off_as_probabilities():
    tagger = extension([["a"]], [["X"]]).set_params(extension=False)
    for query in tagger.tables, lambda: tagger.log_probability(["a"]):
        with pytest.raises(ValueError, match="not probabilities"):
            query()


@pytest.mark.parametrize(("corpus", "target"), [("gum", 0.948), ("ewt-upos", 0.933)])
def test_accuracy(corpus, target):
    assert extension(*tagged(corpus, "train")).score(*tagged(corpus, "dev")) >= target
