"""What the linear taggers may not predict: ill-formed spans, and labels that the caller rules out."""

import itertools
import random
import re
from functools import partial

import pytest

import pyseqlab as sl

KINDS = pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger])

# Each scheme's well-formed sentences, as a pattern over labels that end in a space, and its spans by length.
SCHEMES = {
    "iob2": (r"(O |B-(.) (I-\2 )*)*", ["B", "BI", "BII"]),
    "iob1": (r"(O |I-(.) ([BI]-\2 )*)*", ["I", "II", "IB"]),
    "bioes": (r"(O |S-. |B-(.) (I-\2 )*E-\2 )*", ["S", "BE", "BIE"]),
    "bilou": (r"(O |U-. |B-(.) (I-\2 )*L-\2 )*", ["U", "BL", "BIL"]),
}


def corpus(scheme):
    """Sentences whose words give their labels away."""
    spans = [[f"{prefix}-{kind}" for prefix in span] for span in SCHEMES[scheme][1] for kind in "PQ"]
    tags = [[*first, "O", *second] for first, second in itertools.product(spans, repeat=2)]
    return [[tag.lower() for tag in row] for row in tags], tags


@KINDS
@pytest.mark.parametrize("scheme", SCHEMES)
def test_spans_are_well_formed_even_where_the_words_say_otherwise(kind, scheme, tmp_path):
    data, dice = corpus(scheme), random.Random(0)
    kind(features="basic").fit(*data).save(tmp_path / "model")
    tagger, free = sl.load(tmp_path / "model"), kind(features="basic", scheme=None).fit(*data)
    jumbled = [[dice.choice(tagger.labels_).lower() for _ in range(dice.randint(1, 6))] for _ in range(200)]

    def well_formed(model):
        return [re.fullmatch(SCHEMES[scheme][0], " ".join(tags) + " ") for tags in model.predict(jumbled)]

    assert (tagger.scheme_, free.scheme_) == (scheme, None)
    assert all(well_formed(tagger))
    assert not all(well_formed(free))
    assert tagger.score(*data) == 1


@KINDS
def test_a_stray_label_is_learned_as_the_span_it_opens(kind):
    sentences, tags = corpus("iob2")
    with pytest.warns(UserWarning, match="3 stray labels .*'I-P' at sentence 36"):
        tagger = kind().fit(sentences + [["o", "stray"]] * 3, tags + [["O", "I-P"]] * 3)
    assert tagger.scheme_ == "iob2"
    assert tagger.predict_one(["o", "stray"]) == ["O", "B-P"]


@KINDS
def test_allowed_gives_the_best_path_among_those_left(kind):
    tagger, dice = kind().fit(*corpus("iob2")), random.Random(0)
    labels = tagger.labels_
    sentences = [[dice.choice(labels).lower() for _ in range(3)] for _ in range(30)]
    allowed = [[dice.choice([None, "B-Q", ["O", "I-P"], {"B-P", "O"}]) for _ in range(3)] for _ in sentences]
    found = tagger.predict(sentences, allowed=allowed, n_jobs=2)
    for words, choices, tags in zip(sentences, allowed, found, strict=True):
        A, B = tagger.factor_scores(words)
        options = [[choice] if isinstance(choice, str) else choice or labels for choice in choices]
        scores = {
            path: sl.path_score(A, B, list(map(labels.index, path))) for path in itertools.product(*options)
        }
        assert scores[tuple(tags)] == pytest.approx(max(scores.values()))


@pytest.mark.parametrize(
    ("allowed", "error", "message"),
    [
        ([None, ["O", "I-P"]], sl.NoPathError, r"sentence 1, token 1 \('b'\)"),
        ([None, [None, []]], sl.NoPathError, "sentence 1, token 1"),
        ([None, [None, "B-Z"]], ValueError, "no label 'B-Z'"),
        ([None, [None]], ValueError, "sentence 1 has 2 tokens"),
        ([None], ValueError, "2 sentences"),
        ([None, [None, 0.5]], TypeError, "sentence 1, token 1"),
    ],
)
def test_impossible_choices_are_named(allowed, error, message):
    with pytest.raises(error, match=message):
        sl.PerceptronTagger().fit(*corpus("iob2")).predict([["a"], ["a", "b"]], allowed=allowed)


