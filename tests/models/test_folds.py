"""What is held out is new to the model, and is like what the model has learned."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab.models.folds import Folds
from pyseqlab.reports import cross_validate
from pyseqlab.reports.cross_validation import assign_folds
from tests.models.classifier.made_up import topics

CHANGES = {
    "a word added": lambda words, rng: [*words, f"x{rng.randrange(99)}"],
    "a word replaced": lambda words, rng: [f"x{rng.randrange(99)}", *words[1:]],
    "capitals": lambda words, rng: [word.upper() if rng.random() < 0.3 else word for word in words],
}


def new_word(rng):
    return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=6))


def with_copies(texts, gold, change):
    """Three changed copies of each text, in a random order."""
    rng = random.Random(0)
    rows = [
        (" ".join(CHANGES[change](text.split(), rng)), label)
        for text, label in zip(texts, gold, strict=True)
        for _ in range(3)
    ]
    return map(list, zip(*rng.sample(rows, len(rows)), strict=True))


@pytest.mark.parametrize("change", CHANGES)
def test_near_copies_do_not_raise_a_classifier_s_folds(change):
    model, data = sl.PerceptronClassifier(), topics(400, 5)
    honest = cross_validate(model, *data).pooled.score
    assert honest < 0.85
    assert cross_validate(model, *with_copies(*data, change)).pooled.score < honest + 0.03


def names(count, seed):
    """Texts with a name after `by`, which is marked four times in five, for no reason that shows."""
    rng = random.Random(seed)
    rows = [[new_word(rng) for _ in range(8)] for _ in range(count)]
    texts = [" ".join([*words[:2], "by", *words[2:]]) for words in rows]
    return texts, [[(17, 23, "PER")] if rng.random() < 0.8 else [] for _ in rows]


def confidence_and_precision(extractor, texts, spans):
    rows = zip(extractor.predict(texts), spans, strict=True)
    return np.mean([(span.confidence, span[:3] in gold) for row, gold in rows for span in row], axis=0)


def test_near_copies_do_not_make_an_extractor_too_sure():
    extractor = sl.SpanExtractor().fit(*with_copies(*names(400, 0), "a word added"))
    confidence, precision = confidence_and_precision(extractor, *names(1000, 1))
    assert confidence == pytest.approx(precision, abs=0.05)


def test_data_that_is_sorted_by_type_has_each_type_on_both_sides():
    def corpus(count, seed):
        rng, cues = random.Random(seed), [new_word(random.Random(i)) for i in range(60)]
        rows = [
            (f"{new_word(rng)} {cue} {new_word(rng)} {new_word(rng)}", cue)
            for cue in cues
            for _ in range(count)
        ]
        return [text for text, _ in rows], [[(14, 20, cue)] for _, cue in rows]

    confidence, precision = confidence_and_precision(sl.SpanExtractor().fit(*corpus(10, 0)), *corpus(5, 1))
    assert precision > 0.9
    assert confidence == pytest.approx(precision, abs=0.05)


def signed(n_authors, seed=0):
    """Texts whose label shows only in their author's signature, and those authors."""
    rng = random.Random(seed)
    authors = [(new_word(rng), rng.choice("AB")) for _ in range(n_authors)] * 6
    texts = [" ".join([*(new_word(rng) for _ in range(5)), author]) for author, _ in authors]
    return texts, [label for _, label in authors], [author for author, _ in authors]


def test_the_user_s_groups_stay_together():
    model, (texts, labels, authors) = sl.PerceptronClassifier(), signed(100)
    assert cross_validate(model, texts, labels).pooled.score > 0.9
    assert cross_validate(model, texts, labels, groups=iter(authors)).pooled.score < 0.65


