"""What the decoder takes, what it refuses, and how it behaves as an object."""

import copy
import pickle

import numpy as np
import pytest

import pyseqlab as sl
from pyseqlab.limits import MAX_LABELS
from tests.oracles import every_target, plain_viterbi

QUERIES = {
    "viterbi": lambda A, B, **ends: sl.viterbi(A, B, **ends),
    "greedy": lambda A, B, **ends: sl.greedy(A, B, **ends),
    "exhaustive": lambda A, B, **ends: sl.exhaustive(A, B, **ends),
    "path_score": lambda A, B, **ends: sl.path_score(A, B, [0] * len(B), **ends),
    "nbest": lambda A, B, **ends: sl.Decoder(A, **ends).nbest(B, 3),
    "sample": lambda A, B, **ends: sl.Decoder(A, **ends).sample(B, 3),
    "log_partition": lambda A, B, **ends: sl.Decoder(A, **ends).log_partition(B),
    "marginals": lambda A, B, **ends: sl.Decoder(A, **ends).marginals(B),
    "viterbi_batch": lambda A, B, **ends: sl.Decoder(A, **ends).viterbi_batch(B, [len(B)]),
    "posteriors_batch": lambda A, B, **ends: sl.Decoder(A, **ends).posteriors_batch(B, [len(B)]),
    "marginals_batch": lambda A, B, **ends: sl.Decoder(A, **ends).marginals_batch(B, [len(B)]),
}
BATCH_METHODS = ["viterbi_batch", "log_partition_batch", "marginals_batch", "posteriors_batch"]
every_query = pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)


def unaligned(table):
    return np.frombuffer(b"\0" + table.tobytes(), offset=1).reshape(table.shape)


LAYOUTS = [
    lambda table: table.tolist(),
    np.asfortranarray,
    unaligned,
    lambda table: np.frombuffer(table.tobytes()).reshape(table.shape),
    lambda table: np.repeat(table, 2, axis=-1)[..., ::2],
    lambda table: np.repeat(table, 2, axis=0)[::2],
    lambda table: np.flip(np.flip(table).astype(np.float32, order="C")),
    *(lambda table, kind=kind: table.astype(kind) for kind in ["f4", "f2", ">f8", "i1", "i8", "g", "O"]),
]


def scores(*shape):
    return np.random.default_rng(shape).integers(-9, 9, shape).astype(float)


@every_query
@pytest.mark.parametrize("K", [3, 11])
def test_layout_and_type_do_not_matter(query, K):
    A, B, start = scores(K, K), scores(4, K), scores(K)
    expected = query(A, B, start=start, end=start)
    for _ in every_target():
        for layout in LAYOUTS:
            found = query(layout(A), layout(B), start=layout(start), end=layout(start))
            np.testing.assert_equal(found, expected)
    np.testing.assert_equal((A, B, start), (scores(K, K), scores(4, K), scores(K)))


@pytest.mark.parametrize("K", [2, 17])
def test_long_float32_and_fortran_sequences(K):
    A, B = scores(K, K), scores(3000, K)
    for table in (B.astype(np.float32), np.asfortranarray(B)):
        path, score = sl.viterbi(A, table)
        assert (path.tolist(), score) == plain_viterbi(A, B)


@every_query
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("K", [2, 9])
def test_nan_and_inf_are_refused(query, bad, K):
    for _ in every_target():
        for name, cell, message in [
            ("A", (1, 0), "A holds NaN or .inf in row 1"),
            ("B", (0, 0), "B holds NaN or .inf at position 0"),
            ("B", (2, -1), "B holds NaN or .inf at position 2"),
            ("start", 0, "start holds NaN"),
            ("end", -1, "end holds NaN"),
        ]:
            tables = {"A": scores(K, K), "B": scores(3, K), "start": scores(K), "end": scores(K)}
            tables[name][cell] = bad
            with pytest.raises(ValueError, match=message):
                query(**tables)


@every_query
@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        *(("A", np.zeros(shape), ValueError) for shape in [(), 2, (2, 3), (0, 0), (2, 2, 2)]),
        *(("B", np.zeros(shape), ValueError) for shape in [2, (3, 3), (3, 0), (0, 3), (1, 1, 3, 2)]),
        *(("start", np.zeros(shape), ValueError) for shape in [(), 3, (1, 2)]),
        ("B", [[1, 2], [3]], ValueError),
        ("B", [[1, 10**400]], ValueError),
        ("B", [["1", "2"]], TypeError),
        ("B", [[1j, 2]], TypeError),
        ("B", [[None, 2]], TypeError),
        ("B", [[{}, 2]], TypeError),
        ("A", None, TypeError),
    ],
)
def test_wrong_shapes_and_types_are_refused(query, name, value, error):
    with pytest.raises(error, match=f"^{name} must"):
        query(**{"A": scores(2, 2), "B": scores(3, 2), name: value})


