"""Texts that a classifier gets mostly right."""

import random


def topics(count, n_labels, seed=0):
    """Texts of 3 to 30 words, of which about one in five is from the topic's own, and their topics."""
    spelling, chance = random.Random(0), random.Random(seed)
    words = ["".join(spelling.choices("abcdefghijklmnop", k=spelling.randint(2, 7))) for _ in range(200)]
    labels = [chance.randrange(n_labels) for _ in range(count)]
    texts = [
        " ".join(
            chance.choice(words[10 * label : 10 * label + 10] if chance.random() < 0.2 else words)
            for _ in range(chance.randint(3, 30))
        )
        for label in labels
    ]
    return texts, [f"topic {label}" for label in labels]