def test_groups_reach_each_model_s_calibration():
    texts, labels, authors = signed(100)
    classifier = sl.PerceptronClassifier()
    assert (
        classifier.fit(texts, labels, groups=authors).temperature_
        > 2 * classifier.fit(texts, labels).temperature_
    )

    def extractor_s_confidence(groups):
        extractor = sl.SpanExtractor().fit(texts, [[(35, 41, label)] for label in labels], groups=groups)
        return sum(span.confidence for row in extractor.predict(texts) for span in row) / len(texts)

    assert extractor_s_confidence(authors) < extractor_s_confidence(None) - 0.1

    def hmm_s_temperature(groups):
        tags = [["X"] * 5 + [label] for label in labels]
        return sl.HMMTagger(extension=True).fit(map(str.split, texts), tags, groups=groups).temperature_

    assert hmm_s_temperature(authors) > 1.2 * hmm_s_temperature(None)


def test_groups_are_counted():
    texts, labels, authors = signed(4)
    with pytest.raises(ValueError, match="24 examples, but groups has 3 entries"):
        sl.PerceptronClassifier().fit(texts, labels, groups=authors[:3])
    with pytest.raises(ValueError, match="5 folds are too many for 4 groups"):
        cross_validate(sl.PerceptronClassifier(), texts, labels, groups=authors)


@pytest.mark.parametrize("missing", [None, float("nan"), np.nan, ["a"]])
def test_a_missing_group_is_refused(missing):
    with pytest.raises(ValueError, match="example 1 has the group"):
        sl.PerceptronClassifier().fit(["a", "b"], ["x", "y"], groups=["a", missing])


def test_a_class_that_lies_in_one_group_is_still_calibrated():
    (texts, labels), new = topics(600, 2), topics(600, 2, seed=1)
    groups = [-1 if label == "topic 0" else i for i, label in enumerate(labels)]
    with pytest.warns(UserWarning, match="one group has nearly all the examples of a label"):
        classifier = sl.PerceptronClassifier().fit(texts, labels, groups=groups)
    assert classifier.predict_proba(new[0]).max(axis=1).mean() == pytest.approx(
        classifier.score(*new), abs=0.05
    )


def test_long_texts_are_compared_whole():
    rng, model = random.Random(0), sl.NaiveBayesClassifier()
    rows = [[new_word(rng) for _ in range(1000)] for _ in range(30)]
    texts = [" ".join(words[part]) for part in (slice(None), slice(700), slice(300, None)) for words in rows]
    folds = assign_folds(model, texts, ["a", "b"] * 45, 5, 0).reshape(3, 30)
    assert (folds == folds[0]).all()
    with_footer = [f"{new_word(rng)} {texts[0]}" for _ in range(100)]
    assert len(set(assign_folds(model, with_footer, ["a", "b"] * 50, 5, 0))) == 5


@pytest.mark.parametrize("make", [lambda word: {"word": word, "bias": 1}, lambda word: {f"w={word}", "bias"}])
def test_sentences_of_hand_made_features_are_compared_token_by_token(make):
    rng = random.Random(0)
    rows = [[make(new_word(rng)) for _ in range(12)] for _ in range(50)]
    folds = assign_folds(
        sl.CRFTagger(), rows + [row[1:] for row in rows], [["X"] * n for n in [12] * 50 + [11] * 50], 5, 0
    )
    assert folds[:50].tolist() == folds[50:].tolist()
    assert np.bincount(folds).tolist() == [20] * 5


def test_the_texts_of_one_template_are_still_shared_out():
    texts = [f"Your parcel number {i} will arrive on Monday before noon" for i in range(100)]
    assert np.bincount(assign_folds(sl.NaiveBayesClassifier(), texts, ["a", "b"] * 50, 4, 0)).min() >= 10


@given(st.lists(st.tuples(st.sampled_from("abcdefgh"), st.integers(0, 3), st.integers(0, 9)), max_size=30))
def test_a_split_parts_no_group_and_holds_out_no_new_kind(rows):
    texts, (kinds, groups) = (
        [row[0] for row in rows],
        np.array([row[1:] for row in rows], int).reshape(-1, 2).T,
    )
    groups = np.unique(groups, return_inverse=True)[1]
    folds = Folds.deal(texts, np.arange(len(rows)), kinds, groups=groups, for_calibration=False)
    assert len(set(zip(groups, folds.numbers, strict=True))) == len(set(groups))
    for rest, held in folds.splits():
        assert set(kinds[held]) <= set(kinds[rest])
        assert not set(groups[held]) & set(groups[rest])
