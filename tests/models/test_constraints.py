"""What the linear taggers may not predict: ill-formed spans, and labels that the caller rules out."""

import itertools
import random
import re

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
