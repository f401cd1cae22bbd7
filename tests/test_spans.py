import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab.metrics import Tally, span_matches, tally
from pyseqlab.spans import (
    SCHEMES,
    Chunks,
    find_faults,
    find_spans,
    infer_scheme,
    repair,
    role_and_type,
    scheme_named,
    scheme_of_labels,
    scheme_tables,
)

PEER_SCHEMES = {"iob1": "IOB1", "iob2": "IOB2", "bioes": "IOBES", "bilou": "BILOU", "ioe2": "IOE2"}
LETTERS = {
    "iob1": "BI",
    "iob2": "BI",
    "ioe1": "IE",
    "ioe2": "IE",
    "bios": "BIS",
    "bioes": "BIES",
    "bilou": "BILU",
}
SPELLINGS = {
    "B-PER": "{}-{}".format,
    "B_PER": "{}_{}".format,
    "PER-B": "{1}-{0}".format,
    "per_b": lambda letter, name: f"{name}_{letter}".lower(),
    "b-per": lambda letter, name: f"{letter}-{name}".lower(),
    "M-PER": lambda letter, name: f"{letter.replace('I', 'M')}-{name}",
}


def rows_of(text):
    return [[None if tag == "?" else tag for tag in row.split()] for row in text.split("/")]


def corpus(scheme, spell=SPELLINGS["B-PER"], seed=0):
    """Random chunks, spelled by the schemes' definitions. Gives the tags and the chunks of each sentence."""
    dice, tags, chunks = random.Random(seed), [], []
    for _ in range(60):
        names = dice.choices([None, None, "PER", "E-MAIL", "LOC"], k=6)
        tags.append([])
        chunks.append([])
        for before, name, after in zip([None, *names], names, [*names[1:], None], strict=False):
            if name is None:
                tags[-1].append("O")
                continue
            letters = ["I"] * dice.randint(1, 3)
            if scheme in ("iob2", "bios", "bioes", "bilou") or (scheme == "iob1" and before == name):
                letters[0] = "B"
            if scheme in ("ioe2", "bioes", "bilou") or (scheme == "ioe1" and after == name):
                letters[-1] = "L" if scheme == "bilou" else "E"
            if scheme in ("bios", "bioes", "bilou") and len(letters) == 1:
                letters = ["U" if scheme == "bilou" else "S"]
            chunks[-1].append((len(tags[-1]), len(tags[-1]) + len(letters)))
            tags[-1] += [spell(letter, name) for letter in letters]
    return tags, chunks


def has_path(tags, labels, scheme):
    A, start, end = sl.span_constraints(labels, scheme)
    for tag in tags:
        here = start + [0 if tag in (None, label) else -np.inf for label in labels]
        start = (here[:, None] + A).max(axis=0)
    return (here + end).max() == 0


def labels_of(scheme):
    return ["O"] + [f"{prefix}-{name}" for prefix in LETTERS[scheme] for name in ("X", "creative-work")]


@st.composite
def gold_and_predicted(draw, scheme):
    label = st.sampled_from(labels_of(scheme))
    # Mostly equal pairs, or hardly a span would match.
    pair = st.one_of(label.map(lambda same: (same, same)), st.tuples(label, label))
    rows = draw(st.lists(st.lists(pair, min_size=1, max_size=10), min_size=1, max_size=4))
    return [[g for g, _ in row] for row in rows], [[p for _, p in row] for row in rows]


@pytest.mark.parametrize("scheme", PEER_SCHEMES)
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
    paths = list(itertools.product(range(len(labels)), repeat=3))
    rows = [[labels[i] for i in path] for path in paths]
    allowed = [start[p[0]] + A[p[:-1], p[1:]].sum() + end[p[-1]] == 0 for p in paths]
    spelled = [tuple(find_spans(row)) for row in itertools.compress(rows, allowed)]
    assert sorted(spelled) == sorted({tuple(find_spans(row)) for row in rows})
    assert {index for index, _ in find_faults(rows, scheme).strays} == set(
        np.flatnonzero(np.logical_not(allowed))
    )

    repaired = repair(rows, scheme)
    assert list(find_faults(repaired, scheme).strays) == []
    assert [list(find_spans(row)) for row in repaired] == [list(find_spans(row)) for row in rows]
    assert infer_scheme(repaired) == scheme


