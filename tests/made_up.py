"""Small made-up corpora of hand-made features."""

import numpy as np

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
