"""Every query against enumeration on small problems, and against plain recursions on large ones."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import pyseqlab as sl
from pyseqlab._core._chain import Transitions
from pyseqlab._core._decode import best_path, posteriors
from pyseqlab._core._forward import Potentials
from tests.oracles import Enumeration, every_target, plain_forward_backward, plain_viterbi

FORBIDDEN = -np.inf


@st.composite
def problems(draw, scores):
    K = draw(st.integers(1, 9))
    T = draw(st.integers(1, {1: 6, 2: 6, 3: 5, 4: 4, 5: 3, 6: 3}.get(K, 2)))
    cells = st.one_of(scores, scores, scores, st.just(FORBIDDEN)) if draw(st.booleans()) else scores
    return [draw(arrays(float, shape, elements=cells, fill=scores)) for shape in [(K, K), (T, K), K, K]]


def check_every_query(A, B, start, end, *, exact_sums, moderate=True):
    truth = Enumeration(A, B, start, end)
    results = []
    for _ in every_target():
        decoder = sl.Decoder(A, start=start, end=end)
        searches = [decoder.viterbi, lambda B: sl.exhaustive(A, B, start=start, end=end)]
        if not truth.paths:
            for query in [*searches, decoder.greedy, decoder.marginals, decoder.log_partition]:
                with pytest.raises(sl.NoPathError):
                    query(B)
            with pytest.raises(sl.NoPathError):
                decoder.nbest(B, 2)
            continue

        best = truth.scores[truth.paths[0]]
        for path, score in (search(B) for search in searches):
            assert (
                score == best == truth.scores[tuple(path)] == sl.path_score(A, B, path, start=start, end=end)
            )
            assert not exact_sums or tuple(path) == truth.paths[0]
        assert list(decoder.viterbi(B)[0]) == plain_viterbi(A, B, start, end)[0]

        listed = [(tuple(path), score) for path, score in decoder.nbest(B, 10**20)]
        assert dict(listed) == truth.scores
        assert [score for _, score in listed] == [truth.scores[path] for path in truth.paths]
        assert listed[0][0] == tuple(decoder.viterbi(B)[0])
        assert not exact_sums or [path for path, _ in listed] == truth.paths

        marginals, log_partition = decoder.marginals(B), decoder.log_partition(B)
        assert marginals.min() >= 0
        assert marginals.max() <= 1
        assert abs(marginals.sum(axis=1) - 1).max() < 1e-12
        assert not marginals[B == FORBIDDEN].any()
        if moderate:
            assert abs(marginals - truth.marginals).max() < 1e-8
            assert abs(decoder.transition_counts(B) - truth.counts).max() < 1e-8
            assert abs(log_partition - truth.log_partition) < 1e-8
        samples = decoder.sample(B, 400)
        assert set(map(tuple, samples)) <= set(truth.paths)
        results.append((listed, marginals.tobytes(), log_partition, samples.tobytes()))
    assert all(result == results[0] for result in results)


@settings(max_examples=100)
@given(problems(st.integers(-2, 2).map(float)), st.sampled_from([1.0, 2.0**-1070, 128.0, 2.0**18]))
def test_ties(problem, scale):
    check_every_query(*(table * scale for table in problem), exact_sums=True)


@settings(max_examples=100)
@given(problems(st.one_of(st.floats(-3, 3), st.floats(-800, 800), st.floats(-1e6, 1e6))))
def test_scores_up_to_a_million(problem):
    check_every_query(*problem, exact_sums=False)


@settings(max_examples=50)
@given(problems(st.one_of(st.floats(-3, 3), st.floats(-1e300, 1e300))))
def test_huge_scores(problem):
    check_every_query(*problem, exact_sums=False, moderate=False)


@given(problems(st.integers(-3, 3).map(float)))
def test_greedy_takes_the_best_next_label(problem):
    A, B, start, end = problem
    path = []
    for t, row in enumerate(B):
        scores = (A[path[-1]] if t else start) + row + (end if t == len(B) - 1 else 0)
        if scores.max() == FORBIDDEN:
            fault = "dead end" if row.max() > FORBIDDEN else "no path exists:"
            with pytest.raises(sl.NoPathError, match=f"{fault} at position {t}[;,]"):
                sl.greedy(A, B, start=start, end=end)
            return
        path.append(scores.argmax())
    for _ in every_target():
        found, score = sl.greedy(A, B, start=start, end=end)
        assert (list(found), score) == (path, sl.path_score(A, B, path, start=start, end=end))


def test_greedy_can_miss_the_best_path():
    A, B = [[3, 0], [0, 3]], [[0, 1], [0, 1], [30, 0]]
    assert [(list(path), score) for path, score in (sl.viterbi(A, B), sl.greedy(A, B))] == [
        ([0, 0, 0], 36),
        ([1, 1, 0], 35),
    ]


def make_problem(kind, K, T):
    """Scores that lead the decoder into one of its shortcuts, or to the edge of one."""
    random = np.random.default_rng([K, T])
    A, B = random.normal(size=(K, K)), random.normal(size=(T, K))
    offsets = np.subtract.outer(range(K), range(K))
    peaks = np.arange(T), random.integers(min(K, 6), size=T)
    if kind in ("peaked", "holes"):
        B[peaks] += random.exponential(10, size=T)
    if kind == "holes":
        A[:, 1:][random.random((K, K - 1)) < 0.3] = FORBIDDEN
        B[:, 1:][random.random((T, K - 1)) < 0.3] = FORBIDDEN
    elif kind == "shortlists":  # Most positions allow few labels.
        B[:, 1:][random.random((T, K - 1)) < random.choice([0, 0.9, 0.97], (T, 1))] = FORBIDDEN
    elif kind == "ties":
        A, B = A.round(), (4 * B).round()
    elif kind == "rounding":  # Sums so large that rounding makes ties with rows that are skipped.
        A, B = A / 4, 3 * B
        B[peaks] += 8
        B[0] += 2.0**54
    elif kind == "smoothed":  # Most cells hold their row's minimum.
        lows = random.integers(-5, -2, (K, 1))
        A, B = np.where(random.random((K, K)) < 0.04, np.maximum(A.round(), lows), lows), B.round()
    elif kind == "scattered":
        A[(random.random((K, K)) < 0.95) & (offsets != 0)] = FORBIDDEN
    elif kind == "band":
        A[abs(offsets) > 3] = FORBIDDEN
        A, B = A.round(), B.round()
    elif kind == "ring":
        A[offsets % K > 2] = FORBIDDEN
    elif kind == "left to right":
        A[(offsets > 0) | (offsets < -1)] = FORBIDDEN
        B[0, 1:] = FORBIDDEN
    elif kind in ("iob2", "bioes"):  # Many columns allow only two rows.
        roles = "BI" if kind == "iob2" else "BIES"
        labels = ["O", *(f"{role}-{i}" for i in range(K) for role in roles)][: K + 4]
        A = A.round() + sl.span_constraints(labels, kind)[0][:K, :K]
        B[np.arange(T), random.integers(K, size=T)] += random.exponential(10, size=T)
        B = B.round()
    elif kind == "islands":  # The best paths to even and odd labels never merge.
        A[offsets % 2 == 1] = FORBIDDEN
    elif kind == "bridge":  # They merge only at one late position.
        A[offsets % 2 == 1] = FORBIDDEN
        A[0], B[:, 0] = 0, FORBIDDEN
        B[T * 3 // 5, 0] = 100
        B[T * 3 // 5, 1:] = FORBIDDEN
    return A, B, random.normal(size=K), random.normal(size=K)


KINDS = [
    "flat",
    "peaked",
    "holes",
    "shortlists",
    "ties",
    "rounding",
    "smoothed",
    "scattered",
    "band",
    "ring",
    "left to right",
    "islands",
    "iob2",
    "bioes",
]


def check_viterbi(A, B, start, end):
    expected = plain_viterbi(A, B, start, end)
    for _ in every_target():
        for mutable in (False, True):
            path, score = best_path(Transitions(A, start, end, mutable=mutable), B)
            assert (path.tolist(), score) == expected


def check_marginals(A, B, start, end):
    log_partition, marginals = plain_forward_backward(A, B, start, end)
    results = set()
    for _ in every_target():
        decoder = sl.Decoder(A, start=start, end=end)
        assert decoder.log_partition(B) == pytest.approx(log_partition, abs=1e-8, rel=1e-15)
        assert abs(decoder.marginals(B) - marginals).max() < 1e-8
        results.add(decoder.marginals(B).tobytes())
    assert len(results) == 1
    counts = decoder.transition_counts(B)
    assert abs(counts.sum(axis=0) - marginals[1:].sum(axis=0)).max() < 1e-7
    assert abs(counts.sum(axis=1) - marginals[:-1].sum(axis=0)).max() < 1e-7


@pytest.mark.parametrize("kind", KINDS)
def test_viterbi_at_every_width(kind):
    for K in [*range(1, 10), *range(11, 135, 4), 203]:
        check_viterbi(*make_problem(kind, K, 40))


@pytest.mark.parametrize("kind", [*KINDS, "bridge"])
@pytest.mark.parametrize(("K", "T"), [(3, 2000), (7, 6200), (35, 2049), (130, 1026)])
def test_viterbi_over_several_blocks(kind, K, T):
    check_viterbi(*make_problem(kind, K, T))


def test_rounding_in_a_bound_does_not_skip_the_winning_row():
    """Row 1 can gain 2 ** 54 + 1 on row 0, which float64 rounds down to less than it trails by."""
    A, B = np.zeros((32, 32)), np.zeros((2, 32))
    A[0], A[0, -1] = -1, -100
    A[1], A[1, 0] = FORBIDDEN, 2.0**54
    B[0], B[0, :2] = -60, (0.5, -(2.0**54))
    path, score = sl.viterbi(A, B)
    assert (path.tolist(), score) == plain_viterbi(A, B) == ([1, 0], 0)


@pytest.mark.parametrize("kind", ["flat", "holes", "shortlists", "band", "left to right"])
@pytest.mark.parametrize("scale", [1, 100, 250_000])
def test_marginals_at_many_widths(kind, scale):
    for K in [2, 5, 12, 17, 45, 70]:
        check_marginals(*(table * scale for table in make_problem(kind, K, 12)))


@pytest.mark.parametrize("kind", ["flat", "left to right", "islands"])
@pytest.mark.parametrize(("T", "scale"), [(1024, 1), (1025, 100), (1700, 10)])
def test_marginals_over_several_blocks(kind, T, scale):
    check_marginals(*(table * scale for table in make_problem(kind, 21, T)))


@pytest.mark.parametrize(("T", "scale"), [(1, 1), (9, 1), (9, 10), (9, 300), (1100, 3)])
def test_listed_pairs_give_what_the_whole_table_gives(T, scale):
    A, B, start, end = (table * scale for table in make_problem("flat", 70, T))
    random = np.random.default_rng(T)
    pairs = random.random(A.shape) < 0.04
    # The likeliest labels often meet in a pair that scores very low, where the sparse sum cancels.
    pairs[:3, :3], A[:3, :3], A[0, 0] = True, -20 * scale, FORBIDDEN
    B[:, :3] += 25 * scale
    A[~pairs] = 0
    log_partition, marginals = plain_forward_backward(A, B, start, end)
    counts = sl.Decoder(A, start=start, end=end).transition_counts(B)
    for _ in every_target():
        found = posteriors(
            Potentials(Transitions(A, start, end), pairs), B, want_marginals=True, want_counts=True
        )
        assert found[0] == pytest.approx(log_partition, abs=1e-8, rel=1e-14)
        assert abs(found[1] - marginals).max() < 1e-8
        assert abs(found[2][:, :70] - counts)[pairs].max() < 1e-7


@settings(max_examples=60, derandomize=True)
@given(problems(st.integers(-2, 2).map(float)), st.sampled_from([1, 400]))
def test_samples_are_as_frequent_as_enumeration_says(problem, scale):
    A, B, start, end = (table * scale for table in problem)
    truth, decoder, n = Enumeration(A, B, start, end), sl.Decoder(A, start=start, end=end), 4000
    if not truth.paths:
        with pytest.raises(sl.NoPathError):
            decoder.sample(B, 1)
        return
    drawn = Counter(map(tuple, decoder.sample(B, n).tolist()))
    for path, score in truth.scores.items():
        p = min(1, np.exp(score - truth.log_partition))
        assert abs(drawn[path] - n * p) < 5 * np.sqrt(n * p * (1 - p)) + 4


@pytest.mark.parametrize("kind", ["holes", "left to right"])
def test_samples_over_several_blocks(kind):
    A, B, start, end = make_problem(kind, 21, 1300)
    decoder = sl.Decoder(A, start=start, end=end)
    paths = decoder.sample(B, 400)
    assert np.isfinite(A[paths[:, :-1], paths[:, 1:]]).all()
    assert abs((paths[:, :, None] == np.arange(21)).mean(axis=0) - decoder.marginals(B)).max() < 0.13
    assert np.array_equal(paths, decoder.sample(B, 400, seed=0))
    assert not np.array_equal(paths, decoder.sample(B, 400, seed=1))


def test_a_path_that_underflows_both_ways_can_still_win():
    A = np.array([[0, FORBIDDEN], [FORBIDDEN, 0]])
    B = np.array([[0, -10.0]] * 100 + [[-10, 0]] * 300 + [[0, -10]] * 100)
    assert sl.Decoder(A).marginals(B)[:, 1] == pytest.approx(1)
    assert sl.Decoder(A).log_partition(B) == pytest.approx(-2000)


@pytest.mark.parametrize("kind", ["flat", "peaked", "band"])
def test_nbest_with_many_labels(kind):
    A, B, start, end = make_problem(kind, 40, 3)
    scores = (((((start + B[0])[:, None] + A) + B[1])[:, :, None] + A) + B[2]) + end
    listed = sl.Decoder(A, start=start, end=end).nbest(B, 500)
    assert [score for _, score in listed] == sorted(scores.flat, reverse=True)[:500]
    assert len({tuple(path) for path, score in listed if scores[tuple(path)] == score}) == 500


@pytest.mark.parametrize(("K", "T"), [(2, 50_000), (17, 5000), (45, 2000), (300, 100)])
def test_hmmlearn_agrees(K, T):
    _hmmc = pytest.importorskip("hmmlearn._hmmc")
    random = np.random.default_rng(K)
    initial, transition = random.dirichlet(np.ones(K)), random.dirichlet(np.ones(K), size=K)
    B = 3 * random.normal(size=(T, K))
    decoder = sl.Decoder(np.log(transition), start=np.log(initial))

    score, path = _hmmc.viterbi(initial, transition, B)
    assert decoder.viterbi(B)[0].tolist() == path.tolist()
    assert decoder.viterbi(B)[1] == pytest.approx(score, rel=1e-12)

    log_partition, forward, scales = _hmmc.forward_scaling(initial, transition, np.exp(B))
    product = forward * _hmmc.backward_scaling(initial, transition, np.exp(B), scales)
    assert decoder.log_partition(B) == pytest.approx(log_partition, rel=1e-12)
    assert abs(decoder.marginals(B) - product / product.sum(axis=1, keepdims=True)).max() < 1e-10
