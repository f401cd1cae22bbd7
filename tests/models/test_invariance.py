"""A change to the training data that should not matter leaves the score about the same, for every tagger.

The corpus is made up. As in real text, many names in the held-out part are new, so a model that has only
memorised its training words scores badly.
"""

import functools
import itertools
from unicodedata import normalize

import numpy as np
import pytest

import pyseqlab as sl

TAGGERS = {
    "perceptron": sl.PerceptronTagger,
    "crf": sl.CRFTagger,
    "extended hmm": functools.partial(sl.HMMTagger, extension=True),
    "hmm": sl.HMMTagger,
    "baseline": sl.BaselineTagger,
}
CUES = {"PER": ["said", "met", "thanked"], "CITÉ": ["in", "near", "towards"]}
ENDINGS = {"PER": ["son", "a", "o"], "CITÉ": ["burg", "a", "ton"], "O": ["ing", "a", "o", "ed"]}


def corpus(n_sentences, seed):
    random = np.random.RandomState(seed)

    def word(kind, rarity):
        letters = np.random.RandomState(min(random.zipf(rarity), 10**6))
        return "".join(letters.choice(list("bdfgklmnrstaeiou"), 4)) + letters.choice(ENDINGS[kind])

    sentences, tags = [], []
    for _ in range(n_sentences):
        pairs = [(word("O", 1.4), "O") for _ in range(random.randint(3, 9))]
        if random.rand() < 0.5:
            kind, place = random.choice(list(CUES)), random.randint(1, len(pairs))
            name = [(word(kind, 1.15).title(), f"{role}-{kind}") for role in "BI"[: random.randint(1, 3)]]
            pairs[place:place] = [(str(random.choice(CUES[kind])), "O"), *name]
        pairs[0] = pairs[0][0].title(), "O"
        sentences.append([word for word, _ in pairs] + ["."])
        tags.append([tag for _, tag in pairs] + ["O"])
    return sentences, tags


TRAIN, HELD_OUT = corpus(600, 0), corpus(500, 1)


def joined(rows, count):
    return [[*itertools.chain(*rows[i : i + count])] for i in range(0, len(rows), count)]


def picked(indices):
    return [[rows[i] for i in indices] for rows in TRAIN]


