"""Small made-up corpora of hand-made features, and CRFsuite trained on them."""

import numpy as np
import pycrfsuite

LABELS = ("V", "N", "é", "名", "A")


def corpus(n_sentences, *, seed=0, labels=LABELS):
    """(sentences of dicts, tags). A label shows, noisily, in its word, its size and the label before."""
    random = np.random.RandomState(seed)
    sentences, tags = [], []
    for _ in range(n_sentences):
        path = random.choice([1, 1, 1, 2, 3], random.randint(1, 9)).cumsum() % len(labels)
        words = [5 * label + random.randint(8) for label in path]
        sentences.append(
            [
                {
                    "bias": 1.0,
                    "word": f"w{word}",
                    "even": bool(word % 2 == 0),
                    "size": float(label + random.rand() * 3) / len(labels),
                    "near": {"words": [f"w{other}" for other in words[max(t - 1, 0) : t]]},
                }
                for t, (word, label) in enumerate(zip(words, path, strict=True))
            ]
        )
        tags.append([labels[label] for label in path])
    return sentences, tags


def train_crfsuite(path, sentences, tags, algorithm="lbfgs", **settings):
    """Write CRFsuite's model to `path`, and return the log of its last iteration."""
    trainer = pycrfsuite.Trainer(algorithm, settings, verbose=False)
    for tokens, labels in zip(sentences, tags, strict=True):
        trainer.append(tokens, labels)
    trainer.train(str(path))
    return trainer.logparser.last_iteration


def open_crfsuite(path):
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return tagger