@pytest.mark.parametrize(
    ("text", "scheme"),
    [
        ("NOUN VERB", None),
        ("O E L S U", None),
        ("O O", None),
        ("B-X INTJ", None),
        ("B B E E", None),
        ("S M L M S", None),
        ("B S S B B B B", None),
        ("N-M A-M N-S V-S N-M", None),
        ("N-M N-F A-M A-F V-I V-S O N-M DET", None),
        ("B E B B E E B B E " * 9, None),
        ("I-X E-X O O", "ioe2"),
        ("B-PER I-PER O S-LOC O", "bios"),
        ("B M E S B E", "bioes"),
        ("B-X I-X O O O B-X O 0 X _ PAD", "iob2"),
        ("B-X I-X 0 0 0 0 B-X", "iob2"),
        ("B-X O ? I-X ? I-X ? I-X", "iob2"),
        ("B-X E-X O B-X I-X E-X O B-X O " * 9, "iob2"),
        ("B I O", "iob2"),
        ("B-X O B-Y I-Y O I-X", "iob2"),
        ("I-X B-X B-X B-X O I-Y", "iob1"),
    ],
)
def test_infer_scheme(text, scheme):
    assert infer_scheme(rows_of(text)) == scheme


def test_strays_have_their_places():
    assert list(find_faults([[], ["O", "I-X"], ["I-X", "B-X", "I-Y"]], "iob2").strays) == [
        (1, 1),
        (2, 0),
        (2, 2),
    ]
    assert list(find_faults([["S-X", "B-X"], ["I-X"]], "bioes").strays) == [(0, 1), (1, 0)]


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
        sl.span_constraints(["O"], "biox")
    with pytest.raises(ValueError, match="'NOUN' is not a label"):
        sl.span_constraints(["O", "NOUN", "VERB"])
    with pytest.raises(ValueError, match="from 0 to 1"):
        sl.span_constraints({0: "O", 2: "B-X"})
    with pytest.raises(TypeError, match="span labels are strings"):
        sl.span_f1([[0, 1]], [[0, 1]])


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_spelling_is_read_alike_and_a_few_faults_change_nothing(scheme, spelling):
    spell = SPELLINGS[spelling]
    tags, chunks = corpus(scheme, spell)
    assert infer_scheme(tags) == scheme
    assert repair(tags, scheme) == tags
    found = Chunks.of(tags)
    assert (found.stops - found.starts).tolist() == [stop - start for row in chunks for start, stop in row]

    def score(tags, strict):
        return sl.span_f1(
            tags, [row[1:] + row[:1] if i % 2 else row for i, row in enumerate(tags)], strict=strict
        )

    for strict in False, True:
        assert 0 < score(tags, strict) == score(corpus(scheme)[0], strict) < 1

    noisy = [*tags, ["0", "X"], *([spell(letter, name)] for letter in "BIES" for name in ("PER", "NEW"))]
    assert infer_scheme(noisy) == scheme
    assert find_faults(noisy, scheme).foreign == {(60, 0): "0", (60, 1): "X"}
    assert list(find_faults(repair(noisy, scheme, []), scheme).strays) == []


@pytest.mark.parametrize("scheme", SCHEMES)
@given(data=st.data())
def test_repair_invents_no_label_and_leaves_a_path_whatever_labels_are_absent(scheme, data):
    pool = data.draw(
        st.lists(st.sampled_from([*labels_of("bioes"), "0", "X", "creative-work"]), min_size=1, unique=True)
    )
    tags = data.draw(
        st.lists(st.lists(st.sampled_from(pool), min_size=1, max_size=6), min_size=1, max_size=4)
    )
    repaired = repair(tags, scheme, [])
    labels = sorted({tag for row in repaired for tag in row} - {None})
    assert set(labels) <= {tag for row in tags for tag in row}
    if labels and 2 * len({"0", "X", "creative-work"}.intersection(labels)) <= len(labels):
        for row in [*repaired, *([None] * length for length in range(1, 6))]:
            assert has_path(row, labels, scheme)


