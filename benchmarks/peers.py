"""The peers, run from text to labels as a competent user runs them.

Each imports its library when it is used, so that a process which runs one peer pays for no other.
"""

import functools
import pickle
import re
import shutil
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


class Peer:
    """A peer behind our interface. A subclass's `fit` sets `model`, which is pickled unless it has a file."""

    def predict(self, inputs):
        return list(map(self.predict_one, inputs))

    def save(self, path):
        Path(path).write_bytes(pickle.dumps(self.model))

    def load(self, path):
        self.model = pickle.loads(Path(path).read_bytes())
        return self


class CRFsuite(Peer):
    name, settings = "CRFsuite lbfgs", LBFGS

    def fit(self, sentences, tags):
        self.folder = tempfile.TemporaryDirectory()
        path = Path(self.folder.name, "model")
        train_crfsuite(map(as_lists, sentences), tags, path, **self.settings)
        return self.load(path)

    def predict_one(self, words):
        return self.model.tag(as_lists(words))

    def run_forward_backward(self, sentences):
        """It gives marginals one cell a call, and is charged only for the first, which works out all."""
        label = self.model.labels()[0]
        for words in sentences:
            self.model.set(as_lists(words))
            self.model.marginal(label, 0)

    def save(self, path):
        """Training wrote the model, so this is only a copy, and no measure of saving."""
        shutil.copyfile(self.path, path)

    def load(self, path):
        self.model, self.path = open_crfsuite(path), path
        return self


class BriefCRFsuite(CRFsuite):
    """For many labels, where all its iterations would take most of a minute. A tenth flatters its time."""

    name, settings = "CRFsuite lbfgs, 10 of 100 iterations", LBFGS | {"max_iterations": 10}


class CRFsuitePerceptron(CRFsuite):
    name, settings = "CRFsuite ap", AVERAGED_PERCEPTRON


class Rustling(Peer):
    def fit(self, sentences, tags):
        self.model.fit(sentences, tags)
        return self

    def predict(self, sentences):
        return self.model.predict(sentences)

    def predict_one(self, words):
        return self.model.predict([words])[0]

    def save(self, path):
        self.model.save(str(path))

    def load(self, path):
        self.model.load(str(path))
        return self


class RustlingPerceptron(Rustling):
    name = "rustling perceptron"

    def __init__(self):
        from rustling.perceptron_pos_tagger import AveragedPerceptron

        self.model = AveragedPerceptron()


class RustlingHMM(Rustling):
    """It gives state numbers, and is not charged for naming them."""

    name = "rustling HMM"

    def __init__(self, n_states=1):  # In training, the tags set the states.
        from rustling.hmm import HiddenMarkovModel

        self.model = HiddenMarkovModel(n_states=n_states)

    def save(self, path):
        super().save(path)
        Path(f"{path}.states").write_text(str(self.model.n_states))  # It must be told this before it loads.

    def load(self, path):
        self.__init__(int(Path(f"{path}.states").read_text()))
        return super().load(path)


class NLTK(Peer):
    def fit(self, sentences, tags):
        self.model = self.train([list(zip(*pair, strict=True)) for pair in zip(sentences, tags, strict=True)])
        return self

    def predict_one(self, words):
        return self.model.tag(words)


class TnT(NLTK):
    name = "NLTK TnT"

    def train(self, sentences):
        from nltk.tag import TnT

        tagger = TnT(C=True)
        tagger.train(sentences)
        return tagger


class Unigram(NLTK):
    name = "NLTK unigram"

    def train(self, sentences):
        from nltk.tag import UnigramTagger

        return UnigramTagger(sentences)


class ScikitLearn(Peer):
    def fit(self, texts, labels):
        self.model.fit(texts, labels)
        return self

    def predict(self, texts):
        return self.model.predict(texts)

    def predict_one(self, text):
        return self.model.predict([text])[0]


class LinearSVC(ScikitLearn):
    name = "tf-idf, LinearSVC"

    def __init__(self):
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_pipeline
        from sklearn.svm import LinearSVC

        self.model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())


class MultinomialNB(ScikitLearn):
    name = "MultinomialNB"

    def __init__(self):
        from sklearn.feature_extraction.text import CountVectorizer
        from sklearn.naive_bayes import MultinomialNB
        from sklearn.pipeline import make_pipeline

        self.model = make_pipeline(CountVectorizer(tokenizer=str.split, token_pattern=None), MultinomialNB())


class FastText(Peer):
    """It splits at white space alone, and is not charged for tokenising."""

    name = "fastText"

    def fit(self, texts, labels):
        lines = map("__label__{} {}\n".format, labels, texts)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "train.txt")
            path.write_text("".join(lines), encoding="utf-8")
            self.model = train_fasttext(path)
        return self

    def predict(self, texts):
        return self.model.predict(texts)[0]

    def predict_one(self, text):
        return self.model.predict(text)[0]

    def save(self, path):
        self.model.save_model(str(path))

    def load(self, path):
        import fasttext

        self.model = fasttext.load_model(str(path))
        return self


if __name__ == "__main__":
    # The script that a tagger's user would write in place of `pyseqlab predict`: PEER MODEL < TEXT
    tagger = globals()[sys.argv[1]]().load(sys.argv[2])
    tagged = tagger.predict([line.split() for line in sys.stdin])
    sys.stdout.writelines(" ".join(map(str, labels)) + "\n" for labels in tagged)
