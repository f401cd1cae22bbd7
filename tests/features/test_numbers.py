"""Input columns that hold numbers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyseqlab as sl
from pyseqlab.features._numerals import parse_numbers
from pyseqlab.text._strings import Strings
from tests.features.test_features import values_of

NUMBERS = np.random.RandomState(0).lognormal(0, 3, 600)
TAGS = [["high" if number > 2 else "low"] for number in NUMBERS]


def tokens(cells):
    return [[("word", cell)] for cell in cells]


def templates(cells):
    tagger = sl.PerceptronTagger(passes=1).fit(tokens(cells), [["A"]] * len(cells))
    return {name.partition("=")[0] for name in tagger.token_features(tokens(cells)[0])[0]}


@pytest.mark.parametrize("kind", [sl.PerceptronTagger, sl.CRFTagger])
@pytest.mark.parametrize("cell", [float, np.float32, str, lambda x: int(x * 1e6), lambda x: f"{-x / 1e9:E}"])
def test_a_threshold_is_learned_at_any_scale(tmp_path, kind, cell):
    sentences = tokens(map(cell, NUMBERS))
    kind().fit(sentences[:400], TAGS[:400]).save(tmp_path / "model")
    loaded = sl.load(tmp_path / "model")
    assert loaded.score(sentences[400:], TAGS[400:]) > 0.95
    assert loaded.predict(tokens([cell(1e12), cell(0.0)])) == [["high"], ["low"]]
    assert loaded.partial_fit(sentences[400:], TAGS[400:]).score(sentences, TAGS) > 0.95


def test_bins_are_quantiles_and_other_cells_have_none():
    tagger = sl.PerceptronTagger(features=["bin4:column2"]).fit(tokens([*range(64), "_"]), [["A"]] * 65)
    cells = [-5, 15, "16", 31.2, np.int8(32), 48, np.inf, np.nan, "_", "many"]
    bins = values_of(tagger, "bin4:column2", [("word", cell) for cell in cells])
    assert bins == ["0", "0", "1", "1", "2", "3", "3", "", "", ""]


@pytest.mark.parametrize(
    ("cells", "categories", "bins"),
    [
        (list(NUMBERS), False, True),
        ([1, 2, 30, "NA"] * 5, True, True),
        (["0110", "10", "111"] * 5, True, False),
        (["1", "2", "NN", "VB", "DT"] * 5, True, False),
        ([7] * 5, True, False),
    ],
)
def test_a_column_is_read_as_categories_numbers_or_both(cells, categories, bins):
    found = templates(cells)
    assert ("column2" in found, "bin4:column2" in found) == (categories, bins)


def test_equal_numbers_are_one_category():
    tagger = sl.PerceptronTagger().fit(tokens([0, 1] * 5), [["A"], ["B"]] * 5)
    cells = [1, 1.0, True, np.True_, np.float32(1), "1"]
    assert set(values_of(tagger, "column2", [("word", cell) for cell in cells])) == {"1"}


def test_bad_cells_and_templates_are_refused():
    with pytest.raises(TypeError, match="column 2 must be str or a number, not NoneType"):
        templates([1, None])
    with pytest.raises(TypeError, match="column 1 must be str, not int"):
        sl.PerceptronTagger().fit([[(1, 2)]], [["A"]])
    with pytest.raises(ValueError, match="does not hold numbers"):
        sl.PerceptronTagger(features=["bin4:column2"]).fit(tokens("ab"), [["A"], ["B"]])


@given(
    st.floats(-1e200, 1e200).filter(lambda x: not 0 < abs(x) < 1e-200).map(repr)
    | st.text("019.+-e", max_size=4)
)
def test_numerals_are_read_as_python_reads_them(text):
    try:
        expected = float(text)
    except ValueError:
        expected = np.nan
    np.testing.assert_allclose(parse_numbers(Strings([text])), [expected], rtol=1e-14)