@pytest.mark.parametrize(
    ("scheme", "text", "mended"),
    [
        ("iob2", "B-X I-X O S-X / O I-X", "B-X I-X O B-X / O B-X"),
        ("iob2", "B-X O I-Y I-Y", "B-X O ? ?"),
        ("iob2", "B-X ? I-X 0", "B-X ? I-X 0"),
        ("bioes", "x_b x_m x_e / x_b x_m / x_b", "x_b x_m x_e / x_b x_e / ?"),
        ("bioes", "B-X ? O ? E-X ? I-X O", "B-X ? O ? E-X ? E-X O"),
        ("iob1", "PER I-PER", "PER I-PER"),
        ("bios", "B-PER I-PER O S-LOC", "B-PER I-PER O S-LOC"),
    ],
)
def test_repair(scheme, text, mended):
    assert repair(rows_of(text), scheme, []) == rows_of(mended)


def test_repair_passes_sets_through_and_may_use_the_labels_given():
    assert repair([[{"O", "B-X"}, "I-X", "O", "I-X"]], "iob2", ["B-X"]) == [[{"O", "B-X"}, "I-X", "O", "B-X"]]


def test_a_lone_begin_is_allowed_only_for_want_of_any_other_path():
    assert sl.span_constraints(["B", "E"], "bmes")[2].tolist() == [0, 0]
    assert scheme_tables(["B", "E"], "bioes", any_length=False)[2].tolist() == [-np.inf, 0]
    assert sl.span_constraints(["B", "E", "O"], "bmes")[2].tolist() == [-np.inf, 0, 0]


@pytest.mark.parametrize("scheme", ["iob2", "ioe2", "bios", "bioes", "bilou"])
def test_the_labels_alone_suggest_a_scheme(scheme):
    assert scheme_of_labels([*labels_of(scheme), "0"]) == scheme


def test_tag_sets_are_not_spans():
    assert scheme_of_labels("!#$&,A@EDGMLONPSRUTVYXZ^~") is None
    assert scheme_of_labels(["NOUN", "VERB", "X", "O"]) is None


def test_names_and_roles():
    assert [scheme_named(name) for name in ("IOB2", "bio", "BMES", "iobes", "BILUO", "IOE-1")] == [
        "iob2",
        "iob2",
        "bioes",
        "bioes",
        "bilou",
        "ioe1",
    ]
    assert [role_and_type(label) for label in ("o", "per_m", "U-a-b", "0")] == [
        ("O", ""),
        ("I", "per"),
        ("S", "a-b"),
        ("O", "0"),
    ]


def test_faults_are_named_with_their_places():
    assert find_faults(rows_of("B-X O"), "bio").message() == ""
    assert find_faults(rows_of("B-X 0 / O I-X"), "bio").message() == (
        "1 stray label breaks the iob2 scheme ('I-X' at sentence 1, token 1), "
        "and 1 label is not a span label ('0' at sentence 0, token 1)"
    )
    assert "'X' at sentence 0, token 9; ...)" in find_faults(rows_of("0 " * 9 + "X"), "bio").message()


def test_scores_take_arrays_a_zero_for_outside_and_partial_gold():
    gold, predicted = rows_of("B-X I-X 0 / B-Y O O"), rows_of("B-X I-X O / O O B-Y")
    assert sl.span_f1(np.array(gold), np.array(predicted), strict=True) == sl.span_f1(gold, predicted) == 0.5
    assert sl.span_f1(rows_of("B-X O ?"), rows_of("B-X O B-X")) == 1
    assert sl.span_f1([], []) == sl.span_f1([[]], [[]], strict=True, scheme="iob1") == 0


@pytest.mark.parametrize(
    "labels", [{2: "I-X", 0: "O", 1: "B-X"}, {"1": "B-X", "0": "O", "2": "I-X"}, {"I-X": 2, "O": 0, "B-X": 1}]
)
def test_constraints_take_a_dict(labels):
    np.testing.assert_equal(sl.span_constraints(labels, "BIO"), sl.span_constraints(["O", "B-X", "I-X"]))


