"""The perceptron's refinements: its updates against enumeration, and what each refinement is there for."""

import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab.features.hand_made import HandMadeFeatures
from pyseqlab.models._labels import LabelSets
from pyseqlab.models.linear._feature_scorer import Parts
from pyseqlab.models.linear._perceptron import Perceptron
from pyseqlab.models.linear.perceptron_trainer import PerceptronSettings

K, OUTSIDE, N_FEATURES = 3, 2, 4
COLUMNS = np.array([[1, 0, 0, 1], [0, 1, 0, 1], [0, 0, 1, 0]])
"""Each label has a column of weights, and the first two labels share a part."""


def counts(inputs, path):
    """Count a tagging's (feature, column) pairs and its pairs of labels."""
    one_hot = np.eye(K)[list(path)]
    return inputs.T @ one_hot @ COLUMNS, one_hot[:-1].T @ one_hot[1:]


def enumerated_step(weights, transitions, inputs, gold, margin, recall_cost):
    """Return the gold path's counts less the predicted path's. Ties are settled from the end."""
    paths = [path[::-1] for path in itertools.product(range(K), repeat=len(gold))]

    def score(path):
        emitted, stepped = counts(inputs, path)
        return (weights * emitted).sum() + (transitions * stepped).sum()

    def cost(path):
        pairs = zip(path, gold, strict=True)
        return sum(-margin if label in right else recall_cost * (label == OUTSIDE) for label, right in pairs)

    agreeing = max((path for path in paths if all(map(set.__contains__, gold, path))), key=score)
    predicted = max(paths, key=lambda path: score(path) + cost(path))
    return [a - b for a, b in zip(counts(inputs, agreeing), counts(inputs, predicted), strict=True)]


# All numbers are small multiples of powers of two, so that every sum is exact and ties break alike.
VALUES = st.lists(st.sampled_from([1.0, -2.0, 0.5, 8.0]), min_size=N_FEATURES, max_size=N_FEATURES)
SENTENCE = st.lists(st.tuples(VALUES, st.sets(st.integers(0, K - 1), min_size=1)), min_size=1, max_size=3)


@settings(max_examples=60, deadline=None)
@given(st.lists(SENTENCE, min_size=1, max_size=4), st.sampled_from([0, 3]), st.sampled_from([0, 5.5]), VALUES)
def test_each_update_is_the_one_that_enumeration_finds(sentences, margin, recall_cost, rates):
    inputs = [np.array([values for values, _ in sentence]) for sentence in sentences]
    gold, rates = [labels for sentence in sentences for _, labels in sentence], np.abs(rates)
    set_ids = [min(labels) if len(labels) == 1 else K + t for t, labels in enumerate(gold)]
    starts = np.cumsum([0, *map(len, sentences)], dtype=np.int64)
    perceptron = Perceptron(
        HandMadeFeatures().reader(grow=True).read(inputs),
        LabelSets(np.array(set_ids, np.int32), K, gold),
        starts,
        N_FEATURES,
        Parts([[0], [0], []], 1),
        PerceptronSettings(margin=margin, dropout=0),
        transitions=np.zeros((K, K)),
        recall_cost=recall_cost,
        outside=OUTSIDE,
        rates=(rates, None, None),
    )

    def found(*, average):
        weights = perceptron.export_weights(np.arange(N_FEATURES), average=average)
        return np.append(weights.to_dense(COLUMNS.shape[1]), perceptron.export_transitions(average=average))

    weights, transitions, history = np.zeros((N_FEATURES, COLUMNS.shape[1])), np.zeros((K, K)), []
    for i in [*range(len(sentences))] * 2:
        right = gold[starts[i] : starts[i + 1]]
        emitted, stepped = enumerated_step(weights, transitions, inputs[i], right, margin, recall_cost)
        weights, transitions = weights + rates[:, None] * emitted, transitions + stepped
        history.append(np.append(weights, transitions))
        perceptron.learn_pass(np.array([i], np.int64))
        np.testing.assert_array_equal(found(average=False), history[-1])
    # The weights after each example count in proportion to the time of its middle.
    late_mean = np.average(history, axis=0, weights=np.arange(len(history)) + 0.5)
    np.testing.assert_allclose(found(average=True), late_mean, atol=1e-9)


def rare_spans(count, seed):
    """Make sentences in which one token in twenty is a name. No word recurs, so only six weak cues help."""
    chance = random.Random(seed)

    def token(tag):
        cues = [f"cue {i}" for i in range(6) if chance.random() < (0.2 if tag == "O" else 0.7)]
        return dict.fromkeys(["bias", f"word {chance.random()}", *cues], 1.0)

    tags = [chance.choices(["B-X", "O"], [1, 19], k=12) for _ in range(count)]
    return [list(map(token, row)) for row in tags], tags


TRAIN, TEST = rare_spans(150, seed=0), rare_spans(300, seed=1)


def test_rare_spans_are_found_more_often_than_rare_plain_tags():
    is_name = np.concatenate(TEST[1]) == "B-X"
    as_spans, as_tags = (
        np.mean(
            np.concatenate(sl.PerceptronTagger(scheme=scheme).fit(*TRAIN).predict(TEST[0]))[is_name] != "O"
        )
        for scheme in ("iob2", None)
    )
    assert as_spans > as_tags + 0.1


@pytest.mark.parametrize("unit", [2.0**-20, -2.0, 1024.0])
def test_the_unit_of_a_feature_only_divides_its_weights(unit):
    rescaled = [[token | {"bias": unit} for token in tokens] for tokens in TRAIN[0]]
    before, after = (sl.PerceptronTagger().fit(rows, TRAIN[1]).weights() for rows in (TRAIN[0], rescaled))
    assert after == {key: weight / (unit if key[0] == "bias" else 1) for key, weight in before.items()}


def test_repeated_sentences_change_nothing():
    repeated = [rows + rows[:20] * 3 for rows in TRAIN]
    assert sl.PerceptronTagger().fit(*repeated).weights() == sl.PerceptronTagger().fit(*TRAIN).weights()


@pytest.mark.parametrize("dropout", [0, 0.1, 0.5, 0.9])
def test_dropout_hides_its_share_of_the_features_and_the_seed_says_which(dropout):
    """One pass over one token makes one update, so the features with weights are those that were kept."""
    token = [f"feature {i}" for i in range(4000)]

    def kept(seed):
        tagger = sl.PerceptronTagger(dropout=dropout, passes=1, labels=["X", "Y"], seed=seed)
        return {feature for feature, _ in tagger.fit([[token]], [["Y"]]).weights()}

    assert kept(0) == kept(0)
    assert len(kept(0)) / len(token) == pytest.approx(1 - dropout, abs=0.03)
    assert len(kept(0) & kept(1)) / len(token) == pytest.approx((1 - dropout) ** 2, abs=0.03)


def test_dropout_leaves_the_transitions_in_scale_with_the_emissions():
    """All features count in tagging, so their sum grows by what dropout hid, and the transitions must too."""
    sentence = [[f"{place} {i}" for i in range(4000)] for place in ("first", "second")]

    def ratio(dropout):
        tagger = sl.PerceptronTagger(dropout=dropout, passes=1, labels=["X", "Y"]).fit(
            [sentence], [["Y", "Y"]]
        )
        weights = tagger.weights()
        return weights.pop(("<prev>=Y", "Y")) / max(weights.values())

    assert ratio(0.5) == 2 * ratio(0)
