import pytest

import pyseqlab as sl
from pyseqlab import demo
from pyseqlab.reports import cross_validate
from pyseqlab.reports.cross_validation import assign_folds


def test_repeats_cannot_be_learned_by_heart():
    """Each word has a label of its own, so any right answer would be a leak."""
    sentences = [[word] for i in range(12) for word in (f"w{i}", f"W{i}", f"w{i}")]
    tags = [[word.upper()] for [word] in sentences]
    result = cross_validate(sl.BaselineTagger(), sentences, tags, folds=4)
    assert result.pooled.overall == (0, 36)
    assert [fold.overall.total for fold in result.folds] == [9] * 4


def test_each_class_is_in_each_fold():
    texts, classes = list(map(str, range(24))), ["a"] * 20 + ["b"] * 4
    for seed in range(5):
        assert sorted(assign_folds(sl.NaiveBayesClassifier(), texts, classes, 4, seed)[20:]) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (sl.HMMTagger(), sl.read_tagged(demo.SENTENCES_TRAIN)),
        (sl.NaiveBayesClassifier(), sl.read_documents(demo.DOCUMENTS_TRAIN)),
        (sl.SpanExtractor(), sl.read_spans(demo.SPANS_TRAIN)),
    ],
)
def test_a_fold_s_score_is_that_of_a_model_trained_on_the_rest(model, data):
    result = cross_validate(model, *data, folds=3, seed=1)
    assert not hasattr(model, "labels_")
    held = assign_folds(model, *data, 3, 1) == 2
    rest, part = ([[x for x, h in zip(xs, held, strict=True) if h == side] for xs in data] for side in (0, 1))
    assert result.folds[2].score == pytest.approx(model.fit(*rest).score(*part))
    assert "over 3 folds" in str(result)


def test_too_few_or_too_many_folds():
    for folds, problem in (1, "at least 2"), (3, "too many for 2 different texts"):
        with pytest.raises(ValueError, match=problem):
            cross_validate(sl.NaiveBayesClassifier(), ["a", "b", "a "], ["x", "y", "x"], folds=folds)


@pytest.mark.parametrize("n_with_spans", [1, 2])
def test_a_fold_with_nothing_to_find_is_left_out_of_the_mean(n_with_spans):
    sentences = [["Oslo" if i < n_with_spans else "it", f"w{i}"] for i in range(4)]
    tags = [["B-LOC" if words[0] == "Oslo" else "O", "O"] for words in sentences]
    result = cross_validate(sl.BaselineTagger(), sentences, tags, folds=4)
    if n_with_spans == 2:
        assert str(result).startswith("span F1 over 2 folds with spans to find: mean 100.00%")
    else:  # The model that never saw a span misses this one.
        assert str(result).startswith("span F1 over 1 fold with spans to find: mean 0.00%\n")