@pytest.mark.parametrize(
    "span",
    [(0, 3, "PER"), [0, 3, "PER"], sl.Span(0, 3, "PER", "Ada", 1.0), {"start": 0, "end": 3, "label": "PER"}],
)
def test_span_f1_refuses_spans_at_offsets(span):
    for predicted in [span], []:
        with pytest.raises(TypeError, match="spans at offsets"):
            sl.span_f1([[span]], [predicted])


ENTITIES = [[None, None, "B-PER", "I-PER"], ["B-PER", None], ["B-PER"]]


@pytest.mark.parametrize("kind", [sl.BaselineTagger, sl.HMMTagger, sl.PerceptronTagger, sl.CRFTagger])
def test_entities_with_none_for_all_else_are_refused(kind):
    sentences = [["we", "met", "Ada", "Byron"], ["Li", "left"], ["Li"]]
    with pytest.raises(ValueError, match="hardly a token is tagged O"):
        kind().fit(sentences * 9, [["O", None, "B-PER", "I-PER"], ["B-PER", None], ["B-PER"]] + ENTITIES * 8)
    with pytest.raises(ValueError, match="hardly a token is tagged O"):
        kind().fit(sentences, ENTITIES)
    fields = [["B-TITLE", None, "I-TITLE", "B-NAME"], ["B-NAME", None], [None]]
    assert "O" not in kind().fit(sentences, fields).labels_


def test_labels_can_say_that_there_is_no_outside():
    tagger = sl.PerceptronTagger(labels=["B-PER", "I-PER"]).fit([["a", "b", "c"]], [[None, "B-PER", "I-PER"]])
    assert tagger.predict_one(["b", "c"]) == ["B-PER", "I-PER"]


@pytest.mark.parametrize("scheme", ["iob2", "bioes", "ioe2"])
@pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger, sl.HMMTagger])
def test_one_type_without_roles_is_never_silently_forbidden(kind, scheme):
    assert has_path(["PER", "O", "PER"], ["O", "PER"], scheme)
    with pytest.raises(ValueError, match="give the scheme io"):
        kind(scheme=scheme).fit([["Jo", "ran"]], [["PER", "O"]])


def test_labels_that_mending_loses_are_not_taken_for_unknown_ones():
    with pytest.warns(UserWarning, match="stray labels"):
        tagger = sl.CRFTagger(scheme="iob2").fit([["a", "b"]] * 2 + [["c"]], [["I-X", "B-Y"]] * 2 + [["O"]])
    assert tagger.predict([["c"]]) == [["O"]]


def test_none_for_all_else_is_refused_also_in_tags_of_another_scheme():
    tags = [["B-PER", "E-PER", None, None, "S-LOC"]]
    with pytest.warns(UserWarning, match="iob2"), pytest.raises(ValueError, match="write O outside"):
        sl.PerceptronTagger(scheme="iob2").fit([["Anna", "Berg", "lives", "in", "Bonn"]], tags)


def test_labels_in_sets_count_in_telling_whether_there_are_roles():
    words = ["Jo", "ran", "EU"]
    with pytest.warns(UserWarning, match="MISC"):
        tagger = sl.PerceptronTagger(scheme="iob2").fit([words], [[{"B-PER", "B-ORG"}, "O", "MISC"]])
    assert tagger.predict_one(words)[1:] == ["O", "MISC"]
    with pytest.raises(ValueError, match="needs roles"):
        sl.PerceptronTagger(scheme="iob2").fit([words], [[{"PER", "O"}, "O", "O"]])


def test_a_later_batch_without_roles_keeps_its_foreign_label():
    tagger = sl.PerceptronTagger().fit([["Jo", "Li", "ran"]], [["B-PER", "I-PER", "O"]])
    with pytest.warns(UserWarning, match="not a span label"):
        tagger.partial_fit([["ran", "EU"]], [["O", "MISC"]])
    assert "MISC" in tagger.labels_