def test_hopeless_sizes_are_refused():
    with pytest.raises(ValueError, match="the limit is 8,192"):
        sl.Decoder(np.broadcast_to(0, (MAX_LABELS + 1, MAX_LABELS + 1)))
    with pytest.raises(ValueError, match=r"17 \*\* 20 paths are too many"):
        sl.exhaustive(scores(17, 17), scores(20, 17))
    with pytest.raises(ValueError, match="past the limit"):
        sl.Decoder(scores(17, 17)).nbest(scores(20, 17), 10**12)
    with pytest.raises(ValueError, match="past the limit"):
        sl.Decoder(scores(17, 17)).sample(scores(20, 17), 10**30)


@pytest.mark.parametrize(("n", "error"), [(0, ValueError), (-1, ValueError), (2.0, TypeError)])
def test_nbest_needs_a_positive_count(n, error):
    with pytest.raises(error, match=r"^n must"):
        sl.Decoder([[0]]).nbest([[0]], n)


@pytest.mark.parametrize(
    ("path", "error"), [([0], ValueError), ([0, 2], ValueError), ([-1, 0], ValueError), ([0.0, 1], TypeError)]
)
def test_path_score_checks_the_path(path, error):
    with pytest.raises(error, match=r"^path must"):
        sl.path_score(scores(2, 2), scores(2, 2), path)


def test_a_forbidden_path_scores_minus_infinity():
    assert sl.path_score([[0, -np.inf], [0, 0]], scores(2, 2), [0, 1]) == -np.inf


@pytest.mark.parametrize("B", [[], np.empty((0, 2))])
def test_an_empty_sequence(B):
    A = scores(2, 2)
    decoder = sl.Decoder(A, start=[1, 2])
    for path, score in [decoder.viterbi(B), decoder.greedy(B), sl.exhaustive(A, B), *decoder.nbest(B, 5)]:
        assert (path.tolist(), score) == ([], 0)
    assert decoder.sample(B, 3).shape == decoder.sample(scores(3, 2), 0).T.shape == (3, 0)
    assert decoder.log_partition(B) == sl.path_score(A, B, []) == 0
    assert decoder.marginals(B).shape == decoder.marginals_batch(B, []).shape == (0, 2)
    assert decoder.viterbi_batch(B, [0, 0])[1].tolist() == [0, 0]


@pytest.mark.parametrize("query", ["viterbi", "nbest", "sample", "marginals", "log_partition"])
@pytest.mark.parametrize("K", [2, 9, 40, 140])
def test_no_path_says_where(query, K):
    stay = np.where(np.eye(K), 0, -np.inf)
    only_first, all_but_first = stay[0], np.where(np.arange(K), 0, -np.inf)
    for T, position in [(3, 1), (5000, 3210)]:
        B = scores(T, K)
        with pytest.raises(sl.NoPathError, match=f"no path exists: at position {T - 1},"):
            QUERIES[query](stay, B, start=only_first, end=all_but_first)
        B[position, 0] = -np.inf
        with pytest.raises(sl.NoPathError, match=f"at position {position},"):
            QUERIES[query](stay, B, start=only_first)
        B[position] = -np.inf
        with pytest.raises(sl.NoPathError) as caught:
            QUERIES[query](scores(K, K), B)
        assert (caught.value.position, caught.value.sequence) == (position, None)


@every_query
@pytest.mark.parametrize("K", [2, 40])
@pytest.mark.parametrize("score", [1e308, -1e308])
def test_overflow_is_an_error_of_its_own(query, K, score):
    with pytest.raises(ValueError, match="overflow float64"):
        query(np.zeros((K, K)), np.full((3, K), score))


@pytest.mark.parametrize("K", [4, 9, 40])
def test_overflow_on_a_path_that_dies_harms_no_other(K):
    A, B = np.zeros((K, K)), np.zeros((4, K))
    A[1] = A[:, 1] = -np.inf
    A[1, 1], B[:2, 1], B[2, 1], B[:, 0] = 0, 1e308, -np.inf, 1
    for _ in every_target():
        path, score = sl.viterbi(A, B)
        assert (path.tolist(), score) == ([0, 0, 0, 0], 4)


@every_query
def test_the_lowest_float_works_as_a_mask(query):
    A, B = scores(3, 3), scores(4, 3)
    A[1, 2] = A[2, 2] = B[1, 1] = B[2, 2] = -np.inf
    expected = query(A, B)
    np.testing.assert_equal(query(np.nan_to_num(A), np.nan_to_num(B)), expected)


