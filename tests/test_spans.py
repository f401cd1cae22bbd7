import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab.metrics import Tally, span_matches, tally
from pyseqlab.spans import SCHEMES, find_spans, ill_formed, infer_scheme, repair

PEER_SCHEMES = {"iob1": "IOB1", "iob2": "IOB2", "bioes": "IOBES", "bilou": "BILOU"}


def labels_of(scheme):
    return ["O"] + [f"{prefix}-{name}" for prefix in SCHEMES[scheme] for name in ("X", "creative-work")]


@st.composite
def gold_and_predicted(draw, scheme):
    label = st.sampled_from(labels_of(scheme))
    # Mostly equal pairs, or hardly a span would match.
    pair = st.one_of(label.map(lambda same: (same, same)), st.tuples(label, label))
    rows = draw(st.lists(st.lists(pair, min_size=1, max_size=10), min_size=1, max_size=4))
    return [[g for g, _ in row] for row in rows], [[p for _, p in row] for row in rows]


@pytest.mark.parametrize("scheme", SCHEMES)
@given(data=st.data())
def test_f1_agrees_with_seqeval(scheme, data):
    seqeval, seqeval_schemes = map(pytest.importorskip, ["seqeval.metrics", "seqeval.scheme"])
    gold, predicted = data.draw(gold_and_predicted(scheme))
    peer_scheme = getattr(seqeval_schemes, PEER_SCHEMES[scheme])
    strict = seqeval.f1_score(gold, predicted, mode="strict", scheme=peer_scheme, zero_division=0)
    assert sl.span_f1(gold, predicted, strict=True, scheme=scheme) == pytest.approx(strict)

    as_bioes = (
        [[label.replace("L-", "E-").replace("U-", "S-") for label in row] for row in tags]
        for tags in (gold, predicted)
    )
    assert sl.span_f1(gold, predicted) == pytest.approx(seqeval.f1_score(*as_bioes, zero_division=0))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_constraints_allow_exactly_one_spelling_of_any_spans(scheme):
    labels = labels_of(scheme)
    A, start, end = sl.span_constraints(labels, scheme)
    paths = list(itertools.product(range(len(labels)), repeat=4))
    rows = [[labels[i] for i in path] for path in paths]
    allowed = [start[p[0]] + A[p[:-1], p[1:]].sum() + end[p[-1]] == 0 for p in paths]
    spelled = [tuple(find_spans(row)) for row in itertools.compress(rows, allowed)]
    assert sorted(spelled) == sorted({tuple(find_spans(row)) for row in rows})
    assert {index for index, _ in ill_formed(rows, scheme)} == set(np.flatnonzero(np.logical_not(allowed)))

    repaired = repair(rows, scheme)
    assert ill_formed(repaired, scheme) == []
    assert [list(find_spans(row)) for row in repaired] == [list(find_spans(row)) for row in rows]
    assert infer_scheme(repaired) == scheme


@pytest.mark.parametrize(
    ("text", "scheme"),
    [
        ("NOUN VERB", None),
        ("O E L S U", None),
        ("O O", None),
        ("B-X INTJ", None),
        ("I-X E-X O", None),
        ("B I O", "iob2"),
        ("B-X O B-Y I-Y O I-X", "iob2"),
        ("I-X B-X B-X B-X O I-Y", "iob1"),
    ],
)
def test_infer_scheme(text, scheme):
    assert infer_scheme([text.split()]) == scheme


def test_ill_formed_gives_positions():
    assert ill_formed([[], ["O", "I-X"], ["I-X", "B-X", "I-Y"]], "iob2") == [(1, 1), (2, 0), (2, 2)]
    assert ill_formed([["S-X", "B-X"], ["I-X"]], "bioes") == [(0, 1), (1, 0)]


def test_a_stray_inside_label_counts_only_when_lenient():
    gold, predicted = [["B-X", "I-X"]], [["I-X", "I-X"]]
    assert sl.span_f1(gold, predicted) == 1
    assert sl.span_f1(gold, predicted, strict=True) == 0


def test_types_are_kept_whole():
    assert list(span_matches([["B-creative-work", "B"]], [["O", "B"]])) == ["", "creative-work"]


def test_a_foreign_gold_label_is_a_miss_when_the_scheme_is_given():
    assert sl.span_f1([["B-X", "NOUN"]], [["B-X", "O"]], scheme="iob2") == pytest.approx(2 / 3)


def test_tally():
    assert tally([["a", "b"], [], ["c"]], [["a", "x"], [], ["c"]]) == (2, 3)
    assert str(Tally(3341, 4823)) == "3,341/4,823 (69.27%)"


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="'NOUN' is not a span label"):
        sl.span_f1([["NOUN"]], [["NOUN"]])
    with pytest.raises(ValueError, match="sentence 1 has 1 gold labels but 0"):
        sl.span_f1([[], ["O"]], [[], []])
    with pytest.raises(TypeError, match="list of labels"):
        sl.span_f1(["B", "I"], ["B", "I"])
    with pytest.raises(ValueError, match="'S-X' is not a label of the iob2 scheme"):
        sl.span_constraints(["S-X"])
    with pytest.raises(ValueError, match="unknown scheme"):
        sl.span_constraints(["O"], "bio")
