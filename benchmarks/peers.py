"""The peer taggers, run from words to labels as a competent user runs them."""

import functools
import re

import pycrfsuite

AVERAGED_PERCEPTRON = "ap", {"max_iterations": 10}
LBFGS = "lbfgs", {"c1": 0.1, "c2": 0.1, "max_iterations": 100}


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


def train_crfsuite(sentences, tags, path, recipe=LBFGS, **settings):
    """Train on ready-made features and write the model to `path`. Returns the last loss."""
    algorithm, defaults = recipe
    trainer = pycrfsuite.Trainer(algorithm, defaults | settings, False)
    for tokens, labels in zip(sentences, tags, strict=True):
        trainer.append(tokens, labels)
    trainer.train(str(path))
    return trainer.logparser.last_iteration["loss"]


def open_crfsuite(path):
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return tagger


def tag_words(crfsuite, sentences):
    return [crfsuite.tag(as_lists(words)) for words in sentences]