def test_decoders_and_errors_pickle():
    A, B = scores(40, 40), 9 * scores(7, 40)
    decoder = sl.Decoder(A, start=A[0], end=A[1])
    expected = decoder.viterbi(B), decoder.marginals(B)
    A[:] = 0
    for twin in (decoder, pickle.loads(pickle.dumps(decoder)), copy.deepcopy(decoder)):
        np.testing.assert_equal((twin.viterbi(B), twin.marginals(B)), expected)
    error = pickle.loads(pickle.dumps(sl.NoPathError(3, 7)))
    assert (error.position, error.sequence, str(error)) == (3, 7, str(sl.NoPathError(3, 7)))


@pytest.mark.parametrize("n_jobs", [1, 3, -1])
@pytest.mark.parametrize("K", [3, 17, 50])
def test_batches_equal_single_calls(n_jobs, K):
    lengths = np.random.default_rng(0).integers(0, 600, 200_000 // K // 300)
    lengths[[0, 2, -1]] = 0
    padded = scores(len(lengths), 600, K).astype(np.float32)
    real = np.arange(600) < lengths[:, None]
    padded[~real] = np.nan
    decoder = sl.Decoder(scores(K, K), start=scores(K), end=-scores(K))
    sequences = [B[:length] for B, length in zip(padded, lengths, strict=True)]
    paths, best = zip(*map(decoder.viterbi, sequences), strict=True)
    paths, marginals = np.concatenate(paths), np.concatenate([decoder.marginals(B) for B in sequences])

    np.testing.assert_equal(decoder.viterbi_batch(padded[real], lengths, n_jobs=n_jobs), (paths, best))
    np.testing.assert_equal(decoder.marginals_batch(padded[real], lengths, n_jobs=n_jobs), marginals)
    time_major = padded.swapaxes(0, 1).copy().swapaxes(0, 1)
    for B in (padded, time_major):
        found, found_best = decoder.viterbi_batch(B, lengths.tolist(), n_jobs=n_jobs)
        np.testing.assert_equal((found[real], found[~real], found_best), (paths, -1, best))
        found = decoder.marginals_batch(B, lengths, n_jobs=n_jobs)
        np.testing.assert_equal((found[real], found[~real]), (marginals, 0))


def test_posteriors_do_not_depend_on_the_number_of_threads():
    random = np.random.default_rng(0)
    decoder, B = sl.Decoder(random.normal(size=(17, 17))), random.normal(size=(700, 30, 17))
    lengths, weights = random.integers(0, 31, 700), random.normal(size=700)
    sequences = [rows[:length] for rows, length in zip(B, lengths, strict=True)]
    counts = np.array([decoder.transition_counts(rows) for rows in sequences])

    found = decoder.posteriors_batch(B, lengths)
    np.testing.assert_equal(found[0], [decoder.log_partition(rows) for rows in sequences])
    np.testing.assert_equal(found[0], decoder.log_partition_batch(B, lengths, n_jobs=2))
    np.testing.assert_equal(found[1], decoder.marginals_batch(B, lengths))
    np.testing.assert_allclose(found[2], counts.sum(axis=0), rtol=1e-12)
    for n_jobs in (2, 3):
        np.testing.assert_equal(decoder.posteriors_batch(B, lengths, n_jobs=n_jobs), found)
    weighted = decoder.posteriors_batch(B, lengths, weights=weights)[2]
    np.testing.assert_allclose(weighted, np.tensordot(weights, counts, 1), atol=1e-10)
    with pytest.raises(ValueError, match="weights must have shape"):
        decoder.posteriors_batch(B, lengths, weights=weights[1:])


@pytest.mark.parametrize("holes", [False, True])
@pytest.mark.parametrize("dtype", [bool, np.int64, np.float32])
def test_a_mask_skips_positions(holes, dtype):
    decoder, B = sl.Decoder(scores(5, 5), start=scores(5), end=-scores(5)), scores(9, 6, 5)
    mask = scores(9, 6) > -2 if holes else np.arange(6) < np.arange(9)[:, None]
    mask[0], B[~mask] = False, np.nan
    paths, best = decoder.viterbi_batch(B[mask], mask.sum(axis=1))
    log_z, marginals, counts = decoder.posteriors_batch(B[mask], mask.sum(axis=1))
    for given in ({"mask": mask.astype(dtype)}, {"lengths": mask.astype(dtype).tolist()}):
        found, found_best = decoder.viterbi_batch(B, **given)
        np.testing.assert_equal((found[mask], found[~mask], found_best), (paths, -1, best))
        found_log_z, found, found_counts = decoder.posteriors_batch(B, **given)
        np.testing.assert_equal((found_log_z, found[mask], found_counts), (log_z, marginals, counts))
        np.testing.assert_equal((found[~mask], decoder.marginals_batch(B, **given)), (0, found))


@pytest.mark.parametrize("method", BATCH_METHODS)
@pytest.mark.parametrize("score", [-np.inf, np.nan])
def test_an_error_counts_the_holes_of_a_mask(method, score):
    B = np.zeros((2, 4, 2))
    B[1, 3] = score
    with pytest.raises(ValueError, match="position 3 of sequence 1"):
        getattr(sl.Decoder(scores(2, 2)), method)(B, mask=[[1, 1, 1, 1], [0, 1, 0, 1]])


@pytest.mark.parametrize(
    ("shape", "given", "error", "message"),
    [
        ((1, 2, 2), {"mask": [[1, 1, 1]]}, ValueError, r"shape \(1, 2\)"),
        ((1, 2, 2), {"mask": [[1, -100]]}, ValueError, "0 and 1"),
        ((1, 2, 2), {"mask": [["1", "0"]]}, TypeError, "0 and 1"),
        ((1, 2, 2), {"mask": [[1, 1]], "lengths": [2]}, TypeError, "not both"),
        ((2, 2), {"mask": [1, 1]}, ValueError, "padded"),
    ],
)
def test_bad_masks_are_refused(shape, given, error, message):
    with pytest.raises(error, match=message):
        sl.Decoder(scores(2, 2)).viterbi_batch(np.zeros(shape), **given)


def test_a_padded_batch_needs_no_lengths():
    decoder, B = sl.Decoder(scores(5, 5)), scores(3, 4, 5)
    np.testing.assert_equal(decoder.viterbi_batch(B), decoder.viterbi_batch(B, [4, 4, 4]))
    assert decoder.viterbi_batch(B[:0], n_jobs=2)[0].shape == (0, 4)
    assert decoder.viterbi_batch(B[:, :0], n_jobs=2)[1].tolist() == [0, 0, 0]


@pytest.mark.parametrize("method", BATCH_METHODS)
@pytest.mark.parametrize(
    ("shape", "lengths", "error", "message"),
    [
        ((5, 2), None, ValueError, "lengths is needed"),
        ((5, 2), [2, 2], ValueError, "add up to 4, but B has 5 rows"),
        ((5, 2), [4, 4, 4], ValueError, "add up to 12"),
        ((5, 2), [3, -1, 3], ValueError, "sequence 1 is -1"),
        ((5, 2), [2**62] * 4 + [5], ValueError, "sequence 0"),
        ((5, 2), [2**64, 5], ValueError, "far past"),
        ((5, 2), 5, ValueError, "shape"),
        ((5, 2), [2.5, 2.5], TypeError, "integers"),
        ((2, 3, 2), [3, 4], ValueError, "sequence 1 is 4"),
        ((2, 3, 2), [3], ValueError, r"shape \(2,\)"),
    ],
)
def test_bad_lengths_are_refused(method, shape, lengths, error, message):
    with pytest.raises(error, match=message):
        getattr(sl.Decoder(scores(2, 2)), method)(np.zeros(shape), lengths)


@pytest.mark.parametrize("method", BATCH_METHODS)
@pytest.mark.parametrize("n_jobs", [1, 4])
@pytest.mark.parametrize("score", [-np.inf, np.nan, 1e308])
def test_a_batch_error_names_the_first_bad_sequence(method, n_jobs, score):
    B = np.zeros((4000, 10, 9))
    B[[1990, 2001, 3999], 4:6] = score
    with pytest.raises(ValueError, match="of sequence 1990") as caught:
        getattr(sl.Decoder(scores(9, 9)), method)(B, n_jobs=n_jobs)
    if score == -np.inf:
        assert (caught.value.sequence, caught.value.position) == (1990, 4)


@pytest.mark.parametrize(("n_jobs", "error"), [(0, ValueError), (1.5, TypeError), ("2", TypeError)])
def test_bad_n_jobs_is_refused(n_jobs, error):
    with pytest.raises(error, match="n_jobs"):
        sl.Decoder([[0]]).viterbi_batch([[0]], [1], n_jobs=n_jobs)


def test_greedy_does_not_promise_a_path_past_a_forbidden_position():
    with pytest.raises(sl.NoPathError, match="no path exists: at position 1"):
        sl.greedy(np.zeros((2, 2)), [[0, 0], [-np.inf, -np.inf]])
