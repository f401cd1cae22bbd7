"""The CRF and hand-made features, beside python-crfsuite."""

import numpy as np
import pytest

import pyseqlab as sl
from benchmarks.calibration import calibration_error, confidences
from benchmarks.corpora import joined, n_tokens, tagged
from benchmarks.memory import in_new_process, megabytes
from benchmarks.peers import LBFGS, as_dicts, as_lists, open_crfsuite, train_crfsuite

AS_CRFSUITE = {
    "features": "basic",
    "scheme": None,
    "all_possible_states": False,
    "all_possible_transitions": False,
}
"""The settings that give the weights that CRFsuite trains."""


def ready_made(corpus, split, make=as_lists):
    words, tags = tagged(corpus, split)
    return list(map(make, words)), tags


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Where CRFsuite's model of each corpus is kept, since it takes long to train."""
    return tmp_path_factory.mktemp("crfsuite")


@pytest.mark.parametrize("corpus", ["oct27", pytest.param("ewt-upos", marks=pytest.mark.slow)])
def test_crf_training(compare, record, models, corpus):
    data, held_out = ready_made(corpus, "train"), ready_made(corpus, "test")
    tagger = compare(
        lambda: sl.CRFTagger(c1=LBFGS["c1"], c2=LBFGS["c2"]).fit(*data),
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
def test_crf_training_memory(record, tmp_path):
    corpus = "ewt-upos"
    tagged(corpus, "train")  # To skip here if it is missing.
    ours, theirs = (in_new_process(memory_to_train, corpus, path) for path in (None, tmp_path / "model"))
    record("MB", ours, at_most=theirs)


@pytest.mark.slow
@pytest.mark.parametrize(("make", "call"), [(as_lists, "batch"), (as_dicts, "one")], ids=["lists", "dicts"])
def test_ready_made(compare, models, make, call):
    """Lists of features in one call, and dicts a sentence at a time. Making the features is not timed."""
    corpus = "ewt-upos"
    if not (models / corpus).exists():
        train_crfsuite(*ready_made(corpus, "train"), models / corpus, **LBFGS)
    tagger = sl.load(models / corpus)
    sentences, _ = ready_made(corpus, "test", make)
    peer = open_crfsuite(models / corpus)
    compare(
        lambda: tagger.predict(sentences) if call == "batch" else list(map(tagger.predict_one, sentences)),
        {"python-crfsuite": lambda: list(map(peer.tag, sentences))},
        target=4,
        count=n_tokens(sentences),
        rounds=3,
    )


@pytest.mark.parametrize(
    ("corpus", "score", "error"),
    [
        ("oct27", None, None),
        pytest.param("ewt-upos", 95.4, 0.02, marks=pytest.mark.slow),
        pytest.param("wnut17", 27, None, marks=pytest.mark.slow),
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
    confidence, right = confidences(tagger, *held_out)
    record("calibration error", calibration_error(confidence, right, n_bins=15), at_most=error)
    record("% of mistakes over 0.999", 100 * np.mean(confidence[~right] > 0.999), at_most=5)


@pytest.mark.slow
@pytest.mark.parametrize("c1", [0, 0.1])
@pytest.mark.parametrize("shape", ["sentences", "documents"])
@pytest.mark.parametrize(("corpus", "size"), [("wnut17", 600), ("oct27", 1000), ("chunks", 600)])
def test_crf_convergence(record, tmp_path, corpus, size, shape, c1):
    words, tags = joined(
        [rows[:size] for rows in tagged(corpus, "train")], 1 if shape == "sentences" else 100
    )
    data = list(map(as_lists, words)), tags
    optimum = train_crfsuite(*data, tmp_path / "model", c1=c1, c2=0.2)["loss"]
    tagger = sl.CRFTagger(c1=c1, c2=0.2, **AS_CRFSUITE).fit(*data)
    record("% above CRFsuite's objective", 100 * (tagger.objective(*data) / optimum - 1), at_most=2)


@pytest.mark.slow
def test_crf_training_beside_l2sgd(compare, record, tmp_path):
    """The same weights and penalty. CRFsuite's SGD runs for as many passes as its L-BFGS does elsewhere."""
    data = ready_made("ewt-upos", "train")
    tagger = compare(
        lambda: sl.CRFTagger(c1=0, c2=0.2, **AS_CRFSUITE).fit(*data),
        {
            "CRFsuite l2sgd": lambda: train_crfsuite(
                *data, tmp_path / "model", "l2sgd", c2=0.2, max_iterations=100
            )
        },
        count=n_tokens(data[1]),
        rounds=2,
    )
    theirs = sl.load(tmp_path / "model").set_params(c1=0, c2=0.2).objective(*data)
    record("% above l2sgd's objective", 100 * (tagger.objective(*data) / theirs - 1), at_most=0)
