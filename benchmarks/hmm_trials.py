"""Trials that tests and benchmarks share: of the HMMs, and of the recipes in docs/recipes.md."""

import functools
import random
import re
from pathlib import Path

import numpy as np

import pyseqlab as sl


def hmmlearn_twin(tagger, sentences, iterations):
    """A call that runs hmmlearn's Baum-Welch from the tagger's tables. Its symbols are the sorted words."""
    from hmmlearn.hmm import CategoricalHMM

    ids = {word: i for i, word in enumerate(sorted({word for tokens in sentences for word in tokens}))}
    X, lengths = np.array([[ids[word]] for tokens in sentences for word in tokens]), list(map(len, sentences))
    A, B = map(np.exp, tagger.factor_scores([None, *ids]))

    def fit():
        peer = CategoricalHMM(
            len(A), n_iter=iterations, tol=-np.inf, init_params="", implementation="scaling"
        )
        peer.startprob_, peer.transmat_, peer.emissionprob_ = B[0], A, B[1:].T
        return peer.fit(X, lengths)

    return fit


@functools.cache
def recipes():
    """The names that docs/recipes.md defines."""
    page, names = (Path(__file__).parent.parent / "docs/recipes.md").read_text(encoding="utf-8"), {}
    exec("".join(re.findall(r"(?ms)^```python\n(.*?)^```$", page)), names)
    return names


def planted_errors_found(sentences, tags, share=0.02):
    """Give n tokens a wrong label. Returns the share of them that are among the n most doubtful."""
    rng, noisy = random.Random(0), [list(row) for row in tags]
    places = [(i, t) for i, row in enumerate(tags) for t in range(len(row))]
    planted = rng.sample(places, int(share * len(places)))
    for i, t in planted:
        while noisy[i][t] == tags[i][t]:
            other, position = rng.choice(places)
            noisy[i][t] = tags[other][position]
    first = recipes()["likely_errors"](sentences, noisy)[: len(planted)]
    return len({(i, t) for _, i, t, _ in first} & set(planted)) / len(planted)


def annotate(sentences, tags, *, by_doubt, rounds=5, tokens=1000, seed=0):
    """The CRF after some rounds of revealing the tags of this many tokens. The first round is at random."""
    pool, chosen, crf = random.Random(seed).sample(range(len(tags)), len(tags)), [], None
    for done in range(1, rounds + 1):
        if by_doubt and crf:
            pool = [pool[i] for i in recipes()["most_doubtful"](crf, [sentences[i] for i in pool], len(pool))]
        while sum(len(tags[i]) for i in chosen) < done * tokens:
            chosen.append(pool.pop(0))
        crf = sl.CRFTagger().fit([sentences[i] for i in chosen], [tags[i] for i in chosen])
    return crf
