"""The CRF's gradient, its optimum and its settings."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.linear_model import Lasso

import pyseqlab as sl
from benchmarks.corpora import tagged
from benchmarks.peers import as_lists, train_crfsuite
from pyseqlab.features.hand_made import HandMadeFeatures
from pyseqlab.features.sparse import SparseMatrix
from pyseqlab.models._labels import LabelSets
from pyseqlab.models.linear._crf import Likelihood
from pyseqlab.models.linear._feature_scorer import with_full_rows
from pyseqlab.models.linear._lbfgs import Minimiser
from pyseqlab.models.linear.label_parts import LabelParts
from pyseqlab.threads import Threads
from tests.made_up import corpus
from tests.oracles import every_target

SPANS = ["B-X", "B-Y", "I-X", "I-Y", "O"]
AS_CRFSUITE = {
    "features": "basic",
    "scheme": None,
    "all_possible_states": False,
    "all_possible_transitions": False,
}
pytestmark = pytest.mark.filterwarnings("ignore:in the training tags")  # Made-up span labels have strays.
SENTENCES, TAGS = corpus(150)


def enumerated_loss(B, A, start, end, gold, recall_cost=0):
    """-log p(gold), where `gold` has a set of label ids for each token. The last label is O."""
    paths = np.array(list(itertools.product(range(len(A)), repeat=len(B))))
    scores = B[range(len(B)), paths].sum(1) + A[paths[:, :-1], paths[:, 1:]].sum(1)
    scores += start[paths[:, 0]] + end[paths[:, -1]]
    agrees = np.array([[label in labels for label, labels in zip(path, gold, strict=True)] for path in paths])
    after_outside = [True, *(len(A) - 1 in labels for labels in gold[:-1])]
    missed = (~agrees & (paths == len(A) - 1) & after_outside).sum(1)
    costs = min(recall_cost, 1) * (~agrees).sum(1) + recall_cost * missed
    return logsumexp(scores + costs) - logsumexp(scores[agrees.all(1)])


@pytest.mark.parametrize("gold", [[{0}, {2}, {4}, {1}], [{4}, set(range(5)), {3}, {0, 3, 4}], [{1}]])
@pytest.mark.parametrize(("scheme", "recall_cost"), [(None, 0), ("iob2", 0), ("iob2", 0.3), ("iob2", 1.5)])
def test_the_loss_and_its_gradient_match_enumeration(gold, scheme, recall_cost):
    random, K = np.random.RandomState(0), len(SPANS)
    parts = LabelParts(SPANS, {"B-*": [0, 1], "*-X": [0, 2]} if scheme else {})
    constraints = sl.span_constraints(SPANS) if scheme else (np.zeros((K, K)), np.zeros(K), np.zeros(K))
    inputs, pairs = random.randn(len(gold), 4), random.rand(K, K) < 0.8
    present = random.rand(4, len(parts.columns)) < [[1], [1], [0.5], [0.5]]
    cells = SparseMatrix.from_cells(4, *present.nonzero(), np.zeros(present.sum()))
    layout = with_full_rows(cells, len(parts.columns), present.all(1))
    weights = random.randn(pairs.sum() + len(layout.values))

    def loss(weights):
        A, table = np.zeros((K, K)), np.zeros(present.shape)
        A[pairs], table[present], _ = np.split(weights, np.cumsum([pairs.sum(), present.sum()]))
        B = parts.spread(inputs @ table)
        return enumerated_loss(B, A + constraints[0], *constraints[1:], gold, recall_cost)

    set_ids = [min(labels) if len(labels) == 1 else K + t for t, labels in enumerate(gold)]
    sets = LabelSets(np.array(set_ids, np.int32), K, gold)
    batch = HandMadeFeatures().reader(grow=True).read([inputs])
    likelihood = Likelihood(
        batch, sets, parts.compile(), layout, pairs, constraints, recall_cost=recall_cost, outside=K - 1
    )
    gradient = np.zeros_like(weights)
    likelihood.use_weights(weights)
    found, gradient[: pairs.sum()] = likelihood.find_errors(np.array([0, len(gold)]), np.array([0]), weights)
    for own in (1, 4), (0, 1):
        likelihood.add_errors(gradient, *own)
    assert found == pytest.approx(loss(weights))
    differences = [(loss(weights + h) - loss(weights - h)) / 2e-6 for h in 1e-6 * np.eye(len(weights))]
    assert gradient == pytest.approx(differences, abs=1e-7)


@pytest.mark.parametrize("penalty", [0, 0.05, 0.5])
def test_the_optimiser_solves_the_lasso_as_scikit_learn_does(penalty):
    random = np.random.RandomState(0)
    X = random.randn(60, 21) + random.randn(60, 1)
    y = X[:, :3].sum(1) + random.randn(60)

    def evaluate(x, gradient):
        gradient[:] = X.T @ (X @ x - y) / 60
        return np.square(X @ x - y).mean() / 2

    found, zeros, scale = np.zeros(21), np.zeros(21), 0.5 + random.rand(21)
    list(itertools.islice(Minimiser(found, zeros, scale, penalty, zeros, Threads(1)).steps(evaluate, 1), 300))
    expected = Lasso(max(penalty, 1e-10), fit_intercept=False, tol=1e-12, max_iter=10**5).fit(X, y).coef_
    assert found == pytest.approx(expected, abs=1e-5)
    assert np.array_equal(found == 0, expected == 0)


@pytest.mark.parametrize(("name", "split", "least"), [("uner", "dev", 0.59), ("wnut17", "train", 0.274)])
def test_one_recipe_finds_both_recurring_and_novel_entities(name, split, least):
    assert sl.CRFTagger().fit(*tagged(name, split)).score(*tagged(name, "test")) >= least


def test_the_default_groups_in_a_list_train_the_same_model():
    data = corpus(60, labels=SPANS)
    words = [[token["word"] for token in tokens] for tokens in data[0]]
    default = sl.CRFTagger().fit(words, data[1])
    assert sl.CRFTagger(features=default.feature_groups_).fit(words, data[1]).weights() == default.weights()


@pytest.mark.parametrize(
    ("hand_made", "settings", "refined"),
    [
        (False, {"features": ["basic", "shape"]}, True),
        (False, {"features": "basic"}, False),
        (False, {"features": "basic", "refine": True}, True),
        (False, {"refine": False}, False),
        (True, {}, False),
        (True, {"refine": True}, True),
    ],
)
def test_only_a_refined_crf_counts_repeats_once(hand_made, settings, refined):
    sentences, tags = corpus(30, labels=SPANS)
    sentences = sentences if hand_made else [[token["word"] for token in tokens] for tokens in sentences]
    once, twice = (sl.CRFTagger(**settings).fit(n * sentences, n * tags).weights() for n in (1, 2))
    assert (once == twice) == refined


@pytest.mark.parametrize("refine", [False, True])
def test_a_tiny_recall_cost_gives_nearly_the_probabilities_of_none(refine):
    sentences, tags = corpus(30, labels=SPANS)
    none, tiny = (
        np.concatenate(
            sl.CRFTagger(recall_cost=cost, refine=refine).fit(sentences, tags).predict_marginals(sentences)
        )
        for cost in (0, 1e-6)
    )
    np.testing.assert_allclose(tiny, none, atol=0.005)


def test_the_objective_is_what_training_reports():
    sentences, tags = corpus(60, labels=SPANS)
    tags = [[None if (i + t) % 7 == 0 else tag for t, tag in enumerate(row)] for i, row in enumerate(tags)]
    tagger = sl.CRFTagger().fit(sentences, tags)
    assert tagger.objective(sentences, tags) == pytest.approx(tagger.history_[-1]["loss"], rel=1e-6)


@pytest.mark.parametrize("joined", [1, 15, 150])
@pytest.mark.parametrize("c1", [0, 0.1])
def test_default_stopping_is_within_two_percent_of_crfsuites_optimum(tmp_path, joined, c1):
    words, tags = (column[:300] for column in tagged("wnut17", "train"))
    words, tags = (
        [[*itertools.chain(*rows[i : i + joined])] for i in range(0, 300, joined)] for rows in (words, tags)
    )
    sentences = list(map(as_lists, words))
    log = train_crfsuite(sentences, tags, tmp_path / "model", c1=c1, c2=0.2, delta=1e-5)
    tagger = sl.CRFTagger(c1=c1, c2=0.2, **AS_CRFSUITE).fit(sentences, tags)
    assert tagger.objective(sentences, tags) == pytest.approx(log["loss"], rel=0.02)


@pytest.mark.parametrize(
    ("c1", "c2", "everything"),
    [(0, 1, False), (0, 0.1, True), (0.5, 0.05, False), (1, 0, True), (0, 50, False)],
)
def test_the_optimum_is_crfsuites(tmp_path, c1, c2, everything):
    switches = {"feature.possible_states": everything, "feature.possible_transitions": everything}
    log = train_crfsuite(SENTENCES, TAGS, tmp_path / "model", c1=c1, c2=c2, delta=1e-8, **switches)
    settings = AS_CRFSUITE | {"all_possible_states": everything, "all_possible_transitions": everything}
    tagger = sl.CRFTagger(c1=c1, c2=c2, max_iterations=1000, **settings).fit(SENTENCES, TAGS)
    assert tagger.objective(SENTENCES, TAGS) == pytest.approx(log["loss"], rel=0.002)
    assert tagger.history_[-1]["loss"] == pytest.approx(log["loss"], rel=0.005)


def test_the_optimum_is_crfsuites_with_many_labels(tmp_path):
    sentences, tags = corpus(150, labels=[f"L{i}" for i in range(80)])
    tags = [[f"L{(int(tag[1:]) + 20 * (i % 5))}" for tag in row] for i, row in enumerate(tags)]
    log = train_crfsuite(sentences, tags, tmp_path / "model", c2=0.5)
    tagger = sl.CRFTagger(c1=0, c2=0.5, **AS_CRFSUITE).fit(sentences, tags)
    assert len(tagger.labels_) > 64
    assert tagger.objective(sentences, tags) == pytest.approx(log["loss"], rel=0.01)


def test_the_optimum_on_oct27_is_crfsuites(tmp_path):
    words, tags = tagged("oct27", "train")
    sentences = list(map(as_lists, words))
    log = train_crfsuite(sentences, tags, tmp_path / "model", c2=1.0, delta=1e-4)
    tagger = sl.CRFTagger(c1=0, c2=1.0, max_iterations=500, **AS_CRFSUITE).fit(sentences, tags)
    assert tagger.objective(sentences, tags) == pytest.approx(log["loss"], rel=0.005)


@pytest.mark.parametrize("min_freq", [0, 1, 4])
def test_the_weight_set_can_be_crfsuites(tmp_path, min_freq):
    sentences = [[{**token, "size": 1, "even": 1} for token in tokens] for tokens in SENTENCES]
    train_crfsuite(sentences, TAGS, tmp_path / "model", **{"feature.minfreq": min_freq})
    tagger = sl.CRFTagger(c1=0, min_freq=min_freq, **AS_CRFSUITE).fit(sentences, TAGS)
    assert tagger.weights().keys() == sl.load(tmp_path / "model").weights().keys()


def test_probabilities_agree_with_enumeration():
    tagger = sl.CRFTagger().fit(*corpus(40, labels=SPANS))
    tokens = next(tokens for tokens in SENTENCES if len(tokens) == 3)
    weights, expected = tagger.weights(), np.zeros((3, 5))
    taggings = list(itertools.product(SPANS, repeat=3))
    probabilities = [math.exp(tagger.conditional_log_probability(tokens, tags)) for tags in taggings]
    log_partition = sl.Decoder(tagger.factor_scores(tokens)[0]).log_partition(tagger.factor_scores(tokens)[1])
    for tags, probability in zip(taggings, probabilities, strict=True):
        expected[range(3), list(map(SPANS.index, tags))] += probability
        score = sum(weights.get(key, 0) * value for key, value in tagger.feature_vector(tokens, tags).items())
        assert probability == 0 or probability == pytest.approx(math.exp(score - log_partition))
    assert sum(probabilities) == pytest.approx(1)
    assert tagger.predict_marginals([tokens])[0] == pytest.approx(expected)


def test_stray_span_labels_leave_the_loss_finite():
    sentences, tags = [["a", "b", "c"], ["b", "c"]], [["O", "I-X", "I-X"], ["B-X", "I-X"]]
    tagger = sl.CRFTagger(scheme="iob2").fit(sentences, tags)
    assert 0 < tagger.objective(sentences, tags) < 5
    assert tagger.predict_one(["a", "b", "c"]) == ["O", "B-X", "I-X"]
    assert tagger.conditional_log_probability(sentences[0], tags[0]) == -math.inf


def test_it_stops_by_itself_and_never_later_than_told():
    sentences, tags = corpus(2000)
    assert 5 < len(sl.CRFTagger().fit(sentences, tags).history_) < 40
    for most in 1, 2, 7, 40:
        assert len(sl.CRFTagger(max_iterations=most, tolerance=0).fit(SENTENCES, TAGS).history_) == most


def test_dev_data_is_scored_and_changes_nothing():
    dev, records = corpus(30, seed=1, labels=SPANS), []
    data = corpus(50, labels=SPANS)
    tagger = sl.CRFTagger(max_iterations=5).fit(*data, dev=dev, on_pass=records.append)
    assert records == tagger.history_
    assert [record["pass"] for record in records] == [1, 2, 3, 4, 5]
    assert records[-1]["dev_f1"] == tagger.score(*dev)
    assert tagger.weights() == sl.CRFTagger(max_iterations=5).fit(*data).weights()


def test_an_l1_penalty_gives_a_smaller_file(tmp_path):
    for c1 in 0, 1:
        sl.CRFTagger(c1=c1, max_iterations=20).fit(*corpus(150, labels="abcdefghijkl")).save(
            tmp_path / str(c1)
        )
    assert (tmp_path / "1").stat().st_size < 0.8 * (tmp_path / "0").stat().st_size


@pytest.mark.parametrize("scale", [1e-300, 1e-6, 1e4, 1e50, 1e100])
@pytest.mark.parametrize("c2", [0, 0.2])
def test_no_scale_of_values_makes_it_diverge(scale, c2):
    noise = np.random.RandomState(0)
    sentences = [[token | {"noise": scale * noise.uniform(-1, 1)} for token in row] for row in SENTENCES]
    plain = sl.CRFTagger(c2=c2).fit(SENTENCES, TAGS).objective(SENTENCES, TAGS)
    assert sl.CRFTagger(c2=c2).fit(sentences, TAGS).objective(sentences, TAGS) < 1.05 * plain


@pytest.mark.parametrize("scale", [0.05, 1, 1e6, 1e90])
def test_it_learns_from_dense_blocks_alone(scale):
    random = np.random.RandomState(0)
    centres, paths = random.randn(4, 200), random.randint(4, size=(120, 6))
    sentences = scale * (centres[paths] + 3 * random.randn(120, 6, 200))
    tags = np.array(list("abcd"))[paths].tolist()
    assert (
        sl.CRFTagger(max_iterations=20).fit(sentences[:80], tags[:80]).score(sentences[80:], tags[80:]) > 0.95
    )


@pytest.mark.parametrize(
    ("sentences", "tags"),
    [
        ([["a"]], [["X"]]),
        ([["a"], [], ["b"]], [["X"], [], ["Y"]]),
        ([["the", "dog", "barks"], ["a", "cat"]], [["D", "N", "V"], ["D", "N"]]),
        ([[("a", "1"), ("a", "2")]], [["X", "Y"]]),
        ([[[], []]], [["X", "Y"]]),
        ([[{"zero": 0}]], [["X"]]),
    ],
)
def test_a_tiny_corpus_is_learned(sentences, tags):
    assert sl.CRFTagger().fit(sentences, tags).predict(sentences) == tags


def test_settings_may_be_given_as_for_crfsuite():
    given = sl.CRFTagger(c1=None, c2=None, max_iterations=None, min_freq=2.0).fit(SENTENCES, TAGS)
    assert given.weights() == sl.CRFTagger(min_freq=2).fit(SENTENCES, TAGS).weights()


@pytest.mark.parametrize("labels", ["abcde", SPANS])
def test_one_long_sequence_is_learned_as_well_as_its_sentences(labels):
    sentences, tags = corpus(2000, labels=labels)
    whole = [[], list(itertools.chain(*sentences))], [[], list(itertools.chain(*tags))]
    quick, patient = (sl.CRFTagger(tolerance=tolerance).fit(*whole) for tolerance in (None, 0))
    assert quick.objective(*whole) < 1.03 * patient.objective(*whole)
    assert quick.score(*whole) > sl.CRFTagger().fit(sentences, tags).score(*whole) - 0.01


def test_unlisted_labels_are_left_open():
    with pytest.warns(UserWarning, match="'V'"):
        tagger = sl.CRFTagger(labels=["名", "N", "A", "é"]).fit(SENTENCES, TAGS)
    pairs = zip(itertools.chain(*TAGS), itertools.chain(*tagger.predict(SENTENCES)), strict=True)
    assert np.mean([gold == found for gold, found in pairs if gold != "V"]) > 0.9


def test_every_cpu_target_learns_the_same_weights():
    data = corpus(60, labels=[f"L{i}" for i in range(9)])
    first, *others = [sl.CRFTagger(max_iterations=5).fit(*data).weights() for _ in every_target()]
    assert all(weights == first for weights in others)
    assert sl.CRFTagger(max_iterations=5, seed=1).fit(*data).weights() != first


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("c1", -1, ValueError),
        ("c2", math.nan, ValueError),
        ("c2", "1", TypeError),
        ("max_iterations", 0, ValueError),
        ("tolerance", -1, ValueError),
        ("min_freq", -1, ValueError),
        ("seed", 2**32, ValueError),
        ("refine", "yes", TypeError),
        ("all_possible_states", "yes", TypeError),
        ("all_possible_transitions", 1, TypeError),
    ],
)
def test_bad_settings_are_named(name, value, error):
    with pytest.raises(error, match=f"(?i){name}"):
        sl.CRFTagger(**{name: value}).fit(SENTENCES, TAGS)


def test_partial_fit_keeps_what_it_does_not_meet():
    tagger = sl.CRFTagger().fit(SENTENCES, TAGS)
    before = tagger.weights()
    tagger.partial_fit([[{"word": "new"}]] * 3, [["Z"]] * 3)
    assert before.items() <= tagger.weights().items()
    assert tagger.predict_one([{"word": "new"}]) == ["Z"]


def test_partial_fit_is_penalised_for_moving_and_not_for_size():
    tagger = sl.CRFTagger().fit(SENTENCES, TAGS)
    before = tagger.weights()
    after = tagger.set_params(c1=0, c2=1e6).partial_fit(*corpus(20, seed=1)).weights()
    assert after != before
    assert {key: after[key] for key in before} == pytest.approx(before, abs=1e-4)


def test_partial_fit_on_much_data_outweighs_a_little():
    tagger = sl.CRFTagger().fit(SENTENCES[:3], TAGS[:3]).partial_fit(SENTENCES[3:], TAGS[3:])
    assert tagger.n_tokens_ == sum(map(len, TAGS))
    assert tagger.objective(SENTENCES, TAGS) < 1.1 * sl.CRFTagger().fit(SENTENCES, TAGS).objective(
        SENTENCES, TAGS
    )


def test_partial_fit_learns_a_new_label_at_little_cost():
    """The hashtags of oct27 are held back, and then taught by 50 sentences."""
    train, dev = (list(zip(*tagged("oct27", split), strict=True)) for split in ("train", "dev"))

    def having(pairs, wanted):
        return zip(*[pair for pair in pairs if ("#" in pair[1]) == wanted], strict=True)

    tagger = sl.CRFTagger().fit(*having(train, False))
    before = tagger.score(*having(dev, False))
    tagger.partial_fit(*(column[:50] for column in having(train, True)))
    assert tagger.score(*having(dev, False)) >= before - 0.003
    sentences, tags = having(dev, True)
    assert np.mean(np.concatenate(tagger.predict(sentences))[np.concatenate(tags) == "#"] == "#") > 0.5
