"""The default perceptron, with all its refinements, against a naive twin."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyseqlab as sl

LABELS = ["B-X", "B-Y", "O"]
PARTS = {"B-X": ["B-*"], "B-Y": ["B-*"], "O": []}
MARGIN, DROPOUT, BITS = 3, 0.25, 2**64 - 1


def random_bytes(state):
    """The trainer's stream: for each sentence, send a count and get that many bytes."""
    count = yield
    while True:
        drawn = b""
        while len(drawn) < count:
            bits = state = state + 0x9E3779B97F4A7C15 & BITS
            for _ in range(2):
                bits = bits * 0x9E3779B97F4A7C15 & BITS
                bits ^= bits >> 32
            drawn += bits.to_bytes(8, "little")
        count = yield drawn[:count]


def vector(tokens, tags, rates=None):
    """f(x, y), with each feature's value times its rate."""
    counts = Counter((f"<prev>={a}", b) for a, b in itertools.pairwise(tags))
    for token, tag in zip(tokens, tags, strict=True):
        for (name, value), column in itertools.product(token, [tag, *PARTS[tag]]):
            counts[name, column] += value * (rates[name] if rates else 1)
    return counts


def naive_weights(data, passes, seed):
    peaks = Counter()
    for name, value in itertools.chain.from_iterable(token for tokens, _ in data for token in tokens):
        peaks[name] = max(peaks[name], abs(value))
    rates = {name: peak**-2 for name, peak in peaks.items()}
    known = Counter(tag == "O" for _, tags in data for tag in tags if tag)
    recall_cost = MARGIN * max(0, math.log2((known[True] + 1) / (known[False] + 1)))
    random, order = np.random.RandomState(seed), np.arange(len(data))
    dice = random_bytes(int(random.randint(2**31 - 1)))
    next(dice)
    weights, total, n = Counter(), Counter(), 0
    for _ in range(passes):
        random.shuffle(order)
        for tokens, tags in map(data.__getitem__, order):
            drawn = iter(dice.send(sum(map(len, tokens))))
            kept = [[feature for feature in token if next(drawn) < 256 * (1 - DROPOUT)] for token in tokens]
            taggings = [tagging[::-1] for tagging in itertools.product(LABELS, repeat=len(tokens))]
            scores = {y: sum(weights[key] * v for key, v in vector(kept, y).items()) for y in taggings}
            agreeing = [y for y in taggings if all(tag in (None, a) for tag, a in zip(tags, y, strict=True))]
            costs = {
                y: sum(
                    -MARGIN if tag in (None, a) else recall_cost * (a == "O")
                    for tag, a in zip(tags, y, strict=True)
                )
                for y in taggings
            }
            gold, found = max(agreeing, key=scores.get), max(taggings, key=lambda y: scores[y] + costs[y])
            weights.update(vector(kept, gold, rates))
            weights.subtract(vector(kept, found, rates))
            n += 1
            total.update({key: (2 * n - 1) * weight for key, weight in weights.items()})
    return {key: sum_ / n**2 / (1 - DROPOUT * key[0].startswith("<prev>")) for key, sum_ in total.items()}


# Values are powers of two, and O has four times the odds, so that every sum is exact and ties break alike.
TOKEN = st.dictionaries(st.sampled_from("abcde"), st.sampled_from([1.0, -2.0, 0.5, 1024.0]), min_size=1)
SENTENCE = st.lists(st.tuples(TOKEN, st.sampled_from([*LABELS, None])), min_size=1, max_size=3)


@settings(max_examples=40)
@given(st.lists(SENTENCE, min_size=1, max_size=3), st.integers(1, 3), st.integers(0, 9))
def test_weights_are_the_naive_ones(rows, passes, seed):
    rows = [*rows, [({"f": 1.0}, "B-X"), ({"g": 1.0}, "B-Y")]]
    in_spans = Counter(tag != "O" for row in rows for _, tag in row if tag)
    rows += [[({"f": 1.0}, "O")] for _ in range(4 * (in_spans[True] + 1) - 1 - in_spans[False])]
    # A feature of its own makes each sentence distinct.
    sentences = [[token | {f"own{i}": 1.0} for token, _ in row] for i, row in enumerate(rows)]
    tags = [[tag for _, tag in row] for row in rows]
    options = {"passes": passes, "margin": MARGIN, "seed": seed, "scheme": "iob2"}
    found = sl.PerceptronTagger(**options).fit(sentences, tags).weights()
    data = [
        ([list(token.items()) for token in tokens], row) for tokens, row in zip(sentences, tags, strict=True)
    ]
    expected = naive_weights(data, passes, seed)
    for key in {*found, *expected}:
        assert found.get(key, 0) == pytest.approx(expected.get(key, 0), abs=1e-9)
