"""The extended HMM's confidences are as often right as they say, whatever shape its training data has."""

import itertools
import random

import numpy as np
import pytest

import pyseqlab as sl
from benchmarks.calibration import confidences
from benchmarks.corpora import tagged


def joined(rows):
    return [list(itertools.chain(*rows))]


def shuffled(rows):
    return random.Random(0).sample(rows, len(rows))


SHAPES = {
    "as it is": lambda rows: rows,
    "one sequence": joined,
    "five times": lambda rows: rows * 5,
    "three times, shuffled": lambda rows: shuffled(rows * 3),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("corpus", ["oct27", "lithuanian"])
def test_confidence_matches_accuracy(corpus, shape):
    tagger = sl.HMMTagger(extension=True).fit(*map(SHAPES[shape], tagged(corpus, "train")))
    confidence, right = confidences(
        tagger, *(rows[:330] if corpus == "oct27" else rows[::8] for rows in tagged(corpus, "dev"))
    )
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.02 if corpus == "oct27" else 0.05)
    assert (confidence[~right] > 0.999).mean() < 0.02


def test_labels_that_the_words_do_not_decide_get_no_confidence():
    rng = random.Random(0)
    words = [f"w{i}" for i in range(1000)]
    sentences = [rng.choices(words, k=10) for _ in range(600)]
    tagger = sl.HMMTagger(extension=True).fit(sentences[:500], [rng.choices("AB", k=10) for _ in range(500)])
    assert np.concatenate(tagger.predict_marginals(sentences[500:])).max(axis=1).mean() < 0.58
