"""The peers, run from text to labels as a competent user runs them.

Each imports its library when it is used, so that the tests need only those that they compare with.
"""

import functools
import re
import sys
import tempfile
from pathlib import Path

AVERAGED_PERCEPTRON = {"algorithm": "ap", "max_iterations": 10}
LBFGS = {"algorithm": "lbfgs", "c1": 0.1, "c2": 0.1, "max_iterations": 100}
FASTTEXT = {"wordNgrams": 2, "lr": 0.5, "dim": 10, "epoch": 10, "thread": 1, "verbose": 0}


@functools.lru_cache(maxsize=2**16)
def shape(word):
    marks = "".join("X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1", marks)


def as_lists(words):
    """The 22 features with which pyseqlab is compared with CRFsuite."""
    lower = ["<s>", "<s>", *map(str.lower, words), "</s>", "</s>"]
    shapes = ["<s>", *map(shape, words), "</s>"]
    windows = zip(words, *(lower[i:] for i in range(5)), *(shapes[i:] for i in range(3)), strict=False)
    return [
        [
            "bias", f"word:{word}", f"lower:{w}", f"shape:{s}",
            f"prefix1:{w[:1]}", f"prefix2:{w[:2]}", f"prefix3:{w[:3]}", f"prefix4:{w[:4]}",
            f"suffix1:{w[-1:]}", f"suffix2:{w[-2:]}", f"suffix3:{w[-3:]}", f"suffix4:{w[-4:]}",
            f"lower-2:{far_left}", f"lower-1:{left}", f"lower+1:{right}", f"lower+2:{far_right}",
            f"suffix3-1:{left[-3:]}", f"suffix3+1:{right[-3:]}", f"shape-1:{s_left}", f"shape+1:{s_right}",
            f"pair-1:{left} {w}", f"pair+1:{w} {right}",
        ]
        for word, far_left, left, w, right, far_right, s_left, s, s_right in windows
    ]  # fmt: skip


def as_dicts(words):
    return [{"bias": 1.0, **dict(name.split(":", 1) for name in token[1:])} for token in as_lists(words)]


def train_crfsuite(sentences, tags, path, algorithm="lbfgs", **settings):
    """Train on ready-made features and write the model to `path`. Returns the last iteration's log."""
    import pycrfsuite

    trainer = pycrfsuite.Trainer(algorithm, settings, verbose=False)
    for tokens, labels in zip(sentences, tags, strict=True):
        trainer.append(tokens, labels)
    trainer.train(str(path))
    return trainer.logparser.last_iteration


def open_crfsuite(path):
    import pycrfsuite

    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return tagger


def tag_words(crfsuite, sentences):
    return [crfsuite.tag(as_lists(words)) for words in sentences]


def train_fasttext(path):
    """On one thread it leaves most of its table as the allocator gave it, and fails if that holds a NaN."""
    import ctypes

    import fasttext
    import pytest

    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # Freed memory now comes back as zeros.
    try:
        return fasttext.train_supervised(str(path), **FASTTEXT)
    except RuntimeError as error:
        pytest.skip(f"fastText failed: {error}")


class CRFsuite:
    """Like the classes below, a peer behind our `fit` and `predict`."""

    name, settings = "CRFsuite lbfgs", LBFGS

    def fit(self, sentences, tags):
        self.folder = tempfile.TemporaryDirectory()
        path = Path(self.folder.name, "model")
        train_crfsuite(map(as_lists, sentences), tags, path, **self.settings)
        self.model = open_crfsuite(path)
        return self

    def predict(self, sentences):
        return tag_words(self.model, sentences)


class CRFsuitePerceptron(CRFsuite):
    name, settings = "CRFsuite ap", AVERAGED_PERCEPTRON


class TnT:
    name = "NLTK TnT"

    def fit(self, sentences, tags):
        from nltk.tag import TnT

        self.model = TnT(C=True)
        self.model.train([list(zip(*pair, strict=True)) for pair in zip(sentences, tags, strict=True)])
        return self

    def predict(self, sentences):
        return list(map(self.model.tag, sentences))


class Wrapper:
    """A peer whose `model` has `fit` and `predict` already."""

    def fit(self, inputs, labels):
        self.model.fit(inputs, labels)
        return self

    def predict(self, inputs):
        return self.model.predict(inputs)


class RustlingHMM(Wrapper):
    """It gives state numbers, and is not charged for naming them."""

    def __init__(self):
        from rustling.hmm import HiddenMarkovModel

        self.model = HiddenMarkovModel(n_states=1)  # In training, the tags set the states.


class LinearSVC(Wrapper):
    name = "tf-idf, LinearSVC"

    def __init__(self):
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_pipeline
        from sklearn.svm import LinearSVC

        self.model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())


class MultinomialNB(Wrapper):
    name = "MultinomialNB"

    def __init__(self):
        from sklearn.feature_extraction.text import CountVectorizer
        from sklearn.naive_bayes import MultinomialNB
        from sklearn.pipeline import make_pipeline

        self.model = make_pipeline(CountVectorizer(tokenizer=str.split, token_pattern=None), MultinomialNB())