def split_before_an_o():
    cuts = [next(t for t in range(len(tags) // 2, len(tags)) if tags[t] == "O") for tags in TRAIN[1]]
    return [
        [half for row, cut in zip(rows, cuts, strict=True) for half in (row[:cut], row[cut:])]
        for rows in TRAIN
    ]


ALL = range(len(TRAIN[0]))
WITH_SPANS = [i for i in ALL if set(TRAIN[1][i]) != {"O"}]
SHUFFLED_THRICE = np.random.RandomState(0).permutation([*ALL] * 3)
SHAPES = {
    "ten documents": lambda: [joined(rows, 60) for rows in TRAIN],
    "one sequence": lambda: [joined(rows, 600) for rows in TRAIN],
    "split": split_before_an_o,
    "twice": lambda: picked([*ALL] * 2),
    "spans five times": lambda: picked([*ALL, *WITH_SPANS * 4]),
    "repeats inside documents": lambda: [joined(rows, 60) for rows in picked(SHUFFLED_THRICE)],
    "sorted by tags": lambda: picked(sorted(ALL, key=TRAIN[1].__getitem__)),
}


@functools.cache
def usual_score(name):
    return TAGGERS[name]().fit(*TRAIN).score(*HELD_OUT)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", TAGGERS)
def test_the_shape_of_the_data_does_not_matter(name, shape):
    if (name, shape) == ("hmm", "one sequence"):
        pytest.skip("by its definition, the textbook HMM learns how sentences start from their starts alone")
    assert TAGGERS[name]().fit(*SHAPES[shape]()).score(*HELD_OUT) > usual_score(name) - 0.04


@pytest.mark.parametrize("name", ["perceptron", "crf"])
def test_repeats_do_not_change_a_linear_tagger_at_all(name):
    plain = TAGGERS[name]().fit(*TRAIN).weights()
    assert TAGGERS[name]().fit(*SHAPES["spans five times"]()).weights() == plain


def test_copies_that_disagree_keep_their_shares():
    for common, rare in "AB", "BA":
        tags = [[rare]] * 300 + [[common]] * 700
        assert sl.PerceptronTagger().fit([["a"]] * 1000, tags).predict_one(["a"]) == [common]


SPELLINGS = {
    "underscore": lambda tag: tag.replace("-", "_"),
    "role last": lambda tag: "-".join(tag.split("-")[::-1]),
    "lower case": str.lower,
    "decomposed": functools.partial(normalize, "NFD"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", TAGGERS)
def test_the_spelling_of_labels_does_not_matter(name, spelling):
    train, held_out = ([[*map(SPELLINGS[spelling], tags)] for tags in data[1]] for data in (TRAIN, HELD_OUT))
    tagger = TAGGERS[name]().fit(TRAIN[0], train)
    assert set(tagger.labels_) == set(itertools.chain(*train))
    assert tagger.score(HELD_OUT[0], held_out) == pytest.approx(usual_score(name), abs=0.02)


@pytest.mark.parametrize("name", TAGGERS)
def test_two_unicode_forms_of_a_label_are_one_class(name):
    mixed = [[normalize("NFD" if i % 2 else "NFC", tag) for tag in tags] for i, tags in enumerate(TRAIN[1])]
    tagger = TAGGERS[name]().fit(TRAIN[0], mixed)
    assert len(tagger.labels_) == 5
    assert tagger.score(*HELD_OUT) == pytest.approx(usual_score(name), abs=0.02)


@pytest.mark.parametrize("name", TAGGERS)
def test_one_foreign_label_is_named_and_leaves_spans_on(name, recwarn):
    tags = [["0", *TRAIN[1][0][1:]], *TRAIN[1][1:]]
    tagger = TAGGERS[name]().fit(TRAIN[0], tags)
    assert tagger.score(*HELD_OUT) == pytest.approx(usual_score(name), abs=0.02)
    assert tagger.scheme_ == "iob2"
    assert "'0' at sentence 0, token 0" in str(recwarn.pop().message)


NUMBERS = {
    "an offset": lambda s, t, word: {"title": word.istitle(), "offset": 40 * s + 6 * t},
    "a year": lambda s, t, word: {"title": word.istitle(), "year": 2000 + s % 20},
    "rescaled": lambda s, t, word: {"title": 1e4 * word.istitle()},
}


def hand_made_score(name, numbers):
    def described(sentences):
        return [
            [
                {"bias": 1, "word": word, "end": word[-3:], "before": before, **numbers(s, t, word)}
                for t, (before, word) in enumerate(itertools.pairwise(["", *words]))
            ]
            for s, words in enumerate(sentences)
        ]

    return TAGGERS[name]().fit(described(TRAIN[0]), TRAIN[1]).score(described(HELD_OUT[0]), HELD_OUT[1])


@pytest.mark.parametrize("numbers", NUMBERS)
@pytest.mark.parametrize("name", ["perceptron", "crf"])
def test_a_large_number_among_the_features_does_not_matter(name, numbers):
    plain = hand_made_score(name, lambda s, t, word: {"title": word.istitle()})
    assert hand_made_score(name, NUMBERS[numbers]) > plain - 0.01


@pytest.mark.parametrize("name", ["perceptron", "crf"])
def test_partial_labels_teach_nearly_as_much(name):
    random = np.random.RandomState(0)
    tags = [[[tag, None, {tag, "O"}][random.choice(3, p=[0.6, 0.3, 0.1])] for tag in row] for row in TRAIN[1]]
    tagger = TAGGERS[name]().fit(TRAIN[0], tags)
    assert tagger.scheme_ == "iob2"
    assert tagger.score(*HELD_OUT) > usual_score(name) - 0.04