@KINDS
@pytest.mark.parametrize("last", ["I-P", "E-P"])
def test_spans_longer_than_a_piece_are_learned(kind, last):
    dice = random.Random(0)

    def document():
        tags = []
        for _ in range(3):
            tags += ["O"] * dice.randint(5, 30) + ["B-P", *["I-P"] * dice.randint(50, 150), last]
        return [f"{'o' if tag == 'O' else 'p'}{dice.randrange(30)}" for tag in tags], tags

    sentences, tags = zip(*(document() for _ in range(18)), strict=True)
    assert kind().fit(sentences[:10], tags[:10]).score(sentences[10:], tags[10:]) > 0.9


NAMES = [["Ann", "Lee", "ran"], ["in", "Rome", "now"], ["Bob", "sat"]]


@pytest.mark.filterwarnings("ignore:in the training tags")
@pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger, partial(sl.HMMTagger, extension=True)])
@pytest.mark.parametrize(
    ("scheme", "given", "learned"),
    [
        ("bioes", "B-P I-P O,O B-L O,B-P O", "B-P E-P O,O S-L O,S-P O"),
        ("bilou", "p_b p_i o,o l_b o,p_b o", "p_b p_l o,o l_u o,p_u o"),
        ("iob2", "I-P I-P O,O I-L O,I-P O", "B-P I-P O,O B-L O,B-P O"),
        ("iob2", "B E O,O S O,S O", "B I O,O B O,B O"),
    ],
)
def test_tags_are_converted_to_the_scheme_that_is_named(kind, scheme, given, learned):
    tags, expected = ([row.split() for row in text.split(",")] for text in (given, learned))
    assert kind(scheme=scheme).fit(NAMES * 9, tags * 9).predict(NAMES) == expected


@KINDS
def test_a_listed_label_that_the_scheme_lacks_is_never_predicted(kind, tmp_path):
    sentences, tags = corpus("iob2")
    sentences, tags = [*sentences, ["s-p", "o"]], [*tags, ["S-P", "O"]]
    with pytest.warns(UserWarning, match="1 stray label"):
        kind(labels=sorted({tag for row in tags for tag in row})).fit(sentences, tags).save(tmp_path / "m")
    tagger = sl.load(tmp_path / "m")
    assert tagger.scheme_ == "iob2"
    assert tagger.predict(sentences) == [*tags[:-1], ["B-P", "O"]]


@KINDS
@pytest.mark.parametrize(
    ("tags", "labels", "scheme"),
    [
        (["O", {"B-P", "I-P"}, None], None, "iob2"),
        (["O", "O", "O"], ["I-P", "B-P", "O"], "iob2"),
        (["B-P", None, "O"], ["O", "B-P", "I-P", "E-P", "S-P"], "bioes"),
        (["B-P", "O", {"O", "S-P"}], None, "iob2"),
        (["N", "V", {"N", "B"}], None, None),
    ],
)
def test_labels_settle_a_scheme_that_the_tags_leave_open(kind, tags, labels, scheme):
    assert kind(labels=labels).fit(NAMES[:1], [tags]).scheme_ == scheme


@pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger, sl.HMMTagger, sl.BaselineTagger])
@pytest.mark.parametrize(
    ("tags", "message"),
    [([None] * 3, "every tag is None"), (["N", set(), "V"], "sentence 0, token 1 has an empty set")],
)
def test_tags_that_teach_nothing_are_refused(kind, tags, message):
    with pytest.raises(ValueError, match=message):
        kind().fit(NAMES[:1], [tags])


@KINDS
def test_sets_that_the_scheme_forbids_are_reported(kind):
    sentences, tags = corpus("iob2")
    more = [[], ["B-P", {"I-P", "I-Q"}], ["O", {"I-P", "I-Q"}]]
    with pytest.warns(UserWarning, match="no choice .* in 1 of the sentences, first in sentence 38"):
        kind().fit([*sentences, [], ["a", "b"], ["c", "d"]], tags + more)
