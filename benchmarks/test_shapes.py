"""The default taggers on data as users have it: joined, repeated, partly labelled or with odd numbers."""

import gzip
import random
import string
import time
from xml.etree import ElementTree

import numpy as np
import pytest

import pyseqlab as sl
from benchmarks.corpora import data_path, joined, tagged
from benchmarks.memory import in_new_process, megabytes
from benchmarks.peers import as_dicts

TAGGERS = pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger], ids=["perceptron", "CRF"])


def with_entities_five_times(data):
    again = [i for i, tags in enumerate(data[1]) if set(tags) != {"O"}] * 4
    return [rows + [rows[i] for i in again] for rows in data]


# name: (a change to the training data, the most F1 that it may cost)
SHAPES = {
    "10 documents": (lambda data: joined(data, 201), 3),
    "one sequence": (lambda data: joined(data, len(data[0])), 3),
    "every sentence twice": (lambda data: [rows * 2 for rows in data], 1),
    "entities five times": (with_entities_five_times, 2),
}


@TAGGERS
def test_uner(record, kind):
    train, test = tagged("uner", "dev"), tagged("uner", "test")
    usual = 100 * kind().fit(*train).score(*test)
    record("sentences", usual, at_least=59)
    for name, (change, most) in SHAPES.items():
        record(name, 100 * kind().fit(*change(train)).score(*test), at_least=usual - most)


@pytest.mark.slow
def test_a_number_among_hand_made_features(record):
    def score(numbers):
        def described(split):
            words, tags = tagged("ewt-upos", split)
            offsets = iter(np.cumsum([len(word) + 1 for row in words for word in row]).tolist())
            return [[token | numbers(next(offsets)) for token in as_dicts(row)] for row in words], tags

        return 100 * sl.PerceptronTagger().fit(*described("train")).score(*described("test"))

    record("no number", usual := score(lambda offset: {}))
    record("an offset", score(lambda offset: {"offset": offset}), at_least=usual - 0.5)
    record("a year", score(lambda offset: {"year": 2000 + offset % 25}), at_least=usual - 0.5)


@TAGGERS
def test_usaddress(record, kind):
    usaddress = pytest.importorskip("usaddress")

    def read(split):
        with gzip.open(data_path(f"usaddress/{split}.xml.gz")) as file:
            addresses = ElementTree.parse(file).getroot()
        features = [usaddress.tokens2features([token.text for token in address]) for address in addresses]
        return features, [[token.tag for token in address] for address in addresses]

    sentences, gold = read("test")
    predicted = kind().fit(*read("train")).predict(sentences)
    record("whole addresses right", 100 * np.mean(list(map(list.__eq__, gold, predicted))), at_least=95)


@pytest.mark.slow
@TAGGERS
def test_70_percent_of_the_labels_hidden(record, kind):
    (sentences, tags), dice = tagged("ewt-upos", "train"), random.Random(0)
    hidden = [[None if dice.random() < 0.7 else tag for tag in row] for row in tags]
    record("EWT UPOS", 100 * kind().fit(sentences, hidden).score(*tagged("ewt-upos", "test")), at_least=94)


@pytest.mark.slow
@TAGGERS
def test_a_new_label_one_sentence_a_call(record, kind):
    """EWT's sentences with a number are held back, and then 60 of them are given to partial_fit in turn."""
    pairs = list(zip(*tagged("ewt-upos", "train"), strict=True))
    tagger = kind().fit(*zip(*[pair for pair in pairs if "NUM" not in pair[1]], strict=True))
    sentences, tags = tagged("ewt-upos", "test")
    gold = np.concatenate(tags)
    before, corrected = np.concatenate(tagger.predict(sentences)) == gold, 0
    for words, row in random.Random(0).sample([pair for pair in pairs if "NUM" in pair[1]], 60):
        corrected += tagger.partial_fit([words], [row]).predict_one(words) == row
    after, is_new = np.concatenate(tagger.predict(sentences)) == gold, gold == "NUM"
    record("its recall", 100 * after[is_new].mean(), at_least=85)
    record("change on the other labels", 100 * (after[~is_new].mean() - before[~is_new].mean()), at_least=0)
    record("sentences right just after their call", corrected, at_least=60)


def peak_on_product_codes(n_words):
    dice = random.Random(0)
    words = [
        "".join(dice.choices(string.ascii_uppercase + string.digits, k=dice.randint(6, 12)))
        for _ in range(n_words)
    ]
    sentences = [words[i : i + 15] for i in range(0, n_words, 15)]
    sl.PerceptronTagger().fit(sentences, [[f"L{ord(word[0]) % 5}" for word in row] for row in sentences])
    return megabytes()


@pytest.mark.slow
@pytest.mark.parametrize("n_words", [150_000, 750_000])
def test_distinct_words(record, n_words):
    record("peak MB of the whole process", in_new_process(peak_on_product_codes, n_words))


@pytest.mark.slow
@pytest.mark.parametrize("n_labels", [500, 2000])
def test_crf_with_one_token_for_each_label(record, n_labels):
    words, tags = (
        [[f"{letter}{i + t}" for t in range(10)] for i in range(0, n_labels, 10)] for letter in "wL"
    )
    began = time.perf_counter()
    sl.CRFTagger().fit(words, tags)
    record("seconds", time.perf_counter() - began)
