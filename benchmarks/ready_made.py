"""The 22 features with which pyseqlab is compared with CRFsuite, made in plain Python."""

import re


def shape(word):
    marks = "".join("X" if c.isupper() else "x" if c.isalpha() else "d" if c.isdigit() else c for c in word)
    return re.sub(r"(.)\1+", r"\1", marks)


def as_dicts(words):
    lower = ["<s>", "<s>", *(word.lower() for word in words), "</s>", "</s>"]
    shapes = ["<s>", "<s>", *map(shape, words), "</s>"]
    return [
        {
            "bias": 1.0,
            "word": word,
            "lower": lower[i],
            "shape": shapes[i],
            **{f"prefix{n}": lower[i][:n] for n in range(1, 5)},
            **{f"suffix{n}": lower[i][-n:] for n in range(1, 5)},
            **{f"lower{offset:+}": lower[i + offset] for offset in (-2, -1, 1, 2)},
            **{f"suffix3{offset:+}": lower[i + offset][-3:] for offset in (-1, 1)},
            **{f"shape{offset:+}": shapes[i + offset] for offset in (-1, 1)},
            "pair-1": f"{lower[i - 1]} {lower[i]}",
            "pair+1": f"{lower[i]} {lower[i + 1]}",
        }
        for i, word in enumerate(words, 2)
    ]


def as_lists(words):
    return [
        [key if key == "bias" else f"{key}:{value}" for key, value in token.items()]
        for token in as_dicts(words)
    ]
