"""The CRF and hand-made features, beside python-crfsuite."""

import functools

import numpy as np
import pytest

import pyseqlab as sl
from benchmarks.corpora import n_tokens, tagged
from benchmarks.memory import in_new_process, megabytes
from benchmarks.peers import LBFGS, as_dicts, as_lists, open_crfsuite, train_crfsuite

CORPORA = pytest.mark.parametrize("corpus", ["ewt-upos", "chunks"])


def ready_made(corpus, split, make=as_lists):
    words, tags = tagged(corpus, split)
    return list(map(make, words)), tags


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Where CRFsuite's model of each corpus is kept, since it takes long to train."""
    return tmp_path_factory.mktemp("crfsuite")


@pytest.mark.parametrize(
    "corpus",
    [
        "oct27",
        pytest.param("ewt-upos", marks=pytest.mark.slow),
        pytest.param("chunks", marks=pytest.mark.slow),
    ],
)
def test_crf_training(compare, record, models, corpus):
    data, held_out = ready_made(corpus, "train"), ready_made(corpus, "test")
    tagger = compare(
        lambda: sl.CRFTagger().fit(*data),
        {"CRFsuite lbfgs": lambda: train_crfsuite(*data, models / corpus, **LBFGS)},
        target=10,
        count=n_tokens(data[1]),
        rounds=3,
    )
    predicted = sl.load(models / corpus).predict(held_out[0])
    right = np.concatenate(predicted) == np.concatenate(held_out[1])
    theirs = sl.span_f1(held_out[1], predicted) if tagger.scheme_ else right.mean()
    record("CRFsuite's score", 100 * theirs)
    record("score", 100 * tagger.score(*held_out), at_least=100 * theirs - 0.1)


def memory_to_train(corpus, path):
    """The growth of a new process that streams its features. With a path it is CRFsuite that trains."""
    words, tags = tagged(corpus, "train")
    before = megabytes("VmRSS")
    if path:
        # It allocates no more after eight iterations.
        train_crfsuite(map(as_lists, words), tags, path, **LBFGS | {"max_iterations": 8})
    else:
        sl.CRFTagger().fit(map(as_lists, words), tags)
    return megabytes("VmHWM") - before


@pytest.mark.slow
@CORPORA
def test_crf_training_memory(record, tmp_path, corpus):
    tagged(corpus, "train")  # To skip here if it is missing.
    ours, theirs = (in_new_process(memory_to_train, corpus, path) for path in (None, tmp_path / "model"))
    record("MB", ours, at_most=theirs)


@functools.cache
def fitted_on_ready_made(corpus):
    return sl.CRFTagger().fit(*ready_made(corpus, "train"))


@pytest.mark.slow
@pytest.mark.parametrize("call", ["batch", "one"])
@pytest.mark.parametrize("make", [as_lists, as_dicts], ids=["lists", "dicts"])
@pytest.mark.parametrize("model", ["trained", "imported"])
@CORPORA
def test_ready_made(compare, models, corpus, model, make, call):
    if not (models / corpus).exists():
        train_crfsuite(*ready_made(corpus, "train"), models / corpus, **LBFGS)
    tagger = fitted_on_ready_made(corpus) if model == "trained" else sl.load(models / corpus)
    sentences, _ = ready_made(corpus, "test", make)
    peer = open_crfsuite(models / corpus)
    compare(
        lambda: tagger.predict(sentences) if call == "batch" else list(map(tagger.predict_one, sentences)),
        {"python-crfsuite": lambda: list(map(peer.tag, sentences))},
        target=4,
        count=n_tokens(sentences),
        rounds=3,
    )


def calibration_error(tagger, sentences, tags, n_bins=15):
    """The mean gap between confidence and accuracy, over equal bins of the best label's marginal."""
    marginals = np.concatenate(tagger.predict_marginals(sentences))
    confidence = marginals.max(axis=1)
    right = np.array(tagger.labels_)[marginals.argmax(axis=1)] == np.concatenate(tags)
    bins = np.minimum(confidence * n_bins, n_bins - 1).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(confidence)


@pytest.mark.parametrize(
    ("corpus", "score", "error"),
    [
        ("ewt-upos", 95.4, 0.02),
        ("oct27", None, None),
        ("wnut17", None, None),
        *(
            pytest.param(name, None, None, marks=pytest.mark.slow)
            for name in ("chunks-pos", "lithuanian", "korean")
        ),
    ],
)
def test_crf_on_words(benchmark, record, corpus, score, error):
    data, held_out = tagged(corpus, "train"), tagged(corpus, "test")
    tagger = benchmark.pedantic(lambda: sl.CRFTagger().fit(*data))
    record("seconds to train", benchmark.stats.stats.min)
    record("score", 100 * tagger.score(*held_out), at_least=score)
    record("calibration error", calibration_error(tagger, *held_out), at_most=error)


@pytest.mark.slow
@pytest.mark.parametrize("c2", [0.1, 1.0])
def test_crf_convergence(record, tmp_path, c2):
    data = ready_made("oct27", "train")
    optimum = train_crfsuite(*data, tmp_path / "model", c1=0, c2=c2, max_iterations=1000)["loss"]
    weight_set = {"all_possible_states": False, "all_possible_transitions": False}
    tagger = sl.CRFTagger(c1=0, c2=c2, max_iterations=1000, **weight_set).fit(*data)
    record("% above CRFsuite's objective", 100 * (tagger.objective(*data) / optimum - 1), at_most=0.5)


@pytest.mark.parametrize(("corpus", "label"), [("ewt-upos", "NUM"), ("oct27", "#"), ("chunks", "B-ADVP")])
def test_crf_new_label(record, corpus, label):
    """Sentences with the label are held back, and then 50 of them are given to partial_fit."""
    train, held_out = tagged(corpus, "train"), tagged(corpus, "test" if corpus == "chunks" else "dev")

    def having(data, wanted):
        return zip(*[pair for pair in zip(*data, strict=True) if (label in pair[1]) == wanted], strict=True)

    tagger = sl.CRFTagger().fit(*having(train, False))
    before = tagger.score(*having(held_out, False))
    tagger.partial_fit(*(column[:50] for column in having(train, True)))
    record("cost on the old labels", 100 * (before - tagger.score(*having(held_out, False))), at_most=0.3)
    found, gold = (np.concatenate(tags) == label for tags in (tagger.predict(held_out[0]), held_out[1]))
    record("F1 of the new label", 200 * (found & gold).sum() / (found.sum() + gold.sum()))
